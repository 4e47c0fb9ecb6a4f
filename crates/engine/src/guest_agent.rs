//! Putting the agent into a VM or a sandbox. Success is an answer that only the new agent can give.

use crate::power::POLL;
use crate::{Desktop, blocking};
use deskglove_machines::VirtualMachine;
use deskglove_machines::hypervisor::GuestSystem;
use deskglove_machines::link::Progress;
use deskglove_model::error::IoContext;
use deskglove_model::protocol::AgentInfo;
use deskglove_model::protocol::frame::MAX_FRAME_BYTES;
use deskglove_model::protocol::port::ReplaceAgent;
use deskglove_model::protocol::system::Fingerprint;
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use std::time::{Duration, Instant};

const SEND_TIMEOUT: Duration = Duration::from_secs(300);
/// An agent starts again when the user is signed in, and so loses a program that is on its way.
const SEND_ATTEMPTS: usize = 3;
const RETURN_TIMEOUT: Duration = Duration::from_secs(120);

fn new_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

async fn read_program(vm: &dyn VirtualMachine, system: GuestSystem) -> Result<Vec<u8>> {
    let path = vm.agent_program(system)?;
    blocking(move |_| {
        deskglove_files::read_up_to(deskglove_files::open_regular(&path)?, MAX_FRAME_BYTES)
            .doing("cannot read the agent")
    })
    .await
}

impl Desktop {
    /// Whether the desktop's agent is the same build as this program.
    pub async fn has_own_agent(&self, progress: &Progress) -> Result<bool> {
        let (theirs, _) = self.call(Fingerprint, &[], RETURN_TIMEOUT, progress).await?;
        Ok(theirs == blocking(|_| deskglove_files::own_hash()).await?)
    }

    async fn hand_over(&self, progress: &Progress) -> Result<AgentInfo> {
        self.check_running().await?;
        // The apps stay, so what other tasks have seen and begun still holds.
        let replaced = self.machine.replace_agent().await;
        self.disconnect().await;
        replaced?;
        match self.has_own_agent(progress).await {
            Ok(true) => self.agent().await,
            Ok(false) => Err(Error::failed("the new agent ends as it starts, so the sandbox runs its first one")),
            Err(error) => Err(error),
        }
        .map_err(|error| error.or_dispatched(Dispatched::Yes))
    }

    pub async fn update_agent(&self, progress: &Progress) -> Result<AgentInfo> {
        let Some(vm) = self.machine.as_vm() else { return self.hand_over(progress).await };
        let system = if self.agent().await?.os == "windows" { GuestSystem::Windows } else { GuestSystem::Linux };
        let (installation, program) = (new_id(), read_program(vm, system).await?);
        for _ in 0..SEND_ATTEMPTS {
            let (link, request) = (self.link().await?, ReplaceAgent { installation: installation.clone() });
            // The agent may restart before its reply is out, so a lost connection is no failure yet.
            if let Err(error) = link.call::<ReplaceAgent>(request.into(), &program, SEND_TIMEOUT, progress).await
                && (error.code != Code::AgentRequired || error.details.dispatched.is_none())
            {
                return Err(error);
            }
            let has_lost_it =
                |agent: &AgentInfo| agent.pid != link.agent.pid && agent.installation == link.agent.installation;
            let agent = self.invalidating(self.await_installation(&installation, has_lost_it)).await?;
            if !has_lost_it(&agent) {
                return Ok(agent);
            }
        }
        Err(Error::failed(format!(
            "the old agent stays, since it ended {SEND_ATTEMPTS} times while it received the new one"
        ))
        .next(Advice::CheckConsoleForLowMemory)
        .or_dispatched(Dispatched::Yes))
    }

    pub async fn install_agent(&self, system: GuestSystem, progress: &Progress) -> Result<AgentInfo> {
        let vm = self.vm("have an agent installed from here")?;
        match self.link().await {
            Ok(_) => self.update_agent(progress).await,
            Err(error) if error.code == Code::AgentRequired => {
                let (installation, program) = (new_id(), read_program(vm, system).await?);
                self.invalidating(vm.deliver_agent(system, &installation, &program)).await?;
                self.await_installation(&installation, |_| false).await
            }
            Err(error) => Err(error),
        }
    }

    /// Returns the agent of that installation. If `is_hopeless` says that waiting cannot help, it returns the one that answered.
    async fn await_installation(&self, id: &str, is_hopeless: impl Fn(&AgentInfo) -> bool) -> Result<AgentInfo> {
        let began = Instant::now();
        while began.elapsed() < RETURN_TIMEOUT {
            tokio::time::sleep(POLL).await;
            match self.link().await {
                Ok(link) if link.agent.installation.as_deref() == Some(id) => {
                    let outdated = |error: Error| {
                        error
                            .next("ask the user for an `agent` of this server's version")
                            .or_dispatched(Dispatched::Yes)
                    };
                    return link.check_generation().map(|()| link.agent.clone()).map_err(outdated);
                }
                Ok(link) if is_hopeless(&link.agent) => return Ok(link.agent.clone()),
                Err(error) if error.code != Code::AgentRequired => return Err(error.or_dispatched(Dispatched::Yes)),
                _ => self.disconnect().await,
            }
        }
        Err(Error::new(
            Code::AgentRequired,
            format!("the new agent was sent, and has not answered within {RETURN_TIMEOUT:?}"),
        )
        .next(Advice::CheckConsole)
        .or_dispatched(Dispatched::Unknown))
    }
}
