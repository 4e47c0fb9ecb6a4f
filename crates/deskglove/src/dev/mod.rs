//! `--dev`: a shell that keeps the client's connection, and hands each question to the newest worker.
//!
//! ```text
//! client ── MCP ── shell ─┬─ worker (generation n)     ── new agents
//!                         └─ worker (generation n − 1) ── old agents, until its calls have ended
//! ```

mod build;
mod child;
mod programs;
mod source;
pub mod wire;

use crate::backend::{Call, Question};
use crate::serve::ViewerPlace;
use child::Worker;
use deskglove_engine::ownership::Registry;
use deskglove_machines::Machine;
use deskglove_machines::catalog::{Catalog, Family};
use deskglove_machines::link::Progress;
use deskglove_model::error::IoContext;
use deskglove_model::{Dispatched, Error, Result};
use deskglove_tools::{DevMode, DevServer, Offer, Outcome};
use parking_lot::Mutex;
use programs::Program;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tokio::sync::watch;
use wire::{Request, ToWorker};

const MARKER: &str = "crates/deskglove/Cargo.toml";
const START_TIMEOUT: Duration = Duration::from_secs(30);
const AGENTS_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const MAX_REMEMBERED_DESKTOPS: usize = 256;
const DRAIN_POLL: Duration = Duration::from_millis(100);

#[derive(Clone)]
struct Build {
    number: u64,
    source_hash: String,
    program: Arc<Program>,
}

/// Each call holds the generation that it went to, so an old one ends with its last call.
struct Generation {
    worker: Worker,
    build: Build,
    tools: Value,
    /// What its tasks own is theirs while this lives. It passes to the next generation, unless the worker died.
    owner: (u64, Arc<Registry>),
    calls: Arc<()>,
}

pub struct Shell {
    pub offer: Offer,
    pub tool_changes: watch::Sender<()>,
    source: PathBuf,
    catalog: Catalog,
    _sandbox: Option<Arc<dyn Machine>>,
    current: watch::Sender<Arc<Generation>>,
    old: Mutex<Vec<Weak<Generation>>>,
    used_desktops: Mutex<BTreeSet<String>>,
    viewer_port: Mutex<Option<u16>>,
    reloading: tokio::sync::Mutex<()>,
    swapping: tokio::sync::Mutex<()>,
}

/// The source tree that a folder lies in.
pub fn find_source(folder: &Path) -> anyhow::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let root = folder.ancestors().find(|root| root.join(MARKER).is_file()).map(Path::to_owned);
    root.ok_or_else(|| anyhow::anyhow!("{} is not in deskglove's source; pass --source DIR", folder.display()))
}

impl Generation {
    async fn start(build: Build, catalog: &Catalog, owner: Option<(u64, Arc<Registry>)>) -> Result<Arc<Self>> {
        let (tag, mut catalog) = (owner.as_ref().map_or_else(|| fastrand::u64(..), |own| own.0), catalog.clone());
        let family = Family { owner: tag, sandbox: catalog.family.as_ref().map_or(0, |family| family.sandbox) };
        catalog.family = Some(family.clone());
        let owner = owner.unwrap_or_else(|| (tag, Registry::of(&catalog).into()));
        owner.1.join()?;
        let worker = Worker::start(&build.program.path, &family)?;
        let mut generation = Self { worker, build, tools: Value::Null, owner, calls: Arc::default() };
        generation.tools = generation.request(Request::Question(Question::Tools), START_TIMEOUT).await?;
        Ok(generation.into())
    }

    /// One of the shell's own.
    async fn request(&self, request: Request, timeout: Duration) -> Result<Value> {
        let late = |_| Error::failed(format!("the worker did not answer within {timeout:?}"));
        match tokio::time::timeout(timeout, self.worker.ask(request, &Progress::default())).await.map_err(late)?? {
            Outcome { is_error: false, json, .. } => Ok(json),
            refusal => Err(Error::failed(refusal.json["reason"].as_str().unwrap_or_default())),
        }
    }

    fn calls_in_flight(&self) -> usize {
        Arc::strong_count(&self.calls) - 1
    }
}

