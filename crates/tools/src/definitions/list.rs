use crate::parts::desktop::{Facts, Standing, faults, joined_causes};
use crate::prelude::*;
use deskglove_engine::Desktop;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::timeout;

/// A host that is down must not hold up the list.
const STATE_TIMEOUT: Duration = Duration::from_secs(10);

/// List the desktops. Every other tool takes one of their names as vm. A sandbox is private and yours to operate;
/// "local" is the user's own screen.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListDesktops {}

/// The desktops that this server knows.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListDesktopsOutput {
    pub vms: Vec<ListedDesktop>,
    pub run_id: OwnText,
    pub task_id: Option<OwnText>,
    /// Present if a cluster could not be asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListedDesktop {
    pub name: OwnText,
    pub id: OwnText,
    /// `running`, `off`, `saved`, `paused` or `unknown`.
    pub state: OwnText,
    #[serde(flatten)]
    pub standing: Option<Standing>,
    #[serde(flatten)]
    pub facts: Facts,
    /// Present if it stopped by itself, its state is unknown, or [something stored for it](desktops.md#damaged-state) is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

impl Definition for ListDesktops {
    type Output = ListDesktopsOutput;
    const NAME: &str = "vm_list";
    const TITLE: &str = "List desktops";
    const ACCESS: Access = Access::Looks;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl ServerTool for ListDesktops {
    async fn run(self, &ServerContext { caller, task, .. }: &ServerContext<'_>) -> Result<Self::Output> {
        let engine = caller.engine;
        engine.desktops.discover();
        let trouble = engine.desktops.find_pods(None).await;
        let describe = async |desktop: Arc<Desktop>| {
            // A cluster that has just failed is not waited for at length again.
            let has_just_failed = trouble.is_some() && desktop.machine.lease().is_some();
            let patience = if has_just_failed { STATE_TIMEOUT / 10 } else { STATE_TIMEOUT };
            let (standing, state) = tokio::join!(
                timeout(patience, Standing::of(&desktop, task)),
                timeout(patience, desktop.machine.state())
            );
            // Where the owner's record cannot be read, the standing is left out, and the cause says why.
            let (standing, owner_error) = match standing {
                Ok(Ok(standing)) => (Some(standing), None),
                Ok(Err(error)) => (None, Some(error)),
                Err(_) => (None, None),
            };
            let (power, cause) = match state {
                Ok(Ok(state)) => (Some(state.power), state.cause),
                Ok(Err(error)) => (None, Some(error.reason)),
                Err(_) => (None, None),
            };
            ListedDesktop {
                name: desktop.name().into(),
                id: desktop.name().to_lowercase().into(),
                state: power.map_or("unknown".into(), |power| power.to_string().into()),
                standing,
                facts: Facts::of(engine, &desktop),
                cause: joined_causes(cause, faults(&desktop, owner_error)),
            }
        };
        Ok(ListDesktopsOutput {
            vms: futures_util::future::join_all(engine.desktops.all().into_iter().map(describe)).await,
            run_id: engine.run_id.as_str().into(),
            task_id: (!task.id.is_empty()).then(|| task.id.as_str().into()),
            warning: trouble.map(|trouble| format!("desktops in pods may be missing: {}", trouble.reason)),
        })
    }
}
