//! A created desktop whose record cannot be used. Its settings are unknown, so it can only be listed and turned off.

use crate::checkpoints::{Change, Tree};
use crate::config::{Kind, QemuSettings, SandboxSettings};
use crate::{Identity, Machine, Power, State, Stream};
use async_trait::async_trait;
use deskglove_model::health::Check;
use deskglove_model::{Error, Result};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Unusable {
    identity: Identity,
    /// It has made-up settings, which serve only to reach what is running.
    machine: Arc<dyn Machine>,
    cause: Error,
}

/// Only a VM's folder holds a disk.
pub fn settings_to_reach(folder: &Path) -> Kind {
    match crate::vm::has_disk(folder) {
        true => Kind::Qemu(QemuSettings::new(PathBuf::new())),
        false => Kind::Sandbox(SandboxSettings::default()),
    }
}

impl Unusable {
    pub fn new(machine: Arc<dyn Machine>, folder: &Path, cause: Error) -> Self {
        let has_started = folder.join("home").exists() || crate::vm::has_disk(folder);
        let kind = if has_started { machine.identity().kind } else { "unknown" };
        let facts = [("created".into(), true.into()), ("cause".into(), cause.reason.as_str().into())];
        Self {
            identity: Identity { kind, facts: facts.into_iter().collect(), ..machine.identity().clone() },
            machine,
            cause,
        }
    }
}

#[async_trait]
impl Machine for Unusable {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn state(&self) -> Result<State> {
        let power = self.machine.state().await?.power;
        Ok(State { cause: Some(self.cause.reason.clone()), next: self.cause.next.clone(), ..power.into() })
    }

    async fn start(&self) -> Result<()> {
        Err(self.cause.clone())
    }

    async fn connect(&self) -> Result<Stream> {
        Err(self.cause.clone())
    }

    async fn diagnose(&self) -> Vec<Check> {
        Vec::new()
    }

    fn faults(&self) -> Vec<Check> {
        vec![Check::from_error("record", self.cause.clone())]
    }

    async fn turn_off(&self) -> Result<()> {
        match self.machine.state().await?.power {
            // A VM's saved memory is data too, and nothing runs that would need stopping.
            Power::Saved => Err(self.cause.clone()),
            _ => self.machine.turn_off().await,
        }
    }

    async fn checkpoints(&self, _: Change) -> Result<Tree> {
        Err(self.cause.clone())
    }

    async fn copy_into(&self, _: &Path) -> Result<()> {
        Err(self.cause.clone())
    }

    async fn replace_agent(&self) -> Result<()> {
        Err(self.cause.clone())
    }
}
