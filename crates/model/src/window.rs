//! Top-level windows, and the groups that their owner chains form.

use crate::text::quoted;
use crate::{Advice, Code, Error, Point, Rect, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Names a window. A handle is below 2^53, so that JSON keeps it exact, and is never valid for a later window.
pub type Handle = u64;

const MAX_OWNER_LINKS: usize = 8;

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

    pub fn same_process(&self, other: &Window) -> bool {
        self.pid.is_some() && self.pid == other.pid
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WindowRef {
    Handle(Handle),
    Pid(u32),
}

/// The windows of a desktop at one moment, topmost first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct WindowList(Vec<Window>);

impl WindowList {
    /// Works out each window's `group_root`.
    pub fn new(windows: Vec<Window>) -> Self {
        let mut list = Self(windows);
        let root_of = |window| list.owners(window).take_while(|owner| owner.same_process(window)).last();
        let roots: Vec<_> = list.iter().map(|window| root_of(window).unwrap_or(window).handle).collect();
        list.0.iter_mut().zip(roots).for_each(|(window, root)| window.group_root = root);
        list
    }

    /// Disables the windows behind a modal dialog, for systems that do not record this themselves.
    pub fn disabling_blocked(mut self) -> Self {
        let blocked: Vec<_> = self.iter().map(|window| self.blocker(window).is_some()).collect();
        self.0.iter_mut().zip(blocked).for_each(|(window, blocked)| window.enabled = !blocked);
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = &Window> {
        self.0.iter()
    }

    /// All windows except tooltips, which come and go with the pointer.
    pub fn listed(&self) -> impl Iterator<Item = &Window> {
        self.iter().filter(|window| window.kind != WindowKind::Tooltip)
    }

    pub fn get(&self, handle: Handle) -> Option<&Window> {
        self.iter().find(|window| window.handle == handle)
    }

    pub fn foreground(&self) -> Option<&Window> {
        self.iter().find(|window| window.foreground)
    }

    fn owners<'a>(&'a self, window: &'a Window) -> impl Iterator<Item = &'a Window> {
        std::iter::successors(Some(window), |window| self.get(window.owner?)).skip(1).take(MAX_OWNER_LINKS)
    }

    /// Whether `window` is `target` or one of its own windows.
    pub fn belongs_to(&self, window: &Window, target: &Window) -> bool {
        window.handle == target.handle
            || (window.same_process(target) && self.owners(window).any(|owner| owner.handle == target.handle))
    }

    /// The window that a popup hangs from, or else `window` itself.
    pub fn host_of<'a>(&'a self, window: &'a Window) -> &'a Window {
        std::iter::once(window).chain(self.owners(window)).find(|host| !host.is_transient()).unwrap_or(window)
    }

    pub fn popups_of<'a>(&'a self, host: &'a Window) -> impl Iterator<Item = &'a Window> {
        let popups = self.iter().filter(|window| window.kind == WindowKind::Popup && window.handle != host.handle);
        popups.filter(|popup| self.host_of(popup).handle == host.handle)
    }

    /// The topmost modal dialog that keeps input from `target`.
    pub fn blocker(&self, target: &Window) -> Option<&Window> {
        self.iter().filter(|dialog| dialog.modal && !dialog.minimized && !dialog.is_transient()).find(|dialog| {
            let owned_by_target = self.owners(dialog).any(|owner| owner.handle == target.handle);
            let app_wide = dialog.owner.is_none() && dialog.same_process(target) && !target.modal;
            !self.belongs_to(target, dialog) && (owned_by_target || (app_wide && !target.is_transient()))
        })
    }

    pub fn matching(&self, wanted: WindowRef) -> impl Iterator<Item = &Window> {
        self.listed().filter(move |window| match wanted {
            WindowRef::Handle(handle) => window.handle == handle,
            WindowRef::Pid(pid) => window.pid == Some(pid) && !window.is_transient(),
        })
    }

    /// Finds the one window that `wanted` names. A pid stands for its process's only main window.
    pub fn resolve(&self, wanted: WindowRef) -> Result<&Window> {
        let is_main = |window: &&Window| matches!(wanted, WindowRef::Handle(_)) || window.group_root == window.handle;
        match self.matching(wanted).filter(is_main).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => Err(no_window(wanted)),
            ref several => Err(Error::new(Code::AmbiguousTarget, format!("that pid has {} windows", several.len()))
                .with_handles(several.iter().map(|window| window.handle).collect::<Vec<_>>())
                .next(Advice::ChooseOneWindow)),
        }
    }
}

pub fn no_window(wanted: WindowRef) -> Error {
    match wanted {
        WindowRef::Handle(handle) => {
            Error::new(Code::NoWindow, format!("no window has handle {handle}")).with_handle(handle)
        }
        WindowRef::Pid(pid) => Error::new(Code::NoWindow, format!("process {pid} has no window")).with_pid(pid),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(handle: Handle, pid: u32, owner: Option<Handle>, modal: bool) -> Window {
        Window { handle, pid: Some(pid), owner, modal, ..Window::default() }
    }

    #[test]
    fn the_topmost_dialog_blocks_its_whole_owner_chain() {
        let windows = vec![
            window(3, 7, Some(2), true),
            window(2, 7, Some(1), true),
            window(1, 7, None, false),
            window(9, 8, None, false),
        ];
        let list = WindowList::new(windows).disabling_blocked();
        let seen: Vec<_> = list.iter().map(|window| (window.enabled, window.group_root)).collect();
        assert_eq!(seen, [(true, 1), (false, 1), (false, 1), (true, 9)]);
        assert_eq!(list.blocker(list.get(1).unwrap()).unwrap().handle, 3);
        assert_eq!(list.resolve(WindowRef::Pid(7)).unwrap().handle, 1);
    }

    #[test]
    fn a_group_ends_at_another_process_and_survives_a_cycle() {
        let list = WindowList::new(vec![
            window(1, 7, Some(2), false),
            window(2, 7, Some(1), false),
            window(3, 8, Some(1), false),
        ]);
        assert_eq!(list.get(3).unwrap().group_root, 3);
        assert!(!list.belongs_to(list.get(3).unwrap(), list.get(1).unwrap()));
    }
}
