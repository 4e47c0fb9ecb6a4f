//! Conditions to wait for.

use super::observe::{ControlRef, FrameId, Ocr};
use crate::control::State;
pub use crate::last_look::{ControlLook, ControlSummary, LastLook};
use crate::selector::Selector;
use crate::window::WindowRef;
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
    ProcessId {
        pid: u32,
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
    /// An icon in the tray whose title has `part`, in any case.
    TrayIcon {
        pid: Option<u32>,
        part: String,
    },
    /// Any window that was not there before the action.
    WindowOpened,
    Control {
        subject: Subject,
        test: ControlTest,
        ocr: Ocr,
    },
    /// A browser shows a page that has loaded, and whose title has `part`. After an action it must be a new page.
    PageLoaded {
        window: Option<WindowRef>,
        part: String,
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
    /// The window that it names, if any.
    pub fn window(&self) -> Option<WindowRef> {
        match self {
            Self::Control { subject: Subject::Control(control), .. } => Some(control.window()),
            Self::Window { window, .. }
            | Self::Titled { window, .. }
            | Self::PageLoaded { window, .. }
            | Self::ScreenStill { window, .. }
            | Self::ScreenChanged { window, .. } => *window,
            _ => None,
        }
    }

    /// Whether it looks beyond the user interface.
    pub fn reads_the_system(&self) -> bool {
        matches!(self, Self::Process { .. } | Self::ProcessId { .. } | Self::FileExists { .. })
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
            r#"{"page":"a","loading":false}"#,
            r#"{"page":null,"loading":true}"#,
            r#"{"still_ms":5}"#,
            r#"{"rect":{"left":0,"top":0,"right":1,"bottom":1}}"#,
            r#"{"pids":[]}"#,
            r#"{"resolved":"/a"}"#,
            "{}",
        ] {
            assert_eq!(serde_json::to_string(&serde_json::from_str::<LastLook>(json).unwrap()).unwrap(), json);
        }
    }
}
