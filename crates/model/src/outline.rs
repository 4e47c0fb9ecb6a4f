//! The compact text form of a tree, and the difference between two.

mod interactive;

pub use interactive::{fold_runs, interactive};

use crate::control::{ExpandCollapse, Toggle};
use crate::text::quoted;
use crate::{Control, ControlAction, ControlType};
use serde::Serialize;
use std::collections::HashMap;
use std::fmt::Write;

/// Drops the nodes that tell a reader nothing, and lifts their children into their place.
pub fn fold(controls: Vec<Control>) -> Vec<Control> {
    without(controls, is_noise)
}

/// Drops each control that `is_dropped` accepts, given the nearest of its ancestors that stays.
fn without(controls: Vec<Control>, mut is_dropped: impl FnMut(&Control, &Control) -> bool) -> Vec<Control> {
    let mut kept: Vec<Control> = Vec::new();
    // The original depth of each kept ancestor, and where it is in `kept`.
    let mut ancestors: Vec<(u32, usize)> = Vec::new();
    for mut control in controls {
        ancestors.retain(|(depth, _)| *depth < control.depth);
        let parent = ancestors.last().map(|(_, position)| &kept[*position]);
        if parent.is_some_and(|parent| is_dropped(&control, parent)) {
            continue;
        }
        let original_depth = std::mem::replace(&mut control.depth, ancestors.len() as u32);
        ancestors.push((original_depth, kept.len()));
        kept.push(control);
    }
    kept
}

fn is_noise(control: &Control, parent: &Control) -> bool {
    use ControlType::*;
    let name = control.name.trim();
    let has_value = control.value.as_ref().is_some_and(|value| !value.is_empty());
    let takes_focus_in_page = control.internal.in_page && control.internal.focusable;
    if (control.focused && !parent.focused) || control.omitted.is_some() || control.is_seen() || takes_focus_in_page {
        return false;
    }
    let passive = control.actions.iter().all(|action| *action == ControlAction::ScrollIntoView);
    match control.control_type {
        Separator | ScrollBar => true,
        Text => {
            // A heading that repeats the title of its page or window is shown all the same.
            let is_caption = name == parent.name.trim() && !matches!(parent.control_type, Document | Window);
            !has_value && passive && (name.is_empty() || is_caption || parent.value.as_deref() == Some(name))
        }
        Pane | Group | Custom | Image => name.is_empty() && !has_value && passive,
        DataItem => control.value.as_deref() == Some("") || (parent.control_type == DataItem && name == parent.name),
        _ => false,
    }
}

/// Writes one control on one line: `[3] Button "Save" id=save (10,20 80x30) disabled actions=[Invoke]`.
pub fn line(index: u64, control: &Control) -> String {
    write_line(index, control, false)
}

/// Like `line`, without what a name makes needless and what the control's type and state imply: `[3] Button "Save"`.
pub fn short_line(index: u64, control: &Control) -> String {
    write_line(index, control, true)
}

