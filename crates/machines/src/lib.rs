//! The kinds of desktop, each behind [`Machine`]: power, checkpoints, a console, and a byte stream to the agent inside.
//! Nothing here knows controls or tools.

pub mod catalog;
pub mod checkpoints;
pub mod config;
#[cfg(target_os = "linux")]
mod created;
#[cfg(target_os = "linux")]
mod folder;
pub mod hypervisor;
#[cfg(target_os = "linux")]
pub mod image;
#[cfg(target_os = "linux")]
pub mod kubernetes;
pub mod lease;
pub mod link;
pub mod password;
pub mod paths;
mod piped;
#[cfg(target_os = "linux")]
mod programs;
#[cfg(target_os = "linux")]
pub mod sandbox;
pub mod stored;
pub mod toml_file;
#[cfg(target_os = "linux")]
pub mod transient;
pub mod vm;
mod wire;

use async_trait::async_trait;
use checkpoints::{Change, Tree};
use deskglove_model::health::Check;
use deskglove_model::image::Bitmap;
use deskglove_model::{Advice, Code, Error, Result};
use hypervisor::{GuestSystem, Input, Stop};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};
use tokio::io::{AsyncRead, AsyncWrite};

pub use deskglove_model::Power;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct State {
    pub power: Power,
    /// Why it does not run, if no one stopped it.
    pub cause: Option<String>,
    /// What to do then, where starting it would not do.
    pub next: Option<Advice>,
    /// Why no agent will answer, where the host can tell without asking.
    pub no_agent: Option<String>,
}

impl From<Power> for State {
    fn from(power: Power) -> Self {
        Self { power, cause: None, next: None, no_agent: None }
    }
}

#[derive(Clone, Default)]
pub struct Identity {
    pub name: String,
    pub kind: &'static str,
    /// A person works on it, so operating it needs their leave.
    pub is_users_own: bool,
    /// The same in every server that reaches this desktop. `None` if no other can.
    pub shared_as: Option<String>,
    /// What a caller should know of it.
    pub facts: Map<String, Value>,
}

impl Identity {
    pub fn cannot(&self, what: &str, who_can: &str) -> Error {
        Error::new(Code::Unsupported, format!("a desktop of kind {} cannot {what}; {who_can} can", self.kind))
            .next(Advice::ListDesktops)
    }
}

pub struct Stream {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    carrier: Option<piped::Carrier>,
}

#[async_trait]
pub trait Machine: std::any::Any + Send + Sync {
    fn identity(&self) -> &Identity;
    async fn state(&self) -> Result<State>;
    /// Does nothing to a machine that runs.
    async fn start(&self) -> Result<()>;
    async fn connect(&self) -> Result<Stream>;
    /// Checks what this kind needs of the host.
    async fn diagnose(&self) -> Vec<Check>;

    /// What is wrong with the files that the host stores for it.
    fn faults(&self) -> Vec<Check> {
        Vec::new()
    }

    /// For one that ends with its server: the created desktop that it becomes if it has a kept checkpoint by then.
    fn lasting_name(&self) -> Option<String> {
        None
    }

    async fn turn_off(&self) -> Result<()> {
        Err(self.identity().cannot("be turned off", "a sandbox or a VM"))
    }

    /// Returns the tree as it is after the change. Once begun, a change is finished even if this process dies.
    async fn checkpoints(&self, _change: Change) -> Result<Tree> {
        Err(self.identity().cannot("have checkpoints", "a sandbox or a VM"))
    }

    /// Fills the folder of a new desktop with this one's present state.
    async fn copy_into(&self, _folder: &Path) -> Result<()> {
        Err(self.identity().cannot("be copied", "a sandbox or a qemu VM"))
    }

    /// Starts this program as its agent. The agent before it stays for those who are connected to it.
    async fn replace_agent(&self) -> Result<()> {
        Err(self.identity().cannot("have its agent replaced from here", "a sandbox or a VM"))
    }

    /// Whether its agent stays as it is when this program is upgraded and the desktop restarts.
    fn keeps_its_agent(&self) -> bool {
        self.as_vm().is_some()
    }

    fn as_vm(&self) -> Option<&dyn VirtualMachine> {
        None
    }

    /// For one that servers on other hosts reach.
    fn lease(&self) -> Option<&dyn lease::Lease> {
        None
    }
}

/// What a host can do to a VM with no help from inside.
#[async_trait]
pub trait VirtualMachine: Send + Sync {
    async fn stop(&self, how: Stop) -> Result<()>;
    async fn screenshot(&self) -> Result<Bitmap>;
    async fn send_input(&self, inputs: Vec<Input>) -> Result<()>;
    /// The program to put into a guest of that system.
    fn agent_program(&self, system: GuestSystem) -> Result<PathBuf>;
    /// For a guest without an agent. Returns once the guest has the program.
    async fn deliver_agent(&self, system: GuestSystem, installation: &str, program: &[u8]) -> Result<()>;
}

/// This program, to start its agent or keeper. On Linux the path holds even after an upgrade replaced the file.
fn own_program() -> Result<PathBuf> {
    use deskglove_model::error::IoContext;
    let path = std::env::current_exe().doing("cannot find this program's file")?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(Into::into).unwrap_or(path))
}
