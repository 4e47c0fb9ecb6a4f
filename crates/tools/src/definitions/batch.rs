//! Several calls in one. The batch is checked whole first; then each step runs exactly like a direct call.

use crate::brief;
use crate::failure::{self, Failure};
use crate::json::{cut_strings, peek};
use crate::pipeline::{self, EnclosingBatch, check_access};
use crate::prelude::*;
use crate::redaction::Redactor;
use crate::steps::references::found_in;
use crate::steps::{JudgedAssertion, ToolStep};
use deskglove_engine::Outcome;
use deskglove_engine::ownership::Claim;
use deskglove_model::text::quoted;
use serde_json::Value;

const MAX_RESULT_BYTES: usize = 32 << 20;
const MAX_IMAGE_BYTES: usize = 32 << 20;
/// An assertion shows this much of each value, and an abridged result this much of each text.
const SHOWN_CHARS: usize = 500;

/// Run tools in order on one desktop, stopping at the first error or failed assertion. In args, "${step.path}" is a value from
/// an earlier result, where step is an id or a position from 0: "${app.handle}". Everything is checked before any step runs.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Batch {
    #[schemars(length(min = 1, max = 64))]
    pub steps: Vec<ToolStep>,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

/// The result of each step that ran. The steps' PNGs come before these fields. A stop is an error that has these fields
/// too: `step_failed` with `step_error`, or `assertion_failed` with `assertion` and `actual`. Both add `failed_step` and
/// `last_completed`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BatchOutput {
    #[serde(flatten)]
    #[schemars(skip)]
    pub stop: Option<BatchStop>,
    pub vm: OwnText,
    pub results: Vec<StepResult>,
    /// Results were shortened to fit `max_chars`.
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

/// The error with which a batch stopped.
#[derive(Debug, Serialize, Deserialize)]
pub struct BatchStop {
    #[serde(flatten)]
    pub failure: Failure,
    /// The error of the step's own tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_error: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assertion: Option<JudgedAssertion>,
    pub failed_step: usize,
    pub last_completed: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepResult {
    /// The step's position.
    pub step: usize,
    pub id: Option<OwnText>,
    pub tool: OwnText,
    pub ok: bool,
    /// What the step's tool returned, or refused with.
    pub result: Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<JudgedAssertion>,
    /// The position of the step's PNG, or null if there was no room for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<Option<usize>>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
}

/// The fields of a step's error that its batch takes over.
#[derive(Default, Deserialize)]
struct StepError {
    reason: String,
    dispatched: Option<bool>,
}

fn position_of(ids: &[Option<String>], step: &str) -> Option<usize> {
    step.parse()
        .ok()
        .filter(|position| *position < ids.len())
        .or_else(|| ids.iter().position(|id| id.as_deref() == Some(step)))
}

/// Returns whether the step changes the desktop. `earlier` holds the ids of the steps before it.
fn check_step(step: &mut ToolStep, earlier: &[Option<String>], context: &Context) -> Result<bool> {
    let (tool, host_dirs) = (context.table.find(context.caller.offer, &step.tool)?, context.caller.host_dirs);
    for (name, own) in [("vm", context.desktop.name()), ("task_id", &context.task.id)] {
        let given = step.args.shift_remove(name).filter(|given| !given.is_null());
        let is_own = |given: &str| given == own || (name == "vm" && given.to_lowercase() == own.to_lowercase());
        if given.is_some_and(|given| !given.as_str().is_some_and(is_own)) {
            return Err(Error::invalid(name, "must be the batch's own, or absent"));
        }
        if tool.arguments.property(name).is_some() && !own.is_empty() {
            step.args.insert(name.into(), own.into());
        }
    }
    let (known, changes) = step.check_form(tool, &|id| position_of(earlier, id).is_some())?;
    if tool.works_on_a_desktop() {
        check_access(context.caller, tool, &known, changes, context.task)?;
    }
    if let Some(path) = tool.host_path_in(&known).filter(|path| found_in(path).is_empty()).and_then(Value::as_str) {
        let path = host_dirs.resolve(path)?;
        tool.access.writes_the_host().then(|| host_dirs.check_writable(&path)).transpose()?;
    }
    Ok(changes)
}

struct BatchRun<'a> {
    context: &'a Context<'a>,
    /// The ids of all steps.
    ids: Vec<Option<String>>,
    /// The batch owns the desktop if any of its steps changes it.
    claim: Option<Claim<'a>>,
    results: Vec<StepResult>,
    kept_bytes: usize,
    /// Whether any step has changed the desktop so far.
    dispatched: Dispatched,
}

