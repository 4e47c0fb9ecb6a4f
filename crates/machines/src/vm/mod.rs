//! What every kind of VM shares.
//!
//! A hypervisor's sockets take one client each, so a keeper holds them for all servers. On Linux that is a process which
//! starts on demand, and on Windows it is the service. The VM keeps running without any of them.
//!
//! In a server, [`Vm`] turns each call into a request. In the keeper, the [`dispatcher`] takes those requests in turn,
//! the [`controller`] applies the rules of power and checkpoints, and the [`multiplexer`] shares the agent's port.

mod controller;
mod delivery;
pub mod dispatcher;
#[cfg(target_os = "linux")]
pub mod keeper;
pub mod machine;
mod multiplexer;
#[cfg(target_os = "linux")]
pub mod on_demand;
#[cfg(target_os = "linux")]
pub mod qmp_input;
pub mod scancodes;

pub use machine::Vm;
