//! MCP on standard input and output. Each line is measured and checked before the MCP library sees it.

use super::connection::Connection;
use crate::backend::Backend;
use crate::jsonrpc::{parse_error, refusal};
use deskglove_model::json_shape::{MAX_REQUEST_BYTES, Shape};
use rmcp::ServiceExt;
use rmcp::model::ClientJsonRpcMessage;
use rmcp::service::ServerInitializeError;
use serde_json::Value;
use std::io;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Stdout};
use tokio::sync::Mutex;
use tracing::{debug, warn};

const BUFFER_BYTES: usize = 256 << 10;
/// After the input has ended, the last replies get this long to be written.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

async fn write_line(stdout: &Mutex<Stdout>, line: &[u8]) -> io::Result<()> {
    let mut stdout = stdout.lock().await;
    stdout.write_all(line).await?;
    stdout.flush().await
}

/// Returns our own answer to a line that is too large or malformed. The library would drop such a line, or answer it
/// without its id, and the client would wait for ever.
fn refusal_of(line: &[u8], shape: &Shape) -> Option<Value> {
    if let Some(reason) = shape.excess() {
        return Some(refusal(shape.id(), "limit_exceeded", &reason));
    }
    let message = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii();
    if message.is_empty() || serde_json::from_slice::<ClientJsonRpcMessage>(message).is_ok() {
        return None;
    }
    let misshapen = |id| refusal(Some(id), "invalid_argument", "the request does not have the form that MCP gives it");
    parse_error(message, shape.id()).or_else(|| shape.id().map(misshapen))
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
            match refusal_of(&line, &shape) {
                Some(answer) => {
                    debug!(bytes = shape.bytes, "refused a request that is too large or malformed");
                    write_line(&stdout, format!("{answer}\n").as_bytes()).await?
                }
                None => {
                    // The last request may lack its line end.
                    line.extend((!line.ends_with(b"\n")).then_some(b'\n'));
                    protocol.write_all(&line).await?
                }
            }
            (line, shape) = Default::default();
        }
        if length == 0 {
            debug!("standard input ended");
            return Ok(());
        }
    }
}

/// Writes whole lines only, so that a refusal never lands inside a reply.
async fn pass_replies(protocol: DuplexStream, stdout: Arc<Mutex<Stdout>>) -> io::Result<()> {
    let mut protocol = BufReader::with_capacity(BUFFER_BYTES, protocol);
    loop {
        let mut line = Vec::new();
        if protocol.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        write_line(&stdout, &line).await?;
    }
}

/// Serves one client until standard input ends.
pub async fn serve(backend: Arc<dyn Backend>) -> anyhow::Result<()> {
    debug!("serving MCP on standard input and output");
    let ((requests, input), (replies, output)) = (tokio::io::duplex(BUFFER_BYTES), tokio::io::duplex(BUFFER_BYTES));
    let stdout = Arc::new(Mutex::new(tokio::io::stdout()));
    tokio::spawn(pass_requests(requests, stdout.clone()));
    let replying = tokio::spawn(pass_replies(replies, stdout));
    let outcome = match Connection::new(backend).serve((input, output)).await {
        Ok(service) => Ok(service.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error.into()),
    };
    if tokio::time::timeout(FLUSH_TIMEOUT, replying).await.is_err() {
        warn!(timeout = ?FLUSH_TIMEOUT, "the last replies were not written in time");
    }
    outcome
}
