//! What spans calls: desktops and their agent connections, tasks and their observations, and secrets.
//! It knows neither MCP, nor a platform, nor a kind of machine.

mod desktop;
pub mod observations;
mod secrets;

pub use desktop::Desktop;
pub use secrets::Secrets;

use deskglove_machines::Machine;
use deskglove_model::text::{did_you_mean, quoted};
use deskglove_model::{Code, Error, Result};
use observations::Observations;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use std::collections::HashMap;
use std::sync::Arc;

pub struct Engine {
    /// Names this server process in results and errors.
    pub run_id: String,
    pub desktops: Vec<Desktop>,
    pub secrets: Secrets,
    allow_input: bool,
}

/// One piece of work. Everything that a caller accumulates belongs to a task, and ends with it.
#[derive(Default)]
pub struct Task {
    /// By desktop name.
    observations: Mutex<HashMap<String, Observations>>,
}

impl Task {
    pub fn observations(&self, desktop: &Desktop) -> MappedMutexGuard<'_, Observations> {
        MutexGuard::map(self.observations.lock(), |all| all.entry(desktop.name().to_owned()).or_default())
    }
}

impl Engine {
    pub fn new(machines: Vec<Arc<dyn Machine>>, allow_input: bool) -> Self {
        let run_id = format!("run-{}-{:04x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M"), fastrand::u16(..));
        Self {
            run_id,
            desktops: machines.into_iter().map(Desktop::new).collect(),
            secrets: Secrets::default(),
            allow_input,
        }
    }

    pub fn desktop(&self, name: Option<&str>) -> Result<&Desktop> {
        let names: Vec<_> = self.desktops.iter().map(Desktop::name).collect();
        let problem = match name.map(str::trim).filter(|name| !name.is_empty()) {
            None => "is required: there is no default VM".to_owned(),
            Some(name) => {
                match self.desktops.iter().find(|desktop| desktop.name().to_lowercase() == name.to_lowercase()) {
                    Some(desktop) => return Ok(desktop),
                    None => format!("{} does not exist{}", quoted(name), did_you_mean(name, names.iter().copied())),
                }
            }
        };
        Err(Error::invalid("vm", problem)
            .next(format!("pass one of these as vm: {}", names.join(", ")))
            .with("vms", names))
    }

    pub fn may_operate(&self, desktop: &Desktop) -> bool {
        self.allow_input || !desktop.identity().is_users_own
    }

    /// Guards everything beyond reading the user interface.
    pub fn check_may_operate(&self, desktop: &Desktop) -> Result<()> {
        if self.may_operate(desktop) {
            return Ok(());
        }
        Err(Error::new(
            Code::NotAllowed,
            format!("{} is the user's own desktop, and this server may only look at it", quoted(desktop.name())),
        )
        .next("ask the user to start the server with --allow-input, or call vm_list and work in a sandbox"))
    }
}
