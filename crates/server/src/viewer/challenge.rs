//! A challenge and response by which a page learns that this server has the token, before the page sends it. The page
//! needs that because any user of the machine can listen on the port while the server is down.

use super::state::json_response;
use crate::auth::{matches_secret, refuse};
use axum::Router;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::routing::post;
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use serde_json::json;
use sha2::Sha256;

#[derive(Deserialize)]
struct Challenge {
    nonce: String,
    /// The page signs its nonce. Otherwise anyone could collect our signatures and guess a weak token from them.
    signature: String,
}

fn sign(token: &str, text: &str) -> Option<String> {
    let mac = Hmac::<Sha256>::new_from_slice(token.as_bytes()).ok()?;
    Some(hex::encode(mac.chain_update(text).finalize().into_bytes()))
}

/// The port is signed too, so that an impostor cannot pass the challenge on to another of the user's servers.
pub fn routes(token: String, port: u16) -> Router {
    let answer = async move |Query(Challenge { nonce, signature }): Query<Challenge>| {
        if !sign(&token, &format!("page {nonce}")).is_some_and(|expected| matches_secret(signature, &expected)) {
            return refuse(StatusCode::UNAUTHORIZED, None, "the challenge was not signed with this server's token");
        }
        json_response(json!({ "port": port, "signature": sign(&token, &format!("server {port} {nonce}")) }))
    };
    Router::new().route("/viewer/proof", post(answer))
}
