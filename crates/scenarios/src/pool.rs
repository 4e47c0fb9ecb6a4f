//! Leases each run a desktop in a known state, and leaves the desktop that the user named as it was found.

use crate::file::Scenario;
use anyhow::{Context, Result, anyhow, bail};
use deskglove_engine::Desktop;
use deskglove_machines::catalog::Catalog;
use deskglove_machines::link::Progress;
use deskglove_machines::{Duplication, Power};
use deskglove_server::Server;
use deskglove_tools::types::{
    CheckpointChoice, CheckpointDetails, Create, Delete, DeleteCheckpoint, ListCheckpoints, Restore, Start,
    TakeCheckpoint, TurnOff,
};
use deskglove_tools::{Caller, Definition, call_typed};
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::{Mutex, MutexGuard};
use tracing::debug;

const CHECKPOINT_LABEL: &str = "before-scenarios";

/// How a run gets a desktop in a known state.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reset {
    /// The run gets a throwaway sandbox or pod like the named one.
    StandIn,
    /// The run gets a copy of the VM.
    Copy,
    /// The run gets the desktop itself, which goes back to a checkpoint afterwards.
    Restore,
    /// The desktop cannot be reset. For the kind `command`, at least its command is started anew.
    AsItIs,
}

pub struct DesktopPool {
    catalog: Catalog,
    allow_input: bool,
    server: Arc<Server>,
    pub desktop: Arc<Desktop>,
    in_parallel: bool,
    /// A stand-in starts with an empty home, and not with a copy of the desktop's.
    pub starts_clean: bool,
    /// The checkpoint of how the desktop was found. A run holds this lock while it uses the desktop itself.
    found_as: Mutex<Option<CheckpointDetails>>,
}

pub struct Lease<'a> {
    pub server: Arc<Server>,
    pub vm: String,
    pub reset: Reset,
    turn: Option<MutexGuard<'a, Option<CheckpointDetails>>>,
}

/// Ends a task when dropped. So even after an interrupted call, the next task finds the desktop free.
struct EndTaskOnDrop<'a>(&'a Server, &'a str);

impl Drop for EndTaskOnDrop<'_> {
    fn drop(&mut self) {
        self.0.engine.end_turn(self.1, None);
    }
}

/// Calls a tool in a task of its own, so that the call is in no evidence and owns nothing afterwards.
async fn call_alone<T: Definition>(server: &Server, vm: &str, arguments: T) -> Result<T::Output> {
    let (task, progress) = (format!("stage-{:08x}", fastrand::u32(..)), Progress::default());
    let caller = Caller { default_task: Some(&task), ..server.caller(&progress) };
    let _turn = EndTaskOnDrop(server, &task);
    call_typed(caller, vm, arguments).await.map_err(|error| anyhow!("{} failed: {}", T::NAME, error.reason))
}

fn choice_of(checkpoint: &CheckpointDetails) -> CheckpointChoice {
    CheckpointChoice::by_id(checkpoint.brief.id.clone())
}

impl DesktopPool {
    pub async fn new(catalog: Catalog, vm: &str, allow_input: bool, in_parallel: bool) -> Result<Self> {
        let server = Arc::new(Server::new(catalog.clone(), allow_input)?);
        let desktop = server.engine.find_desktop(vm).await?;
        if !server.engine.may_operate(&desktop) {
            bail!("{} is your own desktop; pass --allow-input to let scenarios operate it", desktop.name());
        }
        Ok(Self { catalog, allow_input, server, desktop, in_parallel, starts_clean: false, found_as: Mutex::default() })
    }

    pub fn reset_for(&self, scenario: &Scenario) -> Reset {
        match self.desktop.identity().capabilities.duplication {
            _ if scenario.checkpoint.is_some() => Reset::Restore,
            Duplication::StandIn => Reset::StandIn,
            Duplication::FullCopy if self.in_parallel => Reset::Copy,
            _ if self.desktop.machine.as_vm().is_some() => Reset::Restore,
            _ => Reset::AsItIs,
        }
    }

