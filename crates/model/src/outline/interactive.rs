//! The short form of a tree, for a reader who wants to operate a window and not to inspect it.

use super::{fold, without};
use crate::control::descendants;
use crate::reading_order::in_reading_order;
use crate::text::bare_label;
use crate::{Control, ControlAction, ControlType};
use std::collections::HashSet;

/// This many nameless siblings that look alike become one line.
const SHORTEST_RUN: usize = 4;
/// A caption lies at most this many controls away from what it names.
const CAPTION_REACH: usize = 2;

fn is_passive(control: &Control) -> bool {
    control.actions.iter().all(|action| *action == ControlAction::ScrollIntoView)
        && control.value.as_ref().is_none_or(String::is_empty)
        && control.omitted.is_none()
        && !control.focused
}

/// Whether the control only repeats the name of a neighbour, of what holds it, or of the one thing that it holds.
fn is_repetition(controls: &[Control], position: usize) -> bool {
    use ControlType::*;
    let control = &controls[position];
    let has_its_name = |other: &Control| bare_label(&other.name) == bare_label(&control.name);
    let near = position.saturating_sub(CAPTION_REACH)..controls.len().min(position + CAPTION_REACH + 1);
    let is_captioned = |other: &Control| !matches!(other.control_type, Text | Image | DataItem | Window | Document);
    is_passive(control)
        && match control.control_type {
            Text | Image => controls[near].iter().any(|other| is_captioned(other) && has_its_name(other)),
            DataItem | Group | Pane | ListItem => {
                matches!(descendants(controls, position), [only] if (control.name.is_empty() || has_its_name(only)) && is_captioned(only))
            }
            _ => false,
        }
}

/// Returns the controls in reading order, without captions that repeat a name.
pub fn interactive(controls: Vec<Control>) -> Vec<Control> {
    let controls = fold(in_reading_order(controls));
    let mut repetitions: HashSet<_> =
        (0..controls.len()).filter(|own| is_repetition(&controls, *own)).map(|own| controls[own].id.clone()).collect();
    // A caption inside a wrapper of its name must stay if the wrapper is what was dropped.
    for pair in controls.windows(2).filter(|pair| pair[1].depth > pair[0].depth) {
        if repetitions.contains(&pair[0].id) {
            repetitions.remove(&pair[1].id);
        }
    }
    without(controls, |control, _| repetitions.contains(&control.id))
}

/// Writes indexes as `4-7,9`.
fn ranges(indexes: &[u64]) -> String {
    let range = |run: &[u64]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    indexes.chunk_by(|one, next| one + 1 == *next).map(range).collect::<Vec<_>>().join(",")
}

/// Returns each control's depth and line, where a run of nameless siblings that differ only in their places has one
/// line: `[4-19] Button ×16 (10,20 320x40)`. `lines` has the index and the line of each of `controls`.
pub fn fold_runs(controls: &[Control], lines: &[(u64, String)]) -> Vec<(u32, String)> {
    let bare = |position: usize| {
        let control = &controls[position];
        let is_leaf = controls.get(position + 1).is_none_or(|next| next.depth <= control.depth);
        let line = || super::short_line(0, &Control { rect: None, ..control.clone() });
        (control.name.is_empty() && is_leaf).then(|| (control.depth, line()))
    };
    let looks: Vec<_> = (0..controls.len()).map(|position| (position, bare(position))).collect();
    let mut folded = Vec::new();
    for run in looks.chunk_by(|one, next| one.1.is_some() && one.1 == next.1) {
        let positions = run[0].0..run[0].0 + run.len();
        if run.len() < SHORTEST_RUN {
            folded.extend(positions.map(|own| (controls[own].depth, lines[own].1.clone())));
            continue;
        }
        let (first, indexes) = (&controls[run[0].0], Vec::from_iter(lines[positions.clone()].iter().map(|own| own.0)));
        let rect = controls[positions].iter().filter_map(|own| own.rect).reduce(|all, one| all.union(&one));
        let line = super::short_line(0, &Control { rect, ..first.clone() });
        let rest = line.splitn(3, ' ').nth(2).map(|rest| format!(" {rest}")).unwrap_or_default();
        folded.push((first.depth, format!("[{}] {:?} ×{}{rest}", ranges(&indexes), first.control_type, run.len())));
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::super::short_line;
    use super::*;
    use crate::ControlType::*;
    use crate::control::{Toggle, sample};

    #[test]
    fn a_label_goes_only_if_its_field_has_its_name() {
        let tree = [(Window, "App"), (Text, "Name: *"), (Edit, "Name"), (Text, "City"), (Edit, "")];
        let tree = (0..).zip(tree).map(|(position, (kind, name))| sample(u32::from(position > 0), kind, name));
        let names: Vec<_> = interactive(tree.collect()).into_iter().map(|control| control.name).collect();
        assert_eq!(names, ["App", "Name", "City", ""]);
    }

    #[test]
    fn a_run_of_nameless_controls_is_one_line_that_keeps_their_indexes_and_hides_no_state() {
        let mut tree = vec![sample(0, Button, ""); 6];
        tree[5].state.toggle = Some(Toggle::On);
        let lines: Vec<_> =
            [3, 4, 5, 9, 10, 11].into_iter().zip(&tree).map(|(i, own)| (i, short_line(i, own))).collect();
        let folded: Vec<_> = fold_runs(&tree, &lines).into_iter().map(|(_, line)| line).collect();
        assert_eq!(folded, ["[3-5,9-10] Button ×5", "[11] Button toggle=on"]);
    }
}
