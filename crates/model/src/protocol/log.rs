//! What logging adds to the messages between deskglove's processes.

use serde::{Deserialize, Serialize};

/// Travels with each request, so that the process which serves it logs under the same call and the same filter.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    /// The id of the tool call that led to the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The name of the desktop that the call is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vm: Option<String>,
    /// The server's `DESKGLOVE_LOG`, if it is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

/// Which of deskglove's processes wrote a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Server,
    Keeper,
    Service,
    Agent,
}

/// One line of a log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    /// Microseconds since the start of 1970.
    pub unix_us: i64,
    pub level: Level,
    pub role: Role,
    pub pid: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vm: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The module that wrote the line.
    pub target: String,
    pub message: String,
}
