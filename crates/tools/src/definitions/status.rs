use crate::failure::next_for;
use crate::parts::desktop::{Agent, Facts, Screens, Standing, joined_causes};
use crate::prelude::*;
use deskglove_engine::Desktop;
use deskglove_model::{Power, Rect};

/// A desktop's power state, owner, agent, session and screen size.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Status {}

/// The desktop as it is now.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StatusOutput {
    pub vm: OwnText,
    pub state: Power,
    #[serde(flatten)]
    pub standing: Standing,
    /// An agent that does not answer is `offline`. A [`vnc` desktop](desktops.md#a-vnc-server) has `none`.
    pub agent: AgentState,
    #[serde(flatten)]
    pub screens: Option<Screens>,
    #[serde(flatten)]
    pub console: Option<ConsoleScreen>,
    #[serde(flatten)]
    pub facts: Facts,
    /// What is wrong with [something stored for it](desktops.md#damaged-state).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Present if it has no display.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
    /// Why the agent or the VNC server does not answer, or cannot be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    Offline,
    None,
    #[serde(untagged)]
    Known(Agent),
}

/// The display of a desktop that is only a console. Nothing is known of its session.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConsoleScreen {
    /// Present if the desktop is only a console, and says why.
    pub console: String,
    pub screen: Rect,
}

impl ConsoleScreen {
    /// Takes a screenshot, since only that shows the console to work.
    pub(crate) async fn of(desktop: &Desktop) -> Result<Option<Self>> {
        let (Some(devices), Some(console)) = (desktop.machine.as_console(), desktop.console_if_needed().await) else {
            return Ok(None);
        };
        Ok(Some(Self { console: console.because, screen: devices.screenshot().await?.rect() }))
    }
}

impl Definition for Status {
    type Output = StatusOutput;
    const NAME: &str = "vm_status";
    const TITLE: &str = "Desktop status";
    const ACCESS: Access = Access::Looks;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for Status {
    async fn run(self, &Context { caller, desktop, task, .. }: &Context<'_>) -> Result<Self::Output> {
        let state = desktop.machine.state().await?;
        let mut output = StatusOutput {
            vm: desktop.name().into(),
            state: state.power,
            standing: Standing::of(desktop, task).await?,
            agent: AgentState::Offline,
            screens: None,
            console: None,
            facts: Facts::of(caller.engine, desktop).with(&state.grants),
            cause: joined_causes(None, desktop.machine.faults()),
            warning: None,
            next: None,
            reason: None,
        };
        if desktop.is_only_a_console() {
            output.agent = AgentState::None;
            match ConsoleScreen::of(desktop).await {
                Ok(console) => output.console = console,
                Err(error) => (output.next, output.reason) = (Some(next_for(&error).into()), Some(error.reason)),
            }
            return Ok(output);
        }
        match desktop.status().await {
            Ok(status) => {
                output.agent = AgentState::Known(desktop.agent().await?.into());
                (output.screens, output.warning) = Screens::of(status);
            }
            Err(error) => {
                if let (Ok(agent), Code::AgentOutdated) = (desktop.agent().await, error.code) {
                    output.agent = AgentState::Known(agent.into());
                }
                (output.next, output.reason) = (Some(next_for(&error).into()), Some(error.reason));
            }
        }
        Ok(output)
    }
}
