//! Shows a page that this server has the token, before the page sends it. While a server is down, any user of the
//! machine can listen on its port.

use crate::gate::{is_same, refuse};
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
    /// Without it, anyone could collect signatures and guess a weak token from them.
    signature: String,
}

fn sign(token: &str, text: &str) -> Option<String> {
    let mac = Hmac::<Sha256>::new_from_slice(token.as_bytes()).ok()?;
    Some(hex::encode(mac.chain_update(text).finalize().into_bytes()))
}

/// The port is signed too, so that an impostor cannot pass the challenge on to another of the user's servers.
pub fn routes(token: String, port: u16) -> Router {
    let answer = async move |Query(Challenge { nonce, signature }): Query<Challenge>| {
        if !sign(&token, &format!("page {nonce}")).is_some_and(|expected| is_same(signature, &expected)) {
            return refuse(StatusCode::UNAUTHORIZED, None, "the challenge was not signed with this server's token");
        }
        super::json_body(json!({ "port": port, "signature": sign(&token, &format!("server {port} {nonce}")) }))
    };
    Router::new().route("/viewer/proof", post(answer))
}
