use crate::prelude::*;

/// Turn off a desktop that vm_create made, and remove it with its files and checkpoints.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Delete {}

/// The desktop that is gone.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeleteOutput {
    pub vm: OwnText,
    pub deleted: bool,
}

impl Definition for Delete {
    type Output = DeleteOutput;
    const NAME: &str = "vm_delete";
    const TITLE: &str = "Delete a desktop";
    const ACCESS: Access = Access::TurnsOff;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for Delete {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let desktops = &context.caller.engine.desktops;
        desktops.catalog.delete(&*context.desktop.machine).await?;
        desktops.find_pods(Some(context.desktop.name())).await;
        Ok(DeleteOutput { vm: context.desktop.name().into(), deleted: true })
    }
}
