//! Top-level windows, and the groups that their owner chains form.

use crate::text::quoted;
use crate::{Point, Rect};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Names a window. A handle is below 2^53, so that JSON keeps it exact, and is never valid for a later window.
pub type Handle = u64;

/// A console has one window, which is its whole screen. No other window has so small a handle.
pub const CONSOLE: Handle = 1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WindowKind {
    #[default]
    Normal,
    Dialog,
    /// A menu or drop-down list, which the window manager does not manage.
    Popup,
    Tooltip,
    Splash,
    /// A panel or the desktop's background.
    Shell,
    /// An app's icon in a sandbox's tray. Its tree is one Button, which is named like the window, and its open menu.
    TrayIcon,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Integrity {
    Low,
    #[default]
    Medium,
    High,
    System,
}

/// Converts the positions that an app reports into the screen's, where the app cannot know its own place, as on
/// Wayland.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AppSpace {
    /// Screen pixels for each of the compositor's units.
    pub scale: f64,
    /// Where the app's (0, 0) lies on the screen.
    pub origin: Point,
    /// Whether the app runs under Xwayland, where it may count in larger units of its own.
    pub is_x11: bool,
}

impl AppSpace {
    fn scaled(&self, length: i32) -> i32 {
        (f64::from(length) * self.scale).round() as i32
    }

    pub fn to_screen(&self, rect: Rect) -> Rect {
        let [left, right] = [rect.left, rect.right].map(|x| self.scaled(x).saturating_add(self.origin.x));
        let [top, bottom] = [rect.top, rect.bottom].map(|y| self.scaled(y).saturating_add(self.origin.y));
        Rect { left, top, right, bottom }
    }

    /// The space for a window whose position is not known, in which its `extents` start at the screen's (0, 0).
    pub fn at_origin(self, extents: Rect) -> Self {
        Self { origin: Point::default(), ..self }.with_point_at_origin(Point { x: extents.left, y: extents.top })
    }

    /// The same space, shifted so that the app's `point` lands where its (0, 0) did.
    pub fn with_point_at_origin(self, point: Point) -> Self {
        let Point { x, y } = self.origin;
        Self {
            origin: Point { x: x.saturating_sub(self.scaled(point.x)), y: y.saturating_sub(self.scaled(point.y)) },
            ..self
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    pub handle: Handle,
    pub title: String,
    pub class: String,
    pub pid: Option<u32>,
    pub process: String,
    pub kind: WindowKind,
    /// The window's place on the screen, with its frame and without shadows.
    pub rect: Rect,
    /// The part of `rect` that the app draws.
    #[serde(skip)]
    pub content: Rect,
    /// The compositor tells neither where the window is nor what covers it. `rect` then starts at (0, 0) and has only its size.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub position_unknown: bool,
    #[serde(skip)]
    pub app_space: Option<AppSpace>,
    pub enabled: bool,
    pub foreground: bool,
    pub minimized: bool,
    /// It may count as minimized only because it lies on another workspace.
    #[serde(skip)]
    pub may_be_elsewhere: bool,
    pub maximized: bool,
    pub owner: Option<Handle>,
    pub modal: bool,
    pub group_root: Handle,
    pub integrity: Integrity,
}

impl Window {
    /// Converts a length in the units of the window's toolkit into screen pixels.
    pub fn pixels(&self, length: i32) -> i32 {
        self.app_space.map_or(length, |space| space.scaled(length))
    }

    pub fn describe(&self) -> String {
        let title = quoted(crate::text::prefix(&self.title, 80));
        format!("window {} {title} (class {}, process {})", self.handle, quoted(&self.class), quoted(&self.process))
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.kind, WindowKind::Popup | WindowKind::Tooltip)
    }

    pub fn is_tray_icon(&self) -> bool {
        self.kind == WindowKind::TrayIcon
    }

    pub fn same_process(&self, other: &Window) -> bool {
        self.pid.is_some() && self.pid == other.pid
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WindowRef {
    Handle(Handle),
    Pid(u32),
}
