//! The protocol between a server and a keeper. A keeper is the process that looks after a desktop for any number of
//! servers: one for each sandbox or pod, one for each VM on Linux, and the service for all VMs on Windows.
//!
//! A connection carries one [`Request`] and one [`Reply`], each in one frame of the agent protocol. A keeper finishes a
//! request that it has begun, whether or not the server still lives.

pub mod client;
mod framing;
#[cfg(target_os = "linux")]
pub mod process;
mod protocol;
pub mod server;
#[cfg(test)]
mod tests;

#[cfg(windows)]
pub use protocol::ListedVm;
pub use protocol::{AgentInstall, Answer, Envelope, Reply, Request};
