//! The way of every call: its tool, task, arguments and access; then its `call_id`, ownership, and the journal.

use crate::journal::PendingCall;
use crate::json::peek;
use crate::redaction::{Redactor, marker};
use crate::schema::{Schema, normalise};
use crate::tool::{Access, Caller, Context, Runner, ServerContext, Table, Tool, task_required};
use crate::{brief, failure};
use deskglove_engine::replays::Attempt;
use deskglove_engine::tasks::Task;
use deskglove_engine::{Outcome, Secrets};
use deskglove_model::{Dispatched, Error, Result};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;
use tracing::Instrument;

/// What a step takes from the batch that it is part of.
#[derive(Clone, Copy)]
pub struct EnclosingBatch<'a> {
    pub task: &'a Arc<Task>,
    pub number: u64,
}

/// The arguments that the table adds to a tool's own.
#[derive(Default, Deserialize)]
struct CommonArguments {
    vm: Option<String>,
    call_id: Option<String>,
}

/// A call whose arguments have been understood, and which the caller may make.
struct AdmittedCall<'a> {
    tool: &'a Tool,
    arguments: Value,
    common: CommonArguments,
    changes: bool,
}

#[derive(Default, Deserialize)]
struct RetryAdvice {
    retryable: bool,
}

fn task_id(caller: Caller, given: &Map<String, Value>) -> Result<Option<String>> {
    let named = given.get("task_id").filter(|id| !id.is_null() && *id != "");
    let named = named.map(|id| normalise(id.clone(), &Schema::of_id(), "task_id")).transpose()?;
    Ok(named.as_ref().and_then(Value::as_str).or(caller.default_task).map(str::to_owned))
}

/// Runs a tool. Dropping the future stops its work.
pub async fn call(
    caller: Caller<'_>,
    table: Table,
    name: &str,
    given: Map<String, Value>,
    batch: Option<EnclosingBatch<'_>>,
) -> Outcome {
    // Keepers and agents log under this id too. The desktop is added once it is known to exist.
    let span = tracing::info_span!("call", call = format!("{:08x}", fastrand::u32(..)), vm = tracing::field::Empty);
    let (tool, began) = (table.named(name).map(|tool| tool.name), Instant::now());
    let outcome = call_in_span(caller, table, name, given, batch).instrument(span.clone()).await;
    tracing::debug!(parent: &span, tool, is_error = outcome.is_error, elapsed = ?began.elapsed(), "the call has ended");
    outcome
}

async fn call_in_span(
    caller: Caller<'_>,
    table: Table,
    name: &str,
    given: Map<String, Value>,
    batch: Option<EnclosingBatch<'_>>,
) -> Outcome {
    let (tool, id) = (table.find(caller.offer, name), task_id(caller, &given));
    let is_action = table.named(name).is_some_and(|tool| !tool.only_reads());
    let (task_id, is_step) = (id.clone().ok().flatten(), batch.is_some());
    let mut finisher = Finisher { caller, table, tool: name, is_action, task_id, secrets: Arc::default(), is_step };
    let (tool, id) = match tool.and_then(|tool| Ok((tool, id?))) {
        Ok(known) => known,
        Err(error) => return finisher.finish(Err(error)),
    };
    let task = match (batch, &id) {
        (Some(batch), _) => Ok(batch.task.clone()),
        // Ending a task must not start it.
        (None, Some(id)) if tool.access != Access::Ends => caller.engine.tasks.open(id),
        (None, id) => Ok(Arc::new(Task::passing(id.as_deref().unwrap_or_default()))),
    };
    let task = match task {
        Ok(task) => task,
        Err(error) => return finisher.finish(Err(error)),
    };
    // The desktop's secrets are needed before the arguments are read. A name such as 7 may come as a number.
    let vm = given.get("vm").filter(|vm| !vm.is_null());
    let desktop = match vm {
        Some(Value::String(name)) => caller.engine.find_desktop(name).await.ok(),
        Some(name @ (Value::Number(_) | Value::Bool(_))) => caller.engine.find_desktop(&name.to_string()).await.ok(),
        _ => None,
    };
    tracing::Span::current().record("vm", desktop.as_ref().map(|desktop| desktop.name()));
    tracing::debug!(tool = tool.name, is_step, "a call has begun");
    let lacks_vm = tool.works_on_a_desktop() && vm.is_none();
    let mut pending = PendingCall::new(caller, table, tool, &task, desktop, &given, batch.map(|batch| batch.number));
    finisher.secrets = pending.secrets.clone();
    // The engine's refusal lists the desktops, which helps more than "vm is required".
    let named = if lacks_vm { caller.engine.desktop(None).map(drop) } else { Ok(()) };
    let admitted = named.and_then(|()| admit(caller, tool, given, &task));
    let is_brief = finisher.leaves() && admitted.as_ref().is_ok_and(|call| brief::is_asked_for(&call.arguments));
    let mut outcome = match admitted {
        Ok(call) => run_once(&finisher, call, &task, &mut pending).await,
        Err(error) => finisher.finish(Err(error)),
    };
    pending.finish(&outcome);
    if is_brief && !outcome.is_error {
        brief::shorten(&mut outcome.json);
    }
    outcome
}

/// Makes all the checks that need no answer from a desktop.
fn admit<'a>(caller: Caller, tool: &'a Tool, given: Map<String, Value>, task: &Task) -> Result<AdmittedCall<'a>> {
    let arguments = normalise(given.into(), &tool.arguments, "")?;
    let changes = (tool.changes)(&arguments);
    if tool.works_on_a_desktop() {
        check_access(caller, tool, &arguments, changes, task)?;
    }
    Ok(AdmittedCall { tool, common: peek(&arguments), arguments, changes })
}

