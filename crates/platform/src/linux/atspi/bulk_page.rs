//! Fills the reply cache for a whole page in a few calls, where a walk would make six for each node.
//!
//! The nodes, their names, roles and states all come from accessibility, through its calls for many nodes at once. No
//! such call tells places or attributes, so those come from DevTools, and places only for nodes that are off screen. Whatever
//! is in doubt stays out of the cache, and the walk then asks for it as it always does.

use super::app::{ACTION, App, Object, Reference};
use super::collection::{self, Properties, Rule};
use super::pairing;
use super::place::Basics;
use super::reply_cache::{self, CallKey, ReplyCache};
use crate::{PageLayout, PageNode, PageNodeKind as Kind};
use atspi_common::{Role, State};
use deskglove_model::Rect;
use futures_util::future::join_all;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

/// A smaller page is walked as soon.
const LEAST_NODES: usize = 200;
/// A call for a kind of node passes over the whole page, so it pays only if one node in this many is of that kind.
const RAREST_KIND: usize = 50;
/// So many places from DevTools are compared with those that accessibility gives.
const SAMPLES: usize = 24;
/// Only so many characters of a text are compared.
const COMPARED_CHARS: usize = 40;
const LAYOUT_POLL: Duration = Duration::from_millis(1);

const PASSIVE: u64 = State::Enabled as u64 | State::Sensitive as u64 | State::Visible as u64;
const FOCUSABLE: u64 = PASSIVE | State::Focusable as u64;
const EDITABLE: u64 = FOCUSABLE | State::Editable as u64 | State::SingleLine as u64 | State::SelectableText as u64;
/// The bits of all states that AT-SPI has, without the first, which means none.
const ALL_STATES: u64 = (State::ReadOnly as u64) * 2 - 2;

/// The common roles, each with the states that it has unless something is special about it, and its kind in a layout.
/// Those without a kind are boxes, which an observation leaves out.
const PLAIN: [(Role, u64, Option<Kind>); 10] = [
    (Role::Static, PASSIVE, Some(Kind::Text)),
    (Role::Link, FOCUSABLE, Some(Kind::Link)),
    (Role::Button, FOCUSABLE, Some(Kind::Button)),
    (Role::Entry, EDITABLE, Some(Kind::Field)),
    (Role::TableCell, PASSIVE, Some(Kind::Cell)),
    (Role::ListItem, PASSIVE, Some(Kind::ListItem)),
    (Role::Heading, PASSIVE, Some(Kind::Heading)),
    (Role::Section, PASSIVE, None),
    (Role::Paragraph, PASSIVE, None),
    (Role::TableRow, PASSIVE, None),
];

struct Node {
    object: Object,
    properties: Properties,
    children: Vec<Reference>,
    /// Its entry in `PLAIN`.
    class: Option<(Role, u64, Option<Kind>)>,
    /// It has just the states of its class, and so is off screen.
    is_usual: bool,
    /// It comes first in an item of a list, where a browser puts the bullet, which DevTools do not list.
    may_be_a_bullet: bool,
}

/// Returns `None` unless the counts of children account for exactly the nodes that are listed.
fn with_children(listed: Vec<(Reference, Properties)>) -> Option<Vec<Node>> {
    let (mut nodes, mut open) = (Vec::<Node>::with_capacity(listed.len()), Vec::<usize>::new());
    for (reference, properties) in listed {
        if !nodes.is_empty() {
            nodes[*open.last()?].children.push(reference.clone());
        }
        open.push(nodes.len());
        let (object, children) = (reference.into(), Vec::new());
        nodes.push(Node { object, properties, children, class: None, is_usual: false, may_be_a_bullet: false });
        while open.pop_if(|own| nodes[*own].children.len() as i32 == nodes[*own].properties.child_count).is_some() {}
    }
    open.is_empty().then_some(nodes)
}

