//! Streams the server's calls to a page as they happen, and serves the details, screenshot and evidence of each.

use super::state::{PageSender, Viewer, json_response};
use axum::body::Body;
use axum::extract::{Path, State, WebSocketUpgrade};
use axum::http::header;
use axum::response::Response;
use deskglove_machines::link::Progress;
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use deskglove_tools::activity;
use futures_util::StreamExt;
use serde_json::json;
use std::collections::hash_map::{Entry, HashMap};
use std::io::Seek;
use std::time::Duration;
use tokio_util::io::ReaderStream;

const CALLS_AT_ONCE: usize = 100;
const KEYRING_TIMEOUT: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(10);

async fn send_calls(Viewer { server, .. }: &Viewer, page: &PageSender) -> Option<()> {
    let (engine, mut seen) = (&server.engine, 0);
    let (version, read_only) = (env!("CARGO_PKG_VERSION"), server.offer.read_only);
    let last_id = engine.feed.last_id();
    page.send_json(&json!({ "type": "hello", "run_id": engine.run_id, "version": version, "read_only": read_only, "last_id": last_id })).await?;
    let (mut desktops, mut revision) = (HashMap::new(), 0);
    loop {
        let items = engine.feed.after(&mut seen, CALLS_AT_ONCE).await;
        for (serial, name) in items.iter().filter_map(|item| item.desktop.as_ref()) {
            if let Entry::Vacant(entry) = desktops.entry(*serial)
                && let Ok(desktop) = engine.desktop(Some(name))
            {
                let _ = tokio::time::timeout(KEYRING_TIMEOUT, desktop.make_password_a_secret()).await;
                entry.insert(desktop.secrets.clone());
            }
        }
        // A new secret may appear in a call that the page already shows, so all calls are sent again.
        let now = desktops.values().map(|secrets| secrets.revision()).sum::<u64>();
        if std::mem::replace(&mut revision, now) != now {
            seen = 0;
            continue;
        }
        let calls: Vec<_> = items.iter().filter_map(|item| activity::summary(engine, item)).collect();
        page.send_json(&json!({ "type": "calls", "calls": calls })).await?;
        tokio::time::sleep(PAUSE).await;
    }
}

pub async fn open(State(viewer): State<Viewer>, upgrade: WebSocketUpgrade) -> Response {
    viewer.open_socket(upgrade, async |viewer, page, mut messages| {
        tokio::select! {
            _ = send_calls(&viewer, &page) => {}
            () = async { while let Some(Ok(_)) = messages.next().await {} } => {}
        }
    })
}

pub async fn details(State(viewer): State<Viewer>, Path(id): Path<u64>) -> Response {
    viewer.respond(activity::details(&viewer.server.engine, id).map(json_response))
}

pub async fn screenshot(State(viewer): State<Viewer>, Path(id): Path<u64>) -> Response {
    viewer.respond(
        activity::screenshot(&viewer.server.engine, id).map(|png| ([(header::CONTENT_TYPE, "image/png")], png)),
    )
}

/// The zip goes through a temporary file, since it may hold a hundred megabytes of screenshots.
async fn zip(Viewer { server, .. }: &Viewer, id: u64) -> Result<Body> {
    const WRITING: &str = "cannot write the evidence";
    let mut file = tempfile::tempfile_in(&server.paths.state).doing(WRITING)?;
    activity::evidence(server.caller(&Progress::default()), id, file.try_clone().doing(WRITING)?).await?;
    file.rewind().doing(WRITING)?;
    Ok(Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), 256 << 10)))
}

pub async fn evidence(State(viewer): State<Viewer>, Path(id): Path<u64>) -> Response {
    viewer.respond(zip(&viewer, id).await.map(|body| ([(header::CONTENT_TYPE, "application/zip")], body)))
}
