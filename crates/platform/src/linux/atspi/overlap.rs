//! Works out what lies at a point of a toolkit's window. Such an app answers that question by the order of its children
//! and not by what it draws on top, so the answer is made here, from rectangles and the toolkit's stacking order.

use super::app::{App, Object};
use super::place::{Basics, Place};
use super::roles::takes_clicks;
use super::roots::Roots;
use crate::{Hit, View, control_is_gone};
use atspi_common::{Role, State};
use deskglove_model::control::toolkits::Stacking;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Point, Result};
use futures_util::future::join_all;

/// A container with more children than this lays them out side by side.
const MAX_OVERLAPPING: usize = 200;
const MAX_LEVELS: usize = 32;

type Placed = (Basics, Place);

/// Whether the children of `node` are rows or items, which never overlap.
fn holds_items(node: &Basics) -> bool {
    use Role::*;
    matches!(node.role, List | ListBox | Table | TreeTable | Tree | TreeItem | Menu | PopupMenu | MenuBar | ComboBox)
}

/// Returns the children of `node`, topmost first.
async fn stacked_children(app: &App, node: &Basics) -> Vec<Object> {
    if holds_items(node) || node.states.has(State::ManagesDescendants) {
        return Vec::new();
    }
    let mut children = app.children(&node.object).await;
    if children.len() > MAX_OVERLAPPING {
        children.clear();
    } else if app.quirks.stacking == Stacking::LastOnTop {
        children.reverse();
    }
    children
}

/// Returns the first of `candidates` that shows at `point`. They are children of the node that has the place `parent`.
async fn first_at(app: &App, view: &View, candidates: &[Object], parent: &Place, point: Point) -> Option<Placed> {
    let at_point = async |object: &Object| {
        app.extents(object).await.filter(|extents| parent.to_screen(*extents).contains(point))?;
        let node = Basics::fetch(app, object.clone()).await?;
        let place = parent.enter(app, &node, view).await;
        let shows_there = place.on_screen && place.viewport.contains(point) && place.in_popup == parent.in_popup;
        (shows_there && place.rect?.contains(point)).then_some((node, place))
    };
    join_all(candidates.iter().map(at_point)).await.into_iter().flatten().next()
}

/// Returns the nodes at `point` from `top` downwards, as far as the first that takes clicks.
async fn descend(app: &App, view: &View, top: Placed, point: Point) -> Vec<Placed> {
    let mut chain = vec![top];
    while let Some((node, place)) = chain.last().filter(|_| chain.len() < MAX_LEVELS) {
        match first_at(app, view, &stacked_children(app, node).await, place, point).await {
            Some(child) if takes_clicks(child.1.role) => return [chain, vec![child]].concat(),
            Some(child) => chain.push(child),
            None => break,
        }
    }
    chain
}

fn describe(chain: &[Placed]) -> String {
    let named = chain.iter().rfind(|(node, _)| !node.name.is_empty());
    named.map_or("another widget".into(), |(node, _)| quoted(prefix(&node.name, 80)))
}

/// Returns a popover that takes all clicks of its window while it shows, wherever they land.
async fn modal_among(app: &App, children: &[Object], own: &Object) -> Option<Object> {
    let states = join_all(children.iter().map(|child| app.states(child))).await;
    let is_modal =
        |states: &Option<super::app::States>| states.is_some_and(|it| it.has(State::Modal) && it.has(State::Showing));
    children
        .iter()
        .zip(&states)
        .find(|(child, states)| *child != own && is_modal(states))
        .map(|(child, _)| child.clone())
}

pub async fn at(roots: &Roots, view: &View, object: Object, point: Point) -> Result<Hit> {
    let app = &*roots.app;
    let path = roots.path_to(object, view).await?;
    let (target, above) = path.last().ok_or_else(control_is_gone)?;
    let own_place = above.enter(app, target, view).await;
    // What floats above the window is covered by nothing in the window.
    let floats = |(node, above): &Placed| {
        node.states.has(State::Modal)
            || above.in_popup != own_place.in_popup
            || matches!(node.role, Role::Menu | Role::PopupMenu)
    };
    let layer = &path[path[..path.len() - 1].iter().rposition(floats).unwrap_or(0)..];
    let covers = layer.windows(2).map(|pair| async move {
        let [(parent, _), (own, place)] = pair else { return None };
        let children = stacked_children(app, parent).await;
        if place.depth == 1 && modal_among(app, &children, &own.object).await.is_some() {
            return Some(Hit::Other("a popover".into()));
        }
        let on_top = &children[..children.iter().position(|child| *child == own.object)?];
        let cover = first_at(app, view, on_top, place, point).await?;
        let chain = if takes_clicks(cover.1.role) { vec![cover] } else { descend(app, view, cover, point).await };
        let is_solid = chain.iter().any(|(node, place)| takes_clicks(place.role) || holds_items(node));
        Some(if is_solid { Hit::Other(describe(&chain)) } else { Hit::Beneath(describe(&chain)) })
    });
    let mut covers: Vec<_> = join_all(covers).await.into_iter().flatten().collect();
    covers.sort_by_key(|cover| matches!(cover, Hit::Other(_)));
    if let Some(cover) = covers.pop() {
        return Ok(cover);
    }
    if !matches!(target.role, Role::ListItem | Role::TableRow | Role::TableCell | Role::Panel | Role::Filler) {
        return Ok(Hit::Control);
    }
    let is_operable = |(node, place): &Placed| {
        let is_widget =
            node.states.has(State::Focusable) && place.role == Role::Panel && place.parent_role == Role::TableCell;
        takes_clicks(place.role) || is_widget
    };
    let inner = descend(app, view, (target.clone(), own_place), point).await;
    Ok(if inner[1..].iter().any(is_operable) { Hit::Part } else { Hit::Control })
}