impl Shell {
    pub async fn start(source: PathBuf, mut catalog: Catalog, offer: Offer) -> Result<Arc<Self>> {
        catalog.family = Some(Family { sandbox: fastrand::u64(..), owner: 0 });
        let own = std::env::current_exe().doing("cannot find this program's file")?;
        let program = Program::copy_of(&own, catalog.paths())?.into();
        let build = Build { number: 1, source_hash: env!("SOURCE_HASH").into(), program };
        Ok(Arc::new(Self {
            offer,
            tool_changes: watch::Sender::new(()),
            source,
            _sandbox: catalog.hold_built_in().await?,
            current: watch::Sender::new(Generation::start(build, &catalog, None).await?),
            catalog,
            old: Mutex::default(),
            used_desktops: Mutex::default(),
            viewer_port: Mutex::default(),
            reloading: Default::default(),
            swapping: Default::default(),
        }))
    }

    pub fn refusal(&self, error: Error, is_action: bool) -> Outcome {
        let run_id = format!("shell-{}", std::process::id());
        Outcome { is_error: true, ..deskglove_tools::describe_failure(error, &run_id, is_action).into() }
    }

    fn newest(&self) -> Arc<Generation> {
        self.current.borrow().clone()
    }

    fn older(&self) -> Vec<Arc<Generation>> {
        let mut old = self.old.lock();
        old.retain(|generation| generation.strong_count() > 0);
        old.iter().filter_map(Weak::upgrade).collect()
    }

    /// A worker serves the viewer, whose page finds the next one on the same port.
    pub async fn open_viewer(&self, port: Option<u16>) -> Result<ViewerPlace> {
        let opened = self.newest().request(Request::OpenViewer(port), START_TIMEOUT).await?;
        let place = ViewerPlace::deserialize(opened).map_err(|error| Error::failed(error.to_string()))?;
        *self.viewer_port.lock() = Some(place.port);
        Ok(place)
    }

    /// Returns whether the tools are others now.
    async fn swap(&self, new: Arc<Generation>) -> bool {
        let (old, viewer_port) = (self.current.send_replace(new.clone()), *self.viewer_port.lock());
        self.old.lock().push(Arc::downgrade(&old));
        if viewer_port.is_some() {
            let _ = old.request(Request::CloseViewer, START_TIMEOUT).await;
            if let Err(error) = self.open_viewer(viewer_port).await {
                eprintln!("deskglove: the viewer is closed: {}", error.reason);
            }
        }
        self.tool_changes.send_if_modified(|()| old.tools != new.tools)
    }

    async fn living(&self) -> Result<Arc<Generation>> {
        if self.newest().worker.has_ended() {
            let _turn = self.swapping.lock().await;
            if let Some(dead) = Some(self.newest()).filter(|newest| newest.worker.has_ended()) {
                self.swap(Generation::start(dead.build.clone(), &self.catalog, None).await?).await;
            }
        }
        Ok(self.newest())
    }

    pub fn end_connection(&self, connection: &str) {
        self.newest().worker.tell(ToWorker::EndConnection(connection.into()));
    }

    pub async fn ask(self: &Arc<Self>, question: Question, progress: &Progress) -> Outcome {
        let (is_call, answer) = match question {
            // Also when no worker can start, so that a client still finds dev_server.
            Question::Tools => (false, Ok(self.newest().tools.clone().into())),
            Question::Call(call) if call.tool == DevServer::NAME => (true, self.dev_server(call, progress).await),
            Question::Call(call) => (true, self.call(call, progress).await),
            other => (false, self.look(other, progress).await),
        };
        answer.unwrap_or_else(|error| self.refusal(error, is_call))
    }

    async fn call(&self, call: Call, progress: &Progress) -> Result<Outcome> {
        if let Some(name) = call.arguments.get("vm").and_then(Value::as_str) {
            let mut used = self.used_desktops.lock();
            if used.len() < MAX_REMEMBERED_DESKTOPS {
                used.insert(deskglove_model::text::prefix(name.trim(), 100).to_lowercase());
            }
        }
        let generation = self.living().await?;
        let _in_flight = generation.calls.clone();
        generation.worker.ask(Request::Question(Question::Call(call)), progress).await
    }

    /// It changes nothing, so at a swap it starts again, and a subscription keeps no old worker alive.
    async fn look(&self, question: Question, progress: &Progress) -> Result<Outcome> {
        loop {
            let mut swaps = self.current.subscribe();
            let generation = self.living().await?;
            tokio::select! {
                outcome = generation.worker.ask(Request::Question(question.clone()), progress) => return outcome,
                _ = swaps.changed() => {}
            }
        }
    }

