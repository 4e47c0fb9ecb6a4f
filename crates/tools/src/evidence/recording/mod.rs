//! A task's journal as a scenario. What it changed becomes the steps, and what it read becomes the checks.

mod draft;
mod host_paths;
mod places;

use super::source::Source;
use super::summary::{ErrorSigns, Signs, Verdict};
use super::testimony::statements;
use crate::json::peek;
use crate::steps::references::escaped;
use crate::tool::{Reading, Replay};
use deskglove_engine::journal::CallRecord;
use deskglove_files::{Folder, Staged};
use deskglove_machines::grants::Grants;
use deskglove_model::protocol::act::Effect;
use deskglove_model::text::OwnText;
use deskglove_model::{Error, Result};
use draft::Draft;
use host_paths::HostPaths;
use places::Places;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// These arguments choose what a model is shown, or belong to the session.
const NOT_REPLAYED: [&str; 7] = ["call_id", "brief", "observe_after", "max_size", "max_chars", "check_only", "update"];
/// A check may run many times, so in the middle of the work only a command that begins with one of these becomes one.
const READING_PROGRAMS: [&str; 12] =
    ["cat", "head", "tail", "grep", "wc", "jq", "sha256sum", "md5sum", "xxd", "type", "get-content", "select-string"];

/// The [scenario](scenarios.md#recording) that was written.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ScenarioFile {
    pub host_path: OwnText,
    pub steps: usize,
    pub checks: usize,
    /// The environment variables to set for a replay.
    pub variables: Vec<String>,
    pub warnings: Vec<String>,
}

/// The arguments of a reading call that a check repeats.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ReadArguments {
    path: Value,
    paths: Vec<Value>,
    name: Value,
    encoding: Value,
    offset: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Paged {
    next_offset: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Existence {
    exists: Option<bool>,
}

/// An output that describes a window, or that has an effect.
#[derive(Default, Deserialize)]
struct Titled {
    title: Option<String>,
    effect: Option<Effect>,
}

/// The host's paths in a call's arguments or its result. Those of a result are resolved.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OfTheHost {
    host_path: Option<PathBuf>,
    mounts: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
struct CommandLine {
    command: String,
}

struct Recorder<'a> {
    source: &'a Source,
    draft: Draft,
    places: Places,
}

impl Source {
    fn replay(&self, record: &CallRecord) -> Replay {
        self.tool(record).map_or(Replay::Never, |tool| tool.replay)
    }

    fn is_a_change(&self, record: &CallRecord) -> bool {
        record.changes && self.replay(record) != Replay::Never
    }

    /// A refused call did nothing, but one whose `expect` was unmet did its work all the same.
    fn took_effect(&self, record: &CallRecord) -> bool {
        !record.is_error || (peek::<ErrorSigns>(&record.result).is_unmet_assertion() && self.is_a_change(record))
    }

    /// A command can be a mere look, as when an agent ends by printing the file that it saved.
    fn is_a_look_by_command(&self, record: &CallRecord) -> bool {
        matches!(self.reading(record), Some(Reading::Command(stdout)) if !stdout.is_empty())
    }

    /// Whether a call in the middle of the work read something that a check can read again, with no harm done.
    fn only_read(&self, record: &CallRecord) -> bool {
        let CommandLine { command } = peek(&record.arguments);
        let reads = |part: &str| {
            part.split_whitespace().next().is_some_and(|word| READING_PROGRAMS.contains(&&*word.to_lowercase()))
        };
        match self.reading(record) {
            Some(Reading::Command(_)) => {
                self.is_a_look_by_command(record)
                    && !command.contains(['>', ';', '&', '`', '(', '\n'])
                    && command.split('|').all(reads)
            }
            Some(
                Reading::Control(_) | Reading::File(_) | Reading::Files(_) | Reading::Clipboard(_) | Reading::Picture,
            ) => true,
            _ => false,
        }
    }
}