/// Reads the page's nodes, and the roles and states of the common ones.
async fn read(app: &App, page: &Object, layout: &[PageNode]) -> Option<Vec<Node>> {
    let count = |kind| layout.iter().filter(|node| node.kind == kind).count();
    let is_common = |(role, _, kind): &(Role, u64, Option<Kind>)| match role {
        Role::TableRow => count(Kind::Cell) * RAREST_KIND > layout.len(),
        _ => kind.is_none_or(|kind| count(kind) * RAREST_KIND > layout.len()),
    };
    let (boxes, classes): (Vec<_>, Vec<_>) = PLAIN.into_iter().filter(is_common).partition(|(.., kind)| kind.is_none());
    let ask = |rule| collection::matches(app, page, rule, i32::MAX as usize);
    let of_class = |(role, states, _): &(Role, u64, _)| {
        let (roles, states) = ([*role], *states);
        async move {
            collection::matches(app, page, Rule { roles: &roles, states, ..Rule::default() }, i32::MAX as usize).await
        }
    };
    let passive = Vec::from_iter(PLAIN.iter().filter(|(_, states, _)| *states == PASSIVE).map(|(role, ..)| *role));
    let (listed, members, special, focusable) = tokio::join!(
        collection::whole_tree(app, page),
        join_all(classes.iter().map(of_class)),
        ask(Rule { states: ALL_STATES & !EDITABLE, any_state: true, ..Rule::default() }),
        ask(Rule { roles: &passive, states: State::Focusable as u64 | State::Editable as u64, any_state: true }),
    );
    let (mut nodes, mut class_of) = (with_children(listed?)?, HashMap::new());
    for (class, members) in classes.iter().zip(members) {
        class_of.extend(members?.into_iter().map(|member| (member, *class)));
    }
    for class in boxes {
        if (nodes.len().saturating_sub(class_of.len())) * RAREST_KIND > nodes.len() {
            class_of.extend(of_class(&class).await?.into_iter().map(|member| (member, class)));
        }
    }
    let (unusual, mut follows_an_item): (HashSet<_>, _) = (special?.into_iter().chain(focusable?).collect(), false);
    for node in &mut nodes {
        node.class = class_of.get(&node.object).copied();
        node.is_usual = node.class.is_some() && !unusual.contains(&node.object);
        node.may_be_a_bullet = follows_an_item && !node.properties.name.contains(char::is_alphabetic);
        follows_an_item = node.class.is_some_and(|(role, ..)| role == Role::ListItem);
    }
    Some(nodes)
}

/// What two nodes must have in common to be one. A page may change a text's case and spaces as it draws it.
fn key(kind: Kind, text: &str) -> (Kind, String) {
    let letters = text.chars().filter(|letter| kind == Kind::Text && !letter.is_whitespace());
    (kind, letters.take(COMPARED_CHARS).flat_map(char::to_lowercase).collect())
}

/// Returns the nodes that have a twin in the layout, each with that twin.
fn paired<'a>(nodes: &'a [Node], layout: &'a [PageNode]) -> Vec<(&'a Node, &'a PageNode)> {
    let kind_of = |node: &Node| {
        node.class?
            .2
            .filter(|kind| *kind != Kind::Text || !(node.may_be_a_bullet || node.properties.name.trim().is_empty()))
    };
    let ours = Vec::from_iter(nodes.iter().filter_map(|node| Some((node, kind_of(node)?))));
    let kinds: HashSet<_> = ours.iter().map(|(_, kind)| *kind).collect();
    let theirs = Vec::from_iter(layout.iter().filter(|node| kinds.contains(&node.kind)));
    let left = Vec::from_iter(ours.iter().map(|(node, kind)| key(*kind, &node.properties.name)));
    let right = Vec::from_iter(theirs.iter().map(|node| key(node.kind, &node.text)));
    pairing::pairs(&left, &right).into_iter().map(|(own, other)| (ours[own].0, theirs[other])).collect()
}

