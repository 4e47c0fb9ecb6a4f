//! Gives each run a desktop in a known state, and leaves the user's own as it was.

use crate::file::Scenario;
use anyhow::{Result, bail};
use deskglove_engine::Desktop;
use deskglove_machines::Power;
use deskglove_machines::catalog::Catalog;
use deskglove_machines::link::Progress;
use deskglove_server::Server;
use deskglove_tools::Caller;
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::{Mutex, MutexGuard};

const CHECKPOINT_LABEL: &str = "before-scenarios";

#[derive(Clone, Copy, PartialEq)]
pub enum Reset {
    /// A throwaway sandbox or pod like the named one.
    StandIn,
    /// A copy of the VM.
    Copy,
    /// The desktop itself, which goes back to a checkpoint afterwards.
    Restore,
    /// It cannot be reset. A `command` desktop's command starts anew.
    AsItIs,
}

pub struct Stage {
    catalog: Catalog,
    allow_input: bool,
    server: Arc<Server>,
    pub desktop: Arc<Desktop>,
    in_parallel: bool,
    /// Held while the desktop itself is in use. It keeps the checkpoint of how the desktop was found.
    found_as: Mutex<Option<Value>>,
}

pub struct Lease<'a> {
    pub server: Arc<Server>,
    pub vm: String,
    pub reset: Reset,
    turn: Option<MutexGuard<'a, Option<Value>>>,
}

/// Also when its call is interrupted, so that the next one finds the desktop free.
struct EndsTurn<'a>(&'a Server, &'a str);

impl Drop for EndsTurn<'_> {
    fn drop(&mut self) {
        self.0.engine.end_turn(self.1, None);
    }
}

/// In a task of its own, so that it is in no evidence and owns nothing afterwards.
async fn chore(server: &Server, vm: &str, tool: &str, mut arguments: Value) -> Result<Value> {
    let (task, progress) = (format!("stage-{:08x}", fastrand::u32(..)), Progress::default());
    arguments["vm"] = vm.into();
    let caller = Caller { default_task: Some(&task), ..server.caller(&progress) };
    let _turn = EndsTurn(server, &task);
    let outcome = deskglove_tools::call(caller, tool, serde_json::from_value(arguments)?).await;
    if outcome.is_error {
        bail!("{tool} failed: {}", outcome.json["reason"].as_str().unwrap_or_default());
    }
    Ok(outcome.json)
}

impl Stage {
    pub async fn new(catalog: Catalog, vm: &str, allow_input: bool, in_parallel: bool) -> Result<Self> {
        let server = Arc::new(Server::new(catalog.clone(), allow_input)?);
        let desktop = server.engine.find_desktop(vm).await?;
        if !server.engine.may_operate(&desktop) {
            bail!("{} is your own desktop; pass --allow-input to let scenarios operate it", desktop.name());
        }
        Ok(Self { catalog, allow_input, server, desktop, in_parallel, found_as: Mutex::default() })
    }

    pub fn reset_for(&self, scenario: &Scenario) -> Reset {
        match self.desktop.identity().kind {
            _ if scenario.checkpoint.is_some() => Reset::Restore,
            "sandbox" | "kubernetes" => Reset::StandIn,
            "qemu" if self.in_parallel => Reset::Copy,
            _ if self.desktop.machine.as_vm().is_some() => Reset::Restore,
            _ => Reset::AsItIs,
        }
    }

    async fn save_the_way_back(&self) -> Result<Value> {
        let (server, name) = (&self.server, self.desktop.name());
        let all = chore(server, name, "vm_checkpoints", json!({})).await?;
        if all["checkpoints"].as_array().into_iter().flatten().any(|one| one["label"] == CHECKPOINT_LABEL) {
            bail!(
                "another run is using {name}, or did not put it back; \
                 its checkpoint {CHECKPOINT_LABEL} has how it was: restore that if need be, then delete it"
            );
        }
        let is_on = self.desktop.machine.state().await?.power != Power::Off;
        let taken = chore(server, name, "vm_checkpoint", json!({ "label": CHECKPOINT_LABEL, "keep": true })).await?;
        if is_on && taken["holds_memory"] != true {
            chore(server, name, "vm_checkpoint_delete", json!({ "id": taken["id"] })).await?;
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
                server = own(self.catalog.stand_in(&*self.desktop.machine, screen, minutes).await?)?;
            }
            Reset::AsItIs => server = own(self.desktop.machine.clone())?,
            Reset::Copy => {
                vm = format!("scenario-{:08x}", fastrand::u32(..));
                chore(&server, &vm, "vm_create", json!({ "from": name })).await?;
            }
            Reset::Restore if turn.is_none() => *turn = Some(self.save_the_way_back().await?),
            Reset::Restore => {}
        }
        Ok(Lease { server, vm, reset, turn: matches!(reset, Reset::Restore | Reset::AsItIs).then_some(turn) })
    }

    pub async fn finish(&self) -> Result<()> {
        let Some(taken) = self.found_as.lock().await.take() else { return Ok(()) };
        chore(&self.server, self.desktop.name(), "vm_checkpoint_delete", json!({ "id": taken["id"] })).await.map(drop)
    }
}

impl Lease<'_> {
    pub async fn start(&self, scenario: &Scenario) -> Result<()> {
        if let Some(checkpoint) = &scenario.checkpoint {
            chore(&self.server, &self.vm, "vm_restore", json!({ "name": checkpoint })).await?;
        }
        chore(&self.server, &self.vm, "vm_start", json!({})).await.map(drop)
    }

    /// After an error, the desktop is not as it was found.
    pub async fn give_back(self) -> Result<()> {
        let (tool, arguments) = match self.reset {
            Reset::StandIn => ("vm_turn_off", json!({})),
            Reset::Copy => ("vm_delete", json!({})),
            Reset::Restore => {
                let taken = json!(self.turn.as_deref());
                // A sandbox that is on would start again.
                if taken["holds_memory"] != true {
                    chore(&self.server, &self.vm, "vm_turn_off", json!({})).await?;
                }
                ("vm_restore", json!({ "id": taken["id"] }))
            }
            Reset::AsItIs => return Ok(()),
        };
        chore(&self.server, &self.vm, tool, arguments).await.map(drop)
    }
}
