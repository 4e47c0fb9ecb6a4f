use crate::parts::checkpoint::{CheckpointChoice, CheckpointName, Lifetime, take};
use crate::parts::desktop::clock_warning;
use crate::prelude::*;
use deskglove_model::Power;
use serde_json::json;

/// Go back to a checkpoint. All since is lost unless save_current is true, and so are all observations. A sandbox's apps end.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Restore {
    #[serde(flatten)]
    pub choice: CheckpointChoice,
    /// First take a kept checkpoint.
    #[serde(default)]
    pub save_current: bool,
}

/// The desktop after the restore.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RestoreOutput {
    pub vm: OwnText,
    pub restored: CheckpointName,
    pub state: Power,
    /// The checkpoint that `save_current` took.
    pub saved_current: Option<CheckpointName>,
    pub next: OwnText,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(flatten)]
    pub lifetime: Lifetime,
}

impl Definition for Restore {
    type Output = RestoreOutput;
    const NAME: &str = "vm_restore";
    const TITLE: &str = "Restore a checkpoint";
    const ACCESS: Access = Access::Removes;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;

    fn check(&self) -> Result<()> {
        self.choice.check()
    }
}

impl DesktopTool for Restore {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (desktop, tree) = (context.desktop, context.desktop.checkpoint_tree().await?);
        let wanted = self.choice.find(&tree)?;
        let saved = if self.save_current { Some(take(context, true, "before-restore").await?) } else { None };
        let saved_current = saved.as_ref().map(CheckpointName::from);
        desktop.restore(&wanted.id).await.map_err(|error| error.with_saved_current(json!(saved_current)))?;
        let power = async || {
            let state = desktop.machine.state().await;
            state.map(|state| state.power).map_err(|error| error.with_dispatched(Dispatched::Yes))
        };
        let (state, warning, next) = match desktop.status().await {
            Ok(status) if desktop.machine.as_vm().is_some() => {
                (Power::Running, clock_warning(&status), "call vm_windows, then vm_observe")
            }
            Ok(_) => (Power::Running, None, "call vm_launch to open its apps again"),
            Err(error) if error.code == Code::VmNotRunning => (power().await?, None, "call vm_start"),
            Err(error) if error.code == Code::AgentOutdated => {
                (Power::Running, Some(error.reason), "call vm_update_agent")
            }
            Err(error) => (power().await?, Some(error.reason), "call vm_observe, or vm_start to wait for the desktop"),
        };
        Ok(RestoreOutput {
            vm: desktop.name().into(),
            restored: wanted.into(),
            state,
            saved_current,
            next: next.into(),
            warning,
            lifetime: Lifetime::of(context, self.save_current),
        })
    }
}
