//! Calls that Windows cannot time out. Each runs on a thread of its own, which is left behind if it sticks.

use deskglove_model::error::IoContext;
use deskglove_model::{Advice, Budget, Dispatched, Error, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use tracing::debug;

const MAX_STUCK_THREADS: usize = 64;
static STUCK: AtomicUsize = AtomicUsize::new(0);

/// A thread counts as stuck for as long as it holds this value.
struct Stuck;

impl Drop for Stuck {
    fn drop(&mut self) {
        STUCK.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Runs `work` on a new thread and waits for it. Returns `None` if the budget ends first.
pub fn within<T: Send + 'static>(budget: &Budget, work: impl FnOnce() -> T + Send + 'static) -> Result<Option<T>> {
    unless(budget, || false, work)
}

/// Works like [`within`], but also stops waiting once `is_moot` returns true.
pub fn unless<T: Send + 'static>(
    budget: &Budget,
    is_moot: impl Fn() -> bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<Option<T>> {
    if STUCK.load(Ordering::Relaxed) >= MAX_STUCK_THREADS {
        return Err(Error::busy(format!("{MAX_STUCK_THREADS} calls to apps that do not answer are still waiting"))
            .next(Advice::EndHungApp)
            .or_dispatched(Dispatched::No));
    }
    let ((sender, receiver), mark) = (sync_channel(1), Arc::new(std::sync::OnceLock::new()));
    let held_mark = mark.clone();
    let run = move || {
        let _mark = held_mark;
        let _ = sender.send(work());
    };
    std::thread::Builder::new().spawn(run).doing("cannot start a thread")?;
    loop {
        match receiver.recv_timeout(budget.remaining().min(Budget::SLICE)) {
            Ok(outcome) => return Ok(Some(outcome)),
            Err(RecvTimeoutError::Disconnected) => return Err(Error::failed("the agent hit a bug")),
            Err(RecvTimeoutError::Timeout) if budget.expired() || budget.check().is_err() || is_moot() => break,
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
    let stuck = STUCK.fetch_add(1, Ordering::Relaxed) + 1;
    debug!(stuck, timed_out = budget.expired(), "no longer waiting for a call, whose thread is left behind");
    let _ = mark.set(Stuck);
    budget.check().map(|()| None)
}
