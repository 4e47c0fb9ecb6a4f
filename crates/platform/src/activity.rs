//! Hints that something may have changed. They carry nothing, so any number of them merge into one.

use crate::Budget;
use deskglove_model::Result;
use parking_lot::{Condvar, Mutex};
use std::sync::{Arc, Weak};
use std::time::Duration;

#[derive(Default)]
pub struct Activity {
    count: Mutex<u64>,
    changed: Condvar,
}

impl Activity {
    pub fn note(&self) {
        *self.count.lock() += 1;
        self.changed.notify_all();
    }

    /// Returns the number of hints so far. Take the mark before looking at the desktop, so that no change is missed
    /// between the look and the wait.
    pub fn mark(&self) -> u64 {
        *self.count.lock()
    }

    pub fn wait_past(&self, mark: u64, budget: &Budget) -> Result<()> {
        self.doze_past(mark, Budget::SLICE, budget)
    }

    /// Waits like `wait_past`, but wakes less often, and so may take up to `slice` to notice a cancellation.
    pub fn doze_past(&self, mark: u64, slice: Duration, budget: &Budget) -> Result<()> {
        let mut count = self.count.lock();
        while *count == mark && !budget.expired() {
            budget.check()?;
            self.changed.wait_for(&mut count, budget.remaining().min(slice));
        }
        Ok(())
    }
}

/// The subscribers to hints. Each follows one subject: a window's id on X11, or a process's id on Windows.
#[derive(Default)]
pub(crate) struct Watchers(Mutex<Vec<(u32, Weak<Activity>)>>);

impl Watchers {
    pub fn add(&self, subject: u32, hints: &Arc<Activity>) {
        self.0.lock().push((subject, Arc::downgrade(hints)));
    }

    #[cfg(windows)]
    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    fn note_where(&self, concerns: impl Fn(u32) -> bool) {
        self.0.lock().retain(|(subject, hints)| {
            hints.upgrade().filter(|_| concerns(*subject)).inspect(|hints| hints.note());
            hints.strong_count() > 0
        });
    }

    pub fn note(&self, subject: u32) {
        self.note_where(|watched| watched == subject);
    }

    pub fn note_all(&self) {
        self.note_where(|_| true);
    }
}
