use crate::parts::checkpoint::{CheckpointDetails, Lifetime, take};
use crate::prelude::*;
use deskglove_engine::checkpoints::check_label;

/// Record a state to come back to with vm_restore: a VM's disk and memory, or a sandbox's home folder. vm_end_turn deletes
/// it unless keep is true.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TakeCheckpoint {
    /// Default: the time.
    pub label: Option<OwnText>,
    #[serde(default)]
    pub keep: bool,
}

/// The new checkpoint.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TakeCheckpointOutput {
    #[serde(flatten)]
    pub checkpoint: CheckpointDetails,
    #[serde(flatten)]
    pub lifetime: Lifetime,
}

impl Definition for TakeCheckpoint {
    type Output = TakeCheckpointOutput;
    const NAME: &str = "vm_checkpoint";
    const TITLE: &str = "Take a checkpoint";
    const ACCESS: Access = Access::Adds;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;

    fn check(&self) -> Result<()> {
        self.label.as_deref().map_or(Ok(()), check_label)
    }
}

impl DesktopTool for TakeCheckpoint {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let label = self.label.unwrap_or_else(|| jiff::ZonedDateTime::now().strftime("%H%M%S").to_string().into());
        let taken = take(context, self.keep, &label).await?;
        Ok(TakeCheckpointOutput { checkpoint: (&taken).into(), lifetime: Lifetime::of(context, self.keep) })
    }
}
