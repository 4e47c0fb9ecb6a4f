//! Reads arguments as models really send them, and brings them into the form that the schema describes.

use super::{Kind, Schema};
use deskglove_model::json_shape::Shape;
use deskglove_model::text::{did_you_mean, prefix, quoted};
use deskglove_model::{Code, Error, Result};
use serde_json::{Map, Number, Value};

const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;
const COORDINATES: [&str; 6] = ["x", "y", "left", "top", "right", "bottom"];

/// An error names the argument by its `path`, and never repeats its value, which may be a secret.
pub fn normalise(value: Value, schema: &Schema, path: &str) -> Result<Value> {
    normalise_known(value, schema, path, &|_| false)
}

type IsUnknown<'a> = &'a dyn Fn(&Value) -> bool;

/// Like `normalise`, but leaves alone the values that are not known yet, such as references to an earlier step.
pub fn normalise_known(value: Value, schema: &Schema, path: &str, is_unknown: IsUnknown) -> Result<Value> {
    match schema.kind {
        None | Some(Kind::Null) => Ok(value),
        _ if is_unknown(&value) => Ok(value),
        Some(Kind::Object) => object(value, schema, path, is_unknown).map(Value::from),
        Some(Kind::Array) => array(value, schema, path, is_unknown).map(Value::from),
        Some(Kind::String) => string(value, schema, path).map(Value::from),
        Some(Kind::Boolean) => match &value {
            Value::Bool(_) => Ok(value),
            Value::String(text) => {
                text.trim().to_lowercase().parse::<bool>().map(Value::from).map_err(|_| not_a(path, "true or false"))
            }
            _ => Err(not_a(path, "true or false")),
        },
        Some(Kind::Integer | Kind::Number) => number(&value, schema, path),
    }
}

fn not_a(path: &str, kind: &str) -> Error {
    Error::invalid(path, format_args!("must be {kind}"))
}

fn check_length(length: usize, limit: Option<u64>, unit: &str, path: &str) -> Result<()> {
    match limit.filter(|limit| length as u64 > *limit) {
        Some(limit) => {
            Err(Error::new(Code::LimitExceeded, format!("{path} has {length} {unit}; the limit is {limit}"))
                .with_argument(path))
        }
        None => Ok(()),
    }
}

fn number(value: &Value, schema: &Schema, path: &str) -> Result<Value> {
    let is_integer = schema.kind == Some(Kind::Integer);
    let given = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite());
    let is_coordinate = path.rsplit('.').next().is_some_and(|name| COORDINATES.contains(&name));
    // The middle of a box is often half a pixel.
    let given = given
        .map(|number| if is_coordinate { number.round() } else { number })
        .filter(|number| !is_integer || number.fract() == 0.0);
    let number = given.ok_or_else(|| not_a(path, if is_integer { "a whole number" } else { "a number" }))?;
    let widest = if is_coordinate { f64::from(i32::MAX) } else { MAX_EXACT_INTEGER };
    let bound = |bound: &Option<Number>| bound.as_ref().and_then(Number::as_f64);
    let (least, most) = (bound(&schema.minimum).unwrap_or(-widest), bound(&schema.maximum).unwrap_or(widest));
    if !(least..=most).contains(&number) {
        return Err(not_a(path, &format!("from {least} to {most}")));
    }
    Ok(if is_integer { (number as i64).into() } else { number.into() })
}

fn string(value: Value, schema: &Schema, path: &str) -> Result<String> {
    let text = match value {
        Value::String(text) => text,
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => return Err(not_a(path, "a string")),
    };
    check_length(text.chars().count(), schema.max_length, "characters", path)?;
    if schema.choices.is_empty() {
        return Ok(text);
    }
    let plain = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    schema.words().find(|word| plain(word) == plain(&text)).map(str::to_owned).ok_or_else(|| {
        let words = schema.words().collect::<Vec<_>>().join(", ");
        not_a(path, &format!("one of {words}{}", did_you_mean(&text, schema.words())))
    })
}

/// Unpacks an array or object that was sent as a JSON string.
fn unquoted(value: Value) -> Value {
    let is_modest = |text: &&str| Shape::of(text.as_bytes()).excess().is_none();
    let inner = value.as_str().filter(is_modest).and_then(|text| serde_json::from_str::<Value>(text).ok());
    inner.filter(|inner| inner.is_array() || inner.is_object()).unwrap_or(value)
}

fn array(value: Value, schema: &Schema, path: &str, is_unknown: IsUnknown) -> Result<Vec<Value>> {
    let items = match unquoted(value) {
        Value::Array(items) => items,
        Value::Object(only) if schema.item().kind == Some(Kind::Object) => vec![only.into()],
        // One word can only be one item. Several words could be one item or several, so they are refused.
        Value::String(word) if !word.is_empty() && !word.contains([' ', '[']) => vec![word.into()],
        _ => return Err(not_a(path, "an array")),
    };
    if items.is_empty() && schema.min_items == Some(1) {
        return Err(Error::invalid(path, "is empty"));
    }
    check_length(items.len(), schema.max_items, "items", path)?;
    items
        .into_iter()
        .enumerate()
        .map(|(position, item)| normalise_known(item, schema.item(), &format!("{path}[{position}]"), is_unknown))
        .collect()
}

/// Reads a point or rectangle that was sent as its bare numbers.
fn from_coordinates(value: Value, schema: &Schema) -> Option<Map<String, Value>> {
    let numbers = match value {
        Value::Array(numbers) => numbers,
        Value::String(text) => text.trim().trim_matches(['(', ')']).split(',').map(Value::from).collect(),
        _ => return None,
    };
    let names: Vec<_> = schema.names().filter(|name| COORDINATES.contains(name)).map(str::to_owned).collect();
    (numbers.len() == names.len()).then(|| names.into_iter().zip(numbers).collect())
}

fn object(value: Value, schema: &Schema, path: &str, is_unknown: IsUnknown) -> Result<Map<String, Value>> {
    let fields = match unquoted(value) {
        Value::Object(fields) => fields,
        other => from_coordinates(other, schema).filter(|fields| !fields.is_empty()).ok_or_else(|| {
            let names: Vec<_> = schema.names().collect();
            not_a(
                path,
                &if names.is_empty() { "an object".into() } else { format!("an object with {}", names.join(", ")) },
            )
        })?,
    };
    let inner = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    let mut normalised = Map::new();
    // Null means that an argument is absent, except for one that takes any value.
    let takes_null = |name: &str| schema.property(name).is_some_and(|property| property.kind.is_none());
    for (name, value) in fields.into_iter().filter(|(name, value)| !value.is_null() || takes_null(name)) {
        let Some(property) = schema.property(&name).or(schema.map_values.as_deref()) else {
            let name = prefix(&name, 100);
            let reason = format!("{} is not an argument{}", quoted(&inner(name)), did_you_mean(name, schema.names()));
            return Err(Error::new(Code::InvalidArgument, reason)
                .with_argument(inner(name))
                .with_accepted(schema.names().map(str::to_owned).collect::<Vec<_>>()));
        };
        let value = normalise_known(value, property, &inner(&name), is_unknown)?;
        normalised.insert(name, value);
    }
    let missing = schema.required.iter().find(|name| !normalised.contains_key(*name));
    missing.map_or(Ok(normalised), |name| Err(Error::invalid(&inner(name), "is required")))
}
