//! Chooses how to carry an action out, before anything is sent. If the chosen method fails, no other is tried.

use super::verify::Goal;
use crate::Agent;
use crate::checks::check_control_enabled;
use crate::look::tree_options;
use deskglove_model::control::ExpandCollapse;
use deskglove_model::keys::{Chord, Key, Modifier, keys_for_text};
use deskglove_model::protocol::act::{Action, Button, Method};
use deskglove_model::{Advice, Code, Control, ControlAction, ControlType, Error, Point, Result, Window};
use deskglove_platform::{Budget, View};

const MAX_LISTED_CHOICES: usize = 50;
/// The distance from a combo box's edge to the middle of its arrow.
const EDGE_INSET: i32 = 8;
/// A click this far from the edge is past the padding of a GTK spin box, in which a click does nothing.
const TEXT_INSET: i32 = 12;

pub enum Step {
    Move,
    Click {
        button: Button,
        count: u8,
        modifiers: Vec<Modifier>,
    },
    Drag {
        button: Button,
        modifiers: Vec<Modifier>,
        duration_ms: u64,
    },
    Wheel {
        x: i32,
        y: i32,
    },
    Focus,
    /// Presses Tab until the control has the keyboard.
    TabToFocus,
    /// Waits for the control to get the keyboard, and stops the action if it does not.
    AwaitFocus,
    /// Keys that prepare for the caller's own, such as Ctrl+A before new text.
    Keys(Vec<Chord>),
    /// The key combinations that the caller asked for.
    Combinations(Vec<Chord>),
    /// The caller's text, a key for each character.
    Text(Vec<Chord>),
    /// Clicks this item in the list that the step before opened.
    ClickItem(String),
    Reveal,
    Do(ControlAction),
    SetText(Box<Control>, String),
    SetNumber(f64),
    Pick(Box<Control>),
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub goal: Option<Goal>,
    pub performed: Option<ControlAction>,
    /// Whether the control's value is a secret from now on; `None` leaves that as it is.
    pub conceal: Option<bool>,
    /// A warning for the caller about something that a verified goal does not prove.
    pub caveat: Option<&'static str>,
}

fn click() -> Step {
    Step::Click { button: Button::Left, count: 1, modifiers: Vec::new() }
}

fn typed(text: &str, argument: &str) -> Result<Step> {
    let keys = keys_for_text(text).map_err(|problem| Error::invalid(argument, problem))?;
    Ok(Step::Text(keys))
}

/// The keys that make `text` replace a field's content. Typing over a selection spares the app an empty field, which
/// dialogs answer by disabling their button. But an editor wraps a selection in a typed bracket or quote, and Tab or
/// Enter may not replace it, so for such text the selection is erased first.
fn replacing_with(text: &str) -> Step {
    let types_over = text.starts_with(|first: char| first.is_alphanumeric() || "/~".contains(first));
    Step::Keys([Chord::ctrl(Key::Char('a'))].into_iter().chain((!types_over).then(|| Key::Backspace.into())).collect())
}

/// The steps that give a control the keyboard, usually by a click. A click can land in the middle of a text, so the
/// caret is then moved to the end.
fn focusing(control: &Control) -> Result<Vec<Step>> {
    use ControlType::*;
    let acts_on_a_click = matches!(
        control.control_type,
        Button | CheckBox | RadioButton | Hyperlink | MenuItem | SplitButton | Slider | ComboBox | HeaderItem
    );
    Ok(match control {
        Control { focused: true, .. } => Vec::new(),
        _ if control.takes_text() => vec![click(), Step::AwaitFocus, Step::Keys(vec![Chord::ctrl(Key::End)])],
        _ if !acts_on_a_click => vec![click()],
        _ if control.internal.focusable => vec![Step::Focus, Step::AwaitFocus],
        _ => {
            let reason =
                format!("{} can be given the keyboard only by a click, which would act on it", control.describe());
            return Err(Error::new(Code::UnsupportedPattern, reason)
                .with_supported(control.actions.clone())
                .next(Advice::FocusAnotherWay));
        }
    })
}

