//! What one request carries with it while it is served.

use crate::check_log::CheckLog;
use crate::secrets::Secrets;
use crate::system::Uploads;
use deskglove_model::protocol::wait::{Wait, Waited};
use deskglove_model::{Dispatched, Error, Recognize, Result};
use deskglove_platform::Budget;
use std::cell::Cell;
use std::sync::Arc;

pub struct RequestContext<'a> {
    /// The request's deadline, and the flag by which the host cancels it.
    pub budget: Budget,
    pub checks: CheckLog,
    pub report_progress: &'a dyn Fn(String),
    /// The bytes that came with the request, such as a chunk of a file.
    pub payload: &'a [u8],
    /// The unfinished uploads of the connection on which the request came.
    pub uploads: &'a Uploads,
    pub secrets: &'a Secrets,
    /// Judges an action's `expect` in this agent's place. A console leaves that to the guest where pixels cannot tell.
    pub judge: Option<Judge<'a>>,
    /// All of an action's input has gone out, so a later failure is one of reading back.
    pub has_performed: Cell<bool>,
    /// Has the host that sent the request recognise text.
    pub recognizer: Option<Arc<dyn Recognize>>,
}

pub type Judge<'a> = &'a dyn Fn(&Wait) -> Result<Waited>;

impl<'a> RequestContext<'a> {
    pub fn new(
        budget: Budget,
        report_progress: &'a dyn Fn(String),
        payload: &'a [u8],
        uploads: &'a Uploads,
        secrets: &'a Secrets,
    ) -> Self {
        Self {
            budget,
            checks: CheckLog::default(),
            report_progress,
            payload,
            uploads,
            secrets,
            judge: None,
            has_performed: false.into(),
            recognizer: None,
        }
    }
}

/// A reply, and the PNG that goes with it, if any.
pub type WithImage<T> = (T, Vec<u8>);

/// Marks an error as one that came before anything was sent, unless it already says otherwise.
pub fn not_dispatched(error: Error) -> Error {
    error.or_dispatched(Dispatched::No)
}
