//! A domain that the user has in libvirt, on this host or on another.

#[cfg(target_os = "linux")]
mod channel;
#[cfg(target_os = "linux")]
mod driver;
#[cfg(target_os = "linux")]
mod hypervisor;
pub mod settings;
#[cfg(target_os = "linux")]
mod snapshots;
#[cfg(target_os = "linux")]
mod virsh;

use crate::driver::Kind;
use crate::driver::table::keys_of;
use crate::{AgentSource, Capabilities, Duplication, PowerControl};

pub static KIND: Kind = Kind {
    name: "libvirt",
    noun: Some("a VM"),
    keys: keys_of::<settings::Keys>,
    capabilities: Capabilities {
        agent: AgentSource::Installed,
        duplication: Duplication::Impossible,
        power: PowerControl::Full,
        keeps_server_running: false,
    },
    has_built_in: false,
    can_be_created: false,
    #[cfg(target_os = "linux")]
    driver: Ok(&driver::LibvirtDriver),
    #[cfg(not(target_os = "linux"))]
    driver: Err("Linux"),
};
