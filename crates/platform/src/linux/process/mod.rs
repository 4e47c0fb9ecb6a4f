//! Programs: finding, starting and ending them.

mod app_log;
mod apps;
mod elevation;
mod exec;
mod launch;
mod lookup;
mod spawn;
mod table;
mod watch;

pub use table::{Frozen, children_of, end_descendants, graphical_sessions, ignores_hang_up, is_stopped, name_of};

use crate::{Budget, Processes, RunningCommand, Started, WatchedProcess};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::command;
use deskglove_model::protocol::system::{Apps, ListApps, Process, Surroundings};
use deskglove_model::{Error, Result};
use rustix::process::{Pid, Signal, kill_process};
use std::path::PathBuf;

pub struct LinuxProcesses;

impl Processes for LinuxProcesses {
    fn launch(&self, path: &str, args: &[String], surroundings: &Surroundings, _: &Budget) -> Result<Box<dyn Started>> {
        Ok(Box::new(launch::launch(path, args, surroundings)?))
    }

    fn start(&self, command: &command::Command, _: &Budget) -> Result<Box<dyn RunningCommand>> {
        Ok(Box::new(exec::start(command)?))
    }

    fn watch(&self, pid: u32) -> Option<Box<dyn WatchedProcess>> {
        Some(Box::new(watch::Watched::open(pid)?))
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
        Ok(spawn::expand(path))
    }
}

pub(super) fn is_busy(pid: u32) -> bool {
    matches!(table::state_of(pid), Some('R' | 'D'))
}
