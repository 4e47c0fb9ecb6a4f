//! The processes of a launched app that have shown a window, and which of them is the app itself.

use deskglove_model::Exit;
use deskglove_model::protocol::act::Exited;
use deskglove_platform::WatchedProcess;
use std::collections::VecDeque;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

const MAX_HELPERS: usize = 16;
/// How a process ended may become known only once its parent has noticed.
pub const COLLECTING_TIME: Duration = Duration::from_millis(400);

pub struct Member {
    pid: u32,
    process: Box<dyn WatchedProcess>,
    /// When it was first asked whether its end is known.
    awaited_since: OnceLock<Instant>,
}

impl Member {
    pub fn new(pid: u32, process: Box<dyn WatchedProcess>) -> Self {
        Self { pid, process, awaited_since: OnceLock::new() }
    }

    fn is_accounted_for(&self) -> bool {
        self.process.exit().is_some_and(|exit| exit.exit_code.is_some())
            || (!self.process.is_dying() && self.awaited_since.get_or_init(Instant::now).elapsed() >= COLLECTING_TIME)
    }
}

/// The launched process itself is no member.
#[derive(Default)]
pub struct Family {
    /// The app itself, if a script has started it or it has restarted.
    main: Option<Member>,
    /// The newest comes first.
    helpers: VecDeque<Member>,
}

impl Family {
    pub fn main_pid(&self) -> Option<u32> {
        self.main.as_ref().map(|main| main.pid)
    }

    pub fn main_exit(&self) -> Option<Exit> {
        self.main.as_ref()?.process.exit()
    }

    pub fn has(&self, pid: u32) -> bool {
        self.main.iter().chain(&self.helpers).any(|member| member.pid == pid)
    }

    pub fn add_helper(&mut self, helper: Member) {
        self.helpers.push_front(helper);
        // A crash is not forgotten for newer helpers.
        if self.helpers.len() > MAX_HELPERS {
            let crashed = self.crashed_helper().map(|crashed| crashed.pid);
            let oldest = self.helpers.iter().rposition(|helper| Some(helper.pid) != crashed);
            oldest.map(|oldest| self.helpers.remove(oldest));
        }
    }

    /// Makes a helper the app itself.
    pub fn promote(&mut self, pid: u32) {
        if let Some(position) = self.helpers.iter().position(|helper| helper.pid == pid) {
            self.main = self.helpers.remove(position);
        }
    }

    pub fn crashed_helper(&self) -> Option<Exited> {
        let crash = |helper: &Member| helper.process.exit().filter(Exit::is_a_fault);
        self.helpers.iter().find_map(|helper| Some(Exited { pid: helper.pid, exit: crash(helper)? }))
    }

    /// Once nothing of the app runs, says whether the end of each member is known, or was awaited for long enough.
    pub fn is_accounted_for(&self) -> bool {
        // No member is skipped, so that their waits run side by side.
        self.main.iter().chain(&self.helpers).filter(|member| !member.is_accounted_for()).count() == 0
    }
}
