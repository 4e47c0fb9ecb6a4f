//! Finds the one field that a label or a named wrapper stands for.

use super::plan::suits;
use crate::Agent;
use crate::look::tree_options;
use crate::sight::field_for;
use deskglove_model::control::{Address, SourceId, ValueInput};
use deskglove_model::protocol::act::Action;
use deskglove_model::protocol::observe::KnownControl;
use deskglove_model::text::bare_label;
use deskglove_model::{Control, ControlAction, ControlType, Result};
use deskglove_platform::{Budget, Relation, View};

/// A field that starts further than this from a label is not taken to belong to it.
const MAX_GAP: i32 = 300;

fn is_operable(control: &Control) -> bool {
    control.actions.iter().any(|action| *action != ControlAction::ScrollIntoView && action.scroll_step().is_none())
}

/// Returns the only control that `fits`. What lies inside such a control is a part of it, and no second one.
fn only(controls: &[Control], fits: impl Fn(&Control) -> bool) -> Option<Control> {
    let mut fitting = controls.iter().enumerate().filter(|(_, control)| fits(control));
    let (position, first) = fitting.next()?;
    let last_part = position + deskglove_model::control::descendants(controls, position).len();
    fitting.all(|(other, _)| other <= last_part).then(|| first.clone())
}

/// Returns what comes next after `label` in its line, unless that shows a caption of its own or has another label.
fn unlabelled_beside<'a>(controls: &'a [Control], label: &Control) -> Option<&'a Control> {
    let own = label.visible_rect()?;
    let in_line =
        |control: &Control| control.visible_rect().filter(|rect| (rect.top..rect.bottom).contains(&own.center().y));
    let gap = |control: &Control| Some(in_line(control)?.left - own.right).filter(|gap| (0..MAX_GAP).contains(gap));
    let shows_something = |control: &&Control| is_operable(control) || !control.name.is_empty();
    let beside = controls.iter().filter(shows_something).filter_map(|control| Some((gap(control)?, control)));
    let (_, next) = beside.min_by_key(|(gap, _)| *gap)?;
    // Between two boxes, a label may as well be the caption of the one before it.
    let is_box = |control: &Control| matches!(control.control_type, ControlType::CheckBox | ControlType::RadioButton);
    let lies_before =
        |control: &Control| in_line(control).is_some_and(|rect| (0..MAX_GAP).contains(&(own.left - rect.right)));
    if is_box(next) && controls.iter().any(|other| is_box(other) && other.name.is_empty() && lies_before(other)) {
        return None;
    }
    let has_label = controls.iter().any(|other| other.control_type == ControlType::Text && other.name == next.name);
    (next.name.is_empty() || (next.value.is_some() && (!has_label || next.value.as_ref() == Some(&next.name))))
        .then_some(next)
}

impl Agent {
    /// Returns the control that `action` is meant for, if `named` only labels or wraps it. A cell that was named by its
    /// row and column counts as a wrapper too.
    pub(super) fn stand_in(
        &self,
        action: &Action,
        view: &View,
        named: &KnownControl,
        is_cell: bool,
        budget: &Budget,
    ) -> Result<Option<Control>> {
        use ControlType::*;
        let is_pointer =
            !matches!(action, Action::Type { .. } | Action::Keys { .. } | Action::SetValue { .. } | Action::Invoke(_));
        let scrolls = matches!(action, Action::Invoke(Some(action)) if *action == ControlAction::ScrollIntoView || action.scroll_step().is_some());
        if named.source == SourceId::Pixels {
            let (id, takes_keys) = (field_for(&named.id), !is_pointer && !matches!(action, Action::Invoke(_)));
            let field = || self.sources.control(view, Address { id: &id, ..named.address() }, 0, budget);
            return takes_keys.then(field).transpose();
        }
        if is_pointer || scrolls || !(is_cell || matches!(named.control_type, Text | Pane | Group | Custom)) {
            return Ok(None);
        }
        let control = self.relocate(view, named, 0, budget)?;
        if control.value.is_some()
            || matches!(control.source, SourceId::Named(_))
            || (is_operable(&control) && suits(action, &control) && !matches!(action, Action::Keys { .. }))
        {
            return Ok(None);
        }
        let fits = |field: &Control| {
            field.id != control.id
                && !field.internal.hidden
                && suits(action, field)
                && (is_operable(field) || !field.enabled)
        };
        if let Some(field) = only(&self.related(view, &control, Relation::Labelled, budget)?, fits) {
            return Ok(Some(field));
        }
        if control.control_type != Text {
            let parts = self.tree(view, Some(control.address()), tree_options(true), budget)?;
            // Keys for a date go to its first part, and from there on to the others.
            let first = parts.controls.iter().find(|part| fits(part));
            let is_date =
                first.is_some_and(|part| part.takes_text() && part.internal.value_input == ValueInput::Overtype);
            if is_date && matches!(action, Action::Keys { .. } | Action::Type { clear: false, .. }) {
                return Ok(first.cloned());
            }
            // A pane that has the keyboard itself, such as a canvas, is what keys are meant for.
            let keeps_keys = |field: &Control| control.focused && !field.focused;
            return Ok(only(&parts.controls, fits).filter(|field| parts.incomplete.is_none() && !keeps_keys(field)));
        }
        let shown = self.tree(view, None, tree_options(!control.on_screen()), budget)?.controls;
        let namesake = only(&shown, |field| fits(field) && bare_label(&field.name) == bare_label(&control.name));
        Ok(namesake.or_else(|| unlabelled_beside(&shown, &control).filter(|field| fits(field)).cloned()))
    }
}
