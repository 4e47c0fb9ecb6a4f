//! Programs: finding, starting and ending them.

mod app_log;
mod apps;
mod elevation;
mod exec;
mod launch;
mod table;

pub use table::{Frozen, children_of, end_descendants, graphical_sessions, ignores_hang_up, is_stopped, name_of};

use crate::{Budget, Processes, RunningCommand, Started};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::command;
use deskglove_model::protocol::system::{Apps, ListApps, Process, Surroundings};
use deskglove_model::{Error, Result};
use rustix::process::{Pid, Signal, kill_process};
use std::ffi::OsStr;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

pub struct LinuxProcesses;

impl Processes for LinuxProcesses {
    fn launch(&self, path: &str, args: &[String], surroundings: &Surroundings, _: &Budget) -> Result<Box<dyn Started>> {
        Ok(Box::new(launch::launch(path, args, surroundings)?))
    }

    fn start(&self, command: &command::Command, _: &Budget) -> Result<Box<dyn RunningCommand>> {
        Ok(Box::new(exec::start(command)?))
    }

    fn apps(&self, request: &ListApps) -> Apps {
        apps::list(request)
    }

    fn list(&self) -> Vec<Process> {
        table::list()
    }

    fn name_of(&self, pid: u32) -> Option<String> {
        table::name_of(pid)
    }

    fn command_line(&self, pid: u32) -> Option<String> {
        table::command_line(pid)
    }

    fn end(&self, pid: u32, force: bool) -> Result<()> {
        let process =
            i32::try_from(pid).ok().and_then(Pid::from_raw).ok_or_else(|| Error::invalid("pid", "is no process id"))?;
        kill_process(process, if force { Signal::KILL } else { Signal::TERM })
            .doing(format_args!("cannot end process {pid}"))
    }

    fn named(&self, name: &str) -> Result<Vec<u32>> {
        Ok(table::named(name))
    }

    fn is_busy(&self, pid: u32) -> bool {
        is_busy(pid)
    }

    fn expand_path(&self, path: &str) -> Result<PathBuf> {
        Ok(expand(path))
    }
}

pub(super) fn is_busy(pid: u32) -> bool {
    matches!(table::state_of(pid), Some('R' | 'D'))
}

/// A variable that is not set stays as it was written, since `$` is legal in a file name.
fn expand(path: &str) -> PathBuf {
    let variable = |name: &str| std::env::var(name).ok();
    shellexpand::full_with_context_no_errors(path, || variable("HOME"), variable).into_owned().into()
}

/// A command in a process group of its own, with the mark by which its descendants are known.
fn command(program: impl AsRef<OsStr>, surroundings: &Surroundings, mark: &str) -> Result<Command> {
    let mut command = Command::new(&program);
    if elevation::is_needed(surroundings) {
        elevation::check_possible()?;
        // sudo clears the environment.
        let variables = surroundings.env.iter().map(|(name, value)| format!("{name}={value}"));
        command = elevation::sudo();
        command.args(["env", "--"]).args(variables).arg(program);
    } else {
        command.envs(&surroundings.env);
    }
    command.env(table::MARK_VARIABLE, mark).stdin(Stdio::null()).process_group(0);
    if let Some(cwd) = surroundings.cwd.as_deref().map(expand) {
        if !cwd.is_dir() {
            return Err(Error::invalid("cwd", format_args!("{cwd:?} is not a folder on that desktop")));
        }
        command.current_dir(cwd);
    }
    Ok(command)
}

/// As a shell reports it: 128 plus the signal for a process that was killed.
fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}
