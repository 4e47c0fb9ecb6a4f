//! The things that a check can look at, and how each is found in a tool's result.

use deskglove_model::Code;
use deskglove_model::control::SourceId;
use deskglove_model::live::{Replica, subtree};
use deskglove_model::text::{quoted, with_unix_line_ends};
use deskglove_tools::types::{
    DescribeFiles, Exec, ExecOutput, Files, FilesOutput, GetClipboard, Job, JobOutput, JobReading, ListWindows,
    LooksLike, Page, Read, ReadOutput, Registry, TreeChanges, TreeChangesOutput, Wait,
};
use deskglove_tools::{Failure, Outcome, read_outcome};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The most that a check reads of its subject.
pub const MAX_CHARS: usize = 4_000_000;

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WindowField {
    Title,
    Process,
    Class,
    Handle,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
}

/// The names in a subject are JSON, since each may be a reference to any part of an earlier result.
#[derive(Clone)]
pub enum Subject {
    FileExistence(Value),
    FileText(Value),
    Command,
    Process(Value),
    /// Any window whose title contains this.
    Window(Value),
    Foreground(WindowField),
    Control,
    /// An element of a web page. Without an attribute, its value or its text is meant.
    Dom {
        id: Value,
        attribute: Value,
    },
    /// The elements of a web page that this CSS selector matches.
    Elements(Value),
    /// What a job has printed on one stream, or on both.
    Output(Option<Stream>),
    ExitCode,
    /// A window or a control, which is to look like the picture at this path.
    Picture(Value),
    Clipboard,
    Registry,
}

#[derive(Debug, PartialEq)]
pub enum Observed {
    /// The subject exists. If it has no text, as a process has none, this is empty.
    Text(String),
    /// This text was recognised in pixels. It shows what is there, but not that anything else is absent.
    Seen(String),
    Absent,
    /// The subject differs from its picture in this way.
    Unlike(String),
    /// The subject could not be read, for this reason.
    Unknown(String),
}

impl Observed {
    fn text(text: &str) -> Self {
        Self::Text(with_unix_line_ends(text))
    }

    fn existing(exists: bool) -> Self {
        if exists { Self::text("") } else { Self::Absent }
    }

    fn unknown(why: &str) -> Self {
        Self::Unknown(with_unix_line_ends(why))
    }

    fn too_long() -> Self {
        Self::unknown("it is too long to be read whole")
    }

    fn page(page: &Page, incomplete_because: Option<&str>) -> Self {
        match incomplete_because {
            _ if page.next_offset.is_some() => Self::too_long(),
            Some(why) => Self::unknown(why),
            None => Self::text(&page.text),
        }
    }
}

