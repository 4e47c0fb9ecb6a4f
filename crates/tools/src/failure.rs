//! The JSON form of an error.

use deskglove_engine::Engine;
use deskglove_model::error::Disposition;
use deskglove_model::text::truncate;
use deskglove_model::{Code, Dispatched, Error};
use serde_json::{Value, json};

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

pub fn describe(mut error: Error, run_id: &str, is_action: bool) -> Value {
    if is_action {
        // Whatever reached the desktop, or may have, has said so by now.
        error = error.or_dispatched(Dispatched::No);
    } else {
        error.details.dispatched = None;
    }
    // A guest may have written them.
    truncate(&mut error.reason, MAX_TEXT_CHARS);
    let (mut next, mut details) = (next_for(&error), json!(error.details));
    truncate(&mut next, MAX_TEXT_CHARS);
    crate::journal::cut_strings(&mut details, MAX_TEXT_CHARS);
    let disposition = error.disposition();
    let mut described = json!({
        "error": error.code,
        "reason": error.reason,
        "next": next,
        "run_id": run_id,
        "retryable": disposition == Disposition::Transient && !error.may_have_run(),
        "disposition": disposition,
    });
    if let (Some(described), Value::Object(details)) = (described.as_object_mut(), details) {
        described.extend(details);
    }
    described
}

/// An error from outside any tool, as a tool's would be.
pub fn shown(engine: &Engine, error: Error) -> Value {
    describe(error, &engine.run_id, false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_action_is_retryable_only_if_it_surely_did_not_run() {
        let retryable = |dispatched| {
            describe(Error::new(Code::AgentRequired, "").or_dispatched(dispatched), "", true)["retryable"].clone()
        };
        assert_eq!([Dispatched::No, Dispatched::Yes, Dispatched::Unknown].map(retryable), [true, false, false]);
    }
}
