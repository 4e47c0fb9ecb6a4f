//! Executes one scenario on a desktop that is ready: first its set-up, then its steps, then its checks.

use crate::app_faults::{Fault, LaunchedApp};
use crate::check::{Check, Subject};
use crate::failure_class::FailureClass;
use crate::file::Scenario;
use crate::leftovers::Leftovers;
use crate::results::Failure;
use crate::step::{ENVIRONMENT, PlannedStep, SCENARIO};
use deskglove_engine::Desktop;
use deskglove_engine::journal::CheckOutcome;
use deskglove_model::Code;
use deskglove_model::protocol::act::Effect;
use deskglove_model::text::{quoted, suffix, without_middle};
use deskglove_tools::types::{Condition, ConditionKind, Job, Launch, LooksLike, LooksLikeOutput, Wait};
use deskglove_tools::{
    Caller, Definition, Failure as ToolFailure, JudgedAssertion, Outcome, Redactor, Tool, ToolStep, arguments_for,
    call_typed, read_outcome,
};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::{Duration, Instant};

const CHECK_POLL: Duration = Duration::from_millis(100);
/// If a control that a step missed appears within this time, the failure counts as a late target.
const SECOND_LOOK_MS: u64 = 5000;
const SHOWN_CHARS: usize = 500;
const MAX_REASON_CHARS: usize = 3000;
/// A step that asserts one of these fields says itself how it should end, so `StepSummary::trouble` is not asked.
const OUTCOME_FIELDS: [&str; 5] = ["verified", "satisfied", "timed_out", "state", "exit_code"];
/// The arguments by which a step names a control.
const SELECTOR_ARGUMENTS: [&str; 10] = [
    "handle",
    "pid",
    "control_name",
    "name_contains",
    "control_type",
    "automation_id",
    "within",
    "nth",
    "row",
    "column",
];

/// The last step that changed the desktop.
struct LastChange {
    tool: String,
    line: usize,
    was_verified: bool,
}

pub struct Execution<'a> {
    pub caller: Caller<'a>,
    pub desktop: &'a Desktop,
    /// The values that the scenario takes from the environment. Each is treated as a secret.
    pub variables: Vec<String>,
    scenario: &'a Scenario,
    /// The results of the steps so far, each under its step's id and under its position.
    results: HashMap<String, Value>,
    last_change: Option<LastChange>,
    apps: Vec<LaunchedApp>,
    pub updates_screenshots: bool,
    /// The line of the step or check under way.
    pub line: usize,
    /// This is `None` if the desktop is reset afterwards, which ends all that the steps have started.
    pub leftovers: Option<Leftovers<'a>>,
}

/// The fields by which the result of any tool says whether the call worked. Each tool has only some of them.
/// They stay JSON, so that a field of an unexpected type cannot hide what the others say.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StepSummary {
    verified: Value,
    value: Value,
    satisfied: Value,
    last: Value,
    timed_out: Value,
    /// This is the state of a job, a desktop or a control, depending on the tool.
    state: Value,
    exit_code: Value,
    stderr: Value,
}

/// What a result, or an error, says of an app.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OfAnApp {
    job_id: Option<String>,
    effect: Effect,
}

impl StepSummary {
    /// Says why the step did not work, although its result is no error.
    fn trouble(&self) -> Option<String> {
        match self.exit_code.as_i64() {
            _ if self.verified == false => Some(format!("did not read back as asked; its value is {}", self.value)),
            _ if self.satisfied == false => Some(format!("was not satisfied; its last look found {}", self.last)),
            _ if self.timed_out == true || self.state == "timed_out" => Some("timed out".into()),
            Some(code) if code != 0 => Some(format!(
                "ended with exit code {code}: {}",
                quoted(suffix(self.stderr.as_str().unwrap_or_default().trim(), SHOWN_CHARS))
            )),
            _ => None,
        }
    }
}

