//! A connection to a browser's DevTools port on this machine, or to the extension that stands in for one.

use super::bridge;
use deskglove_model::error::IoContext;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Advice, Code, Error, Result};
use deskglove_platform::browser_socket::{self, Socket};
use deskglove_platform::{Activity, Budget};
use parking_lot::Mutex;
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

/// By id, each with whether its reply is a hint. `None` once the connection has ended.
type Waiting = Arc<Mutex<Option<HashMap<u64, (SyncSender<Value>, bool)>>>>;

enum Wire {
    Port(Box<WebSocket<TcpStream>>),
    Extension(Arc<Socket>),
}

pub struct DevTools {
    writer: Wire,
    waiting: Waiting,
    last_id: u64,
}

/// A reply that is still to come.
pub struct Ticket {
    id: u64,
    reply: Receiver<Value>,
    waiting: Waiting,
}

fn failure(problem: impl std::fmt::Display) -> Error {
    Error::failed(format!("the DevTools connection failed: {}", prefix(&problem.to_string(), 300)))
}

impl Ticket {
    pub fn is_open(&self) -> bool {
        self.reply.try_recv() == Err(TryRecvError::Empty)
    }

    pub fn redeem<T: DeserializeOwned>(self, budget: &Budget) -> Result<T> {
        let reply = crate::receive(&self.reply, "the page, which may be showing a dialog,", REPLY_TIMEOUT, budget);
        let look = |error: Error| match error.code {
            Code::TargetNotResponding => error.next(Advice::LookForDialog),
            _ => error,
        };
        let mut reply = reply.map_err(look)?.ok_or_else(|| failure("the browser closed it"))?;
        match reply["error"]["message"].as_str() {
            Some(cause) if reply["error"]["refused"] == true => {
                Err(Error::new(Code::Unsupported, prefix(cause, 300)).next("use the accessibility view"))
            }
            Some(cause) => Err(Error::failed(format!("the browser said {}", quoted(prefix(cause, 300))))),
            None => serde_json::from_value(reply["result"].take()).map_err(failure),
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.waiting.lock().as_mut().map(|waiting| waiting.remove(&self.id));
    }
}

/// Only the path is taken from the browser, so that it cannot send us to another address.
fn socket_path(port: u16) -> Result<String> {
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).timeout_global(Some(CONNECT_TIMEOUT));
    let response = config.build().new_agent().get(format!("http://127.0.0.1:{port}/json/version")).call();
    let body =
        response.and_then(|response| response.into_body().into_with_config().limit(MAX_VERSION_BYTES).read_to_vec());
    let version: Value = serde_json::from_slice(&body.map_err(failure)?).map_err(failure)?;
    let path = version["webSocketDebuggerUrl"].as_str().and_then(|url| Some(&url[url.find("/devtools/")?..]));
    path.map(Into::into).ok_or_else(|| failure("the port is not a browser's"))
}

fn listen(next: impl FnMut() -> Option<Value>, waiting: &Waiting, hints: &Activity) {
    for message in std::iter::from_fn(next).filter(Value::is_object) {
        let is_hint = match message["id"].as_u64() {
            Some(id) => {
                let waiter = waiting.lock().as_mut().and_then(|waiting| waiting.remove(&id));
                waiter.is_some_and(|(sender, is_hint)| sender.send(message).is_ok() && is_hint)
            }
            // Only the events of targets and pages are switched on.
            None => true,
        };
        if is_hint {
            hints.note();
        }
    }
    *waiting.lock() = None;
}

impl DevTools {
    pub fn connect(port: u16, hints: Arc<Activity>) -> Result<Self> {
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
        let next = move || Some(serde_json::from_slice(&reader.read().ok()?.into_data()).unwrap_or_default());
        Self::over(Wire::Port(WebSocket::from_raw_socket(twin, Role::Client, None).into()), next, hints)
    }

    pub fn through_extension(browser: u32, profile: u8, hints: Arc<Activity>) -> Result<Self> {
        let socket = Arc::new(browser_socket::connect(browser, profile).map_err(failure)?);
        Self::over(
            Wire::Extension(socket.clone()),
            move || bridge::read_message(&*socket, bridge::MAX_REPLY_BYTES).ok(),
            hints,
        )
    }

    fn over(writer: Wire, next: impl FnMut() -> Option<Value> + Send + 'static, hints: Arc<Activity>) -> Result<Self> {
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let own = Self { writer, waiting: waiting.clone(), last_id: 0 };
        std::thread::Builder::new().spawn(move || listen(next, &waiting, &hints)).doing("cannot start a thread")?;
        Ok(own)
    }

    /// An extension sees only the windows of its own profile.
    pub fn sees_all_windows(&self) -> bool {
        matches!(self.writer, Wire::Port(_))
    }

    pub fn is_open(&self) -> bool {
        self.waiting.lock().is_some()
    }

    /// An empty `session` is the browser itself.
    pub fn send(&mut self, session: &str, method: &str, params: Value, is_hint: bool) -> Result<Ticket> {
        self.last_id += 1;
        let ((sender, reply), id) = (sync_channel(1), self.last_id);
        self.waiting.lock().as_mut().map(|waiting| waiting.insert(id, (sender, is_hint)));
        let ticket = Ticket { id, reply, waiting: self.waiting.clone() };
        let mut request = json!({ "id": id, "method": method, "params": params });
        if !session.is_empty() {
            request["sessionId"] = session.into();
        }
        match &mut self.writer {
            Wire::Port(socket) => socket.send(Message::text(request.to_string())).map_err(failure),
            Wire::Extension(socket) => bridge::write_message(&**socket, &request).map_err(failure),
        }
        .map(|()| ticket)
    }

    pub fn call<T: DeserializeOwned>(
        &mut self,
        session: &str,
        method: &str,
        params: Value,
        budget: &Budget,
    ) -> Result<T> {
        self.send(session, method, params, false)?.redeem(budget)
    }

    /// A script context in a frame that shares its DOM, but that the page's own scripts cannot see or change.
    pub fn own_context(&mut self, session: &str, frame: &str, budget: &Budget) -> Result<Value> {
        let world = json!({ "frameId": frame, "worldName": "deskglove" });
        Ok(self.call::<Value>(session, "Page.createIsolatedWorld", world, budget)?["executionContextId"].clone())
    }

    /// `on` names a context or an object.
    pub fn start_script(&mut self, session: &str, function: &str, mut on: Value, is_hint: bool) -> Result<Ticket> {
        (on["functionDeclaration"], on["returnByValue"], on["awaitPromise"]) =
            (function.into(), true.into(), true.into());
        self.send(session, "Runtime.callFunctionOn", on, is_hint)
    }

    pub fn run_script<T: DeserializeOwned>(
        &mut self,
        session: &str,
        function: &str,
        on: Value,
        budget: &Budget,
    ) -> Result<T> {
        let reply: Value = self.start_script(session, function, on, false)?.redeem(budget)?;
        match reply["exceptionDetails"]["exception"]["description"].as_str().and_then(|thrown| thrown.lines().next()) {
            Some(thrown) => Err(Error::failed(format!("the page said {}", quoted(prefix(thrown, 300))))),
            None => T::deserialize(&reply["result"]["value"]).map_err(failure),
        }
    }
}

impl Drop for DevTools {
    fn drop(&mut self) {
        match &self.writer {
            Wire::Port(socket) => _ = socket.get_ref().shutdown(Shutdown::Both),
            Wire::Extension(socket) => socket.hang_up(),
        }
    }
}
