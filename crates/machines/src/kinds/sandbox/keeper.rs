//! The keeper of a sandbox. It runs outside the sandbox, and serves one request at a time.

use super::launch::{Launch, START_TIMEOUT};
use super::network::Network;
use super::ports::Relay;
use super::{bubblewrap, handover, temporary};
use crate::checkpoints::{Change, CheckpointType, Checkpoints, Tree, ledger};
use crate::folder::{AGENT_SOCKET, Folder, KEEPER_SOCKET, LOG, state_folder};
use crate::grants::Grants;
use crate::keeper::server::Incoming;
use crate::keeper::{self, Reply, Request};
use crate::settings::Display;
use crate::{Power, State, transient};
use deskglove_model::error::IoContext;
use deskglove_model::{Advice, Code, Dispatched, Error, Result, text};
use deskglove_platform::linux::process;
use parking_lot::Mutex;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use tracing::{debug, warn};

const STOP_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_LOG_BYTES: u64 = 1 << 20;
const MAX_REPORT_BYTES: u64 = 4096;
const QUOTED_LOG_CHARS: usize = 1500;

/// What ends a keeper.
#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    /// The keeper ends once its standard input has closed and no process uses its folder. It then keeps or discards the folder.
    Temporary,
    /// The keeper ends when its sandbox is turned off.
    Named,
    /// Only a signal ends the keeper, since the pod and its files end with it.
    Pod,
}

/// The processes of a sandbox that runs. Dropping this ends them all.
struct Running {
    process: Child,
    /// The session writes a line here when it is ready, after each new agent, and when it fails. It ends when this closes.
    reports: Take<BufReader<UnixStream>>,
    network: Option<Network>,
    _relay: Option<Relay>,
    is_isolated: bool,
}

impl Running {
    fn start(folder: &Folder, launch: &Launch, grants: &Grants) -> Result<Self> {
        let settings = &launch.settings;
        let (log, log_writer) = io::pipe().doing("cannot make a pipe")?;
        let mut log_file = File::create(folder.path.join(LOG)).doing("cannot create the desktop's log")?;
        std::thread::spawn(move || {
            let _ = io::copy(&mut (&log).take(MAX_LOG_BYTES), &mut log_file);
            io::copy(&mut &log, &mut io::sink())
        });
        let mut running = Self::spawn(folder, launch, grants, &log_writer).doing("cannot start the sandbox")?;
        if settings.isolate && !grants.ports.is_empty() {
            let relay = Relay::start(&grants.ports, running.reports.get_ref().get_ref());
            running._relay = Some(relay.doing("cannot give the sandbox its ports")?);
        }
        match running.next_report() {
            Some(report) if report == super::session::READY => {}
            report => {
                return Err(Error::failed(format!(
                    "the sandbox did not start: {}",
                    report.unwrap_or("it gave no reason".into())
                )));
            }
        }
        if settings.isolate && settings.network {
            let session = process::children_of(running.process.id())
                .pop()
                .ok_or_else(|| Error::failed("the sandbox ended at once"))?;
            running.network = Some(Network::attach(session, log_writer.into())?);
        }
        debug!(pid = running.process.id(), settings.isolate, settings.network, ?settings.display, "the sandbox runs");
        Ok(running)
    }

