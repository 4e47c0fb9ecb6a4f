//! A machine, and the connection to its agent.

use crate::Secrets;
use crate::ownership::{Ownership, Registry};
use crate::sight::Sight;
use deskglove_agent::ConsoleAgent;
use deskglove_machines::link::{Link, Progress, Services};
use deskglove_machines::{AgentSource, Identity, Machine, Power, State, VirtualMachine};
use deskglove_model::error::Cause;
use deskglove_model::protocol::system::{DesktopStatus, Status};
use deskglove_model::protocol::{AgentInfo, AgentRequest};
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use deskglove_ocr::Recognizer;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::sync::Mutex;

const STATUS_TIMEOUT: Duration = Duration::from_secs(5);
const VM_STATUS_TIMEOUT: Duration = Duration::from_secs(60);
/// Most requests are answered by then, and need no ping.
const TIME_TO_ANSWER: Duration = Duration::from_secs(1);
const SILENCE_LIMIT: Duration = Duration::from_secs(20);
/// The shorter limit applies once a request has outlasted the time that it asked to wait.
const OVERDUE_SILENCE_LIMIT: Duration = Duration::from_secs(3);
/// An agent notices the end of its desktop a moment before the machine does.
const DEATH_NOTICE_DELAY: Duration = Duration::from_millis(150);

pub struct Desktop {
    pub machine: Arc<dyn Machine>,
    pub ownership: Arc<Ownership>,
    /// Tells this desktop from the server's others, past and present.
    pub serial: usize,
    pub secrets: Arc<Secrets>,
    /// How many actions the tasks of this server have asked for.
    pub(crate) actions: Arc<AtomicU64>,
    pub(crate) sight: Arc<Sight>,
    /// This is made when a VM's console is first used.
    pub(crate) console_agent: OnceLock<Arc<ConsoleAgent>>,
    link: Mutex<Option<Arc<Link>>>,
}

fn overtaken(error: Error) -> Error {
    Error { reason: "the desktop was restored, or its agent replaced, in the middle of the call".into(), ..error }
        .next(Advice::ObserveAgain)
}

