//! MCP over Streamable HTTP, for callers that `auth` has let in.

use super::connection::Connection;
use super::origin::Origin;
use crate::auth::{header_text, matches_secret, refuse};
use crate::backend::Backend;
use crate::jsonrpc::parse_error;
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use deskglove_model::json_shape::{MAX_REQUEST_BYTES, Shape};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;

/// This header holds the caller's working folder, as the hex of its UTF-8. It counts only together with `KEY_HEADER`,
/// whose value cannot be learnt from the token.
pub const FOLDER_HEADER: &str = "deskglove-folder";
pub const KEY_HEADER: &str = "deskglove-key";
/// This header marks a person's calls. A model, which chooses only tools and arguments, cannot set it.
const VIEWER_HEADER: &str = "deskglove-viewer";
const SESSION_HEADER: &str = "mcp-session-id";
const MAX_SESSIONS: usize = 512;
/// A session ends when its client has had no request or stream open for this long.
const SESSION_IDLE_LIMIT: Duration = Duration::from_secs(30 * 60);
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODIES_AT_ONCE: usize = 64;

/// What `check_request` needs to bound requests and sessions.
struct RequestChecks {
    backend: Arc<dyn Backend>,
    key: String,
    sessions: Arc<LocalSessionManager>,
    bodies: Semaphore,
}

fn too_large() -> String {
    format!("the request is over the limit of {MAX_REQUEST_BYTES} bytes")
}

impl RequestChecks {
    fn origin(&self, headers: &HeaderMap) -> Origin {
        let folder = header_text(headers, FOLDER_HEADER)
            .filter(|_| header_text(headers, KEY_HEADER).is_some_and(|key| matches_secret(key, &self.key)));
        let folder = folder.and_then(|folder| String::from_utf8(hex::decode(folder).ok()?).ok());
        Origin {
            session: header_text(headers, SESSION_HEADER).map(Into::into),
            folder: folder.map(Into::into),
            is_viewer: headers.contains_key(VIEWER_HEADER),
        }
    }

    async fn opens_a_session_too_many(&self, body: &[u8]) -> bool {
        #[derive(Deserialize)]
        struct Message {
            method: String,
        }
        let is_initialize = || serde_json::from_slice(body).is_ok_and(|Message { method }| method == "initialize");
        self.sessions.sessions.read().await.len() >= MAX_SESSIONS && is_initialize()
    }
}

/// Reads the whole body within its limits, and refuses what the MCP library would not answer properly.
async fn check_request(State(checks): State<Arc<RequestChecks>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let length = header_text(&parts.headers, "content-length").and_then(|length| length.parse::<u64>().ok());
    if length.is_some_and(|length| length > MAX_REQUEST_BYTES as u64) {
        return refuse(StatusCode::PAYLOAD_TOO_LARGE, None, &too_large());
    }
    let reading = async {
        let _permit = checks.bodies.acquire().await;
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
    if let Some(answer) = parse_error(&body, shape.id()).filter(|_| parts.method == Method::POST) {
        return (StatusCode::BAD_REQUEST, [(header::CONTENT_TYPE, "application/json")], answer.to_string())
            .into_response();
    }
    if checks.opens_a_session_too_many(&body).await {
        return refuse(StatusCode::SERVICE_UNAVAILABLE, shape.id(), &format!("{MAX_SESSIONS} sessions are open"));
    }
    let origin = checks.origin(&parts.headers);
    let closed_session = origin.session.clone().filter(|_| parts.method == Method::DELETE);
    parts.extensions.insert(origin);
    let response = next.run(Request::from_parts(parts, Body::from(body))).await;
    // The library drops a closed session only later, but the client's next session must find the desktop free at once.
    if let Some(session) = closed_session.filter(|_| response.status().is_success()) {
        checks.backend.end_connection(&session);
    }
    response
}

pub(crate) fn routes(backend: Arc<dyn Backend>, key: String) -> Router {
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.keep_alive = Some(SESSION_IDLE_LIMIT);
    let (sessions, shared) = (Arc::new(sessions), backend.clone());
    let config = StreamableHttpServerConfig::default().with_max_request_body_bytes(MAX_REQUEST_BYTES);
    let mcp = StreamableHttpService::new(move || Ok(Connection::new(shared.clone())), sessions.clone(), config);
    let checks = RequestChecks { backend, key, sessions, bodies: Semaphore::new(MAX_BODIES_AT_ONCE) };
    Router::new()
        .route_service("/mcp", mcp)
        .route_layer(middleware::from_fn_with_state(Arc::new(checks), check_request))
}
