//! The process that holds a sandbox for any number of servers. It runs outside the sandbox, and
//! takes one JSON order per connection.

use super::network::Network;
use super::{COPY_REPLY_TIMEOUT, MAX_MESSAGE_BYTES, bubblewrap, handover, temporary};
use crate::checkpoints::{Change, CheckpointType, Checkpoints, Tree, ledger};
use crate::config::{Display, SandboxSettings};
use crate::folder::{AGENT_SOCKET, Folder, KEEPER_SOCKET, LOG, blame_a_full_disk, state_folder};
use crate::{Power, State, transient};
use deskglove_model::error::IoContext;
use deskglove_model::{Advice, Code, Dispatched, Error, Result, text};
use deskglove_platform::linux::{namespace, process};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const STOP_TIMEOUT: Duration = Duration::from_secs(3);
const ORDER_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_LOG_BYTES: u64 = 1 << 20;
const MAX_REPORT_BYTES: u64 = 4096;
const QUOTED_LOG_CHARS: usize = 1500;

#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    #[serde(flatten)]
    pub settings: SandboxSettings,
    /// That of the server, which may be newer than the keeper's.
    pub program: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Report,
    Start(Launch),
    Stop,
    /// It starts again after a restore.
    Checkpoints(Change, Launch),
    ReplaceAgent(PathBuf),
    CopyInto(PathBuf),
}

impl Order {
    pub fn reply_timeout(&self) -> Duration {
        // Otherwise, longer than a desktop is given to start.
        if matches!(self, Self::Checkpoints(..) | Self::CopyInto(_)) { COPY_REPLY_TIMEOUT } else { 2 * START_TIMEOUT }
    }
}

/// What ends a keeper.
#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    /// The end of its standard input, and of all that use its folder. It then keeps or discards that.
    Temporary,
    /// Turning its desktop off.
    Named,
    /// Only a signal, since the pod and its files would end with it.
    Pod,
}

struct Running {
    process: Child,
    /// The session writes a line when it is ready, for each new agent and if it fails. It ends when this closes.
    reports: Take<BufReader<UnixStream>>,
    network: Option<Network>,
    is_isolated: bool,
}

impl Running {
    fn start(folder: &Folder, Launch { settings, program }: &Launch) -> Result<Self> {
        let (log, log_writer) = io::pipe().doing("cannot make a pipe")?;
        let mut log_file = File::create(folder.path.join(LOG)).doing("cannot create the desktop's log")?;
        std::thread::spawn(move || {
            let _ = io::copy(&mut (&log).take(MAX_LOG_BYTES), &mut log_file);
            io::copy(&mut &log, &mut io::sink())
        });
        let mut running = Self::spawn(folder, settings, program, &log_writer).doing("cannot start the sandbox")?;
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
        Ok(running)
    }

    fn spawn(folder: &Folder, settings: &SandboxSettings, program: &Path, log: &io::PipeWriter) -> io::Result<Self> {
        let mut command = if settings.isolate {
            bubblewrap::command(folder, settings, program)?
        } else {
            let mut command = Command::new(program);
            command.env_clear().env("PATH", bubblewrap::PATH).env("HOME", folder.home());
            command
        };
        command.args(["session", &settings.screen.0.to_string(), &settings.screen.1.to_string()]);
        if let Display::Wayland { scale } = settings.display {
            command.args(["--wayland-scale", &scale.to_string()]);
        }
        command.args((settings.isolate && bubblewrap::is_root()).then_some("--as-nobody"));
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
        // Orphans come to this process, so this reaches all that a killed or stuck session left.
        process::end_descendants();
        self.network = None;
        while let Ok(Some(_)) = rustix::process::wait(rustix::process::WaitOptions::NOHANG) {}
    }
}

pub(super) struct Keeper {
    pub folder: Folder,
    desktop: Option<Running>,
    cause: Option<String>,
    pub was_stopped_to_restore: bool,
}

impl Keeper {
    pub fn state(&self) -> State {
        State { cause: self.cause.clone(), ..if self.desktop.is_some() { Power::Running } else { Power::Off }.into() }
    }

    fn start(&mut self, launch: &Launch) -> Result<()> {
        if self.desktop.is_none() {
            ledger::finish_interrupted_restore(self)?;
            self.cause = None;
            self.desktop = Some(Running::start(&self.folder, launch).map_err(|error| self.with_log(error))?);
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

    fn obey(&mut self, order: &Order) -> Result<Value> {
        if let Some(mut ended) = self.desktop.take_if(Running::has_ended) {
            let _ = ended.reports.get_ref().get_ref().set_nonblocking(true);
            self.cause = Some(ended.next_report().unwrap_or("its processes were killed".into()));
        }
        match order {
            Order::Report => {}
            Order::Start(launch) => self.start(launch)?,
            Order::Stop => self.stop(),
            Order::Checkpoints(change, launch) => return Ok(json!(self.change(change, launch)?)),
            Order::ReplaceAgent(program) => self.desktop.iter_mut().try_for_each(|own| own.replace_agent(program))?,
            Order::CopyInto(folder) => {
                let _in_use = transient::join(folder).doing("cannot use the folder for the copy")?;
                ledger::finish_interrupted_restore(self)?;
                self.copy_home(&folder.join("home"))?;
            }
        }
        Ok(json!(self.state()))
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
    // This comes before the slower stop, so that a server which starts at once finds the desktop.
    let is_kept = temporary::keep_if_wanted(path);
    keeper.stop();
    if !is_kept {
        transient::remove(path);
    }
    std::process::exit(0)
}

pub fn run(path: &Path, lifetime: Lifetime) -> Result<()> {
    // Out of the server's session, so that a signal meant for the server's group spares the clean-up.
    let _ = rustix::process::setsid();
    namespace::withhold_inherited_descriptors().doing("cannot list open files")?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).doing("cannot adopt orphans")?;
    let folder = Folder::open(path).doing(format_args!("cannot open {}", path.display()))?;
    if !folder.claim() {
        return Ok(());
    }
    let listener = folder.listen(KEEPER_SOCKET).doing("cannot listen")?;
    let _ = std::fs::create_dir(folder.home());
    let mut keeper = Keeper { folder, desktop: None, cause: None, was_stopped_to_restore: false };
    keeper.discard_partial_copy();
    let _ = ledger::finish_interrupted_restore(&mut keeper);
    let keeper = std::sync::Arc::new(Mutex::new(keeper));
    if lifetime == Lifetime::Temporary {
        temporary::sweep(state_folder(path));
        let (keeper, path) = (keeper.clone(), path.to_owned());
        std::thread::spawn(move || retire(&keeper, &path));
    }
    // Desktops are started on this thread, which lives as long as the process, as --die-with-parent needs.
    for stream in listener.incoming().flatten() {
        let _ = stream.set_read_timeout(Some(ORDER_TIMEOUT));
        let Ok(order) = serde_json::from_reader(BufReader::new((&stream).take(MAX_MESSAGE_BYTES))) else { continue };
        let mut keeper = keeper.lock();
        let outcome = keeper.obey(&order).map_err(|error| blame_a_full_disk(path, error));
        let _ = serde_json::to_writer(&stream, &outcome);
        // One that was just started has its order still to come.
        if lifetime == Lifetime::Named
            && !matches!(order, Order::Report)
            && keeper.desktop.is_none()
            && keeper.cause.is_none()
        {
            break;
        }
    }
    Ok(())
}
