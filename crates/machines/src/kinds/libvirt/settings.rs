//! The settings of a libvirt domain, and its table in the config.

use crate::driver::Table;
use crate::driver::table::{Key, value};
use crate::toml_file::Problem;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LibvirtSettings {
    /// With `None`, virsh uses its own default.
    pub uri: Option<String>,
    pub domain: String,
    pub agent: Option<PathBuf>,
}

#[derive(Deserialize)]
pub(super) struct Keys {
    uri: Key<String>,
    domain: Key<String>,
    agent: Key<PathBuf>,
}

impl LibvirtSettings {
    pub fn read(table: &Table) -> Result<Self, Problem> {
        let keys: Keys = table.read()?;
        Ok(Self {
            uri: value(keys.uri),
            domain: value(keys.domain).unwrap_or_else(|| table.name.get_ref().clone()),
            agent: value(keys.agent).map(|path| table.resolve(path)),
        })
    }
}
