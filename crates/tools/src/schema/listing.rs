//! Schemas as MCP clients are sent them. Real clients accept no references, unions or type arrays.

use super::{Kind, Schema};
use serde_json::{Map, Value, json};
use std::collections::HashSet;

const FAR_BOUND: u64 = 1000;

/// The arguments that a tool list has explained so far, by their name, description and default.
#[derive(Default)]
pub struct Explained<'a>(HashSet<(&'a str, &'a Option<String>, &'a Option<Value>)>);

impl<'a> Explained<'a> {
    pub fn add(&mut self, arguments: &'a Schema) {
        let properties = arguments.properties.iter();
        self.0.extend(properties.map(|(name, argument)| (name.as_str(), &argument.description, &argument.default)));
    }
}

impl Schema {
    /// A model pays for the tool list in every conversation, so what many tools share is spelt out only once.
    pub fn abridged(&self, keeps_control_types: bool) -> Self {
        let open_object = |argument: &mut Self, properties: &[(&str, Kind)]| {
            argument.properties =
                properties.iter().map(|(name, kind)| ((*name).into(), Self::of_kind(*kind))).collect();
            argument.map_values = Some(Box::default());
        };
        let mut schema = self.clone();
        for (name, argument) in &mut schema.properties {
            argument.min_items = None;
            argument.minimum.take_if(|minimum| minimum.as_u64() == Some(0));
            match name.as_str() {
                "control_type" if !keeps_control_types => argument.choices.clear(),
                "task_id" | "call_id" => argument.max_length = None,
                // A value may be a text, a number or a switch, which no single type says.
                "fields" => open_object(argument, &[]),
                "via" => {
                    argument.items = Some(
                        Self { items: Some(Self::of_kind(Kind::Integer).into()), ..Self::of_kind(Kind::Array) }.into(),
                    )
                }
                "mask" => argument
                    .items
                    .iter_mut()
                    .for_each(|selector| open_object(selector, &[("control_name", Kind::String)])),
                "expect" => open_object(argument, &[("kind", Kind::String)]),
                "from" | "to" if !argument.properties.is_empty() => {
                    open_object(argument, &[("x", Kind::Integer), ("y", Kind::Integer)])
                }
                _ => {}
            }
        }
        schema
    }

    /// Leaves out what is `explained` of the same argument elsewhere, and the bounds and defaults that no caller thinks
    /// about. The reference page keeps all of them, and an argument that passes a bound is refused with that bound.
    pub fn terse(mut self, explained: &Explained) -> Self {
        for (name, argument) in &mut self.properties {
            let is_explained = explained.0.contains(&(name.as_str(), &argument.description, &argument.default));
            if is_explained {
                (argument.description, argument.default) = (None, None);
                if name == "observe_after" {
                    argument.choices.clear();
                }
            }
            match name.as_str() {
                "row" | "column" => argument.kind = Some(Kind::String),
                "state" if argument.kind == Some(Kind::Object) => argument.map_values = Some(Box::default()),
                _ => {}
            }
            if argument.map_values.is_some() && (is_explained || name == "state") {
                (argument.properties, argument.required) = Default::default();
            }
            let is_far = |bound: u64| bound >= FAR_BOUND;
            argument.maximum.take_if(|maximum| maximum.as_u64().is_some_and(is_far));
            argument.minimum.take_if(|minimum| minimum.as_u64() == Some(1) && argument.maximum.is_none());
            argument.max_length.take_if(|length| is_far(*length));
            argument.max_items = None;
            argument.default.take_if(|default| *default == false || *default == 0 || name == "max_chars");
        }
        self
    }

    /// An optional argument is simply one that is not required, so no trace of null is written.
    pub fn to_json(&self) -> Map<String, Value> {
        let inner = |schema: &Self| if schema == Self::any() { Value::Bool(true) } else { schema.to_json().into() };
        let properties = self.properties.iter().map(|(name, property)| (name, inner(property)));
        let keywords = [
            ("type", json!(self.kind)),
            ("description", json!(self.description)),
            ("enum", self.words().collect()),
            ("default", json!(self.default)),
            ("minimum", json!(self.minimum)),
            ("maximum", json!(self.maximum)),
            ("maxLength", json!(self.max_length)),
            ("minItems", json!(self.min_items)),
            ("maxItems", json!(self.max_items)),
            ("items", self.items.as_deref().map(inner).into()),
            ("properties", properties.collect()),
            ("required", json!(self.required)),
            ("additionalProperties", self.map_values.as_deref().map(inner).into()),
        ];
        let given = keywords.into_iter().filter(|(_, value)| !super::is_nothing(value));
        given.map(|(keyword, value)| (keyword.to_owned(), value)).collect()
    }
}
