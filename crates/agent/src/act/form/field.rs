//! Finds the field of a form that has a name, and works out what would give it a value.

use super::date;
use crate::Agent;
use crate::act::aim::check_shown;
use crate::act::goal::{Evidence, Goal};
use crate::act::items::find_item;
use crate::act::plan::suits;
use crate::checks::check_control_enabled;
use crate::look::WHOLE_VALUE_CHARS;
use crate::search::{ambiguous, prefer};
use deskglove_model::control::{Toggle, descendants};
use deskglove_model::protocol::act::Action;
use deskglove_model::protocol::observe::KnownControl;
use deskglove_model::selector::Selector;
use deskglove_model::text::{bare_label, looks_the_same, prefix, quoted};
use deskglove_model::{Advice, Code, Control, ControlAction, ControlType, Error, Result};
use deskglove_platform::{Budget, View};

const MAX_LISTED_CHOICES: usize = 50;

/// The state in which a field is to end up.
pub enum Setting {
    Ticked(bool),
    Selected(bool),
    /// The goal is missing where the value cannot be read back, as that of a formula.
    Value(Option<Goal>),
}

pub struct Field {
    /// The control that the action is aimed at. For a field that is known only by its shape, that is its label.
    pub control: Control,
    pub setting: Setting,
    pub action: Action,
    /// A page's date is set through its year, month and day.
    pub parts: Vec<Field>,
}

impl Setting {
    /// Returns `None` where the control does not tell.
    pub fn holds(&self, now: &Control) -> Option<bool> {
        match self {
            Self::Ticked(is_on) => Some(now.state.toggle? == if *is_on { Toggle::On } else { Toggle::Off }),
            Self::Selected(is_selected) => Some(now.state.selected? == *is_selected),
            Self::Value(goal) => goal.as_ref()?.is_reached(&Evidence { before: now, text_before: None, now }),
        }
    }
}

fn as_switch(value: &str, control: &Control) -> Result<bool> {
    match value.trim().to_lowercase().as_str() {
        "true" | "on" | "yes" | "1" => Ok(true),
        "false" | "off" | "no" | "0" => Ok(false),
        _ => Err(Error::invalid("value", format_args!("must be true or false for {}", control.describe()))),
    }
}

fn is_switch(control: &Control) -> bool {
    (control.state.toggle.is_some() || control.control_type == ControlType::RadioButton)
        && control.control_type != ControlType::MenuItem
}

/// The radio buttons or items that the control at `position` holds, or that follow it as their label.
fn options_of(form: &[Control], position: usize) -> Vec<Control> {
    use ControlType::*;
    // Some toolkits report a radio button as a check box.
    let is_radio = |own: &Control| {
        own.control_type == RadioButton
            || (own.control_type == CheckBox && own.internal.quirks.toggle_buttons_look_plain)
    };
    let (own, inner) = (&form[position], descendants(form, position));
    if is_list(own) {
        return inner.iter().filter(|item| item.is_row()).cloned().collect();
    }
    if own.control_type != Text {
        return inner.iter().filter(|option| is_radio(option)).cloned().collect();
    }
    let mut options = Vec::<Control>::new();
    for next in &form[position + 1 + inner.len()..] {
        let is_caption = next.control_type == Text && options.last().is_some_and(|last| last.name == next.name.trim());
        let is_box = next.name.trim().is_empty() && next.value.is_none() && !is_switch(next);
        match is_radio(next) {
            true => options.push(next.clone()),
            false if is_caption || is_box => {}
            false => break,
        }
    }
    options
}

fn choose(options: &[Control], value: &str, group: &Control) -> Result<Control> {
    let has_it = |option: &&Control| looks_the_same(&option.name.to_lowercase(), &value.to_lowercase());
    let same: Vec<_> = options.iter().filter(has_it).collect();
    let refusal = |problem| {
        let names = options.iter().take(MAX_LISTED_CHOICES).map(|option| prefix(&option.name, 80).into());
        Error::invalid("value", format_args!("{problem} of {}", group.describe())).with_choices(Vec::from_iter(names))
    };
    match same[..] {
        [only] => Ok(only.clone()),
        [] => find_item(options, value).cloned().ok_or_else(|| refusal("is no option")),
        _ => Err(refusal("names several options")),
    }
}

fn is_field(control: &Control) -> bool {
    let setting = Action::SetValue { value: String::new(), secret: false };
    suits(&setting, control) || is_switch(control) || control.control_type == ControlType::Edit
}

fn is_list(control: &Control) -> bool {
    matches!(control.control_type, ControlType::List | ControlType::Table | ControlType::Tree)
}

/// A name often belongs to a frame or a row of settings, and not to the one field or list inside it. Returns the position
/// of that field, or else `position`.
fn held_field(form: &[Control], position: usize) -> usize {
    let named = &form[position];
    if is_field(named) || is_list(named) {
        return position;
    }
    let end_of = |own: usize| own + 1 + descendants(form, own).len();
    let only = |is_wanted: fn(&Control) -> bool| {
        let first_from = |start: usize| (start..end_of(position)).find(|own| is_wanted(&form[*own]));
        first_from(position + 1).filter(|first| first_from(end_of(*first)).is_none())
    };
    let has_no_other_name =
        |own: &usize| form[*own].name.trim().is_empty() || bare_label(&form[*own].name) == bare_label(&named.name);
    let field = only(|own| is_field(own) && !own.is_row() && own.control_type != ControlType::RadioButton);
    field.filter(has_no_other_name).or_else(|| only(is_list).filter(has_no_other_name)).unwrap_or(position)
}

