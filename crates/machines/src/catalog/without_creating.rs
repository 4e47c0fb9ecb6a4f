//! The catalog's answers on a system that cannot create desktops.

use super::{Catalog, CreateRequest};
use crate::Machine;
use deskglove_model::{Advice, Code, Error, Result};
use std::sync::Arc;

impl Catalog {
    pub fn created(&self) -> Vec<Arc<dyn Machine>> {
        Vec::new()
    }

    pub async fn create(&self, _: CreateRequest<'_>) -> Result<()> {
        let reason = "only a server on Linux can create and delete desktops";
        Err(Error::new(Code::Unsupported, reason).next(Advice::ListDesktops))
    }

    pub async fn delete(&self, machine: &dyn Machine) -> Result<()> {
        Err(machine.identity().cannot("be deleted", "a created one"))
    }
}
