//! A bounded wait for the answer of another process.

use deskglove_model::error::Cause;
use deskglove_model::{Code, Error, Result};
use deskglove_platform::Budget;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

/// Waits for a message, and returns `None` once the sender is gone. `who` names the sender in the error for a timeout.
pub fn receive<T>(from: &Receiver<T>, who: &str, time: Duration, budget: &Budget) -> Result<Option<T>> {
    let patience = budget.within(time);
    loop {
        match from.recv_timeout(patience.remaining().min(Budget::SLICE)) {
            Ok(message) => return Ok(Some(message)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) if patience.expired() => {
                return Err(Error::new(Code::TargetNotResponding, format!("{who} gave no answer within {time:?}"))
                    .because(Cause::Timeout));
            }
            Err(RecvTimeoutError::Timeout) => patience.check()?,
        }
    }
}
