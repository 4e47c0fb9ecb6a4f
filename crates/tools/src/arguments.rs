//! Reads arguments as models really send them, and brings them into the form that the schema describes.

use deskglove_model::json_shape::Shape;
use deskglove_model::text::{did_you_mean, prefix, quoted};
use deskglove_model::{Code, Error, Result};
use serde_json::{Map, Value};

const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;
const COORDINATES: [&str; 6] = ["x", "y", "left", "top", "right", "bottom"];

/// Errors name `path`, and never repeat a value, which may be a secret.
pub fn normalise(value: Value, schema: &Value, path: &str) -> Result<Value> {
    normalise_known(value, schema, path, &|_| false)
}

type IsUnknown<'a> = &'a dyn Fn(&Value) -> bool;

/// Lets pass the values that stand for something not known yet.
pub fn normalise_known(value: Value, schema: &Value, path: &str, is_unknown: IsUnknown) -> Result<Value> {
    match schema["type"].as_str() {
        None => Ok(value),
        _ if is_unknown(&value) => Ok(value),
        Some("object") => object(value, schema, path, is_unknown).map(Value::from),
        Some("array") => array(value, schema, path, is_unknown).map(Value::from),
        Some("string") => string(value, schema, path).map(Value::from),
        Some("boolean") => match &value {
            Value::Bool(_) => Ok(value),
            Value::String(text) => {
                text.trim().to_lowercase().parse::<bool>().map(Value::from).map_err(|_| not_a(path, "true or false"))
            }
            _ => Err(not_a(path, "true or false")),
        },
        _ => number(&value, schema, path),
    }
}

fn not_a(path: &str, kind: &str) -> Error {
    Error::invalid(path, format_args!("must be {kind}"))
}

fn check_length(length: usize, limit: &Value, unit: &str, path: &str) -> Result<()> {
    match limit.as_u64().filter(|limit| length as u64 > *limit) {
        Some(limit) => {
            Err(Error::new(Code::LimitExceeded, format!("{path} has {length} {unit}; the limit is {limit}"))
                .with_argument(path))
        }
        None => Ok(()),
    }
}

fn number(value: &Value, schema: &Value, path: &str) -> Result<Value> {
    let is_integer = schema["type"] == "integer";
    let given = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite());
    let is_coordinate = path.rsplit('.').next().is_some_and(|name| COORDINATES.contains(&name));
    // The middle of a box is often half a pixel.
    let given = given
        .map(|number| if is_coordinate { number.round() } else { number })
        .filter(|number| !is_integer || number.fract() == 0.0);
    let number = given.ok_or_else(|| not_a(path, if is_integer { "a whole number" } else { "a number" }))?;
    let widest = if is_coordinate { f64::from(i32::MAX) } else { MAX_EXACT_INTEGER };
    let (least, most) = (schema["minimum"].as_f64().unwrap_or(-widest), schema["maximum"].as_f64().unwrap_or(widest));
    if !(least..=most).contains(&number) {
        return Err(not_a(path, &format!("from {least} to {most}")));
    }
    Ok(if is_integer { (number as i64).into() } else { number.into() })
}

fn string(value: Value, schema: &Value, path: &str) -> Result<String> {
    let text = match value {
        Value::String(text) => text,
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => return Err(not_a(path, "a string")),
    };
    check_length(text.chars().count(), &schema["maxLength"], "characters", path)?;
    let Some(choices) = schema["enum"].as_array() else { return Ok(text) };
    let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
    let plain = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    let chosen = choices.iter().find(|choice| plain(choice) == plain(&text)).map(|choice| (*choice).to_owned());
    chosen.ok_or_else(|| {
        not_a(path, &format!("one of {}{}", choices.join(", "), did_you_mean(&text, choices.iter().copied())))
    })
}

/// An array or object that was sent as a JSON string.
fn unquoted(value: Value) -> Value {
    let is_modest = |text: &&str| Shape::of(text.as_bytes()).excess().is_none();
    let inner = value.as_str().filter(is_modest).and_then(|text| serde_json::from_str::<Value>(text).ok());
    inner.filter(|inner| inner.is_array() || inner.is_object()).unwrap_or(value)
}

