//! The one error type, from the platform up to the client.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::fmt;
use std::io::ErrorKind;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidArgument,
    Unsupported,
    NotAllowed,
    LimitExceeded,
    VmNotRunning,
    VmBusy,
    HeldByUser,
    TaskRequired,
    TaskEnded,
    AgentRequired,
    AgentOutdated,
    SessionUnusable,
    StaleObservation,
    StaleElement,
    NoWindow,
    NoControl,
    SearchIncomplete,
    AmbiguousTarget,
    ActivateFailed,
    TargetDisabled,
    TargetNotResponding,
    Covered,
    IntegrityMismatch,
    ElevationTimeout,
    UnsupportedPattern,
    PartialInput,
    AssertionFailed,
    StepFailed,
    NoJob,
    NoCheckpoint,
    PlanStale,
    MirrorPartial,
    MirrorUnknown,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Disposition {
    /// The same call will fail again.
    Terminal,
    /// The same call may work a moment later.
    Transient,
    /// What the call named is gone, and must be looked up again.
    OwnershipLost,
}

impl Code {
    fn disposition(self) -> Disposition {
        use Code::*;
        match self {
            AgentRequired | SessionUnusable | ActivateFailed | TargetNotResponding | Covered | VmBusy | HeldByUser => {
                Disposition::Transient
            }
            StaleObservation | StaleElement | TaskEnded | NoJob | PlanStale => Disposition::OwnershipLost,
            _ => Disposition::Terminal,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub code: Code,
    pub reason: String,
    pub next: Option<String>,
    /// Facts that go into the error object beside the reason.
    pub fields: Box<Map<String, Value>>,
}

impl Error {
    pub fn new(code: Code, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), next: None, fields: Box::default() }
    }

    pub fn failed(reason: impl Into<String>) -> Self {
        Self::new(Code::Failed, reason)
    }

    pub fn invalid(argument: &str, problem: impl fmt::Display) -> Self {
        Self::new(Code::InvalidArgument, format!("{argument} {problem}")).with("argument", argument)
    }

    pub fn io(doing: impl fmt::Display, error: &std::io::Error) -> Self {
        let mut failure = Self::failed(format!("{doing}: {error}"));
        if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) {
            failure = failure.with("disk_full", true);
        }
        match error.raw_os_error() {
            Some(code) => failure.with("os_code", code),
            None => failure,
        }
    }

    pub fn changed_while_read(file: impl fmt::Debug) -> Self {
        Self::failed(format!("{file:?} changed while it was read"))
            .with("changed", true)
            .next("repeat the call once it is finished, or take a copy of it")
    }

    /// Whether work on many files can go on with the others.
    pub fn is_about_one_file(&self) -> bool {
        let has = |name| self.fields.contains_key(name);
        self.code == Code::Failed && (has("os_code") || has("changed")) && !has("disk_full")
    }

    pub fn next(mut self, next: impl Into<String>) -> Self {
        self.next = Some(next.into());
        self
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.fields.insert(name.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    /// For a limit that other calls have reached, and that will lift when they end.
    pub fn busy(reason: impl Into<String>) -> Self {
        Self::new(Code::LimitExceeded, reason).with("busy", true).next("repeat the call once other calls have ended")
    }

    pub fn disposition(&self) -> Disposition {
        if self.fields.contains_key("busy") { Disposition::Transient } else { self.code.disposition() }
    }

    /// Records whether the action reached the desktop, unless a step nearer to it already has. `None` is unknown.
    pub fn or_dispatched(mut self, dispatched: Option<bool>) -> Self {
        self.fields.entry("dispatched").or_insert(dispatched.into());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)?;
        self.next.as_ref().map_or(Ok(()), |next| write!(f, "\nNext: {next}"))
    }
}

impl std::error::Error for Error {}

/// Says what was being done when a system call failed.
pub trait IoContext<T> {
    fn doing(self, what: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> IoContext<T> for Result<T, E> {
    fn doing(self, what: impl fmt::Display) -> Result<T> {
        self.map_err(|error| Error::io(what, &error.into()))
    }
}
