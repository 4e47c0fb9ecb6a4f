//! A kind of desktop: what is true of it on every system, and the driver that works on the systems which have it.

use super::host::{Host, Settings};
use super::table::Table;
use crate::hypervisor::Hypervisor;
use crate::link::Progress;
use crate::machine::{Capabilities, Identity, Machine};
use crate::settings::{Display, TaggedSettings};
use crate::toml_file::Problem;
use async_trait::async_trait;
use deskglove_model::text::quoted;
use deskglove_model::{Error, Result};
use std::any::Any;
use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Kind {
    /// The value of `kind` in the config.
    pub name: &'static str,
    /// What a complaint about the config calls this kind and those like it, such as "a VM".
    pub noun: Option<&'static str>,
    /// The keys that the kind's table in the config may have, from [`super::table::keys_of`].
    pub keys: fn() -> &'static [&'static str],
    pub capabilities: Capabilities,
    /// The kind offers one desktop without any config, under the kind's own name. No created desktop may take that name.
    pub has_built_in: bool,
    /// A caller may name this kind for a new desktop.
    pub can_be_created: bool,
    /// On a system that lacks this kind, the error names the system that has it.
    pub driver: Result<&'static dyn Driver, &'static str>,
}

impl Kind {
    pub fn identity(&self, name: &str) -> Identity {
        Identity { name: name.into(), kind: self.name, capabilities: self.capabilities, ..Identity::default() }
    }
}

/// Only `read_config` is required. The other methods let a kind find desktops by itself, create them, or run as a VM.
#[async_trait]
pub trait Driver: Sync {
    /// Reads a table whose keys are known to belong to this kind.
    fn read_config(&self, table: &Table) -> Result<Arc<dyn Settings>, Problem>;

    /// The desktop that [`Kind::has_built_in`] promises, or `None` if it cannot be offered here.
    fn built_in(&self, _host: Host) -> Option<Arc<dyn Machine>> {
        None
    }

    /// If `machine` is this kind's built-in desktop, returns it with the settings that the config has gained for it.
    fn reopen_built_in(&self, _host: Host, _machine: &dyn Machine) -> Option<Arc<dyn Machine>> {
        None
    }

    /// Lists the desktops on this host that the config does not name. It may block for a moment.
    fn discover(&self, _host: Host) -> Result<Vec<Arc<dyn Machine>>> {
        Ok(Vec::new())
    }

    /// Whether the config gives [`Self::list_remote`] anywhere to look.
    fn has_remotes(&self, _host: Host) -> bool {
        false
    }

    /// Asks over the network for the desktops that any server has made, or for the one named `only`.
    async fn list_remote(&self, _host: Host<'_>, _only: Option<&str>) -> RemoteList {
        RemoteList::default()
    }

    /// Says whether a request for a new desktop is meant for this kind. The kind with the strongest claim creates it.
    fn claim(&self, _host: Host, _request: &CreateRequest) -> Claim {
        Claim::No
    }

    /// Creates a desktop that this kind has claimed. The catalog has checked that its name is valid and free.
    async fn create(&self, _host: Host<'_>, _request: &CreateRequest<'_>) -> Result<()> {
        Err(Error::invalid("kind", "cannot be created"))
    }

    /// Opens a desktop that `create` stored in `folder`. It returns `None` if this kind stores none on the host.
    fn open_created(
        &self,
        _host: Host,
        _identity: Identity,
        _folder: &Path,
        _settings: &TaggedSettings,
    ) -> Option<serde_json::Result<Arc<dyn Machine>>> {
        None
    }

    /// Opens a created desktop whose settings are lost, if the files in `folder` show that it is of this kind. The
    /// machine is only asked for its state and turned off.
    fn salvage(&self, _host: Host, _identity: Identity, _folder: &Path) -> Option<Arc<dyn Machine>> {
        None
    }

    /// Finishes what killed processes have left undone. It runs before the created desktops are listed.
    fn sweep(&self, _host: Host) {}

    /// Whether a desktop of this kind may take this name later, so that no new desktop should get it.
    fn reserves(&self, _host: Host, _name: &str) -> bool {
        false
    }

    /// Opens the hypervisor inside the keeper of the VM that is stored in `folder`.
    fn open_hypervisor(&self, _settings: &TaggedSettings, _folder: &Path) -> Result<Box<dyn Hypervisor>> {
        Err(Error::failed("that desktop is no VM"))
    }
}

#[derive(Default)]
pub struct RemoteList {
    pub machines: Vec<Arc<dyn Machine>>,
    /// Why some place could not be asked. The desktops of the other places are still listed.
    pub trouble: Option<Error>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    No,
    /// The kind takes such a request unless another kind recognises it.
    ByDefault,
    Yes,
}

/// What a caller asks of a new desktop.
pub struct CreateRequest<'a> {
    pub name: &'a str,
    pub kind: Option<&'static Kind>,
    /// The desktop to copy.
    pub from: Option<&'a dyn Machine>,
    pub image: Option<&'a str>,
    /// Resolves a path that the caller may read, and refuses any other.
    pub readable: &'a (dyn Fn(&Path) -> Result<PathBuf> + Sync),
    pub screen: Option<(u16, u16)>,
    pub display: Option<Display>,
    pub memory_mb: Option<u32>,
    pub cpus: Option<u32>,
    pub progress: &'a Progress,
}

impl<'a> CreateRequest<'a> {
    /// The desktop to copy, if it is a machine of type `M`.
    pub fn source<M: Machine>(&self) -> Option<&'a M> {
        (self.from? as &dyn Any).downcast_ref()
    }

    pub fn asks_for(&self, kind: &Kind) -> bool {
        self.kind.is_some_and(|wanted| std::ptr::eq(wanted, kind))
    }

    /// Refuses a request that names another kind than the one to which its source or image belongs.
    pub fn check_kind(&self, kind: &Kind) -> Result<()> {
        match self.kind.is_none() || self.asks_for(kind) {
            true => Ok(()),
            false => Err(Error::invalid("kind", "does not fit from or image; leave it out")),
        }
    }

    /// The display for the new desktop. Asking for Wayland where `usual` is already Wayland keeps the scale of `usual`.
    pub fn display_or(&self, usual: Display) -> Display {
        self.display.filter(|new| discriminant(new) != discriminant(&usual)).unwrap_or(usual)
    }

    pub fn name_is_taken(&self) -> Error {
        Error::invalid("vm", format_args!("{} exists already", quoted(self.name)))
            .next("pass another name, or use that desktop")
    }
}
