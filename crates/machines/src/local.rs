//! The desktop that the server runs on. Its agent is a child process, so a stuck one can be replaced.

use crate::{Identity, Machine, Power, State, Stream, own_program};
use async_trait::async_trait;
use deskglove_model::error::IoContext;
use deskglove_model::health::Check;
use deskglove_model::{Code, Error, Result};
use std::process::Stdio;

pub struct Local(Identity);

pub fn has_display() -> bool {
    cfg!(target_os = "linux") && std::env::var_os("DISPLAY").is_some_and(|display| !display.is_empty())
}

impl Local {
    pub fn new(name: &str) -> Self {
        Self(Identity { name: name.into(), kind: "local", is_users_own: true, facts: Default::default() })
    }
}

#[async_trait]
impl Machine for Local {
    fn identity(&self) -> &Identity {
        &self.0
    }

    async fn state(&self) -> Result<State> {
        Ok(State { power: Power::Running, cause: None })
    }

    async fn start(&self) -> Result<()> {
        Ok(())
    }

    async fn turn_off(&self) -> Result<()> {
        Err(Error::new(Code::Unsupported, "the user's own desktop cannot be turned off; a sandbox can")
            .next("call vm_list"))
    }

    async fn connect(&self) -> Result<Stream> {
        let mut command = tokio::process::Command::new(own_program()?);
        // The agent ends with its input, once it has released any key that it holds.
        command.args(["agent", "--stdio"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        // Or a Ctrl+C meant for the server would kill it with a key down.
        #[cfg(unix)]
        command.process_group(0);
        let mut agent = command.spawn().doing("cannot start the agent")?;
        let (reader, writer) =
            agent.stdout.take().zip(agent.stdin.take()).ok_or_else(|| Error::failed("the agent has no pipes"))?;
        Ok(Stream { reader: Box::new(reader), writer: Box::new(writer) })
    }

    async fn diagnose(&self) -> Vec<Check> {
        Vec::new()
    }
}
