//! What the tools say of a desktop as a whole: its facts, its owner and its agent.

use crate::prelude::*;
use deskglove_engine::tasks::Task;
use deskglove_engine::{Desktop, Engine};
use deskglove_machines::grants::Grants;
use deskglove_model::health::Check;
use deskglove_model::protocol::AgentInfo;
use deskglove_model::protocol::system::{DesktopStatus, Session};
use deskglove_model::{Power, Rect};
use serde_json::{Map, Value, json};

const MAX_CLOCK_SKEW_MS: u64 = 10_000;

/// What holds for a desktop whatever its state.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Facts {
    #[serde(default)]
    pub kind: OwnText,
    #[serde(default)]
    pub input_allowed: bool,
    /// Whether a sandbox, a VM or a pod has the network.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<bool>,
    /// For a sandbox, like `temporary`, `tmp_mb` and `mounts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolated: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temporary: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tmp_mb: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mounts: Option<Vec<OwnText>>,
    /// From vm_start and vm_status: the [ports](desktops.md#ports) of the host that a running sandbox has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ports: Option<Vec<u16>>,
    /// For a pod, like `image` and `deadline_minutes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<OwnText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<OwnText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_minutes: Option<u64>,
    /// The desktop stays until vm_delete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<bool>,
    /// The name that it was created with, if the config has taken that name since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_as: Option<OwnText>,
    /// A kind of desktop may state facts of its own.
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

impl Facts {
    pub(crate) fn of(engine: &Engine, desktop: &Desktop) -> Self {
        let stated: Self = crate::json::peek(&json!(desktop.identity().facts));
        Self { kind: desktop.identity().kind.into(), input_allowed: engine.may_operate(desktop), ..stated }
    }

    /// Adds what a sandbox was given as it started.
    pub(crate) fn with(mut self, grants: &Grants) -> Self {
        for folder in &grants.folders {
            self.mounts.get_or_insert_default().push(folder.to_string_lossy().as_ref().into());
        }
        Self { ports: (!grants.ports.is_empty()).then(|| grants.ports.iter().copied().collect()), ..self }
    }
}

/// Who may change a desktop now.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    pub owner: Option<Owner>,
    /// A person has [taken over](viewer.md#taking-over).
    pub held_by_user: bool,
}

/// The task that owns a desktop.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    pub task_id: OwnText,
    pub idle_ms: i64,
    pub in_flight: u32,
    /// The owner is the caller's own task.
    pub this_task: bool,
}

impl Standing {
    pub(crate) async fn of(Desktop { ownership, .. }: &Desktop, task: &Task) -> Result<Self> {
        ownership.refresh().await?;
        let owner = ownership.owner()?.map(|owner| Owner {
            task_id: owner.task_id.as_str().into(),
            idle_ms: owner.idle_ms(),
            in_flight: owner.in_flight,
            this_task: ownership.is_task(&owner, &task.id),
        });
        Ok(Self { owner, held_by_user: ownership.is_held()? })
    }
}

/// What is wrong with the files that the host stores for a desktop, and with the record of its owner.
pub fn faults(desktop: &Desktop, owner_error: Option<Error>) -> Vec<Check> {
    let of_the_owner = owner_error.map(|error| Check::from_error("owner", error));
    desktop.machine.faults().into_iter().chain(of_the_owner).collect()
}

pub fn joined_causes(of_its_state: Option<String>, faults: Vec<Check>) -> Option<String> {
    let mut causes: Vec<_> = of_its_state.into_iter().chain(faults.into_iter().map(|fault| fault.detail)).collect();
    causes.dedup();
    (!causes.is_empty()).then(|| causes.join("; "))
}

/// The program inside a desktop that serves the tools.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    pub protocol: u32,
    pub version: String,
    pub os: String,
    pub pid: u32,
    /// In a VM, this tells an agent from the one that it replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installation: Option<String>,
}

impl From<AgentInfo> for Agent {
    fn from(AgentInfo { protocol, version, os, pid, installation }: AgentInfo) -> Self {
        Self { protocol, version, os, pid, installation }
    }
}

/// The agent that answers now.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentOutput {
    pub vm: OwnText,
    pub agent: Agent,
}

/// A desktop's display. Where it has none, a warning takes the place of these fields.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Screens {
    pub session: Session,
    pub screen: Rect,
    pub displays: Vec<Rect>,
}

impl Screens {
    /// Returns the screens, or else the warning.
    pub(crate) fn of(status: DesktopStatus) -> (Option<Self>, Option<String>) {
        match status {
            DesktopStatus::Ready { session, screen, displays, .. } => (Some(Self { session, screen, displays }), None),
            DesktopStatus::NoDisplay(cause) => (None, Some(format!("only commands and files work: {cause}"))),
        }
    }
}

/// A guest whose memory has just come back may still have the time at which it stopped.
pub fn clock_warning(status: &DesktopStatus) -> Option<String> {
    let DesktopStatus::Ready { unix_ms, .. } = status else { return None };
    let skew = unix_ms.abs_diff(jiff::Timestamp::now().as_millisecond());
    (skew > MAX_CLOCK_SKEW_MS)
        .then(|| format!("the guest's clock is off by {} s, and its agent may not set it", skew / 1000))
}

/// The desktop's state as it was read back.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PowerOutput {
    pub vm: OwnText,
    pub state: Power,
}

impl PowerOutput {
    pub(crate) async fn read_back(desktop: &Desktop) -> Result<Self> {
        Ok(Self { vm: desktop.name().into(), state: desktop.machine.state().await?.power })
    }
}
