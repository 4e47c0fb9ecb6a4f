//! The checkpoint tree, and the changes that every kind of machine makes to it alike.

#[cfg(target_os = "linux")]
pub(crate) mod ledger;
pub mod name;

use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Error, Power, Result};
use serde::{Deserialize, Serialize};

/// QEMU and libvirt both slow down with more checkpoints than this.
const MAX_CHECKPOINTS: usize = 256;

/// What a checkpoint of a running machine holds, by Hyper-V's names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CheckpointType {
    /// The checkpoint holds the disk and the memory.
    Standard,
    /// The checkpoint holds only the disk, which is flushed first. Where that cannot be done, it is as `Standard`.
    Production,
    ProductionOnly,
    Disabled,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub id: String,
    pub name: String,
    pub parent: Option<String>,
    pub created_at_ms: i64,
    /// The state is `Off` unless the checkpoint holds memory.
    pub state: Power,
    /// The hypervisor's class for this checkpoint, unless that is the standard class.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The id that the caller asked for, where the hypervisor has given the checkpoint an id of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
}

impl Checkpoint {
    pub fn answers_to(&self, id: &str) -> bool {
        self.id == id || self.alias.as_deref() == Some(id)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tree {
    pub checkpoint_type: CheckpointType,
    /// The id of the checkpoint that the machine's present state comes from.
    pub current: Option<String>,
    /// The oldest checkpoint comes first.
    pub checkpoints: Vec<Checkpoint>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Change {
    None,
    /// The caller picks the id, so that a repeated request makes no second checkpoint.
    Create {
        id: String,
        name: String,
    },
    Restore {
        id: String,
    },
    Rename {
        id: String,
        name: String,
    },
    Delete {
        id: String,
        subtree: bool,
    },
    SetType(CheckpointType),
}

pub trait Checkpoints {
    fn tree(&mut self) -> Result<Tree>;
    fn set_type(&mut self, checkpoint_type: CheckpointType) -> Result<()>;
    /// The new checkpoint records `state`, which is `Off` if it is to hold no memory.
    fn create(&mut self, id: &str, name: &str, state: Power) -> Result<()>;
    fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()>;
    fn rename(&mut self, id: &str, name: &str) -> Result<()>;
    /// The children of the deleted checkpoint move up to its parent.
    fn delete(&mut self, id: &str) -> Result<()>;
}

impl Tree {
    pub fn get(&self, id: &str) -> Result<&Checkpoint> {
        let missing = || Error::new(Code::NoCheckpoint, format!("no checkpoint has the id {}", quoted(id)));
        self.checkpoints.iter().find(|checkpoint| checkpoint.answers_to(id)).ok_or_else(missing)
    }

    pub fn children<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a Checkpoint> {
        self.checkpoints.iter().filter(move |checkpoint| checkpoint.parent.as_deref() == Some(id))
    }

    /// The checkpoint and all its descendants. Each comes before its own children.
    pub fn subtree<'a>(&'a self, id: &str) -> Result<Vec<&'a Checkpoint>> {
        let (mut found, mut next) = (vec![self.get(id)?], 0);
        while let Some(parent) = found.get(next).copied().filter(|_| next < self.checkpoints.len()) {
            found.extend(self.children(&parent.id));
            next += 1;
        }
        Ok(found)
    }

    /// Refuses a change that cannot be made, before anything is stopped for it.
    pub fn check(&self, change: &Change) -> Result<()> {
        match change {
            Change::Create { .. } if self.checkpoint_type == CheckpointType::Disabled => {
                Err(Error::new(Code::InvalidArgument, "checkpoints are switched off for this desktop")
                    .next(Advice::ChangeCheckpointType))
            }
            Change::Create { .. } if self.checkpoints.len() >= MAX_CHECKPOINTS => {
                Err(Error::new(Code::LimitExceeded, format!("the desktop has {MAX_CHECKPOINTS} checkpoints already"))
                    .next(Advice::DeleteCheckpoint))
            }
            Change::Restore { id } | Change::Rename { id, .. } | Change::Delete { id, .. } => self.get(id).map(drop),
            _ => Ok(()),
        }
    }

    /// Makes a change that has passed `check`. A new checkpoint gets `state`.
    pub fn apply(self, change: &Change, state: Power, store: &mut (impl Checkpoints + ?Sized)) -> Result<Self> {
        match change {
            Change::None => return Ok(self),
            Change::Create { id, .. } if self.get(id).is_ok() => return Ok(self),
            Change::SetType(wanted) if *wanted == self.checkpoint_type => return Ok(self),
            Change::SetType(wanted) => store.set_type(*wanted),
            Change::Create { id, name } => store.create(id, name, state),
            Change::Restore { id } => store.restore(self.get(id)?),
            Change::Rename { id, name } => store.rename(id, name),
            Change::Delete { id, subtree: false } => store.delete(id),
            // The leaves go first, so that an interruption moves no checkpoint to another parent.
            Change::Delete { id, subtree: true } => {
                self.subtree(id)?.iter().rev().try_for_each(|doomed| store.delete(&doomed.id))
            }
        }?;
        store.tree()
    }
}
