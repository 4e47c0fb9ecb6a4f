use crate::parts::desktop::AgentOutput;
use crate::prelude::*;

/// Replace a VM's or a sandbox's agent with this server's version. Apps stay; jobs are forgotten.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct UpdateAgent {}

impl Definition for UpdateAgent {
    type Output = AgentOutput;
    const NAME: &str = "vm_update_agent";
    const TITLE: &str = "Update the agent";
    const ACCESS: Access = Access::Removes;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for UpdateAgent {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let agent = context.desktop.update_agent(context.caller.progress).await?.into();
        Ok(AgentOutput { vm: context.desktop.name().into(), agent })
    }
}
