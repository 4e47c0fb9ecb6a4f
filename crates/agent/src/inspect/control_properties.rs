//! The properties of a listed control. They are its actions by another name, and so pass the same checks.

use super::Inspector;
use crate::RequestContext;
use crate::act::items;
use crate::look::tree_options;
use deskglove_model::control::{ExpandCollapse, Toggle};
use deskglove_model::live::{Editor, Property};
use deskglove_model::protocol::act::{Act, Acted, Action, Target};
use deskglove_model::protocol::observe::{ControlRef, KnownControl};
use deskglove_model::{Control, ControlAction, ControlType, Dispatched, Error, Result};
use deskglove_platform::View;
use serde_json::{Value, json};

const COMMANDS: [(&str, ControlAction); 7] = [
    ("invoke", ControlAction::Invoke),
    ("select", ControlAction::Select),
    ("scroll_into_view", ControlAction::ScrollIntoView),
    ("scroll_up", ControlAction::ScrollUp),
    ("scroll_down", ControlAction::ScrollDown),
    ("scroll_left", ControlAction::ScrollLeft),
    ("scroll_right", ControlAction::ScrollRight),
];

impl Inspector<'_> {
    fn value_of(&self, view: &View, control: &Control) -> Result<Property> {
        let text = Property {
            value_truncated: control.value_truncated,
            ..Property::new("value", Editor::String, control.value.clone())
        };
        Ok(match control.control_type {
            ControlType::Slider | ControlType::Spinner | ControlType::ProgressBar => {
                let number =
                    control.value.as_ref().and_then(|value| value.trim().replace(',', ".").parse::<f64>().ok());
                let (min, max) = control.range.unzip();
                Property { min, max, ..Property::new("value", Editor::Number, number) }
            }
            ControlType::ComboBox => {
                let parts = self.agent.tree(view, Some(control.address()), tree_options(true), self.budget)?;
                let choices: Vec<_> = items(&parts.controls).map(|item| &item.name).collect();
                let is_open_ended = parts.incomplete.is_some() || parts.controls.iter().any(Control::takes_text);
                if is_open_ended || choices.is_empty() { text } else { Property::choice("value", &choices, text.value) }
            }
            _ => text,
        })
    }

    pub(super) fn properties_of_control(&self, view: &View, control: &Control) -> Result<Vec<Property>> {
        let (state, mut properties) = (&control.state, Vec::new());
        if control.value.is_some() || control.password || control.can(ControlAction::SetValue) {
            properties.push(
                self.value_of(view, control)?.read_only_if(!control.can(ControlAction::SetValue), "the app says so"),
            );
        }
        properties.extend(state.toggle.map(|toggle| {
            let choices = ["off", "on", "indeterminate"];
            Property::choice("toggle", &choices[..if toggle == Toggle::Indeterminate { 3 } else { 2 }], json!(toggle))
        }));
        let flag = |id, value: bool| Property::new(id, Editor::Boolean, value);
        properties.extend(state.expand_collapse.map(|state| flag("expanded", state == ExpandCollapse::Expanded)));
        properties
            .extend(state.selected.map(|selected| flag("selected", selected).read_only_if(true, "select sets it")));
        properties
            .extend(COMMANDS.iter().filter(|(_, action)| control.can(*action)).map(|(id, _)| Property::command(id)));
        Ok(properties
            .into_iter()
            .map(|property| property.read_only_if(!control.enabled, "the control is disabled"))
            .collect())
    }

    /// Carries out the action that gives a property this value. Returns `None` if it already has the value.
    pub(super) fn set_on_control(
        &self,
        known: &KnownControl,
        now: &Property,
        value: &Value,
        context: &RequestContext,
    ) -> Result<Option<Acted>> {
        let act = |action| {
            let target = Target::Control(ControlRef::Known(known.clone()));
            self.agent.act(&Act::plain(target, action), context).map(|(acted, _)| Some(acted))
        };
        let invoke = |action| act(Action::Invoke(Some(action)));
        match now.id.as_str() {
            "value" => {
                let value = value
                    .as_f64()
                    .map_or_else(|| value.as_str().unwrap_or_default().into(), |number| number.to_string());
                act(Action::SetValue { value, secret: false })
            }
            "toggle" if now.value == *value => Ok(None),
            "toggle" => {
                let acted = invoke(ControlAction::Toggle)?;
                let reached = json!(acted.as_ref().and_then(|acted| acted.control.as_ref()?.state.toggle));
                // A check box with three states may need two steps.
                let went_elsewhere = !reached.is_null() && reached != *value && reached != now.value;
                if went_elsewhere {
                    invoke(ControlAction::Toggle).map_err(|error| error.with_dispatched(Dispatched::Yes))
                } else {
                    Ok(acted)
                }
            }
            "expanded" => invoke(if *value == true { ControlAction::Expand } else { ControlAction::Collapse }),
            id => invoke(
                COMMANDS
                    .iter()
                    .find(|(own, _)| *own == id)
                    .ok_or_else(|| Error::invalid("property", "is not writable"))?
                    .1,
            ),
        }
    }
}
