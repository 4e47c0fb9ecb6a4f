//! A check of a step's result.

use super::references::{is_path, lookup};
use crate::json::{cut_strings, present};
use deskglove_model::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Assertion {
    /// Such as "effect.opened.0.title".
    pub path: String,
    /// Any value.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub equals: Option<Value>,
    /// Part of a text, or an item of a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contains: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exists: Option<bool>,
}

/// An assertion, and how it turned out.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct JudgedAssertion {
    #[serde(flatten)]
    pub assertion: Assertion,
    /// The value at `path`.
    pub actual: Value,
    pub passed: bool,
}

/// Models quote numbers and booleans, so a string also stands for the value that it spells.
fn is_equal(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Number(actual), Value::Number(expected)) => actual.as_f64() == expected.as_f64(),
        (Value::String(_), Value::String(_)) => actual == expected,
        (Value::String(actual), Value::Number(expected)) => *actual == expected.to_string(),
        (_, Value::String(text)) => {
            serde_json::from_str::<Value>(text).is_ok_and(|spelt| !spelt.is_string() && is_equal(actual, &spelt))
        }
        _ => actual == expected,
    }
}

impl Assertion {
    pub(super) fn check_form(&mut self, argument: &str) -> Result<()> {
        let others = usize::from(self.contains.is_some()) + usize::from(self.exists.is_some());
        self.equals.take_if(|equals| equals.is_null() && others > 0);
        match (is_path(&self.path), others + usize::from(self.equals.is_some())) {
            (false, _) => {
                Err(Error::invalid(&format!("{argument}.path"), "must be names and positions with dots between"))
            }
            (_, 1) if self.contains == Some("".into()) => {
                Err(Error::invalid(argument, "has an empty contains, which cannot fail"))
            }
            (_, 1) => Ok(()),
            _ => Err(Error::invalid(argument, "needs exactly one of equals, contains and exists")),
        }
    }

    pub(super) fn judge(&self, result: &Value) -> JudgedAssertion {
        let actual = lookup(result, &self.path);
        let passed = match (&self.equals, &self.contains, actual) {
            (Some(expected), ..) => actual.is_some_and(|actual| is_equal(actual, expected)),
            (_, Some(part), Some(Value::String(text))) => {
                text.contains(&part.as_str().map_or_else(|| part.to_string(), str::to_owned))
            }
            (_, Some(part), Some(Value::Array(items))) => items.iter().any(|item| is_equal(item, part)),
            (_, Some(_), _) => false,
            _ => Some(actual.is_some_and(|actual| !actual.is_null())) == self.exists,
        };
        JudgedAssertion { assertion: self.clone(), actual: actual.cloned().unwrap_or_default(), passed }
    }
}

impl JudgedAssertion {
    /// The values that it compares, which may hold a desktop's text.
    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.assertion.equals.iter_mut().chain(&mut self.assertion.contains).chain([&mut self.actual])
    }

    pub(crate) fn cut_to(&mut self, max_chars: usize) {
        let mut path = Value::from(std::mem::take(&mut self.assertion.path));
        self.values_mut().chain([&mut path]).for_each(|value| _ = cut_strings(value, max_chars));
        self.assertion.path = path.as_str().unwrap_or_default().into();
    }
}
