//! A desktop whose agent is started by a command from the config, such as one that runs it over SSH.

use crate::driver::table::{Key, keys_of, value};
use crate::driver::{Driver, Host, Kind, Settings, Table};
use crate::toml_file::Problem;
use crate::{AgentSource, Capabilities, Duplication, Identity, Machine, Power, PowerControl, State, Stream};
use async_trait::async_trait;
use deskglove_model::Result;
use deskglove_model::health::Check;
use serde::Deserialize;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::process::Command;

pub static KIND: Kind = Kind {
    name: "command",
    noun: None,
    keys: keys_of::<Keys>,
    capabilities: Capabilities {
        agent: AgentSource::UserCommand,
        duplication: Duplication::Impossible,
        power: PowerControl::None,
        keeps_server_running: false,
    },
    has_built_in: false,
    can_be_created: false,
    driver: Ok(&CommandDriver),
};

#[derive(Deserialize)]
struct Keys {
    command: Key<Vec<String>>,
}

struct CommandDriver;

impl Driver for CommandDriver {
    fn read_config(&self, table: &Table) -> Result<Arc<dyn Settings>, Problem> {
        let mut words = value(table.read::<Keys>()?.command).unwrap_or_default().into_iter();
        let example = r#"a command, such as ["ssh", "lab", "deskglove", "agent", "--stdio"]"#;
        let program = words.next().filter(|program| !program.is_empty()).ok_or_else(|| table.lacks(example))?;
        Ok(Arc::new(CommandSettings { program, arguments: words.collect(), folder: table.folder.into() }))
    }
}

#[derive(Debug, Clone)]
struct CommandSettings {
    program: String,
    arguments: Vec<String>,
    /// The config's folder, in which the command runs.
    folder: PathBuf,
}

impl Settings for CommandSettings {
    fn open(&self, name: &str, _: Host) -> Arc<dyn Machine> {
        let words: Vec<_> = [&self.program].into_iter().chain(&self.arguments).collect();
        let identity = Identity { shared_as: Some(format!("command {words:?}")), ..KIND.identity(name) };
        Arc::new(CommandDesktop { identity, settings: self.clone() })
    }
}

struct CommandDesktop {
    identity: Identity,
    settings: CommandSettings,
}

#[async_trait]
impl Machine for CommandDesktop {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn state(&self) -> Result<State> {
        Ok(Power::Running.into())
    }

    async fn start(&self) -> Result<()> {
        Ok(())
    }

    async fn connect(&self) -> Result<Stream> {
        let CommandSettings { program, arguments, folder } = &self.settings;
        let is_path = program.contains(std::path::is_separator);
        let mut command = Command::new(if is_path { folder.join(program) } else { program.into() });
        command.args(arguments).current_dir(folder);
        Stream::of_child(command)
    }

    async fn diagnose(&self) -> Vec<Check> {
        Vec::new()
    }
}
