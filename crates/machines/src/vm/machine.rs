//! A VM as a server sees it. Each call becomes a request to the VM's keeper.

use crate::checkpoints::{Change, Tree};
use crate::hypervisor::{GuestSystem, Input, Stop};
use crate::keeper::{AgentInstall, Answer, Request};
use crate::{Console, Identity, Machine, State, Stream, VirtualMachine, own_program};
use async_trait::async_trait;
use deskglove_model::health::Check;
use deskglove_model::image::Bitmap;
use deskglove_model::{Code, Error, Result};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// This is longer than any request takes, including its wait for the request before it.
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(40 * 60);

/// How a server reaches the keeper of one VM.
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    async fn send(&self, vm: &Identity, request: Request, payload: &[u8]) -> Result<Answer>;
    async fn connect_to_agent(&self, vm: &Identity) -> Result<Stream>;
    /// Checks what the hypervisor needs of the host.
    async fn host_checks(&self) -> Vec<Check>;

    /// Reports what is wrong with the files that deskglove stores for the VM.
    fn faults(&self, _vm: &Identity) -> Vec<Check> {
        Vec::new()
    }
}

pub struct Vm<T> {
    pub identity: Identity,
    /// The program that the config names as the guest's agent.
    pub agent: Option<PathBuf>,
    pub transport: T,
}

impl<T: Transport> Vm<T> {
    async fn ask(&self, request: Request) -> Result<Answer> {
        self.transport.send(&self.identity, request, &[]).await
    }
}

#[async_trait]
impl<T: Transport> Machine for Vm<T> {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn state(&self) -> Result<State> {
        self.ask(Request::State).await?.into_state()
    }

    async fn start(&self) -> Result<()> {
        self.ask(Request::Start).await.map(drop)
    }

    async fn turn_off(&self) -> Result<()> {
        self.stop(Stop::TurnOff).await
    }

    async fn connect(&self) -> Result<Stream> {
        self.transport.connect_to_agent(&self.identity).await
    }

    async fn diagnose(&self) -> Vec<Check> {
        let agent = self.agent_program(GuestSystem::OWN).err().map(|error| Check::from_error("agent file", error));
        self.transport.host_checks().await.into_iter().chain(agent).collect()
    }

    fn faults(&self) -> Vec<Check> {
        self.transport.faults(&self.identity)
    }

    async fn checkpoints(&self, change: Change) -> Result<Tree> {
        self.ask(Request::Checkpoints(change)).await?.into_tree()
    }

    async fn copy_into(&self, folder: &Path) -> Result<()> {
        self.ask(Request::CopyInto(folder.into())).await.map(drop)
    }

    fn as_vm(&self) -> Option<&dyn VirtualMachine> {
        Some(self)
    }

    fn as_console(&self) -> Option<&dyn Console> {
        Some(self)
    }
}

#[async_trait]
impl<T: Transport> Console for Vm<T> {
    async fn screenshot(&self) -> Result<Bitmap> {
        Bitmap::decode(&self.ask(Request::Screenshot).await?.payload)
    }

    async fn send_input(&self, inputs: Vec<Input>) -> Result<()> {
        self.ask(Request::Input(inputs)).await.map(drop)
    }
}

#[async_trait]
impl<T: Transport> VirtualMachine for Vm<T> {
    async fn stop(&self, how: Stop) -> Result<()> {
        self.ask(Request::Stop(how)).await.map(drop)
    }

    fn agent_program(&self, system: GuestSystem) -> Result<PathBuf> {
        let program = match (self.agent.clone(), system) {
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
        let request = Request::DeliverAgent(AgentInstall { system, installation: installation.into() });
        self.transport.send(&self.identity, request, program).await.map(drop)
    }
}
