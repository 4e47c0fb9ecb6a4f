//! Works out where a node is on the screen, whether it lies in a popup, and through which area it can be seen.

use super::app::App;
use super::place::{Basics, Place, Transform};
use super::{floating_menus, table};
use crate::View;
use atspi_common::{Role, State};
use deskglove_model::control::toolkits::Quirks;
use deskglove_model::{Point, Rect, Window};
use futures_util::FutureExt;

const MAX_MENU_BAR_HEIGHT: i32 = 100;
const MAX_SHADOW: i32 = 16;
const MAX_GAP: u32 = 6;

/// Whether `rect` is the content of a popup, which may have a shadow around that.
fn fills(rect: Rect, popup: Rect) -> bool {
    let edges =
        [(rect.left, popup.left), (rect.top, popup.top), (popup.right, rect.right), (popup.bottom, rect.bottom)];
    edges.into_iter().all(|(inner, outer)| (-1..=MAX_SHADOW).contains(&inner.saturating_sub(outer)))
}

/// Whether `popup` starts at the corner of `opener`, just below it or just above.
fn drops_from(popup: Rect, opener: Rect) -> bool {
    let meet = |one: i32, other: i32| one.abs_diff(other) <= MAX_GAP;
    meet(popup.left, opener.left) && (meet(popup.top, opener.bottom) || meet(popup.bottom, opener.top))
}

impl Place {
    /// Fills in the position of `node`, whose place this is. Until then it holds what it has inherited from `parent`.
    pub async fn locate(&mut self, app: &App, node: &Basics, parent: &Place, view: &View) {
        let (quirks, states, extents) = (app.quirks, node.states, node.extents.filter(|extents| !extents.is_empty()));
        match node.role {
            Role::Table | Role::TreeTable | Role::Tree if quirks.headers_lie_over_rows => {
                self.rows_top = table::header_bottom(app, &node.object).await;
            }
            Role::TableCell => {
                let rows = self.rows_top.map(|top| self.transform.apply(Rect::at(0, top, 0, 0)).top);
                self.viewport.top = self.viewport.top.max(rows.unwrap_or(i32::MIN));
            }
            _ => {}
        }
        self.open_menu = None;
        match (parent.open_menu, extents) {
            (Some((menu, transform)), _) => (self.in_popup, self.viewport, self.transform) = (true, menu, transform),
            (None, Some(extents)) => self.correct_position(quirks, node, extents, view),
            (None, None) => {}
        }
        if quirks.list_items_misplace_themselves
            && (parent.role, node.role) == (Role::List, Role::ListItem)
            && let Some((list, extents)) = parent.rect.zip(extents)
            && let Some(within) = app.extents_in_parent(&node.object).await
        {
            let within = Transform { shift: Point { x: list.left, y: list.top }, ..self.transform }.apply(within);
            self.transform = self.transform.centering(extents, within);
        }
        let is_open = quirks.items_count_from_opener && node.role == Role::Menu && states.has(State::Selected);
        if let Some(opener) = extents.filter(|_| is_open).map(|extents| self.transform.apply(extents)) {
            self.open_menu = floating_menus::place_of(app, &node.object, opener, view).boxed().await.map(|menu| {
                let shift = Point { x: menu.left.saturating_sub(opener.left), y: menu.top.saturating_sub(opener.top) };
                (menu, Transform { shift, ..self.transform })
            });
        }
        self.rect = extents.map(|extents| self.transform.apply(extents));
        if quirks.rows_have_role_of_renderer && extents.is_none() && matches!(parent.role, Role::List | Role::Table) {
            self.rect = table::estimated_place(app, &node.object, parent.rect).boxed().await;
        }
        let drops = |rect: Rect| view.popups.iter().any(|popup| drops_from(popup.rect, rect));
        self.drops_a_popup = node.role == Role::ComboBox && !self.in_popup && self.rect.is_some_and(drops);
        self.clip_children(quirks, node);
    }

