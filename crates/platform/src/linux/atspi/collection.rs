//! Lists the nodes of a web page in one call, which a browser answers far sooner than a walk would.

use super::app::{App, Object, Reference};
use super::reply_cache::{self, CallKey};
use super::roots::MAX_DEPTH;
use atspi_common::{Role, State};
use futures_util::future::join_all;
use std::collections::{HashMap, HashSet};

const COLLECTION: &str = "org.a11y.atspi.Collection";
const MATCH_ALL: i32 = 1;
const MATCH_ANY: i32 = 2;
const IN_DOCUMENT_ORDER: u32 = 1;

async fn matches(app: &App, page: &Object, roles: &[Role], states: u64, most: usize) -> Option<Vec<Object>> {
    let mut role_bits = vec![0i32; 5];
    roles.iter().for_each(|role| role_bits[*role as usize / 32] |= 1 << (*role as usize % 32));
    let states = vec![states as i32, (states >> 32) as i32];
    let (attributes, interfaces) = (HashMap::<&str, &str>::new(), Vec::<&str>::new());
    let role_match = if roles.is_empty() { MATCH_ALL } else { MATCH_ANY };
    let rule = (states, MATCH_ALL, attributes, MATCH_ALL, role_bits, role_match, interfaces, MATCH_ALL, false);
    let body = (rule, IN_DOCUMENT_ORDER, i32::try_from(most).ok()?, true);
    let found: Vec<Reference> = app.send(page, COLLECTION, "GetMatches", body).await?;
    Some(found.into_iter().filter_map(Object::unless_null).collect())
}

/// Returns at most `most` nodes below `page`. If `roles` are given, only nodes with one of them count.
pub async fn below(app: &App, page: &Object, roles: &[Role], most: usize) -> Option<Vec<Object>> {
    matches(app, page, roles, 0, most).await
}

/// Returns at most `most` nodes below `page` that claim to show.
pub async fn showing(app: &App, page: &Object, most: usize) -> Vec<Object> {
    if app.quirks.cannot_list_page_nodes {
        return Vec::new();
    }
    let ask = || matches(app, page, &[], State::Showing as u64, most);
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
