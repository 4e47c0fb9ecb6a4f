//! Takes a desktop's secrets out of results and records. It replaces them only in text from that desktop.

pub mod marker;
mod origin;

use crate::batch::Batch;
use crate::table::Definition;
use crate::{Set, Tool};
use deskglove_engine::journal::Record;
use deskglove_engine::{Purpose, Secrets, quoted_spans};
use origin::{COMMON, Origin};
use serde_json::{Map, Value};
use std::ops::Range;
use std::path::Path;

const BARE_ID: &str = " id=";

/// Whether all that a tool returns or refuses with is deskglove's own.
fn speaks_for_itself(tool: &str) -> bool {
    Tool::named(tool).is_some_and(|tool| !tool.returns_desktop_text)
}

fn is_own_error(tool: &str, error: &Value) -> bool {
    speaks_for_itself(tool)
        || error["argument"] == "host_path"
        || origin::OWN_ERRORS.iter().any(|code| error["error"] == *code)
}

/// The app's texts in an outline, in their order: those in quotes, and the ids that need none.
fn app_texts(outline: &str) -> Vec<Range<usize>> {
    let (mut spans, mut done) = (Vec::new(), 0);
    for quoted in quoted_spans(outline).chain(Some(outline.len()..outline.len())) {
        for (position, _) in outline[done..quoted.start].match_indices(BARE_ID) {
            let start = done + position + BARE_ID.len();
            let length = outline[start..quoted.start].find([' ', '\n']).unwrap_or(quoted.start - start);
            spans.push(start..start + length);
        }
        done = quoted.end;
        spans.push(quoted);
    }
    spans
}

/// Where a message names `host_path`, or a folder above it.
fn host_paths_in(message: &str, host_path: &str) -> Vec<Range<usize>> {
    let folders = Path::new(host_path).ancestors().filter(|path| path.is_absolute() && path.parent().is_some());
    let spellings = folders.flat_map(|path| [path.display().to_string(), format!("{path:?}").trim_matches('"').into()]);
    let places =
        |path: String| message.match_indices(&path).map(|(start, _)| start..start + path.len()).collect::<Vec<_>>();
    spellings.flat_map(places).collect()
}

fn lies_in(found: &Range<usize>, span: &Range<usize>) -> bool {
    span.start <= found.start && found.end <= span.end
}

/// Each of its methods returns whether it replaced anything.
#[derive(Clone, Copy)]
pub struct Redactor<'a> {
    secrets: &'a Secrets,
    purpose: Purpose,
}

