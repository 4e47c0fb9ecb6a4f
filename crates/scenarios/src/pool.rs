//! Leases each run a desktop in a known state, and leaves the desktop that the user named as it was found.

use crate::file::Scenario;
use anyhow::{Result, bail};
use deskglove_engine::Desktop;
use deskglove_machines::catalog::Catalog;
use deskglove_machines::link::Progress;
use deskglove_machines::{Duplication, Power};
use deskglove_server::Server;
use deskglove_tools::Caller;
use serde_json::{Value, json};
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
    /// The checkpoint of how the desktop was found. A run holds this lock while it uses the desktop itself.
    found_as: Mutex<Option<Value>>,
}

pub struct Lease<'a> {
    pub server: Arc<Server>,
    pub vm: String,
    pub reset: Reset,
    turn: Option<MutexGuard<'a, Option<Value>>>,
}

/// Ends a task when dropped. So even after an interrupted call, the next task finds the desktop free.
struct EndTaskOnDrop<'a>(&'a Server, &'a str);

impl Drop for EndTaskOnDrop<'_> {
    fn drop(&mut self) {
        self.0.engine.end_turn(self.1, None);
    }
}

/// Calls a tool in a task of its own, so that the call is in no evidence and owns nothing afterwards.
async fn call_alone(server: &Server, vm: &str, tool: &str, mut arguments: Value) -> Result<Value> {
    let (task, progress) = (format!("stage-{:08x}", fastrand::u32(..)), Progress::default());
    arguments["vm"] = vm.into();
    let caller = Caller { default_task: Some(&task), ..server.caller(&progress) };
    let _turn = EndTaskOnDrop(server, &task);
    let outcome = deskglove_tools::call(caller, tool, serde_json::from_value(arguments)?).await;
    if outcome.is_error {
        bail!("{tool} failed: {}", outcome.json["reason"].as_str().unwrap_or_default());
    }
    Ok(outcome.json)
}

impl DesktopPool {
    pub async fn new(catalog: Catalog, vm: &str, allow_input: bool, in_parallel: bool) -> Result<Self> {
        let server = Arc::new(Server::new(catalog.clone(), allow_input)?);
        let desktop = server.engine.find_desktop(vm).await?;
        if !server.engine.may_operate(&desktop) {
            bail!("{} is your own desktop; pass --allow-input to let scenarios operate it", desktop.name());
        }
        Ok(Self { catalog, allow_input, server, desktop, in_parallel, found_as: Mutex::default() })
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

    async fn checkpoint_as_found(&self) -> Result<Value> {
        let (server, name) = (&self.server, self.desktop.name());
        let all = call_alone(server, name, "vm_checkpoints", json!({})).await?;
        if all["checkpoints"].as_array().into_iter().flatten().any(|one| one["label"] == CHECKPOINT_LABEL) {
            bail!(
                "another run is using {name}, or did not put it back; \
                 its checkpoint {CHECKPOINT_LABEL} has how it was: restore that if need be, then delete it"
            );
        }
        let is_on = self.desktop.machine.state().await?.power != Power::Off;
        let taken =
            call_alone(server, name, "vm_checkpoint", json!({ "label": CHECKPOINT_LABEL, "keep": true })).await?;
        if is_on && taken["holds_memory"] != true {
            call_alone(server, name, "vm_checkpoint_delete", json!({ "id": taken["id"] })).await?;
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
                server = own(self.desktop.machine.stand_in(screen, minutes).await?)?;
            }
            Reset::AsItIs => server = own(self.desktop.machine.clone())?,
            Reset::Copy => {
                vm = format!("scenario-{:08x}", fastrand::u32(..));
                call_alone(&server, &vm, "vm_create", json!({ "from": name })).await?;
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
        call_alone(&self.server, self.desktop.name(), "vm_checkpoint_delete", json!({ "id": taken["id"] }))
            .await
            .map(drop)
    }
}

impl Lease<'_> {
    pub async fn start(&self, scenario: &Scenario) -> Result<()> {
        if let Some(checkpoint) = &scenario.checkpoint {
            call_alone(&self.server, &self.vm, "vm_restore", json!({ "name": checkpoint })).await?;
        }
        call_alone(&self.server, &self.vm, "vm_start", json!({})).await.map(drop)
    }

    /// An error means that the desktop is not as it was found.
    pub async fn give_back(self) -> Result<()> {
        debug!(vm = self.vm, reset = ?self.reset, "giving a desktop back");
        let (tool, arguments) = match self.reset {
            Reset::StandIn => ("vm_turn_off", json!({})),
            Reset::Copy => ("vm_delete", json!({})),
            Reset::Restore => {
                let taken = json!(self.turn.as_deref());
                // Restoring a sandbox that is on would start it again, though it was found off.
                if taken["holds_memory"] != true {
                    call_alone(&self.server, &self.vm, "vm_turn_off", json!({})).await?;
                }
                ("vm_restore", json!({ "id": taken["id"] }))
            }
            Reset::AsItIs => return Ok(()),
        };
        call_alone(&self.server, &self.vm, tool, arguments).await.map(drop)
    }
}
