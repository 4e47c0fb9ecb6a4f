//! Starts a program, an installed or packaged app, a document or a URI.

use super::app_log::AppLog;
use super::apps::{self, Entry, Target};
use super::job::Job;
use super::lookup::{find_program, folder_for_cmd, working_folder};
use super::spawn::{Spawn, quoted};
use crate::{Budget, OutputSink, Started, WatchedProcess};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::system::Surroundings;
use deskglove_model::{Advice, Code, Dispatched, Error, Exit, Result, text};
use deskglove_windows_base::bounded;
use deskglove_windows_base::folders::{expand, system_folder};
use deskglove_windows_base::os::{Apartment, OsContext, OsResult, failure};
use deskglove_windows_base::process::Process;
use deskglove_windows_base::process_table;
use deskglove_windows_base::shell::shell_execute;
use std::ffi::OsString;
use std::os::windows::io::AsHandle;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tracing::debug;
use windows::Win32::Foundation::ERROR_ELEVATION_REQUIRED;
use windows::Win32::System::Com::{CLSCTX_LOCAL_SERVER, CoCreateInstance};
use windows::Win32::System::Threading::{CREATE_NEW_CONSOLE, CREATE_NEW_PROCESS_GROUP};
use windows::Win32::UI::Shell::*;
use windows::Win32::UI::WindowsAndMessaging::{ASFW_ANY, AllowSetForegroundWindow, SW_SHOWNORMAL};
use windows::core::HSTRING;

const SHELL_TIMEOUT: Duration = Duration::from_secs(30);
/// A file gives no sign when it grows, so it is looked at this often.
const LOG_CHECK_INTERVAL: Duration = Duration::from_millis(250);
const APPS_FOLDER: &str = r"shell:appsfolder\";

pub struct Launched {
    pid: u32,
    /// This is `None` where the shell handed the work to a program that already ran.
    process: Option<Process>,
    job: Option<Job>,
    logs: Option<[AppLog; 2]>,
    /// Explorer exits with 1 when it has handed its work over, which is no failure.
    is_explorer: bool,
}

impl Launched {
    /// Describes an app that another process started for us.
    pub fn elsewhere(pid: u32, process: Option<Process>) -> Self {
        Self { pid, process, job: None, logs: None, is_explorer: false }
    }

    fn descendants(&self) -> Vec<u32> {
        self.process.as_ref().map(process_table::descendants).unwrap_or_default()
    }
}

impl Started for Launched {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn is_ancestor_of(&self, pid: u32) -> bool {
        let is_in_job = |job: &Job| Process::open(pid).is_ok_and(|process| job.holds(&process));
        pid == self.pid || self.job.as_ref().is_some_and(is_in_job) || self.descendants().contains(&pid)
    }

    fn exit(&self) -> Option<Exit> {
        let code = self.process.as_ref().map_or(Some(0), |process| process.exit_code(Duration::ZERO))?;
        Some(Exit::on_windows(if self.is_explorer && code == 1 { 0 } else { code }))
    }

    fn is_running(&self) -> bool {
        self.exit().is_none() || self.job.as_ref().is_some_and(|job| !job.is_empty()) || !self.descendants().is_empty()
    }

    fn read_output(&self, sink: OutputSink) {
        self.logs.iter().flatten().enumerate().for_each(|(stream, log)| sink(stream, &log.read()));
    }

    fn await_output(&self, time: Duration) {
        std::thread::sleep(if self.logs.is_some() { time.min(LOG_CHECK_INTERVAL) } else { time });
    }

    fn end(&self) {
        let own = self.process.as_ref().filter(|process| !process.has_ended()).map(Process::pid);
        let outside_the_job = self.descendants().into_iter().chain(own);
        outside_the_job.for_each(|pid| _ = Process::terminate(pid));
        self.job.iter().for_each(Job::end);
    }
}

impl WatchedProcess for Process {
    fn exit(&self) -> Option<Exit> {
        self.exit_code(Duration::ZERO).map(Exit::on_windows)
    }
}

enum Subject {
    Program {
        path: PathBuf,
        arguments: String,
        folder: Option<PathBuf>,
    },
    Packaged(String),
    /// Whatever the shell knows how to open.
    Other(OsString),
}

fn has_extension(path: &Path, wanted: &[&str]) -> bool {
    path.extension().is_some_and(|extension| wanted.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted)))
}

fn is_program(path: &Path) -> bool {
    has_extension(path, &["exe", "com", "bat", "cmd"]) && path.symlink_metadata().is_ok()
}

impl From<Entry> for Subject {
    fn from(entry: Entry) -> Self {
        match entry.target {
            Target::Packaged => Self::Packaged(entry.id),
            Target::Program { path, arguments, folder } if is_program(&path) => {
                Self::Program { path, arguments, folder }
            }
            _ => Self::Other(entry.launch_path.into()),
        }
    }
}

