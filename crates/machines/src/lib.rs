//! The kinds of desktop. Each offers a [`Machine`]: power, checkpoints, a console, and a byte stream to the agent inside.
//! Nothing here knows controls or tools.
//!
//! [`catalog`] finds and creates the desktops that [`config`] and the state folder describe. It knows a kind only
//! through the traits in [`driver`], and [`kinds`] has one folder for each kind.

pub mod catalog;
pub mod checkpoints;
pub mod config;
#[cfg(target_os = "linux")]
mod created;
pub mod driver;
mod duplex;
#[cfg(target_os = "linux")]
mod folder;
pub mod grants;
pub mod hypervisor;
#[cfg(target_os = "linux")]
pub mod image;
mod keeper;
pub mod kinds;
pub mod lease;
pub mod link;
mod machine;
mod own_program;
pub mod password;
pub mod paths;
mod piped;
#[cfg(target_os = "linux")]
mod programs;
mod settings;
mod state;
pub mod stored;
pub mod toml_file;
#[cfg(target_os = "linux")]
pub mod transient;
mod vm;

pub use deskglove_model::Power;
pub use machine::{
    AgentSource, Capabilities, Console, Duplication, Identity, Machine, PowerControl, Stream, VirtualMachine,
};
use own_program::own_program;
pub use state::State;
