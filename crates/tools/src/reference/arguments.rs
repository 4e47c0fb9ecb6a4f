//! The table of a tool's arguments.

use super::{code_list, row};
use crate::schema::{Kind, Schema};
use serde_json::json;

fn kind(name: &str, schema: &Schema) -> String {
    match schema.kind {
        _ if !schema.choices.is_empty() => code_list(schema.words()),
        _ if !schema.item().choices.is_empty() => format!("array of {}", code_list(schema.item().words())),
        Some(Kind::Array) if schema.item().kind == Some(Kind::Object) => "array of objects".into(),
        Some(Kind::Array) if schema.item().kind == Some(Kind::Array) => "array of pairs".into(),
        Some(Kind::Array) => "array of strings".into(),
        // The listed schema names only one of a condition's many fields.
        Some(Kind::Object) if name != "expect" && !schema.properties.is_empty() => {
            format!("object with {}", code_list(schema.names()))
        }
        Some(kind) => kind.name().into(),
        None if name == "row" || name == "column" => "integer or string".into(),
        None => "any".into(),
    }
}

fn notes(schema: &Schema) -> Vec<String> {
    let limits = [
        ("Default", json!(schema.default)),
        ("At least", json!(schema.minimum)),
        ("At most", json!(schema.maximum)),
        ("Longest:", json!(schema.max_length)),
        ("Most items:", json!(schema.max_items)),
    ];
    let given = limits.into_iter().filter(|(_, value)| !value.is_null() && *value != false);
    schema.description.iter().cloned().chain(given.map(|(label, value)| format!("{label} {value}."))).collect()
}

pub fn rows(prefix: &str, schema: &Schema) -> String {
    let describe = |(name, argument): &(String, Schema)| {
        let path = format!("{prefix}{name}");
        row(&path, schema.requires(name), &kind(&path, argument), &notes(argument))
            + &rows(&format!("{path}[]."), argument.item())
    };
    schema.properties.iter().map(describe).collect()
}
