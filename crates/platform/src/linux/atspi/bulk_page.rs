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

/// A common role, with the states that it has unless something is special about it, and its kind in a layout. One
/// without a kind is a box, which an observation leaves out.
type Class = (Role, u64, Option<Kind>);

const TEXTS: Class = (Role::Static, PASSIVE, Some(Kind::Text));
const BOXES: Class = (Role::Section, PASSIVE, None);
const PARAGRAPHS: Class = (Role::Paragraph, PASSIVE, None);
/// A layout tells whether a page has many of these.
const COUNTED: [Class; 7] = [
    (Role::Link, FOCUSABLE, Some(Kind::Link)),
    (Role::Button, FOCUSABLE, Some(Kind::Button)),
    (Role::Entry, EDITABLE, Some(Kind::Field)),
    (Role::TableCell, PASSIVE, Some(Kind::Cell)),
    (Role::ListItem, PASSIVE, Some(Kind::ListItem)),
    (Role::Heading, PASSIVE, Some(Kind::Heading)),
    (Role::TableRow, PASSIVE, None),
];

struct Node {
    object: Object,
    properties: Properties,
    children: Vec<Reference>,
    class: Option<Class>,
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

/// What is asked of every page, and so can be asked while DevTools are still at work.
struct Survey {
    class_of: HashMap<Object, Class>,
    /// The nodes that have a state which their class lacks.
    unusual: HashSet<Object>,
}

/// Returns `None` if there are `most` nodes or more, since some may then be missing.
async fn all_matches(app: &App, page: &Object, rule: Rule<'_>, most: usize) -> Option<Vec<Object>> {
    collection::matches(app, page, rule, most).await.filter(|found| found.len() < most)
}

async fn members(app: &App, page: &Object, class: Class, most: usize) -> Option<Vec<(Object, Class)>> {
    let found = all_matches(app, page, Rule { roles: &[class.0], states: class.1, any_state: false }, most).await?;
    Some(found.into_iter().map(|member| (member, class)).collect())
}

async fn survey(app: &App, page: &Object, most: usize) -> Option<Survey> {
    let passive = Vec::from_iter(
        [TEXTS, BOXES, PARAGRAPHS].iter().chain(&COUNTED).filter(|class| class.1 == PASSIVE).map(|class| class.0),
    );
    let with_any = |roles, states| all_matches(app, page, Rule { roles, states, any_state: true }, most);
    let (special, focusable, texts, boxes) = tokio::join!(
        with_any(&[], ALL_STATES & !EDITABLE),
        with_any(&passive, State::Focusable as u64 | State::Editable as u64),
        members(app, page, TEXTS, most),
        members(app, page, BOXES, most),
    );
    Some(Survey {
        class_of: texts?.into_iter().chain(boxes?).collect(),
        unusual: special?.into_iter().chain(focusable?).collect(),
    })
}

/// Reads the page's nodes, and the roles and states of the common ones.
async fn read(app: &App, page: &Object, layout: &[PageNode], survey: Survey, most: usize) -> Option<Vec<Node>> {
    let count = |kind| layout.iter().filter(|node| node.kind == kind).count();
    let is_common = |(role, _, kind): &&Class| match role {
        Role::TableRow => count(Kind::Cell) * RAREST_KIND > layout.len(),
        _ => kind.is_some_and(|kind| count(kind) * RAREST_KIND > layout.len()),
    };
    let classes = COUNTED.iter().filter(is_common).map(|class| members(app, page, *class, most));
    let (listed, classes) = tokio::join!(collection::whole_tree(app, page), join_all(classes));
    let (mut nodes, Survey { mut class_of, unusual }) = (with_children(listed?)?, survey);
    for members in classes {
        class_of.extend(members?);
    }
    // A layout does not count paragraphs, so they are asked for if many nodes are left.
    if nodes.len().saturating_sub(class_of.len()) * RAREST_KIND > nodes.len() {
        class_of.extend(members(app, page, PARAGRAPHS, most).await?);
    }
    let mut follows_an_item = false;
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

async fn fill_cache(app: &App, page: &Basics, layout: &PageLayout, most: usize, cache: &ReplyCache) -> Option<()> {
    let (asked_at, corner) = (Instant::now(), page.extents?);
    let survey = survey(app, &page.object, most).await?;
    while layout.get().is_none() {
        tokio::time::sleep(LAYOUT_POLL).await;
    }
    let layout = layout.get()?.as_deref().filter(|nodes| nodes.len() >= LEAST_NODES)?;
    let nodes = read(app, &page.object, layout, survey, most).await?;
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

/// Does nothing for a page of `most` nodes or more.
pub async fn fill(app: &App, page: &Basics, layout: &PageLayout, most: usize) {
    let Some(cache) = reply_cache::current() else { return };
    let is_filled = fill_cache(app, page, layout, most, &cache).await.is_some();
    tracing::debug!(is_filled, "read a page in bulk");
}
