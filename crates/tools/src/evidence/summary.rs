//! What a reviewer wants to know of a recorded call.
//!
//! A call is judged by the fields that all tools use alike, such as `verified` and `exit_code`. So a new tool that has
//! one of them is judged too.

use super::testimony::{Statement, statements};
use crate::json::{peek, present};
use crate::steps::JudgedAssertion;
use crate::tool::Tool;
use deskglove_engine::journal::{CallRecord, CheckOutcome};
use deskglove_model::Code;
use deskglove_model::protocol::command::JobState;
use deskglove_model::text::prefix;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const SHOWN_CHARS: usize = 160;
/// These arguments say nothing of what was done.
const PLUMBING: [&str; 9] = [
    "handle",
    "observation_id",
    "call_id",
    "brief",
    "observe_after",
    "max_size",
    "settle_ms",
    "timeout_ms",
    "max_chars",
];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Verified,
    Done,
    /// The call was sent, and nothing could tell whether it worked.
    Unverified,
    /// The call ran, and did not have the wanted result.
    Failed,
    Error,
    Cancelled,
}

/// The fields by which a result says how the call turned out.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Signs {
    #[serde(deserialize_with = "present")]
    pub verified: Option<Option<bool>>,
    satisfied: Option<bool>,
    pub exit_code: Option<i64>,
    pub timed_out: Option<bool>,
    /// This is a job's state in some results, and a control's or a desktop's in others.
    pub state: Value,
}

impl Signs {
    fn has_timed_out(&self) -> bool {
        self.timed_out == Some(true) || self.state == json!(JobState::TimedOut)
    }
}

/// The fields of an error that a summary needs. The code stays a string, since an export may have redacted it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ErrorSigns {
    error: Option<String>,
    reason: String,
    pub dispatched: Option<bool>,
}

impl ErrorSigns {
    /// Whether the call ran, and only its condition or assertion did not hold.
    pub fn is_unmet_assertion(&self) -> bool {
        json!(self.error) == json!(Code::AssertionFailed)
    }
}

impl Verdict {
    pub fn of(record: &CallRecord) -> Self {
        let signs: Signs = peek(&record.result);
        match signs.verified.or(signs.satisfied.map(Some)) {
            _ if record.result.is_null() => Self::Cancelled,
            _ if record.check.as_ref().is_some_and(|check| check.unmet.is_some()) => Self::Failed,
            _ if record.check.is_some() => Self::Verified,
            _ if record.is_error => Self::Error,
            Some(Some(true)) => Self::Verified,
            Some(Some(false)) => Self::Failed,
            Some(None) => Self::Unverified,
            None if signs.has_timed_out() || signs.exit_code.is_some_and(|code| code != 0) => Self::Failed,
            None => Self::Done,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Done => "done",
            Self::Unverified => "unverified",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Cancelled => "cancelled",
        }
    }
}

#[derive(Serialize)]
pub struct ReportedAssertion {
    pub call: u64,
    pub step: Option<u64>,
    pub tool: String,
    pub check: Value,
    pub actual: Value,
    pub passed: bool,
}

impl ReportedAssertion {
    pub fn cells(&self) -> [String; 3] {
        let step = self.step.map(|step| format!(", step {step}")).unwrap_or_default();
        let actual = match &self.actual {
            Value::Null if self.passed => String::new(),
            Value::String(why) if self.check.is_string() => shortened(why),
            actual => shortened(&actual.to_string()),
        };
        let check = self.check.as_str().map_or_else(|| gist(&self.check), shortened);
        [format!("{}{step} {}", self.call, self.tool), check, actual]
    }
}

#[derive(Default, Deserialize)]
struct ConditionArguments {
    expect: Option<Value>,
}

/// How a condition turned out. An action's output has this under `expect`, and its error has it at the top.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ConditionResult {
    satisfied: bool,
    /// A picture check has no last look, and counts the pixels that differ.
    #[serde(alias = "different_pixels")]
    last: Option<Value>,
    expect: Option<Box<Self>>,
}

#[derive(Default, Deserialize)]
struct BatchResults {
    results: Vec<StepAssertions>,
}

#[derive(Deserialize)]
struct StepAssertions {
    step: u64,
    tool: String,
    #[serde(default)]
    assertions: Vec<JudgedAssertion>,
}

/// The assertions of a batch's steps, of a wait, or of an action's `expect`.
pub fn assertions(tool: &Tool, record: &CallRecord) -> Vec<ReportedAssertion> {
    let call = record.number;
    if let Some(CheckOutcome { description, unmet }) = &record.check {
        let (tool, check, passed) = (record.tool.clone(), json!(description), unmet.is_none());
        return vec![ReportedAssertion { call, step: None, tool, check, actual: json!(unmet), passed }];
    }
    if tool.runs_steps() {
        let of_step = |StepAssertions { step, tool, assertions }| {
            assertions.into_iter().map(move |JudgedAssertion { assertion, actual, passed }| ReportedAssertion {
                call,
                step: Some(step),
                tool: tool.clone(),
                check: json!(assertion),
                actual,
                passed,
            })
        };
        return peek::<BatchResults>(&record.result).results.into_iter().flat_map(of_step).collect();
    }
    let ConditionResult { satisfied, last, expect } = peek(&record.result);
    let (check, passed) = match peek::<ConditionArguments>(&record.arguments).expect {
        _ if record.is_error && !peek::<ErrorSigns>(&record.result).is_unmet_assertion() => return Vec::new(),
        _ if (tool.is_an_assertion)(record) => (record.arguments.clone(), satisfied),
        Some(condition) => (condition, !record.is_error),
        None => return Vec::new(),
    };
    let actual = last.or(expect.and_then(|expect| expect.last)).unwrap_or_default();
    vec![ReportedAssertion { call, step: None, tool: record.tool.clone(), check, actual, passed }]
}

pub fn shortened(text: &str) -> String {
    let start = prefix(text, SHOWN_CHARS);
    if start.len() < text.len() { format!("{start}…") } else { text.into() }
}

#[derive(Default, Deserialize)]
struct BatchArguments {
    steps: Option<Vec<IgnoredAny>>,
}

/// Writes `name=value` for each of the arguments that matter.
pub fn gist(arguments: &Value) -> String {
    if let Some(steps) = peek::<BatchArguments>(arguments).steps {
        return format!("{} steps", steps.len());
    }
    let fields = arguments.as_object().into_iter().flatten().filter(|(name, _)| !PLUMBING.contains(&name.as_str()));
    shortened(&fields.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "))
}

/// Why the call failed, if it did.
pub fn trouble(record: &CallRecord) -> Option<String> {
    if let Some(check) = &record.check {
        return check.unmet.as_deref().map(shortened);
    }
    if record.is_error {
        let ErrorSigns { error, reason, .. } = peek(&record.result);
        return Some(format!("{}: {}", error?, shortened(&reason)));
    }
    if let Some(Statement { title, text, .. }) = statements(record).into_iter().find(|it| it.is_fault) {
        // Python names its exception only after the stack.
        let names_it = |line: &&str| !line.starts_with([' ', '\t']) && !line.starts_with("Traceback");
        return Some(format!("{title}: {}", shortened(text.lines().find(names_it).unwrap_or(&text))));
    }
    let signs: Signs = peek(&record.result);
    match signs.exit_code {
        Some(code) if code != 0 => Some(format!("exit code {code}")),
        _ => signs.has_timed_out().then(|| "timed out".into()),
    }
}

pub fn start_ms(record: &CallRecord) -> i64 {
    record.started_at.parse::<jiff::Timestamp>().map_or(0, |time| time.as_millisecond())
}
