//! The scenario as it grows, and its text.

use super::host_paths::HostPaths;
use crate::journal::Withheld;
use crate::json::peek;
use crate::steps::references::escaped;
use deskglove_engine::REDACTED;
use deskglove_engine::journal::CallRecord;
use deskglove_model::protocol::Secret;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_VARIABLE_CHARS: usize = 40;

/// A field that is null is not written.
#[derive(Serialize)]
pub struct DraftStep {
    id: Option<String>,
    tool: String,
    args: Value,
    pub assert: Value,
}

pub struct DraftCheck {
    /// The position of the step that it follows, or `None` for a check at the end.
    pub after: Option<usize>,
    fields: Value,
}

#[derive(Default)]
pub struct Draft {
    pub steps: Vec<DraftStep>,
    pub checks: Vec<DraftCheck>,
    pub host_paths: HostPaths,
    /// The name of each variable, and what it stands for.
    pub variables: Vec<(String, String)>,
    pub warnings: Vec<String>,
    /// Some step so far may have started a program.
    pub starts_programs: bool,
    /// A text was withheld that is no known secret, and so would not be recognised where an app repeats it.
    pub has_unknown_secrets: bool,
}

/// The control that an action went to, whose name makes a good name for a variable.
#[derive(Default, Deserialize)]
struct Receiver {
    control: ControlName,
}

#[derive(Default, Deserialize)]
struct ControlName {
    name: String,
}

#[derive(Default, Deserialize)]
struct Partial {
    contains: Option<String>,
}

#[derive(Default, Deserialize)]
struct DeclaredSecret {
    secret: bool,
}

fn as_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Array(items) => items.iter().map(as_toml).collect(),
        Value::Object(fields) => {
            fields.iter().filter(|(_, field)| !field.is_null()).map(|(name, field)| (name, as_toml(field))).collect()
        }
        Value::Number(number) => number.as_i64().map_or(number.as_f64().unwrap_or_default().into(), Into::into),
        Value::Bool(flag) => (*flag).into(),
        _ => value.as_str().unwrap_or_default().into(),
    }
}

impl Draft {
    /// Returns the position of the new step.
    pub fn add_step(&mut self, tool: &str, args: Value) -> usize {
        self.steps.push(DraftStep { id: None, tool: tool.into(), args, assert: Value::Null });
        self.steps.len() - 1
    }

    /// A step gets its id when it is first referred to.
    fn id_of(&mut self, step: usize) -> String {
        let DraftStep { id, tool, .. } = &mut self.steps[step];
        id.insert(format!("{}_{}", tool.trim_start_matches("vm_"), step + 1)).clone()
    }

    pub fn reference(&mut self, step: usize, path: &str) -> Value {
        format!("${{{}.{path}}}", self.id_of(step)).into()
    }

    /// A check that is not `at_the_end` follows the last step so far. Of several readings of one subject in one place,
    /// only the last counts, since the others saw it on its way.
    pub fn add_check(&mut self, mut fields: Value, at_the_end: bool) {
        let after = self.steps.len().checked_sub(1).filter(|_| !at_the_end);
        let subject = |fields: &Value| fields.as_object()?.iter().next().map(|(name, value)| json!([name, value]));
        let is_whole = |fields: &Value| peek::<Partial>(fields).contains.is_none();
        self.checks.retain(|old| old.after != after || subject(&old.fields) != subject(&fields) || !is_whole(&fields));
        if let Some((step, fields)) = after.zip(fields.as_object_mut()) {
            fields.insert("after".into(), self.id_of(step).into());
        }
        self.checks.push(DraftCheck { after, fields });
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn variable(&mut self, hint: &str, meaning: String) -> String {
        let words = hint.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut stem = words.collect::<Vec<_>>().join("_").to_uppercase();
        stem.truncate(MAX_VARIABLE_CHARS);
        // A field called User or Path must not pick up the shell's own variable.
        let stem = if stem.is_empty() { "SECRET".into() } else { format!("SECRET_{stem}") };
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let mut names = std::iter::once(stem.clone()).chain(numbered);
        let name = names.find(|name| self.variables.iter().all(|(taken, _)| taken != name)).unwrap_or_default();
        self.variables.push((name.clone(), meaning));
        format!("${{env.{name}}}")
    }

    /// Escapes a recorded value, so that it holds no reference by chance. Each text that was not kept becomes a variable.
    pub fn literal(&mut self, value: &Value, record: &CallRecord) -> Value {
        self.literal_named(value, &peek::<Receiver>(&record.result).control.name, false, record)
    }

    /// A variable is named after `hint`, or in an environment or a form after the entry that it stands in.
    fn literal_named(&mut self, value: &Value, hint: &str, has_entries: bool, record: &CallRecord) -> Value {
        let CallRecord { number, tool, .. } = record;
        if let Some(Withheld { chars }) = peek(value) {
            let is_known = peek::<DeclaredSecret>(&record.arguments).secret && chars >= Secret::MIN_CHARS;
            self.has_unknown_secrets |= !is_known;
            return self.variable(hint, format!("the {chars} characters of call {number} ({tool})")).into();
        }
        match value {
            Value::Object(fields) => {
                let each = |(name, field): (&String, _)| {
                    let hint = if has_entries { name } else { hint };
                    (name.clone(), self.literal_named(field, hint, ["env", "fields"].contains(&name.as_str()), record))
                };
                fields.iter().map(each).collect()
            }
            Value::Array(items) => items.iter().map(|item| self.literal_named(item, hint, false, record)).collect(),
            Value::String(text) => {
                if text.ends_with(deskglove_model::text::CUT_MARK) {
                    self.warn(format!("a text of call {number} ({tool}) was too long to be kept whole"));
                }
                let mut parts = text.split(REDACTED).map(escaped);
                let first = parts.next().unwrap_or_default();
                let meaning = || format!("a secret in call {number} ({tool})");
                let text = parts.fold(first, |text, part| text + &self.variable("", meaning()) + &part);
                self.host_paths.with_references(text).into()
            }
            _ => value.clone(),
        }
    }

    pub fn to_toml(&self) -> String {
        let variables = self.variables.iter().map(|(name, meaning)| format!("# Set {name} to {meaning}.\n"));
        let mut text: String = variables.chain(self.warnings.iter().map(|note| format!("# Note: {note}.\n"))).collect();
        text += "version = 1\n";
        let mounts: Vec<_> = self.host_paths.mounts.iter().map(|mount| self.host_paths.rebased(mount)).collect();
        if !mounts.is_empty() {
            text += &format!("mounts = {}\n", as_toml(&json!(mounts)));
        }
        let checks = |after| {
            self.checks.iter().filter(move |check| check.after == after).map(|check| ("check", check.fields.clone()))
        };
        let steps = self.steps.iter().enumerate();
        let tables =
            steps.flat_map(|(position, step)| [("step", json!(step))].into_iter().chain(checks(Some(position))));
        for (heading, table) in tables.chain(checks(None)) {
            text += &format!("\n[[{heading}]]\n");
            let fields = table.as_object().into_iter().flatten().filter(|(_, field)| !field.is_null());
            text.extend(fields.map(|(name, field)| format!("{name} = {}\n", as_toml(field))));
        }
        text
    }
}
