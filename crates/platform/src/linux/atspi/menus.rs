//! Finds an app's open menus by what it announces. No Wayland compositor lists them, and most hang deep in a tree.

use super::app::{App, Object};
use super::app_windows::Popup;
use super::place::{Basics, claims_to_show};
use atspi_common::Role;
use deskglove_model::Rect;
use futures_util::future::join_all;
use parking_lot::Mutex;
use std::collections::VecDeque;

const MAX_UNEXAMINED: usize = 64;
const MAX_OPEN: usize = 16;
const MAX_ITEMS: usize = 200;

#[derive(Default)]
pub struct Menus {
    unexamined: Mutex<VecDeque<Object>>,
    /// The open menus, oldest first. Each has a random number that tells this opening from the last.
    open: Mutex<Vec<(Object, u64)>>,
}

impl Menus {
    pub fn note_shown(&self, object: Object) {
        let mut unexamined = self.unexamined.lock();
        unexamined.truncate(MAX_UNEXAMINED - 1);
        unexamined.push_front(object);
    }

    /// Returns the app's open menus, topmost first.
    pub async fn open_in(app: &App) -> Vec<Popup> {
        let shown = std::mem::take(&mut *app.menus.unexamined.lock());
        let found = join_all(shown.into_iter().rev().map(|object| menu_of(app, object))).await;
        let candidates = {
            let mut open = app.menus.open.lock();
            for menu in found.into_iter().flatten() {
                if open.len() < MAX_OPEN && open.iter().all(|(known, _)| *known != menu) {
                    open.push((menu, fastrand::u64(..)));
                }
            }
            open.clone()
        };
        let places = join_all(candidates.iter().map(|(menu, _)| place_of(app, menu))).await;
        let mut popups: Vec<Popup> = Vec::new();
        for (candidate @ (_, opening), extents) in candidates.iter().zip(places) {
            // A menu and the entry that opens it may both claim its items, as in GTK 3, and count once.
            match extents.filter(|extents| popups.iter().all(|older| older.extents != *extents)) {
                Some(extents) => popups.push(Popup {
                    id: opening.to_string(),
                    extents,
                    is_placed: !app.quirks.misplaces_popups_on_wayland,
                    holds_input: true,
                }),
                None => app.menus.open.lock().retain(|known| known != candidate),
            }
        }
        popups.reverse();
        popups
    }
}

/// Returns the menu that has opened, if `shown` is a menu or an item of one.
async fn menu_of(app: &App, shown: Object) -> Option<Object> {
    if app.quirks.menus_are_popovers {
        return Basics::fetch(app, shown).await.filter(|node| node.is_popover(app.quirks)).map(|node| node.object);
    }
    let role = app.role(&shown).await;
    let parent = async || {
        let parent = app.parent(&shown).await?;
        Some((app.role(&parent).await, parent))
    };
    match role {
        Role::Menu | Role::MenuItem | Role::CheckMenuItem | Role::RadioMenuItem
            if app.quirks.menu_items_hang_under_opener =>
        {
            parent().await.filter(|(role, _)| *role == Role::Menu).map(|(_, parent)| parent)
        }
        Role::List if !app.quirks.combo_lists_open_unannounced => {
            (parent().await?.0 == Role::ComboBox).then_some(shown)
        }
        Role::PopupMenu | Role::Menu if !app.quirks.menus_open_unannounced => Some(shown),
        _ => None,
    }
}

/// Returns the menu's rectangle, or `None` once it has closed.
async fn place_of(app: &App, menu: &Object) -> Option<Rect> {
    let shown_at = async |object: &Object| {
        app.states(object).await.filter(|states| claims_to_show(app.quirks, *states))?;
        app.extents(object).await.filter(|extents| !extents.is_empty())
    };
    if !app.quirks.menu_items_hang_under_opener {
        return shown_at(menu).await;
    }
    // The menu has no node of its own, so its rectangle is that of all its items.
    let items = app.children(menu).await;
    join_all(items.iter().take(MAX_ITEMS).map(shown_at)).await.into_iter().flatten().reduce(|all, one| all.union(&one))
}
