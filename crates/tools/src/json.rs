//! Work on JSON whose type is not known here, such as the result of any tool.

use deskglove_model::text;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Reads the fields that `T` names from an object. Anything else, and an object of another form, gives the default.
pub fn peek<T: DeserializeOwned + Default>(object: &Value) -> T {
    object.is_object().then(|| T::deserialize(object).ok()).flatten().unwrap_or_default()
}

/// Lets serde tell a field that is null from one that is absent.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Lets serde leave out a flag that is not set.
pub fn is_false(flag: &bool) -> bool {
    !flag
}

/// The length of a value as a caller receives it.
pub fn json_chars(value: &impl Serialize) -> usize {
    serde_json::to_string(value).map_or(0, |text| text.chars().count())
}

/// Cuts each string to `limit` characters and marks the cut. Returns whether any string was cut.
pub fn cut_strings(value: &mut Value, limit: usize) -> bool {
    match value {
        Value::String(text) => text::truncate(text, limit).then(|| text.push_str(text::CUT_MARK)).is_some(),
        Value::Array(items) => any_of(items.iter_mut().map(|item| cut_strings(item, limit))),
        Value::Object(fields) => any_of(fields.values_mut().map(|field| cut_strings(field, limit))),
        _ => false,
    }
}

/// Unlike `Iterator::any`, this runs every step, also after one has returned true.
pub fn any_of(steps: impl Iterator<Item = bool>) -> bool {
    steps.filter(|was_done| *was_done).count() > 0
}
