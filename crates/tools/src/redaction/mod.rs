//! Takes a desktop's secrets out of results and records. It replaces them only in text from that desktop, which it
//! knows by the types of a tool's output and of an error's details.

mod batch;
pub mod marker;
mod spans;

use crate::failure::Failure;
use crate::json::{any_of, peek};
use crate::schema::{Marker, Schema};
use crate::tool::{Table, Tool};
use deskglove_engine::journal::CallRecord;
use deskglove_engine::{Purpose, Secrets};
use deskglove_model::Code;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use spans::{app_texts, host_paths_in, lies_in};
use std::ops::Range;
use std::sync::LazyLock;

static FAILURE: LazyLock<Schema> = LazyLock::new(Schema::of_output::<Failure>);

/// The fields of an error that decide how the rest of it is redacted.
#[derive(Default, Deserialize)]
struct ErrorHead {
    error: Option<Code>,
    /// Every error has this field, and no output does.
    disposition: Option<IgnoredAny>,
    argument: Option<String>,
    host_path: Option<String>,
}

impl ErrorHead {
    /// Whether the host raised the error about its own tasks, desktops, plans or paths, so that it quotes no desktop.
    fn is_own(&self, tool: Option<&Tool>) -> bool {
        use Code::*;
        let is_about_the_host = matches!(
            self.error,
            Some(VmBusy | HeldByUser | TaskRequired | TaskEnded | VmNotRunning | AgentOutdated | NoCheckpoint | NoJob)
        );
        is_about_the_host || self.argument.as_deref() == Some("host_path") || speaks_for_itself(tool)
    }
}

fn speaks_for_itself(tool: Option<&Tool>) -> bool {
    tool.is_some_and(|tool| !tool.returns_desktop_text)
}

/// Each method returns whether it replaced anything.
#[derive(Clone, Copy)]
pub struct Redactor<'a> {
    secrets: &'a Secrets,
    purpose: Purpose,
}

impl<'a> Redactor<'a> {
    pub fn for_results(secrets: &'a Secrets) -> Self {
        Self { secrets, purpose: Purpose::Result }
    }

    pub fn for_records(secrets: &'a Secrets) -> Self {
        Self { secrets, purpose: Purpose::Record }
    }

    pub fn text(self, text: &mut String) -> bool {
        self.secrets.redact(text, self.purpose)
    }

    /// Redacts every string of a value, as befits one that has no words of ours in it.
    pub fn everywhere(self, value: &mut Value) -> bool {
        self.value(value, Schema::any())
    }

    fn outline(self, outline: &mut String) -> bool {
        let spans = app_texts(outline);
        let holder = |found: &Range<usize>| spans.get(spans.partition_point(|span| span.end < found.end));
        self.secrets.redact_where(outline, self.purpose, |found| holder(found).is_some_and(|span| lies_in(found, span)))
    }

    fn names(self, fields: &mut Map<String, Value>) -> bool {
        any_of(std::mem::take(fields).into_iter().map(|(mut name, field)| {
            let replaced = self.text(&mut name);
            fields.insert(name, field);
            replaced
        }))
    }

    /// Whatever `schema` does not know counts as the desktop's text.
    pub(crate) fn value(self, value: &mut Value, schema: &Schema) -> bool {
        match value {
            _ if schema.is_own() => false,
            Value::String(outline) if schema.marker == Some(Marker::Outline) => self.outline(outline),
            Value::String(text) => self.text(text),
            Value::Array(items) => any_of(items.iter_mut().map(|item| self.value(item, schema.item()))),
            Value::Object(fields) => {
                let in_names = schema.map_values.is_some() && schema.properties.is_empty() && self.names(fields);
                any_of(fields.iter_mut().map(|(name, field)| self.value(field, schema.field(name)))) || in_names
            }
            _ => false,
        }
    }

    /// Redacts one field of an error. The reason keeps the path on the host that the error is about.
    fn error_field(self, head: &ErrorHead, name: &str, field: &mut Value) -> bool {
        match (name, field) {
            ("reason", Value::String(reason)) => {
                let spared = host_paths_in(reason, head.host_path.as_deref().unwrap_or_default());
                self.secrets.redact_where(reason, self.purpose, |found| !spared.iter().any(|span| lies_in(found, span)))
            }
            (_, field) => self.value(field, FAILURE.field(name)),
        }
    }

    /// Redacts what the tool of that name returned, or refused with.
    pub(crate) fn outcome(self, table: Table, tool: &str, json: &mut Value) -> bool {
        let tool = table.named(tool);
        if self.secrets.is_empty() || speaks_for_itself(tool) {
            return false;
        }
        if tool.is_some_and(Tool::runs_steps) {
            return self.batch(table, json);
        }
        let head: ErrorHead = peek(json);
        if head.disposition.is_none() {
            return self.value(json, tool.map_or(Schema::any(), |tool| &tool.output));
        }
        let fields = json.as_object_mut().into_iter().flatten();
        !head.is_own(tool) && any_of(fields.map(|(name, field)| self.error_field(&head, name, field)))
    }

    /// A caller may have passed a secret on, as in a command. The names in a map are the caller's own, and stay.
    fn arguments(self, value: &mut Value, schema: &Schema) {
        match value {
            _ if schema.is_own() => {}
            Value::Array(items) => items.iter_mut().for_each(|item| self.arguments(item, schema.item())),
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(name, field)| self.arguments(field, schema.field(name)))
            }
            _ => _ = self.everywhere(value),
        }
    }

    pub(crate) fn record(self, table: Table, record: &mut CallRecord) {
        self.arguments(&mut record.arguments, table.named(&record.tool).map_or(Schema::any(), |tool| &tool.arguments));
        self.everywhere(&mut record.indexes);
        self.outcome(table, &record.tool, &mut record.result);
    }
}
