//! A task's journal as a scenario. What only looked is left out, except at the end, where it becomes the checks.

mod draft;
mod places;

use super::archive::Source;
use super::summary::Verdict;
use deskglove_engine::journal::Record;
use deskglove_files::{Folder, Staged};
use deskglove_model::{Error, Result};
use draft::Draft;
use places::Places;
use serde_json::{Value, json};
use std::path::Path;

/// They choose what a model is shown, or belong to the session.
const NOT_REPLAYED: [&str; 5] = ["call_id", "observe_after", "max_size", "max_chars", "check_only"];
const STATEFUL_READS: [&str; 2] = ["vm_wait", "vm_job"];
/// A run begins and ends by itself, and a batch's steps have records of their own.
const FRAMING: [&str; 4] = ["vm_start", "vm_batch", "vm_evidence", "vm_end_turn"];

fn changes(record: &Record) -> bool {
    let tool = crate::Tool::named(&record.tool);
    !FRAMING.contains(&record.tool.as_str()) && tool.is_some_and(|tool| (tool.changes)(&record.arguments))
}

/// A refused call did nothing, and one whose `expect` was unmet did its work all the same.
fn took_effect(record: &Record) -> bool {
    !record.is_error || (record.result["error"] == "assertion_failed" && changes(record))
}

/// As when an agent ends by printing the file that it saved.
fn is_a_look_by_command(Record { tool, result, .. }: &Record) -> bool {
    tool == "vm_exec" && result["exit_code"] == 0 && result["stdout"].as_str().is_some_and(|text| !text.is_empty())
}

#[derive(Default)]
struct Recorder {
    draft: Draft,
    places: Places,
}

impl Recorder {
    fn arguments(&mut self, record: &Record) -> Value {
        let mut arguments = self.draft.literal(&record.arguments, record);
        if let Some(fields) = arguments.as_object_mut() {
            fields.retain(|name, _| !NOT_REPLAYED.contains(&name.as_str()) && (name != "expect" || !record.is_error));
        }
        self.places.make_lasting(&mut arguments, record, &mut self.draft);
        arguments
    }

    fn step(&mut self, record: &Record) {
        let Record { tool, result, number, .. } = record;
        if record.arguments["key"].is_string() && record.arguments["handle"].is_u64() {
            return self.draft.warn(format!("call {number} ({tool}) is left out, since a node's key does not last"));
        }
        let arguments = self.arguments(record);
        let step = self.draft.add_step(tool, arguments);
        if Verdict::of(record) == Verdict::Failed {
            // Without an assertion, a step that turns out so stops a scenario.
            let path = ["verified", "exit_code", "timed_out"].into_iter().find(|path| !result[path].is_null());
            let path = path.unwrap_or("state");
            self.draft.steps[step]["assert"] = json!([{ "path": path, "equals": result[path] }]);
        }
        self.places.learn_origins(record, step);
    }

    fn checks(&mut self, record: &Record) {
        let (result, is_whole) = (&record.result, record.result["next_offset"].is_null());
        let compared = if is_whole && record.arguments["offset"].is_null() { "equals" } else { "contains" };
        let is_reading = ["vm_read", "vm_files", "vm_file_info", "vm_clipboard_get", "vm_exec", "vm_wait"];
        if !is_reading.contains(&record.tool.as_str()) || Verdict::of(record) == Verdict::Failed {
            return;
        }
        if record.tool == "vm_wait" && record.arguments["path"].is_null() && record.arguments["name"].is_null() {
            return self.step(record);
        }
        let (mut arguments, text) = (self.arguments(record), self.draft.literal(&result["text"], record));
        let checks = match record.tool.as_str() {
            "vm_read" => {
                arguments.as_object_mut().map(|fields| fields.shift_remove("offset"));
                let rows = result.get("rows").map(|rows| self.draft.literal(&rows_as_text(rows).into(), record));
                vec![json!({ "control": arguments, compared: rows.unwrap_or(text) })]
            }
            "vm_files" if text.is_string() && result["encoding"].is_string() => {
                let mut check = json!({ "file": arguments["path"], compared: text });
                crate::present::put(&mut check, "encoding", arguments.get("encoding"));
                vec![check]
            }
            "vm_file_info" => {
                let pairs = arguments["paths"].as_array().into_iter().chain(result["files"].as_array());
                let [paths, files] = pairs.collect::<Vec<_>>()[..] else { return };
                paths.iter().zip(files).map(|(path, file)| json!({ "file": path, "exists": file["exists"] })).collect()
            }
            "vm_clipboard_get" => vec![json!({ "clipboard": true, compared: text })],
            "vm_exec" => {
                self.draft.warn(format!("call {} (vm_exec) is a check, so it may run more than once", record.number));
                vec![json!({ "command": arguments, "equals": self.draft.literal(&result["stdout"], record) })]
            }
            "vm_wait" if arguments["path"].is_string() => vec![json!({ "file": arguments["path"], "exists": true })],
            "vm_wait" => {
                vec![json!({ "process": arguments["name"], "exists": arguments["kind"] == "process_running" })]
            }
            _ => Vec::new(),
        };
        self.draft.checks.extend(checks);
    }

