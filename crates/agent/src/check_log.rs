//! The log of the checks that one request has passed, which the error of a refusal then shows.

use deskglove_model::error::{ActionCheck, Checks};
use deskglove_model::{Code, Error, Result};
use std::cell::RefCell;
use tracing::debug;

#[derive(Default)]
pub struct CheckLog {
    passed: RefCell<Vec<ActionCheck>>,
}

impl CheckLog {
    /// Logs the outcome of `check`, and hands it on.
    pub fn record<T>(&self, check: ActionCheck, outcome: Result<T>) -> Result<T> {
        outcome.inspect(|_| self.pass(check)).map_err(|error| self.fail(check, error))
    }

    /// A check that is made again, such as before each key, keeps its first place in the log.
    pub fn pass(&self, check: ActionCheck) {
        let mut passed = self.passed.borrow_mut();
        if !passed.contains(&check) {
            debug!(%check, "check passed");
            passed.push(check);
        }
    }

    /// Adds the log to `error`, with `check` as the one that failed.
    pub fn fail(&self, check: ActionCheck, error: Error) -> Error {
        // Any check that asks the app or needs a position can run into these two, and they are then the real cause.
        let failed = match error.code {
            Code::TargetNotResponding => ActionCheck::AppResponding,
            _ if error.details.position_unknown.is_some() => ActionCheck::PositionKnown,
            _ => check,
        };
        debug!(check = %failed, code = ?error.code, "check failed");
        let passed = self.passed.borrow().iter().copied().filter(|passed| *passed != failed).collect();
        error.with_checks(Checks { passed, failed })
    }

    /// Wraps an attempt that may be repeated, so that each run starts from the log as it is now.
    pub fn retryable<'a, T>(&'a self, mut attempt: impl FnMut() -> T + 'a) -> impl FnMut() -> T + 'a {
        let length = self.passed.borrow().len();
        move || {
            self.passed.borrow_mut().truncate(length);
            attempt()
        }
    }
}