impl Recorder<'_> {
    /// The call's arguments in a form that holds in any run.
    fn arguments(&mut self, record: &CallRecord) -> Value {
        let mut arguments = self.draft.literal(&record.arguments, record);
        if let Some(fields) = arguments.as_object_mut() {
            fields.retain(|name, _| !NOT_REPLAYED.contains(&name.as_str()) && (name != "expect" || !record.is_error));
            let resolved = peek::<OfTheHost>(&record.result).host_path;
            if let Some((path, given)) = resolved.zip(fields.get_mut("host_path")) {
                match self.draft.host_paths.rebased(&path) {
                    Some(rebased) => *given = escaped(&rebased).into(),
                    None => self.draft.warn(format!("call {} names a path on another drive", record.number)),
                }
            }
        }
        self.places.make_lasting(&mut arguments, record, &mut self.draft);
        arguments
    }

    fn step(&mut self, record: &CallRecord) {
        let CallRecord { tool, number, .. } = record;
        if self.source.replay(record) == Replay::Impossible {
            return self.draft.warn(format!("call {number} ({tool}) is left out, since a node's key does not last"));
        }
        let arguments = self.arguments(record);
        let step = self.draft.add_step(tool, arguments);
        self.draft.starts_programs |= self.source.tool(record).is_some_and(|tool| tool.starts_programs);
        if statements(record).iter().any(|statement| statement.is_fault) {
            self.draft
                .warn(format!("the app failed in call {number} ({tool}), so the scenario fails until that is mended"));
        } else if Verdict::of(record) == Verdict::Failed {
            // Without an assertion that expects this outcome, the step would stop the scenario.
            let (path, value) = match peek(&record.result) {
                Signs { verified: Some(Some(verified)), .. } => ("verified", json!(verified)),
                Signs { exit_code: Some(code), .. } => ("exit_code", json!(code)),
                Signs { timed_out: Some(timed_out), .. } => ("timed_out", json!(timed_out)),
                Signs { state, .. } => ("state", state),
            };
            self.draft.steps[step].assert = json!([{ "path": path, "equals": value }]);
        }
        self.places.learn_origins(record, step);
    }

    fn checks(&mut self, record: &CallRecord, at_the_end: bool) {
        let Some(reading) = self.source.reading(record).filter(|_| Verdict::of(record) != Verdict::Failed) else {
            return;
        };
        let mut arguments = if matches!(reading, Reading::Condition) { Value::Null } else { self.arguments(record) };
        let ReadArguments { path, paths, name, encoding, offset } = peek(&arguments);
        let is_whole = offset.is_none() && peek::<Paged>(&record.result).next_offset.is_none();
        let compared = if is_whole { "equals" } else { "contains" };
        let mut literal = |text: String| self.draft.literal(&text.into(), record);
        let checks = match reading {
            Reading::Condition => return self.step(record),
            Reading::Control(text) => {
                arguments.as_object_mut().map(|fields| fields.shift_remove("offset"));
                vec![json!({ "control": arguments, compared: literal(text) })]
            }
            Reading::File(text) => vec![json!({ "file": path, compared: literal(text), "encoding": encoding })],
            Reading::Files(files) => {
                let check = |(path, file)| json!({ "file": path, "exists": peek::<Existence>(file).exists });
                paths.iter().zip(&files).map(check).collect()
            }
            Reading::Clipboard(text) => vec![json!({ "clipboard": true, compared: literal(text) })],
            Reading::Command(stdout) => {
                let CallRecord { number, tool, .. } = record;
                self.draft.warn(format!("call {number} ({tool}) is a check, so it may run more than once"));
                vec![json!({ "command": arguments, "equals": self.draft.literal(&stdout.into(), record) })]
            }
            Reading::Picture => {
                let [path, tolerance, mask, timeout] = ["host_path", "tolerance", "mask", "timeout_ms"]
                    .map(|name| arguments.as_object_mut().and_then(|fields| fields.shift_remove(name)));
                vec![
                    json!({ "looks_like": path, "control": arguments, "tolerance": tolerance, "mask": mask, "timeout_ms": timeout }),
                ]
            }
            Reading::FileExists => vec![json!({ "file": path, "exists": true })],
            Reading::Process { is_running } => vec![json!({ "process": name, "exists": is_running })],
        };
        checks.into_iter().for_each(|check| self.draft.add_check(check, at_the_end));
    }

    /// Checks what is known of the last change, for want of a reading after it.
    fn check_the_last_change(&mut self, last: &CallRecord) {
        let Titled { title, effect } = peek(&last.result);
        let Effect { foreground, closed, exited, .. } = effect.unwrap_or_default();
        let job = exited.as_ref().and_then(|exited| self.places.job_of(exited.pid, &mut self.draft));
        let closed = closed.into_iter().map(|window| window.title).find(|title| !title.is_empty());
        let mut literal = |title: String| self.draft.literal(&title.into(), last);
        let (check, lack) = match (job, closed, foreground.map(|window| window.title).or(title)) {
            (Some(job), ..) => (Some(json!({ "exit_code": job, "equals": 0 })), None),
            (None, Some(closed), title) if exited.is_some() || title.is_none() => {
                (Some(json!({ "window": literal(closed), "exists": false })), None)
            }
            (.., Some(title)) => (
                Some(json!({ "foreground": "title", "equals": literal(title) })),
                Some("its only check is of a window's title"),
            ),
            _ if self.draft.checks.is_empty() => (None, Some("it needs a [[check]] before it can run")),
            _ => (None, Some("no check tests it")),
        };
        check.into_iter().for_each(|check| self.draft.add_check(check, true));
        lack.inspect(|lack| self.draft.warn(format!("nothing was read after the last change, so {lack}")));
    }
}

