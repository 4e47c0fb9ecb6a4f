//! The state of this process's desktop.

use super::{Fences, Hwnd, events, session};
use crate::activity::{Activity, Watchers};
use deskglove_model::{Code, Error, Result};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use tracing::debug;
use windows::Win32::UI::HiDpi::{
    DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2, PROCESS_PER_MONITOR_DPI_AWARE, SetProcessDpiAwareness,
    SetProcessDpiAwarenessContext,
};

const MAX_CAUGHT_UP: usize = 32;

/// The state of this process's desktop, which windows, capture, input and controls share.
#[derive(Default)]
pub struct Station {
    /// Hints of any change on the desktop. Windows sends none for mere drawing.
    pub activity: Activity,
    /// Each watcher follows one process, by its id.
    pub watchers: Watchers,
    pub fences: Arc<Fences>,
    /// The threads that have handled all input sent so far.
    caught_up: Mutex<VecDeque<u32>>,
}

impl Station {
    pub fn open() -> Result<Arc<Self>> {
        if !session::is_interactive() {
            let reason = "this process has no interactive desktop, as under ssh or in a service";
            return Err(Error::new(Code::Unsupported, reason)
                .next("ask the user to start deskglove in their own session; commands and files work as they are"));
        }
        // Unless this process is aware of each monitor's density, Windows scales every coordinate and screenshot.
        // SAFETY: the calls take constants, and fail harmlessly if the awareness is already set.
        let made_aware = unsafe {
            SetProcessDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2)
                .or_else(|_| SetProcessDpiAwareness(PROCESS_PER_MONITOR_DPI_AWARE))
        };
        debug!(dpi_awareness_set = made_aware.is_ok(), "opening the desktop");
        let station = Arc::new(Self::default());
        events::listen(station.clone()).map(|()| station)
    }

    pub fn note_change(&self, window: Option<Hwnd>) {
        self.activity.note();
        match window.filter(|_| !self.watchers.is_empty()).map(Hwnd::pid) {
            // The window is gone, and could have belonged to any process.
            Some(0) => self.watchers.note_all(),
            Some(pid) => self.watchers.note(pid),
            None => {}
        }
    }

    /// Records that input, or a posted message, now waits in some app's queue.
    pub fn note_input(&self) {
        self.caught_up.lock().clear();
    }

    pub(super) fn has_caught_up(&self, thread: u32) -> bool {
        self.caught_up.lock().contains(&thread)
    }

    pub(super) fn note_caught_up(&self, thread: u32) {
        let mut threads = self.caught_up.lock();
        threads.truncate(MAX_CAUGHT_UP - 1);
        threads.push_front(thread);
    }
}
