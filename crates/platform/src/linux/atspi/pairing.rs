//! Pairs the nodes of two lists of one page, where nothing but their kinds, their texts and their order links them.

use std::collections::HashMap;
use std::hash::Hash;

/// Returns the positions of the items that are surely the same. An item that occurs once in each list is an anchor,
/// and what lies between two anchors is paired only if it is the same in both lists.
pub fn pairs<T: Eq + Hash>(left: &[T], right: &[T]) -> Vec<(usize, usize)> {
    // For each item, how often each list has it, and where the right one has it last.
    let mut counts = HashMap::<&T, (usize, usize, usize)>::new();
    left.iter().for_each(|item| counts.entry(item).or_default().0 += 1);
    for (position, item) in right.iter().enumerate() {
        let entry = counts.entry(item).or_default();
        (entry.1, entry.2) = (entry.1 + 1, position);
    }
    let anchors = left.iter().enumerate().filter_map(|(own, item)| match counts[item] {
        (1, 1, other) => Some((own, other)),
        _ => None,
    });
    let (mut paired, mut start) = (Vec::new(), (0, 0));
    for (own, other) in anchors.chain([(left.len(), right.len())]) {
        if right.get(start.1..other) == Some(&left[start.0..own]) {
            paired.extend((start.0..own).zip(start.1..other));
        }
        paired.extend((own < left.len()).then_some((own, other)));
        start = (own + 1, other + 1);
    }
    paired
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stretch_that_lacks_one_of_its_twins_is_left_unpaired() {
        assert_eq!(pairs(b"AxxBxxCx", b"AxBxxCx"), [(0, 0), (3, 2), (4, 3), (5, 4), (6, 5), (7, 6)]);
        assert_eq!(pairs(b"xxx", b"xx"), []);
        assert_eq!(pairs(b"BxAx", b"AxBx"), [(0, 2), (2, 0)]);
    }
}
