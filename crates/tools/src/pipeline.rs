//! The way of every call: its tool, task, arguments and access; then its `call_id`, ownership, and the journal.

use crate::definitions::task::EndTurn;
use crate::journal::Pending;
use crate::redaction::{Redactor, marker};
use crate::table::Runner;
use crate::{Caller, Context, Outcome, Tool, arguments, failure};
use deskglove_engine::Secrets;
use deskglove_engine::replays::Attempt;
use deskglove_engine::tasks::Task;
use deskglove_model::{Code, Dispatched, Error, Result};
use futures_util::FutureExt;
use serde_json::{Map, Value, json};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// What a step takes from its batch.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub task: &'a Arc<Task>,
    pub number: u64,
}

/// Runs a tool. Dropping the future stops its work.
pub async fn call(caller: Caller<'_>, name: &str, given: Map<String, Value>) -> Outcome {
    call_within(caller, name, given, None).await
}

pub(crate) fn task_required() -> Error {
    Error::new(Code::TaskRequired, "this call holds state, and a connection without a session has no default task")
}

fn task_id(caller: Caller, given: &Map<String, Value>) -> Result<Option<String>> {
    let named = given.get("task_id").filter(|id| !id.is_null() && *id != "");
    let schema = json!({ "type": "string", "maxLength": crate::schema::MAX_ID_CHARS });
    let named = named.map(|id| arguments::normalise(id.clone(), &schema, "task_id")).transpose()?;
    Ok(named.as_ref().and_then(Value::as_str).or(caller.default_task).map(str::to_owned))
}

pub(crate) async fn call_within(
    caller: Caller<'_>,
    name: &str,
    mut given: Map<String, Value>,
    batch: Option<Batch<'_>>,
) -> Outcome {
    // A name such as 7 may come as a number, and its desktop's secrets are needed before the arguments are read.
    if let Some(vm @ (Value::Number(_) | Value::Bool(_))) = given.get_mut("vm") {
        *vm = vm.to_string().into();
    }
    let (tool, id) = (caller.offer.find(name), task_id(caller, &given));
    let is_action = Tool::named(name).is_some_and(|tool| !tool.only_reads());
    let task_id = id.clone().ok().flatten();
    let mut finisher =
        Finisher { caller, tool: name, is_action, task_id, secrets: Arc::default(), is_step: batch.is_some() };
    let (tool, id) = match tool.and_then(|tool| Ok((tool, id?))) {
        Ok(known) => known,
        Err(error) => return finisher.finish(Err(error)),
    };
    let task = match (batch, &id) {
        (Some(batch), _) => Ok(batch.task.clone()),
        // Ending a task must not start it.
        (None, Some(id)) if tool.name != EndTurn::NAME => caller.engine.tasks.open(id),
        (None, id) => Ok(Arc::new(Task::passing(id.as_deref().unwrap_or_default()))),
    };
    let task = match task {
        Ok(task) => task,
        Err(error) => return finisher.finish(Err(error)),
    };
    if let Some(vm) = given.get("vm").and_then(Value::as_str) {
        caller.engine.desktops.look_up(vm).await;
    }
    let mut pending = Pending::new(caller, &task, tool, &given, batch.map(|batch| batch.number));
    finisher.secrets = pending.secrets.clone();
    let outcome = match admit(caller, tool, given, &task) {
        Ok(arguments) => run_once(&finisher, tool, arguments, &task, &mut pending).await,
        Err(error) => finisher.finish(Err(error)),
    };
    pending.finish(&outcome);
    outcome
}

/// Checks all that needs no desktop, and returns the arguments as the schema describes them.
fn admit(caller: Caller, tool: &Tool, given: Map<String, Value>, task: &Task) -> Result<Value> {
    if matches!(tool.runner, Runner::OnDesktop(_)) && given.get("vm").is_none_or(Value::is_null) {
        caller.engine.desktop(None)?;
    }
    let arguments = arguments::normalise(given.into(), &tool.schema, "")?;
    if matches!(tool.runner, Runner::OnDesktop(_)) {
        check_access(caller, tool, &arguments, task)?;
    }
    Ok(arguments)
}