    fn spawn(folder: &Folder, launch: &Launch, grants: &Grants, log: &io::PipeWriter) -> io::Result<Self> {
        let Launch { settings, program, .. } = launch;
        let mut command = if settings.isolate {
            bubblewrap::command(folder, settings, grants, program)?
        } else {
            let mut command = Command::new(program);
            command.env_clear().env("PATH", bubblewrap::PATH).env("HOME", folder.home());
            command
        };
        // The agent chooses its backends before any request could bring it the log's filter.
        command.envs(std::env::var_os(deskglove_log::VARIABLE).map(|filter| (deskglove_log::VARIABLE, filter)));
        command.args(["session", &settings.screen.0.to_string(), &settings.screen.1.to_string()]);
        if let Display::Wayland { scale } = settings.display {
            command.args(["--wayland-scale", &scale.to_string()]);
        }
        command.args((settings.isolate && bubblewrap::is_root()).then_some("--as-nobody"));
        // Without isolation, the sandbox shares the host's loopback interface anyway.
        command.args(grants.ports.iter().filter(|_| settings.isolate).map(|port| format!("--port={port}")));
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(START_TIMEOUT)).and(ours.set_write_timeout(Some(START_TIMEOUT)))?;
        // The socket is bound out here and handed in, so the sandbox cannot swap it for a link.
        command
            .stdin(OwnedFd::from(folder.listen(AGENT_SOCKET)?))
            .stdout(OwnedFd::from(theirs))
            .stderr(log.try_clone()?);
        Ok(Self {
            process: command.spawn()?,
            reports: BufReader::new(ours).take(MAX_REPORT_BYTES),
            network: None,
            _relay: None,
            is_isolated: settings.isolate,
        })
    }

    fn next_report(&mut self) -> Option<String> {
        let mut line = String::new();
        self.reports.set_limit(MAX_REPORT_BYTES);
        self.reports.read_line(&mut line).ok().filter(|length| *length > 0).map(|_| line.trim().to_owned())
    }

    fn replace_agent(&mut self, program: &Path) -> Result<()> {
        handover::send(program, self.reports.get_ref().get_ref()).doing("cannot send the agent")?;
        match self.next_report() {
            Some(report) if report == super::session::READY => Ok(()),
            report => Err(Error::failed(format!("the agent was not replaced: {}", report.unwrap_or_default()))),
        }
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.process.try_wait(), Ok(None))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.reports.get_ref().get_ref().shutdown(std::net::Shutdown::Both);
        let began = Instant::now();
        while !self.has_ended() && began.elapsed() < STOP_TIMEOUT {
            std::thread::sleep(Duration::from_millis(5));
        }
        debug!(has_ended = self.has_ended(), ms = began.elapsed().as_millis(), "stopped the sandbox's session");
        // Orphans are adopted by this process, so this reaches everything that a killed or stuck session left behind.
        process::end_descendants();
        self.network = None;
        while let Ok(Some(_)) = rustix::process::wait(rustix::process::WaitOptions::NOHANG) {}
    }
}

pub(super) struct Keeper {
    pub folder: Folder,
    desktop: Option<Running>,
    /// What the sandbox was last started with.
    grants: Grants,
    /// Why the sandbox ended, if no one stopped it.
    cause: Option<String>,
    pub was_stopped_to_restore: bool,
}

impl Keeper {
    pub fn state(&self) -> State {
        match self.desktop {
            Some(_) => State { grants: self.grants.clone().into(), ..Power::Running.into() },
            None => State { cause: self.cause.clone(), ..Power::Off.into() },
        }
    }

    fn start(&mut self, launch: &Launch) -> Result<()> {
        if self.desktop.is_none() {
            ledger::finish_interrupted_restore(self)?;
            self.cause = None;
            self.desktop =
                Some(Running::start(&self.folder, launch, &self.grants).map_err(|error| self.with_log(error))?);
        }
        Ok(())
    }

    pub fn runs_isolated(&self) -> bool {
        self.desktop.as_ref().is_some_and(|desktop| desktop.is_isolated)
    }

    pub fn stop(&mut self) {
        (self.desktop, self.cause) = (None, None);
        bubblewrap::remove_temporary_folders(&self.folder);
    }

    fn change(&mut self, change: &Change, launch: &Launch) -> Result<Tree> {
        if let Change::SetType(CheckpointType::Standard) = change {
            return Err(Error::new(
                Code::Unsupported,
                "a sandbox's checkpoints hold its home folder, and never memory",
            )
            .next("pass Production or Disabled"));
        }
        ledger::finish_interrupted_restore(self)?;
        let tree = self.tree()?;
        tree.check(change)?;
        self.was_stopped_to_restore = false;
        let changed = tree.apply(change, Power::Off, self);
        if self.was_stopped_to_restore {
            self.start(launch).map_err(|error| error.or_dispatched(Dispatched::Yes))?;
        }
        changed
    }