/// Whether `control` is the kind of control that `action` is for. This tells a field from the label of the same name.
pub fn suits(action: &Action, control: &Control) -> bool {
    match action {
        Action::Type { .. } | Action::SetValue { .. } => {
            control.can(ControlAction::SetValue) || (!control.enabled && (control.value.is_some() || control.password))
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
            Action::Click { button, count, modifiers } => Step::Click { button, count, modifiers },
            Action::Move => Step::Move,
            Action::Drag { button, modifiers, duration_ms, .. } => Step::Drag { button, modifiers, duration_ms },
            Action::Scroll { delta_x, delta_y } => Step::Wheel { x: delta_x, y: delta_y },
            Action::Keys(chords) => Step::Combinations(chords),
            Action::Type { text, clear, secret } => return Self::for_typing(text, clear, secret, receiver),
            Action::SetValue { .. } | Action::Invoke(_) => {
                return Err(Error::invalid("index", "or a selector is required"));
            }
        };
        Ok(Self::of(vec![step], None))
    }

    fn for_typing(text: String, clear: bool, secret: bool, receiver: Option<&Control>) -> Result<Self> {
        let mut steps = Vec::new();
        match receiver.filter(|_| clear) {
            // Typing into a cell replaces its content anyway. Anywhere else but in text, "select all, erase" would
            // destroy things such as files.
            Some(cell) if cell.control_type == ControlType::DataItem && cell.can(ControlAction::SetValue) => {
                steps.push(Step::Keys(vec![Key::Delete.into()]));
            }
            Some(other) if !other.takes_text() => {
                return Err(Error::new(
                    Code::UnsupportedPattern,
                    format!("clear needs an editable text control, not {}", other.describe()),
                )
                .with_supported(other.actions.clone())
                .next(Advice::TypeIntoTextControl));
            }
            _ => steps.extend(clear.then(|| replacing_with(&text))),
        }
        steps.push(typed(&text, "text")?);
        let goal = receiver
            .filter(|control| control.value.is_some() || control.password)
            .filter(|control| control.control_type != ControlType::DataItem);
        Ok(Self {
            conceal: (secret || clear).then_some(secret),
            ..Self::of(steps, goal.map(|_| Goal::Typed { text, replaces: clear }))
        })
    }

    pub fn uses_pointer(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step, Step::Move | Step::Click { .. } | Step::Drag { .. } | Step::Wheel { .. }))
    }

    pub fn uses_keyboard(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Keys(_) | Step::Combinations(_) | Step::Text(_)))
    }

    pub fn method(&self) -> Method {
        match (self.uses_keyboard(), self.uses_pointer()) {
            (true, _) => Method::Keyboard,
            (false, true) => Method::Mouse,
            (false, false) => Method::Accessibility,
        }
    }

    pub fn point_on(&self, window: &Window, control: &Control) -> Result<Point> {
        let visible = control.visible_rect().ok_or_else(|| {
            Error::new(
                Code::Covered,
                format!("{} has no place on the screen, and could not be scrolled there", control.describe()),
            )
            .next(Advice::BringIntoView)
        })?;
        let middle = visible.center();
        let x = match (control.control_type, self.uses_keyboard()) {
            // A click in the middle would miss: in an editable combo box the text field lies there, and in a narrow
            // spin box the arrows do.
            (ControlType::ComboBox, false) if self.performed.is_some() => {
                middle.x.max(visible.right - window.pixels(EDGE_INSET))
            }
            (ControlType::Spinner, true) => middle.x.min(visible.left + window.pixels(TEXT_INSET)),
            _ => middle.x,
        };
        Ok(Point { x, ..middle })
    }
}

impl Agent {
    pub(super) fn plan(&self, action: &Action, view: &View, control: &Control, budget: &Budget) -> Result<Plan> {
        let plan = self.usual_plan(action, view, control, budget)?;
        if control.internal.unplaced { plan.without_pointer(action, &view.window, control) } else { Ok(plan) }
    }

    fn usual_plan(&self, action: &Action, view: &View, control: &Control, budget: &Budget) -> Result<Plan> {
        match action {
            Action::Invoke(wanted) => plan_invoke(*wanted, control),
            Action::SetValue { value, secret } => {
                let plan = self.plan_set_value(value, view, control, budget)?;
                Ok(Plan { performed: Some(ControlAction::SetValue), conceal: Some(*secret), ..plan })
            }
            Action::Type { .. } | Action::Keys(_) => {
                let mut plan = Plan::for_input(action, Some(control))?;
                if !self.has_keyboard(view, control, budget)? {
                    plan.steps.splice(0..0, focusing(control)?);
                }
                Ok(plan)
            }
            _ => Plan::for_input(action, None),
        }
    }

