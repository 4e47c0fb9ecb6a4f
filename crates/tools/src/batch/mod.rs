//! Several calls in one. The batch is checked whole first; then each step runs exactly like a direct call.

mod assertion;
pub mod references;
pub mod step;

use crate::journal::cut_strings;
use crate::pipeline::{self, call_within, check_access};
use crate::present::{default_max_chars, json_chars, put};
use crate::table::{Access, Definition, Runner};
use crate::{Context, Outcome, failure};
use deskglove_engine::ownership::Claim;
use deskglove_model::{Code, Error, Result};
use references::found_in;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use step::{SHOWN_CHARS, Step};

const MAX_RESULT_BYTES: usize = 32 << 20;
const MAX_IMAGE_BYTES: usize = 32 << 20;

/// Run tools in order on one desktop, stopping at the first error or failed assertion. In args, "${step.path}" is a value from
/// an earlier result, where step is an id or a position from 0: "${app.handle}". Everything is checked before any step runs.
#[derive(Deserialize, JsonSchema)]
pub struct Batch {
    #[schemars(length(min = 1, max = 64))]
    steps: Vec<Step>,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
}

fn position_of(ids: &[Option<String>], step: &str) -> Option<usize> {
    step.parse()
        .ok()
        .filter(|position| *position < ids.len())
        .or_else(|| ids.iter().position(|id| id.as_deref() == Some(step)))
}

impl Step {
    /// Returns whether it changes the desktop. `earlier` holds the ids of the steps before it.
    fn check(&mut self, earlier: &[Option<String>], context: &Context) -> Result<bool> {
        let tool = context.caller.offer.find(&self.tool)?;
        for (name, own) in [("vm", context.desktop.name()), ("task_id", &context.task.id)] {
            let given = self.args.shift_remove(name).filter(|given| !given.is_null());
            let is_own = |given: &str| given == own || (name == "vm" && given.to_lowercase() == own.to_lowercase());
            if given.is_some_and(|given| !given.as_str().is_some_and(is_own)) {
                return Err(Error::invalid(name, "must be the batch's own, or absent"));
            }
            if tool.schema["properties"].get(name).is_some() && !own.is_empty() {
                self.args.insert(name.into(), own.into());
            }
        }
        let is_taken = |id: &str| position_of(earlier, id).is_some();
        let known = self.check_form(tool, &is_taken)?;
        if matches!(tool.runner, Runner::OnDesktop(_)) {
            check_access(context.caller, tool, &known, context.task)?;
            if let Some(path) = known["host_path"].as_str().filter(|_| found_in(&known["host_path"]).is_empty()) {
                let path = context.caller.host_dirs.resolve(path)?;
                tool.access.writes_the_host().then(|| context.caller.host_dirs.check_writable(&path)).transpose()?;
            }
        }
        Ok((tool.changes)(&known))
    }
}

#[derive(Default)]
struct Run {
    results: Vec<Value>,
    kept_bytes: usize,
    images: Vec<Vec<u8>>,
    /// Whether any step has changed the desktop. `None` is unknown.
    dispatched: Option<bool>,
    /// Some step of it changes the desktop.
    changes: bool,
}

impl Run {
    async fn step(
        &mut self,
        mut step: Step,
        claim: Option<&Claim<'_>>,
        ids: &[Option<String>],
        context: &Context<'_>,
    ) -> Result<()> {
        let position = self.results.len();
        context.caller.progress.send_replace(format!("step {} of {}: {}", position + 1, ids.len(), step.tool));
        let mut prepare = || {
            context.turn.check_not_ended()?;
            claim.map(Claim::renew).transpose()?;
            if self.kept_bytes > MAX_RESULT_BYTES {
                return Err(Error::new(Code::LimitExceeded, "the results so far are over 32 MiB"));
            }
            step.resolve(|step| self.results.get(position_of(ids, step)?).map(|entry| &entry["result"]))
        };
        let prepared = prepare();
        let call = async {
            prepared?;
            let batch = pipeline::Batch { task: context.task, number: context.number };
            Ok(call_within(context.caller, &step.tool, step.args.clone(), Some(batch)).await)
        };
        // A changing step heeds a hold by itself. One that waits through it would let the batch go on afterwards.
        let outcome = match self.changes && claim.is_none() && !context.caller.is_person {
            true => context.desktop.ownership.unless_taken_over(call).await,
            false => call.await,
        };
        let outcome = outcome.unwrap_or_else(|error| Outcome {
            is_error: true,
            ..failure::describe(error, &context.caller.engine.run_id, true).into()
        });
        self.kept_bytes += outcome.json.to_string().len();
        if claim.is_some() && self.dispatched != Some(true) {
            self.dispatched = if outcome.is_error { outcome.json["dispatched"].as_bool() } else { Some(true) };
        }
        let judged = if outcome.is_error { Vec::new() } else { step.judge(&outcome.json) };
        let unmet = judged.iter().find(|assertion| assertion["passed"] != true).cloned();
        let mut entry =
            json!({ "step": position, "id": step.id, "tool": step.tool, "ok": !outcome.is_error && unmet.is_none() });
        entry["result"] = outcome.json;
        put(&mut entry, "assertions", (!judged.is_empty()).then_some(judged));
        for image in outcome.images {
            let fits = self.images.iter().chain([&image]).map(Vec::len).sum::<usize>() <= MAX_IMAGE_BYTES;
            entry["image"] = json!(fits.then_some(self.images.len()));
            self.images.extend(fits.then_some(image));
        }
        let failure = match unmet {
            _ if outcome.is_error => {
                let reason = entry["result"]["reason"].as_str().unwrap_or_default();
                Some(
                    Error::new(Code::StepFailed, format!("step {position} ({}) failed: {reason}", step.tool))
                        .with_step_error(entry["result"].clone()),
                )
            }
            Some(unmet) => Some(
                Error::new(
                    Code::AssertionFailed,
                    format!("step {position} ({}) ran, but its assertion on {} failed", step.tool, unmet["path"]),
                )
                .with_actual(unmet["actual"].clone())
                .with_assertion(unmet)
                .next("read actual; this step and those before it have run, so do not repeat them"),
            ),
            None => None,
        };
        self.results.push(entry);
        failure.map_or(Ok(()), Err)
    }

