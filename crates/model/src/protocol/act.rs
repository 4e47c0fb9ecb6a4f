//! Requests that change a desktop. Each is checked, done and read back in one round trip.

use super::observe::{ControlRef, FrameId, Observed, Ocr, ScreenshotSpec, TreeSpec};
use super::wait::{Wait, Waited};
pub use crate::effect::{Effect, Exited, WindowName};
use crate::keys::{Chord, Modifier};
use crate::selector::Selector;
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
    Back,
    Forward,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Action {
    Click {
        button: Button,
        count: u8,
        modifiers: Vec<Modifier>,
        /// How long the last press lasts.
        hold_ms: u64,
    },
    Move,
    Drag {
        /// The screen points that the pointer passes on its way.
        via: Vec<Point>,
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
    Keys {
        chords: Vec<Chord>,
        /// How long each is held down.
        hold_ms: u64,
    },
    SetValue {
        value: String,
        secret: bool,
    },
    /// With `None`, the control's only action is invoked.
    Invoke(Option<ControlAction>),
    /// Goes through the menus of a window, or through the context menu of a control, and invokes the last item.
    Menu {
        path: Vec<String>,
        action: Option<ControlAction>,
    },
    Fill(Form),
}

/// What to put into the fields of a window.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Form {
    /// Each field's name and value, in the order in which they are set.
    pub fields: Vec<(String, String)>,
    pub within: Option<Selector>,
    /// The name of the button to press afterwards.
    pub submit: Option<String>,
}

/// A field of a form, as it was read back at the end.
#[derive(Debug, Serialize, Deserialize)]
pub struct Filled {
    pub name: String,
    pub verified: Option<bool>,
    /// What the field shows, where that is not what was asked for.
    pub value: Option<String>,
    /// The field is known to show its text, so that is no password.
    pub is_shown: bool,
    pub warning: Option<String>,
}

/// How long a selector may take to find one usable match. Without a time of the caller's own, the wait also ends once
/// it can no longer help.
pub type Patience = Option<u64>;
pub const USUAL_PATIENCE_MS: u64 = 5000;

#[derive(Debug, Serialize, Deserialize)]
pub struct Act {
    pub target: Target,
    pub action: Action,
    pub activate: bool,
    pub timeout_ms: Patience,
    pub settle_ms: Option<u64>,
    pub expect: Option<Wait>,
    pub screenshot: Option<ScreenshotSpec>,
    pub tree: Option<TreeSpec>,
    /// The tree to read if the action opens a dialog, and `tree` asks for none.
    pub dialog_tree: Option<TreeSpec>,
    pub ocr: Ocr,
}

impl Act {
    /// A request that looks for its target once, and observes nothing.
    pub fn plain(target: Target, action: Action) -> Self {
        let (settle_ms, expect, screenshot, tree, dialog_tree, ocr) = Default::default();
        let (activate, timeout_ms) = (true, Some(0));
        Self { target, action, activate, timeout_ms, settle_ms, expect, screenshot, tree, dialog_tree, ocr }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    #[default]
    Accessibility,
    Mouse,
    Keyboard,
}

#[derive(Debug, Default, Serialize, Deserialize)]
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
    pub filled: Vec<Filled>,
    /// Whether a form's button was pressed, if one was named.
    pub submitted: Option<bool>,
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