    fn plan_set_value(&self, value: &str, view: &View, control: &Control, budget: &Budget) -> Result<Plan> {
        if !control.can(ControlAction::SetValue) {
            return Err(unsupported(control, ControlAction::SetValue));
        }
        match control.control_type {
            ControlType::ComboBox => self.plan_choice(value, view, control, budget),
            ControlType::Slider | ControlType::Spinner => plan_number(value, control),
            ControlType::DataItem if value.contains(['\t', '\n', '\r']) => {
                Err(Error::invalid("value", "holds a tab or line end, which would spill into other cells")
                    .next(Advice::TypeIntoSeveralCells))
            }
            ControlType::DataItem => {
                let steps = vec![
                    click(),
                    Step::Keys(vec![Key::Delete.into()]),
                    typed(value, "value")?,
                    Step::Keys(vec![Key::Enter.into()]),
                ];
                // A formula reads back as its result.
                Ok(Plan::of(steps, (!value.starts_with('=')).then(|| Goal::Text(value.into()))))
            }
            _ => Ok(Plan::of(replacing_text(control, value)?, Some(Goal::Text(value.into())))),
        }
    }

    fn plan_choice(&self, value: &str, view: &View, combo: &Control, budget: &Budget) -> Result<Plan> {
        let parts = self.tree(view, Some(combo.address()), tree_options(true), budget)?;
        let field = parts.controls.iter().find(|part| part.takes_text());
        let caveat = field.map(|_| "the box shows the value, but some apps take it only at Enter: check its effect");
        let opening =
            || (combo.state.expand_collapse != Some(ExpandCollapse::Expanded)).then(click).unwrap_or(Step::Move);
        let (steps, text) = match (find_item(&parts.controls, value), field) {
            (Some(item), _) => {
                check_control_enabled(item)?;
                let native = combo.internal.native_actions.contains(&ControlAction::SetValue);
                let steps = if native {
                    vec![Step::Pick(Box::new(item.clone()))]
                } else {
                    vec![opening(), Step::ClickItem(item.name.clone())]
                };
                (steps, item.name.as_str())
            }
            (None, Some(field)) => {
                return Ok(Plan { caveat, ..Plan::of(replacing_text(field, value)?, Some(Goal::Text(value.into()))) });
            }
            (None, None) if items(&parts.controls).next().is_some() && parts.incomplete.is_none() => {
                return Err(no_such_item(&parts.controls));
            }
            (None, None) if combo.value.is_none() => {
                return Err(Error::new(
                    Code::UnsupportedPattern,
                    format!("the toolkit does not tell the text of the items of {}", combo.describe()),
                )
                .with_supported([ControlAction::Expand])
                .next(Advice::ExpandAndClickItem));
            }
            // Some toolkits make the items only once the list is open.
            (None, None) => (vec![opening(), Step::ClickItem(value.into())], value),
        };
        Ok(Plan { caveat, ..Plan::of(steps, Some(Goal::Choice(text.into()))) })
    }
}

pub fn items(controls: &[Control]) -> impl Iterator<Item = &Control> + Clone {
    controls.iter().filter(|item| {
        matches!(item.control_type, ControlType::ListItem | ControlType::MenuItem) && !item.name.is_empty()
    })
}

pub fn find_item<'a>(controls: &'a [Control], text: &str) -> Option<&'a Control> {
    items(controls)
        .find(|item| item.name == text)
        .or_else(|| items(controls).find(|item| item.name.to_lowercase() == text.trim().to_lowercase()))
}

pub fn no_such_item(controls: &[Control]) -> Error {
    Error::invalid("value", "is not an item of that combo box")
        .with_choices(items(controls).take(MAX_LISTED_CHOICES).map(|item| item.name.clone()).collect::<Vec<_>>())
        .next(Advice::ChooseListedValue)
}

