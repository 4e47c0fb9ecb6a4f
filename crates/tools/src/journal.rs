//! Puts a call into its task's journal and the feed, without what may be a secret.

use crate::definitions::{act, clipboard, inspect};
use crate::redaction::Redactor;
use crate::table::Definition;
use crate::{Caller, Outcome, Tool, batch, evidence};
use deskglove_engine::feed::{Item, Mark, Stage};
use deskglove_engine::journal::Record;
use deskglove_engine::tasks::Task;
use deskglove_engine::{Engine, Secrets};
use deskglove_model::keys::Chord;
use deskglove_model::text;
use serde_json::{Map, Value, json};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

const MAX_STRING_CHARS: usize = 30_000;
const MAX_LISTED_NAMES: usize = 50;

/// A call under way. Dropped unfinished, it is recorded as cancelled.
pub struct Pending<'a> {
    engine: &'a Engine,
    task: &'a Arc<Task>,
    pub number: u64,
    pub mark: OnceLock<Mark>,
    feed_id: u64,
    desktop: Option<(usize, String)>,
    pub secrets: Arc<Secrets>,
    started: Instant,
    /// `None` once recorded, and for a call that is not to be.
    record: Option<Record>,
}

impl<'a> Pending<'a> {
    pub fn new(
        Caller { engine, is_person, .. }: Caller<'a>,
        task: &'a Arc<Task>,
        tool: &Tool,
        given: &Map<String, Value>,
        batch: Option<u64>,
    ) -> Self {
        let named = given.get("vm").and_then(Value::as_str).and_then(|name| engine.desktop(Some(name)).ok());
        let secrets = named.as_ref().map(|named| named.secrets.clone()).unwrap_or_default();
        let desktop = named.map(|named| (named.serial, named.name().into()));
        // Until they are understood, any of the values may be a secret under a misspelt name.
        let names: Vec<_> = given.keys().take(MAX_LISTED_NAMES).map(|name| text::prefix(name, 100)).collect();
        let number = task.journal.next_number();
        // The viewer reads all the time, which would drown out what it is there to show.
        let record = (!is_person || !tool.only_reads()).then(|| Record {
            number,
            batch,
            tool: tool.name.into(),
            started_at: format!("{:.3}", jiff::Timestamp::now()),
            elapsed_ms: 0,
            arguments: json!({ "not_recorded": names }),
            indexes: Value::Null,
            is_error: true,
            result: Value::Null,
            had_image: false,
            is_work: tool.name != evidence::Evidence::NAME,
        });
        let (feed_id, started) = (engine.feed.next_id(), Instant::now());
        Self { engine, task, number, mark: OnceLock::new(), feed_id, desktop, secrets, started, record }
    }

    pub fn accept(&mut self, arguments: &Value) {
        let Some(record) = &mut self.record else { return };
        record.arguments = arguments.clone();
        for part in [arguments, &arguments["expect"], &arguments["from"], &arguments["to"]] {
            let id = part["observation_id"].as_str().or(arguments["observation_id"].as_str());
            if let (Some(id), Some(index)) = (id, part["index"].as_u64())
                && let Ok(desktop) = self.engine.desktop(arguments["vm"].as_str())
            {
                record.indexes[index.to_string()] =
                    json!(self.task.turn(&desktop).observations.lock().describe(id, index));
            }
        }
        let running = Stage::Running(record.clone().into());
        self.post(running);
    }

    pub fn discard(&mut self) {
        self.record = None;
    }

    pub fn finish(mut self, outcome: &Outcome) {
        let Some(record) = &mut self.record else { return };
        (record.is_error, record.result) = (outcome.is_error, outcome.json.clone());
        record.is_work &= outcome.json["error"] != "vm_busy";
        let is_batch = record.tool == batch::Batch::NAME;
        self.write(outcome.images.first().filter(|_| !is_batch).map(Vec::as_slice));
    }

