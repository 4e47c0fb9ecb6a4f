//! What an app says of its own windows. A Wayland compositor tells less of them than an X server, or nothing.

use super::app::{App, Object};
use super::menus::Menus;
use super::place::Basics;
use super::roots::MAX_TOP_LEVELS;
use atspi_common::{Role, State};
use deskglove_model::{Point, Rect};
use futures_util::future::join_all;

/// These bound the search for the part of a window that is not shadow.
const MAX_LEVELS: usize = 4;
const MAX_CHILDREN: usize = 32;
/// Rounding at a fractional scale makes sizes differ by this much.
const SIZE_SLACK: u32 = 1;

#[derive(Debug, Clone)]
pub struct TopLevel {
    pub(super) object: Object,
    /// No other window has this id, now or later.
    pub id: String,
    pub title: String,
    /// The rectangle in the app's own coordinates, including any shadow.
    pub extents: Rect,
    pub is_dialog: bool,
    pub modal: bool,
    pub active: bool,
    pub minimized: bool,
}

#[derive(Debug, Clone)]
pub struct Popup {
    pub id: String,
    /// The rectangle in the coordinates of the window that opened the popup.
    pub extents: Rect,
    /// Whether `extents` has the right position, and not only the right size.
    pub is_placed: bool,
    pub holds_input: bool,
}

#[derive(Debug, Clone, Default)]
pub struct AppWindows {
    pub pid: u32,
    /// The oldest window comes first.
    pub windows: Vec<TopLevel>,
    /// The topmost popup comes first.
    pub popups: Vec<Popup>,
}

impl AppWindows {
    pub(super) async fn of(app: &App, pid: u32, bus_instance: &str) -> Self {
        let top_levels = async {
            let objects = app.children(&app.root).await.into_iter().take(MAX_TOP_LEVELS);
            join_all(objects.map(|object| Basics::fetch(app, object))).await
        };
        let (top_levels, popups) = tokio::join!(top_levels, Menus::open_in(app));
        let mut listed = Self { pid, windows: Vec::new(), popups };
        for node in top_levels.into_iter().flatten() {
            let (has, extents) = (|state| node.states.has(state), node.extents.unwrap_or_default());
            let id = format!("{bus_instance}{}", node.object.id());
            if extents.area() <= 1 || !(has(State::Showing) || has(State::Iconified)) {
                continue;
            }
            match node.role {
                Role::ToolTip => {}
                Role::Frame if app.quirks.closed_bubbles_claim_to_show && node.name.is_empty() => {}
                Role::Window | Role::PopupMenu | Role::Menu if node.name.is_empty() || node.role != Role::Window => {
                    if listed.popups.iter().all(|menu| !menu.extents.contains(extents.center())) {
                        listed.popups.push(Popup {
                            id,
                            extents,
                            is_placed: !app.quirks.misplaces_popups_on_wayland,
                            holds_input: false,
                        });
                    }
                }
                role => listed.windows.push(TopLevel {
                    id,
                    extents,
                    is_dialog: matches!(role, Role::Dialog | Role::Alert | Role::FileChooser),
                    modal: has(State::Modal) || (app.quirks.message_boxes_look_modeless && role == Role::Alert),
                    active: has(State::Active),
                    minimized: has(State::Iconified),
                    title: node.name,
                    object: node.object,
                }),
            }
        }
        listed
    }
}

/// A tiled window may be cut off on one side, so one axis has to agree and the other to be large enough.
fn fills(rect: Rect, (width, height): (i32, i32)) -> bool {
    let sides = [(rect.width(), width), (rect.height(), height)];
    sides.iter().any(|(own, shown)| own.abs_diff(*shown) <= SIZE_SLACK)
        && sides.iter().all(|(own, shown)| own.saturating_add_unsigned(SIZE_SLACK) >= *shown)
}

/// Finds the part of `window` that the compositor counts, which has `size`, and returns its corner in the app's
/// coordinates.
pub(super) async fn visible_corner(app: &App, window: &TopLevel, size: (i32, i32)) -> Option<Point> {
    let corner = |rect: Rect| Point { x: rect.left, y: rect.top };
    if fills(window.extents, size) {
        return Some(corner(window.extents));
    }
    let mut parents = vec![window.object.clone()];
    for _ in 0..MAX_LEVELS {
        let children = join_all(parents.iter().map(|parent| app.children(parent))).await.concat();
        let children = join_all(children.into_iter().take(MAX_CHILDREN).map(|child| Basics::fetch(app, child))).await;
        let shown = children.into_iter().flatten().filter(|child| child.states.has(State::Showing));
        let shown: Vec<_> =
            shown.filter_map(|child| Some((child.extents.filter(|at| !at.is_empty())?, child.object))).collect();
        let together = shown.iter().map(|(rect, _)| *rect).reduce(|all, one| all.union(&one));
        if let Some(rect) = shown.iter().map(|(rect, _)| *rect).chain(together).find(|rect| fills(*rect, size)) {
            return Some(corner(rect));
        }
        // Content with a margin fills nothing, but the title bar above it still spans the window.
        let is_title_bar =
            |rect: &Rect| rect.width().abs_diff(size.0) <= SIZE_SLACK && Some(rect.top) == together.map(|all| all.top);
        if let Some(bar) = shown.iter().map(|(rect, _)| *rect).find(is_title_bar).filter(|_| shown.len() > 1) {
            return Some(corner(bar));
        }
        let is_larger = |rect: &Rect| rect.width() > size.0 && rect.height() > size.1;
        parents = shown.into_iter().filter(|(rect, _)| is_larger(rect)).map(|(_, object)| object).collect();
    }
    None
}
