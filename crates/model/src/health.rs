//! One line of a doctor's report.

use crate::Advice;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Warn,
    Fail,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub status: Status,
    pub detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<Advice>,
}

impl Check {
    pub fn ok(name: &str, detail: impl Into<String>) -> Self {
        Self { name: name.into(), status: Status::Ok, detail: detail.into(), suggestion: None }
    }

    pub fn warn(name: &str, detail: impl Into<String>, suggestion: impl Into<Advice>) -> Self {
        Self { status: Status::Warn, suggestion: Some(suggestion.into()), ..Self::ok(name, detail) }
    }

    pub fn fail(name: &str, detail: impl Into<String>, suggestion: impl Into<Advice>) -> Self {
        Self { status: Status::Fail, ..Self::warn(name, detail, suggestion) }
    }

    pub fn from_error(name: &str, error: crate::Error) -> Self {
        Self { status: Status::Fail, suggestion: error.next, ..Self::ok(name, error.reason) }
    }
}
