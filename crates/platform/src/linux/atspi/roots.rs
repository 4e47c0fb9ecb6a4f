//! Finds the accessible object of a window. Nothing links the two, so they are matched by title and geometry.

use super::app::{ACCESSIBLE, App, Object};
use super::bus::Bus;
use super::details::FIELDS;
use super::place::{Basics, Place};
use super::roles::true_role;
use crate::View;
use crate::control_is_gone;
use crate::linux::accessibility::{missing_tree, undescribed};
use atspi_common::{Role, State};
use deskglove_model::control::toolkits::Quirks;
use deskglove_model::{Advice, Code, Error, Rect, Result, Window};
use futures_util::future::join_all;
use std::collections::VecDeque;
use std::sync::Arc;

/// Frames and shadows make the two rectangles differ by up to this much.
const GEOMETRY_SLACK: u32 = 64;
pub const MAX_TOP_LEVELS: usize = 200;
const MAX_BOXES_ABOVE_ROOT_PANE: usize = 100;
pub const MAX_DEPTH: u32 = 128;

pub struct Roots {
    pub bus: Arc<Bus>,
    pub app: Arc<App>,
    /// The window's own root and then those of its popups, each with the place that it inherits. A tray icon has no
    /// root of its own here. There is always at least one.
    pub tops: Vec<(Basics, Place)>,
}

fn has_title(quirks: &Quirks, node: &Basics, window: &Window) -> bool {
    let rest = node.name.strip_prefix(&window.title);
    rest.is_some_and(|rest| {
        rest.is_empty() || (quirks.extends_window_title && !window.title.is_empty() && rest.starts_with(' '))
    })
}

/// Ranks how well `node` fits `window`, or returns `None` if it does not fit at all.
fn fit(quirks: &Quirks, node: &Basics, window: &Window, view: &View) -> Option<impl Ord + use<>> {
    let rect = Place::above(quirks, node, window, view).to_screen(node.extents.unwrap_or_default());
    let distance = |other: Rect| {
        let edges =
            [(rect.left, other.left), (rect.top, other.top), (rect.right, other.right), (rect.bottom, other.bottom)];
        edges.into_iter().map(|(a, b)| a.abs_diff(b)).max().unwrap_or_default()
    };
    let distance = distance(window.rect).min(distance(window.content));
    // The menu of a tray icon is often titled like the app's main window, whose root is then among the candidates.
    let titled = !view.window.is_tray_icon() && !node.name.is_empty() && has_title(quirks, node, window);
    let near = distance <= GEOMETRY_SLACK;
    let shown = node.states.has(State::Showing) || node.states.has(State::Visible) || window.minimized;
    let focus_agrees = node.states.has(State::Active) == window.foreground;
    (shown && (titled || near)).then_some((titled, std::cmp::Reverse(distance), focus_agrees))
}

impl Roots {
    pub async fn find(bus: Arc<Bus>, view: &View) -> Result<Self> {
        let window = &view.window;
        let mut describes_others = false;
        for app in bus.apps_of(window.pid.ok_or_else(|| missing_tree(window))?).await? {
            describes_others |= app.window_roots.lock().keys().any(|other| *other != window.handle);
            let remembered = app.window_roots.lock().get(&window.handle).cloned();
            let mut own = match remembered {
                Some(root) => Basics::fetch(&app, root).await,
                None => None,
            };
            let mut candidates = Vec::new();
            if own.is_none() || !view.popups.is_empty() || !view.tooltips.is_empty() {
                let objects = app.children(&app.root).await.into_iter().take(MAX_TOP_LEVELS);
                candidates
                    .extend(join_all(objects.map(|object| Basics::fetch(&app, object))).await.into_iter().flatten());
            }
            app.ensure_connected()?;
            if own.is_none() && !window.is_tray_icon() {
                own = choose(&app, &candidates, view)?;
                if own.is_none() {
                    continue;
                }
            }
            if !view.popups.is_empty() {
                let shown = app.last_shown.lock().clone();
                let shown = join_all(shown.into_iter().map(|object| Basics::fetch(&app, object))).await;
                candidates.extend(shown.into_iter().flatten().filter(|node| node.role == Role::PopupMenu));
            }
            let is_own = |node: &Basics| own.as_ref().is_some_and(|own| own.object == node.object);
            candidates.retain(|node| !is_own(node) && !app.quirks.menus_are_popovers);
            let popups = view.popups.iter().chain(&view.tooltips).filter_map(|popup| {
                let fitting = candidates.iter().filter_map(|node| Some((fit(app.quirks, node, popup, view)?, node)));
                Some((fitting.max_by(|a, b| a.0.cmp(&b.0))?.1.clone(), popup))
            });
            let placed = |(node, window): (Basics, &Window)| {
                let above = Place::above(app.quirks, &node, window, view).aligned(&node, window);
                (node, above)
            };
            let tops: Vec<_> = own.map(|own| (own, window)).into_iter().chain(popups).map(placed).collect();
            if !tops.is_empty() {
                return Ok(Self { bus, app, tops });
            }
        }
        Err(if describes_others { undescribed(window) } else { missing_tree(window) })
    }