    fn check_the_title(&mut self, last: &Record) {
        let title = last.result["effect"]["foreground"].get("title").or(last.result.get("title"));
        let title = title.map(|title| self.draft.literal(title, last));
        self.draft.warn(match title {
            Some(_) => "nothing was read after the last change, so the only check is of a window's title".into(),
            None => "nothing was read after the last change, so it needs a [[check]] before it can run".into(),
        });
        self.draft.checks.extend(title.map(|title| json!({ "foreground": "title", "equals": title })));
    }
}

/// As a scenario's `control` check sees a range of cells.
pub fn rows_as_text(rows: &Value) -> String {
    let joined = |list: &Value, each: &dyn Fn(&Value) -> String, between: &str| {
        list.as_array().into_iter().flatten().map(each).collect::<Vec<_>>().join(between)
    };
    joined(rows, &|row| joined(row, &|cell| cell.as_str().unwrap_or_default().into(), "\t"), "\n")
}

/// Returns the tool's result.
pub fn write(path: &Path, source: &Source) -> Result<Value> {
    if path.exists() {
        return Err(Error::invalid("host_path", format_args!("{path:?} exists, and a scenario replaces no file")));
    }
    let records = || source.entries.iter().filter_map(|entry| source.record(entry));
    let is_work = |record: &Record| took_effect(record) && changes(record);
    let last = records().rfind(|record| is_work(record) && !is_a_look_by_command(record));
    let last = last.ok_or_else(|| {
        Error::invalid("host_path", "asks for a scenario, and this task has changed nothing on that desktop")
            .next("check task_id, and export before vm_end_turn")
    })?;
    let mut recorder = Recorder::default();
    if source.dropped_calls > 0 {
        recorder.draft.warn(format!("the task's first {} calls are no longer kept", source.dropped_calls));
    }
    for record in records() {
        let is_waiting = STATEFUL_READS.contains(&record.tool.as_str()) && Verdict::of(&record) != Verdict::Failed;
        match took_effect(&record) {
            true if record.number > last.number => recorder.checks(&record),
            true if changes(&record) || is_waiting => recorder.step(&record),
            false if changes(&record) && record.result["dispatched"] != false => {
                recorder.draft.warn(format!("call {} ({}) is left out, and ran in part", record.number, record.tool))
            }
            _ => {}
        }
        recorder.places.learn(&record);
    }
    if recorder.draft.checks.is_empty() {
        recorder.check_the_title(&last);
    }
    let mut draft = recorder.draft;
    if draft.has_unknown_secrets {
        draft.warn("a check may show the text that a variable stands for, so read this before you share it".into());
    }
    Folder(path.parent().unwrap_or(path).into()).make_folder("")?;
    let mut staged = Staged::beside(path)?;
    staged.append(draft.to_toml().as_bytes())?;
    staged.put_in_place()?;
    Ok(json!({
        "host_path": path.to_string_lossy(), "steps": draft.steps.len(), "checks": draft.checks.len(),
        "variables": draft.variables.iter().map(|(name, _)| name).collect::<Vec<_>>(), "warnings": draft.warnings,
    }))
}