    fn write(&mut self, image: Option<&[u8]>) {
        let Some(mut record) = self.record.take() else { return };
        (record.elapsed_ms, record.had_image) = (self.started.elapsed().as_millis() as u64, image.is_some());
        let serial = self.desktop.as_ref().map(|(serial, _)| *serial);
        let entry = self.engine.journals.put(serial, &fit_to_keep(record, &self.secrets), image);
        if serial.is_some() {
            self.task.journal.add(entry);
        }
        self.post(Stage::Ended(entry));
    }

    fn post(&self, stage: Stage) {
        let (task, desktop, mark) = (self.task.clone(), self.desktop.clone(), self.mark.get().copied());
        self.engine.feed.post(Item { id: self.feed_id, task, desktop, secrets: self.secrets.clone(), stage, mark });
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.write(None);
    }
}

pub fn fit_to_keep(mut record: Record, secrets: &Secrets) -> Record {
    scrub(&mut record);
    Redactor::for_results(secrets).record(&mut record);
    for value in [&mut record.arguments, &mut record.indexes, &mut record.result] {
        cut_strings(value, MAX_STRING_CHARS);
    }
    record
}

/// Returns whether any was cut.
pub fn cut_strings(value: &mut Value, limit: usize) -> bool {
    match value {
        Value::String(text) => text::truncate(text, limit).then(|| text.push_str(text::CUT_MARK)).is_some(),
        Value::Array(items) => items.iter_mut().filter_map(|item| cut_strings(item, limit).then_some(())).count() > 0,
        Value::Object(fields) => {
            fields.values_mut().filter_map(|field| cut_strings(field, limit).then_some(())).count() > 0
        }
        _ => false,
    }
}

fn by_length(text: &mut Value) {
    *text = json!({ "chars": text.as_str().map(|text| text.chars().count()) });
}

/// Text is kept only where it is known to have gone to a control that shows it.
fn scrub(Record { tool, arguments, result, is_error, .. }: &mut Record) {
    let is_plain_target = !*is_error && result["control"].is_object() && result["control"]["password"] != true;
    let is_secret = arguments["secret"] == true || result["secret"] == true;
    let Some(arguments) = arguments.as_object_mut() else { return };
    arguments.retain(|name, _| !["vm", "task_id"].contains(&name.as_str()));
    for (name, value) in arguments {
        match (tool.as_str(), name.as_str()) {
            (act::Type::NAME, "text") => {
                // What follows a Tab or Enter may have gone to another control.
                let typed = value.as_str().unwrap_or_default().trim_end();
                let stayed = !typed.contains(['\t', '\n', '\r'])
                    || result["value"].as_str().is_some_and(|shown| shown.contains(typed));
                if is_secret || !is_plain_target || !stayed {
                    by_length(value);
                }
            }
            (act::SetValue::NAME, "value") if is_secret || !is_plain_target => by_length(value),
            (inspect::SetProperty::NAME, "value") if *is_error => by_length(value),
            (clipboard::Set::NAME, "text") if is_secret => by_length(value),
            (act::Key::NAME, "keys" | "sequence") if is_secret || !is_plain_target || value.is_array() => {
                let keys = if let Value::Array(keys) = value { &mut keys[..] } else { std::slice::from_mut(value) };
                let is_character = |key: &str| {
                    let is_named_one = is_secret && Chord::parse(key).is_ok_and(|chord| chord.character().is_some());
                    is_named_one || key.to_lowercase().trim_start_matches("shift+").chars().count() == 1
                };
                keys.iter_mut().filter(|key| key.as_str().is_some_and(is_character)).for_each(by_length);
            }
            // Each step that ran has a record of its own.
            (batch::Batch::NAME, "steps") => {
                value
                    .as_array_mut()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_object_mut)
                    .for_each(|step| _ = step.shift_remove("args"));
            }
            (_, "env") => value.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(by_length),
            (evidence::Evidence::NAME, "redact") => value.as_array_mut().into_iter().flatten().for_each(by_length),
            _ => {}
        }
    }
    if tool == batch::Batch::NAME {
        let steps = result.get_mut("results").and_then(Value::as_array_mut).into_iter().flatten();
        steps.filter_map(Value::as_object_mut).for_each(|step| _ = step.shift_remove("result"));
    }
}
