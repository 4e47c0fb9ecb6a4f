//! The desktop that the user is working on. Each connection starts this program as an agent there.

use crate::driver::{Driver, Host, Kind, Settings, Table};
use crate::toml_file::Problem;
use crate::{
    AgentSource, Capabilities, Duplication, Identity, Machine, Power, PowerControl, State, Stream, own_program,
};
use async_trait::async_trait;
use deskglove_model::Result;
use deskglove_model::health::Check;
use std::sync::Arc;
use tokio::process::Command;

pub static KIND: Kind = Kind {
    name: "local",
    noun: None,
    keys: || &[],
    capabilities: Capabilities {
        agent: AgentSource::OwnProgram,
        duplication: Duplication::Impossible,
        power: PowerControl::None,
        keeps_server_running: false,
    },
    has_built_in: true,
    can_be_created: false,
    driver: Ok(&LocalDriver),
};

/// X11's display is preferred, since a server in a Wayland session may have been told only that one.
fn display_name() -> Option<String> {
    ["DISPLAY", "WAYLAND_DISPLAY"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|display| !display.is_empty()))
}

struct LocalDriver;

impl Driver for LocalDriver {
    fn read_config(&self, _: &Table) -> Result<Arc<dyn Settings>, Problem> {
        Ok(Arc::new(LocalSettings))
    }

    fn built_in(&self, host: Host) -> Option<Arc<dyn Machine>> {
        (cfg!(windows) || display_name().is_some()).then(|| LocalSettings.open(KIND.name, host))
    }
}

#[derive(Debug)]
struct LocalSettings;

impl Settings for LocalSettings {
    fn open(&self, name: &str, _: Host) -> Arc<dyn Machine> {
        let display = display_name().filter(|_| !cfg!(windows)).unwrap_or_default();
        let shared_as = Some(format!("local {}", display.trim_end_matches(".0")));
        Arc::new(Local(Identity { is_users_own: true, shared_as, ..KIND.identity(name) }))
    }
}

struct Local(Identity);

#[async_trait]
impl Machine for Local {
    fn identity(&self) -> &Identity {
        &self.0
    }

    async fn state(&self) -> Result<State> {
        Ok(Power::Running.into())
    }

    async fn start(&self) -> Result<()> {
        Ok(())
    }

    async fn connect(&self) -> Result<Stream> {
        let mut command = Command::new(own_program()?);
        command.args(["agent", "--stdio"]);
        Stream::of_child(command)
    }

    async fn diagnose(&self) -> Vec<Check> {
        Vec::new()
    }
}
