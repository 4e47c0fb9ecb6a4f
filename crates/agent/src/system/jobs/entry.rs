//! One job: a command in the background, or a launched app.

use super::family::{Family, Member};
use super::record::{Record, SHOWN_OUTPUT_CHARS, STDERR, STDOUT};
use deskglove_model::protocol::act::Exited;
use deskglove_model::protocol::command::JobState;
use deskglove_model::{Exit, Handle, Result, Window};
use deskglove_platform::{Budget, Processes, Started};
use deskglove_providers::chromium::PageErrors;
use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const REMEMBERED_WINDOWS: usize = 16;
/// For this long after its launch and after each action, an app is expected to start processes with windows.
const LOOKOUT_TIME: Duration = Duration::from_secs(15);

pub struct App {
    pub started: Arc<dyn Started>,
    pub page_errors: Option<PageErrors>,
    family: Mutex<Family>,
    last_used: Mutex<Instant>,
    /// The windows that were last launched or acted on, the newest first.
    windows: Mutex<VecDeque<Handle>>,
    was_told_to_end: AtomicBool,
}

impl App {
    pub fn new(started: Arc<dyn Started>, page_errors: Option<PageErrors>) -> Self {
        let (family, windows, was_told_to_end) = Default::default();
        Self { started, page_errors, family, last_used: Instant::now().into(), windows, was_told_to_end }
    }

    /// Whether this is the launched process, or the one that has taken its place as the app itself.
    pub fn is_main(&self, pid: u32) -> bool {
        pid == self.started.pid() || self.family.lock().main_pid() == Some(pid)
    }

    /// Whether the app itself has ended well, so that a process which shows a window now carries on for it.
    fn has_left(&self, family: &Family) -> bool {
        let exit = if family.main_pid().is_some() { family.main_exit() } else { self.started.exit() };
        self.had_any_window() && exit.is_some_and(|exit| !exit.crashed)
    }

    /// Follows the process of a window from now on, if that belongs to the app.
    pub fn note_seen(&self, window: &Window, processes: &dyn Processes) {
        let mut family = self.family.lock();
        let is_new = |pid: &u32| *pid != self.started.pid() && !family.has(*pid) && self.started.is_ancestor_of(*pid);
        let Some((pid, process)) = window.pid.filter(is_new).and_then(|pid| Some((pid, processes.watch(pid)?))) else {
            return;
        };
        family.add_helper(Member::new(pid, process));
        if self.has_left(&family) {
            family.promote(pid);
        }
    }

    /// Notes the window that a launch has found, or that an action goes to. The first is that of the app itself.
    pub fn note_used(&self, window: &Window, processes: &dyn Processes) {
        self.note_seen(window, processes);
        let mut family = self.family.lock();
        if let Some(pid) = window.pid.filter(|_| !self.had_any_window() || self.has_left(&family)) {
            family.promote(pid);
        }
        let mut windows = self.windows.lock();
        windows.retain(|known| *known != window.handle);
        windows.push_front(window.handle);
        windows.truncate(REMEMBERED_WINDOWS);
        *self.last_used.lock() = Instant::now();
    }

    pub fn may_open_windows(&self) -> bool {
        self.last_used.lock().elapsed() < LOOKOUT_TIME
    }

    pub fn crashed_helper(&self) -> Option<Exited> {
        self.family.lock().crashed_helper()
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
        let ran_the_app = self.family.lock().main_pid().is_some();
        self.started.exit().map(|exit| if ran_the_app { exit.passed_on() } else { exit })
    }

    /// A crash ends the app, whatever it leaves running. A launcher that ends well may leave the app itself running.
    fn exit(&self) -> Option<Exit> {
        let is_over = || !self.started.is_running() && self.family.lock().is_accounted_for();
        // The launcher is asked first, since the end of the app itself is known once all is over.
        let launchers = self.launchers_exit().filter(|exit| exit.crashed || is_over());
        let exit = self.family.lock().main_exit().filter(|exit| exit.crashed).or(launchers)?;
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
