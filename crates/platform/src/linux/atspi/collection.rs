//! Lists the nodes of a web page in one call, which a browser answers far sooner than a walk would.

use super::app::{App, Object, Reference};
use super::reply_cache::{self, CallKey};
use super::roots::MAX_DEPTH;
use atspi_common::{Role, State};
use futures_util::future::join_all;
use std::collections::{HashMap, HashSet};
use zbus::export::serde::Serialize;
use zbus::zvariant::{DeserializeDict, Type};

const COLLECTION: &str = "org.a11y.atspi.Collection";
const MATCH_ALL: i32 = 1;
const MATCH_ANY: i32 = 2;
const IN_DOCUMENT_ORDER: u32 = 1;

/// What a node must be like. An empty part asks for nothing.
#[derive(Default)]
pub struct Rule<'a> {
    /// It has one of these.
    pub roles: &'a [Role],
    /// It has all of these bits, or with `any_state` one of them.
    pub states: u64,
    pub any_state: bool,
}

impl Rule<'_> {
    fn encoded(&self) -> impl Serialize + Type {
        let mut role_bits = vec![0i32; 5];
        self.roles.iter().for_each(|role| role_bits[*role as usize / 32] |= 1 << (*role as usize % 32));
        let (states, attributes) = (vec![self.states as i32, (self.states >> 32) as i32], HashMap::<&str, &str>::new());
        let [state_match, role_match] =
            [self.any_state, !self.roles.is_empty()].map(|is_any| if is_any { MATCH_ANY } else { MATCH_ALL });
        (states, state_match, attributes, MATCH_ALL, role_bits, role_match, Vec::<&str>::new(), MATCH_ALL, false)
    }
}

/// Returns at most `most` nodes below `page` that fit the rule.
pub async fn matches(app: &App, page: &Object, rule: Rule<'_>, most: usize) -> Option<Vec<Object>> {
    let body = (rule.encoded(), IN_DOCUMENT_ORDER, i32::try_from(most).ok()?, true);
    let found: Vec<Reference> = app.send(page, COLLECTION, "GetMatches", body).await?;
    Some(found.into_iter().filter_map(Object::unless_null).collect())
}

#[derive(DeserializeDict, Type)]
#[zvariant(signature = "a{sv}", crate = "zbus::zvariant")]
pub struct Properties {
    #[zvariant(rename = "Name")]
    pub name: String,
    #[zvariant(rename = "ChildCount")]
    pub child_count: i32,
    #[zvariant(rename = "Text.CharacterCount")]
    pub length: Option<i32>,
}

/// Returns `page` and all nodes below it, each followed by its children. Nothing bounds the reply but the page's size.
pub async fn whole_tree(app: &App, page: &Object) -> Option<Vec<(Reference, Properties)>> {
    let properties = ["Name", "ChildCount", "Text.CharacterCount"];
    app.send(page, COLLECTION, "GetTree", (Rule::default().encoded(), &properties[..])).await
}

/// Returns at most `most` nodes below `page`. If `roles` are given, only nodes with one of them count.
pub async fn below(app: &App, page: &Object, roles: &[Role], most: usize) -> Option<Vec<Object>> {
    matches(app, page, Rule { roles, ..Rule::default() }, most).await
}

/// Returns at most `most` nodes below `page` that claim to show.
pub async fn showing(app: &App, page: &Object, most: usize) -> Vec<Object> {
    if app.quirks.cannot_list_page_nodes {
        return Vec::new();
    }
    let ask = || matches(app, page, Rule { states: State::Showing as u64, ..Rule::default() }, most);
    reply_cache::or_ask(page, CallKey::new("showing", ()), ask).await.unwrap_or_default()
}

/// Returns all nodes that lie between `page` and any of `nodes`.
pub async fn ancestors(app: &App, page: &Object, mut nodes: Vec<Object>) -> HashSet<Object> {
    let mut found = HashSet::new();
    for _ in 0..MAX_DEPTH {
        let parent = |node| reply_cache::or_ask(node, CallKey::new("Parent", ()), || app.parent(node));
        let parents = join_all(nodes.iter().map(parent)).await.into_iter().flatten();
        nodes = parents.filter(|parent| parent != page && found.insert(parent.clone())).collect();
    }
    found
}
