use crate::parts::desktop::AgentOutput;
use crate::prelude::*;
use deskglove_machines::hypervisor::GuestSystem;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GuestOs {
    Linux,
    Windows,
}

/// Install the agent in a running VM. This types a command on the console, so first give the keyboard to a shell that can
/// sudo, or to an administrator's PowerShell. An agent that answers is updated instead.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct InstallAgent {
    /// Default: the host's.
    pub os: Option<GuestOs>,
}

impl Definition for InstallAgent {
    type Output = AgentOutput;
    const NAME: &str = "vm_install_agent";
    const TITLE: &str = "Install the agent";
    const ACCESS: Access = Access::Alters;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for InstallAgent {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let system = match self.os {
            Some(GuestOs::Linux) => GuestSystem::Linux,
            Some(GuestOs::Windows) => GuestSystem::Windows,
            None => GuestSystem::OWN,
        };
        let agent = context.desktop.install_agent(system, context.caller.progress).await?.into();
        Ok(AgentOutput { vm: context.desktop.name().into(), agent })
    }
}
