//! The messages. A keeper can outlive an upgrade of its servers, so their names on the wire do not change.

use crate::checkpoints::{Change, Tree};
use crate::hypervisor::{GuestSystem, Input, Stop};
use crate::state::State;
use deskglove_log::{LogLine, Trace};
use deskglove_model::error::Cause;
use deskglove_model::health::Check;
use deskglove_model::{Dispatched, Error, Result};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// Each keeper serves the requests that apply to its kind of desktop, and refuses the others.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Request {
    #[serde(rename = "Report")]
    State,
    Start,
    Stop(Stop),
    Checkpoints(Change),
    /// Copies the desktop's present state into the folder of a new desktop.
    CopyInto(PathBuf),
    /// Runs the program at this path as a sandbox's agent.
    ReplaceAgent(PathBuf),
    /// Connects the keeper to a VM's agent. On the service's pipe, the connection then carries the agent's frames.
    OpenPort,
    /// Captures a VM's console. The reply's payload is the picture.
    Screenshot,
    Input(Vec<Input>),
    /// Sends the agent to a VM that has none. The request's payload is the program.
    DeliverAgent(AgentInstall),
    /// Lists the VMs of a keeper that looks after all VMs of a host.
    ListVms,
    /// Runs the checks of the host that need the keeper's rights.
    Diagnose,
}

impl Request {
    /// The name for the log. The arguments stay out of it, since they may hold typed text or a caller's label.
    pub fn name(&self) -> &'static str {
        match self {
            Self::State => "state",
            Self::Start => "start",
            Self::Stop(_) => "stop",
            Self::Checkpoints(_) => "checkpoints",
            Self::CopyInto(_) => "copy_into",
            Self::ReplaceAgent(_) => "replace_agent",
            Self::OpenPort => "open_port",
            Self::Screenshot => "screenshot",
            Self::Input(_) => "input",
            Self::DeliverAgent(_) => "deliver_agent",
            Self::ListVms => "list_vms",
            Self::Diagnose => "diagnose",
        }
    }

    /// The refusal of a request that is meant for another kind of keeper, or that lacks the settings which it needs.
    pub fn not_served(&self) -> Error {
        Error::failed(format!("this desktop's keeper does not serve the request {}", self.name()))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentInstall {
    pub system: GuestSystem,
    /// The id that the new agent will report. It is typed into a shell, so it may have only letters and digits.
    pub installation: String,
}

/// A request as it goes on the wire. A bare request counts as an envelope without a trace and without settings.
#[derive(Serialize, Deserialize)]
pub struct Envelope<S> {
    #[serde(default)]
    pub trace: Trace,
    /// What the keeper must know of the desktop. It comes with every request, since a keeper reads no config.
    pub settings: Option<S>,
    #[serde(rename = "order")]
    pub request: Request,
}

impl<S> Envelope<S> {
    /// Wraps a request in the trace of the call that is under way.
    pub fn new(settings: Option<S>, request: Request) -> Self {
        Self { trace: deskglove_log::current_trace(), settings, request }
    }
}

/// A reply as it goes on the wire.
#[derive(Serialize, Deserialize)]
pub struct ReplyEnvelope {
    #[serde(flatten)]
    pub outcome: Result<Reply>,
    /// The service and a pod's keeper send their new log lines along, since the user cannot reach their files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<LogLine>,
}

/// A reply needs no tag on the wire, since each variant has a shape of its own.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Reply {
    Done,
    Vms(Vec<ListedVm>),
    State(State),
    Tree(Tree),
    Diagnosis { version: String, checks: Vec<Check> },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListedVm {
    /// The hypervisor's id for the VM, in lower case.
    pub id: String,
    pub name: String,
}

/// A reply with the payload of its frame.
#[derive(Debug)]
pub struct Answer {
    pub reply: Reply,
    pub payload: Vec<u8>,
}

impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        Self { reply, payload: Vec::new() }
    }
}

impl Answer {
    /// The error for a reply of another variant than the request calls for.
    pub fn misfit() -> Error {
        Error::failed("the keeper's reply does not fit the request")
            .because(Cause::BadMessage)
            .or_dispatched(Dispatched::Unknown)
    }

    pub fn into_state(self) -> Result<State> {
        if let Reply::State(state) = self.reply { Ok(state) } else { Err(Self::misfit()) }
    }

    pub fn into_tree(self) -> Result<Tree> {
        if let Reply::Tree(tree) = self.reply { Ok(tree) } else { Err(Self::misfit()) }
    }
}
