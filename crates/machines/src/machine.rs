//! One desktop as the layers above see it, whatever its kind.

use crate::checkpoints::{Change, Tree};
use crate::hypervisor::{GuestSystem, Input, Stop};
use crate::lease::Lease;
use crate::piped::{self, Carrier};
use crate::state::State;
use async_trait::async_trait;
use deskglove_model::health::Check;
use deskglove_model::image::Bitmap;
use deskglove_model::{Advice, Code, Error, Result};
use serde::Serialize;
use serde_json::{Map, Value};
use std::any::Any;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncWrite};

/// How a kind of desktop behaves. Other code asks this, and never compares the names of kinds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Capabilities {
    pub agent: AgentSource,
    pub duplication: Duplication,
    pub power: PowerControl,
    /// A server that is connected to such a desktop does not end when it is idle, since the desktop may end with it.
    pub keeps_server_running: bool,
}

/// Where the agent of a desktop comes from, which decides how it is brought up to date.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum AgentSource {
    /// The server starts its own program as the agent, once for each connection.
    #[default]
    OwnProgram,
    /// A command from the config starts the agent for each connection, so only the user can update it.
    UserCommand,
    /// The agent starts with the desktop, from the program of the server that starts the desktop.
    StartedWithDesktop,
    /// The agent is installed in the desktop's disk or image, so it stays the same when the desktop restarts.
    Installed,
    /// There is never an agent. The desktop is only a [`Console`].
    None,
}

impl AgentSource {
    /// Whether the agent keeps running after the server that used it has ended.
    pub fn outlasts_server(self) -> bool {
        matches!(self, Self::StartedWithDesktop | Self::Installed)
    }
}

/// How to get a second desktop in the same state, so that work on it leaves the first one as it is.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Duplication {
    #[default]
    Impossible,
    /// [`Machine::stand_in`] makes a throwaway desktop with the same files, which is quick.
    StandIn,
    /// Only a created desktop can be the duplicate. It copies the disk and the memory, and must be deleted afterwards.
    FullCopy,
}

/// Which changes of power a desktop allows. The viewer shows a button for each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PowerControl {
    /// The desktop runs whether or not deskglove wants it to.
    #[default]
    None,
    /// It can be started and turned off.
    OnOff,
    /// It can also be paused, saved and shut down, as a [`VirtualMachine`] can.
    Full,
}

/// What is known of a desktop without reaching it.
#[derive(Clone, Default)]
pub struct Identity {
    pub name: String,
    /// The name of its kind, for display only.
    pub kind: &'static str,
    pub capabilities: Capabilities,
    /// A person works on this desktop, so operating it needs their permission.
    pub is_users_own: bool,
    /// An id that is the same in every server which reaches this desktop. It is `None` if no other server can.
    pub shared_as: Option<String>,
    /// A caller created this desktop, and a caller may delete it.
    pub is_created: bool,
    /// The name that a created desktop was given, if the config has since taken that name.
    pub created_as: Option<String>,
    /// What a list of desktops shows of this one. Each kind adds fields of its own.
    pub facts: Map<String, Value>,
}

impl Identity {
    pub fn cannot(&self, what: &str, who_can: &str) -> Error {
        Error::new(Code::Unsupported, format!("a desktop of kind {} cannot {what}; {who_can} can", self.kind))
            .next(Advice::ListDesktops)
    }

    /// Adds each field of the structure `facts`.
    pub(crate) fn with_facts(mut self, facts: impl Serialize) -> Self {
        if let Ok(Value::Object(fields)) = serde_json::to_value(facts) {
            self.facts.extend(fields);
        }
        self
    }
}

/// The byte stream between a server and an agent.
pub struct Stream {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    /// The child process whose standard streams these are, if there is one.
    pub(crate) carrier: Option<Carrier>,
}

impl Stream {
    pub(crate) fn new(
        (reader, writer): (impl AsyncRead + Send + Unpin + 'static, impl AsyncWrite + Send + Unpin + 'static),
    ) -> Self {
        Self { reader: Box::new(reader), writer: Box::new(writer), carrier: None }
    }

    /// Starts `command`, which must run an agent on its standard streams.
    pub(crate) fn of_child(command: tokio::process::Command) -> Result<Self> {
        let (pipes, carrier) = piped::spawn(command)?;
        Ok(Self { carrier: Some(carrier), ..Self::new(pipes) })
    }
}

