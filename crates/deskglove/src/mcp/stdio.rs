//! MCP on standard input and output. Each line is measured and checked before the protocol sees it.

use super::{Connection, refusal, unreadable};
use crate::backend::Backend;
use deskglove_model::json_shape::{MAX_REQUEST_BYTES, Shape};
use rmcp::ServiceExt;
use rmcp::model::ClientJsonRpcMessage;
use rmcp::service::ServerInitializeError;
use serde_json::Value;
use std::io;
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Stdout};
use tokio::sync::Mutex;

const BUFFER_BYTES: usize = 256 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

async fn say(stdout: &Mutex<Stdout>, line: &[u8]) -> io::Result<()> {
    let mut stdout = stdout.lock().await;
    stdout.write_all(line).await?;
    stdout.flush().await
}

/// The protocol would drop such a line, or answer it without its id, and its client would wait for ever.
fn objection(line: &[u8], shape: &Shape) -> Option<Value> {
    if let Some(reason) = shape.excess() {
        return Some(refusal(shape.id(), "limit_exceeded", &reason));
    }
    let message = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii();
    if message.is_empty() || serde_json::from_slice::<ClientJsonRpcMessage>(message).is_ok() {
        return None;
    }
    let misshapen = |id| refusal(Some(id), "invalid_argument", "the request does not have the form that MCP gives it");
    unreadable(message, shape.id()).or_else(|| shape.id().map(misshapen))
}

async fn pass_requests(mut protocol: DuplexStream, stdout: Arc<Mutex<Stdout>>) -> io::Result<()> {
    let mut stdin = BufReader::with_capacity(BUFFER_BYTES, tokio::io::stdin());
    let (mut line, mut shape) = (Vec::new(), Shape::default());
    loop {
        let available = stdin.fill_buf().await?;
        let piece = available.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let (length, ends_line) = (piece.len(), piece.last().is_none_or(|byte| *byte == b'\n'));
        shape.feed(piece);
        if shape.bytes <= MAX_REQUEST_BYTES {
            line.extend_from_slice(piece);
        }
        stdin.consume(length);
        if ends_line {
            match objection(&line, &shape) {
                Some(answer) => say(&stdout, format!("{answer}\n").as_bytes()).await?,
                None => {
                    // The last request may lack its line end.
                    line.extend((!line.ends_with(b"\n")).then_some(b'\n'));
                    protocol.write_all(&line).await?
                }
            }
            (line, shape) = Default::default();
        }
        if length == 0 {
            return Ok(());
        }
    }
}

/// Whole lines, so that a refusal never lands inside a reply.
async fn pass_replies(protocol: DuplexStream, stdout: Arc<Mutex<Stdout>>) -> io::Result<()> {
    let mut protocol = BufReader::with_capacity(BUFFER_BYTES, protocol);
    loop {
        let mut line = Vec::new();
        if protocol.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        say(&stdout, &line).await?;
    }
}

pub async fn serve(backend: Backend) -> anyhow::Result<()> {
    let ((requests, input), (replies, output)) = (tokio::io::duplex(BUFFER_BYTES), tokio::io::duplex(BUFFER_BYTES));
    let stdout = Arc::new(Mutex::new(tokio::io::stdout()));
    tokio::spawn(pass_requests(requests, stdout.clone()));
    let replying = tokio::spawn(pass_replies(replies, stdout));
    let outcome = match Connection::new(backend).serve((input, output)).await {
        Ok(service) => Ok(service.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error.into()),
    };
    let _ = tokio::time::timeout(std::time::Duration::from_secs(5), replying).await;
    outcome
}