fn replacing_text(field: &Control, text: &str) -> Result<Vec<Step>> {
    if text.contains('\0') {
        return Err(Error::invalid("value", "holds a NUL character"));
    }
    if field.internal.native_actions.contains(&ControlAction::SetValue) && field.control_type != ControlType::ComboBox {
        return Ok(vec![Step::SetText(Box::new(field.clone()), text.into())]);
    }
    // Typed as keys, a tab would leave the field and a line end would send its form.
    if text.contains('\t') || (!field.internal.multiline && text.contains(['\n', '\r'])) {
        return Err(Error::invalid("value", "holds a tab or line end, which cannot be typed into this control"));
    }
    let mut keys = typed(text, "value")?;
    if let (Step::Text(keys), true) = (&mut keys, field.internal.in_page) {
        // In a chat box, a plain Enter sends the message.
        keys.iter_mut().filter(|chord| chord.key == Key::Enter).for_each(|chord| chord.modifiers.push(Modifier::Shift));
    }
    Ok(focusing(field)?.into_iter().chain([replacing_with(text), keys]).collect())
}

fn plan_number(value: &str, control: &Control) -> Result<Plan> {
    let number = value.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    let number =
        number.ok_or_else(|| Error::invalid("value", format_args!("must be a number for {}", control.describe())))?;
    if let Some((least, greatest)) = control.range.filter(|(least, greatest)| number < *least || number > *greatest) {
        return Err(Error::invalid(
            "value",
            format_args!("must be from {least} to {greatest} for {}", control.describe()),
        ));
    }
    let native = control.internal.native_actions.contains(&ControlAction::SetValue);
    Ok(Plan::of(
        if native { vec![Step::SetNumber(number)] } else { replacing_text(control, value.trim())? },
        Some(Goal::Number(number)),
    ))
}

fn only_action(control: &Control) -> Result<ControlAction> {
    let own = |action: &ControlAction| !matches!(action, ControlAction::SetValue | ControlAction::ScrollIntoView);
    match control.actions.iter().copied().filter(own).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => {
            Err(Error::invalid("action", format_args!("has no default: {} has nothing to invoke", control.describe()))
                .with_supported(control.actions.clone())
                .next(Advice::ClickOrSetValue))
        }
        ref several => Err(Error::invalid("action", format_args!("is required: {} has several", control.describe()))
            .with_supported(several.to_vec())
            .next(Advice::ChooseAction { several: several.to_vec() })),
    }
}

fn plan_invoke(wanted: Option<ControlAction>, control: &Control) -> Result<Plan> {
    use ControlAction::*;
    let action = wanted.map_or_else(|| only_action(control), Ok)?;
    let is_reached = match action {
        Expand => control.state.expand_collapse == Some(ExpandCollapse::Expanded),
        Collapse => control.state.expand_collapse == Some(ExpandCollapse::Collapsed),
        Select => control.state.selected == Some(true),
        ScrollIntoView => control.on_screen(),
        _ => false,
    };
    if !is_reached && !control.can(action) && action != ScrollIntoView {
        return Err(unsupported(control, action));
    }
    let is_row = matches!(control.control_type, ControlType::TreeItem | ControlType::DataItem | ControlType::ListItem);
    let steps = match (action, action.scroll_step()) {
        _ if is_reached => Vec::new(),
        (ScrollIntoView, _) => vec![Step::Reveal],
        _ if control.internal.native_actions.contains(&action) => vec![Step::Do(action)],
        (_, Some((x, y))) => vec![Step::Wheel { x, y }],
        (Expand, _) if is_row => vec![click(), Step::Keys(vec![Key::Right.into()])],
        (Collapse, _) if is_row => vec![click(), Step::Keys(vec![Key::Left.into()])],
        (Collapse, _) if matches!(control.control_type, ControlType::ComboBox | ControlType::MenuItem) => {
            vec![Step::Keys(vec![Key::Escape.into()])]
        }
        _ => vec![click()],
    };
    let leaves_the_keyboard = action == Select && is_row && !control.focused && matches!(steps[..], [] | [Step::Do(_)]);
    let caveat =
        leaves_the_keyboard.then_some("the keyboard may be elsewhere: to send this item keys, name it as their target");
    Ok(Plan { performed: Some(action), caveat, ..Plan::of(steps, (action != Invoke).then_some(Goal::State(action))) })
}
