//! Chooses how to carry an action out, before anything is sent. If the chosen method fails, no other is tried.
//!
//! A plan holds only what was asked for. A key or click that would merely help means something else in some app, so a
//! control is prepared through its focus and caret interfaces, or with the key that is documented for its role.

mod by_sight;
mod invoke;
mod pointerless;
mod typing;
mod unoffered;
mod value;

use super::goal::Goal;
use super::sighting::Sighting;
use crate::Agent;
use deskglove_model::keys::{Chord, Modifier};
use deskglove_model::protocol::act::{Action, Button, Method};
use deskglove_model::{Code, Control, ControlAction, ControlType, Error, Point, Result};
use deskglove_platform::{Budget, View};
use std::ops::Range;
use std::time::Duration;
pub use typing::{cannot_be_focused, check_characters, text_spot};

pub enum Step {
    Move,
    Click {
        button: Button,
        count: u8,
        modifiers: Vec<Modifier>,
        hold: Duration,
    },
    Drag {
        via: Vec<Point>,
        button: Button,
        modifiers: Vec<Modifier>,
        duration_ms: u64,
    },
    Wheel {
        x: i32,
        y: i32,
    },
    Focus,
    /// Clicks a field that is known only by its shape, and stops the action unless it is seen to take the keyboard.
    ClickToFocus,
    /// Presses Tab until the control has the keyboard.
    TabToFocus,
    /// Waits for the control to get the keyboard, and stops the action if it does not.
    AwaitFocus,
    /// Keys that the control's role documents for the action, such as Right to expand a row.
    Keys(Vec<Chord>),
    /// The key combinations that the caller asked for.
    Combinations(Vec<Chord>),
    /// The same, but each stays down for this long.
    Held(Vec<Chord>, Duration),
    /// The caller's text, a key for each character.
    Text(Vec<Chord>),
    CaretToEnd,
    SelectAll,
    /// Selects these UTF-16 units of the text.
    SelectPart(Range<usize>),
    /// Reads the text and the caret, from which the result of typing is predicted.
    NoteCaret,
    /// Reads the text in the window's pixels, so that typed text can be told from what was there.
    NotePixels,
    /// Erases what the field has added behind this text as a suggestion.
    DropCompletion(String),
    /// Has the app apply the field's text.
    Commit,
    /// Opens a cell's editor, on which the steps that follow then act.
    OpenEditor,
    /// Presses arrow keys until the control has this value.
    ArrowTo(f64),
    /// Opens a combo box's list, and clicks this item.
    Choose(String),
    /// Opens a combo box's list once more, to see which item is selected, since the closed box does not tell.
    LookAtChoice,
    /// Clicks this item, if the list that typing has opened suggests it.
    AcceptSuggestion(String),
    Reveal,
    Do(ControlAction),
    SetText(String),
    SetNumber(f64),
    Pick(Box<Control>),
}

/// The part of a control at which the pointer is aimed.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Spot {
    #[default]
    Middle,
    /// Where a cell has its check box, and a spin box its text.
    Start,
    /// Where a combo box has its arrow.
    End,
    Expander,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub goal: Option<Goal>,
    pub sighting: Option<Sighting>,
    pub performed: Option<ControlAction>,
    pub spot: Spot,
    /// The control that the steps act on, where that is a part of the target, such as the field of a combo box.
    pub receiver: Option<Control>,
    /// The control that shows the result, where that is not the target, such as the combo box of an item.
    pub witness: Option<Control>,
    /// Whether the control's value is a secret from now on; `None` leaves that as it is.
    pub conceal: Option<bool>,
    /// A warning for the caller about something that the result does not prove.
    pub caveat: Option<&'static str>,
}

fn click() -> Step {
    Step::Click { button: Button::Left, count: 1, modifiers: Vec::new(), hold: Duration::ZERO }
}