fn array(value: Value, schema: &Value, path: &str, is_unknown: IsUnknown) -> Result<Vec<Value>> {
    let items = match unquoted(value) {
        Value::Array(items) => items,
        Value::Object(only) if schema["items"]["type"] == "object" => vec![only.into()],
        // One word can only be one item. More could be one or several.
        Value::String(word) if !word.is_empty() && !word.contains([' ', '[']) => vec![word.into()],
        _ => return Err(not_a(path, "an array")),
    };
    if items.is_empty() && schema["minItems"] == 1 {
        return Err(Error::invalid(path, "is empty"));
    }
    check_length(items.len(), &schema["maxItems"], "items", path)?;
    items
        .into_iter()
        .enumerate()
        .map(|(position, item)| normalise_known(item, &schema["items"], &format!("{path}[{position}]"), is_unknown))
        .collect()
}

/// A point or rectangle that was sent as its bare numbers.
fn from_coordinates(value: Value, properties: &Map<String, Value>) -> Option<Map<String, Value>> {
    let numbers = match value {
        Value::Array(numbers) => numbers,
        Value::String(text) => text.trim().trim_matches(['(', ')']).split(',').map(Value::from).collect(),
        _ => return None,
    };
    let names: Vec<_> = properties.keys().filter(|name| COORDINATES.contains(&name.as_str())).cloned().collect();
    (numbers.len() == names.len()).then(|| names.into_iter().zip(numbers).collect())
}

fn object(value: Value, schema: &Value, path: &str, is_unknown: IsUnknown) -> Result<Map<String, Value>> {
    let none = Map::new();
    let properties = schema["properties"].as_object().unwrap_or(&none);
    let fields = match unquoted(value) {
        Value::Object(fields) => fields,
        other => from_coordinates(other, properties).filter(|fields| !fields.is_empty()).ok_or_else(|| {
            let names: Vec<_> = properties.keys().map(String::as_str).collect();
            not_a(
                path,
                &if names.is_empty() { "an object".into() } else { format!("an object with {}", names.join(", ")) },
            )
        })?,
    };
    let inner = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    let mut normalised = Map::new();
    // Null means absent, except where any value goes.
    let takes_null = |name: &str| properties.get(name).is_some_and(|schema| schema.get("type").is_none());
    for (name, value) in fields.into_iter().filter(|(name, value)| !value.is_null() || takes_null(name)) {
        let Some(schema) = properties.get(&name).or(schema.get("additionalProperties")) else {
            let (name, known) = (prefix(&name, 100), properties.keys().map(String::as_str));
            let reason = format!("{} is not an argument{}", quoted(&inner(name)), did_you_mean(name, known.clone()));
            return Err(Error::new(Code::InvalidArgument, reason)
                .with_argument(inner(name))
                .with_accepted(known.map(String::from).collect::<Vec<_>>()));
        };
        let value = normalise_known(value, schema, &inner(&name), is_unknown)?;
        normalised.insert(name, value);
    }
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    required
        .find(|name| !normalised.contains_key(*name))
        .map_or(Ok(normalised), |name| Err(Error::invalid(&inner(name), "is required")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn read(tool: &str, given: Value) -> Result<Value> {
        normalise(given, &crate::all().iter().find(|known| known.name == tool).unwrap().schema, "")
    }

    #[test]
    fn loose_forms_equal_the_typed_ones() {
        let typed = json!({"vm": "a", "from": {"x": 100, "y": 200}, "to": {"x": 1, "y": 2}, "modifiers": ["ctrl"], "activate": true});
        for (from, to) in [(json!("[100, 200]"), json!([1, "2"])), (json!("100,200"), json!("{\"x\": 1.2, \"y\": 2}"))]
        {
            let loose =
                json!({"vm": "a", "from": from, "to": to, "modifiers": "CTRL", "activate": "True", "settle_ms": null});
            assert_eq!(read("vm_drag", loose).unwrap(), typed);
        }
    }

    #[test]
    fn each_refusal_names_its_argument() {
        let cases = [
            ("vm_click", json!({"vm": "a", "cuont": 2}), "cuont"),
            ("vm_click", json!({"vm": "a", "count": 4}), "count"),
            ("vm_click", json!({"vm": "a", "handle": 1.5}), "handle"),
            ("vm_click", json!({"vm": "a", "x": 1e12}), "x"),
            ("vm_click", json!({"vm": "a", "expect": {"kind": "nap"}}), "expect.kind"),
            ("vm_drag", json!({"vm": "a", "from": [1, 2, 3], "to": [1, 2]}), "from"),
            ("vm_launch", json!({"vm": "a", "path": "x", "args": "-a -b"}), "args"),
            ("vm_type", json!({"vm": "a"}), "text"),
        ];
        for (tool, given, argument) in cases {
            assert_eq!(read(tool, given).unwrap_err().details.argument.unwrap(), argument);
        }
    }
}