fn resolve(path: &str, surroundings: &Surroundings, folder: &Path) -> Result<Subject> {
    if path.get(..APPS_FOLDER.len()).is_some_and(|start| start.eq_ignore_ascii_case(APPS_FOLDER)) && path.contains('!')
    {
        return Ok(Subject::Packaged(path[APPS_FOLDER.len()..].into()));
    }
    let found = find_program(&expand(path), surroundings, folder).filter(|program| is_program(program));
    let file = std::path::absolute(folder.join(expand(path))).ok().filter(|file| file.exists());
    match (found.or(file.clone().filter(|file| is_program(file))), file) {
        (Some(path), _) => return Ok(Subject::Program { path, arguments: String::new(), folder: None }),
        (None, Some(file)) if has_extension(&file, &["lnk"]) => {
            return Ok(apps::shortcut(&file).map_or(Subject::Other(file.into()), Subject::from));
        }
        (None, Some(file)) if file.is_file() || path.contains(['\\', '/', '~', '%', '.']) => {
            return Ok(Subject::Other(file.into()));
        }
        _ if text::is_uri(path) => return Ok(Subject::Other(path.into())),
        _ => {}
    }
    let mut installed = apps::installed().0;
    if let Some(position) = apps::position(&installed, path) {
        return Ok(installed.swap_remove(position).into());
    }
    if folder.join(path).is_dir() {
        return Ok(Subject::Other(folder.join(path).into()));
    }
    let suggestion = text::did_you_mean(path, installed.iter().map(|entry| entry.name.as_str()));
    Err(Error::invalid(
        "path",
        format_args!("{} is no program, app or file on that desktop{suggestion}", text::quoted(path)),
    )
    .next(Advice::ListAppsOrGiveFullPath))
}

pub fn check(path: &str, surroundings: &Surroundings) -> Result<()> {
    resolve(path, surroundings, &working_folder(surroundings)?).map(drop)
}

pub fn launch(path: &str, args: &[String], surroundings: &Surroundings) -> Result<Launched> {
    let own_folder = working_folder(surroundings)?;
    let subject = resolve(path, surroundings, &own_folder)?;
    // No shell stands between, so a leading ~ would reach the app as it is.
    let in_home = |arg: &String| {
        if arg.starts_with("~/") || arg.starts_with("~\\") { expand(arg).to_string_lossy().into() } else { arg.clone() }
    };
    let args: Vec<String> = args.iter().map(in_home).collect();
    let given = args.iter().map(|arg| quoted(arg)).collect::<Vec<_>>().join(" ");
    if !surroundings.env.is_empty() && !matches!(subject, Subject::Program { .. }) {
        return Err(Error::invalid("env", "reaches only a program, not a packaged app, a document or a URI"));
    }
    // SAFETY: the call takes only a number.
    let _ = unsafe { AllowSetForegroundWindow(ASFW_ANY) };
    let started = match subject {
        Subject::Program { path, arguments, folder } => {
            let folder = folder.filter(|folder| surroundings.cwd.is_none() && folder.is_dir()).unwrap_or(own_folder);
            if has_extension(&path, &["bat", "cmd"]) {
                let (line, folder) = (batch_line(&path, &arguments, &args)?, folder_for_cmd(folder, surroundings)?);
                return start_program(&system_folder().join("cmd.exe"), &line, &folder, surroundings);
            }
            return start_program(&path, format!("{arguments} {given}").trim(), &folder, surroundings);
        }
        Subject::Packaged(id) => bounded::within(&Budget::new(SHELL_TIMEOUT), move || {
            let _com = Apartment::for_the_shell();
            // SAFETY: COM is set up on this thread. Out of process, the arguments outlive this call, as they must.
            let manager = unsafe { CoCreateInstance(&ApplicationActivationManager, None, CLSCTX_LOCAL_SERVER) }?;
            activate(&manager, &id, &given)
        })?,
        Subject::Other(file) => bounded::within(&Budget::new(SHELL_TIMEOUT), move || {
            let process = shell_execute(None, &file, &given, &own_folder, SW_SHOWNORMAL)?;
            debug!(pid = process.as_ref().map(Process::pid), "the shell has opened a document or URI");
            Ok(Launched::elsewhere(process.as_ref().map_or(0, Process::pid), process))
        })?,
    };
    let silent = || {
        Error::failed(format!("the shell did not answer within {SHELL_TIMEOUT:?}; it may show a prompt"))
            .or_dispatched(Dispatched::Unknown)
    };
    started.ok_or_else(silent)?.or_fail(format_args!("cannot open {}", text::quoted(path)))
}

