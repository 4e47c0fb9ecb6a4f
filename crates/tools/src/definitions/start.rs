use super::status::ConsoleScreen;
use crate::parts::desktop::{Agent, Facts, Screens, clock_warning};
use crate::prelude::*;
use deskglove_model::Power;
use deskglove_model::protocol::system::{DesktopStatus, Session};
use std::time::Duration;

/// Start or resume a desktop and wait until it is usable; a locked VM is unlocked as by vm_unlock. Also recovers a sandbox
/// whose agent or display died. One that runs is left as it is.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Start {
    /// For a VM; it runs on afterwards.
    #[serde(default = "default_of::<300_000>")]
    #[schemars(range(max = 1_800_000))]
    pub timeout_ms: u64,
}

/// The desktop as it runs now.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StartOutput {
    pub vm: OwnText,
    pub state: Power,
    pub previous_state: Power,
    /// A [`vnc` desktop](desktops.md#a-vnc-server) has no agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Agent>,
    #[serde(flatten)]
    pub screens: Option<Screens>,
    #[serde(flatten)]
    pub console: Option<ConsoleScreen>,
    #[serde(flatten)]
    pub facts: Facts,
    /// Present if it has no display, its windows cannot be operated, or its clock is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

impl Definition for Start {
    type Output = StartOutput;
    const NAME: &str = "vm_start";
    const TITLE: &str = "Start a desktop";
    const ACCESS: Access = Access::Starts;
    const RETURNS_DESKTOP_TEXT: bool = false;
    const REPLAY: Replay = Replay::Never;
}

impl DesktopTool for Start {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let &Context { caller, desktop, .. } = context;
        let previous = desktop.machine.state().await?.power;
        if desktop.is_only_a_console() {
            desktop.machine.start().await?;
            return Ok(StartOutput {
                vm: desktop.name().into(),
                state: Power::Running,
                previous_state: previous,
                agent: None,
                screens: None,
                console: ConsoleScreen::of(desktop).await?,
                facts: Facts::of(caller.engine, desktop),
                warning: None,
                next: Some("call vm_observe to see its screen".into()),
            });
        }
        let mut status = desktop.start(Duration::from_millis(self.timeout_ms), caller.progress).await?;
        if let (DesktopStatus::Ready { session: Session { locked: true, .. }, .. }, Some(_)) =
            (&status, desktop.machine.as_vm())
        {
            desktop.unlock().await.map_err(|error| error.with_state(Power::Running))?;
            status = desktop.status().await?;
        }
        let wrong_clock = clock_warning(&status).filter(|_| matches!(previous, Power::Saved | Power::Paused));
        let (screens, no_display) = Screens::of(status);
        let session = screens.as_ref().map(|screens| screens.session).unwrap_or_default();
        let obstacle = session.obstacle().map(|obstacle| format!("its windows cannot be operated now: {obstacle}"));
        let next = match previous {
            Power::Off => Some("call vm_launch to open an app".into()),
            _ if session.switched_away => {
                Some("call vm_key without a target, with the desktop's keys; they are often ctrl+alt+f7".into())
            }
            _ => None,
        };
        Ok(StartOutput {
            vm: desktop.name().into(),
            state: Power::Running,
            previous_state: previous,
            agent: Some(desktop.agent().await?.into()),
            screens,
            console: None,
            facts: Facts::of(caller.engine, desktop),
            warning: no_display.or(obstacle).or(wrong_clock),
            next,
        })
    }
}