/// Returns the position of the control that `name` names. A field wins over its label.
fn position_of(form: &[Control], name: &str, view: &View) -> Result<usize> {
    let selector = Selector { name: Some(name.into()), ..Selector::default() };
    let has_name = |own: &Control| match own.is_seen() {
        true => {
            selector.accepts(own) || Selector { name: Some(format!("{name}:")), ..Selector::default() }.accepts(own)
        }
        false => bare_label(&own.name) == bare_label(name) && own.control_type != ControlType::MenuItem,
    };
    let mut found: Vec<_> = (0..form.len()).filter(|position| has_name(&form[*position])).collect();
    prefer(&mut found, |own| !form[*own].internal.hidden);
    prefer(&mut found, |own| {
        is_field(&form[*own]) || (form[*own].control_type != ControlType::Text && !options_of(form, *own).is_empty())
    });
    prefer(&mut found, |own| form[*own].internal.in_page);
    // An app may keep the fields of its other tabs in the tree. In a page, a twin that is scrolled away still counts.
    prefer(&mut found, |own| form[*own].internal.in_page || form[*own].on_screen());
    prefer(&mut found, |own| {
        !matches!(form[*own].control_type, ControlType::Window | ControlType::Document | ControlType::TabItem)
    });
    // A page's date is a named box of parts, and its label stands for that box too.
    prefer(&mut found, |own| form[*own].control_type == ControlType::Group && form[*own].internal.in_page);
    // What lies inside a match is a part of it, such as the text field of a combo box.
    let holders = found.clone();
    found
        .retain(|own| !holders.iter().any(|outer| (outer + 1..=outer + descendants(form, *outer).len()).contains(own)));
    match found[..] {
        [only] => Ok(only),
        [] => {
            let near = selector.near_misses(form.iter()).into_iter().map(Control::describe);
            Err(Error::new(Code::NoControl, "no field has that name").with_near_misses(Vec::from_iter(near)))
        }
        _ => {
            let matches = Vec::from_iter(found.into_iter().map(|own| (view.window.clone(), form[own].clone())));
            let next =
                "add within to say which part of the form is meant, or set it by one of indexes in a call of its own";
            Err(ambiguous(&format_args!("the name {}", quoted(name)), &matches).next(next))
        }
    }
}

impl Agent {
    /// Finds a field in `form`, which is in reading order, and makes every check of it that needs no input.
    pub(super) fn find_field(
        &self,
        view: &View,
        form: &[Control],
        (name, value): (&str, &str),
        budget: &Budget,
    ) -> Result<Field> {
        let position = held_field(form, position_of(form, name, view)?);
        let (named, setting) = (&form[position], Action::SetValue { value: value.into(), secret: false });
        let known = KnownControl::new(view.window.handle, named);
        check_shown(named)?;
        let stand_in = |action| self.stand_in(action, view, &known, false, budget);
        if named.is_seen() {
            stand_in(&setting)?.map(|field| self.plan(&setting, view, &field, budget)).transpose()?;
            return Ok(Field {
                control: named.clone(),
                setting: Setting::Value(None),
                action: setting,
                parts: Vec::new(),
            });
        }
        if let Some(parts) = date::parts(form, position, value)? {
            let field = |(part, number): (&Control, &str)| self.field_of(view, part, number, false, budget);
            let parts = parts.into_iter().map(field).collect::<Result<_>>()?;
            return Ok(Field { control: named.clone(), setting: Setting::Value(None), action: setting, parts });
        }
        let (toggling, options) = (Action::Invoke(Some(ControlAction::Toggle)), options_of(form, position));
        let is_a_field = is_switch(named) || suits(&setting, named);
        let is_option = options.iter().any(|option| looks_the_same(&option.name.to_lowercase(), &value.to_lowercase()));
        let own = if is_a_field || is_option {
            None
        } else {
            stand_in(&setting)?.map_or_else(|| stand_in(&toggling), |own| Ok(Some(own)))?
        };
        let (control, value) = match own {
            Some(own) if options.is_empty() || !is_switch(&own) => (own, value),
            _ if is_a_field || options.is_empty() => (named.clone(), value),
            _ => (choose(&options, value, named)?, "true"),
        };
        self.field_of(view, &control, value, !options.is_empty(), budget)
    }

    /// `is_choice` says that the control is one of several options, so that a row is selected and not edited.
    fn field_of(&self, view: &View, control: &Control, value: &str, is_choice: bool, budget: &Budget) -> Result<Field> {
        let control =
            self.relocate(view, &KnownControl::new(view.window.handle, control), WHOLE_VALUE_CHARS, budget)?;
        let (setting, action) = if control.control_type == ControlType::RadioButton || (control.is_row() && is_choice) {
            (Setting::Selected(as_switch(value, &control)?), Action::Invoke(Some(ControlAction::Select)))
        } else if control.state.toggle.is_some() {
            (Setting::Ticked(as_switch(value, &control)?), Action::Invoke(Some(ControlAction::Toggle)))
        } else {
            let action = Action::SetValue { value: value.into(), secret: false };
            // A disabled field offers no action, so it is planned as it would be if it were enabled.
            let planned = self.plan(&action, view, &control, budget).map(|plan| plan.goal);
            let goal = planned
                .or_else(|error| if control.enabled { Err(error) } else { Ok(Some(Goal::Text(value.into()))) })?;
            (Setting::Value(goal), action)
        };
        let field = Field { control, setting, action, parts: Vec::new() };
        match (&field.setting, field.setting.holds(&field.control)) {
            (_, Some(true)) => Ok(field),
            (Setting::Selected(false), _) => {
                Err(Error::invalid("value", "cannot be false for a chosen radio button; choose another"))
            }
            _ => check_control_enabled(&field.control)
                .map(|()| field)
                .map_err(|error| error.next(Advice::FillInTwoCalls)),
        }
    }
}