    fn serve(&mut self, request: &Request, launch: Option<&Launch>) -> Result<Reply> {
        if let Some(mut ended) = self.desktop.take_if(Running::has_ended) {
            warn!(status = ?ended.process.try_wait(), "the sandbox has ended without being stopped");
            let _ = ended.reports.get_ref().get_ref().set_nonblocking(true);
            self.cause = Some(ended.next_report().unwrap_or("its processes were killed".into()));
        }
        match (request, launch) {
            (Request::State, _) => {}
            (Request::Start, Some(_)) if self.desktop.is_some() => {}
            (Request::Start, Some(launch)) => {
                self.grants = launch.grants.clone();
                self.start(launch)?
            }
            (Request::Stop(_), _) => self.stop(),
            (Request::Checkpoints(change), Some(launch)) => return self.change(change, launch).map(Reply::Tree),
            (Request::ReplaceAgent(program), _) => {
                self.desktop.iter_mut().try_for_each(|own| own.replace_agent(program))?
            }
            (Request::CopyInto(folder), _) => {
                let _in_use = transient::join(folder).doing("cannot use the folder for the copy")?;
                ledger::finish_interrupted_restore(self)?;
                self.copy_home(&folder.join("home"))?;
            }
            _ => return Err(request.not_served()),
        }
        Ok(Reply::State(self.state()))
    }

    fn with_log(&self, error: Error) -> Error {
        let log = std::fs::read(self.folder.path.join(LOG)).unwrap_or_default();
        error
            .with_log(text::suffix(String::from_utf8_lossy(&log).trim(), QUOTED_LOG_CHARS))
            .next(Advice::ReadLogAndDiagnose)
    }
}

/// Ends a temporary sandbox, and this process, once its server has gone.
fn retire(keeper: &Mutex<Keeper>, path: &Path) -> ! {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    // A worker of `--dev` may have started this keeper, and its shell outlives it.
    let _alone = transient::await_disuse(path);
    let mut keeper = keeper.lock();
    // The folder is moved before the slower stop, so that a server which starts right now finds the desktop.
    let is_kept = temporary::keep_if_wanted(path);
    debug!(is_kept, "the keeper ends, since its server has gone");
    keeper.stop();
    if !is_kept {
        transient::remove(path);
    }
    std::process::exit(0)
}

pub fn run(path: &Path, lifetime: Lifetime) -> Result<()> {
    keeper::process::run(path, |folder| keep(folder, lifetime))
}

fn keep(folder: Folder, lifetime: Lifetime) -> Result<()> {
    let path = &folder.path.clone();
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).doing("cannot adopt orphans")?;
    let listener = folder.listen(KEEPER_SOCKET).doing("cannot listen")?;
    let _ = std::fs::create_dir(folder.home());
    let mut keeper =
        Keeper { folder, desktop: None, grants: Grants::default(), cause: None, was_stopped_to_restore: false };
    keeper.discard_partial_copy();
    // If this fails, the next request tries again and reports the failure.
    let _ = ledger::finish_interrupted_restore(&mut keeper);
    let keeper = std::sync::Arc::new(Mutex::new(keeper));
    if lifetime == Lifetime::Temporary {
        temporary::sweep(state_folder(path));
        let (keeper, path) = (keeper.clone(), path.to_owned());
        std::thread::spawn(move || retire(&keeper, &path));
    }
    // The sandbox is started on this thread, since bubblewrap's --die-with-parent follows a thread and not a process.
    for stream in listener.incoming().flatten() {
        let mut is_needed = true;
        keeper::process::serve(&stream, path, |Incoming { settings, request, .. }| {
            let mut keeper = keeper.lock();
            let outcome = keeper.serve(&request, settings.as_ref());
            // A keeper that is only asked for its state may have just been started for a request that is still to come.
            is_needed = matches!(request, Request::State) || keeper.desktop.is_some() || keeper.cause.is_some();
            outcome.map(Into::into)
        });
        if lifetime == Lifetime::Named && !is_needed {
            debug!("the keeper ends, since its sandbox is off");
            break;
        }
    }
    Ok(())
}
