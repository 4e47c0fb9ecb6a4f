//! One job: a command in the background, or a launched app.

use super::record::{Record, SHOWN_OUTPUT_CHARS, STDERR, STDOUT};
use deskglove_model::protocol::act::Exited;
use deskglove_model::protocol::command::JobState;
use deskglove_model::{Exit, Handle, Result, Window};
use deskglove_platform::{Budget, Processes, Started, WatchedProcess};
use deskglove_providers::chromium::PageErrors;
use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

const REMEMBERED_WINDOWS: usize = 16;

pub struct App {
    pub started: Arc<dyn Started>,
    pub page_errors: Option<PageErrors>,
    /// The process of the app's first window, if a launcher such as a script has started it.
    child: OnceLock<(u32, Box<dyn WatchedProcess>)>,
    /// The other processes of the app whose windows were acted on, the newest first.
    helpers: Mutex<VecDeque<(u32, Box<dyn WatchedProcess>)>>,
    /// The windows that were last launched or acted on, the newest first.
    windows: Mutex<VecDeque<Handle>>,
    was_told_to_end: AtomicBool,
}

impl App {
    pub fn new(started: Arc<dyn Started>, page_errors: Option<PageErrors>) -> Self {
        let (child, helpers, windows, was_told_to_end) = Default::default();
        Self { started, page_errors, child, helpers, windows, was_told_to_end }
    }

    pub fn note_first_window(&self, window: &Window, processes: &dyn Processes) {
        self.note_window(window.handle);
        let child = window.pid.filter(|pid| *pid != self.started.pid());
        child.and_then(|pid| Some((pid, processes.watch(pid)?))).map(|child| self.child.set(child));
    }

    pub fn note_window(&self, handle: Handle) {
        let mut windows = self.windows.lock();
        windows.retain(|known| *known != handle);
        windows.push_front(handle);
        windows.truncate(REMEMBERED_WINDOWS);
    }

    /// Whether this is the launched process, or that of the first window.
    pub fn is_main(&self, pid: u32) -> bool {
        pid == self.started.pid() || self.child.get().is_some_and(|(child, _)| *child == pid)
    }

    /// Follows a process of the app from now on, unless it is a main one.
    pub fn note_process(&self, pid: u32, processes: &dyn Processes) {
        // An app that was launched without waiting for its window has had no first one yet.
        if !self.had_any_window() && pid != self.started.pid() {
            processes.watch(pid).map(|child| self.child.set((pid, child)));
        }
        let mut helpers = self.helpers.lock();
        if !self.is_main(pid) && helpers.iter().all(|(known, _)| *known != pid) {
            processes.watch(pid).into_iter().for_each(|helper| helpers.push_front((pid, helper)));
            helpers.truncate(REMEMBERED_WINDOWS);
        }
    }

    pub fn crashed_helper(&self) -> Option<Exited> {
        let helpers = self.helpers.lock();
        helpers
            .iter()
            .find_map(|(pid, helper)| Some(Exited { pid: *pid, exit: helper.exit().filter(Exit::is_a_fault)? }))
    }

    pub fn had_any_window(&self) -> bool {
        !self.windows.lock().is_empty()
    }

    pub fn had_window(&self, handle: Handle) -> bool {
        self.windows.lock().contains(&handle)
    }

    /// If that process is the app itself and no mere helper, the app's end is no crash from now on.
    pub fn note_told_to_end(&self, pid: u32) {
        self.was_told_to_end.fetch_or(self.is_main(pid), Ordering::Relaxed);
    }

    /// How the launched program ended, with a shell's code for a signal decoded if it only ran the app.
    pub fn launchers_exit(&self) -> Option<Exit> {
        self.started.exit().map(|exit| if self.child.get().is_some() { exit.passed_on() } else { exit })
    }

    /// A crash ends the app, whatever it leaves running. A launcher that ends well may leave the app itself running.
    fn exit(&self) -> Option<Exit> {
        let crash = self.child.get().and_then(|(_, child)| child.exit()).filter(|exit| exit.crashed);
        let exit = crash.or_else(|| self.launchers_exit().filter(|exit| exit.crashed || !self.started.is_running()))?;
        Some(Exit { crashed: exit.crashed && !self.was_told_to_end.load(Ordering::Relaxed), ..exit })
    }
}

pub struct Entry {
    pub id: String,
    pub record: Mutex<Record>,
    pub changed: Condvar,
    /// Cancelling this ends the job.
    pub budget: Budget,
    pub app: Option<App>,
}

impl Entry {
    pub fn new(record: Record, budget: Budget, app: Option<App>) -> Arc<Self> {
        Arc::new(Self { id: record.job.job_id.clone(), record: record.into(), changed: Condvar::new(), budget, app })
    }

    pub fn has_ended(&self) -> bool {
        self.record.lock().ended.is_some()
    }

    /// Takes in all that an app has written so far, and its end. A command's own thread does that as it happens.
    pub fn refresh(&self) {
        let Some(app) = &self.app else { return };
        // The exit is asked for first, so that the output of an app that has ended is whole.
        let exit = if self.has_ended() { None } else { app.exit() };
        let mut record = self.record.lock();
        app.started.read_output(&mut |stream, bytes| record.keep(stream, bytes));
        if let Some(exit) = exit.filter(|_| record.ended.is_none()) {
            match self.budget.check() {
                Ok(()) => record.end(JobState::Exited, exit),
                Err(_) => record.end(JobState::Cancelled, Exit::default()),
            }
        }
        self.changed.notify_all();
    }

    pub fn wait_until(&self, budget: &Budget, done: impl Fn(&Record) -> bool) -> Result<()> {
        loop {
            self.refresh();
            let mut record = self.record.lock();
            if record.ended.is_some() || done(&record) || budget.expired() {
                return Ok(());
            }
            budget.check()?;
            self.changed.wait_for(&mut record, budget.remaining().min(Budget::SLICE));
        }
    }

    /// The end of both streams, with standard error last.
    pub fn last_output(&self) -> String {
        let mut record = self.record.lock();
        let stderr = record.tail(STDERR, 0, SHOWN_OUTPUT_CHARS);
        let room = SHOWN_OUTPUT_CHARS.saturating_sub(stderr.chars().count());
        let stdout = if room > 0 { record.tail(STDOUT, 0, room) } else { String::new() };
        [stdout, stderr].into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
    }
}