    fn clip_children(&mut self, quirks: &Quirks, node: &Basics) {
        let clips = match node.role {
            Role::ScrollPane | Role::Viewport | Role::DocumentWeb | Role::DocumentSpreadsheet => true,
            Role::Table | Role::TreeTable | Role::Tree | Role::List => !self.in_page,
            Role::Filler | Role::Panel => quirks.scroll_areas_have_no_role,
            _ => false,
        };
        self.inner_viewport = match self.rect.filter(|_| clips) {
            Some(rect) => rect.intersect(&self.viewport).unwrap_or_default(),
            None => self.viewport,
        };
    }

    /// Corrects the transform for `node`, and notes whether it lies in a popup. At this point, `self.rect` is still the
    /// parent's.
    fn correct_position(&mut self, quirks: &Quirks, node: &Basics, extents: Rect, view: &View) {
        let rect = self.transform.apply(extents);
        let is_menu = matches!(node.role, Role::Menu | Role::PopupMenu);
        let is_dropped_item = self.parent_role == Role::Menu && quirks.menu_items_hang_under_opener;
        let is_wayland = view.window.app_space.is_some_and(|space| !space.is_x11);
        if is_wayland && (node.is_popover(quirks) || (is_dropped_item && node.states.has(State::Showing))) {
            (self.in_popup, self.unplaced, self.viewport) = (true, true, rect);
        } else if let Some(parent) = self.rect.filter(|_| is_wayland && node.role == Role::DocumentWeb) {
            // The ratio of page to parent gives the scale. Docked tools shorten only one side, so the larger ratio
            // counts.
            let sides = [(rect.width(), parent.width()), (rect.height(), parent.height())];
            let ratio =
                sides.map(|(own, room)| f64::from(own) / f64::from(room.max(1))).into_iter().fold(1.0, f64::max);
            if quirks.page_counts_buffer_pixels && self.parent_role != Role::InternalFrame {
                self.transform.scale /= ratio;
            }
        } else if node.is_popover(quirks) {
            // The popover's X window is the popup that is nearest to it in size, of those above its parent's.
            let misfit = |popup: &&Window| {
                popup.rect.width().abs_diff(rect.width()) + popup.rect.height().abs_diff(rect.height())
            };
            if let Some(popup) =
                view.popups.iter().take_while(|popup| Some(popup.handle) != self.popover).min_by_key(misfit)
            {
                self.popover = Some(popup.handle);
                self.transform = self.transform.centering(extents, popup.rect);
                (self.in_popup, self.viewport) = (true, popup.rect);
            }
        } else if let Some(popup) =
            view.popups.iter().find(|popup| quirks.popups_hang_in_window && fills(rect, popup.rect))
        {
            (self.in_popup, self.viewport) = (true, popup.rect);
        } else if node.role == Role::PopupMenu && quirks.draws_popups_in_window {
            // The popup may misstate its own place, so it is not taken to clip its content.
            (self.in_popup, self.viewport) = (true, view.screen);
        } else if is_dropped_item && quirks.items_count_from_opener {
            // The menu was not found, so the item's place is not known.
            self.viewport = Rect::default();
        } else if is_dropped_item
            || (self.parent_role == Role::Menu && quirks.documents_are_pages)
            || (self.parent_role == Role::ComboBox && node.role == Role::List)
            || (is_menu && self.parent_role != Role::MenuBar)
        {
            if let Some(popup) = view.popups.iter().find(|popup| popup.rect.contains(rect.center())) {
                (self.in_popup, self.viewport) = (true, popup.rect);
            }
        } else if quirks.ignores_menu_bar_height && node.role == Role::RootPane && !self.in_popup {
            // The gap at the bottom of the window is as high as the menu bar that was ignored.
            self.transform.shift.y +=
                view.window.content.bottom.saturating_sub(rect.bottom).clamp(0, MAX_MENU_BAR_HEIGHT);
        } else if let Some(parent) = self.rect.filter(|_| quirks.ignores_menu_bar_height)
            && (parent.width(), parent.height()) == (rect.width(), rect.height())
        {
            // A native widget that fills one of the toolkit's own has the right position already.
            self.transform = self.transform.centering(extents, parent);
        }
    }
}