/// Unlike `any`, it goes through all of them.
fn any_of(replacements: impl Iterator<Item = bool>) -> bool {
    replacements.filter(|replaced| *replaced).count() > 0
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

    /// For a value with no text of ours in it.
    pub fn everywhere(self, value: &mut Value) -> bool {
        self.part(value, Origin::Desktop)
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

    fn part(self, value: &mut Value, origin: Origin) -> bool {
        match (value, origin) {
            (_, Origin::Own) => false,
            (Value::String(outline), Origin::Outline) => self.outline(outline),
            (Value::String(text), _) => self.text(text),
            (Value::Array(items), _) => any_of(items.iter_mut().map(|item| self.part(item, origin))),
            (Value::Object(fields), _) => {
                let in_names = matches!(origin, Origin::Map) && self.names(fields);
                any_of(fields.iter_mut().map(|(name, field)| self.part(field, origin.of_field(name)))) || in_names
            }
            _ => false,
        }
    }

    /// The top of a result or error, but for the fields in `done`.
    fn top(self, json: &mut Value, origin: Origin, done: &[&str]) -> bool {
        let fields = json.as_object_mut().into_iter().flatten();
        let open = fields.filter(|(name, _)| !COMMON.contains(&name.as_str()) && !done.contains(&name.as_str()));
        any_of(open.map(|(name, field)| self.part(field, origin.of_field(name))))
    }

    fn reason(self, error: &mut Value, host_path: &str) -> bool {
        let Some(Value::String(reason)) = error.get_mut("reason") else { return false };
        let spared = host_paths_in(reason, host_path);
        self.secrets.redact_where(reason, self.purpose, |found| !spared.iter().any(|span| lies_in(found, span)))
    }

    /// The entries of a batch's `results`.
    pub fn steps(self, entries: &mut [Value]) -> bool {
        any_of(entries.iter_mut().map(|entry| self.step(entry)))
    }

    fn step(self, entry: &mut Value) -> bool {
        let tool = entry["tool"].as_str().unwrap_or_default().to_owned();
        let in_result = entry.get_mut("result").is_some_and(|result| self.result(&tool, result));
        entry.get_mut("assertions").is_some_and(|assertions| self.everywhere(assertions)) || in_result
    }

    /// A batch's parts are those of its steps' tools.
    fn batch(self, json: &mut Value) -> bool {
        let failed = json["results"].as_array().and_then(|steps| steps.last()).map(|last| &last["tool"]);
        let failed = failed.and_then(Value::as_str).unwrap_or_default().to_owned();
        let cause = json.get("step_error").unwrap_or(json);
        let (is_own, host_path) =
            (is_own_error(&failed, cause), cause["host_path"].as_str().unwrap_or_default().to_owned());
        json.get_mut("results").and_then(Value::as_array_mut).is_some_and(|entries| self.steps(entries))
            | json.get_mut("step_error").is_some_and(|error| self.result(&failed, error))
            | (!is_own && self.reason(json, &host_path))
            | (!is_own && self.top(json, origin::ERROR, &["results", "step_error", "reason"]))
    }

    /// What `tool` returned, or refused with.
    pub fn result(self, tool: &str, json: &mut Value) -> bool {
        if self.secrets.is_empty() || speaks_for_itself(tool) {
            return false;
        }
        if tool == Batch::NAME {
            return self.batch(json);
        }
        if json.get("disposition").is_none() {
            return self.top(json, origin::of_result(tool), &[]);
        }
        let host_path = json["host_path"].as_str().unwrap_or_default().to_owned();
        !is_own_error(tool, json) && (self.reason(json, &host_path) | self.top(json, origin::ERROR, &["reason"]))
    }

    /// A caller may have passed a secret on, as in a command.
    fn arguments(self, value: &mut Value, schema: &Value) {
        match value {
            _ if schema.get("enum").is_some() => {}
            Value::Array(items) => items.iter_mut().for_each(|item| self.arguments(item, &schema["items"])),
            Value::Object(fields) => {
                for (name, field) in fields {
                    match schema["properties"].get(name) {
                        Some(_) if origin::OWN_ARGUMENTS.contains(&name.as_str()) => {}
                        known => self.arguments(field, known.unwrap_or(&Value::Null)),
                    }
                }
            }
            _ => _ = self.everywhere(value),
        }
    }

    pub fn record(self, record: &mut Record) {
        // The machine tools take only names, ids and labels.
        if let Some(tool) = Tool::named(&record.tool).filter(|tool| tool.set != Set::Machine) {
            // In the other sets, `key` is not a node's.
            let node = record.arguments.get("key").filter(|_| tool.set == Set::Inspect).cloned();
            self.arguments(&mut record.arguments, &tool.schema);
            node.into_iter().for_each(|key| record.arguments["key"] = key);
        }
        let controls = record.indexes.as_object_mut().into_iter().flat_map(Map::values_mut);
        controls.for_each(|control| _ = self.part(control, origin::CONTROL));
        self.result(&record.tool, &mut record.result);
    }

    /// What vm_file_info gives for each of its paths.
    pub fn files(self, files: &mut Value) -> bool {
        self.part(files, origin::FILE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn shown(secret: &str, tool: &str, mut json: Value) -> Value {
        let secrets = Secrets::default();
        secrets.add(secret);
        Redactor::for_results(&secrets).result(tool, &mut json);
        json
    }

    #[test]
    fn in_an_outline_only_the_apps_texts_are_replaced() {
        let line = |text: &str| {
            format!("[7] Edit \"a \\\" {text}\" id={text} (7,7 7x7) password value=\"{text}\"\n[8] Text id={text}")
        };
        let observed = shown("password", "vm_observe", json!({ "controls": line("password") }));
        assert_eq!(observed["controls"], line("[redacted]"));
    }

    #[test]
    fn no_name_of_a_field_exempts_what_an_app_puts_there() {
        let node = |text: &str| json!({ "key": "cafe", "attributes": { "action": text, "key": text, text: "" } });
        let changes = shown("cafe", "vm_tree_changes", json!({ "cursor": "cafe", "events": [node("cafe")] }));
        assert_eq!(changes, json!({ "cursor": "cafe", "events": [node("[redacted]")] }));
    }

    #[test]
    fn an_error_keeps_its_host_path_and_loses_the_desktops_name_for_a_file() {
        let folder = std::env::temp_dir().join("admin").join("out");
        let error = |name: &str| json!({ "error": "failed", "disposition": "terminal", "host_path": folder, "reason": format!("cannot write {:?}", folder.join(name)) });
        assert_eq!(shown("admin", "vm_pull", error("admin")), error("[redacted]"));
    }

    #[test]
    fn each_step_of_a_batch_is_treated_as_its_tool() {
        let steps = |text: &str| {
            json!({ "results": [
                { "id": "admin", "tool": "vm_checkpoint", "result": { "label": "admin" } },
                { "id": null, "tool": "vm_read", "result": { "text": text }, "assertions": [{ "actual": text }] },
            ] })
        };
        assert_eq!(shown("admin", "vm_batch", steps("admin")), steps("[redacted]"));
    }
}