    /// Shortens the oldest results first, since the caller goes on from the last. Returns whether it had to.
    fn abridge(&mut self, max_chars: usize) -> bool {
        let mut sizes: Vec<_> = self.results.iter().map(json_chars).collect();
        let is_over = sizes.iter().sum::<usize>() > max_chars;
        for drops_details in [false, true] {
            for (position, entry) in self.results.iter_mut().enumerate() {
                if sizes.iter().sum::<usize>() <= max_chars {
                    break;
                }
                if let Some(result) = entry["result"].as_object_mut().filter(|_| drops_details) {
                    result.retain(|_, value| !value.is_object() && !value.is_array());
                }
                cut_strings(entry, SHOWN_CHARS);
                if json_chars(entry) < sizes[position] {
                    entry["truncated"] = true.into();
                }
                sizes[position] = json_chars(entry);
            }
        }
        is_over
    }
}

impl Definition for Batch {
    const NAME: &str = "vm_batch";
    const TITLE: &str = "Run several tools";
    const ACCESS: Access = Access::Delegates;
    const RETURNS: &str = "The steps' PNGs, then `vm`, `results` (each with `step`, `id`, `tool`, `ok`, `result`, `assertions`, and `image`, the position of its PNG). \
        A stop is `step_failed` with `step_error`, or `assertion_failed` with `assertion` and `actual`; both add `failed_step`, `last_completed` and `results`";

    async fn run(mut self, context: &Context<'_>) -> Result<Outcome> {
        let ids: Vec<_> = self.steps.iter().map(|step| step.id.clone()).collect();
        let check = |(position, step): (usize, &mut Step)| {
            step.check(&ids[..position], context).map_err(|error| {
                let reason = format!("step {position}: {}; no step ran", error.reason);
                Error { reason, ..error }.with_step(position)
            })
        };
        let changes = self.steps.iter_mut().enumerate().map(check).collect::<Result<Vec<_>>>()?;
        let claim = match changes.contains(&true) {
            true => Some(context.desktop.ownership.claim(context.caller.claimant(context.task)).await?),
            false => None,
        };

        let (mut run, mut stop) = (Run { dispatched: Some(false), changes: claim.is_some(), ..Run::default() }, None);
        for (step, changes) in self.steps.into_iter().zip(changes) {
            stop = run.step(step, claim.as_ref().filter(|_| changes), &ids, context).await.err();
            if stop.is_some() {
                break;
            }
        }
        // Before anything is shortened, which could split a secret.
        let redacted = context.redactor().steps(&mut run.results);
        let was_cut = run.abridge(self.max_chars);
        let (last, is_error) = (run.results.len() - 1, stop.is_some());
        let mut json = match stop {
            None => json!({}),
            Some(error) => {
                let error = error
                    .with_failed_step(last)
                    .with_last_completed(last.checked_sub(1))
                    .with_task_id(context.task.id.clone());
                failure::describe(error.or_dispatched(run.dispatched.into()), &context.caller.engine.run_id, true)
            }
        };
        (json["vm"], json["results"]) = (context.desktop.name().into(), run.results.into());
        put(&mut json, "redacted", redacted.then_some(true));
        put(&mut json, "truncated", was_cut.then_some(true));
        let advice = "results were shortened to fit max_chars; repeat a step that only reads as a call of its own";
        put(&mut json, "next", (was_cut && !is_error).then_some(advice));
        Ok(Outcome { json, images: run.images, is_error })
    }
}