fn write_line(index: u64, control: &Control, is_short: bool) -> String {
    use ControlType::*;
    let is_told_by_name = is_short && !control.name.is_empty();
    let is_told_by_type = is_short && matches!(control.control_type, MenuBar | ToolBar | StatusBar | Table | Tab);
    let mut line = format!("[{index}] {:?}", control.control_type);
    let mut add = |part: std::fmt::Arguments| {
        let _ = write!(line, " {part}");
    };
    if !control.name.is_empty() {
        add(format_args!("{}", quoted(&control.name)));
    }
    match control.automation_id.as_str() {
        "" => {}
        _ if is_told_by_name => {}
        id if id.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c)) => add(format_args!("id={id}")),
        id => add(format_args!("id={}", quoted(id))),
    }
    if let Some(rect) = control.rect.filter(|_| !is_told_by_name && !is_told_by_type) {
        add(format_args!("({},{} {}x{})", rect.left, rect.top, rect.width(), rect.height()));
    }
    let (state, opens_anyway) = (&control.state, control.control_type == ComboBox);
    let looks_passive = matches!(control.control_type, Text | Image | Group | Pane | Custom);
    let flags = [
        (is_short && looks_passive && control.can(ControlAction::Invoke), "clickable"),
        (!control.enabled, "disabled"),
        (!control.on_screen(), "offscreen"),
        (control.focused, "focused"),
        (control.password, "password"),
        (control.is_seen(), "source=pixels"),
        (control.doubtful, "doubtful"),
        (state.selected == Some(true), "selected"),
        (state.read_only == Some(true), "read_only"),
        (state.toggle == Some(Toggle::On), "toggle=on"),
        (state.toggle == Some(Toggle::Off), "toggle=off"),
        (state.toggle == Some(Toggle::Indeterminate), "toggle=indeterminate"),
        (state.expand_collapse == Some(ExpandCollapse::Expanded), "expanded"),
        (state.expand_collapse == Some(ExpandCollapse::Collapsed) && !(is_short && opens_anyway), "collapsed"),
    ];
    flags.iter().filter(|(set, _)| *set).for_each(|(_, flag)| add(format_args!("{flag}")));
    if let Some(value) = control.value.as_ref().filter(|value| !(is_short && value.is_empty())) {
        add(format_args!("value={}{}", quoted(value), if control.value_truncated { "…" } else { "" }));
    }
    if let Some((least, greatest)) = control.range {
        add(format_args!("range={least}..{greatest}"));
    }
    for (axis, percent) in [("x", state.horizontal_scroll_percent), ("y", state.vertical_scroll_percent)] {
        percent.inspect(|percent| add(format_args!("scroll_{axis}={percent}%")));
    }
    if !control.actions.is_empty() && !is_short {
        let names: Vec<_> = control.actions.iter().map(|action| format!("{action:?}")).collect();
        add(format_args!("actions=[{}]", names.join(",")));
    }
    if let Some(omitted) = &control.omitted {
        add(format_args!("omitted={}", quoted(omitted)));
    }
    line
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Diff<'a> {
    pub added: Vec<&'a str>,
    pub removed: Vec<&'a str>,
    /// The changed lines as they are now.
    pub changed: Vec<&'a str>,
}

/// Compares two outlines, each a list of indexes with their lines.
pub fn diff<'a>(old: &'a [(u64, String)], new: &'a [(u64, String)]) -> Diff<'a> {
    let mut unseen: HashMap<u64, &str> = old.iter().map(|(index, line)| (*index, line.as_str())).collect();
    let mut diff = Diff::default();
    for (index, line) in new {
        match unseen.remove(index) {
            None => diff.added.push(line),
            Some(before) if before != line => diff.changed.push(line),
            Some(_) => {}
        }
    }
    diff.removed = old.iter().filter_map(|(index, _)| unseen.remove(index)).collect();
    diff
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ControlType::*;
    use crate::control::sample;

    #[test]
    fn layout_boxes_and_captions_fold_away() {
        let tree = vec![
            sample(0, Window, "App"),
            sample(1, Pane, ""),
            sample(2, Button, "OK"),
            sample(3, Text, "OK"),
            sample(1, Text, "Ready"),
        ];
        let folded: Vec<_> = fold(tree).into_iter().map(|control| (control.depth, control.name)).collect();
        assert_eq!(folded, [(0, "App".into()), (1, "OK".into()), (1, "Ready".into())]);
    }

    #[test]
    fn a_name_cannot_forge_a_line() {
        assert_eq!(line(1, &sample(0, Text, "a\"\n[2] Button")), r#"[1] Text "a\"\n[2] Button""#);
    }

    #[test]
    fn a_control_that_only_changed_place_in_the_list_is_no_change() {
        let outline = |lines: &[(u64, &str)]| lines.iter().map(|(i, line)| (*i, line.to_string())).collect::<Vec<_>>();
        let (old, new) = (outline(&[(1, "a"), (2, "b"), (3, "c")]), outline(&[(2, "b"), (3, "C"), (4, "d")]));
        assert_eq!(diff(&old, &new), Diff { added: vec!["d"], removed: vec!["a"], changed: vec!["C"] });
    }
}
