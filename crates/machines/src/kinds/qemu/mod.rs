//! A VM that deskglove runs itself, in QEMU.

#[cfg(target_os = "linux")]
mod disk;
#[cfg(target_os = "linux")]
mod driver;
#[cfg(target_os = "linux")]
mod hardware;
#[cfg(target_os = "linux")]
mod hypervisor;
#[cfg(target_os = "linux")]
pub(crate) mod image;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod qmp;
#[cfg(target_os = "linux")]
mod requirements;
#[cfg(target_os = "linux")]
mod saved;
pub mod settings;
#[cfg(target_os = "linux")]
mod snapshots;

use crate::driver::Kind;
use crate::driver::table::keys_of;
use crate::{AgentSource, Capabilities, Duplication, PowerControl};

pub static KIND: Kind = Kind {
    name: "qemu",
    noun: Some("a VM"),
    keys: keys_of::<settings::Keys>,
    capabilities: Capabilities {
        agent: AgentSource::Installed,
        duplication: Duplication::FullCopy,
        power: PowerControl::Full,
        keeps_server_running: false,
    },
    has_built_in: false,
    can_be_created: true,
    #[cfg(target_os = "linux")]
    driver: Ok(&driver::QemuDriver),
    #[cfg(not(target_os = "linux"))]
    driver: Err("Linux"),
};
