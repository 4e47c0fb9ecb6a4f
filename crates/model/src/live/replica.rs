//! A tree that events are applied to, as a client keeps one.

use super::patch::{fields, links};
use super::{Entry, Event, NodeFields, Position};
use crate::text::quoted;
use crate::{Error, Result};
use std::collections::HashMap;

#[derive(Default)]
pub struct Replica {
    /// The nodes by key, each with its parent's key.
    nodes: HashMap<String, (Option<String>, NodeFields)>,
    children: HashMap<Option<String>, Vec<String>>,
}

fn misfit(key: &str, problem: &str) -> Error {
    Error::failed(format!("the node {} {problem}", quoted(crate::text::prefix(key, 100))))
}

impl Replica {
    /// Copies a tree. If a key occurs twice, the second node is left out, and its children go under the first.
    pub fn of(tree: &[Entry]) -> Self {
        let mut replica = Self::default();
        for (entry, link) in tree.iter().zip(links(tree)) {
            let _ = replica.append(entry.key.clone(), link.parent.map(Into::into), entry.node.clone());
        }
        replica
    }

    /// Adds a node as the last child of `parent`.
    pub fn append(&mut self, key: String, parent: Option<String>, node: NodeFields) -> Result<()> {
        let after = self.children.get(&parent).and_then(|siblings| siblings.last()).cloned();
        self.apply(Event::Added { key, parent, after, node: node.into() })
    }

    fn attach(&mut self, key: String, to: Position, node: NodeFields) -> Result<()> {
        if self.nodes.contains_key(&key) {
            return Err(misfit(&key, "comes twice"));
        }
        if to.parent.as_ref().is_some_and(|parent| !self.nodes.contains_key(parent)) {
            return Err(misfit(&key, "comes before its parent"));
        }
        let siblings = self.children.entry(to.parent.clone()).or_default();
        let place = match &to.after {
            Some(after) => siblings.iter().rposition(|sibling| sibling == after).map(|place| place + 1),
            None => Some(0),
        };
        siblings.insert(place.ok_or_else(|| misfit(&key, "follows a sibling that it does not have"))?, key.clone());
        self.nodes.insert(key, (to.parent, node));
        Ok(())
    }

    fn detach(&mut self, key: &str) -> Result<NodeFields> {
        let (parent, node) = self.nodes.remove(key).ok_or_else(|| misfit(key, "is not in the tree"))?;
        let siblings = self.children.entry(parent).or_default();
        siblings.iter().rposition(|sibling| sibling == key).map(|place| siblings.remove(place));
        Ok(node)
    }

    pub fn apply(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Added { key, parent, after, node } => self.attach(key, Position { parent, after }, *node),
            Event::Changed { key, changes, moved, .. } => {
                let (_, node) = self.nodes.get_mut(&key).ok_or_else(|| misfit(&key, "is not in the tree"))?;
                let mut changed = fields(node);
                changed.extend(changes.into_iter().map(|(name, change)| (name, change.new)));
                changed.retain(|_, value| !value.is_null());
                *node = serde_json::from_value(changed.into()).map_err(|_| misfit(&key, "cannot change so"))?;
                let Some(moved) = moved else { return Ok(()) };
                let node = self.detach(&key)?;
                self.attach(key, moved.to, node)
            }
            Event::Removed { key, .. } => match self.children.remove(&Some(key.clone())) {
                Some(children) if !children.is_empty() => Err(misfit(&key, "goes before its children")),
                _ => self.detach(&key).map(drop),
            },
        }
    }

    pub fn entries(&self) -> Vec<Entry> {
        let below = |parent: Option<String>, depth: u32| {
            self.children.get(&parent).into_iter().flatten().rev().map(move |key| (key, depth))
        };
        let (mut entries, mut waiting) = (Vec::new(), below(None, 0).collect::<Vec<_>>());
        while let Some((key, depth)) = waiting.pop() {
            entries.extend(self.nodes.get(key).map(|(_, node)| Entry { key: key.clone(), depth, node: node.clone() }));
            waiting.extend(below(Some(key.clone()), depth + 1));
        }
        entries
    }
}

/// Returns the new tree, together with those nodes of the old one that it lacks only because they were not read.
pub fn keeping_unread(old: &[Entry], new: &[Entry], is_unread: impl Fn(&Entry) -> bool) -> Vec<Entry> {
    let (mut replica, mut last_child) = (Replica::of(new), HashMap::<_, String>::new());
    for (entry, link) in old.iter().zip(links(old)) {
        let parent = link.parent.map(String::from);
        let is_in_place = match replica.nodes.get(&entry.key) {
            Some((parent_now, _)) => *parent_now == parent,
            None if is_unread(entry) => {
                let position = Position { parent, after: last_child.get(&link.parent).cloned() };
                replica.attach(entry.key.clone(), position, entry.node.clone()).is_ok()
            }
            None => false,
        };
        last_child.extend(is_in_place.then(|| (link.parent, entry.key.clone())));
    }
    replica.entries()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Builds a tree from keys, each of which follows one dot for each level of depth.
    pub fn tree(outline: &str) -> Vec<Entry> {
        let entry = |word: &str| Entry {
            key: word.trim_start_matches('.').into(),
            depth: word.matches('.').count() as u32,
            node: NodeFields::default(),
        };
        outline.split(' ').map(entry).collect()
    }

    #[test]
    fn what_was_not_read_stays_in_its_place_and_the_rest_may_go() {
        let (old, new) = (tree("r .a .P ..Q .b .gone ..R .S"), tree("r .new .a .b"));
        let is_unread = |entry: &Entry| entry.key.starts_with(char::is_uppercase);
        assert_eq!(keeping_unread(&old, &new, is_unread), tree("r .new .a .P ..Q .b .S"));
    }

    #[test]
    fn a_key_that_comes_twice_counts_once() {
        assert_eq!(Replica::of(&tree("r .a .b .a ..c")).entries(), tree("r .a ..c .b"));
    }
}
