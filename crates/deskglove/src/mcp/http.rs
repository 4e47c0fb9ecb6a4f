//! MCP over Streamable HTTP, for whoever has passed the gate.

use super::{Connection, unreadable};
use crate::backend::Backend;
use crate::gate::{is_same, refuse, text};
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header, request};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use deskglove_model::json_shape::{MAX_REQUEST_BYTES, Shape};
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;

/// The caller's working folder, as the hex of its UTF-8. It counts only with the key, which a token does not reveal.
pub const FOLDER_HEADER: &str = "deskglove-folder";
pub const KEY_HEADER: &str = "deskglove-key";
/// Marks the calls of a person. A model, which chooses only tools and arguments, cannot set it.
const VIEWER_HEADER: &str = "deskglove-viewer";
const SESSION_HEADER: &str = "mcp-session-id";
const MAX_SESSIONS: usize = 512;
/// For a session whose client has no request or stream open.
const SESSION_IDLE_LIMIT: Duration = Duration::from_secs(30 * 60);
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODIES_AT_ONCE: usize = 64;

/// What the transport knows of a caller.
#[derive(Clone)]
pub(super) struct Origin {
    pub session: Option<String>,
    pub folder: Option<PathBuf>,
    pub is_viewer: bool,
}

impl Origin {
    pub fn of(context: &RequestContext<RoleServer>) -> Option<&Self> {
        context.extensions.get::<request::Parts>()?.extensions.get()
    }
}

struct Intake {
    backend: Backend,
    key: String,
    sessions: Arc<LocalSessionManager>,
    bodies: Semaphore,
}

fn too_large() -> String {
    format!("the request is over the limit of {MAX_REQUEST_BYTES} bytes")
}

impl Intake {
    fn origin(&self, headers: &HeaderMap) -> Origin {
        let folder = text(headers, FOLDER_HEADER)
            .filter(|_| text(headers, KEY_HEADER).is_some_and(|key| is_same(key, &self.key)));
        let folder = folder.and_then(|folder| String::from_utf8(hex::decode(folder).ok()?).ok());
        Origin {
            session: text(headers, SESSION_HEADER).map(Into::into),
            folder: folder.map(Into::into),
            is_viewer: headers.contains_key(VIEWER_HEADER),
        }
    }

    async fn opens_a_session_too_many(&self, body: &[u8]) -> bool {
        let is_initialize =
            || serde_json::from_slice::<Value>(body).is_ok_and(|message| message["method"] == "initialize");
        self.sessions.sessions.read().await.len() >= MAX_SESSIONS && is_initialize()
    }
}

async fn guard(State(intake): State<Arc<Intake>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let length = text(&parts.headers, "content-length").and_then(|length| length.parse::<u64>().ok());
    if length.is_some_and(|length| length > MAX_REQUEST_BYTES as u64) {
        return refuse(StatusCode::PAYLOAD_TOO_LARGE, None, &too_large());
    }
    let reading = async {
        let _turn = intake.bodies.acquire().await;
        axum::body::to_bytes(body, MAX_REQUEST_BYTES).await
    };
    let body = match tokio::time::timeout(BODY_TIMEOUT, reading).await {
        Ok(Ok(body)) => body,
        Ok(Err(_)) => return refuse(StatusCode::PAYLOAD_TOO_LARGE, None, &too_large()),
        Err(_) => {
            return refuse(
                StatusCode::REQUEST_TIMEOUT,
                None,
                &format!("the request took over {BODY_TIMEOUT:?} to arrive"),
            );
        }
    };
    let shape = Shape::of(&body);
    if let Some(reason) = shape.excess() {
        return refuse(StatusCode::BAD_REQUEST, shape.id(), &reason);
    }
    if let Some(answer) = unreadable(&body, shape.id()).filter(|_| parts.method == Method::POST) {
        return (StatusCode::BAD_REQUEST, [(header::CONTENT_TYPE, "application/json")], answer.to_string())
            .into_response();
    }
    if intake.opens_a_session_too_many(&body).await {
        return refuse(StatusCode::SERVICE_UNAVAILABLE, shape.id(), &format!("{MAX_SESSIONS} sessions are open"));
    }
    let origin = intake.origin(&parts.headers);
    let closed_session = origin.session.clone().filter(|_| parts.method == Method::DELETE);
    parts.extensions.insert(origin);
    let response = next.run(Request::from_parts(parts, Body::from(body))).await;
    // The session itself winds down later, and the client's next one must find the desktop free.
    if let Some(session) = closed_session.filter(|_| response.status().is_success()) {
        intake.backend.end_connection(&session);
    }
    response
}

pub fn routes(backend: Backend, key: String) -> Router {
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.keep_alive = Some(SESSION_IDLE_LIMIT);
    let (sessions, shared) = (Arc::new(sessions), backend.clone());
    let config = StreamableHttpServerConfig::default().with_max_request_body_bytes(MAX_REQUEST_BYTES);
    let mcp = StreamableHttpService::new(move || Ok(Connection::new(shared.clone())), sessions.clone(), config);
    let intake = Intake { backend, key, sessions, bodies: Semaphore::new(MAX_BODIES_AT_ONCE) };
    Router::new().route_service("/mcp", mcp).route_layer(middleware::from_fn_with_state(Arc::new(intake), guard))
}
