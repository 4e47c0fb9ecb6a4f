//! Fills the reply cache from `Cache.GetItems`, which gives most of an app's nodes in one reply. That reply is never
//! trusted to be complete.

use super::app::{App, Object, Reference};
use super::reply_cache::{CallKey, ReplyCache};
use std::collections::HashMap;
use std::time::Instant;
use zbus::zvariant::ObjectPath;

/// The fields are object, app, parent, index in parent, child count, interfaces, name, role, description and states.
type Row = (Reference, Reference, Reference, i32, i32, Vec<String>, String, u32, String, Vec<u32>);

pub async fn fill(cache: &ReplyCache, app: &App) {
    let (holder, asked_at) =
        (app.root.sibling(ObjectPath::from_static_str_unchecked("/org/a11y/atspi/cache")), Instant::now());
    let rows: Vec<Row> = app.send(&holder, "org.a11y.atspi.Cache", "GetItems", ()).await.unwrap_or_default();
    let mut families: HashMap<Reference, Vec<(i32, Reference)>> = HashMap::new();
    for (own, _, parent, index, ..) in &rows {
        families.entry(parent.clone()).or_default().push((*index, own.clone()));
    }
    for (own, _, _, _, child_count, _, name, role, description, states) in rows {
        let mut children = families.remove(&own).unwrap_or_default();
        children.sort_by_key(|(index, _)| *index);
        let (object, key) = (Object::from(own), |member| CallKey::new(member, ()));
        cache.keep(&object, key("GetState"), asked_at, Some(states));
        cache.keep(&object, key("GetRole"), asked_at, Some(role));
        cache.keep(&object, key("Name"), asked_at, Some(name));
        cache.keep(&object, key("Description"), asked_at, Some(description));
        // The list of children is kept only if every child is known, each at its own index.
        if children.iter().map(|(index, _)| *index).eq(0..child_count) && child_count >= 0 {
            let children: Vec<Reference> = children.into_iter().map(|(_, child)| child).collect();
            cache.keep(&object, key("GetChildren"), asked_at, Some(children));
        }
    }
}
