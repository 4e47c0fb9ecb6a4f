//! Calls a tool on the user's server over HTTP, and starts that server if none runs. It speaks the revision of MCP that
//! has no sessions, so that a call is a single request.

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use deskglove_machines::paths::Paths;
use deskglove_server::Address;
use deskglove_server::mcp::http::{FOLDER_HEADER, KEY_HEADER};
use deskglove_tools::Outcome;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::io::{BufRead, BufReader, Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use tracing::debug;

const REVISION: &str = "2026-07-28";
const START_TIMEOUT: Duration = Duration::from_secs(15);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// This is longer than any call may take.
const CALL_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_REPLY_BYTES: u64 = 256 << 20;

/// The parts of a JSON-RPC response that are needed here.
#[derive(Default, Deserialize)]
struct Response {
    error: Option<ResponseError>,
    result: Option<ToolResult>,
}

#[derive(Deserialize)]
struct ResponseError {
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolResult {
    /// The images come first, and the text with the result's JSON comes last.
    content: Vec<Content>,
    is_error: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    text: String,
    /// An image, in Base64.
    data: String,
}

fn reachable_server(paths: &Paths) -> Option<Address> {
    let address = Address::of_running_server(paths)?;
    let socket = address.mcp.strip_prefix("http://")?.split('/').next()?.parse().ok()?;
    std::net::TcpStream::connect_timeout(&socket, CONNECT_TIMEOUT).ok().map(|_| address)
}

pub fn find_or_start(paths: &Paths) -> Result<Address> {
    let (began, mut started) = (Instant::now(), None::<(std::process::Child, std::fs::File)>);
    while began.elapsed() < START_TIMEOUT {
        if let Some(address) = reachable_server(paths) {
            return Ok(address);
        }
        match started.as_mut().map(|(server, log)| (server.try_wait(), log)) {
            Some((Ok(None), _)) => std::thread::sleep(Duration::from_millis(5)),
            Some((Ok(Some(status)), log)) if !status.success() => {
                let mut complaint = String::new();
                log.rewind().and_then(|()| log.take(4096).read_to_string(&mut complaint))?;
                bail!("the server did not start: {}", complaint.trim().trim_start_matches("deskglove: "));
            }
            // Either none was started yet, or ours gave way to a server that was just ending.
            _ => started = Some(start(paths).context("cannot start the server")?),
        }
    }
    bail!("no server answered within {START_TIMEOUT:?}")
}

/// Returns the new server, and the file that takes its standard error.
fn start(paths: &Paths) -> Result<(std::process::Child, std::fs::File)> {
    debug!("no server answers, so one is started");
    let (mut command, log) = (Command::new(std::env::current_exe()?), tempfile::tempfile()?);
    command.args(["serve", "--port", "0", "--tools", "all", "--on-demand"]);
    // In the root folder the server has no host dir of its own, and keeps no folder from being removed.
    command.current_dir(paths.state.ancestors().last().unwrap_or(&paths.state));
    if std::env::var_os("DESKGLOVE_HOME").is_some_and(|home| !home.is_empty()) {
        command.envs(paths.state.parent().map(|absolute| ("DESKGLOVE_HOME", absolute)));
    }
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    // The server gets no console, so that closing the caller's console does not end it.
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(&mut command, deskglove_windows_base::own_process::DETACHED);
    Ok((command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?).spawn()?, log))
}

fn outcome(ToolResult { content, is_error }: ToolResult) -> Result<Outcome> {
    let (last, images) = content.split_last().context("the result is empty")?;
    let json = Value::Object(serde_json::from_str(&last.text).context("the result is not JSON")?);
    let images = images.iter().map(|image| BASE64_STANDARD.decode(&image.data)).collect::<Result<_, _>>()?;
    Ok(Outcome { json, images, is_error })
}

/// The call is never sent twice. The server cancels it if this process ends.
pub fn call(address: &Address, tool: &str, arguments: Map<String, Value>) -> Result<Outcome> {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": REVISION,
        "io.modelcontextprotocol/clientInfo": { "name": "deskglove call", "version": env!("CARGO_PKG_VERSION") },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": arguments, "_meta": meta } });
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_global(Some(CALL_TIMEOUT));
    let response = (config.build().new_agent().post(&address.mcp))
        .header("authorization", format!("Bearer {}", address.token))
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", REVISION)
        .header("mcp-method", "tools/call")
        .header("mcp-name", tool)
        .header(KEY_HEADER, &address.key)
        .header(FOLDER_HEADER, hex::encode(std::env::current_dir().unwrap_or_default().to_str().unwrap_or_default()))
        .send(request.to_string())
        .context("the server gave no answer; the call may or may not have run")?;
    let status = response.status();
    // The answer is one line of JSON, either alone or as a server-sent event.
    for line in BufReader::new(response.into_body().into_reader().take(MAX_REPLY_BYTES)).lines() {
        let line = line.context("the answer broke off; the call may or may not have run")?;
        let response: Response = serde_json::from_str(line.strip_prefix("data:").unwrap_or(&line)).unwrap_or_default();
        if let Some(ResponseError { message }) = response.error {
            bail!("the server refused the request: {message}");
        }
        if let Some(result) = response.result {
            return outcome(result);
        }
    }
    Err(anyhow!("the answer ({status}) held no result; the call may or may not have run"))
}