pub fn check_access(caller: Caller, tool: &Tool, arguments: &Value, changes: bool, task: &Task) -> Result<()> {
    let CommonArguments { vm, call_id } = peek(arguments);
    let desktop = caller.engine.desktop(vm.as_deref())?;
    if tool.access.goes_beyond_looking() {
        caller.engine.check_may_operate(&desktop)?;
    }
    if task.id.is_empty() && (tool.holds_state || changes || call_id.is_some()) {
        return Err(task_required());
    }
    marker::check(caller, tool, arguments, changes)
}

/// Runs the call, unless its `call_id` shows that it has run before.
async fn run_once(
    finisher: &Finisher<'_>,
    call: AdmittedCall<'_>,
    task: &Arc<Task>,
    pending: &mut PendingCall<'_>,
) -> Outcome {
    let attempt = match call.common.call_id.as_deref().filter(|id| !id.is_empty()) {
        Some(id) => finisher.caller.engine.replays.attempt(task, id).await.map(Some),
        None => Ok(None),
    };
    let ticket = match attempt {
        Ok(Some(Attempt::First(ticket))) => Some(ticket),
        Ok(None) => None,
        Ok(Some(Attempt::Repeat(first))) => {
            tracing::debug!("the call repeats a call_id, and gets the first result");
            pending.discard();
            return finisher.finish(Ok(first));
        }
        Err(error) => return finisher.finish(Err(error)),
    };
    pending.accept(&call.arguments, call.changes);
    let ran = AssertUnwindSafe(run(finisher, call, task, pending)).catch_unwind().await;
    let bug = |_| Err(Error::failed("the server hit a bug").or_dispatched(Dispatched::Unknown));
    let outcome = finisher.finish(ran.unwrap_or_else(bug));
    match ticket {
        // A refusal that invites a retry does not use the id up.
        Some(ticket) if outcome.is_error && peek::<RetryAdvice>(&outcome.json).retryable => ticket.release(),
        Some(ticket) => ticket.finish(&outcome),
        None => {}
    }
    outcome
}

async fn run(
    &Finisher { caller, table, is_step, .. }: &Finisher<'_>,
    AdmittedCall { tool, arguments, common, changes }: AdmittedCall<'_>,
    task: &Arc<Task>,
    &PendingCall { number, ref mark, .. }: &PendingCall<'_>,
) -> Result<Outcome> {
    let runner = match tool.runner {
        Runner::OnServer(runner) => return runner(&ServerContext { caller, table, task }, arguments).await,
        Runner::OnDesktop(runner) => runner,
    };
    let desktop = &*caller.engine.desktop(common.vm.as_deref())?;
    // A batch holds the claim for its steps.
    let _claim = if changes && !is_step { Some(desktop.ownership.claim(caller.claimant(task)).await?) } else { None };
    let turn = task.turn(desktop);
    let foreign_changes = turn.foreign_changes(desktop).into();
    turn.catch_up(desktop);
    let (images, has_redacted) = Default::default();
    let context =
        Context { caller, table, desktop, task, turn, number, mark, foreign_changes, is_step, images, has_redacted };
    let host_path = tool.host_path_in(&arguments).and_then(|path| caller.host_dirs.resolve(path.as_str()?).ok());
    let running = runner(&context, arguments);
    let ran =
        if changes && !caller.is_person { desktop.ownership.unless_taken_over(running).await } else { running.await };
    let mut outcome = ran.map_err(|error| context.with_indexes(error)).map_err(|error| match host_path {
        Some(path) => error.with_host_path(path.to_string_lossy()),
        None => error,
    })?;
    outcome.images = context.images.into_inner();
    if context.has_redacted.into_inner() {
        marker::flag(&mut outcome.json);
    }
    Ok(outcome)
}

/// Makes a result or an error fit to leave the server.
struct Finisher<'a> {
    caller: Caller<'a>,
    table: Table,
    tool: &'a str,
    is_action: bool,
    task_id: Option<String>,
    /// The secrets of the call's desktop.
    secrets: Arc<Secrets>,
    /// A step is not redacted here, since its batch hands its real values on and is then redacted as a whole.
    is_step: bool,
}

impl Finisher<'_> {
    /// Whether the result goes to a client, and not to a batch or the scenario runner.
    fn leaves(&self) -> bool {
        !self.is_step && !self.caller.sees_secrets
    }

    fn finish(&self, result: Result<Outcome>) -> Outcome {
        let Caller { engine, offer, .. } = self.caller;
        let mut outcome = result.unwrap_or_else(|error| {
            let (cause, dispatched) = (error.cause.map(tracing::field::debug), error.details.dispatched.map(tracing::field::debug));
            tracing::debug!(code = ?error.code, cause, dispatched, os_code = error.details.os_code, "the call has failed");
            let json = failure::describe(error.with_task_id(self.task_id.clone()), &engine.run_id, self.is_action);
            Outcome { is_error: true, ..json.into() }
        });
        if let Some(Value::String(advice)) = outcome.json.get_mut("next") {
            self.table.fit_advice(offer, advice);
        }
        let has_redacted =
            self.leaves() && Redactor::for_results(&self.secrets).outcome(self.table, self.tool, &mut outcome.json);
        if has_redacted || (self.secrets.has_marked_a_reading() && marker::holds_marker(&outcome.json)) {
            marker::flag(&mut outcome.json);
        }
        // The flag may also come from the tool, which redacts a text before it cuts it.
        if marker::is_flagged(&outcome.json) {
            marker::note_shown(engine);
        }
        outcome
    }
}
