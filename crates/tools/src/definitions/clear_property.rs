use crate::parts::inspect::{EditOutput, NodeKey};
use crate::prelude::*;
use deskglove_model::live::Edit;

/// Take a node's own value of a clearable property away, so that its style's or the default one holds again.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ClearProperty {
    #[serde(flatten)]
    pub node: NodeKey,
    /// An id from vm_properties.
    #[schemars(length(max = 256))]
    pub property: String,
}

impl Definition for ClearProperty {
    type Output = EditOutput;
    const NAME: &str = "vm_clear_property";
    const TITLE: &str = "Clear a property";
    const ACCESS: Access = Access::Operates;
    const SET: Set = Set::Inspect;
    const REPLAY: Replay = Replay::Impossible;
}

impl DesktopTool for ClearProperty {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        self.node.edit(context, self.property, Edit::Clear).await
    }
}
