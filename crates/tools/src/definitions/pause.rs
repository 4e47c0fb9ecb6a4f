use crate::parts::desktop::PowerOutput;
use crate::prelude::*;
use deskglove_machines::hypervisor::Stop;

/// Freeze a running VM in memory until vm_start.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pause {}

impl Definition for Pause {
    type Output = PowerOutput;
    const NAME: &str = "vm_pause";
    const TITLE: &str = "Pause a VM";
    const ACCESS: Access = Access::Starts;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for Pause {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        context.desktop.suspend(Stop::Pause).await?;
        PowerOutput::read_back(context.desktop).await
    }
}
