//! What an action was seen to change.

use crate::{Handle, Window};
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

/// What was seen to happen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    pub changed: bool,
    pub opened: Vec<WindowName>,
    pub closed: Vec<WindowName>,
    pub foreground: Option<WindowName>,
}
