use crate::parts::checkpoint::CheckpointSetting;
use crate::prelude::*;
use deskglove_machines::checkpoints::{Change, CheckpointType};

/// Set what vm_checkpoint takes of a running VM. Standard: disk and memory. Production: the disk alone, which restores to off;
/// else as Standard, unless ProductionOnly.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetCheckpointType {
    pub checkpoint_type: CheckpointSetting,
}

/// The type as it was read back, and the one before.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SetCheckpointTypeOutput {
    pub vm: OwnText,
    pub checkpoint_type: CheckpointSetting,
    pub previous: CheckpointSetting,
}

impl Definition for SetCheckpointType {
    type Output = SetCheckpointTypeOutput;
    const NAME: &str = "vm_set_checkpoint_type";
    const TITLE: &str = "Set the checkpoint type";
    const ACCESS: Access = Access::Starts;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for SetCheckpointType {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let wanted = match self.checkpoint_type {
            CheckpointSetting::Standard => CheckpointType::Standard,
            CheckpointSetting::Production => CheckpointType::Production,
            CheckpointSetting::ProductionOnly => CheckpointType::ProductionOnly,
            CheckpointSetting::Disabled => CheckpointType::Disabled,
        };
        let previous = context.desktop.checkpoint_tree().await?.checkpoint_type.into();
        let checkpoint_type =
            context.desktop.machine.checkpoints(Change::SetType(wanted)).await?.checkpoint_type.into();
        Ok(SetCheckpointTypeOutput { vm: context.desktop.name().into(), checkpoint_type, previous })
    }
}
