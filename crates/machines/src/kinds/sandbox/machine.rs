//! A sandbox as a server sees it. Each call becomes a request to the sandbox's keeper.

use super::launch::{Launch, reply_timeout};
use super::settings::SandboxSettings;
use super::temporary::{self, Purpose};
use super::{KIND, mounts, released, requirements};
use crate::checkpoints::{Change, Tree};
use crate::folder::{self, AGENT_SOCKET, Folder, KEEPER_SOCKET, state_folder};
use crate::grants::{Grants, MAX_PORTS, SharedPorts};
use crate::hypervisor::Stop;
use crate::keeper::client::{Client, Exchanged};
use crate::keeper::process::Starter;
use crate::keeper::{Answer, Envelope, Request};
use crate::paths::Paths;
use crate::{Identity, Machine, Power, State, Stream, own_program, programs, transient};
use async_trait::async_trait;
use deskglove_model::error::{Cause, IoContext};
use deskglove_model::health::{Check, Status};
use deskglove_model::{Code, Error, Result};
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, Command};
use tokio::sync::Mutex;
use tracing::debug;

const KEEPER: &str = "the sandbox's keeper process";

#[derive(Clone)]
pub struct Sandbox {
    identity: Identity,
    pub settings: SandboxSettings,
    folder: PathBuf,
    paths: Paths,
    ports: Arc<SharedPorts>,
    is_temporary: bool,
    lifeline: Arc<Mutex<Lifeline>>,
}

/// A temporary sandbox ends once both of these have closed, which they do however this process dies.
#[derive(Default)]
struct Lifeline {
    keepers_input: Option<ChildStdin>,
    /// This lock also shows other servers that the folder is not abandoned, should the keeper be killed.
    folder_in_use: Option<std::fs::File>,
}

#[derive(Serialize)]
struct Facts {
    network: bool,
    isolated: bool,
    temporary: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    tmp_mb: Option<u32>,
}

#[derive(Serialize)]
struct MountFacts {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    mounts: Vec<String>,
}

#[derive(Serialize)]
struct TemporaryFacts {
    note: String,
}

fn described(identity: Identity, settings: &SandboxSettings, is_temporary: bool) -> Identity {
    let &SandboxSettings { network, isolate, tmp_mb, display, .. } = settings;
    let mounts = settings.mounts.iter().map(|mount| mount.to_string_lossy().into()).collect();
    identity
        .with_facts(Facts { network, isolated: isolate, temporary: is_temporary, tmp_mb: isolate.then_some(tmp_mb) })
        .with_facts(display.facts())
        .with_facts(MountFacts { mounts })
}

impl Sandbox {
    pub fn new(
        identity: Identity,
        settings: SandboxSettings,
        folder: PathBuf,
        paths: &Paths,
        ports: &Arc<SharedPorts>,
    ) -> Self {
        let is_temporary = identity.shared_as.is_none();
        let (identity, paths, ports) = (described(identity, &settings, is_temporary), paths.clone(), ports.clone());
        Self { identity, settings, folder, paths, ports, is_temporary, lifeline: Arc::default() }
    }

    /// A sandbox that ends with the processes that use it.
    pub fn temporary(
        name: &str,
        settings: SandboxSettings,
        purpose: Purpose,
        paths: &Paths,
        ports: &Arc<SharedPorts>,
    ) -> Self {
        let folder = temporary::folder_for(purpose, &paths.state);
        let sandbox = Self::new(KIND.identity(name), settings, folder, paths, ports);
        let exception = if matches!(purpose, Purpose::StandIn) { "" } else { ", unless it has a kept checkpoint" };
        let note = format!("this sandbox and its files are discarded when the server process ends{exception}");
        Self { identity: sandbox.identity.with_facts(TemporaryFacts { note }), ..sandbox }
    }

    /// The same temporary sandbox, with its files, for a start with other settings.
    pub fn with_settings(&self, settings: SandboxSettings) -> Self {
        let mut identity = self.identity.clone();
        identity.facts.retain(|name, _| name == "note");
        Self { identity: described(identity, &settings, self.is_temporary), settings, ..self.clone() }
    }

    fn empty_stand_in(&self, screen: Option<(u16, u16)>) -> Self {
        let settings = SandboxSettings { screen: screen.unwrap_or(self.settings.screen), ..self.settings.clone() };
        Self::temporary(&self.identity.name, settings, Purpose::StandIn, &self.paths, &self.ports)
    }

    /// Returns what the sandbox runs with. If it ran already, that may be something else than `grants`.
    async fn start_with(&self, grants: &Grants) -> Result<Grants> {
        let state = self.state().await?;
        if state.power == Power::Running {
            return Ok(*state.grants);
        }
        programs::require(self.requirements().await, "the sandbox cannot start")?;
        let grants = Grants { ports: self.granted_ports(), ..grants.clone() };
        if grants.ports.len() > MAX_PORTS {
            return Err(Error::new(Code::LimitExceeded, format!("a sandbox takes at most {MAX_PORTS} ports")));
        }
        Ok(*self.ask_with(Request::Start, &grants).await?.into_state()?.grants)
    }

    /// Marks a temporary sandbox as one that several processes use.
    pub fn shared(mut self) -> Self {
        self.identity.shared_as = Some(self.folder.to_string_lossy().into());
        self
    }

    /// Makes a temporary sandbox last for as long as this value does.
    pub async fn retain(&self) -> Result<()> {
        self.ask(Request::State).await.map(drop)
    }

