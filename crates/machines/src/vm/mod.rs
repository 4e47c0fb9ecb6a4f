//! A virtual machine, as a server sees it.
//!
//! A hypervisor's sockets take one client each, so another process attends to the VM for all servers: on Linux a keeper
//! that starts on demand, and on Windows the service. The VM depends on none of them.

mod attendant;
mod delivery;
#[cfg(windows)]
pub mod hyperv;
#[cfg(target_os = "linux")]
pub mod keeper;
mod letters;
#[cfg(target_os = "linux")]
mod libvirt;
mod operator;
#[cfg(target_os = "linux")]
mod qemu;
#[cfg(target_os = "linux")]
mod qmp_input;
mod scancodes;
mod switchboard;

use crate::checkpoints::{Change, Tree};
use crate::config::Kind;
use crate::hypervisor::{GuestSystem, Input, Stop};
use crate::{Identity, Machine, State, Stream, VirtualMachine, own_program};
use async_trait::async_trait;
use attendant::Order;
use deskglove_model::health::Check;
use deskglove_model::image::Bitmap;
use deskglove_model::{Code, Error, Result};
#[cfg(windows)]
use hyperv::route;
#[cfg(target_os = "linux")]
use keeper::route;
#[cfg(target_os = "linux")]
pub(crate) use qemu::has_disk;
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};

pub struct Vm {
    identity: Identity,
    settings: Kind,
    #[cfg_attr(windows, expect(dead_code, reason = "Hyper-V stores everything itself"))]
    folder: PathBuf,
}

impl Vm {
    pub fn new(mut identity: Identity, settings: Kind, folder: PathBuf) -> Self {
        identity.kind = match &settings {
            Kind::Qemu(own) => {
                identity.facts.insert("network".into(), own.network.into());
                "qemu"
            }
            Kind::Hyperv(_) => "hyperv",
            _ => "libvirt",
        };
        Self { identity, settings, folder }
    }

    async fn order<T: DeserializeOwned>(&self, order: Order) -> Result<T> {
        Ok(route::send(self, order, &[]).await?.0)
    }
}

#[async_trait]
impl Machine for Vm {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn state(&self) -> Result<State> {
        self.order(Order::Report).await
    }

    async fn start(&self) -> Result<()> {
        self.order(Order::Start).await
    }

    async fn turn_off(&self) -> Result<()> {
        self.stop(Stop::TurnOff).await
    }

    async fn connect(&self) -> Result<Stream> {
        route::connect(self).await
    }

    async fn diagnose(&self) -> Vec<Check> {
        let agent = self.agent_program(GuestSystem::OWN).err().map(|error| Check::from_error("agent file", error));
        route::host_checks(self).await.into_iter().chain(agent).collect()
    }

    #[cfg(target_os = "linux")]
    fn faults(&self) -> Vec<Check> {
        crate::folder::faults(&self.folder, &self.identity)
    }

    async fn checkpoints(&self, change: Change) -> Result<Tree> {
        self.order(Order::Checkpoints(change)).await
    }

    async fn copy_into(&self, folder: &Path) -> Result<()> {
        self.order(Order::CopyInto(folder.into())).await
    }

    fn as_vm(&self) -> Option<&dyn VirtualMachine> {
        Some(self)
    }
}

#[async_trait]
impl VirtualMachine for Vm {
    async fn stop(&self, how: Stop) -> Result<()> {
        self.order(Order::Stop(how)).await
    }

    async fn screenshot(&self) -> Result<Bitmap> {
        Bitmap::decode(&route::send::<()>(self, Order::Screenshot, &[]).await?.1)
    }

    async fn send_input(&self, inputs: Vec<Input>) -> Result<()> {
        self.order(Order::Input(inputs)).await
    }

    fn agent_program(&self, system: GuestSystem) -> Result<PathBuf> {
        let named = match &self.settings {
            Kind::Qemu(own) => own.agent.clone(),
            Kind::Libvirt(own) => own.agent.clone(),
            Kind::Hyperv(own) => own.agent.clone(),
            _ => None,
        };
        let program = match (named, system) {
            (Some(named), _) => named,
            (None, GuestSystem::OWN) => own_program()?,
            (None, _) => own_program()?.with_file_name(if cfg!(windows) { "deskglove" } else { "deskglove.exe" }),
        };
        if program.is_file() {
            return Ok(program);
        }
        Err(Error::new(Code::Unsupported, format!("the agent for that guest, {}, does not exist", program.display()))
            .next("ask the user to put it there, or to name it as `agent` in the config"))
    }

    async fn deliver_agent(&self, system: GuestSystem, installation: &str, program: &[u8]) -> Result<()> {
        let parcel = delivery::Parcel { system, installation: installation.into() };
        route::send::<()>(self, Order::DeliverAgent(parcel), program).await.map(drop)
    }
}
