//! A top-level window, with the ways in which its app can misbehave.

use deskglove_model::window::Integrity;
use deskglove_model::{Handle, Rect, WindowKind};

/// What it takes to bring a window to the foreground, other than a click.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Activation {
    #[default]
    OnRequest,
    OnlyByForce,
    Never,
}

#[derive(Debug, Default)]
pub struct AppWindow {
    /// The world assigns the handle when the window opens.
    pub handle: Handle,
    pub title: String,
    pub pid: u32,
    pub kind: WindowKind,
    pub rect: Rect,
    pub owner: Option<Handle>,
    pub modal: bool,
    pub minimized: bool,
    pub maximized: bool,
    /// The id of the widget that gets the keys while this window is in the foreground.
    pub focus: Option<String>,

    /// The system drops all input for a window whose level is above medium.
    pub integrity: Integrity,
    pub activation: Activation,
    /// The app handles no input and answers no question.
    pub frozen: bool,
    /// The app loses each of these characters when it is typed.
    pub dropped_characters: &'static str,
    /// The app's tree reports that controls may be missing.
    pub incomplete_tree: bool,
    /// The app has no accessibility support at all.
    pub no_tree: bool,
    /// The compositor does not tell where the window is.
    pub position_unknown: bool,
}

impl AppWindow {
    pub fn new(title: &str, pid: u32, rect: Rect) -> Self {
        Self { title: title.into(), pid, rect, ..Self::default() }
    }

    pub fn takes_input(&self) -> bool {
        !self.frozen && self.integrity <= Integrity::Medium
    }
}
