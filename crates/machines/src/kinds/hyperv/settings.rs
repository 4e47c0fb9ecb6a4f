//! The settings of a Hyper-V VM, and its table in the config.

use crate::driver::Table;
use crate::driver::table::{Key, value};
use crate::toml_file::Problem;
use serde::Deserialize;
use std::path::PathBuf;

#[derive(Debug)]
pub struct HypervSettings {
    /// The VM's name in Hyper-V, or its id.
    pub name: String,
    pub agent: Option<PathBuf>,
}

#[derive(Deserialize)]
pub(super) struct Keys {
    name: Key<String>,
    agent: Key<PathBuf>,
}

impl HypervSettings {
    pub fn read(table: &Table) -> Result<Self, Problem> {
        let keys: Keys = table.read()?;
        Ok(Self {
            name: value(keys.name).unwrap_or_else(|| table.name.get_ref().clone()),
            agent: value(keys.agent).map(|path| table.resolve(path)),
        })
    }
}
