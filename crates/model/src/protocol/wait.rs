//! Conditions to wait for.

use super::act::WindowName;
use super::observe::{ControlRef, FrameId};
use crate::control::State;
use crate::selector::Selector;
use crate::window::WindowRef;
use crate::{ControlType, Handle, Rect, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum WindowTest {
    Exists,
    Gone,
    Foreground,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum ControlTest {
    Exists,
    Gone,
    Matches { enabled: Option<bool>, value: Option<String>, state: State },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Subject {
    Control(ControlRef),
    /// In the window that the action went to.
    InTarget(Selector),
}

/// In an action's `expect`, an absent window is the one that the action went to.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Condition {
    Process {
        name: String,
        running: bool,
    },
    FileExists {
        path: String,
    },
    Window {
        window: Option<WindowRef>,
        test: WindowTest,
    },
    /// Those whose title has `part`, in any case. Here an absent window stands for all of them.
    Titled {
        window: Option<WindowRef>,
        part: String,
        test: WindowTest,
    },
    /// Any window that was not there before the action.
    WindowOpened,
    Control {
        subject: Subject,
        test: ControlTest,
    },
    ScreenStill {
        window: Option<WindowRef>,
        duration_ms: u64,
    },
    ScreenChanged {
        window: Option<WindowRef>,
        since: Option<FrameId>,
    },
    Sleep {
        duration_ms: u64,
    },
}

impl Condition {
    /// Whether it looks beyond the user interface.
    pub fn reads_the_system(&self) -> bool {
        matches!(self, Self::Process { .. } | Self::FileExists { .. })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wait {
    pub condition: Condition,
    /// 0 looks once.
    pub timeout_ms: u64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Waited {
    pub satisfied: bool,
    pub elapsed_ms: u64,
    pub last: LastLook,
}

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
    /// How long the screen had not changed.
    Stillness { still_ms: u64 },
    /// The part of the screen that was watched for a change.
    Area { rect: Rect },
    /// For a process.
    Processes { pids: Vec<u32> },
    /// For a file.
    File { resolved: String },
    /// A sleep on a VM's console, which shows as null.
    Nothing,
    // Any object would be read as this variant, so it comes last.
    /// A sleep gives an empty object, or null on a VM's console.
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
    pub enabled: bool,
    pub value: Option<String>,
    pub state: State,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_last_look_is_read_and_written_as_the_same_json() {
        for json in [
            r#"{"status":"unique","control_type":"Edit","name":"a","enabled":true,"value":null,"state":{}}"#,
            r#"{"status":"hidden","control_type":"List","name":"","enabled":false,"value":"b","state":{"selected":true}}"#,
            r#"{"status":"multiple","matches":2}"#,
            r#"{"status":"not_found","near_misses":[]}"#,
            r#"{"status":"not_found","reason":"a"}"#,
            r#"{"status":"incomplete","reason":"a"}"#,
            r#"{"windows":[],"foreground":null}"#,
            r#"{"windows":[],"foreground":7,"titles":["a"]}"#,
            r#"{"opened":[{"handle":7,"title":"a"}]}"#,
            r#"{"still_ms":5}"#,
            r#"{"rect":{"left":0,"top":0,"right":1,"bottom":1}}"#,
            r#"{"pids":[]}"#,
            r#"{"resolved":"/a"}"#,
            "null",
            "{}",
        ] {
            assert_eq!(serde_json::to_string(&serde_json::from_str::<LastLook>(json).unwrap()).unwrap(), json);
        }
    }
}