    /// Returns the nodes from a root down to `object`, each with the place that it inherits. Fails if `object` is under
    /// no root.
    pub async fn path_to(&self, object: Object, view: &View) -> Result<Vec<(Basics, Place)>> {
        let app = &self.app;
        let (mut below, mut current, mut steps) = (Vec::new(), object, 0..MAX_DEPTH);
        let top = loop {
            steps.next().ok_or_else(control_is_gone)?;
            if let Some(top) = self.tops.iter().find(|(top, _)| top.object == current) {
                break top.clone();
            }
            let parent = app.parent(&current).await.filter(|parent| *parent != app.root);
            app.ensure_connected()?;
            current = match parent {
                Some(parent) => {
                    below.push(current);
                    parent
                }
                None => {
                    self.true_parent(below.last().ok_or_else(control_is_gone)?).await.ok_or_else(control_is_gone)?
                }
            };
        };
        let mut path = vec![top];
        for node in join_all(below.into_iter().rev().map(|object| Basics::fetch(app, object))).await {
            let (parent, above) = &path[path.len() - 1];
            let mut place = above.enter(app, parent, view).await;
            if app.quirks.stack_pages_claim_to_show && disowns_its_children(app, parent).await {
                (place.hidden, place.on_screen) = (true, false);
            }
            let node = node.ok_or_else(control_is_gone)?;
            path.push((Basics { role: true_role(app, &node, &place).await, ..node }, place));
        }
        Ok(path)
    }

    /// Searches from the top for the parent of a root pane whose own answer leads out of the tree.
    async fn true_parent(&self, root_pane: &Object) -> Option<Object> {
        let app = &self.app;
        if !app.quirks.root_pane_may_be_orphaned || app.role(root_pane).await != Role::RootPane {
            return None;
        }
        let mut boxes = VecDeque::from([self.tops[0].0.object.clone()]);
        for _ in 0..MAX_BOXES_ABOVE_ROOT_PANE {
            let parent = boxes.pop_front()?;
            for child in app.children(&parent).await {
                if child == *root_pane {
                    return Some(parent);
                }
                boxes.extend(matches!(app.role(&child).await, Role::Panel | Role::Filler).then_some(child));
            }
        }
        None
    }
}

/// On a page of a stack that does not show, GTK 4.18 leaves all states as they were, but no node lists its children. A
/// field never lists its parts.
async fn disowns_its_children(app: &App, parent: &Basics) -> bool {
    !FIELDS.contains(&parent.role) && app.property::<i32>(&parent.object, ACCESSIBLE, "ChildCount").await == Some(0)
}

fn choose(app: &App, candidates: &[Basics], view: &View) -> Result<Option<Basics>> {
    let window = &view.window;
    let mut fitting: Vec<_> =
        candidates.iter().filter_map(|node| Some((fit(app.quirks, node, window, view)?, node))).collect();
    fitting.sort_by(|a, b| b.0.cmp(&a.0));
    match &fitting[..] {
        [] => Ok(None),
        [best, second, ..] if best.0 == second.0 => {
            let reason = format!("the controls of {} cannot be told from those of its twin", window.describe());
            Err(Error::new(Code::Unsupported, reason).next(Advice::ActivateWindow))
        }
        [(_, best), ..] => {
            // A match by geometry alone is not remembered: it may be the owner of a dialog that has not registered yet.
            if has_title(app.quirks, best, window) {
                app.remember_root(window.handle, best.object.clone());
            }
            Ok(Some((*best).clone()))
        }
    }
}
