//! The settings of a QEMU VM, and its table in the config.

use crate::driver::Table;
use crate::driver::table::{self, Key, value, within};
use crate::settings::{CPUS, MEMORY_MB, USUAL_SCREEN};
use crate::toml_file::Problem;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Firmware {
    Bios,
    Uefi,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QemuSettings {
    pub image: PathBuf,
    pub memory_mb: u32,
    pub cpus: u32,
    pub screen: (u16, u16),
    pub network: bool,
    /// With `None`, KVM is used where it works.
    pub kvm: Option<bool>,
    pub firmware: Firmware,
    pub agent: Option<PathBuf>,
}

#[derive(Deserialize)]
pub(super) struct Keys {
    image: Key<PathBuf>,
    memory_mb: Key<u32>,
    cpus: Key<u32>,
    screen: Key<String>,
    network: Key<bool>,
    kvm: Key<bool>,
    firmware: Key<Firmware>,
    agent: Key<PathBuf>,
}

impl QemuSettings {
    pub fn new(image: PathBuf) -> Self {
        Self {
            image,
            memory_mb: 2048,
            cpus: 2,
            screen: USUAL_SCREEN,
            network: false,
            kvm: None,
            firmware: Firmware::Bios,
            agent: None,
        }
    }

    pub fn read(table: &Table) -> Result<Self, Problem> {
        let keys: Keys = table.read()?;
        let screen = table::screen(keys.screen)?;
        let lacks_image = || table.lacks("an image: a folder from `deskglove image build`, or a qcow2 file");
        let usual = Self::new(table.resolve(value(keys.image).ok_or_else(lacks_image)?));
        Ok(Self {
            memory_mb: within("memory_mb", keys.memory_mb, MEMORY_MB)?.unwrap_or(usual.memory_mb),
            cpus: within("cpus", keys.cpus, CPUS)?.unwrap_or(usual.cpus),
            screen,
            network: value(keys.network).unwrap_or(usual.network),
            kvm: value(keys.kvm),
            firmware: value(keys.firmware).unwrap_or(usual.firmware),
            agent: value(keys.agent).map(|path| table.resolve(path)),
            ..usual
        })
    }
}
