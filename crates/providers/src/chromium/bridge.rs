//! The transport to a browser's extension: its native messaging host, and an agent's connection to that.
//!
//! ```text
//! agents ── local socket ── host ── standard streams ── extension ── chrome.debugger
//! ```
//! Every message is JSON, after its length in four bytes. To and from the extension, it is wrapped with its agent's number.

use deskglove_model::Result;
use deskglove_model::error::IoContext;
use deskglove_platform::browser_socket::{self, Listener, Socket};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::sync::Arc;

pub const HOST_NAME: &str = "deskglove.browser";
/// The extension's origin, which follows from the key in its manifest.
pub const ORIGIN: &str = "chrome-extension://jcilijdbplmefnojacapdpeomhopfbce/";
pub const EXTENSION: [(&str, &str); 2] = [
    ("manifest.json", include_str!("../../extension/manifest.json")),
    ("worker.js", include_str!("../../extension/worker.js")),
];

/// Each profile of a browser starts a host of its own.
const MAX_PROFILES: u8 = 8;
const MAX_AGENTS: usize = 64;
/// The browser ends a host that sends over 1 MB at once.
const MAX_REQUEST_BYTES: usize = 1_000_000;
pub(super) const MAX_REPLY_BYTES: usize = 64 << 20;

type Agents = Arc<Mutex<HashMap<u64, Arc<Socket>>>>;

/// A message between the host and the extension. The host passes its content on unread.
#[derive(Serialize, Deserialize)]
struct Envelope {
    agent: u64,
    /// An envelope without a message tells the extension that the agent has left.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    message: Value,
}

/// Returns `None` for a message that is not a `T`.
pub(super) fn read_message<T: DeserializeOwned>(mut from: impl Read, limit: usize) -> io::Result<Option<T>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let length = u32::from_ne_bytes(length) as usize;
    if length > limit {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut message = vec![0; length];
    from.read_exact(&mut message)?;
    // A page's text may hold half a surrogate pair. That costs one message, not the connection.
    Ok(serde_json::from_slice(&message).ok())
}

pub(super) fn write_message(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let message = serde_json::to_string(message)?;
    to.write_all(&[&(message.len() as u32).to_ne_bytes(), message.as_bytes()].concat()).and_then(|()| to.flush())
}

/// Returns the profiles in which the browser with this process id has the extension running.
pub fn profiles(browser: u32) -> Vec<u8> {
    (0..MAX_PROFILES).filter(|profile| browser_socket::connect(browser, *profile).is_ok()).collect()
}

fn pass_requests(agent: u64, socket: &Socket, agents: &Agents) {
    let mut has_asked = false;
    while let Ok(Some(message @ Value::Object(_))) = read_message(socket, MAX_REQUEST_BYTES) {
        has_asked = write_message(io::stdout().lock(), &Envelope { agent, message }).is_ok();
    }
    agents.lock().remove(&agent);
    if has_asked {
        let _ = write_message(io::stdout().lock(), &Envelope { agent, message: Value::Null });
    }
}

fn admit(mut listener: Listener, agents: &Agents) {
    for agent in 0.. {
        let Ok(socket) = listener.accept() else { std::process::exit(1) };
        if let Some(socket) = socket.map(Arc::new).filter(|_| agents.lock().len() < MAX_AGENTS) {
            agents.lock().insert(agent, socket.clone());
            let agents = agents.clone();
            let _ = std::thread::Builder::new().spawn(move || pass_requests(agent, &socket, &agents));
        }
    }
}

/// Runs as the host that the browser has started, until that closes its input.
pub fn host() -> Result<()> {
    let browser = browser_socket::browser_of(std::process::id()).unwrap_or_default();
    let free = (1..MAX_PROFILES)
        .fold(Listener::bind(browser, 0), |bound, next| bound.or_else(|_| Listener::bind(browser, next)));
    let (listener, agents) = (free.doing("cannot listen for agents")?, Agents::default());
    let admitted = agents.clone();
    std::thread::Builder::new().spawn(move || admit(listener, &admitted)).doing("cannot start a thread")?;
    while let Ok(envelope) = read_message(io::stdin().lock(), MAX_REPLY_BYTES) {
        let Some(Envelope { agent, message }) = envelope else { continue };
        let socket = agents.lock().get(&agent).cloned();
        // An agent that has stopped reading must not hold up the others.
        socket.filter(|socket| write_message(&**socket, &message).is_err()).inspect(|socket| socket.hang_up());
    }
    Ok(())
}
