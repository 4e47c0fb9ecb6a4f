//! The size and nesting that a request may have, on every transport.

use deskglove_model::json_shape::Shape;
use serde_json::{Value, json};

pub const MAX_REQUEST_BYTES: usize = 16 << 20;
const MAX_NESTING: usize = 32;
const MAX_VALUES: usize = 100_000;
const INVALID_REQUEST: i32 = -32600;

pub fn too_large() -> String {
    format!("the request is over the limit of {MAX_REQUEST_BYTES} bytes")
}

pub fn breach(shape: &Shape) -> Option<String> {
    match shape {
        _ if shape.bytes > MAX_REQUEST_BYTES => Some(too_large()),
        _ if shape.deepest > MAX_NESTING => Some(format!("the request nests over the limit of {MAX_NESTING} levels")),
        _ if shape.values > MAX_VALUES => Some(format!("the request holds over the limit of {MAX_VALUES} values")),
        _ => None,
    }
}

pub fn refusal(id: Option<&Value>, code: &str, reason: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": INVALID_REQUEST, "message": reason, "data": { "error": code } } })
}
