//! `deskglove mcp` and `deskglove serve`: joins a server, or the shell of --dev, to a transport.

use crate::server_flags::ServerFlags;
use anyhow::Result;
use clap::Args;
use deskglove_machines::paths::Paths;
use deskglove_reload::{Shell, SourceHashes, worker};
use deskglove_server::http::{self, Announcement, StandaloneViewer};
use deskglove_server::viewer::directory;
use deskglove_server::{Address, Backend, Server, mcp, shutdown};
use std::io::Write;
use std::sync::Arc;
use tracing::debug;

/// The build script sets these.
const BUILT_FROM: SourceHashes = SourceHashes { whole: env!("SOURCE_HASH"), shell: env!("SHELL_SOURCE_HASH") };

#[derive(Args)]
pub struct ServeArgs {
    /// The port on 127.0.0.1; 0 picks a free one [default: 8770]
    #[arg(long, overrides_with = "port")]
    pub port: Option<u16>,
    #[command(flatten)]
    pub flags: ServerFlags,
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
pub struct McpArgs {
    #[command(flatten)]
    pub flags: ServerFlags,
    /// Also serve the viewer on this machine; `deskglove viewer` prints its address
    #[arg(long)]
    viewer: bool,
    /// The viewer's port on 127.0.0.1; 0 picks a free one [default: the first free one from 8771]
    #[arg(long, value_name = "PORT", requires = "viewer")]
    viewer_port: Option<u16>,
}

/// Where the tools run.
enum Running {
    InProcess(Arc<Server>),
    InWorkers(Arc<Shell>),
}

impl Running {
    async fn start(flags: &ServerFlags) -> Result<(Self, Paths)> {
        let (source, server) = (flags.dev_source()?, flags.server()?);
        debug!(tools = server.offer.tools().count(), read_only = server.offer.read_only, "starting a server");
        let paths = server.paths.clone();
        let running = match source {
            Some(source) => {
                let catalog = server.engine.desktops.catalog.clone();
                Self::InWorkers(Shell::start(source, BUILT_FROM, catalog, server.offer).await?)
            }
            None => Self::InProcess(server.into()),
        };
        Ok((running, paths))
    }

    fn backend(&self) -> Arc<dyn Backend> {
        match self {
            Self::InProcess(server) => server.clone(),
            Self::InWorkers(shell) => shell.clone(),
        }
    }

    /// The shell never counts as idle.
    async fn until_idle(&self) {
        match self {
            Self::InProcess(server) => shutdown::idle(server).await,
            Self::InWorkers(_) => std::future::pending().await,
        }
    }
}

async fn as_worker(flags: &ServerFlags) -> Result<()> {
    worker::run(flags.server()?).await;
    Ok(())
}

pub async fn on_stdio(McpArgs { flags, viewer, viewer_port }: McpArgs) -> Result<()> {
    if flags.is_worker() {
        return as_worker(&flags).await;
    }
    let ((running, _), mut own_viewer) = (Running::start(&flags).await?, None);
    if viewer {
        let port = match &running {
            Running::InProcess(server) => {
                own_viewer.insert(StandaloneViewer::open(server, viewer_port).await?).address.port
            }
            Running::InWorkers(shell) => shell.open_viewer(viewer_port).await?.port,
        };
        // Clients keep this line in their logs, so it leaves out the token.
        eprintln!("deskglove: the viewer is on port {port}; `deskglove viewer` prints its address");
    }
    mcp::stdio::serve(running.backend()).await
}

pub async fn on_http(ServeArgs { port, flags, until_input_ends, on_demand, viewer: _ }: ServeArgs) -> Result<()> {
    if flags.is_worker() {
        return as_worker(&flags).await;
    }
    let (running, paths) = Running::start(&flags).await?;
    #[cfg(target_os = "linux")]
    if on_demand {
        deskglove_platform::linux::namespace::withhold_inherited_descriptors()?;
    }
    let listener = http::listen(port.unwrap_or(http::DEFAULT_PORT), "--port").await?;
    let address = Address::new(&paths, listener.local_addr()?.port())?;
    // A server for one test must not become the one that `deskglove call` uses.
    let registration = if flags.clean_sandbox { None } else { address.register(&paths)? };
    if registration.is_none() && !flags.clean_sandbox {
        if on_demand {
            debug!("stopping: another server is registered");
            return Ok(());
        }
        eprintln!("deskglove: another server runs, and `deskglove call` keeps using that one");
    }
    // With --dev a worker serves the viewer, on a port of its own.
    let (viewer, viewer_of, _entry) = match &running {
        Running::InProcess(server) => {
            (address.viewer(), Some(server.clone()), Some(directory::register(&paths, &address.viewer())?))
        }
        Running::InWorkers(shell) => (shell.open_viewer(None).await?.url, None, None),
    };
    let announcement = Announcement { mcp: address.mcp.clone(), viewer, token: address.token.clone() };
    writeln!(std::io::stdout(), "{}", serde_json::to_string(&announcement)?)?;
    tokio::select! {
        served = http::serve(listener, address, running.backend(), viewer_of) => served,
        () = running.until_idle(), if on_demand => Ok(()),
        () = shutdown::end_of_input(), if until_input_ends => Ok(()),
        () = shutdown::signal() => Ok(()),
    }
}
