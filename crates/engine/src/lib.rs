//! What spans calls: desktops and their agent connections, tasks, ownership, journals, transfers and secrets.
//! It knows neither MCP, nor a platform, nor a kind of machine.

mod blocking;
pub mod checkpoints;
pub mod console;
mod console_devices;
#[cfg(test)]
mod console_tests;
mod desktop;
mod desktops;
mod engine;
pub mod feed;
mod guest_agent;
mod host_dirs;
pub mod journal;
mod mirror_plan;
pub mod observations;
mod outcome;
pub mod ownership;
mod power;
mod reconfiguring;
pub mod replays;
mod secrets;
mod sight;
mod spool;
pub mod tasks;
pub mod transfer;
pub mod viewer;

pub use blocking::blocking;
pub use desktop::Desktop;
pub use desktops::Desktops;
pub use engine::{Ending, Engine};
pub use host_dirs::HostDirs;
pub use outcome::Outcome;
pub use reconfiguring::Reconfigured;
pub use secrets::{Edges, Purpose, REDACTED, Secrets, quoted_spans};
