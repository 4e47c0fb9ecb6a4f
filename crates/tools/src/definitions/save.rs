use crate::parts::desktop::PowerOutput;
use crate::prelude::*;
use deskglove_machines::hypervisor::Stop;

/// Write a VM's memory to disk and stop it. vm_start goes on from there, and vm_create copies it quickly.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Save {}

impl Definition for Save {
    type Output = PowerOutput;
    const NAME: &str = "vm_save";
    const TITLE: &str = "Save a VM";
    const ACCESS: Access = Access::Starts;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for Save {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        context.desktop.suspend(Stop::Save).await?;
        PowerOutput::read_back(context.desktop).await
    }
}
