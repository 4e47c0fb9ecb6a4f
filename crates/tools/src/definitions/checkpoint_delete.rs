use crate::parts::checkpoint::{CheckpointChoice, CheckpointName};
use crate::prelude::*;
use deskglove_engine::checkpoints::{Name, Type};
use deskglove_machines::checkpoints::Change;
use std::time::Instant;

/// Delete a checkpoint; its children move to its parent, and the present state stays. A manual one is deleted only by id.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct DeleteCheckpoint {
    #[serde(flatten)]
    pub choice: CheckpointChoice,
    /// With all that descend from it.
    #[serde(default)]
    pub subtree: bool,
}

/// The checkpoints that are gone.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeleteCheckpointOutput {
    pub deleted: Vec<CheckpointName>,
    /// Whether the present state came from one of them.
    pub merged_into_current: bool,
    pub elapsed_ms: u64,
}

impl Definition for DeleteCheckpoint {
    type Output = DeleteCheckpointOutput;
    const NAME: &str = "vm_checkpoint_delete";
    const TITLE: &str = "Delete a checkpoint";
    const ACCESS: Access = Access::Removes;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;

    fn check(&self) -> Result<()> {
        self.choice.check()
    }
}

impl DesktopTool for DeleteCheckpoint {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (began, tree) = (Instant::now(), context.desktop.checkpoint_tree().await?);
        let top = self.choice.find(&tree)?;
        if Name::of(top).lasting == Type::Manual && !self.choice.is_by_id() {
            return Err(Error::invalid("name", "selects a checkpoint that a person made, which is deleted only by id")
                .with_id(&top.id)
                .next("if the user wants it gone, repeat the call with id"));
        }
        let doomed = if self.subtree { tree.subtree(&top.id)? } else { vec![top] };
        let deletion =
            context.desktop.machine.checkpoints(Change::Delete { id: top.id.clone(), subtree: self.subtree }).await;
        let after = deletion.map_err(|error| error.or_dispatched(Dispatched::Unknown))?;
        Ok(DeleteCheckpointOutput {
            deleted: doomed
                .into_iter()
                .filter(|checkpoint| after.get(&checkpoint.id).is_err())
                .map(Into::into)
                .collect(),
            merged_into_current: after.current != tree.current,
            elapsed_ms: began.elapsed().as_millis() as u64,
        })
    }
}
