use crate::parts::desktop::PowerOutput;
use crate::prelude::*;

/// Turn a desktop off at once. Its apps are killed, and unsaved work or a saved state is lost; its files stay.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TurnOff {}

impl Definition for TurnOff {
    type Output = PowerOutput;
    const NAME: &str = "vm_turn_off";
    const TITLE: &str = "Turn a desktop off";
    const ACCESS: Access = Access::TurnsOff;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for TurnOff {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        context.desktop.turn_off().await?;
        PowerOutput::read_back(context.desktop).await
    }
}
