//! What a control inherits from those above it, and the actions that follow from its state. Both readers use this.

use crate::View;
use deskglove_model::control::ExpandCollapse;
use deskglove_model::{Control, ControlAction, ControlType, Rect, Window};

pub const MAX_NAME_CHARS: usize = 1000;

#[derive(Debug, Clone, Copy)]
pub struct Place {
    pub depth: u32,
    /// The area through which the controls at this place are seen.
    pub viewport: Rect,
    pub hidden: bool,
    pub in_popup: bool,
    pub in_page: bool,
    /// The parent is a control whose children show in a popup, or not at all.
    pub opens_popup: bool,
}

impl Place {
    /// The place of the top control of `window`.
    pub fn of(window: &Window, view: &View) -> Self {
        Self {
            depth: 0,
            viewport: window.rect.intersect(&view.screen).unwrap_or_default(),
            hidden: window.minimized,
            in_popup: window.is_transient(),
            in_page: false,
            opens_popup: false,
        }
    }

    /// Fills in where `control` lies and what can be done with it, from what its reader has set.
    pub fn settle(&self, control: &mut Control) {
        control.rect = control.rect.filter(|rect| !rect.is_empty());
        (control.depth, control.internal.viewport) = (self.depth, self.viewport);
        (control.internal.in_popup, control.internal.in_page) = (self.in_popup, self.in_page && !self.in_popup);
        control.internal.hidden |= self.hidden;
        let is_clipped = control.rect.is_some_and(|rect| rect.intersect(&self.viewport).is_none());
        control.state.offscreen = Some(control.internal.hidden || is_clipped || control.state.offscreen == Some(true));
        control.actions = actions(control);
    }

    /// The place of the children of a settled control. `clip` is the area that it shows them in, if it has one.
    pub fn below(&self, control: &Control, clip: Option<Rect>) -> Self {
        Self {
            depth: self.depth + 1,
            viewport: clip.map_or(self.viewport, |clip| clip.intersect(&self.viewport).unwrap_or_default()),
            hidden: control.internal.hidden,
            opens_popup: matches!(
                control.control_type,
                ControlType::ComboBox | ControlType::MenuItem | ControlType::SplitButton
            ),
            ..*self
        }
    }
}

/// Lists the actions that a control's role and state allow, and those that its reader has already found. Real input
/// does what the toolkit cannot.
fn actions(control: &Control) -> Vec<ControlAction> {
    use {ControlAction::*, ControlType as Type};
    let (state, kind) = (&control.state, control.control_type);
    let is_stateful = state.toggle.is_some() || state.selected.is_some() || state.expand_collapse.is_some();
    let is_pressable =
        matches!(kind, Type::Button | Type::SplitButton | Type::MenuItem | Type::Hyperlink | Type::HeaderItem);
    let offered = [
        (Invoke, is_pressable && !is_stateful),
        (Toggle, state.toggle.is_some() || kind == Type::CheckBox),
        (Expand, state.expand_collapse == Some(ExpandCollapse::Collapsed)),
        (Collapse, state.expand_collapse == Some(ExpandCollapse::Expanded)),
        (Select, state.selected.is_some() || matches!(kind, Type::RadioButton | Type::TabItem)),
        (SetValue, kind == Type::ComboBox || (kind == Type::Edit && state.read_only != Some(true))),
        (ScrollIntoView, !control.on_screen() && !control.internal.hidden),
        (ScrollUp, state.vertical_scroll_percent.is_some()),
        (ScrollDown, state.vertical_scroll_percent.is_some()),
        (ScrollLeft, state.horizontal_scroll_percent.is_some()),
        (ScrollRight, state.horizontal_scroll_percent.is_some()),
    ];
    offered.into_iter().filter(|(action, has)| *has || control.can(*action)).map(|(action, _)| action).collect()
}

pub fn tidy_percent(percent: f64) -> f64 {
    (percent.clamp(0.0, 100.0) * 10.0).round() / 10.0
}
