//! A private Linux desktop.
//!
//! ```text
//! server ── keeper.sock ── keeper ── bubblewrap ── session ─┬─ D-Bus, and Xvfb with Openbox, or sway
//!    └───── agent.sock ─────────────────────────────────────┴─ agent ── apps
//! ```
//! Each of keeper and session ends when the stream from the one before it does.

mod bubblewrap;
pub(crate) mod handover;
pub mod keeper;
mod network;
mod requirements;
pub mod session;
mod snapshots;
mod sway;
pub(crate) mod temporary;

use crate::checkpoints::{Change, Tree};
use crate::config::SandboxSettings;
use crate::folder::{self, AGENT_SOCKET, Folder, KEEPER_SOCKET, state_folder};
use crate::paths::Paths;
use crate::{Identity, Machine, Power, State, Stream, own_program, programs, transient};
use async_trait::async_trait;
use deskglove_model::error::IoContext;
use deskglove_model::health::{Check, Status};
use deskglove_model::{Code, Dispatched, Error, Result};
use keeper::{Launch, Order};
use serde::de::DeserializeOwned;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};
use temporary::Purpose;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, Command};
use tokio::sync::Mutex;

const KEEPER_START_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const COPY_REPLY_TIMEOUT: Duration = Duration::from_secs(20 * 60);
pub(crate) const MAX_MESSAGE_BYTES: u64 = 1 << 20;

pub struct Sandbox {
    identity: Identity,
    settings: SandboxSettings,
    folder: PathBuf,
    config_file: PathBuf,
    is_temporary: bool,
    lifeline: Mutex<Lifeline>,
}

/// A temporary sandbox ends once both have closed, which they do however this process dies.
#[derive(Default)]
struct Lifeline {
    keepers_input: Option<ChildStdin>,
    /// It also shows other servers that the folder is not abandoned, should its keeper be killed.
    folder_in_use: Option<std::fs::File>,
}

impl Sandbox {
    /// One that ends with the processes that use it.
    pub(crate) fn temporary(name: &str, settings: SandboxSettings, purpose: Purpose, paths: &Paths) -> Self {
        let (identity, folder) =
            (Identity { name: name.into(), ..Identity::default() }, temporary::folder_for(purpose, &paths.state));
        let mut sandbox = Self::new(identity, settings, folder, paths);
        let exception = if matches!(purpose, Purpose::StandIn) { "" } else { ", unless it has a kept checkpoint" };
        let note = format!("this sandbox and its files are discarded when the server process ends{exception}");
        sandbox.identity.facts.insert("note".into(), note.into());
        sandbox
    }

    /// For one that several processes use.
    pub fn shared(mut self) -> Self {
        self.identity.shared_as = Some(self.folder.to_string_lossy().into());
        self
    }

    /// Makes this process the one that a temporary sandbox ends with.
    pub async fn hold(&self) -> Result<()> {
        self.order::<State>(&Order::Report).await.map(drop)
    }

    /// Before it starts.
    pub async fn take_home_of(&self, source: &dyn Machine) -> Result<()> {
        self.hold().await?;
        source.copy_into(&self.folder).await
    }

    fn launch(&self) -> Result<Launch> {
        Ok(Launch { settings: self.settings.clone(), program: own_program()? })
    }

    pub fn new(mut identity: Identity, settings: SandboxSettings, folder: PathBuf, paths: &Paths) -> Self {
        let (facts, is_temporary) = (&mut identity.facts, identity.shared_as.is_none());
        facts.insert("network".into(), settings.network.into());
        facts.insert("isolated".into(), settings.isolate.into());
        facts.insert("temporary".into(), is_temporary.into());
        facts.extend(settings.isolate.then(|| ("tmp_mb".into(), settings.tmp_mb.into())));
        facts.extend(settings.display.facts());
        if !settings.mounts.is_empty() {
            facts.insert(
                "mounts".into(),
                json!(settings.mounts.iter().map(|mount| mount.to_string_lossy()).collect::<Vec<_>>()),
            );
        }
        Self {
            identity: Identity { kind: "sandbox", ..identity },
            settings,
            folder,
            config_file: paths.config_file.clone(),
            is_temporary,
            lifeline: Mutex::default(),
        }
    }

