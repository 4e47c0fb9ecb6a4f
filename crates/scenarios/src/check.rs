//! A check reads the desktop afresh, and compares. What could not be read satisfies nothing.

use crate::step::{StepReader, timeout};
use deskglove_machines::toml_file::Problem;
use deskglove_model::Error;
use deskglove_model::live::{Event, Replica, subtree};
use deskglove_model::text::{prefix, quoted, with_unix_line_ends};
use deskglove_tools::references::{Resolver, found_in};
use deskglove_tools::{Outcome, Step, rows_as_text};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::time::Duration;
use toml::Spanned;

const USUAL_TIMEOUT_MS: u64 = 15_000;
const MAX_CHARS: usize = 4_000_000;
const SHOWN_CHARS: usize = 300;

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
    equals: Option<Value>,
    contains: Option<Value>,
    lacks: Option<Value>,
    exists: Option<bool>,
    timeout_ms: Option<Spanned<u64>>,
}

#[derive(Clone, Copy, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum WindowField {
    Title,
    Process,
    Class,
    Handle,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Element {
    handle: Value,
    id: String,
    attribute: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    File,
    Command,
    Process,
    Window,
    Foreground,
    Control,
    Dom,
    Clipboard,
    Registry,
}

#[derive(Clone)]
pub struct Check {
    pub subject: Subject,
    pub line: usize,
    pub timeout: Duration,
    /// The call that reads it.
    pub reading: Step,
    /// What to take from the result, and to compare that with.
    terms: Value,
}

#[derive(Debug, PartialEq)]
pub enum Observed {
    Text(String),
    Absent,
    Unknown(String),
}

