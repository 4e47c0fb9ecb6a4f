//! Executes one scenario on a desktop that is ready: first its set-up, then its steps, then its checks.

use crate::check::{Check, Subject};
use crate::failure_class::FailureClass;
use crate::file::Scenario;
use crate::results::Failure;
use crate::step::{ENVIRONMENT, PlannedStep};
use deskglove_engine::Desktop;
use deskglove_model::text::{prefix, quoted, suffix};
use deskglove_tools::{Caller, Outcome, Redactor};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

const CHECK_POLL: Duration = Duration::from_millis(100);
/// If a control that a step missed appears within this time, the failure counts as a late target.
const SECOND_LOOK_MS: u64 = 5000;
const SHOWN_CHARS: usize = 500;
const OUTCOMES: [&str; 5] = ["verified", "satisfied", "timed_out", "state", "exit_code"];
const SELECTOR: [&str; 6] = ["handle", "pid", "control_name", "name_contains", "control_type", "automation_id"];

/// The last step that changed the desktop.
struct LastChange {
    tool: String,
    line: usize,
    was_verified: bool,
}

/// Something that a step started, and that must be ended afterwards.
pub enum Leftover {
    /// The process as it was listed at its start, since its pid may pass to another process.
    Process(Value),
    Job(Value),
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
    /// The line of the step or check under way.
    pub line: usize,
    /// This is `None` if the desktop is reset afterwards, which ends all that the steps have started.
    pub leftovers: Option<Vec<Leftover>>,
}

/// Finds a result that is no error and yet says that the step did not work, and words why.
fn trouble_in(result: &Value) -> Option<String> {
    let shown = |field: &str| result[field].to_string();
    match result["exit_code"].as_i64() {
        _ if result["verified"] == false => {
            Some(format!("did not read back as asked; its value is {}", shown("value")))
        }
        _ if result["satisfied"] == false => Some(format!("was not satisfied; its last look found {}", shown("last"))),
        _ if result["timed_out"] == true || result["state"] == "timed_out" => Some("timed out".into()),
        Some(code) if code != 0 => {
            let said = suffix(result["stderr"].as_str().unwrap_or_default().trim(), SHOWN_CHARS);
            Some(format!("ended with exit code {code}: {}", quoted(said)))
        }
        _ => None,
    }
}

impl<'a> Execution<'a> {
    pub fn new(
        caller: Caller<'a>,
        desktop: &'a Desktop,
        scenario: &'a Scenario,
        environment: BTreeMap<String, String>,
    ) -> Self {
        let variables: Vec<_> = environment.values().cloned().collect();
        variables.iter().for_each(|value| desktop.secrets.add(value));
        let results = [(ENVIRONMENT.into(), json!(environment))].into();
        Self { caller, desktop, variables, scenario, results, last_change: None, line: 1, leftovers: None }
    }

    fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        Redactor::for_records(&self.desktop.secrets).text(&mut text);
        text
    }

    pub fn failure(&self, class: FailureClass, reason: impl AsRef<str>) -> Failure {
        let reason = prefix(&self.redact(reason.as_ref()), 4 * SHOWN_CHARS).into();
        Failure { class, place: self.scenario.place(self.line), reason, evidence: None }
    }

    async fn call_as(&self, caller: Caller<'_>, tool: &str, mut arguments: Value) -> Outcome {
        if tool != "vm_list" {
            arguments["vm"] = self.desktop.name().into();
        }
        deskglove_tools::call(caller, tool, serde_json::from_value(arguments).unwrap_or_default()).await
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Outcome {
        self.call_as(self.caller, tool, arguments).await
    }

    async fn refused(&self, tool: &str, arguments: &Value, error: &Value) -> Failure {
        let mut class = FailureClass::of_refusal(tool, error);
        if error["error"] == "no_control" {
            let mut look: Value = SELECTOR.iter().map(|name| (*name, arguments[name].clone())).collect();
            (look["kind"], look["timeout_ms"]) = ("control_exists".into(), SECOND_LOOK_MS.into());
            if self.call("vm_wait", look).await.json["satisfied"] == true {
                let follows_launch = self.last_change.as_ref().is_some_and(|change| change.tool == "vm_launch");
                class = if follows_launch { FailureClass::LaunchRace } else { FailureClass::LateTarget };
            }
        }
        let [code, reason] = ["error", "reason"].map(|field| error[field].as_str().unwrap_or_default());
        let hints = ["near_misses", "matches", "last", "output"]
            .into_iter()
            .filter_map(|field| Some((field, error.get(field)?)));
        let hints: String = hints.map(|(field, value)| format!("; {field}: {value}")).collect();
        self.failure(class, format!("{tool} gave {code}: {reason}{hints}"))
    }

    async fn process(&self, pid: &Value) -> Value {
        self.call("vm_processes", json!({ "pid": pid })).await.json["processes"][0].clone()
    }

    async fn note_leftovers(&mut self, tool: &str, result: &Value) {
        // A window that a launcher handed over may belong to a program that ran before, which must not be ended.
        let is_own = tool == "vm_launch" && (result["found_by"].is_null() || result["found_by"] == "ancestry");
        let leftover = match tool {
            _ if self.leftovers.is_none() => return,
            _ if is_own && result["pid"].is_u64() => Leftover::Process(self.process(&result["pid"]).await),
            "vm_exec" if result["job_id"].is_string() => Leftover::Job(result["job_id"].clone()),
            _ => return,
        };
        self.leftovers.get_or_insert_default().push(leftover);
    }

    pub async fn end_leftovers(&self) {
        for leftover in self.leftovers.iter().flatten().rev() {
            match leftover {
                Leftover::Job(id) => _ = self.call("vm_job", json!({ "job_id": id, "cancel": true })).await,
                Leftover::Process(then) if then.is_null() => {}
                Leftover::Process(then) => {
                    let now = self.process(&then["pid"]).await;
                    if ["name", "parent_pid"].iter().all(|field| now[field] == then[field]) {
                        self.call("vm_processes", json!({ "action": "kill", "pid": then["pid"], "force": true })).await;
                    }
                }
            }
        }
    }

    async fn step(&mut self, planned: &PlannedStep, position: Option<usize>) -> Result<(), Failure> {
        let (mut step, tool) = (planned.step.clone(), planned.step.tool.as_str());
        self.line = planned.line;
        step.resolve(|id| self.results.get(id))
            .map_err(|error| self.failure(FailureClass::SchemaMismatch, error.reason))?;
        let arguments = Value::from(step.args.clone());
        let Outcome { json: result, is_error, .. } = self.call(tool, arguments.clone()).await;
        self.note_leftovers(tool, &result).await;
        match planned.refused.map(|code| json!(code)) {
            Some(code) if !is_error => {
                return Err(self
                    .failure(FailureClass::UnmetExpectation, format!("{tool} ran, and was not refused with {code}")));
            }
            code if is_error && code.as_ref() != Some(&result["error"]) => {
                return Err(self.refused(tool, &arguments, &result).await);
            }
            _ => {}
        }
        // The assertions keep their whole texts for now, since the redactor would not recognise a secret that was cut.
        let (judged, mut redacted) = (step.judge_uncut(&result), result.clone());
        Redactor::for_results(&self.desktop.secrets).result(tool, &mut redacted);
        let expects_an_outcome = |assertion: &Value| OUTCOMES.iter().any(|path| assertion["path"] == *path);
        let trouble = match judged.iter().find(|assertion| assertion["passed"] != true) {
            Some(unmet) => Some(format!("ran, but an assertion failed: {unmet}")),
            None => trouble_in(&redacted).filter(|_| !judged.iter().any(expects_an_outcome) && !is_error),
        };
        if let Some(trouble) = trouble {
            return Err(self.failure(FailureClass::UnmetExpectation, format!("{tool} {trouble}")));
        }
        if planned.changes {
            let was_verified = position.is_some() && result["verified"] == true;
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
        let (began, tool, arguments) = (Instant::now(), &check.reading.tool, Value::from(check.reading.args.clone()));
        let unmet = loop {
            let outcome = self.call(tool, arguments.clone()).await;
            match check.judge(&check.observed(&outcome), |text| self.redact(text)) {
                None => return Ok(()),
                Some(unmet) if began.elapsed() >= check.timeout => break unmet,
                // The pauses grow, so that the check's calls do not crowd the steps out of the evidence.
                Some(_) => {
                    tokio::time::sleep(
                        CHECK_POLL.max(began.elapsed() / 3).min(check.timeout - began.elapsed().min(check.timeout)),
                    )
                    .await
                }
            }
        };
        Err(match &self.last_change {
            Some(LastChange { tool, line, was_verified: true }) => {
                self.failure(FailureClass::FalseSuccess, format!("{tool} at line {line} was verified, but {unmet}"))
            }
            _ if check.subject == Subject::Foreground => self.failure(FailureClass::WrongFocus, unmet),
            _ => self.failure(FailureClass::WrongResult, unmet),
        })
    }

    async fn set_up_and_act(&mut self, steps: &[PlannedStep]) -> Result<(), Failure> {
        for planned in &self.scenario.setup {
            self.step(planned, None).await.map_err(|failure| Failure { class: FailureClass::Setup, ..failure })?;
        }
        for (position, planned) in steps.iter().enumerate() {
            self.step(planned, Some(position)).await?;
        }
        Ok(())
    }

    async fn check_all(&mut self) -> Result<(), Failure> {
        for check in &self.scenario.checks {
            self.check(check.clone()).await?;
        }
        Ok(())
    }

    pub async fn run(&mut self) -> Result<(), Failure> {
        self.set_up_and_act(&self.scenario.steps).await?;
        self.check_all().await
    }

    /// This is `--test-checks`, which passes if a check fails. A check that fails only because it refers to the result
    /// of the omitted step does not count.
    pub async fn run_without_the_last_change(&mut self) -> Result<(), Failure> {
        let steps = &self.scenario.steps;
        let last = steps.iter().rposition(|planned| planned.changes);
        let last = last.ok_or_else(|| self.failure(FailureClass::WeakChecks, "no step changes the desktop"))?;
        self.set_up_and_act(&steps[..last]).await?;
        for check in &self.scenario.checks {
            if self.check(check.clone()).await.is_err_and(|failure| failure.class != FailureClass::SchemaMismatch) {
                return Ok(());
            }
        }
        self.line = steps[last].line;
        Err(self.failure(FailureClass::WeakChecks, format!("no check fails without this {}", steps[last].step.tool)))
    }
}
