use crate::parts::inspect::{EditOutput, NodeKey};
use crate::prelude::*;
use deskglove_model::live::Edit;

/// Set a property of a node in the running app, or run one that is a command, and read it back.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetProperty {
    #[serde(flatten)]
    pub node: NodeKey,
    /// An id from vm_properties.
    #[schemars(length(max = 256))]
    pub property: String,
    /// Text, a number, true or false, or a choice. None for a command, or to make a nullable property null.
    #[schemars(length(max = 100_000))]
    pub value: Option<SecretText>,
}

impl Definition for SetProperty {
    type Output = EditOutput;
    const NAME: &str = "vm_set_property";
    const TITLE: &str = "Set a property";
    const ACCESS: Access = Access::Operates;
    const SET: Set = Set::Inspect;
    const REPLAY: Replay = Replay::Impossible;

    /// A value that was refused may have been meant for a password control.
    fn exposure(call: &CallRecord) -> Exposure {
        if call.is_error { Exposure::Unknown } else { Exposure::Shown }
    }
}

impl DesktopTool for SetProperty {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        self.node.edit(context, self.property, Edit::Set(self.value.map(|value| value.0))).await
    }
}
