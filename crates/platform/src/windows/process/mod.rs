//! Programs: finding, starting and ending them.

mod app_log;
mod apps;
mod elevation;
mod exec;
mod job;
mod launch;
mod lookup;
mod shell;
mod spawn;

pub use elevation::{HELPER_COMMAND, serve_as_elevated_helper};

use super::win32::{Hwnd, Unanswered};
use crate::{Budget, Processes, RunningCommand, Started, WatchedProcess};
use deskglove_model::protocol::command::Command;
use deskglove_model::protocol::registry::{Listing, Registry};
use deskglove_model::protocol::system::{self, Apps, ListApps, Surroundings};
use deskglove_model::{Code, Error, Result};
use deskglove_windows_base::folders::expand;
use deskglove_windows_base::os::OsContext;
use deskglove_windows_base::process::Process;
use deskglove_windows_base::{process_table, version};
use std::path::{Path, PathBuf};
use std::time::Duration;
use windows::Win32::UI::WindowsAndMessaging::WM_CLOSE;

/// An app that does not look for messages within this time counts as busy.
const BUSY_AFTER: Duration = Duration::from_millis(15);

pub struct WindowsProcesses;

fn main_windows_of(pid: u32) -> impl Iterator<Item = Hwnd> {
    let is_main = move |window: &Hwnd| {
        window.pid() == pid && window.is_visible() && window.owner().is_none_or(|owner| !owner.is_visible())
    };
    Hwnd::top_levels().into_iter().filter(is_main)
}

impl Processes for WindowsProcesses {
    fn launch(
        &self,
        path: &str,
        args: &[String],
        surroundings: &Surroundings,
        consent: &Budget,
    ) -> Result<Box<dyn Started>> {
        Ok(Box::new(match elevation::is_needed(surroundings) {
            true => elevation::launch(path, args, surroundings, consent)?,
            false => launch::launch(path, args, surroundings)?,
        }))
    }

    fn start(&self, command: &Command, consent: &Budget) -> Result<Box<dyn RunningCommand>> {
        Ok(match elevation::is_needed(&command.surroundings) {
            true => Box::new(elevation::start(command, consent)?),
            false => Box::new(exec::start(command)?),
        })
    }

    fn watch(&self, pid: u32) -> Option<Box<dyn WatchedProcess>> {
        Some(Box::new(Process::open(pid).ok()?))
    }

    fn apps(&self, request: &ListApps) -> Apps {
        apps::list(request)
    }

    fn list(&self) -> Vec<system::Process> {
        process_table::list()
    }

    fn name_of(&self, pid: u32) -> Option<String> {
        process_table::running().find(|entry| entry.pid == pid).map(|entry| entry.name)
    }

    fn command_line(&self, pid: u32) -> Option<String> {
        Process::open(pid).ok()?.command_line()
    }

    fn end(&self, pid: u32, force: bool) -> Result<()> {
        if force {
            return Process::terminate(pid).or_fail(format_args!("cannot end process {pid}"));
        }
        // The shell's windows are left out, since the taskbar takes WM_CLOSE to mean "shut down".
        let windows: Vec<_> = main_windows_of(pid).filter(|window| !window.is_shell()).collect();
        if windows.is_empty() {
            return Err(Error::new(
                Code::Unsupported,
                format!("process {pid} has no window, so it cannot be asked to end"),
            )
            .next("repeat the call with force"));
        }
        windows
            .iter()
            .try_for_each(|window| window.post(WM_CLOSE, 0, 0))
            .or_fail(format_args!("cannot ask process {pid} to end"))
    }

    fn named(&self, name: &str) -> Result<Vec<u32>> {
        Ok(process_table::running()
            .filter(|entry| deskglove_model::text::is_same_program(&entry.name, name))
            .map(|entry| entry.pid)
            .collect())
    }

    fn is_busy(&self, pid: u32) -> bool {
        main_windows_of(pid).next().is_some_and(|window| window.ping(BUSY_AFTER) == Err(Unanswered::TimedOut))
    }

    fn expand_path(&self, path: &str) -> Result<PathBuf> {
        Ok(expand(path))
    }

    fn product_version(&self, path: &Path) -> Option<String> {
        version::product_version(path)
    }

    fn registry(&self, request: &Registry) -> Result<Listing> {
        super::registry::serve(request)
    }
}