fn as_text(value: &Value) -> String {
    with_unix_line_ends(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// One text, or a list of them.
fn texts(value: &Value) -> Vec<String> {
    let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    all.iter().filter(|one| !one.is_null()).map(as_text).collect()
}

fn tells_nothing(parts: &Value) -> bool {
    let parts = texts(parts);
    parts.is_empty() || parts.contains(&String::new())
}

fn extended(arguments: Map<String, Value>, usual: Value) -> Value {
    usual.as_object().cloned().unwrap_or_default().into_iter().chain(arguments).collect()
}

impl CheckEntry {
    /// For each subject that it names: the tool and arguments that read it, and what to pick from their result.
    fn readings(&self) -> Vec<(Subject, &'static str, Value, Value)> {
        use Subject::*;
        let whole = || json!({ "max_chars": MAX_CHARS });
        let once = |kind, name: &str, value| json!({ "kind": kind, name: value, "check_only": true });
        let only_exists = [&self.equals, &self.contains, &self.lacks].iter().all(|test| test.is_none());
        let readings = [
            self.file.as_ref().map(|path| match only_exists {
                true => (File, "vm_file_info", json!({ "paths": [path] }), json!(path)),
                false => {
                    let encoding = self.encoding.as_deref().unwrap_or("text");
                    let read = json!({ "action": "read", "path": path, "encoding": encoding, "max_chars": MAX_CHARS });
                    (File, "vm_files", read, json!(path))
                }
            }),
            self.command.as_ref().map(|given| {
                let arguments =
                    given.as_object().cloned().unwrap_or([("command".into(), given.clone())].into_iter().collect());
                (Command, "vm_exec", extended(arguments, whole()), Value::Null)
            }),
            self.process.as_ref().map(|name| (Process, "vm_wait", once("process_running", "name", name), json!(name))),
            self.window
                .as_ref()
                .map(|part| (Window, "vm_wait", once("window_exists", "title_contains", part), json!(part))),
            self.foreground.map(|field| (Foreground, "vm_windows", whole(), json!(field))),
            self.control.clone().map(|arguments| {
                (
                    Control,
                    "vm_read",
                    extended(arguments, json!({ "max_chars": MAX_CHARS, "timeout_ms": 0 })),
                    Value::Null,
                )
            }),
            self.dom.as_ref().map(|Element { handle, id, attribute }| {
                let arguments =
                    json!({ "handle": handle, "view": "visual", "offscreen": true, "max_chars": MAX_CHARS });
                (Dom, "vm_tree_changes", arguments, json!([id, attribute]))
            }),
            self.clipboard.filter(|is_meant| *is_meant).map(|_| (Clipboard, "vm_clipboard_get", whole(), Value::Null)),
            self.registry.clone().map(|mut arguments| {
                arguments.insert("action".into(), "get".into());
                (Registry, "vm_registry", arguments.into(), Value::Null)
            }),
        ];
        readings.into_iter().flatten().collect()
    }

    fn check_tests(&self, subject: Subject) -> Result<(), &'static str> {
        let parts = || self.contains.iter().chain(&self.lacks);
        let compares = self.equals.is_some() || parts().next().is_some();
        match subject {
            _ if parts().any(tells_nothing) => Err("an empty `contains` or `lacks` tells nothing"),
            _ if self.equals.as_ref().is_some_and(|value| value.is_array() || value.is_object()) => {
                Err("`equals` takes a text or a number")
            }
            _ if compares && self.exists == Some(false) => Err("what does not exist has no text to compare"),
            _ if self.encoding.is_some() && subject != Subject::File => Err("`encoding` goes only with `file`"),
            Subject::Process | Subject::Window if compares => Err("a process or a window takes only `exists`"),
            Subject::Command if self.exists.is_some() => Err("a command takes no `exists`; it must exit with 0"),
            Subject::Command if self.command.as_ref().is_some_and(|given| given["background"] == true) => {
                Err("a check must wait for its command, so it takes no `background`")
            }
            Subject::Command => Ok(()),
            _ if !compares && self.exists.is_none() => Err("a check needs `equals`, `contains`, `lacks` or `exists`"),
            _ => Ok(()),
        }
    }
}

fn element_in(changes: &Value, id: &str, attribute: Option<&str>) -> Option<Observed> {
    let mut replica = Replica::default();
    Vec::<Event>::deserialize(&changes["events"]).ok()?.into_iter().try_for_each(|event| replica.apply(event)).ok()?;
    let mut nodes = replica.entries();
    nodes.iter().find(|entry| entry.node.control_type == "#document")?;
    nodes.retain(|entry| entry.node.framework == "chromium");
    let Some(element) = nodes.iter().find(|entry| entry.node.automation_id == id) else {
        return (changes["truncated"] != true && changes["incomplete_because"].is_null()).then_some(Observed::Absent);
    };
    let inside = subtree(&nodes, &element.key)?.iter().filter(|entry| entry.node.control_type == "#text");
    let text = match attribute {
        Some(name) => element.node.attributes.get(name).cloned(),
        None => element.node.value.clone().or(Some(inside.map(|text| &*text.node.name).collect::<Vec<_>>().join(" "))),
    };
    Some(text.map_or(Observed::Absent, Observed::Text))
}

impl Check {
    pub fn read(entry: Spanned<CheckEntry>, reader: &mut StepReader) -> Result<Self, Problem> {
        let (span, entry) = (entry.span(), entry.into_inner());
        let problem = |text: &str| Problem(span.clone(), text.into());
        let Ok([(subject, tool, args, pick)]) = <[_; 1]>::try_from(entry.readings()) else {
            return Err(problem(
                "a check reads exactly one of file, command, process, window, foreground, control, dom, clipboard and registry",
            ));
        };
        entry.check_tests(subject).map_err(problem)?;
        let CheckEntry { equals, contains, lacks, exists, timeout_ms, .. } = entry;
        let terms = json!({ "pick": pick, "equals": equals, "contains": contains, "lacks": lacks, "exists": exists });
        let reading = reader
            .check_references(found_in(&terms), &span)
            .and_then(|()| reader.step(json!({ "tool": tool, "args": args }), &span));
        let (reading, _) = reading.map_err(|error| problem(&error.reason))?;
        Ok(Self { subject, line: reader.line(&span), timeout: timeout(timeout_ms, USUAL_TIMEOUT_MS)?, reading, terms })
    }

    pub fn resolve<'a>(&mut self, result_of: impl Fn(&str) -> Option<&'a Value>) -> deskglove_model::Result<()> {
        let tests = ["equals", "contains", "lacks"].map(|test| (test, !self.terms[test].is_null()));
        self.reading.resolve(&result_of).and_then(|()| Resolver::new(&result_of).resolve(&mut self.terms))?;
        let is_void = |test: &str| match test {
            "equals" => texts(&self.terms[test]).is_empty(),
            _ => tells_nothing(&self.terms[test]),
        };
        match tests.into_iter().find(|(test, is_given)| *is_given && is_void(test)) {
            Some((test, _)) => Err(Error::invalid(test, "refers to something empty, which tells nothing")),
            None => Ok(()),
        }
    }

    pub fn observed(&self, Outcome { json: result, is_error, .. }: &Outcome) -> Observed {
        let (pick, unknown) = (&self.terms["pick"], |why: &Value| Observed::Unknown(as_text(why)));
        let text_if =
            |is_there: bool, text: &Value| if is_there { Observed::Text(as_text(text)) } else { Observed::Absent };
        let is_gone = ["no_control", "no_window"].iter().any(|code| result["error"] == *code);
        let is_partial =
            !result["next_offset"].is_null() || result["truncated"] == true || result["value_truncated"] == true;
        match self.subject {
            _ if *is_error => {
                if is_gone {
                    Observed::Absent
                } else {
                    unknown(&result["reason"])
                }
            }
            Subject::Dom => element_in(result, pick[0].as_str().unwrap_or_default(), pick[1].as_str()).unwrap_or(
                Observed::Unknown("its DOM cannot be read; launch the browser with `inspect = true`".into()),
            ),
            _ if is_partial => Observed::Unknown("it is too long to be read whole".into()),
            _ if result["incomplete_because"].is_string() => unknown(&result["incomplete_because"]),
            Subject::File if result["files"].is_array() => match result["files"][0]["exists"].as_bool() {
                Some(exists) => text_if(exists, &"".into()),
                None => unknown(&result["files"][0]["error"]),
            },
            Subject::Command
                if result["encoding_warning"].as_str().is_some_and(|warning| warning.starts_with("stdout"))
                    && self.compares() =>
            {
                unknown(&result["encoding_warning"])
            }
            Subject::Command if result["exit_code"] == 0 => text_if(true, &result["stdout"]),
            Subject::Command if result["timed_out"] == true => Observed::Unknown("it timed out".into()),
            Subject::Command => {
                let said = [&result["stdout"], &result["stderr"]].map(as_text).concat();
                Observed::Unknown(format!("its exit code is {}: {}", result["exit_code"], quoted(said.trim())))
            }
            Subject::Process | Subject::Window => text_if(result["satisfied"] == true, &"".into()),
            Subject::Foreground => {
                let front = result["windows"].as_array().into_iter().flatten().find(|one| one["foreground"] == true);
                front.map_or(Observed::Absent, |window| text_if(true, &window[pick.as_str().unwrap_or_default()]))
            }
            Subject::Control if result["rows"].is_array() => Observed::Text(rows_as_text(&result["rows"])),
            Subject::File | Subject::Control | Subject::Clipboard => {
                text_if(result["has_text"] != false, &result["text"])
            }
            Subject::Registry => text_if(result["exists"] == true, result.get("value").unwrap_or(&"".into())),
        }
    }

    fn compares(&self) -> bool {
        ["equals", "contains", "lacks"].iter().any(|test| !self.terms[test].is_null())
    }

    fn describe(&self) -> String {
        let pick = &self.terms["pick"];
        match self.subject {
            Subject::File => format!("the file {pick}"),
            Subject::Command => "the command's output".into(),
            Subject::Process => format!("the process {pick}"),
            Subject::Window => format!("a window with {pick} in its title"),
            Subject::Foreground => format!("the foreground window's {}", as_text(pick)),
            Subject::Control => "the control".into(),
            Subject::Dom => format!("the element {}", pick[0]),
            Subject::Clipboard => "the clipboard's text".into(),
            Subject::Registry => "the registry entry".into(),
        }
    }

    /// Why it is unmet, if it is. `hide` takes secrets out of a text before it is cut.
    pub fn judge(&self, observed: &Observed, hide: impl Fn(&str) -> String) -> Option<String> {
        let (terms, subject) = (&self.terms, self.describe());
        let shown = |text: &str| {
            let text = hide(text);
            quoted(prefix(&text, SHOWN_CHARS)) + if text.chars().nth(SHOWN_CHARS).is_some() { "…" } else { "" }
        };
        let text = match observed {
            Observed::Unknown(why) => {
                return Some(format!("{subject} could not be read: {}", prefix(&hide(why), 1000)));
            }
            Observed::Absent => return (terms["exists"] != false).then(|| format!("{subject} does not exist")),
            Observed::Text(_) if terms["exists"] == false => return Some(format!("{subject} exists")),
            Observed::Text(text) => text,
        };
        let unmet = |test: &str, fails: &dyn Fn(&str) -> bool, words: &str| {
            let expected = texts(&terms[test]).into_iter().find(|expected| fails(expected))?;
            Some(format!("{subject} is {}, {words} {}", shown(text), shown(&expected)))
        };
        unmet("equals", &|whole| whole.trim_end_matches('\n') != text.trim_end_matches('\n'), "not")
            .or_else(|| unmet("contains", &|part| !text.contains(part), "which lacks"))
            .or_else(|| unmet("lacks", &|part| text.contains(part), "which contains"))
    }
}
