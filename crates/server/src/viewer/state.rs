//! What the viewer's routes share: the server, the form of a response, and the bounds on WebSockets.

use crate::backend::Backend;
use crate::server::Server;
use axum::extract::WebSocketUpgrade;
use axum::extract::ws::{Message, WebSocket};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use deskglove_model::{Code, Error, Result};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, Semaphore};
use tracing::debug;

const PROTOCOL: &str = "deskglove";
/// Each page opens two sockets.
const MAX_SOCKETS: usize = 64;
const MAX_MESSAGE_BYTES: usize = 64 << 10;
const SEND_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Viewer {
    pub server: Arc<Server>,
    sockets: Arc<Semaphore>,
}

#[derive(Deserialize)]
pub struct DesktopQuery {
    pub vm: String,
}

/// The sending half of a page's WebSocket. Its methods return `None` once the page has gone.
pub struct PageSender(Mutex<SplitSink<WebSocket, Message>>);

impl PageSender {
    pub async fn send(&self, message: Message) -> Option<()> {
        let sent = tokio::time::timeout(SEND_TIMEOUT, async { self.0.lock().await.send(message).await }).await;
        sent.inspect_err(|_| debug!(timeout = ?SEND_TIMEOUT, "a viewer's page took no message in time")).ok()?.ok()
    }

    pub async fn send_json(&self, message: &impl Serialize) -> Option<()> {
        self.send(Message::text(serde_json::to_string(message).ok()?)).await
    }
}

pub fn json_response(body: impl Serialize) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], json!(body).to_string()).into_response()
}

impl Viewer {
    pub fn new(server: Arc<Server>) -> Self {
        Self { server, sockets: Arc::new(Semaphore::new(MAX_SOCKETS)) }
    }

    pub fn respond(&self, outcome: Result<impl IntoResponse>) -> Response {
        let outcome = outcome
            .map_err(|error| (StatusCode::UNPROCESSABLE_ENTITY, json_response(self.server.describe_error(error))));
        ([(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")], outcome).into_response()
    }

    /// Accepts a WebSocket and runs `serve` on it. The server counts as busy while the socket is open.
    pub fn open_socket<F: Future + Send>(
        self,
        upgrade: WebSocketUpgrade,
        serve: impl FnOnce(Self, PageSender, SplitStream<WebSocket>) -> F + Send + 'static,
    ) -> Response {
        let Ok(permit) = self.sockets.clone().try_acquire_owned() else {
            return self.respond(Result::<()>::Err(Error::new(Code::LimitExceeded, "too many viewers are open")));
        };
        let upgrade =
            upgrade.protocols([PROTOCOL]).max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES);
        upgrade.on_upgrade(async move |socket| {
            let (_permit, _busy, (sink, stream)) = (permit, self.server.begin_request(), socket.split());
            debug!("a viewer's socket opened");
            serve(self, PageSender(sink.into()), stream).await;
            debug!("a viewer's socket closed");
        })
    }
}
