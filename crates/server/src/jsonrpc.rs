//! JSON-RPC errors for requests that are turned away before the MCP library sees them.

use rmcp::ErrorData;
use serde_json::{Value, json};

/// Builds the answer to a request that is refused. `code` is one of the error codes that tools use.
pub fn refusal(id: Option<&Value>, code: &str, reason: &str) -> Value {
    let error = ErrorData::invalid_request(reason.to_owned(), Some(json!({ "error": code })));
    json!({ "jsonrpc": "2.0", "id": id, "error": error })
}

/// Builds the answer to a request that is not JSON, or returns `None` if it is JSON. The answer repeats the request's
/// id where that could still be made out.
pub fn parse_error(request: &[u8], id: Option<&Value>) -> Option<Value> {
    let error = serde_json::from_slice::<Value>(request).err()?;
    let reason = format!("the request is not valid JSON in UTF-8: {error}");
    let error = ErrorData::parse_error(reason, Some(json!({ "error": "invalid_argument" })));
    Some(json!({ "jsonrpc": "2.0", "id": id, "error": error }))
}
