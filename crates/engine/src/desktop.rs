//! A machine, and the connection to its agent.

use crate::ownership::{Ownership, Registry};
use deskglove_machines::link::{Link, Progress};
use deskglove_machines::{Identity, Machine, Power};
use deskglove_model::protocol::system::{DesktopStatus, Status};
use deskglove_model::protocol::{AgentInfo, Call};
use deskglove_model::text::quoted;
use deskglove_model::{Code, Error, Result};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;

const STATUS_TIMEOUT: Duration = Duration::from_secs(5);
/// A desktop that is in the middle of dying still counts as running, so one try is not enough.
const START_ATTEMPTS: usize = 3;
/// An agent notices the end of its desktop a moment before the machine does.
const DEATH_NOTICE_DELAY: Duration = Duration::from_millis(150);

pub struct Desktop {
    pub machine: Arc<dyn Machine>,
    pub ownership: Ownership,
    link: Mutex<Option<Arc<Link>>>,
}

impl Desktop {
    pub(crate) fn new(machine: Arc<dyn Machine>, registry: Arc<Registry>) -> Self {
        Self { ownership: Ownership::new(machine.identity(), registry), machine, link: Mutex::default() }
    }

    /// Whether this server talks to its agent, or is about to.
    pub fn is_connected(&self) -> bool {
        self.link.try_lock().map_or(true, |link| link.as_ref().is_some_and(|link| link.is_open()))
    }

    pub fn identity(&self) -> &Identity {
        self.machine.identity()
    }

    pub fn name(&self) -> &str {
        &self.identity().name
    }

    async fn check_running(&self) -> Result<()> {
        let state = self.machine.state().await?;
        if state.power == Power::Running {
            return Ok(());
        }
        let cause = state.cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        Err(Error::new(Code::VmNotRunning, format!("{} is not running{cause}", quoted(self.name())))
            .with("vm", self.name())
            .with("state", state.power))
    }

    /// Connects on first use, and again after the agent was replaced.
    pub(crate) async fn link(&self) -> Result<Arc<Link>> {
        let mut slot = self.link.lock().await;
        if let Some(link) = slot.as_ref().filter(|link| link.is_open()) {
            return Ok(link.clone());
        }
        self.check_running().await?;
        let link = Arc::new(Link::open(self.machine.connect().await?).await?);
        Ok(slot.insert(link).clone())
    }

    /// Sends `request` at most once, whatever happens.
    pub async fn call<C: Call>(
        &self,
        request: C,
        payload: &[u8],
        timeout: Duration,
        progress: &Progress,
    ) -> Result<(C::Reply, Vec<u8>)> {
        let outcome = match self.link().await {
            Ok(link) => link.call(request, payload, timeout, progress).await,
            Err(error) => Err(error),
        };
        match outcome {
            Err(error) if error.code == Code::AgentRequired => {
                tokio::time::sleep(DEATH_NOTICE_DELAY).await;
                let Err(mut deeper) = self.check_running().await else { return Err(error) };
                deeper.fields.extend(*error.fields);
                Err(deeper)
            }
            outcome => outcome,
        }
    }

    pub async fn agent(&self) -> Result<AgentInfo> {
        Ok(self.link().await?.agent.clone())
    }

    pub async fn status(&self) -> Result<DesktopStatus> {
        Ok(self.call(Status, &[], STATUS_TIMEOUT, &Progress::default()).await?.0)
    }

    /// Returns once the agent answers.
    pub async fn start(&self) -> Result<DesktopStatus> {
        let mut attempts = 1;
        loop {
            self.machine.start().await?;
            match self.status().await {
                Err(error)
                    if matches!(error.code, Code::AgentRequired | Code::VmNotRunning)
                        && error.next.is_none()
                        && attempts < START_ATTEMPTS =>
                {
                    attempts += 1;
                    *self.link.lock().await = None;
                }
                Err(error) if error.code == Code::AgentRequired && error.next.is_none() => {
                    return Err(error.next("call vm_turn_off, then vm_start"));
                }
                outcome => return outcome,
            }
        }
    }

    pub async fn turn_off(&self) -> Result<()> {
        self.machine.turn_off().await?;
        *self.link.lock().await = None;
        Ok(())
    }
}
