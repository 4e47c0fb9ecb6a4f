//! `deskglove serve` and `deskglove mcp`.

use crate::address::Address;
use crate::backend::Backend;
use crate::server::{Flags, Server};
use crate::{gate, mcp, viewer, worker};
use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::io::Write;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub const USUAL_PORT: u16 = 8770;
/// Few and in order, so that an open page finds its server again after a restart.
const VIEWER_PORTS: RangeInclusive<u16> = 8771..=8799;
const IDLE_LIMIT: Duration = Duration::from_secs(10);
/// While a task that was not ended may still want its observations or its evidence.
const OPEN_TASK_IDLE_LIMIT: Duration = Duration::from_secs(30 * 60);

#[derive(Args)]
pub struct Serve {
    /// The port on 127.0.0.1; 0 picks a free one [default: 8770]
    #[arg(long, overrides_with = "port")]
    pub port: Option<u16>,
    #[command(flatten)]
    pub flags: Flags,
    /// Changes nothing: this server always has the viewer
    #[arg(long)]
    viewer: bool,
    /// Started by the tray icon: end with it
    #[arg(long, hide = true)]
    until_input_ends: bool,
    /// Started by `deskglove call`: end when nothing is left to serve
    #[arg(long, hide = true)]
    on_demand: bool,
}

#[derive(Args)]
pub struct Mcp {
    #[command(flatten)]
    pub flags: Flags,
    /// Also serve the viewer on this machine; `deskglove viewer` prints its address
    #[arg(long)]
    viewer: bool,
    /// The viewer's port on 127.0.0.1; 0 picks a free one [default: the first free one from 8771]
    #[arg(long, value_name = "PORT", requires = "viewer")]
    viewer_port: Option<u16>,
}

async fn until_unneeded(backend: &Backend) {
    let Backend::Own(server) = backend else { return std::future::pending().await };
    let (mut mark, mut resting_since) = (None, Instant::now());
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let holds_a_sandbox = server
            .engine
            .desktops
            .all()
            .iter()
            .any(|desktop| desktop.is_connected() && desktop.identity().kind == "sandbox");
        let earlier = std::mem::replace(&mut mark, server.rest_mark());
        if mark.is_none() || mark != earlier || holds_a_sandbox {
            resting_since = Instant::now();
        } else if resting_since.elapsed()
            > if server.engine.tasks.hold_journals() { OPEN_TASK_IDLE_LIMIT } else { IDLE_LIMIT }
        {
            return;
        }
    }
}

pub async fn until_told_to_stop() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! { _ = terminate.recv() => {}, _ = tokio::signal::ctrl_c() => {} };
    }
    let _ = tokio::signal::ctrl_c().await;
}

async fn listen(port: u16, flag: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    listener.with_context(|| format!("cannot listen on port {port}; pass another {flag}, or 0"))
}

async fn serve_http(backend: Backend, listener: TcpListener, Address { token, key, .. }: Address) -> Result<()> {
    let (public, private) = match &backend {
        Backend::Own(server) => {
            let proof = viewer::proof::routes(token.clone(), listener.local_addr()?.port());
            (viewer::page::routes().merge(proof), viewer::routes(server.clone()))
        }
        Backend::Shell(_) => Default::default(),
    };
    let router = gate::guard(public, mcp::http::routes(backend, key).merge(private), &token);
    Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).await?)
}

async fn listen_for_the_viewer(named: Option<u16>) -> Result<TcpListener> {
    for port in VIEWER_PORTS.filter(|_| named.is_none()) {
        if let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            return Ok(listener);
        }
    }
    listen(named.unwrap_or(0), "--viewer-port").await
}

#[derive(Serialize, Deserialize)]
pub struct ViewerPlace {
    pub port: u16,
    address: String,
}

/// The viewer on a port of its own.
pub struct ViewerSite {
    pub place: ViewerPlace,
    serving: JoinHandle<Result<()>>,
    _entry: viewer::directory::Entry,
}

impl ViewerSite {
    pub async fn open(server: &Arc<Server>, port: Option<u16>) -> Result<Self> {
        let listener = listen_for_the_viewer(port).await?;
        let port = listener.local_addr()?.port();
        let address = Address::new(&server.paths, port)?;
        let place = ViewerPlace { port, address: address.viewer() };
        let _entry = viewer::directory::enter(&server.paths, &place.address)?;
        Ok(Self { place, serving: tokio::spawn(serve_http(Backend::Own(server.clone()), listener, address)), _entry })
    }

    /// Returns once the port is free.
    pub async fn close(self) {
        self.serving.abort();
        let _ = self.serving.await;
    }
}

pub async fn on_stdio(Mcp { flags, viewer, viewer_port }: Mcp) -> Result<()> {
    if flags.is_worker() {
        return worker::run(flags.into_server()?).await;
    }
    let ((backend, _), mut site) = (flags.into_backend().await?, None);
    if viewer {
        let port = match &backend {
            Backend::Own(server) => site.insert(ViewerSite::open(server, viewer_port).await?).place.port,
            Backend::Shell(shell) => shell.open_viewer(viewer_port).await?.port,
        };
        // Clients keep this in their logs, so it is without the token.
        eprintln!("deskglove: the viewer is on port {port}; `deskglove viewer` prints its address");
    }
    mcp::stdio::serve(backend).await
}

pub async fn run(Serve { port, flags, until_input_ends, on_demand, viewer: _ }: Serve) -> Result<()> {
    if flags.is_worker() {
        return worker::run(flags.into_server()?).await;
    }
    let ((backend, paths), port) = (flags.into_backend().await?, port.unwrap_or(USUAL_PORT));
    #[cfg(target_os = "linux")]
    if on_demand {
        deskglove_platform::linux::namespace::withhold_inherited_descriptors()?;
    }
    let listener = listen(port, "--port").await?;
    let address = Address::new(&paths, listener.local_addr()?.port())?;
    let registration = address.register(&paths)?;
    if registration.is_none() {
        if on_demand {
            return Ok(());
        }
        eprintln!("deskglove: another server runs, and `deskglove call` keeps using that one");
    }
    let (viewer, _entry) = match &backend {
        Backend::Own(_) => (address.viewer(), Some(viewer::directory::enter(&paths, &address.viewer())?)),
        Backend::Shell(shell) => (shell.open_viewer(None).await?.address, None),
    };
    writeln!(std::io::stdout(), "{}", json!({ "mcp": address.mcp, "viewer": viewer, "token": address.token }))?;
    tokio::select! {
        served = serve_http(backend.clone(), listener, address) => served,
        () = until_unneeded(&backend), if on_demand => Ok(()),
        _ = async { tokio::task::spawn_blocking(|| std::io::copy(&mut std::io::stdin(), &mut std::io::sink())).await }, if until_input_ends => Ok(()),
        () = until_told_to_stop() => Ok(()),
    }
}