    async fn dev_server(self: &Arc<Self>, call: Call, progress: &Progress) -> Result<Outcome> {
        let news = match DevServer::mode_in(call.arguments)? {
            DevMode::Health => json!({}),
            DevMode::Reload => {
                self.reload(progress).await.map_err(|error| error.with_generation(self.newest().build.number))?
            }
        };
        let mut health = self.health().await?;
        news.as_object().into_iter().flatten().for_each(|(name, value)| health[name] = value.clone());
        Ok(health.into())
    }

    async fn hash(&self, parts: &'static [&'static str]) -> Result<String> {
        let root = self.source.clone();
        deskglove_engine::blocking(move |_| source::hash(&root, parts).doing("cannot read the source")).await
    }

    /// It asks no worker, so it answers whatever those are doing.
    async fn health(&self) -> Result<Value> {
        let (whole, shell) = (self.hash(&source::WHOLE).await?, self.hash(&source::SHELL).await?);
        let (newest, older) = (self.newest(), self.older());
        let Build { number, source_hash, program } = &newest.build;
        Ok(json!({
            "generation": number,
            "source_hash": source_hash,
            "shell_source_hash": env!("SHELL_SOURCE_HASH"),
            "reload_required": whole != *source_hash,
            "shell_restart_required": shell != env!("SHELL_SOURCE_HASH"),
            "program": program.path.to_string_lossy(),
            "worker_pid": newest.worker.pid.filter(|_| !newest.worker.has_ended()),
            "reloading": self.reloading.try_lock().is_err(),
            "calls_in_flight": older.iter().chain([&newest]).map(|own| own.calls_in_flight()).sum::<usize>(),
            "old_workers": older.len(),
        }))
    }

    async fn renew_agents(&self, generation: &Generation, spare_vms: bool) -> Result<Value> {
        let desktops = self.used_desktops.lock().iter().cloned().collect();
        generation.request(Request::RenewAgents { desktops, spare_vms }, AGENTS_TIMEOUT).await
    }

    /// A VM has one agent at a time, so replacing it would break off the calls that old workers still have there.
    async fn renew_vms_later(shell: Weak<Self>) {
        while shell.upgrade().is_some_and(|shell| !shell.older().is_empty()) {
            tokio::time::sleep(DRAIN_POLL).await;
        }
        let Some(shell) = shell.upgrade() else { return };
        let _turn = shell.swapping.lock().await;
        let _ = shell.renew_agents(&shell.newest(), false).await;
    }

    /// As a task of its own, since a cancelled call must not leave new agents behind an old worker.
    async fn put_to_work(self: Arc<Self>, build: Build) -> Result<Value> {
        let (_turn, old) = (self.swapping.lock().await, self.newest());
        let owner = (!old.worker.has_ended()).then(|| old.owner.clone());
        let new = Generation::start(build, &self.catalog, owner).await.map_err(|error| {
            let reason = format!("the new worker did not start, so the old one stays: {}", error.reason);
            Error { reason, ..error }.with_dispatched(Dispatched::No).next("read log, mend that, and reload again")
        })?;
        let is_busy = self.older().iter().chain([&old]).any(|generation| generation.calls_in_flight() > 0);
        let agents = self.renew_agents(&new, is_busy).await?;
        if agents.as_array().into_iter().flatten().any(|agent| agent["status"] == "pending") {
            tokio::spawn(Self::renew_vms_later(Arc::downgrade(&self)));
        }
        Ok(json!({ "tools_changed": self.swap(new).await, "agents": agents }))
    }

    async fn reload(self: &Arc<Self>, progress: &Progress) -> Result<Value> {
        let _alone = self.reloading.try_lock().map_err(|_| Error::busy("a reload is under way"))?;
        // First, so that an edit during the build counts as not built.
        let (source_hash, began) = (self.hash(&source::WHOLE).await?, Instant::now());
        let (built, paths) = (build::build(&self.source, progress).await?, self.catalog.paths().clone());
        let build_ms = began.elapsed().as_millis() as u64;
        progress.send_replace("swapping the worker and the agents".into());
        let program = deskglove_engine::blocking(move |_| Program::copy_of(&built, &paths)).await?.into();
        let build = Build { number: self.newest().build.number + 1, source_hash, program };
        let swapped = tokio::spawn(self.clone().put_to_work(build)).await;
        let mut news = swapped.map_err(|error| Error::failed(format!("the shell hit a bug: {error}")))??;
        news["build_ms"] = build_ms.into();
        Ok(news)
    }
}