/// Makes the line that has cmd run a batch file. cmd parses the arguments again and cannot quote some characters, so
/// those are refused.
fn batch_line(file: &Path, arguments: &str, args: &[String]) -> Result<String> {
    if args.iter().any(|arg| arg.contains(['"', '%', '\n', '\r'])) {
        return Err(Error::invalid("args", "for a batch file cannot hold a quote, a percent sign or a line end"));
    }
    let given: String = args.iter().map(|arg| format!(" \"{arg}\"")).collect();
    Ok(format!("/d /v:off /s /c \"\"{}\" {arguments}{given}\"", file.display()))
}

fn is_console_program(path: &Path) -> bool {
    // SAFETY: this question needs no buffer.
    let kind = unsafe { SHGetFileInfoW(&HSTRING::from(path), Default::default(), None, 0, SHGFI_EXETYPE) };
    // The upper half holds the Windows version that a windowed program needs, and is 0 for a console program.
    kind != 0 && kind >> 16 == 0
}

fn start_program(program: &Path, arguments: &str, folder: &Path, surroundings: &Surroundings) -> Result<Launched> {
    // A console program gets no log, since its output belongs in its window.
    let logs = if is_console_program(program) { None } else { Some([AppLog::new()?, AppLog::new()?]) };
    let (nothing, job) =
        (std::fs::File::open("NUL").doing("cannot open NUL")?, Job::open_ended().or_fail("cannot make a job object")?);
    let streams = logs.as_ref().map(|[out, err]| [nothing.as_handle(), out.file.as_handle(), err.file.as_handle()]);
    let flags = if streams.is_some() { CREATE_NEW_PROCESS_GROUP } else { CREATE_NEW_CONSOLE };
    let spawn = Spawn { program, arguments, folder, env: &surroundings.env, streams, flags };
    let process =
        spawn.in_job(&job).map_err(|error| match failure(format_args!("cannot start {program:?}"), &error) {
            refusal if error.code() == ERROR_ELEVATION_REQUIRED.to_hresult() => {
                Error { code: Code::NotAllowed, ..refusal }.next(Advice::LaunchAsAdmin)
            }
            other => other,
        })?;
    debug!(pid = process.pid(), has_console = logs.is_none(), "launched a program");
    let is_explorer = program.file_name().is_some_and(|name| name.eq_ignore_ascii_case("explorer.exe"));
    Ok(Launched { pid: process.pid(), process: Some(process), job: Some(job), logs, is_explorer })
}

fn activate(manager: &IApplicationActivationManager, id: &str, arguments: &str) -> OsResult<Launched> {
    let before: Vec<_> = process_table::running().map(|entry| entry.pid).collect();
    // SAFETY: both strings outlive the call.
    let pid = unsafe { manager.ActivateApplication(&HSTRING::from(id), &HSTRING::from(arguments), AO_NOERRORUI) }?;
    debug!(pid, "activated a packaged app");
    // A process that already ran is not kept. Its window is not new, so it is treated like that of a launcher that has
    // handed its work over.
    Ok(Launched::elsewhere(pid, Process::open(pid).ok().filter(|_| !before.contains(&pid))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use parking_lot::Mutex;
    use std::sync::Arc;
    use windows::core::{PCWSTR, Ref, implement};

    #[implement(IApplicationActivationManager)]
    struct Manager(Arc<Mutex<Vec<String>>>);

    impl IApplicationActivationManager_Impl for Manager_Impl {
        fn ActivateApplication(&self, id: &PCWSTR, arguments: &PCWSTR, options: ACTIVATEOPTIONS) -> OsResult<u32> {
            // SAFETY: the caller passes two strings.
            self.0.lock().extend(unsafe { [id.to_string()?, arguments.to_string()?, options.0.to_string()] });
            Ok(std::process::id())
        }

        fn ActivateForFile(&self, _: &PCWSTR, _: Ref<IShellItemArray>, _: &PCWSTR) -> OsResult<u32> {
            unreachable!()
        }

        fn ActivateForProtocol(&self, _: &PCWSTR, _: Ref<IShellItemArray>) -> OsResult<u32> {
            unreachable!()
        }
    }

    #[test]
    fn a_packaged_app_is_activated_by_its_id() {
        let path = r"shell:AppsFolder\Vendor.App_8wekyb3d8bbwe!App";
        let Ok(Subject::Packaged(id)) = resolve(path, &Surroundings::default(), ".".as_ref()) else {
            panic!("not packaged")
        };
        let calls = Arc::default();
        let launched = activate(&Manager(Arc::clone(&calls)).into(), &id, "a b").unwrap();
        assert_eq!(*calls.lock(), ["Vendor.App_8wekyb3d8bbwe!App", "a b", "2"]);
        assert!(launched.is_ancestor_of(std::process::id()));
    }
}
