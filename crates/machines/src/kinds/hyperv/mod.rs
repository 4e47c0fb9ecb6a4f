//! A VM of this host's Hyper-V. Its keeper is the Windows service, which alone has the rights to call Hyper-V.

#[cfg(windows)]
mod checks;
#[cfg(windows)]
mod client;
#[cfg(windows)]
mod console;
#[cfg(windows)]
mod driver;
#[cfg(windows)]
mod guest_files;
#[cfg(windows)]
mod hypervisor;
#[cfg(windows)]
mod management;
#[cfg(windows)]
pub mod service;
pub mod settings;
#[cfg(windows)]
mod snapshots;

use crate::driver::Kind;
use crate::driver::table::keys_of;
use crate::{AgentSource, Capabilities, Duplication, PowerControl};

#[cfg(windows)]
pub use {
    crate::keeper::ListedVm,
    client::{host_checks, list_vms, power_of},
};

pub static KIND: Kind = Kind {
    name: "hyperv",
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
    #[cfg(windows)]
    driver: Ok(&driver::HypervDriver),
    #[cfg(not(windows))]
    driver: Err("Windows"),
};