#[async_trait]
pub trait Machine: Any + Send + Sync {
    fn identity(&self) -> &Identity;
    async fn state(&self) -> Result<State>;
    /// Starts the desktop, and does nothing if it already runs.
    async fn start(&self) -> Result<()>;
    async fn connect(&self) -> Result<Stream>;
    /// Checks what this kind needs of the host.
    async fn diagnose(&self) -> Vec<Check>;

    /// Reports what is wrong with the files that the host stores for this desktop.
    fn faults(&self) -> Vec<Check> {
        Vec::new()
    }

    /// A desktop that ends with its server is kept as a created desktop if it has a kept checkpoint by then. This is
    /// the name that it would get.
    fn lasting_name(&self) -> Option<String> {
        None
    }

    /// Starts the desktop with these folders of the host in it. If it already runs, it must have them.
    async fn start_with_mounts(&self, _folders: &[PathBuf]) -> Result<()> {
        Err(self.identity().cannot("mount folders", "a sandbox").next(Advice::PushInsteadOfMounting))
    }

    /// The ports of the host that the desktop would get if it started now.
    fn granted_ports(&self) -> BTreeSet<u16> {
        BTreeSet::new()
    }

    async fn turn_off(&self) -> Result<()> {
        Err(self.identity().cannot("be turned off", "a sandbox or a VM"))
    }

    /// Returns the tree as it is after the change. A change that has begun is finished even if this process dies.
    async fn checkpoints(&self, _change: Change) -> Result<Tree> {
        Err(self.identity().cannot("have checkpoints", "a sandbox or a VM"))
    }

    /// Fills the folder of a new desktop with the present state of this one.
    async fn copy_into(&self, _folder: &Path) -> Result<()> {
        Err(self.identity().cannot("be copied", "a sandbox or a qemu VM"))
    }

    /// Makes a throwaway desktop with the name, the settings and a copy of the home folder of this one. The caller needs
    /// it for at most `minutes`. Only a kind with [`Duplication::StandIn`] can do this.
    async fn stand_in(&self, _screen: Option<(u16, u16)>, _minutes: u32) -> Result<Arc<dyn Machine>> {
        Err(self.identity().cannot("be copied", "a sandbox"))
    }

    /// Makes a throwaway desktop with the name and the settings of this one, and an empty home folder.
    fn clean_stand_in(&self, _screen: Option<(u16, u16)>) -> Option<Arc<dyn Machine>> {
        None
    }

    /// Deletes a created desktop that is stored outside this host. Returns `false` for any other desktop.
    async fn delete_remotely(&self) -> Result<bool> {
        Ok(false)
    }

    /// Starts this program as the desktop's agent. The previous agent stays until its connections have ended.
    async fn replace_agent(&self) -> Result<()> {
        Err(self.identity().cannot("have its agent replaced from here", "a sandbox or a VM"))
    }

    fn as_vm(&self) -> Option<&dyn VirtualMachine> {
        None
    }

    fn as_console(&self) -> Option<&dyn Console> {
        None
    }

    /// The record of who owns this desktop, if servers on other hosts reach it too.
    fn lease(&self) -> Option<&dyn Lease> {
        None
    }
}

/// A machine's own screen, keyboard and pointer, which work without an agent.
#[async_trait]
pub trait Console: Send + Sync {
    async fn screenshot(&self) -> Result<Bitmap>;
    async fn send_input(&self, inputs: Vec<Input>) -> Result<()>;

    /// Whether its keyboard takes any character. A VM's own keyboard has only the keys of the US layout.
    fn takes_any_character(&self) -> bool {
        false
    }
}

/// What a host can do to a VM with no help from inside it.
#[async_trait]
pub trait VirtualMachine: Console {
    async fn stop(&self, how: Stop) -> Result<()>;
    /// The program to install as the agent in a guest of that system.
    fn agent_program(&self, system: GuestSystem) -> Result<PathBuf>;
    /// Sends the agent to a guest that has none, and returns once the guest has the whole program.
    async fn deliver_agent(&self, system: GuestSystem, installation: &str, program: &[u8]) -> Result<()>;
}
