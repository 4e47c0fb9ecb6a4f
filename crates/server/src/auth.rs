//! Who may use the HTTP server: its own pages and programs on this machine, if they have the token.

use crate::jsonrpc::refusal;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use std::sync::Arc;
use subtle::ConstantTimeEq;
use tracing::debug;

/// A page cannot set the Authorization header of a WebSocket. So it offers a subprotocol whose name is this prefix,
/// followed by the token in hex.
const TOKEN_PROTOCOL: &str = "token.";

pub fn refuse(status: StatusCode, id: Option<&Value>, reason: &str) -> Response {
    debug!(status = status.as_u16(), "refused an HTTP request");
    let is_denied = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    let body = refusal(id, if is_denied { "not_allowed" } else { "limit_exceeded" }, reason);
    (status, [(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Compares in constant time, so that the time of an answer tells nothing about the secret.
pub fn matches_secret(given: impl AsRef<[u8]>, secret: &str) -> bool {
    given.as_ref().ct_eq(secret.as_bytes()).into()
}

/// Returns the port of a URL's authority, if that names this machine.
fn loopback_port(authority: &str) -> Option<u16> {
    let authority = authority.to_ascii_lowercase();
    let rest = ["127.0.0.1", "localhost", "[::1]"].into_iter().find_map(|host| authority.strip_prefix(host))?;
    if rest.is_empty() { Some(80) } else { rest.strip_prefix(':')?.parse().ok() }
}

async fn check_origin(request: Request, next: Next) -> Response {
    // The Host header may name any port, since a tunnel changes it.
    let Some(port) = header_text(request.headers(), "host").and_then(loopback_port) else {
        return refuse(StatusCode::FORBIDDEN, None, "the Host header must name localhost or 127.0.0.1");
    };
    let is_own = |origin: &str| origin.strip_prefix("http://").and_then(loopback_port) == Some(port);
    if !header_text(request.headers(), "origin").is_none_or(is_own) {
        return refuse(StatusCode::FORBIDDEN, None, "pages of other origins may not call this server");
    }
    next.run(request).await
}

fn given_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    if let Some(authorization) = header_text(headers, "authorization") {
        let (scheme, token) = authorization.split_once(' ')?;
        return scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().into());
    }
    let mut protocols = header_text(headers, "sec-websocket-protocol")?.split(',');
    hex::decode(protocols.find_map(|protocol| protocol.trim().strip_prefix(TOKEN_PROTOCOL))?).ok()
}

async fn check_token(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    if given_token(request.headers()).is_some_and(|given| matches_secret(given, &token)) {
        return next.run(request).await;
    }
    let reason = "send `Authorization: Bearer` with the token that `deskglove serve` printed";
    ([(header::WWW_AUTHENTICATE, "Bearer")], refuse(StatusCode::UNAUTHORIZED, None, reason)).into_response()
}

/// Joins the two sets of routes. Every path outside `public` needs the token, even one that has no route.
pub fn protect(public: Router, private: Router, token: &str) -> Router {
    public.fallback_service(private.layer(from_fn_with_state(token.into(), check_token))).layer(from_fn(check_origin))
}
