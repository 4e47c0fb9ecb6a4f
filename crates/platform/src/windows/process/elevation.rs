//! Running as administrator. Windows starts this program again as a helper, after a prompt if it wants one.
//! The helper learns its work only through a pipe, so a prompt that is answered too late runs nothing.

use super::launch::Launched;
use super::lookup::working_folder;
use super::{exec, launch as plain};
use crate::{Budget, OutputSink, RunningCommand, Started};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::command::Command;
use deskglove_model::protocol::system::Surroundings;
use deskglove_model::{Code, Dispatched, Error, Result};
use deskglove_windows_base::bounded;
use deskglove_windows_base::folders::system_folder;
use deskglove_windows_base::os::{OsContext, OsResult, failure, last_error, own, raw};
use deskglove_windows_base::own_process::is_elevated;
use deskglove_windows_base::process::Process;
use deskglove_windows_base::shell::shell_execute;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{Read, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::time::Duration;
use tracing::{debug, warn};
use windows::Win32::Foundation::ERROR_CANCELLED;
use windows::Win32::Storage::FileSystem::{FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_ACCESS_DUPLEX, SECURITY_IDENTIFICATION};
use windows::Win32::System::Pipes::*;
use windows::Win32::UI::WindowsAndMessaging::SW_HIDE;
use windows::core::HSTRING;

/// The hidden command of this program that calls `serve_as_elevated_helper`, with the agent's pid and a key.
pub const HELPER_COMMAND: &str = "elevated";
const HELPER_TIMEOUT: Duration = Duration::from_secs(30);
const HELPER_EXIT_TIMEOUT: Duration = Duration::from_secs(6);
const POLL: Duration = Duration::from_millis(5);
const PIPE_BYTES: u32 = 1 << 20;
const MAX_MESSAGE_BYTES: u32 = 32 << 20;

#[derive(Serialize, Deserialize)]
enum Work {
    Run(Command),
    Launch { path: String, args: Vec<String>, surroundings: Surroundings },
}

#[derive(Serialize, Deserialize)]
enum Report {
    Started(u32),
    Output(usize, Vec<u8>),
    Ended(Option<i32>),
}

struct Pipe(File);

fn pipe_name(key: u64) -> String {
    format!(r"\\.\pipe\deskglove-elevated-{key}")
}

impl Pipe {
    fn send(&self, message: &impl Serialize) -> Result<()> {
        let body = serde_json::to_vec(message).doing("cannot encode a message")?;
        (&self.0)
            .write_all(&[&(body.len() as u32).to_le_bytes(), &body[..]].concat())
            .doing("the elevated helper's pipe broke")
    }

    fn waiting_bytes(&self) -> Result<u32> {
        let mut count = 0;
        // SAFETY: `count` outlives the call.
        unsafe { PeekNamedPipe(raw(&self.0), None, 0, None, Some(&mut count), None) }
            .or_fail("the elevated helper ended")?;
        Ok(count)
    }

    /// Returns `None` if the budget ends first. This polls, since a waiting read would hold up the handle's other uses.
    fn receive<T: DeserializeOwned>(&self, budget: &Budget) -> Result<Option<T>> {
        while self.waiting_bytes()? == 0 {
            if budget.expired() {
                return Ok(None);
            }
            budget.sleep(POLL)?;
        }
        let mut length = [0; 4];
        (&self.0).read_exact(&mut length).doing("the elevated helper's pipe broke")?;
        let body = (&self.0).take(u32::from_le_bytes(length).min(MAX_MESSAGE_BYTES).into());
        serde_json::from_reader(std::io::BufReader::new(body))
            .doing("the elevated helper's message is broken")
            .map(Some)
    }

    fn peer(&self, ask: unsafe fn(windows::Win32::Foundation::HANDLE, *mut u32) -> OsResult<()>) -> Option<u32> {
        let mut pid = 0;
        // SAFETY: `pid` outlives the call.
        unsafe { ask(raw(&self.0), &mut pid) }.ok().map(|()| pid).filter(|pid| *pid != 0)
    }
}

pub fn is_needed(surroundings: &Surroundings) -> bool {
    surroundings.admin && !is_elevated()
}

/// Starts the elevated helper, and waits for as long as Windows shows its prompt.
fn ask_windows(key: u64) -> OsResult<Option<Process>> {
    let arguments = format!("{HELPER_COMMAND} {} {key}", std::process::id());
    shell_execute(Some("runas"), std::env::current_exe()?.as_os_str(), &arguments, &system_folder(), SW_HIDE)
}

pub struct Helper {
    pipe: Pipe,
    process: Process,
    started: u32,
}

impl Helper {
    fn start(
        work: &Work,
        consent: &Budget,
        elevate: impl FnOnce(u64) -> OsResult<Option<Process>> + Send + 'static,
    ) -> Result<Self> {
        let key = fastrand::u64(..);
        let (access, mode) = (PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_REJECT_REMOTE_CLIENTS);
        // SAFETY: a handle that was just made has no other owner.
        let pipe = unsafe {
            let handle =
                CreateNamedPipeW(&HSTRING::from(pipe_name(key)), access, mode, 1, PIPE_BYTES, PIPE_BYTES, 0, None);
            (!handle.is_invalid()).then(|| Pipe(own(handle).into())).ok_or_else(last_error)
        };
        let pipe = pipe.or_fail("cannot make a pipe for the elevated helper")?;
        debug!("asking Windows for an elevated helper");
        let process = match bounded::within(consent, move || elevate(key))? {
            Some(Ok(process)) => process.ok_or_else(|| Error::failed("Windows started no elevated helper"))?,
            Some(Err(error)) if error.code() == ERROR_CANCELLED.to_hresult() => {
                return Err(Error::new(Code::NotAllowed, "the elevation prompt was declined, so nothing ran")
                    .with_os_code(ERROR_CANCELLED.0)
                    .next("repeat the call without admin, or ask the user"));
            }
            Some(Err(error)) => return Err(failure("cannot elevate", &error)),
            None => {
                return Err(Error::new(Code::ElevationTimeout, "the elevation prompt was not answered in time, so nothing ran, nor will it")
                    .next("ask the user to close the prompt and answer the next one, or to start deskglove as administrator, which needs no prompt"));
            }
        };
        let patience = Budget::new(HELPER_TIMEOUT);
        let has_connected = || pipe.peer(GetNamedPipeClientProcessId) == Some(process.pid());
        while !has_connected() && !process.has_ended() && !patience.expired() {
            consent.check().and_then(|()| patience.sleep(POLL))?;
        }
        if !has_connected() {
            return Err(Error::failed("the elevated helper did not connect, so nothing ran"));
        }
        debug!(pid = process.pid(), "the elevated helper has connected");
        let unknown = |error: Error| error.or_dispatched(Dispatched::Unknown);
        pipe.send(work).map_err(unknown)?;
        match pipe.receive::<Result<Report>>(&patience).map_err(unknown)?.transpose()? {
            Some(Report::Started(started)) => Ok(Self { pipe, process, started }),
            _ => Err(unknown(Error::failed("the elevated helper does not answer"))),
        }
    }

    fn relay(&self, sink: OutputSink, budget: &Budget) -> Result<Option<i32>> {
        while !budget.expired() {
            budget.check()?;
            match self.pipe.receive::<Result<Report>>(budget)?.transpose()? {
                Some(Report::Output(stream @ 0..2, bytes)) => sink(stream, &bytes),
                Some(Report::Ended(exit_code)) => return Ok(exit_code),
                _ => {}
            }
        }
        Ok(None)
    }
}

impl RunningCommand for Helper {
    fn pid(&self) -> u32 {
        self.started
    }

    fn finish(self: Box<Self>, sink: OutputSink, budget: &Budget) -> Result<Option<i32>> {
        let exit_code = self.relay(sink, budget);
        // Only the helper has the right to kill what it started, and it does so when the pipe closes.
        let Self { pipe, process, .. } = *self;
        drop(pipe);
        if process.exit_code(HELPER_EXIT_TIMEOUT).is_none() {
            warn!(pid = process.pid(), "the elevated helper did not end in time");
        }
        exit_code
    }
}

/// Makes the working folder absolute, since the helper starts in another folder, and perhaps as another user.
fn made_absolute(surroundings: &Surroundings) -> Result<Surroundings> {
    Ok(Surroundings { cwd: Some(working_folder(surroundings)?.to_string_lossy().into()), ..surroundings.clone() })
}

pub fn start(command: &Command, consent: &Budget) -> Result<Helper> {
    let command =
        Command { line: command.line.clone(), surroundings: made_absolute(&command.surroundings)?, ..*command };
    Helper::start(&Work::Run(command), consent, ask_windows)
}

pub fn launch(path: &str, args: &[String], surroundings: &Surroundings, consent: &Budget) -> Result<Launched> {
    // The path is checked first, so that the user is not prompted for a launch that must fail.
    plain::check(path, surroundings)?;
    let work = Work::Launch { path: path.into(), args: args.into(), surroundings: made_absolute(surroundings)? };
    // The helper keeps the process's id from being reused until the pipe closes.
    let helper = Helper::start(&work, consent, ask_windows)?;
    Ok(Launched::elsewhere(helper.started, Process::open(helper.started).ok()))
}

fn work_for(pipe: &Pipe, budget: &Budget) -> Result<()> {
    let report = |report: Report| pipe.send(&Ok::<_, Error>(report));
    match pipe.receive(&budget.within(HELPER_TIMEOUT))? {
        Some(Work::Run(command)) => {
            let running = Box::new(exec::start(&command)?);
            let _ = report(Report::Started(running.pid()));
            let mut relay = |stream, bytes: &[u8]| _ = report(Report::Output(stream, bytes.into()));
            report(Report::Ended(running.finish(&mut relay, budget)?))
        }
        Some(Work::Launch { path, args, surroundings }) => {
            let launched = plain::launch(&path, &args, &surroundings)?;
            report(Report::Started(launched.pid())).and_then(|()| budget.sleep(HELPER_TIMEOUT))
        }
        None => Ok(()),
    }
}

/// Does one piece of work for the agent with that pid, and for no one else.
pub fn serve_as_elevated_helper(agent: u32, key: u64) -> Result<()> {
    let opened =
        File::options().read(true).write(true).security_qos_flags(SECURITY_IDENTIFICATION.0).open(pipe_name(key));
    let pipe = Pipe(opened.doing("the agent no longer waits")?);
    if pipe.peer(GetNamedPipeServerProcessId) != Some(agent) {
        return Err(Error::failed("the pipe is not the agent's"));
    }
    let budget = Budget::new(Duration::from_secs(25 * 3600));
    std::thread::scope(|threads| {
        threads.spawn(|| work_for(&pipe, &budget).or_else(|error| pipe.send(&Err::<Report, _>(error))));
        while pipe.waiting_bytes().is_ok() && budget.sleep(Budget::SLICE).is_ok() && !budget.expired() {}
        budget.cancel();
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use deskglove_model::protocol::command::Shell;
    use std::sync::mpsc::channel;

    fn writing(file: &std::path::Path) -> Work {
        let line = format!("echo x> \"{}\"", file.display());
        Work::Run(Command {
            line,
            shell: Some(Shell::Cmd),
            surroundings: Surroundings::default(),
            timeout_ms: 1000,
            encoding: None,
        })
    }

    #[test]
    fn a_prompt_that_is_answered_too_late_runs_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (file, (answer, prompt), (tell, helper_outcome)) = (folder.path().join("made"), channel(), channel());
        let late_user = move |key| {
            prompt.recv().unwrap();
            tell.send(serve_as_elevated_helper(std::process::id(), key)).unwrap();
            Ok(Process::own())
        };
        let error = Helper::start(&writing(&file), &Budget::new(Duration::from_millis(100)), late_user).err().unwrap();
        answer.send(()).unwrap();
        assert_eq!(error.code, Code::ElevationTimeout);
        assert!(helper_outcome.recv().unwrap().is_err() && !file.exists());
    }

    #[test]
    fn a_declined_prompt_is_told_from_a_failure() {
        let declining_user = |_| Err(ERROR_CANCELLED.to_hresult().into());
        let error =
            Helper::start(&writing("made".as_ref()), &Budget::new(HELPER_TIMEOUT), declining_user).err().unwrap();
        assert_eq!(error.code, Code::NotAllowed);
    }
}
