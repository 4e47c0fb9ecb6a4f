//! What each way of learning about windows offers, and what it draws on.

use super::xwayland::Xwayland;
use crate::FocusToken;
use crate::linux::atspi::WindowLister;
use crate::linux::wayland::compositor::Compositor;
use deskglove_model::health::Check;
use deskglove_model::protocol::act::Arrangement;
use deskglove_model::{Point, Result, Window};
use std::sync::Arc;

/// The windows at one moment, and what a `WindowList` has no room for.
#[derive(Default)]
pub struct Listing {
    /// The topmost window comes first.
    pub windows: Vec<Window>,
    pub menu_holds_input: bool,
}

/// One way of learning about windows.
pub trait Source: Send + Sync {
    fn listing(&self) -> Result<Listing>;
    fn at(&self, point: Point) -> Result<Option<Window>>;
    fn arrange(&self, window: &Window, arrangement: Arrangement) -> Result<()>;
    fn focus_token(&self) -> Result<FocusToken>;
    /// Counts the windows of a process that the compositor shows, or returns `None` if it does not tell.
    fn count_of(&self, pid: u32) -> Result<Option<usize>>;
    /// Returns the same window as X11 knows it, if it is one of Xwayland's.
    fn in_x11(&self, window: &Window) -> Option<Window>;
    fn diagnose(&self) -> Check;
}

/// What every source draws on.
pub struct Connections {
    pub compositor: Arc<Compositor>,
    pub window_lister: WindowLister,
    pub xwayland: Xwayland,
}