/// `grants` are those that the desktop has now.
pub fn write(path: &Path, source: &Source, grants: &Grants) -> Result<ScenarioFile> {
    if path.exists() {
        return Err(Error::invalid("host_path", format_args!("{path:?} exists, and a scenario replaces no file")));
    }
    let records = || source.entries.iter().filter_map(|entry| source.record(entry));
    let is_work = |record: &CallRecord| source.took_effect(record) && source.is_a_change(record);
    let last = records().rfind(|record| is_work(record) && !source.is_a_look_by_command(record));
    let last = last.ok_or_else(|| {
        Error::invalid("host_path", "asks for a scenario, and this task has changed nothing on that desktop")
            .next("check task_id, and export before vm_end_turn")
    })?;
    let mut recorder = Recorder { source, draft: Draft::default(), places: Places::default() };
    let asked_for_mounts = records().filter(|record| !peek::<OfTheHost>(&record.arguments).mounts.is_empty());
    let earlier = asked_for_mounts.last().map(|record| peek::<OfTheHost>(&record.result).mounts).unwrap_or_default();
    let mounts = if grants.folders.is_empty() { earlier } else { Vec::from_iter(grants.folders.clone()) };
    recorder.draft.host_paths = HostPaths { folder: path.parent().unwrap_or(path).into(), mounts };
    for port in &grants.ports {
        recorder.draft.warn(format!("if it uses the host's port {port}, run it with --sandbox-port {port}"));
    }
    if source.dropped_calls > 0 {
        recorder.draft.warn(format!("the task's first {} calls are no longer kept", source.dropped_calls));
    }
    for record in records() {
        let is_waiting = source.replay(&record) == Replay::Always && Verdict::of(&record) != Verdict::Failed;
        match source.took_effect(&record) {
            true if record.number > last.number => recorder.checks(&record, true),
            true if source.only_read(&record) && !recorder.draft.steps.is_empty() => recorder.checks(&record, false),
            true if source.is_a_change(&record) || is_waiting => recorder.step(&record),
            false if source.is_a_change(&record) && peek::<ErrorSigns>(&record.result).dispatched != Some(false) => {
                recorder.draft.warn(format!("call {} ({}) is left out, and ran in part", record.number, record.tool))
            }
            _ => {}
        }
        recorder.places.learn(&record);
    }
    if recorder.draft.checks.iter().all(|check| check.after.is_some()) {
        recorder.check_the_last_change(&last);
    }
    let mut draft = recorder.draft;
    if draft.has_unknown_secrets {
        draft.warn("a check may show the text that a variable stands for, so read this before you share it".into());
    }
    Folder(path.parent().unwrap_or(path).into()).make_folder("")?;
    let mut staged = Staged::beside(path)?;
    staged.append(draft.to_toml().as_bytes())?;
    staged.put_in_place()?;
    Ok(ScenarioFile {
        host_path: path.to_string_lossy().as_ref().into(),
        steps: draft.steps.len(),
        checks: draft.checks.len(),
        variables: draft.variables.into_iter().map(|(name, _)| name).collect(),
        warnings: draft.warnings,
    })
}
