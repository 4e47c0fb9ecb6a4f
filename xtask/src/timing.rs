//! Where a command's time went.

use anyhow::Result;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A step that found its work done already is not worth a line.
const SHORTEST_SHOWN: Duration = Duration::from_secs(1);

static STEPS: Mutex<Vec<(String, Duration)>> = Mutex::new(Vec::new());

/// Does the work, and notes how long it took, whether or not it failed.
pub fn step<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    let outcome = work();
    STEPS.lock().unwrap_or_else(PoisonError::into_inner).push((name.to_owned(), began.elapsed()));
    outcome
}

/// Steps may overlap, so their times need not add up to the whole.
pub fn report(whole: Duration) {
    let mut steps = STEPS.lock().unwrap_or_else(PoisonError::into_inner);
    steps.retain(|(_, time)| *time >= SHORTEST_SHOWN);
    if steps.is_empty() {
        return;
    }
    eprintln!("\nWhere the time went:");
    for (name, time) in steps.iter().chain([&("in all".to_owned(), whole)]) {
        eprintln!("{:>6.0} s  {name}", time.as_secs_f64());
    }
}
