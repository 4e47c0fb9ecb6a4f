//! The JSON form of an error.

use crate::json::cut_strings;
use deskglove_engine::Engine;
use deskglove_model::error::{Details, Disposition};
use deskglove_model::text::{OwnText, truncate};
use deskglove_model::{Code, Dispatched, Error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fmt;

const MAX_TEXT_CHARS: usize = 4000;

fn usual_next(code: Code) -> &'static str {
    match code {
        Code::InvalidArgument => "correct that argument and repeat the call",
        Code::Unsupported => "call vm_doctor to see what this desktop can do",
        Code::NotAllowed => "call vm_list and work on a desktop that allows it",
        Code::LimitExceeded => "ask for less",
        Code::VmNotRunning => "call vm_start",
        Code::VmBusy => "wait for its owner, or work on another desktop",
        Code::HeldByUser => "stop and tell the user",
        Code::TaskRequired => {
            "repeat the call with a task_id of your choice, and pass the same one on every call of this work"
        }
        Code::TaskEnded => "repeat the call with a new task_id",
        Code::StepFailed => "follow the next of step_error; the steps before it have run, so do not repeat them",
        Code::NoJob => "call vm_job without job_id to list the jobs",
        Code::NoCheckpoint => "call vm_checkpoints",
        Code::PlanStale => "call vm_push with phase \"plan\" again",
        Code::MirrorPartial | Code::MirrorUnknown => "call vm_push with phase \"plan\" again to see what remains",
        Code::AgentRequired => "call vm_start; then vm_observe before repeating an action, which may have happened",
        Code::AgentOutdated => "call vm_update_agent",
        Code::SessionUnusable => "call vm_observe without a handle; input without a target still reaches this screen",
        Code::StaleObservation => "call vm_observe and use the new observation_id",
        Code::StaleElement => "call vm_observe with controls true, or vm_find_controls, and use the new index",
        Code::NoWindow => "call vm_windows",
        Code::NoControl => "call vm_observe with controls true to see what is there",
        Code::SearchIncomplete => {
            "scroll the control into view, or call vm_find_controls within a subtree or with a larger max_visited"
        }
        Code::AmbiguousTarget => "call vm_find_controls and pass the index of one match",
        Code::ActivateFailed => "call vm_windows to see which window holds the foreground",
        Code::TargetDisabled => {
            "call vm_observe to see what the app needs first, or vm_wait for control_matches with enabled true"
        }
        Code::TargetNotResponding => "call vm_wait with kind \"sleep\" and try again, or end the process with vm_exec",
        Code::Covered => "call vm_observe without a handle to see what lies on top",
        Code::IntegrityMismatch => "use input without a target, which is not checked",
        Code::ElevationTimeout => "ask the user to answer the elevation prompt, and repeat the call",
        Code::UnsupportedPattern => "call vm_click, or pass an action that supported lists",
        Code::PartialInput => "call vm_observe to see what arrived, then send only the rest",
        Code::AssertionFailed => "call vm_observe to see how things stand",
        Code::Failed => {
            "call vm_status, then vm_doctor; an action may or may not have happened, so call vm_observe before repeating it"
        }
    }
}

pub fn next_for(error: &Error) -> String {
    match (&error.next, error.code) {
        (Some(next), _) => crate::advice::words(next),
        (None, Code::Failed) if !error.may_have_run() => {
            "mend what reason names; if that is unclear, call vm_status, then vm_doctor".into()
        }
        (None, code) => usual_next(code).into(),
    }
}

/// An error as a caller receives it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    #[serde(rename = "error")]
    pub code: Code,
    pub reason: String,
    /// What the caller should do now.
    pub next: OwnText,
    pub run_id: OwnText,
    /// The same call may work a moment later, and surely did nothing this time.
    pub retryable: bool,
    pub disposition: Disposition,
    #[serde(flatten)]
    pub details: Box<Details>,
}

impl Failure {
    /// Only the error of an action says whether it was `dispatched`.
    pub(crate) fn new(mut error: Error, run_id: &str, is_action: bool) -> Self {
        // Whatever reached the desktop, or may have, has said so by now.
        error.details.dispatched = is_action.then(|| error.details.dispatched.unwrap_or(Dispatched::No));
        let (mut next, disposition) = (next_for(&error), error.disposition());
        // A guest may have written these texts, at any length.
        truncate(&mut error.reason, MAX_TEXT_CHARS);
        truncate(&mut next, MAX_TEXT_CHARS);
        Self {
            retryable: disposition == Disposition::Transient && !error.may_have_run(),
            code: error.code,
            reason: error.reason,
            next: next.into(),
            run_id: run_id.into(),
            disposition,
            details: error.details,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\nNext: {}", self.reason, self.next)
    }
}

impl std::error::Error for Failure {}

/// The JSON of a `Failure`, in which the texts of the details are bounded too.
pub fn describe(error: Error, run_id: &str, is_action: bool) -> Value {
    let mut json = json!(Failure::new(error, run_id, is_action));
    cut_strings(&mut json, MAX_TEXT_CHARS);
    json
}

/// Describes an error from outside any tool, as a tool's would be.
pub fn shown(engine: &Engine, error: Error) -> Value {
    describe(error, &engine.run_id, false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_action_is_retryable_only_if_it_surely_did_not_run() {
        let retryable = |dispatched| {
            Failure::new(Error::new(Code::AgentRequired, "").or_dispatched(dispatched), "", true).retryable
        };
        assert_eq!([Dispatched::No, Dispatched::Yes, Dispatched::Unknown].map(retryable), [true, false, false]);
    }
}
