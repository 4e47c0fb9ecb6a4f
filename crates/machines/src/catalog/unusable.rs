//! A created desktop whose definition cannot be used. Its settings are unknown, so it can only be listed and turned off.

use crate::checkpoints::{Change, Tree};
use crate::{Identity, Machine, Power, State, Stream};
use async_trait::async_trait;
use deskglove_model::health::Check;
use deskglove_model::{Error, Result};
use serde::Serialize;
use std::path::Path;
use std::sync::Arc;

pub struct Unusable {
    identity: Identity,
    /// A machine with made-up settings, which serve only to reach what is running. A desktop that has never started
    /// has none.
    salvaged: Option<Arc<dyn Machine>>,
    cause: Error,
}

#[derive(Serialize)]
struct Facts<'a> {
    created: bool,
    cause: &'a str,
}

impl Unusable {
    pub fn new(mut identity: Identity, salvaged: Option<Arc<dyn Machine>>, cause: Error) -> Self {
        identity.facts.clear();
        Self { identity: identity.with_facts(Facts { created: true, cause: &cause.reason }), salvaged, cause }
    }
}

#[async_trait]
impl Machine for Unusable {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn state(&self) -> Result<State> {
        let power = match &self.salvaged {
            Some(machine) => machine.state().await?.power,
            None => Power::Off,
        };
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
        let Some(machine) = &self.salvaged else { return Ok(()) };
        match machine.state().await?.power {
            // Turning a saved VM off would discard its memory, and nothing runs that would need stopping.
            Power::Saved => Err(self.cause.clone()),
            _ => machine.turn_off().await,
        }
    }

    async fn stand_in(&self, _: Option<(u16, u16)>, _: u32) -> Result<Arc<dyn Machine>> {
        Err(self.cause.clone())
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
