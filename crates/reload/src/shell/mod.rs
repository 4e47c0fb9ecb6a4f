//! The shell: it keeps the client's connection, hands each request to the newest worker, and answers `dev_server`.

mod cargo;
mod generation;
mod program;
mod worker_process;

use crate::protocol::{AgentReport, AgentStatus, Request, ToWorker};
use crate::source;
use async_trait::async_trait;
use deskglove_machines::Machine;
use deskglove_machines::catalog::{Catalog, Family};
use deskglove_machines::link::Progress;
use deskglove_model::error::IoContext;
use deskglove_model::{Dispatched, Error, Result};
use deskglove_server::http::ViewerAddress;
use deskglove_server::{Backend, ErrorObject, ListedResource, ListedTool, ToolCall};
use deskglove_tools::types::{DevServerOutput, Reloaded};
use deskglove_tools::{DevMode, DevServer, Offer, Outcome};
use generation::{Build, Generation, START_TIMEOUT, decode};
use parking_lot::Mutex;
use program::Program;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tokio::sync::watch;
use tracing::{debug, warn};

const AGENTS_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const MAX_REMEMBERED_DESKTOPS: usize = 256;
const DRAIN_POLL: Duration = Duration::from_millis(100);

/// The hashes of `source::WHOLE` and `source::SHELL` at the time when this program was built.
pub struct SourceHashes {
    pub whole: &'static str,
    pub shell: &'static str,
}

pub struct Shell {
    offer: Offer,
    tool_changes: watch::Sender<()>,
    source: PathBuf,
    built_from: SourceHashes,
    catalog: Catalog,
    /// The shell holds the built-in sandbox, so that it outlasts the workers.
    _sandbox: Option<Arc<dyn Machine>>,
    current: watch::Sender<Arc<Generation>>,
    old: Mutex<Vec<Weak<Generation>>>,
    /// A reload replaces the agents of the desktops that calls have named.
    used_desktops: Mutex<BTreeSet<String>>,
    viewer_port: Mutex<Option<u16>>,
    /// A reload holds this from start to end, its build included.
    reloading: tokio::sync::Mutex<()>,
    /// Whoever replaces the worker or the agents holds this.
    swapping: tokio::sync::Mutex<()>,
}

fn describe(error: Error, is_action: bool) -> Value {
    deskglove_tools::describe_failure(error, &format!("shell-{}", std::process::id()), is_action)
}

impl Shell {
    /// Starts the first worker, from this same program.
    pub async fn start(
        source: PathBuf,
        built_from: SourceHashes,
        mut catalog: Catalog,
        offer: Offer,
    ) -> Result<Arc<Self>> {
        debug!("starting the shell of --dev");
        catalog.family = Some(Family { sandbox: fastrand::u64(..), owner: 0 });
        let own = std::env::current_exe().doing("cannot find this program's file")?;
        let program = Program::copy_of(&own, catalog.paths())?.into();
        let build = Build { number: 1, source_hash: built_from.whole.into(), program };
        Ok(Arc::new(Self {
            offer,
            tool_changes: watch::Sender::new(()),
            source,
            built_from,
            _sandbox: catalog.retain_built_in().await?,
            current: watch::Sender::new(Generation::start(build, &catalog, None).await?),
            catalog,
            old: Mutex::default(),
            used_desktops: Mutex::default(),
            viewer_port: Mutex::default(),
            reloading: Default::default(),
            swapping: Default::default(),
        }))
    }

    fn newest(&self) -> Arc<Generation> {
        self.current.borrow().clone()
    }

    /// Returns the earlier generations that still finish calls.
    fn older(&self) -> Vec<Arc<Generation>> {
        let mut old = self.old.lock();
        old.retain(|generation| generation.strong_count() > 0);
        old.iter().filter_map(Weak::upgrade).collect()
    }

    /// Has the worker serve the viewer. Each later worker takes the same port, so an open page finds it.
    pub async fn open_viewer(&self, port: Option<u16>) -> Result<ViewerAddress> {
        let address: ViewerAddress = self.newest().request(Request::OpenViewer(port), START_TIMEOUT).await?;
        *self.viewer_port.lock() = Some(address.port);
        Ok(address)
    }

