//! A `[[check]]` as the file writes it, and the call that reads its subject.

use super::subject::{MAX_CHARS, Stream, Subject, WindowField, tells_nothing};
use deskglove_tools::types::{
    Condition, ConditionKind, DescribeFiles, Exec, FileAction, Files, GetClipboard, Job, ListWindows, LooksLike, Read,
    Registry, TreeChanges, Wait,
};
use deskglove_tools::{Definition, arguments_for};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [[check]]")]
pub struct CheckEntry {
    file: Option<String>,
    encoding: Option<String>,
    command: Option<Value>,
    process: Option<String>,
    window: Option<String>,
    foreground: Option<WindowField>,
    control: Option<Map<String, Value>>,
    dom: Option<Element>,
    clipboard: Option<bool>,
    registry: Option<Map<String, Value>>,
    output: Option<String>,
    stream: Option<Stream>,
    exit_code: Option<String>,
    looks_like: Option<String>,
    tolerance: Option<Value>,
    mask: Option<Value>,
    pub(super) after: Option<Spanned<String>>,
    pub(super) equals: Option<Value>,
    pub(super) contains: Option<Value>,
    pub(super) lacks: Option<Value>,
    pub(super) exists: Option<bool>,
    pub(super) timeout_ms: Option<Spanned<u64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Element {
    handle: Value,
    id: Option<String>,
    selector: Option<String>,
    attribute: Option<String>,
}

/// A subject, and the call that reads it.
pub struct Reading {
    pub subject: Subject,
    pub tool: &'static str,
    pub arguments: Map<String, Value>,
}

impl Reading {
    fn typed<T: Definition>(subject: Subject, arguments: T) -> Self {
        // The desktop is not known before a run.
        let mut arguments = arguments_for("", arguments);
        arguments.retain(|name, _| name != "vm");
        Self { subject, tool: T::NAME, arguments }
    }

    /// Some arguments come from the file as they are, and have no type until their references are resolved.
    fn untyped<T: Definition>(subject: Subject, first: Value, overrides: Map<String, Value>) -> Self {
        let arguments = first.as_object().cloned().unwrap_or_default().into_iter().chain(overrides).collect();
        Self { subject, tool: T::NAME, arguments }
    }

    fn condition(subject: Subject, condition: Condition) -> Self {
        Self::typed(subject, Wait { condition, check_only: true, ..Default::default() })
    }
}

impl CheckEntry {
    fn compares(&self) -> bool {
        self.equals.is_some() || self.contains.is_some() || self.lacks.is_some()
    }

    fn file_reading(&self, path: &str) -> Reading {
        if !self.compares() {
            return Reading::typed(Subject::FileExistence(path.into()), DescribeFiles { paths: vec![path.into()] });
        }
        let encoding = Some(self.encoding.clone().unwrap_or("text".into()));
        let read =
            Files { action: FileAction::Read, path: path.into(), encoding, max_chars: MAX_CHARS, ..Default::default() };
        Reading::typed(Subject::FileText(path.into()), read)
    }