/// Whether `control` is the kind of control that `action` is for. This tells a field from the label of the same name.
pub fn suits(action: &Action, control: &Control) -> bool {
    match action {
        Action::Type { .. } | Action::SetValue { .. } => {
            let is_field =
                (control.value.is_some() || control.password) && control.control_type != ControlType::ProgressBar;
            control.can(ControlAction::SetValue) || (!control.enabled && is_field)
        }
        Action::Invoke(Some(action)) => control.can(*action),
        _ => !control.actions.is_empty(),
    }
}

fn unsupported(control: &Control, wanted: ControlAction) -> Error {
    Error::new(Code::UnsupportedPattern, format!("{} has no {wanted:?} action", control.describe()))
        .with_supported(control.actions.clone())
}

impl Plan {
    fn of(steps: Vec<Step>, goal: Option<Goal>) -> Self {
        Self { steps, goal, ..Self::default() }
    }

    /// Plans plain mouse or keyboard input. `receiver` is the control that keys will reach, if that is known.
    pub fn for_input(action: &Action, receiver: Option<&Control>) -> Result<Self> {
        let step = match action.clone() {
            Action::Click { button, count, modifiers, hold_ms } => {
                Step::Click { button, count, modifiers, hold: Duration::from_millis(hold_ms) }
            }
            Action::Move => Step::Move,
            Action::Drag { via, button, modifiers, duration_ms, .. } => {
                Step::Drag { via, button, modifiers, duration_ms }
            }
            Action::Scroll { delta_x, delta_y } => Step::Wheel { x: delta_x, y: delta_y },
            Action::Keys { chords, hold_ms: 0 } => Step::Combinations(chords),
            Action::Keys { chords, hold_ms } => Step::Held(chords, Duration::from_millis(hold_ms)),
            Action::Type { text, clear, secret } => return typing::plan(text, clear, secret, receiver),
            Action::SetValue { .. } | Action::Invoke(_) | Action::Menu { .. } | Action::Fill(_) => {
                return Err(Error::invalid("index", "or a selector is required"));
            }
        };
        Ok(Self::of(vec![step], None))
    }

    pub fn uses_pointer(&self) -> bool {
        use Step::*;
        self.steps
            .iter()
            .any(|step| matches!(step, Move | Click { .. } | ClickToFocus | Drag { .. } | Wheel { .. } | Choose(_)))
    }

    pub fn uses_keyboard(&self) -> bool {
        use Step::*;
        self.steps.iter().any(|step| matches!(step, Keys(_) | Combinations(_) | Held(..) | Text(_) | ArrowTo(_)))
    }

    /// Whether the plan operates a control without a pointer, which would not notice that the control is covered.
    pub fn bypasses_the_pointer(&self) -> bool {
        let bypasses = |step: &Step| match step {
            Step::Do(action) => action.scroll_step().is_none(),
            Step::Focus | Step::SetText(_) | Step::SetNumber(_) | Step::Pick(_) => true,
            _ => false,
        };
        !self.uses_pointer() && self.steps.iter().any(bypasses)
    }

    pub fn method(&self) -> Method {
        match (self.uses_keyboard(), self.uses_pointer()) {
            (true, _) => Method::Keyboard,
            (false, true) => Method::Mouse,
            (false, false) => Method::Accessibility,
        }
    }
}

impl Agent {
    pub(super) fn plan(&self, action: &Action, view: &View, control: &Control, budget: &Budget) -> Result<Plan> {
        let plan = match action {
            Action::SetValue { .. } | Action::Type { .. } | Action::Keys { .. } if control.is_seen() => {
                Plan::for_seen_field(action)?
            }
            Action::Invoke(wanted) => self.plan_invoke(*wanted, view, control, budget)?,
            Action::SetValue { value, secret } => {
                let plan = self.plan_set_value(value, view, control, budget)?;
                Plan { performed: Some(ControlAction::SetValue), conceal: Some(*secret), ..plan }
            }
            Action::Type { .. } | Action::Keys { .. } => self.plan_keys(action, view, control, budget)?,
            _ => Plan::for_input(action, None)?,
        };
        check_characters(action, control)?;
        if control.internal.unplaced { plan.without_pointer(action, &view.window, control) } else { Ok(plan) }
    }
}
