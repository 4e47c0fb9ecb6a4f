//! Requests that change a desktop. Each is checked, done and read back in one round trip.

use super::observe::{ControlRef, FrameId, Observed, Ocr, ScreenshotSpec, TreeSpec};
use super::wait::{Wait, Waited};
pub use crate::effect::{Effect, Exited, WindowName};
use crate::keys::{Chord, Modifier};
use crate::window::WindowRef;
use crate::{Control, ControlAction, Handle, Point, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Target {
    /// Unchecked input, at a screen point or wherever the keyboard is.
    Raw(Option<Point>),
    Window(WindowRef),
    Control(ControlRef),
    /// A screen point picked from a screenshot.
    Pixel {
        frame: FrameId,
        point: Point,
    },
}

impl Target {
    pub fn window(&self) -> Option<WindowRef> {
        match self {
            Self::Window(window) => Some(*window),
            Self::Control(control) => Some(control.window()),
            Self::Raw(_) | Self::Pixel { .. } => None,
        }
    }

    /// The target's point on the screen, if it is named by one.
    pub fn point(&self) -> Option<Point> {
        match *self {
            Self::Raw(point) => point,
            Self::Pixel { point, .. } => Some(point),
            Self::Window(_) | Self::Control(_) => None,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Button {
    #[default]
    Left,
    Right,
    Middle,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Action {
    Click {
        button: Button,
        count: u8,
        modifiers: Vec<Modifier>,
    },
    Move,
    Drag {
        to: Target,
        button: Button,
        modifiers: Vec<Modifier>,
        duration_ms: u64,
    },
    /// Wheel notches; positive is right and down.
    Scroll {
        delta_x: i32,
        delta_y: i32,
    },
    Type {
        text: String,
        clear: bool,
        secret: bool,
    },
    Keys(Vec<Chord>),
    SetValue {
        value: String,
        secret: bool,
    },
    /// With `None`, the control's only action is invoked.
    Invoke(Option<ControlAction>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Act {
    pub target: Target,
    pub action: Action,
    pub activate: bool,
    /// How long a selector may take to find one usable match.
    pub timeout_ms: u64,
    pub settle_ms: Option<u64>,
    pub expect: Option<Wait>,
    pub screenshot: Option<ScreenshotSpec>,
    pub tree: Option<TreeSpec>,
    pub ocr: Ocr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Accessibility,
    Mouse,
    Keyboard,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Acted {
    /// The window that received the action.
    pub window: Option<Window>,
    pub point: Option<Point>,
    /// Where a drag ended.
    pub drop_point: Option<Point>,
    /// The control as it was read back, or as it was found if it is gone.
    pub control: Option<Control>,
    pub method: Method,
    pub performed: Option<ControlAction>,
    pub effect: Effect,
    pub verified: Option<bool>,
    /// The value that was predicted, where the control shows another.
    pub expected: Option<String>,
    /// Whether some of the action's text or keys went to a password control.
    pub reached_a_password: bool,
    pub expect: Option<Waited>,
    pub after: Option<Observed>,
    /// Says what could not be learnt after the action ran.
    pub warning: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arrangement {
    Activate,
    Minimize,
    Maximize,
    Restore,
    Close,
    /// Moves or resizes the window. An absent value stays as it is.
    Place {
        x: Option<i32>,
        y: Option<i32>,
        width: Option<i32>,
        height: Option<i32>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Arrange {
    pub handle: Handle,
    pub arrangement: Arrangement,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Arranged {
    /// The window as it is afterwards, or `None` if it has closed.
    pub window: Option<Window>,
    pub effect: Effect,
    pub verified: bool,
}
