//! What the MCP code needs from whatever runs the tools.

use async_trait::async_trait;
use deskglove_machines::link::Progress;
use deskglove_model::{Code, Error};
use deskglove_tools::{Offer, Outcome};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::watch;

pub use rmcp::model::Tool as ListedTool;

/// A client's call of a tool, with what the transport knows about the client.
#[derive(Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    pub arguments: Map<String, Value>,
    /// The id of the client's connection, if the transport has connections. Each connection has a default task.
    pub connection: Option<String>,
    /// The client's working folder, which this call may use as a host dir.
    pub callers_folder: Option<PathBuf>,
    /// Whether a person made the call from the viewer.
    pub is_viewer: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ListedResource {
    pub uri: String,
    pub title: String,
}

/// An error in the JSON form that clients get.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ErrorObject {
    #[serde(rename = "error")]
    pub code: Code,
    pub reason: String,
    #[serde(flatten)]
    pub other_fields: Map<String, Value>,
}

impl From<Value> for ErrorObject {
    fn from(json: Value) -> Self {
        Self::deserialize(&json).unwrap_or_else(|_| Self {
            code: Code::Failed,
            reason: json.to_string(),
            other_fields: Map::new(),
        })
    }
}

/// Runs the tools and reads the resources. `Server` does so in this process, and the shell of `--dev` in a worker.
#[async_trait]
pub trait Backend: Send + Sync {
    fn offer(&self) -> &Offer;

    fn list_tools(&self) -> Vec<ListedTool>;

    /// Signals each change of the list of tools. A backend whose list never changes returns `None`.
    fn tool_changes(&self) -> Option<watch::Receiver<()>> {
        None
    }

    /// Dropping the future cancels the call.
    async fn call_tool(self: Arc<Self>, call: ToolCall, progress: &Progress) -> Outcome;

    async fn list_resources(&self) -> Vec<ListedResource>;

    /// Returns what has changed in a resource since `cursor`, or all of it without one.
    async fn read_resource(&self, uri: String, cursor: Option<String>) -> Result<Value, ErrorObject>;

    /// Returns a resource's version. With `seen`, it first waits up to a minute for the version to differ from that.
    async fn resource_version(&self, uri: String, seen: Option<u64>) -> Result<u64, ErrorObject>;

    /// Ends a connection's default task. That takes effect before any later call runs.
    fn end_connection(&self, connection: &str);

    /// Words an error that arose outside any tool as a tool's error would be worded.
    fn describe_error(&self, error: Error) -> ErrorObject;
}
