//! A sandbox desktop in a pod. The cluster is the only registry of these desktops, so the host stores nothing of them.
//!
//! ```text
//! server ── API server ─┬─ exec ── keeper.sock ── keeper ── session ── display, buses
//!                       └─ exec ── agent.sock ───────────── agent ── apps
//! ```

#[cfg(target_os = "linux")]
mod checks;
#[cfg(target_os = "linux")]
mod cluster;
#[cfg(target_os = "linux")]
mod driver;
#[cfg(target_os = "linux")]
mod exec;
#[cfg(target_os = "linux")]
pub mod inside;
#[cfg(target_os = "linux")]
mod jobs;
#[cfg(target_os = "linux")]
mod lease;
#[cfg(target_os = "linux")]
mod life;
#[cfg(target_os = "linux")]
mod machine;
#[cfg(target_os = "linux")]
mod manifest;
#[cfg(target_os = "linux")]
mod objects;
pub mod settings;

use crate::driver::Kind;
use crate::driver::table::keys_of;
use crate::{AgentSource, Capabilities, Duplication, PowerControl};

#[cfg(target_os = "linux")]
pub use manifest::PROGRAM;

pub static KIND: Kind = Kind {
    name: "kubernetes",
    noun: None,
    keys: keys_of::<settings::Keys>,
    capabilities: Capabilities {
        agent: AgentSource::Installed,
        duplication: Duplication::StandIn,
        power: PowerControl::OnOff,
        keeps_server_running: false,
    },
    has_built_in: false,
    can_be_created: true,
    #[cfg(target_os = "linux")]
    driver: Ok(&driver::KubernetesDriver),
    #[cfg(not(target_os = "linux"))]
    driver: Err("Linux"),
};

/// The namespace, the Role and the NetworkPolicies, for `kubectl apply`.
pub fn manifests(namespace: &str) -> String {
    include_str!("manifests.yaml").replace("NAMESPACE", namespace)
}
