//! The one error type, from the platform up to the client.

mod advice;
mod checks;
mod code;
mod details;

pub use advice::Advice;
pub use checks::{ActionCheck, Checks};
pub use code::{Code, Disposition};
pub use details::{Cover, Details, Dispatched};

use serde::{Deserialize, Serialize};
use std::fmt;
use std::io::ErrorKind;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub code: Code,
    /// One sentence for the caller. It may quote an app, so it is never logged.
    pub reason: String,
    /// Without advice of its own, an error gets the usual advice for its code.
    pub next: Option<Advice>,
    // A released agent uses this name when it refuses to be replaced.
    #[serde(rename = "fields")]
    pub details: Box<Details>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

/// What went wrong underneath an error. It crosses from process to process, and holds no text, so it can be logged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The other side did not answer in time.
    Timeout,
    /// The other side closed the connection.
    EndOfStream,
    /// The other side sent something that cannot be read.
    BadMessage,
    /// The operating system refused a call. The details hold its `os_code`.
    System,
}

impl From<&std::io::Error> for Cause {
    fn from(error: &std::io::Error) -> Self {
        match error.kind() {
            // A socket's own timeout shows as `WouldBlock`.
            ErrorKind::TimedOut | ErrorKind::WouldBlock => Self::Timeout,
            ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => Self::EndOfStream,
            ErrorKind::InvalidData => Self::BadMessage,
            _ => Self::System,
        }
    }
}

impl Error {
    pub fn new(code: Code, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), next: None, details: Box::default(), cause: None }
    }

    pub fn failed(reason: impl Into<String>) -> Self {
        Self::new(Code::Failed, reason)
    }

    pub fn invalid(argument: &str, problem: impl fmt::Display) -> Self {
        Self::new(Code::InvalidArgument, format!("{argument} {problem}")).with_argument(argument)
    }

    pub fn io(doing: impl fmt::Display, error: &std::io::Error) -> Self {
        let mut failure = Self::failed(format!("{doing}: {error}")).because(error.into());
        let is_disk_full = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
        failure.details.disk_full = is_disk_full.then_some(true);
        failure.details.os_code = error.raw_os_error().map(i64::from);
        failure
    }

    pub fn changed_while_read(file: impl fmt::Debug) -> Self {
        Self::failed(format!("{file:?} changed while it was read"))
            .with_changed(true)
            .next("repeat the call once it is finished, or take a copy of it")
    }

    /// For a limit that other calls have reached, and that will lift when they end.
    pub fn busy(reason: impl Into<String>) -> Self {
        Self::new(Code::LimitExceeded, reason).with_busy(true).next("repeat the call once other calls have ended")
    }

    pub fn next(mut self, advice: impl Into<Advice>) -> Self {
        self.next = Some(advice.into());
        self
    }

    pub fn because(mut self, cause: Cause) -> Self {
        self.cause = Some(cause);
        self
    }

    /// Records whether the action reached the desktop, unless a step nearer to the desktop already has.
    pub fn or_dispatched(mut self, dispatched: Dispatched) -> Self {
        self.details.dispatched.get_or_insert(dispatched);
        self
    }

    /// Whether the action reached the desktop, or no one can tell.
    pub fn may_have_run(&self) -> bool {
        matches!(self.details.dispatched, Some(Dispatched::Yes | Dispatched::Unknown))
    }

    /// Whether work on many files can go on with the others.
    pub fn is_about_one_file(&self) -> bool {
        let Details { os_code, changed, disk_full, .. } = &*self.details;
        self.code == Code::Failed && (os_code.is_some() || changed.is_some()) && disk_full.is_none()
    }

    pub fn disposition(&self) -> Disposition {
        if self.details.busy.is_some() { Disposition::Transient } else { self.code.disposition() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.next {
            Some(Advice::Plain(words)) => write!(f, "{}\nNext: {words}", self.reason),
            _ => f.write_str(&self.reason),
        }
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
