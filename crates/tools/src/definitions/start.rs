use super::status::ConsoleScreen;
use crate::parts::desktop::{Agent, Facts, Screens, clock_warning};
use crate::prelude::*;
use deskglove_engine::Reconfigured;
use deskglove_model::Power;
use deskglove_model::protocol::system::{DesktopStatus, Session};
use std::time::Duration;

const OTHER_PORTS: &str =
    "it was started with other ports than are granted now, and gets those after vm_turn_off and vm_start";

/// Start, resume or unlock a desktop, and wait until it is usable. Also recovers a sandbox
/// whose agent or display died. One that runs is left as it is.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Start {
    /// Folders under the host dirs that a sandbox gets read-only, under the same paths, with their virtualenvs' and
    /// node_modules' interpreters. "." is the project.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub mounts: Vec<HostPath>,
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
    /// Present if it has no display, its windows cannot be operated, its clock is wrong, or it runs with older settings
    /// than the config has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

fn as_of_a_mount(error: Error) -> Error {
    let error = Error { reason: error.reason.replacen("host_path", "a mount", 1), ..error }.with_argument("mounts");
    if error.details.host_dirs.is_some() { error } else { error.next("pass another folder in mounts") }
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
        let mount = |path: &HostPath| caller.host_dirs.resolve(&**path).map_err(as_of_a_mount);
        let mounts = self.mounts.iter().map(mount).collect::<Result<Vec<_>>>()?;
        let previous = desktop.machine.state().await?.power;
        let reconfigured = caller.engine.desktops.reconfigure(desktop, previous)?;
        let (desktop, outdated) = match &reconfigured {
            Reconfigured::Unchanged => (desktop, None),
            Reconfigured::Anew(anew) => (&**anew, None),
            Reconfigured::Outdated(why) => (desktop, Some(why.clone())),
        };
        if !mounts.is_empty() {
            desktop.machine.start_with_mounts(&mounts).await?;
        }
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
                warning: outdated,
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
        let grants = desktop.machine.state().await?.grants;
        let other_ports = (grants.ports != desktop.machine.granted_ports()).then(|| OTHER_PORTS.into());
        let wrong_clock = clock_warning(&status).filter(|_| matches!(previous, Power::Saved | Power::Paused));
        let (screens, no_display) = Screens::of(status);
        let session = screens.as_ref().map(|screens| screens.session).unwrap_or_default();
        let obstacle = session.obstacle().map(|obstacle| format!("its windows cannot be operated now: {obstacle}"));
        let next = match previous {
            Power::Off if !mounts.is_empty() => {
                Some("call vm_launch to open an app, with cwd set to its folder in mounts".into())
            }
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
            facts: Facts::of(caller.engine, desktop).with(&grants),
            warning: no_display.or(obstacle).or(wrong_clock).or(outdated).or(other_ports),
            next,
        })
    }
}