fn as_text(value: &Value) -> String {
    with_unix_line_ends(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// Reads an expected value, which is one text or a list of them.
pub fn texts(value: &Value) -> Vec<String> {
    let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    all.iter().filter(|one| !one.is_null()).map(as_text).collect()
}

/// Whether a `contains` or `lacks` is empty, and so would give the same answer for every text.
pub fn tells_nothing(parts: &Value) -> bool {
    let parts = texts(parts);
    parts.is_empty() || parts.contains(&String::new())
}

/// Returns `None` if the tree holds no web page.
fn element_in(changes: TreeChangesOutput, id: &str, attribute: Option<&str>) -> Option<Observed> {
    let mut replica = Replica::default();
    changes.events.into_iter().try_for_each(|event| replica.apply(event)).ok()?;
    let mut nodes = replica.entries();
    nodes.iter().find(|entry| entry.node.control_type == "#document")?;
    nodes.retain(|entry| entry.node.framework == "chromium");
    let Some(element) = nodes.iter().find(|entry| entry.node.automation_id == id) else {
        return (!changes.truncated && changes.incomplete_because.is_none()).then_some(Observed::Absent);
    };
    let inside = subtree(&nodes, &element.key)?.iter().filter(|entry| entry.node.control_type == "#text");
    let text = match attribute {
        Some(name) => element.node.attributes.get(name).cloned(),
        None => element.node.value.clone().or(Some(inside.map(|text| &*text.node.name).collect::<Vec<_>>().join(" "))),
    };
    Some(text.map_or(Observed::Absent, Observed::Text))
}

fn output_of(command: ExecOutput, compares: bool) -> Observed {
    let ExecOutput::Finished(command) = command else { return Observed::unknown("it runs in the background") };
    match &command.encoding_warning {
        _ if command.truncated => Observed::too_long(),
        Some(warning) if compares && warning.starts_with("stdout") => Observed::unknown(warning),
        _ if command.exit_code == Some(0) => Observed::text(&command.stdout),
        _ if command.timed_out => Observed::unknown("it timed out"),
        _ => {
            let printed = with_unix_line_ends(&command.stdout) + &with_unix_line_ends(&command.stderr);
            Observed::Unknown(format!("its exit code is {}: {}", json!(command.exit_code), quoted(printed.trim())))
        }
    }
}

fn printed_by(job: &JobReading, stream: Option<Stream>) -> Observed {
    let (text, dropped) = match stream {
        Some(Stream::Stdout) => (job.stdout.clone(), job.stdout_dropped),
        Some(Stream::Stderr) => (job.stderr.clone(), job.stderr_dropped),
        None => (format!("{}{}", job.stdout, job.stderr), job.stdout_dropped.or(job.stderr_dropped)),
    };
    let is_cut = (job.stdout.len() + job.stderr.len()) >= MAX_CHARS;
    if is_cut || dropped.or(job.lost_bytes).is_some() { Observed::too_long() } else { Observed::text(&text) }
}

impl Subject {
    /// Returns the parts of the subject that may hold references.
    pub(super) fn names(&mut self) -> impl Iterator<Item = &mut Value> {
        let names = match self {
            Self::FileExistence(name) | Self::FileText(name) | Self::Process(name) | Self::Window(name) => vec![name],
            Self::Elements(name) | Self::Picture(name) => vec![name],
            Self::Output(_) | Self::ExitCode => vec![],
            Self::Dom { id, attribute } => vec![id, attribute],
            Self::Command | Self::Foreground(_) | Self::Control | Self::Clipboard | Self::Registry => vec![],
        };
        names.into_iter()
    }

    pub fn describe(&self) -> String {
        match self {
            Self::FileExistence(path) | Self::FileText(path) => format!("the file {path}"),
            Self::Command => "the command's output".into(),
            Self::Process(name) => format!("the process {name}"),
            Self::Window(part) => format!("a window with {part} in its title"),
            Self::Foreground(field) => format!("the foreground window's {}", as_text(&json!(field))),
            Self::Control => "the control".into(),
            Self::Dom { id, .. } => format!("the element {id}"),
            Self::Elements(css) => format!("the element {css}"),
            Self::Output(None) => "the app's output".into(),
            Self::Output(Some(Stream::Stdout)) => "the app's standard output".into(),
            Self::Output(Some(Stream::Stderr)) => "the app's standard error".into(),
            Self::ExitCode => "the app's exit code".into(),
            Self::Picture(path) => format!("the picture {path}"),
            Self::Clipboard => "the clipboard's text".into(),
            Self::Registry => "the registry entry".into(),
        }
    }

    /// `compares` says whether the check looks at the subject's text, and not only at its existence.
    pub(super) fn observe(&self, outcome: &Outcome, compares: bool) -> Observed {
        self.find_in(outcome, compares).unwrap_or_else(|error| match error.code {
            Code::NoControl | Code::NoWindow if !matches!(self, Self::Picture(_)) => Observed::Absent,
            _ => Observed::unknown(&error.reason),
        })
    }

    fn find_in(&self, outcome: &Outcome, compares: bool) -> Result<Observed, Failure> {
        Ok(match self {
            Self::FileExistence(_) => {
                let file = read_outcome::<DescribeFiles>(outcome)?.files.pop();
                let (exists, error) = file.map(|file| (file.exists, file.error)).unwrap_or_default();
                exists.map_or_else(|| Observed::unknown(&error.unwrap_or_default()), Observed::existing)
            }
            Self::FileText(_) => match read_outcome::<Files>(outcome)? {
                FilesOutput::Read(file) if file.next_offset.is_some() => Observed::too_long(),
                FilesOutput::Read(file) => Observed::text(&file.text),
                _ => Observed::unknown("the result holds no text"),
            },
            Self::Command => output_of(read_outcome::<Exec>(outcome)?, compares),
            Self::Process(_) | Self::Window(_) => Observed::existing(read_outcome::<Wait>(outcome)?.waited.satisfied),
            Self::Foreground(field) => {
                let listed = read_outcome::<ListWindows>(outcome)?;
                match (listed.windows.iter().find(|window| window.foreground), field) {
                    _ if listed.truncated => Observed::too_long(),
                    (None, _) => Observed::Absent,
                    (Some(window), WindowField::Title) => Observed::text(&window.title),
                    (Some(window), WindowField::Process) => Observed::text(&window.process),
                    (Some(window), WindowField::Class) => Observed::text(&window.class),
                    (Some(window), WindowField::Handle) => Observed::Text(as_text(&json!(window.handle))),
                }
            }
            Self::Output(_) | Self::ExitCode => match (read_outcome::<Job>(outcome)?, self) {
                (JobOutput::Read(job), Self::Output(stream)) => printed_by(&job, *stream),
                (JobOutput::Read(job), _) => match job.job.exit.exit_code {
                    Some(code) => Observed::Text(code.to_string()),
                    None => Observed::Unknown(format!("its state is {}", json!(job.job.state))),
                },
                (JobOutput::Listed { .. }, _) => Observed::unknown("no job is named"),
            },
            Self::Picture(_) => match read_outcome::<LooksLike>(outcome)? {
                compared if compared.satisfied => Observed::existing(true),
                compared => Observed::Unlike(compared.reason.unwrap_or_default().0),
            },
            Self::Control | Self::Elements(_) => match read_outcome::<Read>(outcome)? {
                ReadOutput::Text { page, source, .. } if source == SourceId::Pixels.name() => Observed::Seen(page.text),
                ReadOutput::Text { page, incomplete_because, .. } => {
                    Observed::page(&page, incomplete_because.as_deref())
                }
                ReadOutput::Cells { truncated: true, .. } => Observed::too_long(),
                cells => Observed::Text(cells.into_text()),
            },
            Self::Dom { id, attribute } => {
                let changes = read_outcome::<TreeChanges>(outcome)?;
                element_in(changes, id.as_str().unwrap_or_default(), attribute.as_str()).unwrap_or_else(|| {
                    Observed::unknown("its DOM cannot be read; launch the browser with `inspect = true`")
                })
            }
            Self::Clipboard => {
                let clipboard = read_outcome::<GetClipboard>(outcome)?;
                match Observed::page(&clipboard.page, clipboard.incomplete_because.as_deref()) {
                    Observed::Text(_) if !clipboard.has_text => Observed::Absent,
                    observed => observed,
                }
            }
            Self::Registry => {
                let entry = read_outcome::<Registry>(outcome)?;
                match entry.data {
                    _ if entry.page.is_some_and(|page| page.next_offset.is_some()) => Observed::too_long(),
                    Some(data) if data.value_truncated => Observed::too_long(),
                    Some(data) if entry.exists => Observed::Text(as_text(&data.value)),
                    _ => Observed::existing(entry.exists),
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use deskglove_model::Error;

    fn refusal(code: Code) -> Outcome {
        let error = deskglove_tools::describe_failure(Error::new(code, "it failed"), "run", false);
        Outcome { is_error: true, ..error.into() }
    }

    #[test]
    fn only_a_missing_window_or_control_counts_as_absent() {
        let observe = |code| Subject::Control.observe(&refusal(code), true);
        assert_eq!([observe(Code::NoControl), observe(Code::NoWindow)], [Observed::Absent, Observed::Absent]);
        assert_eq!(observe(Code::SearchIncomplete), Observed::Unknown("it failed".into()));
    }

    #[test]
    fn a_text_that_was_read_in_part_is_unknown() {
        let read = |next_offset: Value| {
            let file = json!({ "size": 4, "text": "a\r\nb", "next_offset": next_offset });
            Subject::FileText("file".into()).observe(&file.into(), true)
        };
        assert_eq!([read(Value::Null), read(3.into())], [Observed::Text("a\nb".into()), Observed::too_long()]);
    }

    #[test]
    fn badly_decoded_output_matters_only_to_a_check_that_compares_it() {
        let warning = "stdout is not UTF-8";
        let command: Outcome = json!({
            "exit_code": 0, "stdout": "?", "stderr": "", "timed_out": false, "elapsed_ms": 1, "encoding_warning": warning,
        })
        .into();
        assert_eq!(Subject::Command.observe(&command, true), Observed::Unknown(warning.into()));
        assert_eq!(Subject::Command.observe(&command, false), Observed::Text("?".into()));
    }

    #[test]
    fn a_result_of_an_unknown_form_is_not_taken_for_absence() {
        let observed = Subject::Process("editor".into()).observe(&json!({}).into(), false);
        assert!(matches!(observed, Observed::Unknown(_)), "{observed:?}");
    }
}