    /// Returns `None` if no keeper is there to take the request.
    async fn exchange(&self, request: Request, grants: &Grants) -> Result<Option<Exchanged>> {
        let client = Client { peer: KEEPER, timeout: reply_timeout(&request) };
        let launch = Launch { settings: self.settings.clone(), program: own_program()?, grants: grants.clone() };
        let envelope = Envelope::new(Some(launch), request);
        let Ok(mut stream) = Folder::connect(&self.folder, KEEPER_SOCKET).await else { return Ok(None) };
        if client.await_greeting(&mut stream).await? {
            return Ok(Some(client.exchange(&mut stream, &envelope, &[]).await));
        }
        // A keeper that hangs up without a greeting has just ended, or else is of the first release.
        let line = released::encode(&envelope)?;
        let Ok(mut stream) = Folder::connect(&self.folder, KEEPER_SOCKET).await else { return Ok(None) };
        debug!(request = envelope.request.name(), "the keeper does not greet, so it is asked as one of release 0.1.0");
        if stream.write_all(&line).await.is_err() || stream.shutdown().await.is_err() {
            return Ok(None);
        }
        Ok(Some(client.read_plain_reply(stream).await))
    }

    /// Returns `None` if no keeper runs, or if it died before it answered. The sandbox is off then.
    async fn ask_running_keeper(&self, request: Request) -> Result<Option<Answer>> {
        match self.exchange(request, &Grants::default()).await? {
            Some(Err(lost)) if lost.cause == Some(Cause::EndOfStream) => Ok(None),
            Some(answered) => answered?.map(Some),
            None => Ok(None),
        }
    }

    async fn ask(&self, request: Request) -> Result<Answer> {
        self.ask_with(request, &Grants::default()).await
    }

    /// Starts a keeper if none runs. If a keeper dies over the request, the next one gets it again. That is safe because
    /// a sandbox's requests can all be repeated.
    async fn ask_with(&self, request: Request, grants: &Grants) -> Result<Answer> {
        let mut lifeline = self.lifeline.lock().await;
        Folder::provide(&self.folder, &self.identity)?;
        if self.is_temporary && lifeline.folder_in_use.is_none() {
            let in_use = transient::make_and_join(&self.folder);
            lifeline.folder_in_use = Some(in_use.doing(format_args!("cannot write in {}", self.folder.display()))?);
        }
        let mut starter = Starter::begin();
        loop {
            match self.exchange(request.clone(), grants).await? {
                Some(Err(lost)) if lost.cause == Some(Cause::EndOfStream) && !starter.is_overdue() => {}
                Some(answered) => return answered?,
                None if starter.is_overdue() => {
                    let reason = format!("{KEEPER} did not start in {}", self.folder.display());
                    return Err(Error::failed(reason).because(Cause::Timeout));
                }
                None => {}
            }
            if starter.needs_another() {
                let tie_to_this_process = |command: &mut Command| {
                    if self.is_temporary {
                        command.arg("--temporary").stdin(Stdio::piped());
                    }
                };
                lifeline.keepers_input =
                    starter.spawn(KEEPER, "keeper", &self.folder, tie_to_this_process)?.stdin.take();
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    async fn requirements(&self) -> Vec<Check> {
        let state = state_folder(&self.folder);
        requirements::check(&self.identity.name, &self.settings, &self.paths.config_file, state).await
    }
}

#[async_trait]
impl Machine for Sandbox {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn state(&self) -> Result<State> {
        self.ask_running_keeper(Request::State).await?.map_or(Ok(Power::Off.into()), Answer::into_state)
    }

    async fn start(&self) -> Result<()> {
        self.start_with(&Grants::default()).await.map(drop)
    }

    async fn start_with_mounts(&self, folders: &[PathBuf]) -> Result<()> {
        let (folders, is_isolated, paths) = (folders.to_vec(), self.settings.isolate, self.paths.clone());
        let wanted = tokio::task::spawn_blocking(move || mounts::grant(&folders, is_isolated, &paths)).await;
        let wanted = wanted.map_err(|_| Error::failed("the search for the project's interpreters broke off"))??;
        let had = self.start_with(&wanted).await?;
        // A sandbox that is not isolated sees every folder anyway.
        if is_isolated { mounts::check_had(&wanted, &had) } else { Ok(()) }
    }

    fn granted_ports(&self) -> BTreeSet<u16> {
        self.ports.with(&self.settings.ports)
    }

    async fn turn_off(&self) -> Result<()> {
        self.ask_running_keeper(Request::Stop(Stop::TurnOff)).await.map(drop)
    }

    async fn connect(&self) -> Result<Stream> {
        let unreachable =
            |error| Error::new(Code::AgentRequired, format!("the sandbox's agent cannot be reached: {error}"));
        Ok(Stream::new(Folder::connect(&self.folder, AGENT_SOCKET).await.map_err(unreachable)?.into_split()))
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
        self.ask(Request::Checkpoints(change)).await?.into_tree()
    }

    async fn replace_agent(&self) -> Result<()> {
        self.ask_running_keeper(Request::ReplaceAgent(own_program()?)).await.map(drop)
    }

    async fn copy_into(&self, folder: &Path) -> Result<()> {
        self.ask(Request::CopyInto(folder.into())).await.map(drop)
    }

    fn clean_stand_in(&self, screen: Option<(u16, u16)>) -> Option<Arc<dyn Machine>> {
        Some(Arc::new(self.empty_stand_in(screen)))
    }

    /// The stand-in for the built-in sandbox starts with an empty home, as the built-in sandbox itself does.
    async fn stand_in(&self, screen: Option<(u16, u16)>, _: u32) -> Result<Arc<dyn Machine>> {
        let stand_in = self.empty_stand_in(screen);
        if !self.is_temporary {
            stand_in.retain().await?;
            self.copy_into(&stand_in.folder).await?;
        }
        Ok(Arc::new(stand_in))
    }
}
