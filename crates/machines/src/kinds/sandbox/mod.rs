//! A private Linux desktop.
//!
//! ```text
//! server ── keeper.sock ── keeper ── bubblewrap ── session ─┬─ D-Bus, and Xvfb with Openbox, or sway
//!    └───── agent.sock ─────────────────────────────────────┴─ agent ── apps
//! ```
//! The session ends when its stream from the keeper closes. So does the keeper of a temporary sandbox when its stream
//! from the server closes.

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod driver;
#[cfg(target_os = "linux")]
pub(crate) mod handover;
#[cfg(target_os = "linux")]
mod interpreters;
#[cfg(target_os = "linux")]
pub mod keeper;
#[cfg(target_os = "linux")]
pub(crate) mod launch;
#[cfg(target_os = "linux")]
mod machine;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod ports;
#[cfg(target_os = "linux")]
pub(crate) mod released;
#[cfg(target_os = "linux")]
mod requirements;
#[cfg(target_os = "linux")]
pub mod session;
pub mod settings;
#[cfg(target_os = "linux")]
mod snapshots;
#[cfg(target_os = "linux")]
mod sway;
#[cfg(target_os = "linux")]
mod temporary;

use crate::driver::Kind;
use crate::driver::table::keys_of;
use crate::{AgentSource, Capabilities, Duplication, PowerControl};

#[cfg(target_os = "linux")]
pub(crate) use driver::retain_built_in;

pub static KIND: Kind = Kind {
    name: "sandbox",
    noun: Some("a sandbox"),
    keys: keys_of::<settings::Keys>,
    capabilities: Capabilities {
        agent: AgentSource::StartedWithDesktop,
        duplication: Duplication::StandIn,
        power: PowerControl::OnOff,
        keeps_server_running: true,
    },
    has_built_in: true,
    can_be_created: true,
    #[cfg(target_os = "linux")]
    driver: Ok(&driver::SandboxDriver),
    #[cfg(not(target_os = "linux"))]
    driver: Err("Linux"),
};