/// Words an error, with those of its details that help to mend the step.
fn refusal_text(tool: &str, ToolFailure { code, reason, details, .. }: &ToolFailure) -> String {
    let hints = [
        ("near_misses", json!(details.near_misses)),
        ("matches", json!(details.matches)),
        ("last", json!(details.last)),
        ("output", json!(details.output)),
    ];
    let hints = hints.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| format!("; {name}: {value}"));
    format!("{tool} gave {}: {reason}{}", json!(code).as_str().unwrap_or_default(), hints.collect::<String>())
}

impl<'a> Execution<'a> {
    pub fn new(
        caller: Caller<'a>,
        desktop: &'a Desktop,
        scenario: &'a Scenario,
        environment: BTreeMap<String, String>,
        mounts: &[PathBuf],
    ) -> Self {
        let variables: Vec<_> = environment.values().cloned().collect();
        variables.iter().for_each(|value| desktop.secrets.add(value));
        let mounts: Vec<_> = mounts.iter().map(|mount| mount.to_string_lossy()).collect();
        let own = json!({ "folder": scenario.folder().to_string_lossy(), "mounts": mounts });
        let results = [(ENVIRONMENT.into(), json!(environment)), (SCENARIO.into(), own)].into();
        Self {
            caller,
            desktop,
            variables,
            scenario,
            results,
            last_change: None,
            apps: Vec::new(),
            updates_screenshots: false,
            line: 1,
            leftovers: None,
        }
    }

    fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        Redactor::for_records(&self.desktop.secrets).text(&mut text);
        text
    }

    pub fn failure(&self, class: FailureClass, reason: impl AsRef<str>) -> Failure {
        let reason = without_middle(&self.redact(reason.as_ref()), MAX_REASON_CHARS);
        Failure { class, place: self.scenario.place(self.line), reason, evidence: None }
    }

    /// Calls a tool with arguments from the scenario's file.
    async fn call_untyped(&self, tool: &str, mut arguments: Map<String, Value>) -> Outcome {
        if Tool::named(tool).is_some_and(Tool::works_on_a_desktop) {
            arguments.insert("vm".into(), self.desktop.name().into());
        }
        deskglove_tools::call(self.caller, tool, arguments).await
    }

    pub async fn call<T: Definition>(&self, arguments: T) -> Result<T::Output, ToolFailure> {
        call_typed(self.caller, self.desktop.name(), arguments).await
    }

    /// Waits a little longer for the control that a step with these arguments did not find.
    async fn control_appears(&self, step_arguments: &Map<String, Value>) -> bool {
        let condition = Condition { timeout_ms: Some(SECOND_LOOK_MS), ..Condition::new(ConditionKind::ControlExists) };
        let mut arguments = step_arguments.clone();
        arguments.retain(|name, _| SELECTOR_ARGUMENTS.contains(&name.as_str()));
        arguments.extend(arguments_for(self.desktop.name(), Wait { condition, ..Default::default() }));
        read_outcome::<Wait>(&self.call_untyped(Wait::NAME, arguments).await).is_ok_and(|wait| wait.waited.satisfied)
    }

    async fn refused(&self, tool: &str, arguments: &Map<String, Value>, error: &ToolFailure) -> Failure {
        let mut class = FailureClass::of_refusal(tool, error);
        if error.code == Code::NoControl && self.control_appears(arguments).await {
            let follows_launch = self.last_change.as_ref().is_some_and(|change| change.tool == Launch::NAME);
            class = if follows_launch { FailureClass::LaunchRace } else { FailureClass::LateTarget };
        }
        self.failure(class, refusal_text(tool, error))
    }

    /// Fails if an app that the scenario has launched has failed in a way that the scenario does not allow.
    async fn ask_the_apps(&self, settle: bool) -> Result<(), Failure> {
        let faults =
            join_all(self.apps.iter().map(|app| app.fault(self.desktop, &self.scenario.allowed, settle))).await;
        faults.into_iter().flatten().next().map_or(Ok(()), |fault| Err(self.failure(FailureClass::AppError, fault)))
    }

    /// Puts what each app has printed into the evidence.
    pub async fn read_apps_output(&self) {
        for app in &self.apps {
            let _ = self.call(Job { job_id: Some(app.job_id.as_str().into()), ..Default::default() }).await;
        }
    }

    /// Fails unless the call succeeded, or was refused with the error that the scenario expects.
    async fn judge_refusal(&self, step: &ToolStep, expected: Option<Code>, outcome: &Outcome) -> Result<(), Failure> {
        let tool = &step.tool;
        match (outcome.is_error.then(|| ToolFailure::deserialize(&outcome.json)), expected) {
            (None, None) => Ok(()),
            (None, Some(code)) => {
                let reason = format!("{tool} ran, and was not refused with {}", json!(code));
                Err(self.failure(FailureClass::UnmetExpectation, reason))
            }
            (Some(Ok(error)), _) if Some(error.code) == expected => Ok(()),
            (Some(Ok(error)), _) => Err(self.refused(tool, &step.args, &error).await),
            (Some(Err(_)), _) => Err(self.failure(FailureClass::Environment, format!("{tool} gave {}", outcome.json))),
        }
    }

    async fn step(&mut self, planned: &PlannedStep, position: Option<usize>) -> Result<(), Failure> {
        let (mut step, tool) = (planned.step.clone(), planned.step.tool.as_str());
        self.line = planned.line;
        step.resolve(|id| self.results.get(id))
            .map_err(|error| self.failure(FailureClass::SchemaMismatch, error.reason))?;
        let outcome = self.call_untyped(tool, step.args.clone()).await;
        if let Some(leftovers) = &mut self.leftovers {
            leftovers.note(tool, &outcome).await;
        }
        let OfAnApp { job_id, effect } = OfAnApp::deserialize(&outcome.json).unwrap_or_default();
        let launched = job_id.filter(|_| tool == Launch::NAME && planned.refused.is_none());
        self.apps.extend(launched.map(|job_id| LaunchedApp { job_id, line: planned.line }));
        self.ask_the_apps(false).await?;
        if let Some(exit) = effect.crash().filter(|_| !self.scenario.allowed.contains(&Fault::Crash)) {
            return Err(self.failure(FailureClass::AppError, format!("the app crashed with {}", exit.describe())));
        }
        self.judge_refusal(&step, planned.refused, &outcome).await?;
        let Outcome { json: result, is_error, .. } = outcome;
        // The summary cuts texts, and the redactor would not recognise a secret that was cut. So it redacts first.
        let mut redacted = result.clone();
        Redactor::for_results(&self.desktop.secrets).result(tool, &mut redacted);
        let (judged, summary) = (step.judge(&result), StepSummary::deserialize(redacted).unwrap_or_default());
        let expects_an_outcome = |judged: &JudgedAssertion| OUTCOME_FIELDS.contains(&judged.assertion.path.as_str());
        let trouble = match judged.iter().find(|assertion| !assertion.passed) {
            Some(unmet) => Some(format!("ran, but an assertion failed: {}", json!(unmet))),
            None => summary
                .trouble()
                .filter(|_| !judged.iter().any(expects_an_outcome) && !is_error && effect.crash().is_none()),
        };
        if let Some(trouble) = trouble {
            return Err(self.failure(FailureClass::UnmetExpectation, format!("{tool} {trouble}")));
        }
        if planned.changes {
            let was_verified = position.is_some() && summary.verified == true;
            self.last_change = Some(LastChange { tool: tool.into(), line: planned.line, was_verified });
        }
        let names = step.id.into_iter().chain(position.map(|position| position.to_string()));
        self.results.extend(names.map(|name| (name, result.clone())));
        Ok(())
    }

    async fn check(&mut self, mut check: Check) -> Result<(), Failure> {
        self.line = check.line;
        check
            .resolve(|id| self.results.get(id))
            .map_err(|error| self.failure(FailureClass::SchemaMismatch, error.reason))?;
        check.prepare_picture(&self.scenario.folder(), self.updates_screenshots);
        let (engine, began) = (self.caller.engine, Instant::now());
        let (unmet, fault) = loop {
            let outcome = self.call_untyped(&check.call.tool, check.call.args.clone()).await;
            let unmet = check.judge(&check.observe(&outcome), |text| self.redact(text));
            if let Ok(LooksLikeOutput { updated: true, host_path, .. }) = read_outcome::<LooksLike>(&outcome) {
                crate::print_line(&format!("wrote {}", &*host_path));
            }
            let (fault, left) = (self.ask_the_apps(false).await, check.timeout.saturating_sub(began.elapsed()));
            let task = self.caller.default_task.and_then(|id| engine.tasks.get(id));
            if unmet.is_none() || fault.is_err() || left.is_zero() || check.waits_by_itself() {
                let description = self.redact(&format!("line {}: {}", check.line, check.subject.describe()));
                let judged = CheckOutcome { description, unmet: unmet.as_deref().map(|unmet| self.redact(unmet)) };
                task.inspect(|task| task.journal.mark_last_as(judged, &engine.journals));
                break (unmet, fault);
            }
            // Only a check's last look belongs in the evidence.
            task.inspect(|task| task.journal.retract_last());
            tokio::time::sleep(CHECK_POLL.max(began.elapsed() / 3).min(left)).await;
        };
        let Some(unmet) = fault.map(|()| unmet)? else { return Ok(()) };
        Err(match (&self.last_change, &check.subject) {
            // No step claims to know how an app looks, or what it prints.
            (_, Subject::Picture(_) | Subject::Output(_) | Subject::ExitCode) => {
                self.failure(FailureClass::WrongResult, unmet)
            }
            (Some(LastChange { tool, line, was_verified: true }), _) => {
                self.failure(FailureClass::FalseSuccess, format!("{tool} at line {line} was verified, but {unmet}"))
            }
            (_, Subject::Foreground(_)) => self.failure(FailureClass::WrongFocus, unmet),
            _ => self.failure(FailureClass::WrongResult, unmet),
        })
    }

    /// Runs the checks that follow the step at this position, or with `None` those of the end.
    async fn check_after(&mut self, position: Option<usize>) -> Result<(), Failure> {
        for check in self.scenario.checks.iter().filter(|check| check.after == position) {
            self.check(check.clone()).await?;
        }
        Ok(())
    }

    async fn set_up_and_act(&mut self, steps: &[PlannedStep]) -> Result<(), Failure> {
        for planned in &self.scenario.setup {
            self.step(planned, None).await.map_err(|failure| match failure.class {
                FailureClass::AppError => failure,
                _ => Failure { class: FailureClass::Setup, ..failure },
            })?;
        }
        for (position, planned) in steps.iter().enumerate() {
            self.step(planned, Some(position)).await?;
            self.check_after(Some(position)).await?;
        }
        Ok(())
    }

    pub async fn run(&mut self) -> Result<(), Failure> {
        self.set_up_and_act(&self.scenario.steps).await?;
        self.check_after(None).await?;
        self.ask_the_apps(true).await
    }

    /// This is `--test-checks`, which passes if a check fails. A check that fails only because it refers to the result
    /// of the omitted step does not count.
    pub async fn run_without_the_last_change(&mut self) -> Result<(), Failure> {
        let steps = &self.scenario.steps;
        let last = steps.iter().rposition(|planned| planned.changes);
        let last = last.ok_or_else(|| self.failure(FailureClass::WeakChecks, "no step changes the desktop"))?;
        self.set_up_and_act(&steps[..last]).await?;
        for check in self.scenario.checks.iter().filter(|check| check.after.is_none_or(|after| after >= last)) {
            match self.check(check.clone()).await {
                Err(failure) if failure.class == FailureClass::AppError => return Err(failure),
                Err(failure) if failure.class != FailureClass::SchemaMismatch => return Ok(()),
                _ => {}
            }
        }
        self.line = steps[last].line;
        Err(self.failure(FailureClass::WeakChecks, format!("no check fails without this {}", steps[last].step.tool)))
    }
}
