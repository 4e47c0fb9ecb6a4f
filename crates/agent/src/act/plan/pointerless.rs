//! Plans for a control whose place on the screen is not known, as under some Wayland compositors. What a click would do
//! is done without a click, or else refused.

use super::{Plan, Step};
use crate::checks::unplaced;
use deskglove_model::keys::{Key, Modifier};
use deskglove_model::protocol::act::{Action, Button};
use deskglove_model::{Control, ControlAction, ControlType, Result, Window};

/// Whether Space is a better way to press the control than its accessibility action. Unlike such an action, a key
/// runs the same handlers as a click, and cannot block later calls by opening a modal dialog.
fn is_better_pressed(window: &Window, control: &Control) -> bool {
    let takes_space =
        matches!(control.control_type, ControlType::Button | ControlType::CheckBox | ControlType::RadioButton);
    takes_space && control.internal.focusable && window.foreground
}

/// Whether the toolkit's own action for the control does what `action` means.
fn has_own_way(control: &Control, action: ControlAction) -> bool {
    match control.control_type {
        ControlType::MenuItem => !control.internal.quirks.menu_items_have_no_action,
        ControlType::DataItem | ControlType::ListItem | ControlType::TreeItem => action == ControlAction::Select,
        _ => true,
    }
}

impl Plan {
    pub(super) fn without_pointer(mut self, action: &Action, window: &Window, control: &Control) -> Result<Self> {
        let is_in_open_menu = control.internal.in_popup && control.control_type == ControlType::MenuItem;
        let in_place_of_click = match (&self.steps[..], action, self.performed) {
            (
                [Step::Click { button: Button::Left, count: 1, modifiers, hold }],
                Action::Invoke(_) | Action::Click { .. },
                _,
            ) if is_in_open_menu && modifiers.is_empty() && hold.is_zero() && window.foreground => {
                // These toolkits do not let another program give a menu item the focus.
                let focus =
                    if control.internal.quirks.menu_items_refuse_focus { Step::TabToFocus } else { Step::Focus };
                vec![focus, Step::Keys(vec![Key::Enter.into()])]
            }
            ([Step::Click { .. }], Action::Invoke(_), _) if is_better_pressed(window, control) => {
                vec![Step::Focus, Step::AwaitFocus, Step::Keys(vec![Key::Char(' ').into()])]
            }
            // A compositor opens a menu only in answer to the last key, and Mutter forgets a combination. So a lone
            // Shift is pressed first.
            ([Step::Click { .. }], Action::Invoke(_), Some(ControlAction::Expand))
                if has_own_way(control, ControlAction::Expand) && window.foreground =>
            {
                vec![Step::Keys(vec![Key::Modifier(Modifier::Shift).into()]), Step::Do(ControlAction::Expand)]
            }
            ([Step::Click { .. }], Action::Invoke(_), Some(performed)) if has_own_way(control, performed) => {
                vec![Step::Do(performed)]
            }
            ([Step::Click { .. }, Step::AwaitFocus, ..], ..) if control.internal.focusable => vec![Step::Focus],
            ([Step::Click { .. }, _, ..], Action::SetValue { .. }, _) if control.internal.focusable => {
                vec![Step::Focus, Step::AwaitFocus]
            }
            _ => Vec::new(),
        };
        if !in_place_of_click.is_empty() {
            self.steps.splice(..1, in_place_of_click);
        }
        if self.uses_pointer() { Err(unplaced(control.describe())) } else { Ok(self) }
    }
}
