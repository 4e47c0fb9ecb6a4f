//! The scenario as it grows, and its text.

use crate::batch::references::escaped;
use deskglove_engine::REDACTED;
use deskglove_engine::journal::Record;
use deskglove_model::protocol::Secret;
use serde_json::{Value, json};

const MAX_VARIABLE_CHARS: usize = 40;

#[derive(Default)]
pub struct Draft {
    pub steps: Vec<Value>,
    pub checks: Vec<Value>,
    /// Each with what it stands for.
    pub variables: Vec<(String, String)>,
    pub warnings: Vec<String>,
    /// Text was left out that would not be recognised where an app repeats it.
    pub has_unknown_secrets: bool,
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
    /// Returns its position.
    pub fn add_step(&mut self, tool: &str, arguments: Value) -> usize {
        self.steps.push(json!({ "id": null, "tool": tool, "args": arguments }));
        self.steps.len() - 1
    }

    /// A step gets its id when it is first referred to.
    pub fn reference(&mut self, step: usize, path: &str) -> Value {
        let kind = self.steps[step]["tool"].as_str().unwrap_or_default().trim_start_matches("vm_");
        let id = format!("{kind}_{}", step + 1);
        self.steps[step]["id"] = id.as_str().into();
        format!("${{{id}.{path}}}").into()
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

    /// A recorded value, which then holds no reference by chance, with a variable for each text that was not kept.
    pub fn literal(&mut self, value: &Value, record: &Record) -> Value {
        self.literal_named(value, record.result["control"]["name"].as_str().unwrap_or_default(), record)
    }

    fn literal_named(&mut self, value: &Value, hint: &str, record: &Record) -> Value {
        let Record { number, tool, .. } = record;
        match value {
            Value::Object(fields) if fields.len() == 1 && value["chars"].is_u64() => {
                let is_known =
                    record.arguments["secret"] == true && value["chars"].as_u64() >= Some(Secret::MIN_CHARS as u64);
                self.has_unknown_secrets |= !is_known;
                self.variable(hint, format!("the {} characters of call {number} ({tool})", value["chars"])).into()
            }
            Value::Object(fields) => {
                let is_environment = std::ptr::eq(value, &record.arguments["env"]);
                let each = |(name, field): (&String, _)| {
                    (name.clone(), self.literal_named(field, if is_environment { name } else { hint }, record))
                };
                fields.iter().map(each).collect()
            }
            Value::Array(items) => items.iter().map(|item| self.literal_named(item, hint, record)).collect(),
            Value::String(text) => {
                if text.ends_with(deskglove_model::text::CUT_MARK) {
                    self.warn(format!("a text of call {number} ({tool}) was too long to be kept whole"));
                }
                let mut parts = text.split(REDACTED).map(escaped);
                let first = parts.next().unwrap_or_default();
                let meaning = || format!("a secret in call {number} ({tool})");
                parts.fold(first, |text, part| text + &self.variable("", meaning()) + &part).into()
            }
            _ => value.clone(),
        }
    }

    pub fn to_toml(&self) -> String {
        let variables = self.variables.iter().map(|(name, meaning)| format!("# Set {name} to {meaning}.\n"));
        let mut text: String = variables.chain(self.warnings.iter().map(|note| format!("# Note: {note}.\n"))).collect();
        text += "version = 1\n";
        for (heading, tables) in [("step", &self.steps), ("check", &self.checks)] {
            for table in tables {
                text += &format!("\n[[{heading}]]\n");
                let fields = table.as_object().into_iter().flatten().filter(|(_, field)| !field.is_null());
                text.extend(fields.map(|(name, field)| format!("{name} = {}\n", as_toml(field))));
            }
        }
        text
    }
}
