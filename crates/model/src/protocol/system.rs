//! Requests about the desktop as a whole, and its programs.

pub use crate::session::Session;
use crate::{Handle, Rect, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Serialize, Deserialize)]
pub struct Status;

#[derive(Debug, Serialize, Deserialize)]
pub enum DesktopStatus {
    Ready {
        session: Session,
        screen: Rect,
        displays: Vec<Rect>,
        unix_ms: i64,
    },
    /// The display could not be opened, for the reason given. Commands and files still work.
    NoDisplay(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Diagnose;

/// Where, with which added variables, and with which rights a program runs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Surroundings {
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    pub admin: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub path: String,
    pub args: Vec<String>,
    pub surroundings: Surroundings,
    pub wait_window_ms: u64,
    /// Whether to make a Chromium browser or an Electron app serve its DevTools protocol.
    #[serde(default)]
    pub inspect: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    pub job_id: String,
    pub window: Option<(Window, FoundBy)>,
    pub opens_a_document: bool,
    /// The errors that its pages have had so far.
    pub page_errors: Vec<String>,
    /// If no window has shown, the end of what the program has printed.
    pub output: String,
    pub elapsed_ms: u64,
    /// Why `inspect` had no effect, if it had none.
    #[serde(default)]
    pub not_inspectable: Option<String>,
}

/// Asks for the SHA-256 of the agent's own program.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fingerprint;

#[derive(Debug, Serialize, Deserialize)]
pub struct ListApps {
    /// Lists only the apps whose id, or whose name in any language, contains this text.
    pub query: Option<String>,
    pub language: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct App {
    pub id: String,
    pub name: String,
    pub description: Option<String>,
    /// The path by which to launch the app. It cannot be mistaken for the name of a program.
    pub launch_path: String,
    pub command: Vec<String>,
    pub pids: Vec<u32>,
    /// The class that the app gives its windows, if it declares one.
    pub window_class: Option<String>,
    pub windows: Vec<Handle>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Apps {
    pub apps: Vec<App>,
    /// Describes each source of apps that could not be read.
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListProcesses;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: u32,
    pub name: String,
    pub command: String,
    pub memory_bytes: u64,
    pub cpu_ms: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Kill {
    pub pid: u32,
    pub force: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Killed {
    pub name: String,
    pub ended: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GetClipboard;

/// The reply says whether the clipboard reads back as it was set.
#[derive(Debug, Serialize, Deserialize)]
pub struct SetClipboard {
    pub text: String,
    pub secret: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Notify {
    pub title: String,
    pub message: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Fetch {
    pub url: String,
    /// An encoding to use in place of the charset that the response states.
    pub encoding: Option<crate::encoding::Encoding>,
    pub timeout_ms: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Fetched {
    /// The URL at which any redirects ended.
    pub url: String,
    pub status: u16,
    pub content_type: Option<String>,
    pub text: String,
    /// Why the text may not be what was sent.
    pub fault: Option<String>,
    pub incomplete: Option<String>,
}