    /// Sends all further requests to `new`. Returns whether the list of tools has changed.
    async fn swap(&self, new: Arc<Generation>) -> bool {
        let (old, viewer_port) = (self.current.send_replace(new.clone()), *self.viewer_port.lock());
        debug!(from = old.worker.pid, to = new.worker.pid, old_calls = old.calls_in_flight(), "swapped the worker");
        self.old.lock().push(Arc::downgrade(&old));
        if viewer_port.is_some() {
            // This fails if the old worker has died, and then its port is free already.
            let _ = old.request::<()>(Request::CloseViewer, START_TIMEOUT).await;
            if let Err(error) = self.open_viewer(viewer_port).await {
                eprintln!("deskglove: the viewer is closed: {}", error.reason);
            }
        }
        self.tool_changes.send_if_modified(|()| old.tools != new.tools)
    }

    /// Returns the newest generation, after starting its program again if its worker has died.
    async fn running_generation(&self) -> Result<Arc<Generation>> {
        if self.newest().worker.has_ended() {
            let _swapping = self.swapping.lock().await;
            if let Some(dead) = Some(self.newest()).filter(|newest| newest.worker.has_ended()) {
                warn!(generation = dead.build.number, pid = dead.worker.pid, "the worker has died; starting it again");
                self.swap(Generation::start(dead.build.clone(), &self.catalog, None).await?).await;
            }
        }
        Ok(self.newest())
    }

    async fn forward_call(&self, call: ToolCall, progress: &Progress) -> Result<Outcome> {
        if let Some(name) = call.arguments.get("vm").and_then(Value::as_str) {
            let mut used = self.used_desktops.lock();
            if used.len() < MAX_REMEMBERED_DESKTOPS {
                used.insert(deskglove_model::text::prefix(name.trim(), 100).to_lowercase());
            }
        }
        let generation = self.running_generation().await?;
        let _in_flight = generation.begin_call();
        generation.worker.ask(Request::CallTool(call), progress).await
    }

    /// Forwards a request that changes nothing. At a swap the request starts again on the new worker, so that a
    /// subscription keeps no old worker alive.
    async fn forward_read<T: DeserializeOwned>(&self, request: Request) -> Result<T, ErrorObject> {
        let (progress, describe) = (Progress::default(), |error| self.describe_error(error));
        let reply = loop {
            let mut swaps = self.current.subscribe();
            let generation = self.running_generation().await.map_err(describe)?;
            tokio::select! {
                reply = generation.worker.ask(request.clone(), &progress) => break reply.map_err(describe)?,
                _ = swaps.changed() => {}
            }
        };
        if reply.is_error { Err(reply.json.into()) } else { decode(reply.json).map_err(describe) }
    }

    async fn dev_server(self: &Arc<Self>, call: ToolCall, progress: &Progress) -> Result<Outcome> {
        let reload = match DevServer::mode_in(call.arguments)? {
            DevMode::Health => None,
            DevMode::Reload => Some(self.reload(progress).await.map_err(|error| {
                debug!(code = ?error.code, cause = ?error.cause, "the reload failed, and the worker stays");
                error.with_generation(self.newest().build.number)
            })?),
        };
        Ok(json!(DevServerOutput { reload, ..self.health().await? }).into())
    }

