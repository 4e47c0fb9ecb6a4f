//! Joins a compositor's windows with what their apps say: which are modal, and which menus are open.

use super::source::Listing;
use crate::linux::atspi::{AppWindows, TopLevel};
use crate::linux::process;
use deskglove_model::{Handle, Window, WindowKind, text};
use std::hash::{DefaultHasher, Hash, Hasher};

const MAX_TITLE_CHARS: usize = 512;
/// A shadow makes an app's window this much larger than the compositor's, at most.
const SHADOW_SLACK: u32 = 128;

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Makes a handle from a value that is never the same for two windows.
pub fn handle_for(identity: impl Hash) -> Handle {
    (hash_of(identity) >> 11).max(1)
}

pub fn window(handle: Handle, title: &str, class: &str, pid: Option<u32>) -> Window {
    Window {
        handle,
        group_root: handle,
        title: text::prefix(title, MAX_TITLE_CHARS).into(),
        class: text::prefix(class, MAX_TITLE_CHARS).into(),
        pid,
        process: pid.and_then(process::name_of).unwrap_or_default(),
        enabled: true,
        ..Window::default()
    }
}

/// Pairs each of `windows` with the app's own account of it. `size_of` is in the app's units. Windows that cannot be
/// told apart get none.
pub fn pair<'a>(
    windows: &[Window],
    apps_windows: &'a [AppWindows],
    size_of: impl Fn(&Window) -> Option<(i32, i32)>,
) -> Vec<Option<(u32, &'a TopLevel)>> {
    let mut fits = Vec::new();
    for (position, window) in windows.iter().enumerate() {
        for app_windows in apps_windows.iter().filter(|app_windows| window.pid.is_none_or(|pid| pid == app_windows.pid))
        {
            for own in &app_windows.windows {
                let misfit = |(width, height): (i32, i32)| {
                    width.abs_diff(own.extents.width()).max(height.abs_diff(own.extents.height()))
                };
                let (misfit, titled) =
                    (size_of(window).map(misfit), !window.title.is_empty() && own.title.starts_with(&window.title));
                if titled || misfit.is_some_and(|misfit| misfit <= SHADOW_SLACK) {
                    let rank = (own.title != window.title, !titled, misfit, own.active != window.foreground);
                    fits.push((rank, position, app_windows.pid, own));
                }
            }
        }
    }
    fits.sort_by_key(|(rank, ..)| *rank);
    let mut pairs: Vec<Option<(u32, &TopLevel)>> = vec![None; windows.len()];
    while let Some((&(rank, position, pid, own), rest)) = fits.split_first() {
        let rivals = |(_, other_position, _, other): &(_, usize, u32, &TopLevel)| {
            *other_position == position || other.id == own.id
        };
        if !rest.iter().any(|fit| fit.0 == rank && rivals(fit)) {
            pairs[position] = Some((pid, own));
        }
        fits.retain(|fit| !rivals(fit));
    }
    pairs
}

pub fn adopt(window: &mut Window, own: &TopLevel) {
    window.modal |= own.modal;
    if own.is_dialog || own.modal {
        window.kind = WindowKind::Dialog;
    }
}

impl Listing {
    /// Guesses the owner of each dialog, since neither apps nor the compositor tell it. The guess is the topmost window
    /// of the same app that is older.
    pub fn imply_owners(&mut self, age_of: impl Fn(usize) -> u64) {
        for position in 0..self.windows.len() {
            let dialog = &self.windows[position];
            if dialog.kind == WindowKind::Dialog && dialog.owner.is_none() {
                let can_own = |(other, window): &(usize, &Window)| {
                    window.same_process(dialog)
                        && age_of(*other) > age_of(position)
                        && (window.modal || window.kind == WindowKind::Normal)
                };
                self.windows[position].owner =
                    self.windows.iter().enumerate().find(can_own).map(|(_, owner)| owner.handle);
            }
        }
    }

    /// Adds the apps' open menus. Each is owned by its app's window with the keyboard, or else by its topmost one.
    pub fn add_popups(&mut self, apps_windows: &[AppWindows]) {
        let mut popups = Vec::new();
        for app_windows in apps_windows {
            let own = || {
                self.windows
                    .iter()
                    .filter(|window| window.pid == Some(app_windows.pid) && !window.minimized && !window.is_transient())
            };
            let Some(host) = own().find(|window| window.foreground).or(own().next()) else { continue };
            // X11 lists the menus of its windows itself.
            if host.app_space.is_some_and(|space| space.is_x11) {
                continue;
            }
            for popup in &app_windows.popups {
                let (position_unknown, extents) = (host.position_unknown || !popup.is_placed, popup.extents);
                let app_space =
                    host.app_space.map(|space| if position_unknown { space.at_origin(extents) } else { space });
                let rect = app_space.map_or(extents, |space| space.to_screen(extents));
                self.menu_holds_input |= popup.holds_input;
                popups.push(Window {
                    kind: WindowKind::Popup,
                    rect,
                    content: rect,
                    position_unknown,
                    app_space,
                    owner: Some(host.handle),
                    ..window(handle_for(&popup.id), "", &host.class, host.pid)
                });
            }
        }
        self.windows.splice(0..0, popups);
    }
}
