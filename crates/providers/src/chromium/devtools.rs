//! A connection to a browser's DevTools port on this machine, or to the extension that stands in for one.

use super::bridge;
use super::replies::{Evaluated, Incoming, IsolatedWorld, Version};
use crate::receive::receive;
use deskglove_model::error::Cause;
use deskglove_model::error::IoContext;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Advice, Code, Error, Result};
use deskglove_platform::browser_socket::{self, Socket};
use deskglove_platform::{Activity, Budget};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::time::Duration;
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REPLY_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_MESSAGE_BYTES: usize = 64 << 20;
const MAX_VERSION_BYTES: u64 = 64 << 10;

/// The replies that are awaited, by id, each with whether its arrival hints at a change. This is `None` once the
/// connection has ended.
type Waiting = Arc<Mutex<Option<HashMap<u64, (SyncSender<Incoming>, bool)>>>>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a, P> {
    id: u64,
    method: &'a str,
    params: P,
    #[serde(skip_serializing_if = "str::is_empty")]
    session_id: &'a str,
}

/// What a script runs on.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum ScriptTarget {
    Context { execution_context_id: i64 },
    Object { object_id: String, arguments: Vec<Argument> },
}

#[derive(Serialize)]
pub struct Argument {
    pub value: Value,
}

/// The parameters of `Runtime.callFunctionOn`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FunctionCall<'a> {
    #[serde(flatten)]
    on: ScriptTarget,
    function_declaration: &'a str,
    return_by_value: bool,
    await_promise: bool,
}

enum Writer {
    Port(Box<WebSocket<TcpStream>>),
    Extension(Arc<Socket>),
}

pub struct DevTools {
    writer: Writer,
    waiting: Waiting,
    last_id: u64,
}

/// A reply that is still to come.
pub struct PendingReply {
    id: u64,
    reply: Receiver<Incoming>,
    waiting: Waiting,
}

fn failure(problem: impl std::fmt::Display) -> Error {
    Error::failed(format!("the DevTools connection failed: {}", prefix(&problem.to_string(), 300)))
}

impl PendingReply {
    pub fn is_open(&self) -> bool {
        matches!(self.reply.try_recv(), Err(TryRecvError::Empty))
    }

    /// Unlike `wait`, this leaves the request open if the budget ends first.
    pub fn result_within<T: DeserializeOwned>(&self, budget: &Budget) -> Option<T> {
        serde_json::from_value(self.reply.recv_timeout(budget.remaining()).ok()?.result).ok()
    }

    pub fn wait<T: DeserializeOwned>(self, budget: &Budget) -> Result<T> {
        let reply = receive(&self.reply, "the page, which may be showing a dialog,", REPLY_TIMEOUT, budget);
        let look = |error: Error| match error.code {
            Code::TargetNotResponding => error.next(Advice::LookForDialog),
            _ => error,
        };
        let reply = reply.map_err(look)?.ok_or_else(|| failure("the browser closed it").because(Cause::EndOfStream))?;
        match &reply.error.message {
            Some(cause) if reply.error.refused => {
                Err(Error::new(Code::Unsupported, prefix(cause, 300)).next("use the accessibility view"))
            }
            Some(cause) => Err(Error::failed(format!("the browser said {}", quoted(prefix(cause, 300))))),
            None => serde_json::from_value(reply.result).map_err(|error| failure(error).because(Cause::BadMessage)),
        }
    }
}

impl Drop for PendingReply {
    fn drop(&mut self) {
        self.waiting.lock().as_mut().map(|waiting| waiting.remove(&self.id));
    }
}

/// Asks the browser for the path of its socket. Only the path is used, so that the browser cannot send us to another
/// address.
fn socket_path(port: u16) -> Result<String> {
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).timeout_global(Some(CONNECT_TIMEOUT));
    let response = config.build().new_agent().get(format!("http://127.0.0.1:{port}/json/version")).call();
    let body =
        response.and_then(|response| response.into_body().into_with_config().limit(MAX_VERSION_BYTES).read_to_vec());
    let version: Version = serde_json::from_slice(&body.map_err(failure)?).map_err(failure)?;
    let path = version.web_socket_debugger_url.as_ref().and_then(|url| Some(&url[url.find("/devtools/")?..]));
    path.map(Into::into).ok_or_else(|| failure("the port is not a browser's"))
}

/// Is told each event. It gets `None` for the arrival of a reply that hints at a change.
pub trait Listener: Fn(Option<Incoming>) + Send + 'static {}

impl<F: Fn(Option<Incoming>) + Send + 'static> Listener for F {}

/// Takes every event as a hint at a change, which fits where only those of targets and pages are switched on.
pub fn hinting(hints: Arc<Activity>) -> impl Listener {
    move |_| hints.note()
}

/// Hands each reply to whoever awaits it. `next` gives `None` at the end, and `Some(None)` for an unreadable message.
fn listen(next: impl FnMut() -> Option<Option<Incoming>>, waiting: &Waiting, listener: impl Listener) {
    for message in std::iter::from_fn(next).flatten() {
        let Some(id) = message.id else {
            listener(Some(message));
            continue;
        };
        let waiter = waiting.lock().as_mut().and_then(|waiting| waiting.remove(&id));
        if waiter.is_some_and(|(sender, is_hint)| sender.send(message).is_ok() && is_hint) {
            listener(None);
        }
    }
    tracing::debug!("a DevTools connection has ended");
    *waiting.lock() = None;
}

