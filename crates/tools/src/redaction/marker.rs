//! Keeps a redaction marker from being written in place of the text that it hides.

use crate::schema::Marker;
use crate::tool::{Caller, Tool};
use deskglove_engine::{Engine, REDACTED};
use deskglove_model::{Error, Result};
use serde_json::Value;
use std::sync::atomic::Ordering;

/// Call this for each text with a marker that leaves the server.
pub fn note_shown(engine: &Engine) {
    engine.has_redacted.store(true, Ordering::Relaxed);
}

/// Makes a result or an error say that a secret was taken out of it.
pub fn flag(json: &mut Value) {
    json["redacted"] = true.into();
}

pub fn is_flagged(json: &Value) -> bool {
    json["redacted"] == true
}

pub fn holds_marker(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(REDACTED),
        Value::Array(items) => items.iter().any(holds_marker),
        Value::Object(fields) => fields.iter().any(|(name, field)| name.contains(REDACTED) || holds_marker(field)),
        _ => false,
    }
}

/// Refuses a call that would write a marker. Until this server has shown one, the same characters are ordinary text.
pub fn check(caller: Caller, tool: &Tool, arguments: &Value, changes: bool) -> Result<()> {
    let writes = changes || tool.access.writes_the_host();
    if !writes || caller.sees_secrets || !caller.engine.has_redacted.load(Ordering::Relaxed) {
        return Ok(());
    }
    let is_written = |name: &str| tool.arguments.field(name).marker != Some(Marker::Sought);
    let plain =
        arguments.as_object().into_iter().flatten().find(|(name, value)| is_written(name) && holds_marker(value));
    let encoded = || {
        let (name, bytes) = (tool.decoded_argument)(arguments)?;
        bytes.windows(REDACTED.len()).any(|window| window == REDACTED.as_bytes()).then_some(name)
    };
    let Some(argument) = plain.map(|(name, _)| name.as_str()).or_else(encoded) else { return Ok(()) };
    Err(Error::invalid(
        argument,
        format_args!("holds {REDACTED}, which this server has shown in place of a secret; writing it would destroy the real text"),
    )
    .next("change only the part that you mean to and leave the rest in place, or put the real text in place of the marker"))
}
