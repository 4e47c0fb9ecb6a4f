//! A deadline and a cancellation flag, passed to everything that waits.

use crate::{Error, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

#[derive(Debug, Clone)]
pub struct Budget {
    cancelled: Arc<AtomicBool>,
    deadline: Instant,
}

impl Budget {
    /// How long a wait may go without looking at the cancellation flag.
    pub const SLICE: Duration = Duration::from_millis(25);

    pub fn new(time: Duration) -> Self {
        Self { cancelled: Arc::default(), deadline: Instant::now() + time }
    }

    /// Makes a budget that is cancelled together with this one, and that ends at most `time` from now.
    pub fn within(&self, time: Duration) -> Self {
        Self { cancelled: self.cancelled.clone(), deadline: self.deadline.min(Instant::now() + time) }
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Fails once the call is cancelled.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::failed("the call was cancelled")) } else { Ok(()) }
    }

    pub fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub fn expired(&self) -> bool {
        self.remaining().is_zero()
    }

    pub fn sleep(&self, time: Duration) -> Result<()> {
        let nap = self.within(time);
        while !nap.expired() {
            self.check()?;
            std::thread::sleep(nap.remaining().min(Self::SLICE));
        }
        self.check()
    }
}
