//! A server's way to the keeper of a VM on Linux, which the server starts if none runs.

use super::machine::{REPLY_TIMEOUT, Transport};
use crate::driver::Kind;
use crate::folder::{self, AGENT_SOCKET, Folder, KEEPER_SOCKET};
use crate::keeper::client::Client;
use crate::keeper::process::{START_TIMEOUT, Starter};
use crate::keeper::{Answer, Envelope, Request};
use crate::settings::TaggedSettings;
use crate::{Identity, Stream, programs};
use async_trait::async_trait;
use deskglove_model::error::Cause;
use deskglove_model::health::Check;
use deskglove_model::{Code, Error, Result};
use serde::Serialize;
use std::path::PathBuf;
use std::time::Duration;
use tokio::net::UnixStream;

const CLIENT: Client = Client { peer: "the VM's keeper process", timeout: REPLY_TIMEOUT };

pub struct OnDemand<S> {
    /// The keeper has this kind's driver open the hypervisor with `settings`.
    pub kind: &'static Kind,
    pub settings: S,
    pub folder: PathBuf,
    /// Checks what the hypervisor needs of the host. The VM starts only if no check fails.
    pub requirements: fn(&S) -> Vec<Check>,
}

impl<S> OnDemand<S> {
    async fn reach_keeper(&self, vm: &Identity) -> Result<UnixStream> {
        let mut starter = Starter::begin();
        while !starter.is_overdue() {
            if let Ok(mut stream) = Folder::connect(&self.folder, KEEPER_SOCKET).await
                && let Ok(true) = (Client { timeout: START_TIMEOUT, ..CLIENT }).await_greeting(&mut stream).await
            {
                return Ok(stream);
            }
            if starter.needs_another() {
                Folder::provide(&self.folder, vm)?;
                starter.spawn(CLIENT.peer, "vm-keeper", &self.folder, |_| {})?;
            }
            tokio::time::sleep(Duration::from_millis(3)).await;
        }
        let reason = format!("{} does not answer in {}", CLIENT.peer, self.folder.display());
        Err(Error::failed(reason).because(Cause::Timeout))
    }
}

#[async_trait]
impl<S: Serialize + Send + Sync + 'static> Transport for OnDemand<S> {
    async fn send(&self, vm: &Identity, request: Request, payload: &[u8]) -> Result<Answer> {
        if matches!(request, Request::Start) {
            programs::require(self.host_checks().await, "the VM cannot start")?;
        }
        let envelope = Envelope::new(Some(TaggedSettings::new(self.kind.name, &self.settings)?), request);
        CLIENT.exchange(&mut self.reach_keeper(vm).await?, &envelope, payload).await?
    }

    async fn connect_to_agent(&self, vm: &Identity) -> Result<Stream> {
        self.send(vm, Request::OpenPort, &[]).await?;
        let unreachable = |error| Error::new(Code::AgentRequired, format!("the VM's port cannot be reached: {error}"));
        Ok(Stream::new(Folder::connect(&self.folder, AGENT_SOCKET).await.map_err(unreachable)?.into_split()))
    }

    async fn host_checks(&self) -> Vec<Check> {
        (self.requirements)(&self.settings)
    }

    fn faults(&self, vm: &Identity) -> Vec<Check> {
        folder::faults(&self.folder, vm)
    }
}
