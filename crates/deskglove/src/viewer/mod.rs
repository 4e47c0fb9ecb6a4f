//! The viewer's own routes: what a person needs and no tool may do. The rest goes through `/mcp`.

mod activity;
pub mod directory;
pub mod page;
pub mod proof;
mod screen;

use crate::server::Server;
use axum::Router;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{Query, State, WebSocketUpgrade};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, put};
use deskglove_model::{Code, Error, Result};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, Semaphore};

const PROTOCOL: &str = "deskglove";
/// A page has two.
const MAX_SOCKETS: usize = 64;
const MAX_MESSAGE_BYTES: usize = 64 << 10;
const SEND_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Viewer {
    server: Arc<Server>,
    sockets: Arc<Semaphore>,
}

#[derive(Deserialize)]
struct OnDesktop {
    vm: String,
}

struct Sender(Mutex<SplitSink<WebSocket, Message>>);

impl Sender {
    /// `None` once the page has gone.
    async fn send(&self, message: Message) -> Option<()> {
        tokio::time::timeout(SEND_TIMEOUT, async { self.0.lock().await.send(message).await }).await.ok()?.ok()
    }

    async fn say(&self, json: Value) -> Option<()> {
        self.send(Message::text(json.to_string())).await
    }
}

fn json_body(json: Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], json.to_string()).into_response()
}

impl Viewer {
    fn describe(&self, error: Error) -> Value {
        deskglove_tools::describe_error(&self.server.engine, error)
    }

    fn answer(&self, outcome: Result<impl IntoResponse>) -> Response {
        let outcome = outcome.map_err(|error| (StatusCode::UNPROCESSABLE_ENTITY, json_body(self.describe(error))));
        ([(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")], outcome).into_response()
    }

    fn open<F: Future + Send>(
        self,
        upgrade: WebSocketUpgrade,
        serve: impl FnOnce(Self, Sender, SplitStream<WebSocket>) -> F + Send + 'static,
    ) -> Response {
        let Ok(place) = self.sockets.clone().try_acquire_owned() else {
            return self.answer(Result::<()>::Err(Error::new(Code::LimitExceeded, "too many viewers are open")));
        };
        let upgrade =
            upgrade.protocols([PROTOCOL]).max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES);
        upgrade.on_upgrade(async move |socket| {
            let (_held, (sink, stream)) = ((place, self.server.in_use()), socket.split());
            serve(self, Sender(sink.into()), stream).await;
        })
    }
}

async fn hold(State(viewer): State<Viewer>, method: Method, Query(OnDesktop { vm }): Query<OnDesktop>) -> Response {
    let set = async { viewer.server.engine.find_desktop(&vm).await?.ownership.set_held(method == Method::PUT).await };
    viewer.answer(set.await.map(|()| StatusCode::NO_CONTENT))
}

pub fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/viewer/hold", put(hold).delete(hold))
        .route("/viewer/screen", get(screen::open))
        .route("/viewer/activity", get(activity::open))
        .route("/viewer/calls/{id}", get(activity::details))
        .route("/viewer/calls/{id}/screenshot", get(activity::screenshot))
        .route("/viewer/calls/{id}/evidence", get(activity::evidence))
        .with_state(Viewer { server, sockets: Arc::new(Semaphore::new(MAX_SOCKETS)) })
}
