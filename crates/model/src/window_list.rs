//! The windows of a desktop, and how they relate to each other.

use crate::window::WindowRef;
use crate::{Advice, Code, Error, Handle, Result, Window, WindowKind};
use serde::{Deserialize, Serialize};

const MAX_OWNER_LINKS: usize = 8;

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

    pub fn tooltips_of<'a>(&'a self, host: &'a Window) -> impl Iterator<Item = &'a Window> {
        // An icon is too small for its tooltip to lie over it.
        let is_icons = |tip: &Window| host.is_tray_icon() && tip.owner == Some(host.handle);
        let is_over_it =
            move |tip: &&Window| tip.same_process(host) && (tip.rect.intersect(&host.rect).is_some() || is_icons(tip));
        self.iter()
            .filter(|window| window.kind == WindowKind::Tooltip && window.handle != host.handle)
            .filter(is_over_it)
    }

    /// The topmost modal dialog that keeps input from `target`.
    pub fn blocker(&self, target: &Window) -> Option<&Window> {
        // A dialog goes out of sight together with its window, and comes back with it.
        let is_in_play = |dialog: &Window| !dialog.minimized || target.minimized;
        self.iter().filter(|dialog| dialog.modal && is_in_play(dialog) && !dialog.is_transient()).find(|dialog| {
            let owned_by_target = self.owners(dialog).any(|owner| owner.handle == target.handle);
            // Of two modal dialogs, the newer one lies on top.
            let is_above = || {
                self.iter().take_while(|other| other.handle != target.handle).any(|other| other.handle == dialog.handle)
            };
            let app_wide = dialog.owner.is_none() && dialog.same_process(target) && (!target.modal || is_above());
            !self.belongs_to(target, dialog) && (owned_by_target || (app_wide && !target.is_transient()))
        })
    }

    pub fn matching(&self, wanted: WindowRef) -> impl Iterator<Item = &Window> {
        self.listed().filter(move |window| match wanted {
            WindowRef::Handle(handle) => window.handle == handle,
            WindowRef::Pid(pid) => window.pid == Some(pid) && !window.is_transient() && !window.is_tray_icon(),
        })
    }

    /// Finds the one window that `wanted` names. A pid stands for its process's only main window.
    pub fn resolve(&self, wanted: WindowRef) -> Result<&Window> {
        let is_main = |window: &&Window| matches!(wanted, WindowRef::Handle(_)) || window.group_root == window.handle;
        match self.matching(wanted).filter(is_main).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => Err(self.missing(wanted)),
            ref several => Err(Error::new(Code::AmbiguousTarget, format!("that pid has {} windows", several.len()))
                .with_handles(several.iter().map(|window| window.handle).collect::<Vec<_>>())
                .next(Advice::ChooseOneWindow)),
        }
    }

    /// The error for when nothing matches `wanted`. A pid never stands for a tray icon, so the error points to that.
    pub fn missing(&self, wanted: WindowRef) -> Error {
        let is_its_icon = |icon: &&Window| icon.is_tray_icon() && icon.pid.map(WindowRef::Pid) == Some(wanted);
        let error = no_window(wanted);
        let Some(icon) = self.iter().find(is_its_icon) else { return error };
        Error { reason: format!("{}, only a tray icon", error.reason), ..error }
            .with_act_on(icon.handle)
            .next(format!("name the icon by its handle, {}", icon.handle))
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