    async fn checkpoint_as_found(&self) -> Result<CheckpointDetails> {
        let (server, name) = (&self.server, self.desktop.name());
        let all = call_alone(server, name, ListCheckpoints {}).await?;
        if all.checkpoints.iter().any(|one| one.checkpoint.label.as_deref() == Some(CHECKPOINT_LABEL)) {
            bail!(
                "another run is using {name}, or did not put it back; \
                 its checkpoint {CHECKPOINT_LABEL} has how it was: restore that if need be, then delete it"
            );
        }
        let is_on = self.desktop.machine.state().await?.power != Power::Off;
        let taken = call_alone(server, name, TakeCheckpoint { label: Some(CHECKPOINT_LABEL.into()), keep: true })
            .await?
            .checkpoint;
        if is_on && !taken.holds_memory {
            call_alone(server, name, DeleteCheckpoint { choice: choice_of(&taken), subtree: false }).await?;
            bail!(
                "{name} is on, and its checkpoints hold no memory, so its open apps would be lost; shut it down first"
            );
        }
        Ok(taken)
    }

    pub async fn lease(&self, scenario: &Scenario, screen: Option<(u16, u16)>) -> Result<Lease<'_>> {
        let (mut turn, reset, name) = (self.found_as.lock().await, self.reset_for(scenario), self.desktop.name());
        let own = |machine| Server::with_machines(vec![machine], self.catalog.clone(), self.allow_input).map(Arc::new);
        let (mut server, mut vm) = (self.server.clone(), name.to_owned());
        match reset {
            Reset::StandIn => {
                let minutes = scenario.timeout.as_secs().div_ceil(60) as u32;
                server = own(match self.desktop.machine.clean_stand_in(screen).filter(|_| self.starts_clean) {
                    Some(clean) => clean,
                    None => self.desktop.machine.stand_in(screen, minutes).await?,
                })?;
            }
            Reset::AsItIs => server = own(self.desktop.machine.clone())?,
            Reset::Copy => {
                vm = format!("scenario-{:08x}", fastrand::u32(..));
                let copy = Create { vm: vm.as_str().into(), from: Some(name.into()), ..Default::default() };
                call_alone(&server, &vm, copy).await?;
            }
            Reset::Restore if turn.is_none() => *turn = Some(self.checkpoint_as_found().await?),
            Reset::Restore => {}
        }
        debug!(vm, ?reset, "leased a desktop");
        Ok(Lease { server, vm, reset, turn: matches!(reset, Reset::Restore | Reset::AsItIs).then_some(turn) })
    }

    /// Deletes the checkpoint of how the desktop was found, if one was taken.
    pub async fn finish(&self) -> Result<()> {
        let Some(taken) = self.found_as.lock().await.take() else { return Ok(()) };
        call_alone(&self.server, self.desktop.name(), DeleteCheckpoint { choice: choice_of(&taken), subtree: false })
            .await
            .map(drop)
    }
}

impl Lease<'_> {
    async fn call<T: Definition>(&self, arguments: T) -> Result<()> {
        call_alone(&self.server, &self.vm, arguments).await.map(drop)
    }

    /// The mounts must have been checked against the host dirs.
    pub async fn start(&self, scenario: &Scenario, mounts: &[PathBuf]) -> Result<()> {
        if let Some(checkpoint) = &scenario.checkpoint {
            let choice = CheckpointChoice { id: None, name: Some(checkpoint.as_str().into()) };
            self.call(Restore { choice, ..Default::default() }).await?;
        }
        let desktop = self.server.engine.find_desktop(&self.vm).await?;
        // The user's own desktop has the folders anyway.
        if !mounts.is_empty() && !desktop.identity().is_users_own {
            desktop.machine.start_with_mounts(mounts).await?;
        }
        self.call(Start::default()).await
    }

    /// An error means that the desktop is not as it was found.
    pub async fn give_back(self) -> Result<()> {
        debug!(vm = self.vm, reset = ?self.reset, "giving a desktop back");
        match self.reset {
            Reset::StandIn => self.call(TurnOff {}).await,
            Reset::Copy => self.call(Delete {}).await,
            Reset::Restore => {
                let found = self.turn.as_deref().and_then(Option::as_ref).context("no checkpoint has how it was")?;
                // Restoring a sandbox that is on would start it again, though it was found off.
                if !found.holds_memory {
                    self.call(TurnOff {}).await?;
                }
                self.call(Restore { choice: choice_of(found), ..Default::default() }).await
            }
            Reset::AsItIs => Ok(()),
        }
    }
}
