//! The server inside a desktop. It checks, acts and reads back in one request.
//!
//! Its rules are written once, above the platform's traits. It is given its desktop, so it knows neither which
//! platform nor which machine it runs on.

mod act;
mod agent;
mod arrange;
mod check_log;
mod checks;
mod console;
mod context;
mod dispatch;
mod effect;
mod frames;
mod input_method;
mod inspect;
mod installation;
mod launch;
mod look;
#[cfg(test)]
mod memory_desktop;
mod observe;
mod pages;
mod password_watch;
mod picture;
mod read;
mod search;
mod secrets;
mod server;
mod sight;
mod sources;
mod status;
mod system;
#[cfg(test)]
mod tests;
mod viewer;
mod wait;
mod witness;

pub use console::ConsoleAgent;
pub use deskglove_platform::Options;
pub use deskglove_providers::chromium::bridge;
pub use dispatch::Server;
pub use installation::install;
pub use system::web_client;

use agent::{Agent, InputState};
use context::{RequestContext, WithImage, not_dispatched};

impl Server {
    /// A server for the desktop that this process runs on.
    pub fn new(options: Options) -> Self {
        Self::with_desktop(move || deskglove_platform::open(options), deskglove_platform::processes())
    }

    /// The same for the agent that is installed in a VM.
    pub fn for_a_vm(options: Options) -> deskglove_model::Result<Self> {
        Self::new(options).installed_in_a_vm()
    }
}
