//! The traits that define a tool.

use super::{Access, Context, ServerContext, Set};
use deskglove_engine::journal::CallRecord;
use deskglove_model::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The type that implements this is the tool's arguments, and its doc comment is the tool's description.
/// The tool also implements `DesktopTool` or `ServerTool`, which runs it. Every default here is the cautious one.
pub trait Definition: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    /// The doc comments of this type go into the reference page, and the types of its fields decide what is redacted.
    type Output: Serialize + DeserializeOwned + JsonSchema + Send;
    const NAME: &str;
    const TITLE: &str;
    const ACCESS: Access;
    const SET: Set = Set::Desktop;
    /// A tool sets this to false if neither its output nor its errors can quote a desktop. They are then not redacted,
    /// and its description lacks the warning that such text is data.
    const RETURNS_DESKTOP_TEXT: bool = true;
    /// Whether the tool needs a task even where it changes nothing.
    const HOLDS_STATE: bool = false;
    /// Whether the tool list spells out every control type for this tool. One tool does, for all the others.
    const LISTS_CONTROL_TYPES: bool = false;
    /// Whether the tool list describes the arguments that many tools share for this tool. One tool does, for all the others.
    const EXPLAINS_SHARED_ARGUMENTS: bool = false;
    const REPLAY: Replay = Replay::IfItChanges;
    /// Whether a recorded scenario with this step may have started the programs that its later steps work on.
    const STARTS_PROGRAMS: bool = false;

    /// Whether a call with these arguments must own the desktop.
    fn changes(&self) -> bool {
        Self::ACCESS.changes_the_desktop()
    }

    /// Finds the mistakes that the schema cannot, as far as that needs no desktop. A batch asks before any step runs.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The name and the decoded bytes of an argument that came encoded, in which a redaction marker could hide.
    fn decoded_argument(&self) -> Option<(&'static str, Vec<u8>)> {
        None
    }

    /// Whether this output tells of a failure, as that of a batch does when it has stopped midway.
    fn has_failed(_output: &Self::Output) -> bool {
        false
    }

    /// Where the `SecretText` and `Keystroke` arguments of a call went, which decides whether the journal keeps them.
    fn exposure(_call: &CallRecord) -> Exposure {
        Exposure::Unknown
    }

    /// For an argument that maps names to `SecretText`, the names whose texts went to a place that shows them.
    fn shown_entries(_call: &CallRecord) -> Vec<String> {
        Vec::new()
    }

    /// Whether the arguments of a call are a condition, which evidence lists among its assertions.
    fn is_an_assertion(_call: &CallRecord) -> bool {
        false
    }

    /// What a call has read from the desktop. That becomes a check of a recorded scenario.
    fn reading(_call: &CallRecord) -> Option<Reading> {
        None
    }
}

/// A tool that works on the desktop which its `vm` argument names. The table adds that argument.
pub trait DesktopTool: Definition {
    fn run(self, context: &Context) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// A tool that works on the server as a whole. It claims no desktop unless it does so itself.
pub trait ServerTool: Definition {
    fn run(self, context: &ServerContext) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// Where a text that may be a secret went.
#[derive(Clone, Copy, PartialEq)]
pub enum Exposure {
    /// It went to a place that shows it, so it is no secret.
    Shown,
    Unknown,
    /// It reached a password control.
    Password,
}

/// When a call becomes a step of a recorded scenario.
#[derive(Clone, Copy, PartialEq)]
pub enum Replay {
    IfItChanges,
    /// The call waits for something, and so later steps depend on it even if it changes nothing.
    Always,
    /// A scenario's run does this by itself, or other records hold what the call did.
    Never,
    /// The call names a node by its key, which holds for one run only. It is left out with a warning.
    Impossible,
}

/// What a call has read, in the terms of a scenario's checks.
pub enum Reading {
    /// The text of the control or window that the arguments name.
    Control(String),
    /// The text of the file at the argument `path`.
    File(String),
    /// The `FileInfo` for each of the argument `paths`. It stays JSON, since an export may have redacted any word in it.
    Files(Vec<Value>),
    Clipboard(String),
    /// The standard output of a command that succeeded.
    Command(String),
    /// The file at the argument `path` exists.
    FileExists,
    /// Whether the process of the argument `name` runs.
    Process {
        is_running: bool,
    },
    /// What the arguments name looks like the picture at the argument `host_path`.
    Picture,
    /// No check can say it, so the call itself is repeated as a step.
    Condition,
}
