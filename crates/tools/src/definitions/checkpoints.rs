use crate::parts::checkpoint::{CheckpointDetails, CheckpointSetting, Lasting, Lifetime};
use crate::prelude::*;
use deskglove_machines::checkpoints::Checkpoint;

/// A desktop's checkpoints, oldest first, each with its parent. current marks the one that the present state comes from.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListCheckpoints {}

/// The tree of checkpoints.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListCheckpointsOutput {
    pub vm: OwnText,
    pub checkpoint_type: CheckpointSetting,
    /// The id of the checkpoint that the present state comes from.
    pub current_parent: Option<OwnText>,
    pub checkpoints: Vec<ListedCheckpoint>,
    #[serde(flatten)]
    pub lifetime: Lifetime,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListedCheckpoint {
    #[serde(flatten)]
    pub checkpoint: CheckpointDetails,
    pub current: bool,
    /// The ids of its children.
    pub children: Vec<OwnText>,
}

impl Definition for ListCheckpoints {
    type Output = ListCheckpointsOutput;
    const NAME: &str = "vm_checkpoints";
    const TITLE: &str = "List checkpoints";
    const ACCESS: Access = Access::Looks;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for ListCheckpoints {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let tree = context.desktop.checkpoint_tree().await?;
        let describe = |checkpoint: &Checkpoint| ListedCheckpoint {
            checkpoint: checkpoint.into(),
            current: tree.current.as_ref() == Some(&checkpoint.id),
            children: tree.children(&checkpoint.id).map(|child| child.id.as_str().into()).collect(),
        };
        let checkpoints: Vec<_> = tree.checkpoints.iter().map(describe).collect();
        let has_a_kept_one = checkpoints.iter().any(|listed| listed.checkpoint.brief.lasting != Lasting::Temp);
        Ok(ListCheckpointsOutput {
            vm: context.desktop.name().into(),
            checkpoint_type: tree.checkpoint_type.into(),
            current_parent: tree.current.map(OwnText),
            checkpoints,
            lifetime: Lifetime::of(context, has_a_kept_one),
        })
    }
}