pub(crate) fn check_access(caller: Caller, tool: &Tool, arguments: &Value, task: &Task) -> Result<()> {
    let desktop = caller.engine.desktop(arguments["vm"].as_str())?;
    if tool.access.goes_beyond_looking() {
        caller.engine.check_may_operate(&desktop)?;
    }
    if task.id.is_empty() && (tool.holds_state || (tool.changes)(arguments) || arguments["call_id"].is_string()) {
        return Err(task_required());
    }
    marker::check(caller, tool, arguments)
}

async fn run_once(
    finisher: &Finisher<'_>,
    tool: &Tool,
    arguments: Value,
    task: &Arc<Task>,
    pending: &mut Pending<'_>,
) -> Outcome {
    let caller = finisher.caller;
    let attempt = match arguments["call_id"].as_str().filter(|id| !id.is_empty()) {
        Some(id) => caller.engine.replays.attempt(task, id).await.map(Some),
        None => Ok(None),
    };
    let ticket = match attempt {
        Ok(Some(Attempt::First(ticket))) => Some(ticket),
        Ok(None) => None,
        Ok(Some(Attempt::Repeat(first))) => {
            pending.discard();
            return finisher.finish(Ok(first));
        }
        Err(error) => return finisher.finish(Err(error)),
    };
    pending.accept(&arguments);
    let run = AssertUnwindSafe(run(caller, tool, arguments, task, pending, finisher.is_step)).catch_unwind();
    let outcome = finisher.finish(
        run.await.unwrap_or_else(|_| Err(Error::failed("the server hit a bug").or_dispatched(Dispatched::Unknown))),
    );
    ticket.into_iter().for_each(|ticket| ticket.finish(&outcome));
    outcome
}

async fn run(
    caller: Caller<'_>,
    tool: &Tool,
    arguments: Value,
    task: &Arc<Task>,
    &Pending { number, ref mark, .. }: &Pending<'_>,
    is_step: bool,
) -> Result<Outcome> {
    let runner = match tool.runner {
        Runner::OnServer(runner) => return runner(caller, task, arguments).await,
        Runner::OnDesktop(runner) => runner,
    };
    let desktop = &*caller.engine.desktop(arguments["vm"].as_str())?;
    let changes = (tool.changes)(&arguments);
    // A batch holds the claim for its steps.
    let _claim = if changes && !is_step { Some(desktop.ownership.claim(caller.claimant(task)).await?) } else { None };
    let (turn, foreign_changes) = (task.turn(desktop), desktop.ownership.foreign_changes().into());
    turn.catch_up(desktop);
    let context = Context { caller, desktop, task, turn, number, mark, foreign_changes, is_step };
    let host_path = arguments["host_path"].as_str().and_then(|path| caller.host_dirs.resolve(path).ok());
    let running = runner(&context, arguments);
    let outcome =
        if changes && !caller.is_person { desktop.ownership.unless_taken_over(running).await } else { running.await };
    outcome.map_err(|error| match host_path {
        Some(path) => error.with_host_path(path.to_string_lossy()),
        None => error,
    })
}

/// Makes a result or an error fit to leave the server.
struct Finisher<'a> {
    caller: Caller<'a>,
    tool: &'a str,
    is_action: bool,
    task_id: Option<String>,
    /// Those of the call's desktop.
    secrets: Arc<Secrets>,
    /// A batch hands a step's real values on, and is redacted as a whole.
    is_step: bool,
}

impl Finisher<'_> {
    fn finish(&self, result: Result<Outcome>) -> Outcome {
        let Caller { engine, offer, .. } = self.caller;
        let mut outcome = result.unwrap_or_else(|error| {
            let json = failure::describe(error.with_task_id(self.task_id.clone()), &engine.run_id, self.is_action);
            Outcome { is_error: true, ..json.into() }
        });
        if let Some(Value::String(advice)) = outcome.json.get_mut("next") {
            offer.fit_advice(advice);
        }
        let leaves = !self.is_step && !self.caller.sees_secrets;
        if leaves && Redactor::for_results(&self.secrets).result(self.tool, &mut outcome.json) {
            outcome.json["redacted"] = true.into();
        }
        // A tool that cuts a text has redacted it before.
        if outcome.json["redacted"] == true {
            marker::note_shown(engine);
        }
        outcome
    }
}