    async fn hash(&self, parts: &'static [&'static str]) -> Result<String> {
        let root = self.source.clone();
        deskglove_engine::blocking(move |_| source::hash(&root, parts).doing("cannot read the source")).await
    }

    /// This asks no worker, so it answers even while a worker hangs.
    async fn health(&self) -> Result<DevServerOutput> {
        let (whole, shell) = (self.hash(source::WHOLE).await?, self.hash(source::SHELL).await?);
        let (newest, older) = (self.newest(), self.older());
        let Build { number, source_hash, program } = &newest.build;
        Ok(DevServerOutput {
            generation: *number,
            source_hash: source_hash.clone(),
            shell_source_hash: self.built_from.shell.into(),
            reload_required: whole != *source_hash,
            shell_restart_required: shell != self.built_from.shell,
            program: program.path.to_string_lossy().into(),
            worker_pid: newest.worker.pid.filter(|_| !newest.worker.has_ended()),
            reloading: self.reloading.try_lock().is_err(),
            calls_in_flight: older.iter().chain([&newest]).map(|own| own.calls_in_flight()).sum(),
            old_workers: older.len(),
            reload: None,
        })
    }

    async fn renew_agents(&self, generation: &Generation, spare_vms: bool) -> Result<Vec<AgentReport>> {
        let desktops: Vec<_> = self.used_desktops.lock().iter().cloned().collect();
        debug!(desktops = desktops.len(), spare_vms, "replacing agents");
        generation.request(Request::RenewAgents { desktops, spare_vms }, AGENTS_TIMEOUT).await
    }

    /// Replaces the VMs' agents once the old workers have ended. A VM has one agent at a time, so replacing it earlier
    /// would break off the calls that those workers still have there.
    async fn renew_vms_later(shell: Weak<Self>) {
        while shell.upgrade().is_some_and(|shell| !shell.older().is_empty()) {
            tokio::time::sleep(DRAIN_POLL).await;
        }
        let Some(shell) = shell.upgrade() else { return };
        let _swapping = shell.swapping.lock().await;
        if let Err(error) = shell.renew_agents(&shell.newest(), false).await {
            warn!(code = ?error.code, cause = ?error.cause, "the pending agents of VMs were not replaced");
        }
    }

    /// Starts a worker from a new build, replaces the agents, and swaps the worker in.
    async fn activate(self: Arc<Self>, build: Build, build_ms: u64) -> Result<Reloaded> {
        let (_swapping, old) = (self.swapping.lock().await, self.newest());
        let owner = (!old.worker.has_ended()).then(|| old.owner.clone());
        let new = Generation::start(build, &self.catalog, owner).await.map_err(|error| {
            let reason = format!("the new worker did not start, so the old one stays: {}", error.reason);
            Error { reason, ..error }.with_dispatched(Dispatched::No).next("read log, mend that, and reload again")
        })?;
        let is_busy = self.older().iter().chain([&old]).any(|generation| generation.calls_in_flight() > 0);
        let agents = self.renew_agents(&new, is_busy).await?;
        if agents.iter().any(|agent| agent.status == AgentStatus::Pending) {
            tokio::spawn(Self::renew_vms_later(Arc::downgrade(&self)));
        }
        let agents = agents.into_iter().map(Into::into).collect();
        Ok(Reloaded { tools_changed: self.swap(new).await, agents, build_ms })
    }

    async fn reload(self: &Arc<Self>, progress: &Progress) -> Result<Reloaded> {
        let _reloading = self.reloading.try_lock().map_err(|_| Error::busy("a reload is under way"))?;
        // The hash is taken before the build, so that an edit during the build counts as not built.
        let (source_hash, began) = (self.hash(source::WHOLE).await?, Instant::now());
        debug!(source_hash, "reloading: building the source");
        let (built, paths) = (cargo::build(&self.source, progress).await?, self.catalog.paths().clone());
        let build_ms = began.elapsed().as_millis() as u64;
        debug!(build_ms, "reloading: the build succeeded");
        progress.send_replace("swapping the worker and the agents".into());
        let program = deskglove_engine::blocking(move |_| Program::copy_of(&built, &paths)).await?.into();
        let build = Build { number: self.newest().build.number + 1, source_hash, program };
        // This is a task of its own, since a cancelled call must not leave new agents behind an old worker.
        let activated = tokio::spawn(self.clone().activate(build, build_ms)).await;
        activated.map_err(|error| Error::failed(format!("the shell hit a bug: {error}")))?
    }
}

#[async_trait]
impl Backend for Shell {
    fn offer(&self) -> &Offer {
        &self.offer
    }

    /// The list is the one that the worker gave at its start. So a client finds `dev_server` even if no worker runs.
    fn list_tools(&self) -> Vec<ListedTool> {
        self.newest().tools.clone()
    }

    fn tool_changes(&self) -> Option<watch::Receiver<()>> {
        Some(self.tool_changes.subscribe())
    }

    async fn call_tool(self: Arc<Self>, call: ToolCall, progress: &Progress) -> Outcome {
        let outcome = match call.tool == DevServer::NAME {
            true => self.dev_server(call, progress).await,
            false => self.forward_call(call, progress).await,
        };
        outcome.unwrap_or_else(|error| Outcome { is_error: true, ..describe(error, true).into() })
    }

    async fn list_resources(&self) -> Vec<ListedResource> {
        self.forward_read(Request::ListResources).await.unwrap_or_default()
    }

    async fn read_resource(&self, uri: String, cursor: Option<String>) -> Result<Value, ErrorObject> {
        self.forward_read(Request::ReadResource { uri, cursor }).await
    }

    async fn resource_version(&self, uri: String, seen: Option<u64>) -> Result<u64, ErrorObject> {
        self.forward_read(Request::ResourceVersion { uri, seen }).await
    }

    fn end_connection(&self, connection: &str) {
        self.newest().worker.tell(ToWorker::EndConnection(connection.into()));
    }

    fn describe_error(&self, error: Error) -> ErrorObject {
        describe(error, false).into()
    }
}
