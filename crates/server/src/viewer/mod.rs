//! The viewer, a web page on which a person watches and operates desktops. These routes offer what a person needs and
//! no tool may do. For everything else the page calls tools through `/mcp`.

mod activity;
mod challenge;
pub mod directory;
mod page;
mod screen;
mod state;

use crate::server::Server;
use axum::Router;
use axum::extract::{Query, State};
use axum::http::{Method, StatusCode};
use axum::response::Response;
use axum::routing::{get, put};
use deskglove_machines::kinds;
use state::{DesktopQuery, Viewer, json_response};
use std::collections::BTreeMap;
use std::sync::Arc;

/// PUT takes a desktop away from the agents for the person, and DELETE gives it back.
async fn hold(State(viewer): State<Viewer>, method: Method, Query(query): Query<DesktopQuery>) -> Response {
    let engine = &viewer.server.engine;
    let set = async { engine.find_desktop(&query.vm).await?.ownership.set_held(method == Method::PUT).await };
    viewer.respond(set.await.map(|()| StatusCode::NO_CONTENT))
}

/// Tells, by the name of each kind of desktop, which changes of power it allows.
async fn power(State(viewer): State<Viewer>) -> Response {
    let by_kind: BTreeMap<_, _> = kinds::ALL.iter().map(|kind| (kind.name, kind.capabilities.power)).collect();
    viewer.respond(Ok(json_response(by_kind)))
}

/// The routes that need no token.
pub(crate) fn public_routes(token: String, port: u16) -> Router {
    page::routes().merge(challenge::routes(token, port))
}

/// The routes that only a caller with the token may reach.
pub(crate) fn private_routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/viewer/hold", put(hold).delete(hold))
        .route("/viewer/power", get(power))
        .route("/viewer/screen", get(screen::open))
        .route("/viewer/activity", get(activity::open))
        .route("/viewer/calls/{id}", get(activity::details))
        .route("/viewer/calls/{id}/screenshot", get(activity::screenshot))
        .route("/viewer/calls/{id}/evidence", get(activity::evidence))
        .with_state(Viewer::new(server))
}
