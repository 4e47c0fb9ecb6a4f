//! The classes of failure. Each points to a different place to look for the cause.

use deskglove_model::Code;
use deskglove_tools::types::Launch;
use deskglove_tools::{Definition, Failure as ToolFailure};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureClass {
    FalseSuccess,
    AppError,
    WrongResult,
    WrongFocus,
    StaleState,
    LaunchRace,
    LateTarget,
    MissingTarget,
    SchemaMismatch,
    UnmetExpectation,
    Timeout,
    Setup,
    Environment,
    WeakChecks,
    /// A class that only a newer deskglove knows, read from its results.
    #[serde(other)]
    Other,
}

impl std::fmt::Display for FailureClass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&serde_json::json!(self).as_str().unwrap_or_default().replace('_', " "))
    }
}

impl FailureClass {
    /// Classifies the error that a step's tool gave.
    pub fn of_refusal(tool: &str, error: &ToolFailure) -> Self {
        use Code::*;
        let is_launch = tool == Launch::NAME;
        match error.code {
            Failed if is_launch && error.details.exit_code.is_some() => Self::AppError,
            NoWindow if is_launch => Self::LaunchRace,
            InvalidArgument if is_launch && error.details.argument.as_deref() == Some("path") => Self::Environment,
            ActivateFailed | Covered | PartialInput | SessionUnusable => Self::WrongFocus,
            TargetDisabled if error.details.act_on.is_some() => Self::WrongFocus,
            StaleObservation | StaleElement | NoWindow | PlanStale => Self::StaleState,
            NoControl | AmbiguousTarget | SearchIncomplete | TargetDisabled => Self::MissingTarget,
            InvalidArgument | UnsupportedPattern | LimitExceeded => Self::SchemaMismatch,
            AssertionFailed => Self::UnmetExpectation,
            TargetNotResponding | ElevationTimeout => Self::Timeout,
            _ => Self::Environment,
        }
    }
}
