//! The HTTP server, which puts MCP's routes and the viewer's on one port of the loopback interface.

use crate::address::Address;
use crate::backend::Backend;
use crate::server::Server;
use crate::{auth, mcp, viewer};
use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use serde::{Deserialize, Serialize};
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tracing::debug;

pub const DEFAULT_PORT: u16 = 8770;
/// These are few and are tried in order, so that an open page finds its server again after a restart.
const VIEWER_PORTS: RangeInclusive<u16> = 8771..=8799;

/// The line of JSON that `deskglove serve` prints once it listens.
#[derive(Default, Serialize, Deserialize)]
pub struct Announcement {
    pub mcp: String,
    pub viewer: String,
    pub token: String,
}

/// `flag` is the command-line flag that chose the port, which the error tells the user to change.
pub async fn listen(port: u16, flag: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    listener.with_context(|| format!("cannot listen on port {port}; pass another {flag}, or 0"))
}

/// Serves MCP from `backend` until the future is dropped. With `viewer_of`, it also serves that server's viewer.
pub async fn serve(
    listener: TcpListener,
    Address { token, key, .. }: Address,
    backend: Arc<dyn Backend>,
    viewer_of: Option<Arc<Server>>,
) -> Result<()> {
    let port = listener.local_addr()?.port();
    debug!(port, has_viewer = viewer_of.is_some(), "serving HTTP");
    let (public, private) = match viewer_of {
        Some(server) => (viewer::public_routes(token.clone(), port), viewer::private_routes(server)),
        None => Default::default(),
    };
    let router = auth::protect(public, mcp::http::routes(backend, key).merge(private), &token);
    Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).await?)
}

async fn listen_for_the_viewer(chosen: Option<u16>) -> Result<TcpListener> {
    for port in VIEWER_PORTS.filter(|_| chosen.is_none()) {
        if let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            return Ok(listener);
        }
    }
    listen(chosen.unwrap_or(0), "--viewer-port").await
}

#[derive(Serialize, Deserialize)]
pub struct ViewerAddress {
    pub port: u16,
    /// The page's address, which includes the token.
    pub url: String,
}

/// The viewer on a port of its own, for a server whose clients reach it in another way.
pub struct StandaloneViewer {
    pub address: ViewerAddress,
    serving: JoinHandle<Result<()>>,
    _entry: viewer::directory::Entry,
}

impl StandaloneViewer {
    pub async fn open(server: &Arc<Server>, port: Option<u16>) -> Result<Self> {
        let listener = listen_for_the_viewer(port).await?;
        let port = listener.local_addr()?.port();
        let address = Address::new(&server.paths, port)?;
        let url = address.viewer();
        let _entry = viewer::directory::register(&server.paths, &url)?;
        let serving = tokio::spawn(serve(listener, address, server.clone(), Some(server.clone())));
        Ok(Self { address: ViewerAddress { port, url }, serving, _entry })
    }

    /// Returns once the port is free.
    pub async fn close(self) {
        self.serving.abort();
        let _ = self.serving.await;
        debug!(port = self.address.port, "closed the viewer");
    }
}
