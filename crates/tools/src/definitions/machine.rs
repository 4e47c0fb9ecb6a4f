//! Making and removing desktops, and putting the agent into a VM.

use super::desktop::with_facts;
use crate::Caller;
use crate::table::{Access, Definition};
use crate::{Context, Outcome, Set};
use deskglove_engine::tasks::Task;
use deskglove_machines::Power;
use deskglove_machines::catalog::Wish;
use deskglove_machines::config::{self, parse_screen};
use deskglove_machines::hypervisor::GuestSystem;
use deskglove_model::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::path::Path;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Sandbox,
    Qemu,
    Kubernetes,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Display {
    X11,
    Wayland,
}

/// Make a sandbox, a VM or a pod from an image, or a copy of another desktop. A copy of a saved or running VM starts in seconds, with
/// its apps open. None has a network. It stays until vm_delete.
#[derive(Deserialize, JsonSchema)]
pub struct Create {
    /// The new name.
    vm: String,
    kind: Option<Kind>,
    /// The desktop to copy.
    from: Option<String>,
    /// A configured desktop's name or image, or a path under a host dir.
    image: Option<String>,
    /// Such as "1280x800".
    screen: Option<String>,
    display: Option<Display>,
    #[schemars(range(min = 128, max = 1_048_576))]
    memory_mb: Option<u32>,
    #[schemars(range(min = 1, max = 128))]
    cpus: Option<u32>,
}

impl Create {
    pub const RETURNS: &str = "`vm`, `state`, the facts of vm_list, `next`";

    pub async fn run(
        self,
        caller @ Caller { engine, host_dirs, progress, .. }: Caller<'_>,
        task: &Task,
    ) -> Result<Outcome> {
        let source = match self.from.as_deref().filter(|name| !name.is_empty()) {
            Some(name) => engine.find_desktop(name).await.map(Some),
            None => Ok(None),
        };
        let source = source.map_err(|error| match error.code {
            Code::InvalidArgument => Error {
                reason: error.reason.replacen("vm", "from", 1),
                ..error.with_argument("from").next("call vm_list")
            },
            _ => error,
        })?;
        if let Some(source) = &source {
            // One that runs stands still for the copy.
            if source.machine.state().await?.power == Power::Running {
                source.ownership.check_open_to(caller.claimant(task)).await?;
            }
        }
        let readable =
            |path: &Path| host_dirs.resolve(path).and_then(|real| host_dirs.check_readable(&real).map(|()| real));
        let wish = Wish {
            name: self.vm.trim(),
            kind: self.kind.map(|kind| match kind {
                Kind::Sandbox => "sandbox",
                Kind::Qemu => "qemu",
                Kind::Kubernetes => "kubernetes",
            }),
            from: source.as_ref().map(|source| &*source.machine),
            image: self.image.as_deref(),
            readable: &readable,
            screen: self
                .screen
                .as_deref()
                .map(parse_screen)
                .transpose()
                .map_err(|problem| Error::invalid("screen", problem))?,
            display: self.display.map(|display| match display {
                Display::X11 => config::Display::X11,
                Display::Wayland => config::Display::Wayland { scale: 1.0 },
            }),
            memory_mb: self.memory_mb,
            cpus: self.cpus,
            progress,
        };
        engine.desktops.catalog.create(wish).await?;
        engine.desktops.find_pods(Some(self.vm.trim())).await;
        let made = engine.desktop(Some(&self.vm))?;
        source.inspect(|source| made.secrets.inherit(&source.secrets));
        let mut json =
            with_facts(json!({ "vm": made.name(), "state": made.machine.state().await?.power }), engine, &made);
        json["next"] = "call vm_start".into();
        Ok(json.into())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum System {
    Linux,
    Windows,
}

/// Turn off a desktop that vm_create made, and remove it with its files and checkpoints.
#[derive(Deserialize, JsonSchema)]
pub struct Delete {}

impl Definition for Delete {
    const NAME: &str = "vm_delete";
    const TITLE: &str = "Delete a desktop";
    const ACCESS: Access = Access::TurnsOff;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`vm`, `deleted`";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let desktops = &context.caller.engine.desktops;
        desktops.catalog.delete(&*context.desktop.machine).await?;
        desktops.find_pods(Some(context.desktop.name())).await;
        Ok(json!({ "vm": context.desktop.name(), "deleted": true }).into())
    }
}

/// Install the agent in a running VM. This types a command on the console, so first give the keyboard to a shell that can
/// sudo, or to an administrator's PowerShell. An agent that answers is updated instead.
#[derive(Deserialize, JsonSchema)]
pub struct InstallAgent {
    /// Default: the host's.
    os: Option<System>,
}

impl Definition for InstallAgent {
    const NAME: &str = "vm_install_agent";
    const TITLE: &str = "Install the agent";
    const ACCESS: Access = Access::Alters;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`vm`, `agent` (with its `installation`)";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let system = match self.os {
            Some(System::Linux) => GuestSystem::Linux,
            Some(System::Windows) => GuestSystem::Windows,
            None => GuestSystem::OWN,
        };
        let agent = context.desktop.install_agent(system, context.caller.progress).await?;
        Ok(json!({ "vm": context.desktop.name(), "agent": agent }).into())
    }
}

/// Replace a VM's or a sandbox's agent with this server's version. Apps stay; jobs are forgotten.
#[derive(Deserialize, JsonSchema)]
pub struct UpdateAgent {}

impl Definition for UpdateAgent {
    const NAME: &str = "vm_update_agent";
    const TITLE: &str = "Update the agent";
    const ACCESS: Access = Access::Removes;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`vm`, `agent` (in a VM, with its `installation`)";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let agent = context.desktop.update_agent(context.caller.progress).await?;
        Ok(json!({ "vm": context.desktop.name(), "agent": agent }).into())
    }
}
