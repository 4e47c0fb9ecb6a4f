//! What a sandbox is given of its host for one start: folders, the interpreters that they need, and ports.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub const MAX_PORTS: usize = 64;
/// Nothing in a sandbox has the privilege to listen on a lower port.
const LOWEST_PORT: u16 = 1024;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grants {
    /// The folders that a caller has asked for.
    pub folders: BTreeSet<PathBuf>,
    /// The parts of installations of Python and Node.js, outside those folders, that the programs in them need.
    pub interpreters: BTreeSet<PathBuf>,
    /// The links on the way to those interpreters, each with its target.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// The programs to put on the sandbox's `PATH`.
    pub commands: BTreeSet<PathBuf>,
    /// The files in those folders that must not be read.
    pub hidden: BTreeSet<PathBuf>,
    pub ports: BTreeSet<u16>,
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The ports that the user has granted to all sandboxes of a server.
#[derive(Default)]
pub struct SharedPorts {
    pub by_flag: Vec<u16>,
    /// These change when the config is read again.
    pub by_config: Mutex<Vec<u16>>,
}

impl SharedPorts {
    pub fn with(&self, own: &[u16]) -> BTreeSet<u16> {
        self.by_flag.iter().chain(&*self.by_config.lock()).chain(own).copied().collect()
    }
}

pub fn parse_port(text: &str) -> Result<u16, String> {
    let port = text.trim().parse().ok().filter(|port| *port >= LOWEST_PORT);
    port.ok_or(format!("a sandbox's port must be a number from {LOWEST_PORT} to {}", u16::MAX))
}
