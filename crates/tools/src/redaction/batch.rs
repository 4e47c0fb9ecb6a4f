//! Redacts the output of a batch, in which each step's result is treated as its own tool's would be.

use super::{ErrorHead, Redactor};
use crate::json::{any_of, peek};
use crate::tool::Table;
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
struct StepHead {
    tool: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BatchHead {
    results: Vec<StepHead>,
    step_error: Option<ErrorHead>,
}

impl Redactor<'_> {
    /// Redacts one entry of a batch's `results`.
    fn step(self, table: Table, entry: &mut Value) -> bool {
        let StepHead { tool } = peek(entry);
        any_of(entry.as_object_mut().into_iter().flatten().map(|(name, field)| match name.as_str() {
            "id" | "tool" => false,
            "result" => self.outcome(table, &tool, field),
            _ => self.everywhere(field),
        }))
    }

    pub(super) fn batch(self, table: Table, json: &mut Value) -> bool {
        let BatchHead { mut results, step_error } = peek(json);
        let last_tool = results.pop().unwrap_or_default().tool;
        // The batch's own reason quotes the error of the step that stopped it.
        let cause = step_error.unwrap_or_else(|| peek(json));
        let is_own = cause.is_own(table.named(&last_tool));
        any_of(json.as_object_mut().into_iter().flatten().map(|(name, field)| match (name.as_str(), field) {
            ("results", Value::Array(entries)) => any_of(entries.iter_mut().map(|entry| self.step(table, entry))),
            ("step_error", error) => self.outcome(table, &last_tool, error),
            (name, field) => !is_own && self.error_field(&cause, name, field),
        }))
    }
}
