//! What an action was seen to change.

use crate::{Exit, Handle, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WindowName {
    pub handle: Handle,
    pub title: String,
}

impl From<&Window> for WindowName {
    fn from(window: &Window) -> Self {
        Self { handle: window.handle, title: window.title.clone() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exited {
    pub pid: u32,
    #[serde(flatten)]
    pub exit: Exit,
}

/// What was seen to happen.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    pub changed: bool,
    pub opened: Vec<WindowName>,
    pub closed: Vec<WindowName>,
    pub foreground: Option<WindowName>,
    /// The end of what a launched app wrote to its standard error during the action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The first report of an exception that the app has printed since the action before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceback: Option<String>,
    /// The window's process has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exited: Option<Exited>,
    /// What the pages of a browser that was launched with `inspect` have thrown, or failed to load, since the action
    /// before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub page_errors: Vec<String>,
}

impl Effect {
    /// How the app ended, if it crashed.
    pub fn crash(&self) -> Option<&Exit> {
        self.exited.as_ref().map(|exited| &exited.exit).filter(|exit| exit.crashed)
    }
}