impl BatchRun<'_> {
    async fn call(&self, step: &mut ToolStep, changes: bool) -> Result<Outcome> {
        let &Context { caller, table, desktop, task, number, ref turn, .. } = self.context;
        let mut prepare = || {
            turn.check_not_ended()?;
            self.claim.as_ref().filter(|_| changes).map(Claim::renew).transpose()?;
            if self.kept_bytes > MAX_RESULT_BYTES {
                return Err(Error::new(Code::LimitExceeded, "the results so far are over 32 MiB"));
            }
            step.resolve(|step| self.results.get(position_of(&self.ids, step)?).map(|earlier| &earlier.result))
        };
        let prepared = prepare();
        let call = async {
            prepared?;
            Ok(pipeline::call(caller, table, &step.tool, step.args.clone(), Some(EnclosingBatch { task, number }))
                .await)
        };
        // A step that changes the desktop stops by itself when a person takes over. One that only waits would outlast
        // the takeover, and the batch would then go on to change things.
        match self.claim.is_some() && !changes && !caller.is_person {
            true => desktop.ownership.unless_taken_over(call).await,
            false => call.await,
        }
    }

    /// Runs the next step and keeps its result. Returns why the batch must stop, if it must.
    async fn step(&mut self, mut step: ToolStep, changes: bool) -> Option<BatchStop> {
        let (context, position) = (self.context, self.results.len());
        context.caller.progress.send_replace(format!("step {} of {}: {}", position + 1, self.ids.len(), step.tool));
        let run_id = &context.caller.engine.run_id;
        let Outcome { json: result, images, is_error } = self
            .call(&mut step, changes)
            .await
            .unwrap_or_else(|error| Outcome { is_error: true, ..failure::describe(error, run_id, true).into() });
        self.kept_bytes += result.to_string().len();
        let error = is_error.then(|| peek::<StepError>(&result));
        if changes && self.dispatched != Dispatched::Yes {
            self.dispatched = error.as_ref().map_or(Dispatched::Yes, |error| error.dispatched.into());
        }
        let mut assertions = if is_error { Vec::new() } else { step.judge(&result) };
        assertions.iter_mut().for_each(|assertion| assertion.cut_to(SHOWN_CHARS));
        let unmet = assertions.iter().find(|assertion| !assertion.passed).cloned();
        let cause = match (error, &unmet) {
            (Some(StepError { reason, .. }), _) => {
                Some(Error::new(Code::StepFailed, format!("step {position} ({}) failed: {reason}", step.tool)))
            }
            (None, Some(unmet)) => {
                let path = quoted(&unmet.assertion.path);
                let reason = format!("step {position} ({}) ran, but its assertion on {path} failed", step.tool);
                let advice = "read actual; this step and those before it have run, so do not repeat them";
                Some(Error::new(Code::AssertionFailed, reason).next(advice))
            }
            (None, None) => None,
        };
        let stop = cause.map(|error| BatchStop {
            failure: Failure::new(
                error.with_task_id(context.task.id.clone()).or_dispatched(self.dispatched),
                run_id,
                true,
            ),
            step_error: is_error.then(|| result.clone()),
            actual: unmet.as_ref().map(|unmet| unmet.actual.clone()),
            assertion: unmet,
            failed_step: position,
            last_completed: position.checked_sub(1),
        });
        self.results.push(StepResult {
            step: position,
            id: step.id.map(Into::into),
            tool: step.tool.into(),
            ok: stop.is_none(),
            result,
            assertions,
            image: images.into_iter().fold(None, |_, png| Some(attach_if_there_is_room(context, png))),
            truncated: false,
        });
        stop
    }
}

