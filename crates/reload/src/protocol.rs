//! What a shell and its worker say to each other, as one JSON value on each line of the worker's input and output.

use deskglove_server::ToolCall;
use deskglove_tools::types::RenewedAgent;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tracing::{debug, warn};

/// How many lines may wait to be written. The shell has at most half as many requests under way, which leaves room to
/// cancel each.
pub const QUEUE_LENGTH: usize = 4096;
const MAX_LINE_BYTES: u64 = 256 << 20;
/// The variants of `ToWorker` and `ToShell` for which the other side waits.
const AWAITED_VARIANTS: [&str; 2] = ["Request", "Reply"];

/// The first five are the methods of `Backend`, and are answered with what those return.
#[derive(Clone, Serialize, Deserialize)]
pub enum Request {
    ListTools,
    CallTool(ToolCall),
    ListResources,
    ReadResource {
        uri: String,
        cursor: Option<String>,
    },
    ResourceVersion {
        uri: String,
        seen: Option<u64>,
    },
    /// Makes the worker's program the agent of these desktops, and is answered with a list of `AgentReport`. With
    /// `spare_vms`, VMs that need the new agent are only reported.
    RenewAgents {
        desktops: Vec<String>,
        spare_vms: bool,
    },
    /// Serves the viewer on this port or the usual one, and is answered with a `ViewerAddress`.
    OpenViewer(Option<u16>),
    CloseViewer,
}

#[derive(Serialize, Deserialize)]
pub struct AgentReport {
    pub vm: String,
    pub status: AgentStatus,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub enum AgentStatus {
    /// The agent already ran the worker's program.
    Current,
    Replaced,
    /// The agent will be replaced once the old workers have ended their calls.
    Pending,
    /// The agent could not be replaced.
    Stale {
        reason: String,
    },
}

impl From<AgentReport> for RenewedAgent {
    fn from(AgentReport { vm, status }: AgentReport) -> Self {
        let (status, reason) = match status {
            AgentStatus::Current => ("current", None),
            AgentStatus::Replaced => ("replaced", None),
            AgentStatus::Pending => ("pending", None),
            AgentStatus::Stale { reason } => ("stale", Some(reason)),
        };
        Self { vm, status: status.into(), reason }
    }
}

#[derive(Serialize, Deserialize)]
pub enum ToWorker {
    Request(u64, Request),
    Cancel(u64),
    EndConnection(String),
}

#[derive(Serialize, Deserialize)]
pub enum ToShell {
    Progress(u64, String),
    /// The images are in Base64. With `is_error`, `json` is an `ErrorObject`.
    Reply {
        id: u64,
        json: Value,
        images: Vec<String>,
        is_error: bool,
    },
}

/// Returns the next message, or `None` once the stream is of no more use. A line that is no message, as from a
/// `println!` for debugging, is passed on to standard error.
pub async fn read<T: serde::de::DeserializeOwned>(input: &mut (impl AsyncBufRead + Unpin)) -> Option<T> {
    loop {
        let mut line = Vec::new();
        let read = input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await;
        let bytes = read.inspect_err(|error| warn!(%error, "cannot read the pipe between shell and worker")).ok()?;
        if !line.ends_with(b"\n") {
            match bytes as u64 {
                MAX_LINE_BYTES => warn!(bytes, "a line between shell and worker is too long"),
                _ => debug!(unread_bytes = bytes, "the stream between shell and worker ended"),
            }
            return None;
        }
        match serde_json::from_slice(&line) {
            Ok(message) => return Some(message),
            // Skipping this message would leave the other side waiting for ever.
            Err(_) if AWAITED_VARIANTS.iter().any(|name| line.starts_with(format!("{{\"{name}\":").as_bytes())) => {
                warn!(bytes, "a message between shell and worker is malformed; the shell may need a restart");
                return None;
            }
            Err(_) => _ = std::io::Write::write_all(&mut std::io::stderr(), &line),
        }
    }
}

/// Starts a task that writes each message sent to it. The stream closes when the last sender is dropped.
pub fn writer<T: Serialize + Send + 'static>(mut output: impl AsyncWrite + Unpin + Send + 'static) -> mpsc::Sender<T> {
    let (sender, mut queue) = mpsc::channel::<T>(QUEUE_LENGTH);
    tokio::spawn(async move {
        while let Some(message) = queue.recv().await {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            output.write_all(&line).await?;
            output.flush().await?;
        }
        std::io::Result::Ok(())
    });
    sender
}
