//! Turns the controls of one read into a tree with keys, and keeps what that read has missed.

use super::keys::Origin;
use crate::sources::Composed;
use deskglove_model::control::SourceId;
use deskglove_model::live::{Entry, MAX_NODES, NodeFields, Replica, digest, keeping_unread};
use deskglove_model::protocol::inspect::ProviderError;
use deskglove_model::{Control, Window};
use std::collections::HashMap;
use std::sync::Arc;

pub struct KeyedTree {
    pub entries: Vec<Entry>,
    /// A digest of the content, so that a cursor is good for an equal tree in any agent. It is never 0, which in a
    /// cursor stands for no tree.
    pub digest: u64,
}

impl KeyedTree {
    pub fn new(entries: Vec<Entry>) -> Arc<Self> {
        let each = |entry: &Entry| digest((&entry.key, entry.depth, serde_json::to_vec(&entry.node).ok()));
        Arc::new(Self { digest: digest(entries.iter().map(each).collect::<Vec<_>>()).max(1), entries })
    }
}

/// A live tree as one read found it.
pub struct Snapshot {
    pub tree: Arc<KeyedTree>,
    pub origins: HashMap<String, Origin>,
    pub incomplete: Option<String>,
    pub provider_errors: Vec<ProviderError>,
}

fn with_keys(
    controls: Vec<Control>,
    window: &Window,
    is_listed: impl Fn(&SourceId) -> bool,
) -> (Vec<Entry>, HashMap<String, Origin>) {
    let (mut replica, mut origins) = (Replica::default(), HashMap::new());
    let mut ancestors: Vec<(u32, String)> = Vec::new();
    for mut control in controls {
        // A source counts from where the window is, so its rectangles mean nothing if that is not known.
        control.rect.take_if(|_| window.position_unknown);
        let (origin, depth) = (Origin::new(window.handle, &control, is_listed(&control.source)), control.depth);
        while ancestors.pop_if(|(above, _)| *above >= depth).is_some() {}
        let (key, parent) = (origin.key(), ancestors.last().map(|(_, key)| key.clone()));
        // A node that hangs in two places is shown in the first.
        if replica.append(key.clone(), parent, NodeFields::from(control).bounded()).is_ok() {
            origins.insert(key.clone(), origin);
        }
        ancestors.push((depth, key));
    }
    (replica.entries(), origins)
}

impl Snapshot {
    /// A node that was not read is not known to be gone, so it stays as it was in `before`.
    pub fn new(
        Composed { tree, partial, mut failed, errors, .. }: Composed,
        window: &Window,
        is_listed: impl Fn(&SourceId) -> bool,
        before: Option<&Self>,
    ) -> Self {
        let (mut entries, mut origins) = with_keys(tree.controls, window, is_listed);
        if let Some(before) = before {
            let old = &before.tree.entries;
            // A tree that is always too large to read whole would otherwise never lose a node.
            let is_always_partial =
                before.incomplete.is_some() && (entries.len() * 10 >= old.len() * 9 || old.len() > 4 * MAX_NODES);
            failed.extend(partial.into_iter().filter(|_| !is_always_partial));
            if !failed.is_empty() {
                let is_unread = |entry: &Entry| {
                    before.origins.get(&entry.key).is_some_and(|origin| failed.contains(&origin.control.source))
                };
                entries = keeping_unread(old, &entries, is_unread);
                for (key, origin) in entries.iter().filter_map(|entry| before.origins.get_key_value(&entry.key)) {
                    origins.entry(key.clone()).or_insert_with(|| origin.clone());
                }
            }
        }
        let same = before.map(|before| before.tree.clone()).filter(|tree| tree.entries == entries);
        let (incomplete, tree) = (tree.incomplete, same.unwrap_or_else(|| KeyedTree::new(entries)));
        Self { tree, origins, incomplete, provider_errors: errors }
    }
}
