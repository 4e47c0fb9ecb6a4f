//! MCP over Streamable HTTP, for this user on this machine only.

use super::{Connection, refusal};
use crate::server::Server;
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header, request};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use deskglove_engine::tasks;
use deskglove_model::json_shape::{MAX_REQUEST_BYTES, Shape};
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;

/// The caller's working folder, as the hex of its UTF-8. It counts only with the key, which a token does not reveal.
pub const FOLDER_HEADER: &str = "deskglove-folder";
pub const KEY_HEADER: &str = "deskglove-key";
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
}

impl Origin {
    pub fn of(context: &RequestContext<RoleServer>) -> Option<&Self> {
        context.extensions.get::<request::Parts>()?.extensions.get()
    }
}

struct Gate {
    server: Arc<Server>,
    token: String,
    key: String,
    sessions: Arc<LocalSessionManager>,
    bodies: Semaphore,
}

fn refuse(status: StatusCode, id: Option<&Value>, reason: &str) -> Response {
    let is_denied = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    let body = refusal(id, if is_denied { "not_allowed" } else { "limit_exceeded" }, reason);
    (status, [(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

fn too_large() -> String {
    format!("the request is over the limit of {MAX_REQUEST_BYTES} bytes")
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The port, if the authority names this machine.
fn loopback_port(authority: &str) -> Option<u16> {
    let authority = authority.to_ascii_lowercase();
    let rest = ["127.0.0.1", "localhost", "[::1]"].into_iter().find_map(|host| authority.strip_prefix(host))?;
    if rest.is_empty() { Some(80) } else { rest.strip_prefix(':')?.parse().ok() }
}

fn is_same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

impl Gate {
    fn denial(&self, headers: &HeaderMap) -> Option<Response> {
        // Any port, since a tunnel changes it.
        if text(headers, "host").and_then(loopback_port).is_none() {
            return Some(refuse(StatusCode::FORBIDDEN, None, "the Host header must name localhost or 127.0.0.1"));
        }
        let is_own = |origin: &str| {
            origin.strip_prefix("http://").and_then(loopback_port) == text(headers, "host").and_then(loopback_port)
        };
        if text(headers, "origin").is_some_and(|origin| !is_own(origin)) {
            return Some(refuse(StatusCode::FORBIDDEN, None, "pages of other origins may not call this server"));
        }
        let bearer = text(headers, "authorization").and_then(|value| value.split_once(' '));
        if !bearer
            .is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && is_same(token.trim(), &self.token))
        {
            let reason = "send `Authorization: Bearer` with the token that `deskglove serve` printed";
            return Some(
                ([(header::WWW_AUTHENTICATE, "Bearer")], refuse(StatusCode::UNAUTHORIZED, None, reason))
                    .into_response(),
            );
        }
        let length = text(headers, "content-length").and_then(|length| length.parse::<u64>().ok());
        let is_too_large = length.is_some_and(|length| length > MAX_REQUEST_BYTES as u64);
        is_too_large.then(|| refuse(StatusCode::PAYLOAD_TOO_LARGE, None, &too_large()))
    }

    fn origin(&self, headers: &HeaderMap) -> Origin {
        let folder = text(headers, FOLDER_HEADER)
            .filter(|_| text(headers, KEY_HEADER).is_some_and(|key| is_same(key, &self.key)));
        let folder = folder.and_then(|folder| String::from_utf8(hex::decode(folder).ok()?).ok());
        Origin { session: text(headers, SESSION_HEADER).map(Into::into), folder: folder.map(Into::into) }
    }

    async fn opens_a_session_too_many(&self, body: &[u8]) -> bool {
        let is_initialize =
            || serde_json::from_slice::<Value>(body).is_ok_and(|message| message["method"] == "initialize");
        self.sessions.sessions.read().await.len() >= MAX_SESSIONS && is_initialize()
    }
}

async fn guard(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    if let Some(denial) = gate.denial(&parts.headers) {
        return denial;
    }
    let reading = async {
        let _turn = gate.bodies.acquire().await;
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
    if gate.opens_a_session_too_many(&body).await {
        return refuse(StatusCode::SERVICE_UNAVAILABLE, shape.id(), &format!("{MAX_SESSIONS} sessions are open"));
    }
    let origin = gate.origin(&parts.headers);
    let closed_session = origin.session.clone().filter(|_| parts.method == Method::DELETE);
    parts.extensions.insert(origin);
    let response = next.run(Request::from_parts(parts, Body::from(body))).await;
    // The session itself winds down later, and the client's next one must find the desktop free.
    if let Some(session) = closed_session.filter(|_| response.status().is_success()) {
        gate.server.engine.end_turn(&tasks::default_id(&session), None);
    }
    response
}

pub fn router(server: Arc<Server>, token: String, key: String) -> Router {
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.keep_alive = Some(SESSION_IDLE_LIMIT);
    let (sessions, shared) = (Arc::new(sessions), server.clone());
    let config = StreamableHttpServerConfig::default().with_max_request_body_bytes(MAX_REQUEST_BYTES);
    let mcp = StreamableHttpService::new(move || Ok(Connection::new(shared.clone())), sessions.clone(), config);
    let gate = Gate { server, token, key, sessions, bodies: Semaphore::new(MAX_BODIES_AT_ONCE) };
    Router::new().route_service("/mcp", mcp).layer(middleware::from_fn_with_state(Arc::new(gate), guard))
}
