use crate::prelude::*;

/// Unlock a VM's session with the password that the user has stored. It is typed once, and only at a lock screen.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Unlock {}

/// Whether there was anything to unlock.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct UnlockOutput {
    pub vm: OwnText,
    pub was_locked: bool,
    /// Always false.
    pub locked: bool,
}

impl Definition for Unlock {
    type Output = UnlockOutput;
    const NAME: &str = "vm_unlock";
    const TITLE: &str = "Unlock a VM";
    const ACCESS: Access = Access::Adds;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for Unlock {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let was_locked = context.desktop.unlock().await?;
        Ok(UnlockOutput { vm: context.desktop.name().into(), was_locked, locked: false })
    }
}
