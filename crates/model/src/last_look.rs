//! What a wait saw the last time that it looked.

use crate::control::{ShownSource, State};
use crate::effect::WindowName;
use crate::{ControlType, Handle, Rect, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a wait saw the last time that it looked. Its form depends on the kind of wait, and is told by its fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum LastLook {
    /// For a control, one of the five forms with a `status`.
    Control(ControlLook),
    /// For a window.
    Windows {
        /// The windows that match.
        windows: Vec<Window>,
        foreground: Option<Handle>,
        /// If no window has the wanted title, the titles that windows do have.
        #[serde(skip_serializing_if = "Option::is_none")]
        titles: Option<Vec<String>>,
    },
    /// For an `expect` of any new window.
    Opened { opened: Vec<WindowName> },
    /// For a page.
    Page {
        /// Its title, or null if the window shows no page.
        page: Option<String>,
        loading: bool,
    },
    /// How long the screen had not changed.
    Stillness { still_ms: u64 },
    /// The part of the screen that was watched for a change.
    Area { rect: Rect },
    /// For a process.
    Processes { pids: Vec<u32> },
    /// For a file.
    File { resolved: String },
    // Any object would be read as this variant, so it comes last.
    /// A sleep gives an empty object.
    Slept {},
}

impl LastLook {
    /// The topmost of the windows that matched.
    pub fn first_window(&self) -> Option<Handle> {
        match self {
            Self::Windows { windows, .. } => windows.first().map(|window| window.handle),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum ControlLook {
    Unique(ControlSummary),
    Hidden(ControlSummary),
    Multiple {
        matches: usize,
    },
    /// A search that matched nothing has near misses. A control or window that has gone has a reason instead.
    NotFound {
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        near_misses: Option<Vec<String>>,
    },
    /// It cannot be told whether the control is there.
    Incomplete {
        reason: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ControlSummary {
    pub control_type: ControlType,
    pub name: String,
    /// It is null for text that was recognised in pixels.
    pub enabled: Option<bool>,
    pub value: Option<String>,
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<ShownSource>,
}
