//! The classes of failure. Each points to a different place to look for the cause.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureClass {
    FalseSuccess,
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
    pub fn of_refusal(tool: &str, error: &Value) -> Self {
        let (code, is_launch) = (error["error"].as_str().unwrap_or_default(), tool == "vm_launch");
        match code {
            "no_window" if is_launch => Self::LaunchRace,
            "invalid_argument" if is_launch && error["argument"] == "path" => Self::Environment,
            "activate_failed" | "covered" | "partial_input" | "session_unusable" => Self::WrongFocus,
            "target_disabled" if !error["act_on"].is_null() => Self::WrongFocus,
            "stale_observation" | "stale_element" | "no_window" | "plan_stale" => Self::StaleState,
            "no_control" | "ambiguous_target" | "search_incomplete" | "target_disabled" => Self::MissingTarget,
            "invalid_argument" | "unsupported_pattern" | "limit_exceeded" => Self::SchemaMismatch,
            "assertion_failed" => Self::UnmetExpectation,
            "target_not_responding" | "elevation_timeout" => Self::Timeout,
            _ => Self::Environment,
        }
    }
}