/// Whether accessibility agrees on the places of a sample. It does not if the page has scrolled meanwhile, or if the
/// layout is another page's.
async fn agrees(app: &App, pairs: &[(&Node, &PageNode)], place: impl Fn(&PageNode) -> Rect) -> bool {
    let sample = pairs.iter().filter(|(node, _)| node.is_usual).step_by((pairs.len() / SAMPLES) | 1);
    let is_right = async |(node, twin): &(&Node, &PageNode)| {
        let predicted = place(twin);
        let is_near = |real: Rect| {
            real.inflate(1, 1).union(&predicted) == real.inflate(1, 1)
                && predicted.inflate(1, 1).union(&real) == predicted.inflate(1, 1)
        };
        app.extents(&node.object).await.is_some_and(is_near)
    };
    let verdicts = join_all(sample.map(is_right)).await;
    let wrong = verdicts.iter().filter(|is_right| !**is_right).count();
    tracing::debug!(paired = pairs.len(), wrong, "compared a page's layout with its accessibility");
    wrong == 0 && !verdicts.is_empty()
}

/// Returns the boxes that take clicks, or do not say. No call for many nodes tells that.
async fn clickable(app: &App, nodes: &[Node]) -> HashSet<Object> {
    let boxes = nodes.iter().filter(|node| node.is_usual && matches!(node.class, Some((Role::Section, ..))));
    let takes_clicks = async |Node { object, .. }: &Node| {
        let action: Option<String> = app.call(object, ACTION, "GetName", (0,)).await;
        action.is_none_or(|action| action == "click").then(|| object.clone())
    };
    join_all(boxes.map(takes_clicks)).await.into_iter().flatten().collect()
}

async fn fill_cache(app: &App, page: &Basics, layout: &[PageNode], cache: &ReplyCache) -> Option<()> {
    let (asked_at, corner) = (Instant::now(), page.extents?);
    let nodes = read(app, &page.object, layout).await?;
    let place = |twin: &PageNode| twin.rect.translate(corner.left, corner.top);
    let mut pairs = paired(&nodes, layout);
    let (is_agreed, clickable) = tokio::join!(agrees(app, &pairs, place), clickable(app, &nodes));
    if !is_agreed {
        pairs.clear();
    }
    let [name, children, role, state, attributes, length] =
        ["Name", "GetChildren", "GetRole", "GetState", "GetAttributes", "CharacterCount"]
            .map(|own| CallKey::new(own, ()));
    let (extents, first_action) = (CallKey::new("GetExtents", (app.coordinate_type(),)), CallKey::new("GetName", (0,)));
    for (Node { object, is_usual, .. }, twin) in pairs {
        let rect = place(twin);
        is_usual
            .then(|| cache.keep(object, extents, asked_at, Some((rect.left, rect.top, rect.width(), rect.height()))));
        if twin.is_plain && twin.kind != Kind::Text {
            cache.keep(object, attributes, asked_at, Some(HashMap::from([("tag".to_owned(), twin.text.clone())])));
        }
    }
    for Node { object, properties, children: own, class, is_usual, .. } in nodes.into_iter().skip(1) {
        let is_a_box = class.is_some_and(|(.., kind)| kind.is_none()) && properties.name.is_empty();
        if is_usual && is_a_box && !clickable.contains(&object) {
            cache.keep::<(i32, i32, i32, i32)>(&object, extents, asked_at, None);
            cache.keep::<HashMap<String, String>>(&object, attributes, asked_at, None);
            cache.keep::<String>(&object, first_action, asked_at, None);
        }
        if let Some((own_role, states, _)) = class {
            cache.keep(&object, role, asked_at, Some(own_role as u32));
            is_usual.then(|| cache.keep(&object, state, asked_at, Some(vec![states as u32, (states >> 32) as u32])));
        }
        cache.keep(&object, length, asked_at, properties.length);
        cache.keep(&object, name, asked_at, Some(properties.name));
        cache.keep(&object, children, asked_at, Some(own));
    }
    Some(())
}

pub async fn fill(app: &App, page: &Basics, layout: &PageLayout) {
    let Some(cache) = reply_cache::current() else { return };
    while layout.get().is_none() {
        tokio::time::sleep(LAYOUT_POLL).await;
    }
    if let Some(Some(layout)) =
        layout.get().filter(|layout| layout.as_ref().is_some_and(|nodes| nodes.len() >= LEAST_NODES))
    {
        let is_filled = fill_cache(app, page, layout, &cache).await.is_some();
        tracing::debug!(is_filled, "read a page in bulk");
    }
}
