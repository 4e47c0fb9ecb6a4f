//! Keeps a redaction marker from being written in place of the text that it hides.

use crate::definitions::files::decode_base64;
use crate::{Caller, Tool};
use deskglove_engine::{Engine, REDACTED};
use deskglove_model::{Error, Result};
use serde_json::Value;
use std::sync::atomic::Ordering;

/// These only say what to look for, and so write nothing.
const SOUGHT: [&str; 5] = ["control_name", "name_contains", "automation_id", "expect", "redact"];

/// Call it for each text with a marker that leaves the server.
pub fn note_shown(engine: &Engine) {
    engine.has_redacted.store(true, Ordering::Relaxed);
}

fn holds_marker(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(REDACTED),
        Value::Array(items) => items.iter().any(holds_marker),
        Value::Object(fields) => fields.iter().any(|(name, field)| name.contains(REDACTED) || holds_marker(field)),
        _ => false,
    }
}

fn holds_encoded_marker(arguments: &Value) -> bool {
    let is_encoded = arguments["encoding"].as_str().is_some_and(|name| name.eq_ignore_ascii_case("base64"));
    let content = arguments["content"].as_str().filter(|_| is_encoded);
    let bytes = content.and_then(|content| decode_base64(content).ok());
    bytes.is_some_and(|bytes| bytes.windows(REDACTED.len()).any(|window| window == REDACTED.as_bytes()))
}

/// Until this server has shown a marker, the same characters are ordinary text.
pub fn check(caller: Caller, tool: &Tool, arguments: &Value) -> Result<()> {
    let writes = (tool.changes)(arguments) || tool.access.writes_the_host();
    if !writes || caller.sees_secrets || !caller.engine.has_redacted.load(Ordering::Relaxed) {
        return Ok(());
    }
    let mut written = arguments.as_object().into_iter().flatten().filter(|(name, _)| !SOUGHT.contains(&name.as_str()));
    let plain = written.find(|(_, value)| holds_marker(value)).map(|(name, _)| name.as_str());
    let Some(argument) = plain.or(holds_encoded_marker(arguments).then_some("content")) else { return Ok(()) };
    Err(Error::invalid(
        argument,
        format_args!("holds {REDACTED}, which this server has shown in place of a secret; writing it would destroy the real text"),
    )
    .next("change only the part that you mean to and leave the rest in place, or put the real text in place of the marker"))
}
