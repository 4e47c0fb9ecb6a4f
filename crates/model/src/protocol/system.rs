//! Requests about the desktop as a whole, and its programs.

use crate::{Rect, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    pub locked: bool,
    /// An elevation prompt has the screen. Only Windows has one.
    pub secure_desktop: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status;

#[derive(Debug, Serialize, Deserialize)]
pub struct DesktopStatus {
    pub session: Session,
    pub screen: Rect,
    pub displays: Vec<Rect>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Diagnose;

/// Where, and with which added variables, a program runs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Surroundings {
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub path: String,
    pub args: Vec<String>,
    pub surroundings: Surroundings,
    pub wait_window_ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FoundBy {
    /// The window's process descends from the launched one.
    Ancestry,
    /// The launcher handed over to another process, which opened a window.
    NewWindow,
    /// The launcher handed over to a window that was already open.
    ReusedWindow,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Launched {
    pub pid: u32,
    pub window: Option<(Window, FoundBy)>,
    pub elapsed_ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Shell {
    Sh,
    Bash,
    Powershell,
    Cmd,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Exec {
    pub command: String,
    pub shell: Option<Shell>,
    pub surroundings: Surroundings,
    pub timeout_ms: u64,
    /// For both streams together.
    pub max_chars: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Output {
    pub text: String,
    pub total_bytes: u64,
    pub truncated: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Executed {
    /// `None` when it timed out.
    pub exit_code: Option<i32>,
    pub stdout: Output,
    pub stderr: Output,
    pub elapsed_ms: u64,
}