/// Returns the image's position among those of the batch.
fn attach_if_there_is_room(context: &Context, png: Vec<u8>) -> Option<usize> {
    let mut images = context.images.lock();
    (images.iter().chain([&png]).map(Vec::len).sum::<usize>() <= MAX_IMAGE_BYTES).then(|| {
        images.push(png);
        images.len() - 1
    })
}

impl StepResult {
    fn redact(&mut self, context: &Context) {
        let redactor = Redactor::for_results(&context.desktop.secrets);
        context.note_redacted(redactor.outcome(context.table, &self.tool, &mut self.result));
        let compared = self.assertions.iter_mut().flat_map(JudgedAssertion::values_mut);
        compared.for_each(|value| context.note_redacted(redactor.everywhere(value)));
    }
}

/// Shortens the oldest results first, since the caller goes on from the last. Returns whether it had to.
fn abridge(results: &mut [StepResult], max_chars: usize) -> bool {
    let mut sizes: Vec<_> = results.iter().map(json_chars).collect();
    let is_over = sizes.iter().sum::<usize>() > max_chars;
    for drops_details in [false, true] {
        for (position, entry) in results.iter_mut().enumerate() {
            if sizes.iter().sum::<usize>() <= max_chars {
                break;
            }
            if let Some(result) = entry.result.as_object_mut().filter(|_| drops_details) {
                result.retain(|_, value| !value.is_object() && !value.is_array());
            }
            cut_strings(&mut entry.result, SHOWN_CHARS);
            entry.truncated |= json_chars(entry) < sizes[position];
            sizes[position] = json_chars(entry);
        }
    }
    is_over
}

impl Definition for Batch {
    type Output = BatchOutput;
    const NAME: &str = "vm_batch";
    const TITLE: &str = "Run several tools";
    const ACCESS: Access = Access::Delegates;
    const REPLAY: Replay = Replay::Never;

    fn has_failed(output: &BatchOutput) -> bool {
        output.stop.is_some()
    }
}

impl DesktopTool for Batch {
    async fn run(mut self, context: &Context<'_>) -> Result<Self::Output> {
        let ids: Vec<_> = self.steps.iter().map(|step| step.id.clone()).collect();
        let check = |(position, step): (usize, &mut ToolStep)| {
            check_step(step, &ids[..position], context).map_err(|error| {
                let reason = format!("step {position}: {}; no step ran", error.reason);
                Error { reason, ..error }.with_step(position)
            })
        };
        let changes = self.steps.iter_mut().enumerate().map(check).collect::<Result<Vec<_>>>()?;
        let briefs = Vec::from_iter(self.steps.iter().map(|step| brief::is_asked_for(&step.args.clone().into())));
        let claim = match changes.contains(&true) {
            true => Some(context.desktop.ownership.claim(context.caller.claimant(context.task)).await?),
            false => None,
        };
        let mut run = BatchRun { context, ids, claim, results: Vec::new(), kept_bytes: 0, dispatched: Dispatched::No };
        let mut stop = None;
        for (step, changes) in self.steps.into_iter().zip(changes) {
            stop = run.step(step, changes).await;
            if stop.is_some() {
                break;
            }
        }
        // The results are redacted before they are shortened, since a cut could split a secret.
        run.results.iter_mut().for_each(|result| result.redact(context));
        for (step, _) in run.results.iter_mut().zip(briefs).filter(|(step, is_brief)| *is_brief && step.ok) {
            brief::shorten(&mut step.result);
        }
        let truncated = abridge(&mut run.results, self.max_chars);
        let advice = "results were shortened to fit max_chars; repeat a step that only reads as a call of its own";
        let next = (truncated && stop.is_none()).then(|| advice.into());
        Ok(BatchOutput { stop, vm: context.desktop.name().into(), results: run.results, truncated, next })
    }
}