    /// Returns a reading for each subject that the entry names.
    fn readings(&self) -> Vec<Reading> {
        let at_once = || json!({ "max_chars": MAX_CHARS, "timeout_ms": 0 });
        let readings = [
            self.file.as_deref().map(|path| self.file_reading(path)),
            self.command.as_ref().map(|given| {
                let line_alone = || [("command".into(), given.clone())].into_iter().collect();
                let given = given.as_object().cloned().unwrap_or_else(line_alone);
                Reading::untyped::<Exec>(Subject::Command, json!({ "max_chars": MAX_CHARS }), given)
            }),
            self.process.as_deref().map(|name| {
                let runs = Condition { name: Some(name.into()), ..Condition::new(ConditionKind::ProcessRunning) };
                Reading::condition(Subject::Process(name.into()), runs)
            }),
            self.window.as_deref().map(|part| {
                let title_contains = Some(part.into());
                let exists = Condition { title_contains, ..Condition::new(ConditionKind::WindowExists) };
                Reading::condition(Subject::Window(part.into()), exists)
            }),
            self.foreground
                .map(|field| Reading::typed(Subject::Foreground(field), ListWindows { max_chars: MAX_CHARS })),
            self.control.clone().map(|given| match &self.looks_like {
                Some(path) => {
                    let own = json!({ "host_path": path, "tolerance": self.tolerance, "mask": self.mask });
                    Reading::untyped::<LooksLike>(Subject::Picture(path.as_str().into()), own, given)
                }
                None => Reading::untyped::<Read>(Subject::Control, at_once(), given),
            }),
            self.output.as_ref().map(|job| {
                let whole = json!({ "job_id": job, "max_chars": MAX_CHARS });
                Reading::untyped::<Job>(Subject::Output(self.stream), whole, Map::new())
            }),
            self.exit_code
                .as_ref()
                .map(|job| Reading::untyped::<Job>(Subject::ExitCode, json!({ "job_id": job }), Map::new())),
            self.dom.as_ref().map(|Element { handle, id, selector, attribute }| {
                if let Some(css) = selector {
                    let given = [("handle", handle.clone()), ("css", json!(css)), ("attribute", json!(attribute))];
                    let given = given.into_iter().map(|(name, value)| (name.into(), value)).collect();
                    return Reading::untyped::<Read>(Subject::Elements(json!(css)), at_once(), given);
                }
                let subject = Subject::Dom { id: json!(id), attribute: json!(attribute) };
                let whole = json!({ "handle": handle, "view": "visual", "offscreen": true, "max_chars": MAX_CHARS });
                Reading::untyped::<TreeChanges>(subject, whole, Map::new())
            }),
            (self.clipboard == Some(true))
                .then(|| Reading::typed(Subject::Clipboard, GetClipboard { offset: 0, max_chars: MAX_CHARS })),
            self.registry.clone().map(|given| {
                let only_reads = [("action".into(), "get".into())].into_iter().collect();
                Reading::untyped::<Registry>(Subject::Registry, given.into(), only_reads)
            }),
        ];
        readings.into_iter().flatten().collect()
    }

    /// Refuses a comparison that does not fit the subject, or that could never fail.
    fn check_tests(&self, subject: &Subject) -> Result<(), &'static str> {
        let compares = self.compares();
        match subject {
            _ if self.contains.iter().chain(&self.lacks).any(tells_nothing) => {
                Err("an empty `contains` or `lacks` tells nothing")
            }
            _ if self.equals.as_ref().is_some_and(|value| value.is_array() || value.is_object()) => {
                Err("`equals` takes a text or a number")
            }
            _ if compares && self.exists == Some(false) => Err("what does not exist has no text to compare"),
            _ if self.encoding.is_some() && self.file.is_none() => Err("`encoding` goes only with `file`"),
            _ if self.stream.is_some() && self.output.is_none() => Err("`stream` goes only with `output`"),
            _ if (self.tolerance.is_some() || self.mask.is_some()) && self.looks_like.is_none() => {
                Err("`tolerance` and `mask` go only with `looks_like`")
            }
            _ if self.dom.as_ref().is_some_and(|dom| dom.id.is_some() == dom.selector.is_some()) => {
                Err("`dom` takes either an `id` or a `selector`")
            }
            Subject::Picture(_) if compares || self.exists.is_some() => Err("`looks_like` takes no other condition"),
            Subject::Picture(_) => Ok(()),
            Subject::Output(_) if !compares => Err("`output` takes `equals`, `contains` or `lacks`"),
            Subject::ExitCode if self.equals.is_none() => Err("`exit_code` takes `equals`"),
            Subject::Process(_) | Subject::Window(_) if compares => Err("a process or a window takes only `exists`"),
            Subject::Command if self.exists.is_some() => Err("a command takes no `exists`; it must exit with 0"),
            Subject::Command if self.command.as_ref().is_some_and(|given| given["background"] == true) => {
                Err("a check must wait for its command, so it takes no `background`")
            }
            Subject::Command => Ok(()),
            _ if !compares && self.exists.is_none() => Err("a check needs `equals`, `contains`, `lacks` or `exists`"),
            _ => Ok(()),
        }
    }

    /// Returns how to read the entry's one subject, or else what is wrong with the entry.
    pub(super) fn reading(&self) -> Result<Reading, &'static str> {
        if self.looks_like.is_some() && self.control.is_none() {
            return Err("`looks_like` goes with `control`, which may name a whole window by its handle");
        }
        let Ok([reading]) = <[_; 1]>::try_from(self.readings()) else {
            return Err(
                "a check reads exactly one of file, command, process, window, foreground, control, dom, output, exit_code, clipboard and registry",
            );
        };
        self.check_tests(&reading.subject).map(|()| reading)
    }
}