impl DevTools {
    pub fn connect(port: u16, listener: impl Listener) -> Result<Self> {
        let url = format!("ws://127.0.0.1:{port}{}", socket_path(port)?);
        let stream =
            TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), CONNECT_TIMEOUT).map_err(failure)?;
        stream.set_nodelay(true).map_err(failure)?;
        stream
            .set_read_timeout(Some(CONNECT_TIMEOUT))
            .and(stream.set_write_timeout(Some(REPLY_TIMEOUT)))
            .map_err(failure)?;
        let limit = Some(MAX_MESSAGE_BYTES);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let (mut reader, _) = tungstenite::client::client_with_config(url, stream, Some(config)).map_err(failure)?;
        let twin =
            reader.get_ref().set_read_timeout(None).and_then(|()| reader.get_ref().try_clone()).map_err(failure)?;
        let next = move || Some(serde_json::from_slice(&reader.read().ok()?.into_data()).ok());
        Self::over(Writer::Port(WebSocket::from_raw_socket(twin, Role::Client, None).into()), next, listener)
    }

    pub fn through_extension(browser: u32, profile: u8, hints: Arc<Activity>) -> Result<Self> {
        let socket = Arc::new(browser_socket::connect(browser, profile).map_err(failure)?);
        Self::over(
            Writer::Extension(socket.clone()),
            move || bridge::read_message(&*socket, bridge::MAX_REPLY_BYTES).ok(),
            hinting(hints),
        )
    }

    fn over(
        writer: Writer,
        next: impl FnMut() -> Option<Option<Incoming>> + Send + 'static,
        listener: impl Listener,
    ) -> Result<Self> {
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let own = Self { writer, waiting: waiting.clone(), last_id: 0 };
        std::thread::Builder::new().spawn(move || listen(next, &waiting, listener)).doing("cannot start a thread")?;
        Ok(own)
    }

    /// An extension sees only the windows of its own profile.
    pub fn sees_all_windows(&self) -> bool {
        matches!(self.writer, Writer::Port(_))
    }

    pub fn is_open(&self) -> bool {
        self.waiting.lock().is_some()
    }

    /// Sends a request without waiting for the reply. An empty `session` addresses the browser itself.
    pub fn send(&mut self, session: &str, method: &str, params: impl Serialize, is_hint: bool) -> Result<PendingReply> {
        self.last_id += 1;
        let ((sender, reply), id) = (sync_channel(1), self.last_id);
        self.waiting.lock().as_mut().map(|waiting| waiting.insert(id, (sender, is_hint)));
        let pending = PendingReply { id, reply, waiting: self.waiting.clone() };
        let request = Request { id, method, params, session_id: session };
        match &mut self.writer {
            Writer::Port(socket) => {
                socket.send(Message::text(serde_json::to_string(&request).map_err(failure)?)).map_err(failure)
            }
            Writer::Extension(socket) => bridge::write_message(&**socket, &request).map_err(failure),
        }
        .map(|()| pending)
    }

    pub fn call<T: DeserializeOwned>(
        &mut self,
        session: &str,
        method: &str,
        params: impl Serialize,
        budget: &Budget,
    ) -> Result<T> {
        self.send(session, method, params, false)?.wait(budget)
    }

    /// Makes a script context that shares a frame's DOM, but that the page's own scripts cannot see or change.
    pub fn own_context(&mut self, session: &str, frame: &str, budget: &Budget) -> Result<i64> {
        let world = json!({ "frameId": frame, "worldName": "deskglove" });
        Ok(self.call::<IsolatedWorld>(session, "Page.createIsolatedWorld", world, budget)?.execution_context_id)
    }

    pub fn start_script(
        &mut self,
        session: &str,
        function: &str,
        on: ScriptTarget,
        is_hint: bool,
    ) -> Result<PendingReply> {
        let call = FunctionCall { on, function_declaration: function, return_by_value: true, await_promise: true };
        self.send(session, "Runtime.callFunctionOn", call, is_hint)
    }

    pub fn run_script<T: DeserializeOwned>(
        &mut self,
        session: &str,
        function: &str,
        on: ScriptTarget,
        budget: &Budget,
    ) -> Result<T> {
        let reply: Evaluated = self.start_script(session, function, on, false)?.wait(budget)?;
        match reply.exception_details.exception.description.as_ref().and_then(|thrown| thrown.lines().next()) {
            Some(thrown) => Err(Error::failed(format!("the page said {}", quoted(prefix(thrown, 300))))),
            None => T::deserialize(reply.result.value).map_err(failure),
        }
    }
}

impl Drop for DevTools {
    fn drop(&mut self) {
        match &self.writer {
            Writer::Port(socket) => _ = socket.get_ref().shutdown(Shutdown::Both),
            Writer::Extension(socket) => socket.hang_up(),
        }
    }
}