impl Desktop {
    pub(crate) fn new(machine: Arc<dyn Machine>, registry: Arc<Registry>, recognizer: Arc<Recognizer>) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let (ownership, serial) = (Ownership::new(machine.clone(), registry), COUNT.fetch_add(1, Ordering::Relaxed));
        let secrets = Arc::<Secrets>::default();
        Self {
            ownership,
            machine,
            serial,
            sight: Arc::new(Sight { recognizer, secrets: secrets.clone() }),
            secrets,
            actions: Arc::default(),
            console_agent: OnceLock::new(),
            link: Mutex::default(),
        }
    }

    /// The same desktop, reached through a machine with other settings.
    pub(crate) fn with_machine(&self, machine: Arc<dyn Machine>) -> Self {
        let (ownership, secrets, sight) = (self.ownership.clone(), self.secrets.clone(), self.sight.clone());
        let (console_agent, link) = Default::default();
        Self {
            machine,
            ownership,
            serial: self.serial,
            secrets,
            actions: self.actions.clone(),
            sight,
            console_agent,
            link,
        }
    }

    /// Refuses if this desktop is no VM. `what` says in that refusal what it cannot do.
    pub fn vm(&self, what: &str) -> Result<&dyn VirtualMachine> {
        self.machine.as_vm().ok_or_else(|| self.identity().cannot(what, "a VM"))
    }

    pub(crate) async fn disconnect(&self) {
        *self.link.lock().await = None;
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

    pub(crate) async fn check_running(&self) -> Result<State> {
        let state = self.machine.state().await?;
        if state.power == Power::Running {
            return Ok(state);
        }
        let cause = state.cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        let error =
            Error::new(Code::VmNotRunning, format!("{} is {}, not running{cause}", quoted(self.name()), state.power));
        Err(Error { next: state.next, ..error }.with_vm(self.name()).with_state(state.power))
    }

    /// Connects on first use, and again after the agent was replaced.
    pub(crate) async fn link(&self) -> Result<Arc<Link>> {
        let mut slot = self.link.lock().await;
        if let Some(link) = slot.as_ref().filter(|link| link.is_open()) {
            return Ok(link.clone());
        }
        if let Some(reason) = self.check_running().await?.no_agent {
            return Err(Error::new(Code::AgentRequired, reason).next(Advice::UseConsoleOrInstallAgent));
        }
        let secrets = self.secrets.clone();
        let services = Services { secrets: Box::new(move |told| secrets.learn(told)), recognizer: self.sight.clone() };
        let link = Arc::new(Link::open(self.name(), self.machine.connect().await?, services).await?);
        link.hand_over(self.secrets.for_an_agent());
        Ok(slot.insert(link).clone())
    }

    /// Sends `request` at most once, whatever happens.
    pub async fn call<C: AgentRequest>(
        &self,
        request: C,
        payload: &[u8],
        timeout: Duration,
        progress: &Progress,
    ) -> Result<(C::Reply, Vec<u8>)> {
        let (request, epoch) = (request.into(), self.ownership.epoch());
        if let Some(console) = self.console_looked_at(&request) {
            return console.look(request).await;
        }
        let outcome = match self.link().await {
            Ok(link) => link.call::<C>(request, payload, timeout, progress).await,
            Err(error) => Err(error),
        };
        match outcome {
            Err(error)
                if error.code == Code::AgentOutdated
                    && self.identity().capabilities.agent == AgentSource::UserCommand =>
            {
                Err(error.next("ask the user to install this version of deskglove on that machine"))
            }
            Err(error) if error.code == Code::AgentRequired && error.next != Some(Advice::UseConsoleOrInstallAgent) => {
                tokio::time::sleep(DEATH_NOTICE_DELAY).await;
                let Err(mut deeper) = self.check_running().await else {
                    return Err(if epoch == self.ownership.epoch() { error } else { overtaken(error) });
                };
                deeper.details.extend(*error.details);
                Err(deeper)
            }
            outcome => outcome,
        }
    }

    /// Watches the agent during a request that asks to wait for `wait`. It returns only if the agent stops answering.
    pub async fn stall(&self, wait: Duration) -> Error {
        // A checkpoint holds a VM's agent up for minutes, and its keeper ends the calls to one that is silent.
        if self.machine.as_vm().is_some() {
            return std::future::pending().await;
        }
        tokio::time::sleep(wait + TIME_TO_ANSWER).await;
        let link = self.link.lock().await.clone();
        let Some(link) = link else { return std::future::pending().await };
        let span = if wait.is_zero() { SILENCE_LIMIT } else { OVERDUE_SILENCE_LIMIT };
        // A sandbox stands still while its home is copied, and its keeper tells its state only after that.
        let has_stopped = async || {
            link.is_silent_for(span / 2).await
                && self.machine.state().await.is_ok()
                && link.is_silent_for(span / 2).await
        };
        while !has_stopped().await {}
        tracing::warn!(silent_for = ?span, "the agent answers no pings");
        Error::new(Code::AgentRequired, format!("the agent has stopped answering: it was silent for {span:?}"))
            .because(Cause::Timeout)
            .next(Advice::TurnOffIfAgentStaysOffline)
            .or_dispatched(Dispatched::Unknown)
    }

    pub async fn agent(&self) -> Result<AgentInfo> {
        Ok(self.link().await?.agent.clone())
    }

    pub async fn status(&self) -> Result<DesktopStatus> {
        // An emulated guest is slow, and a checkpoint holds it up. Its keeper ends the calls to one that is silent.
        let timeout = if self.machine.as_vm().is_some() { VM_STATUS_TIMEOUT } else { STATUS_TIMEOUT };
        Ok(self.call(Status, &[], timeout, &Progress::default()).await?.0)
    }
}