    /// `None` if no keeper runs.
    async fn tell_keeper<T: DeserializeOwned>(&self, order: &Order) -> Result<Option<T>> {
        let exchange = async {
            let mut stream = Folder::connect(&self.folder, KEEPER_SOCKET).await.ok()?;
            stream.write_all(&serde_json::to_vec(order).ok()?).await.ok()?;
            stream.shutdown().await.ok()?;
            let mut reply = Vec::new();
            stream.take(MAX_MESSAGE_BYTES).read_to_end(&mut reply).await.ok()?;
            serde_json::from_slice::<Result<T>>(&reply).ok()
        };
        tokio::time::timeout(order.reply_timeout(), exchange)
            .await
            .map_err(|_| {
                Error::failed("the sandbox's keeper process does not answer").or_dispatched(Dispatched::Unknown)
            })?
            .transpose()
    }

    /// Starts a keeper if none runs.
    async fn order<T: DeserializeOwned>(&self, order: &Order) -> Result<T> {
        let mut lifeline = self.lifeline.lock().await;
        Folder::provide(&self.folder, &self.identity)?;
        if self.is_temporary && lifeline.folder_in_use.is_none() {
            let in_use = transient::hold(&self.folder).doing(format_args!("cannot write in {}", self.folder.display()));
            lifeline.folder_in_use = Some(in_use?);
        }
        let (began, mut keeper) = (Instant::now(), None::<tokio::process::Child>);
        loop {
            if let Some(reply) = self.tell_keeper(order).await? {
                return Ok(reply);
            }
            if began.elapsed() > KEEPER_START_TIMEOUT {
                return Err(Error::failed(format!(
                    "the sandbox's keeper process did not start in {}",
                    self.folder.display()
                )));
            }
            // A keeper that finds another one in place ends at once, and that other one may be on its way out.
            if keeper.as_mut().is_none_or(|keeper| !matches!(keeper.try_wait(), Ok(None))) {
                let mut command = Command::new(own_program()?);
                command
                    .arg("keeper")
                    .arg(&self.folder)
                    .args(self.is_temporary.then_some("--temporary"))
                    .current_dir("/");
                command
                    .stdin(if self.is_temporary { Stdio::piped() } else { Stdio::null() })
                    .stdout(Stdio::null())
                    .stderr(Stdio::null());
                lifeline.keepers_input =
                    keeper.insert(command.spawn().doing("cannot start the sandbox's keeper process")?).stdin.take();
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    async fn requirements(&self) -> Vec<Check> {
        requirements::check(&self.identity.name, &self.settings, &self.config_file, state_folder(&self.folder)).await
    }
}

#[async_trait]
impl Machine for Sandbox {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn state(&self) -> Result<State> {
        Ok(self.tell_keeper(&Order::Report).await?.unwrap_or(Power::Off.into()))
    }

    async fn start(&self) -> Result<()> {
        if self.state().await?.power == Power::Running {
            return Ok(());
        }
        programs::require(self.requirements().await, "the sandbox cannot start")?;
        self.order::<State>(&Order::Start(self.launch()?)).await.map(drop)
    }

    async fn turn_off(&self) -> Result<()> {
        self.tell_keeper::<State>(&Order::Stop).await.map(drop)
    }

    async fn connect(&self) -> Result<Stream> {
        let unreachable =
            |error| Error::new(Code::AgentRequired, format!("the sandbox's agent cannot be reached: {error}"));
        let (reader, writer) = Folder::connect(&self.folder, AGENT_SOCKET).await.map_err(unreachable)?.into_split();
        Ok(Stream { reader: Box::new(reader), writer: Box::new(writer), carrier: None })
    }

    async fn diagnose(&self) -> Vec<Check> {
        let mut checks = self.requirements().await;
        if self.settings.isolate && checks.iter().all(|check| check.status != Status::Fail) {
            checks.push(requirements::temporary_folders(&self.settings).await);
        }
        checks
    }

    fn faults(&self) -> Vec<Check> {
        folder::faults(&self.folder, &self.identity)
    }

    fn lasting_name(&self) -> Option<String> {
        self.is_temporary.then(|| temporary::lasting_name(&self.folder)).flatten()
    }

    async fn checkpoints(&self, change: Change) -> Result<Tree> {
        self.order(&Order::Checkpoints(change, self.launch()?)).await
    }

    async fn replace_agent(&self) -> Result<()> {
        self.tell_keeper::<State>(&Order::ReplaceAgent(own_program()?)).await.map(drop)
    }

    async fn copy_into(&self, folder: &Path) -> Result<()> {
        self.order::<State>(&Order::CopyInto(folder.into())).await.map(drop)
    }
}
