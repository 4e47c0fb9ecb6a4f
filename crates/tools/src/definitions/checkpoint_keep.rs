use crate::parts::checkpoint::{CheckpointChoice, CheckpointName, Lifetime};
use crate::prelude::*;
use deskglove_engine::checkpoints::{self, Name, Type, check_label};
use deskglove_machines::checkpoints::Change;
use deskglove_model::text::quoted;

/// Make a temporary checkpoint outlast vm_end_turn.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct KeepCheckpoint {
    #[serde(flatten)]
    pub choice: CheckpointChoice,
    /// A new label.
    pub label: Option<OwnText>,
}

/// The checkpoint under its new name.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct KeepCheckpointOutput {
    #[serde(flatten)]
    pub checkpoint: CheckpointName,
    #[serde(flatten)]
    pub lifetime: Lifetime,
}

impl Definition for KeepCheckpoint {
    type Output = KeepCheckpointOutput;
    const NAME: &str = "vm_checkpoint_keep";
    const TITLE: &str = "Keep a checkpoint";
    const ACCESS: Access = Access::Starts;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;

    fn check(&self) -> Result<()> {
        self.choice.check().and(self.label.as_deref().map_or(Ok(()), check_label))
    }
}

impl DesktopTool for KeepCheckpoint {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let tree = context.desktop.checkpoint_tree().await?;
        let checkpoint = self.choice.find(&tree)?;
        let Name { lasting: Type::Temp, run_id: Some(run_id), label: Some(label) } = Name::of(checkpoint) else {
            return Err(Error::invalid(
                if self.choice.is_by_id() { "id" } else { "name" },
                format_args!("selects {}, which is not temporary", quoted(&checkpoint.name)),
            )
            .next("nothing is needed: it stays"));
        };
        let name = checkpoints::name(run_id, true, self.label.as_deref().unwrap_or(label));
        let after = context.desktop.machine.checkpoints(Change::Rename { id: checkpoint.id.clone(), name }).await?;
        Ok(KeepCheckpointOutput {
            checkpoint: after.get(&checkpoint.id)?.into(),
            lifetime: Lifetime::of(context, true),
        })
    }
}
