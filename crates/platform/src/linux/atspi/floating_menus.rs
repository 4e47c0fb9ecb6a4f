//! Finds where a menu really is, for a toolkit that counts the place of each item from the entry that opened the menu.

use super::app::{App, Object};
use super::roots::MAX_TOP_LEVELS;
use crate::View;
use atspi_common::Role;
use deskglove_model::Rect;
use futures_util::future::join_all;

/// A menu that is drawn inside its window lies this many levels below the window's root.
const POPUP_DEPTH: usize = 4;
/// Popups lie on top, and so come first among their siblings.
const MAX_SIBLINGS: usize = 8;
/// A popup's border makes it up to this much larger than its items.
const MAX_BORDER: u32 = 16;

/// Returns the menu or combo box under which the content of `popup` is listed too.
pub async fn opener_of(app: &App, popup: &Object) -> Option<Object> {
    let parent = app.parent(popup).await?;
    if app.role(&parent).await == Role::ComboBox {
        return Some(parent);
    }
    let holder = app.parent(&app.child(popup, 0).await?).await?;
    (app.role(&holder).await == Role::Menu).then_some(holder)
}

async fn drawn_in_window(app: &App, opener: &Object) -> Option<Rect> {
    let mut level = app.children(&app.root).await;
    level.truncate(MAX_TOP_LEVELS);
    for _ in 0..POPUP_DEPTH {
        let first_children = level.iter().flat_map(|node| (0..MAX_SIBLINGS).map(|index| app.child(node, index as i32)));
        level = join_all(first_children).await.into_iter().flatten().collect();
    }
    for node in level {
        if app.role(&node).await == Role::PopupMenu && opener_of(app, &node).await.as_ref() == Some(opener) {
            return app.extents(&node).await.filter(|extents| !extents.is_empty());
        }
    }
    None
}

async fn in_own_window(app: &App, opener: &Object, place: Rect, view: &View) -> Option<Rect> {
    let last = app.extents(app.children(opener).await.last()?).await?;
    let (width, height) = (last.width(), last.bottom.saturating_sub(place.top));
    let fits = |popup: &Rect| popup.width().abs_diff(width).max(popup.height().abs_diff(height)) <= MAX_BORDER;
    view.popups.iter().map(|popup| popup.rect).find(fits)
}

/// Returns the rectangle of the open menu of `opener`, which lies at `place`.
pub async fn place_of(app: &App, opener: &Object, place: Rect, view: &View) -> Option<Rect> {
    match drawn_in_window(app, opener).await {
        None => in_own_window(app, opener, place, view).await,
        found => found,
    }
}
