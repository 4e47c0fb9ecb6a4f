use crate::parts::desktop::PowerOutput;
use crate::prelude::*;
use std::time::Duration;

/// Ask a VM to shut down, and wait. It is never forced: save or close programs first, or use vm_save.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShutDown {
    /// The guest may still shut down later.
    #[serde(default = "default_of::<120_000>")]
    #[schemars(range(max = 1_800_000))]
    pub timeout_ms: u64,
}

impl Definition for ShutDown {
    type Output = PowerOutput;
    const NAME: &str = "vm_shutdown";
    const TITLE: &str = "Shut a VM down";
    const ACCESS: Access = Access::TurnsOff;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for ShutDown {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        context.desktop.shut_down(Duration::from_millis(self.timeout_ms)).await?;
        PowerOutput::read_back(context.desktop).await
    }
}
