//! The events that turn one tree into another.

use super::{Entry, NodeFields};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::{BTreeMap, HashMap, HashSet};

/// A node's place in a tree. `after` is the sibling before it, or `None` for a first child.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub parent: Option<String>,
    pub after: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub from: Position,
    pub to: Position,
}

/// The old and new value of a field. Null stands for a field that is left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    pub old: Value,
    pub new: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Added {
        key: String,
        parent: Option<String>,
        after: Option<String>,
        #[serde(flatten)]
        node: Box<NodeFields>,
    },
    Changed {
        key: String,
        parent: Option<String>,
        changes: BTreeMap<String, FieldChange>,
        /// The node's descendants move along with it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        moved: Option<Move>,
    },
    /// A node is removed only after all its children have been removed or moved away.
    Removed { key: String, parent: Option<String> },
}

#[derive(Clone, Copy)]
pub(super) struct Link<'a> {
    pub parent: Option<&'a str>,
    pub after: Option<&'a str>,
}

impl From<Link<'_>> for Position {
    fn from(link: Link) -> Self {
        Self { parent: link.parent.map(Into::into), after: link.after.map(Into::into) }
    }
}

pub(super) fn links(tree: &[Entry]) -> Vec<Link<'_>> {
    let mut open: Vec<&Entry> = Vec::new();
    let link = |entry| {
        let (entry, mut after): (&Entry, _) = (entry, None);
        while let Some(closed) = open.pop_if(|last| last.depth >= entry.depth) {
            after = Some(closed.key.as_str());
        }
        let parent = open.last().copied().map(|parent| parent.key.as_str());
        open.push(entry);
        Link { parent, after }
    };
    tree.iter().map(link).collect()
}

pub(super) fn fields(node: &NodeFields) -> Map<String, Value> {
    match serde_json::to_value(node) {
        Ok(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

fn field_changes(old: &NodeFields, new: &NodeFields) -> BTreeMap<String, FieldChange> {
    if old == new {
        return BTreeMap::new();
    }
    let (old, new) = (fields(old), fields(new));
    let change = |name: &String| {
        let [old, new] = [&old, &new].map(|fields| fields.get(name).cloned().unwrap_or_default());
        (old != new).then(|| (name.clone(), FieldChange { old, new }))
    };
    old.keys().chain(new.keys()).filter_map(change).collect()
}

/// Returns a longest increasing subsequence of `numbers`.
fn longest_rise(numbers: &[usize]) -> Vec<usize> {
    // `ends` has, for each length, the index of the lowest number that ends a run of that length. `previous` has, for
    // each number, the index of the one before it in its run.
    let (mut ends, mut previous) = (Vec::<usize>::new(), Vec::new());
    for (place, number) in numbers.iter().enumerate() {
        let length = ends.partition_point(|end| numbers[*end] < *number);
        previous.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        ends.splice(length..ends.len().min(length + 1), [place]);
    }
    std::iter::successors(ends.last().copied(), |place| previous[*place]).map(|place| numbers[place]).collect()
}

/// Returns the events that turn `old` into `new`. Additions, changes and moves come in the new tree's order, so that
/// the nodes they name are already in place. Removals come last. As few siblings as possible count as moved.
pub fn diff(old: &[Entry], new: &[Entry]) -> Vec<Event> {
    let (old_links, new_links) = (links(old), links(new));
    let old_places: HashMap<&str, usize> = old.iter().zip(0..).map(|(entry, place)| (&*entry.key, place)).collect();
    let mut siblings = HashMap::<_, Vec<usize>>::new();
    for (entry, link) in new.iter().zip(&new_links) {
        let place = old_places.get(&*entry.key).filter(|place| old_links[**place].parent == link.parent);
        siblings.entry(link.parent).or_default().extend(place);
    }
    let unmoved: HashSet<usize> = siblings.values().flat_map(|places| longest_rise(places)).collect();

    let (mut events, mut survives) = (Vec::new(), vec![false; old.len()]);
    for (entry, link) in new.iter().zip(new_links) {
        let Some(&place) = old_places.get(&*entry.key) else {
            let Position { parent, after } = link.into();
            events.push(Event::Added { key: entry.key.clone(), parent, after, node: entry.node.clone().into() });
            continue;
        };
        survives[place] = true;
        let changes = field_changes(&old[place].node, &entry.node);
        let moved = (!unmoved.contains(&place)).then(|| Move { from: old_links[place].into(), to: link.into() });
        if moved.is_some() || !changes.is_empty() {
            events.push(Event::Changed { key: entry.key.clone(), parent: link.parent.map(Into::into), changes, moved });
        }
    }
    let removal =
        |place: usize| Event::Removed { key: old[place].key.clone(), parent: old_links[place].parent.map(Into::into) };
    events.extend((0..old.len()).rev().filter(|place| !survives[*place]).map(removal));
    events
}

#[cfg(test)]
mod tests {
    use super::super::replica::tests::tree;
    use super::super::{Replica, subtree};
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// Makes a tree of any shape, with keys from a set so small that two trees share most of them.
    fn any_tree() -> impl Strategy<Value = Vec<Entry>> {
        let keys = Just((0..24).collect::<Vec<u8>>()).prop_shuffle();
        (keys, prop::collection::vec((0..5u32, 0..3u8, any::<bool>()), 0..24)).prop_map(|(keys, shapes)| {
            let mut deepest = 0;
            let entry = |(key, (depth, name, flag)): (u8, (u32, u8, bool))| {
                let depth = depth.min(deepest);
                deepest = depth + 1;
                let mut node =
                    NodeFields { name: name.to_string(), value: flag.then(String::new), ..NodeFields::default() };
                node.state.vertical_scroll_percent = flag.then_some(name.into());
                node.attributes.extend((name == 0).then(|| ("role".into(), "x".into())));
                Entry { key: key.to_string(), depth, node }
            };
            keys.into_iter().zip(shapes).map(entry).collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn patches_turn_the_old_tree_into_the_new_one(old in any_tree(), new in any_tree()) {
            let mut replica = Replica::of(&old);
            for event in diff(&old, &new) {
                match &event {
                    Event::Added { key, .. } => prop_assert!(subtree(&old, key).is_none(), "a move passed for an addition"),
                    Event::Removed { key, .. } => prop_assert!(subtree(&new, key).is_none(), "a move passed for a removal"),
                    Event::Changed { .. } => {}
                }
                replica.apply(serde_json::from_str(&serde_json::to_string(&event).unwrap()).unwrap()).unwrap();
            }
            prop_assert_eq!(replica.entries(), new.clone());
            prop_assert_eq!(diff(&new, &new), []);
        }
    }

    #[test]
    fn one_move_is_one_event_that_says_from_where_to_where() {
        let events = diff(&tree("r .a ..x .b .c"), &tree("r .b .c .a ..x"));
        let expected = serde_json::json!([{
            "event": "changed", "key": "a", "parent": "r", "changes": {},
            "moved": { "from": { "parent": "r", "after": null }, "to": { "parent": "r", "after": "c" } },
        }]);
        assert_eq!(serde_json::json!(events), expected);
    }
}
