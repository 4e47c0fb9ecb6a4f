//! A pod as a server sees it. The cluster tells whether the pod runs, and the keeper inside it does the rest.

use super::cluster::{Cluster, Resource};
use super::exec::Exec;
use super::life::{Unfinished, warn_of_leftover};
use super::manifest::{self, Origin, Phase, PodDefinition};
use super::objects::PodObject;
use super::settings::PodSettings;
use super::{KIND, checks, jobs};
use crate::checkpoints::{Change, Tree};
use crate::hypervisor::Stop;
use crate::keeper::client::{Client, Exchanged};
use crate::keeper::{Answer, Envelope, Request};
use crate::kinds::sandbox::launch::{COPY_TIMEOUT, Launch, reply_timeout};
use crate::kinds::sandbox::released;
use crate::kinds::sandbox::settings::SandboxSettings;
use crate::link::Progress;
use crate::{Identity, Machine, Power, State, Stream, own_program};
use async_trait::async_trait;
use deskglove_model::error::IoContext;
use deskglove_model::health::Check;
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Error, Result};
use serde::Serialize;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt};
use tracing::debug;

const PEER: &str = "the pod";
/// A stand-in's pod ends this long after its scenario would have, should the scenario's runner be killed.
const STAND_IN_SLACK_MINUTES: u32 = 10;

pub struct Pod {
    identity: Identity,
    pub cluster: Arc<Cluster>,
    /// The pod's name in the cluster.
    pub(super) name: String,
    pub definition: PodDefinition,
    /// The uid of the one pod that this desktop is. Without a uid, the desktop is whichever pod has its name, and
    /// starting it makes one.
    pub(super) bound_to: Option<String>,
    /// The desktop whose home folder a new pod gets.
    source: Option<Box<Pod>>,
    was_seen: AtomicBool,
    /// Each working stream to the agent holds a clone of this.
    streams: Arc<()>,
}

#[derive(Serialize)]
struct Facts<'a> {
    pod: &'a str,
    image: &'a str,
    deadline_minutes: u32,
    /// This is never `false`, since only the cluster knows whether it really closes the network.
    #[serde(skip_serializing_if = "Option::is_none")]
    network: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    created: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod_uid: Option<&'a str>,
}

impl Pod {
    pub fn new(cluster: Arc<Cluster>, definition: PodDefinition, bound_to: Option<String>) -> Self {
        let name = match definition.origin {
            Origin::Scenario => format!("deskglove-run-{:012x}", fastrand::u64(..1 << 48)),
            Origin::Config | Origin::Created => manifest::pod_name(&definition.name),
        };
        let (settings, is_created) = (&definition.settings, definition.origin == Origin::Created);
        let facts = Facts {
            pod: &name,
            image: &settings.image,
            deadline_minutes: settings.deadline_minutes,
            network: settings.network.then_some(true),
            created: is_created.then_some(true),
            pod_uid: bound_to.as_deref(),
        };
        let identity = KIND.identity(&definition.name).with_facts(facts).with_facts(settings.display.facts());
        let identity = Identity { is_created, ..identity };
        let (was_seen, streams) = Default::default();
        Self { identity, cluster, name, definition, bound_to, source: None, was_seen, streams }
    }

    /// Has the new pod start with a copy of the home folder of `source`.
    pub fn with_home_of(self, source: Option<&Self>) -> Self {
        let reopen = |own: &Self| Self::new(own.cluster.clone(), own.definition.clone(), own.bound_to.clone());
        Self { source: source.map(reopen).map(Box::new), ..self }
    }

    /// The desktops that any server has made in the cluster, or the one named `only`.
    pub async fn all_in(cluster: &Arc<Cluster>, only: Option<&str>) -> Result<Vec<Self>> {
        let open = |(definition, uid): (PodDefinition, String)| {
            // A configured pod is not bound to its uid, so that it shares its Lease with the server whose config names it.
            let uid = (definition.origin == Origin::Created).then_some(uid);
            Self::new(cluster.clone(), definition, uid)
        };
        Ok(cluster.desktops(only).await?.into_iter().map(open).collect())
    }

    /// Returns `false` if the name is taken.
    pub async fn create(&self, progress: &Progress) -> Result<bool> {
        let source = match &self.source {
            Some(source) if source.bound_to.is_some() || source.is_up().await? => Some(source.require_up().await?),
            _ => None,
        };
        self.cluster.sweep().await;
        let Some(uid) = self.cluster.add(&self.name, &self.definition).await? else { return Ok(false) };
        let unfinished = source.map(|_| Unfinished::new(&self.cluster, &self.name, &uid));
        self.cluster.await_running(&self.name, &uid, &self.definition, progress).await?;
        let prepared = match source {
            Some(source) => self.take_home_of(source).await,
            None => self.ask_keeper(Request::State).await.map(drop),
        };
        if let Err(error) = prepared {
            let _ = self.cluster.remove(&self.name, &uid).await.inspect_err(warn_of_leftover);
            return Err(error);
        }
        unfinished.into_iter().for_each(Unfinished::finish);
        Ok(true)
    }

    async fn take_home_of(&self, source: &Pod) -> Result<()> {
        let mut sending = Exec::start(&source.cluster, &source.name, jobs::SEND_HOME, Arc::default()).await?;
        let home = (&mut sending.stream).take(u64::from(self.definition.settings.disk_gb) << 30);
        let received = self.run_job(jobs::RECEIVE_HOME, home, COPY_TIMEOUT).await.and_then(|reply| reply);
        received.map(drop).map_err(|error| {
            Error::failed(format!("the home was not copied: {}; {}", error.reason, sending.failure().reason))
        })
    }

    async fn remove(&self) -> Result<()> {
        match self.find().await? {
            Some(pod) => self.cluster.remove(&self.name, &pod.metadata.uid).await,
            None => Ok(()),
        }
    }

    pub(super) async fn find(&self) -> Result<Option<PodObject>> {
        let pod = self.cluster.get::<PodObject>(Resource::Pods, &self.name).await?;
        let pod = pod.filter(|pod| self.bound_to.as_ref().is_none_or(|uid| *uid == pod.metadata.uid));
        if pod.as_ref().is_some_and(|pod| PodDefinition::of(pod).is_none()) {
            return Err(Error::failed(format!("the pod {} is no desktop, or its record is damaged or of a later deskglove", self.name))
                .next("ask the user to upgrade deskglove, to give this desktop another name, or to delete the pod with kubectl"));
        }
        self.was_seen.fetch_or(pod.is_some(), Ordering::Relaxed);
        Ok(pod)
    }

    /// The phase is explained by the settings that the pod was made with, since the config may have been edited since.
    fn phase_of(&self, pod: &PodObject) -> Phase {
        PodDefinition::of(pod).as_ref().unwrap_or(&self.definition).phase(pod)
    }

    fn advice_when_gone(&self) -> Advice {
        match self.bound_to {
            Some(_) => Advice::CreateLostPodAgain,
            None => Advice::StartNewPod,
        }
    }

    pub(super) fn gone(&self, why: &str) -> Error {
        Error::new(Code::VmNotRunning, format!("{} is off: {why}", quoted(&self.identity.name)))
            .with_vm(&self.identity.name)
            .with_state(Power::Off)
            .next(self.advice_when_gone())
    }

    async fn is_up(&self) -> Result<bool> {
        Ok(self.find().await?.is_some_and(|pod| matches!(self.phase_of(&pod), Phase::Running)))
    }

    /// Says why the pod does not run. The inner result is `Ok` if it runs, and `Err(None)` if there has never been a pod.
    async fn obstacle(&self) -> Result<Result<(), Option<String>>> {
        let was_there = self.bound_to.is_some() || self.was_seen.load(Ordering::Relaxed);
        Ok(match self.find().await?.map(|pod| self.phase_of(&pod)) {
            Some(Phase::Running) => Ok(()),
            Some(Phase::Waiting(why) | Phase::Ended(why)) => Err(Some(why)),
            Some(Phase::Stuck(error)) => Err(Some(error.reason)),
            None => Err(was_there.then(|| "its pod was deleted".into())),
        })
    }

    async fn require_up(&self) -> Result<&Self> {
        self.obstacle().await?.map(|()| self).map_err(|why| self.gone(why.as_deref().unwrap_or("it has no pod")))
    }

    async fn provide_pod(&self) -> Result<()> {
        let progress = Progress::default();
        match self.find().await?.map(|pod| (self.phase_of(&pod), pod)) {
            Some((Phase::Running, _)) => return Ok(()),
            Some((Phase::Ended(why), _)) if self.bound_to.is_some() => return Err(self.gone(&why)),
            None if self.bound_to.is_some() => return Err(self.gone("its pod was deleted")),
            Some((Phase::Ended(_), pod)) => self.cluster.remove(&self.name, &pod.metadata.uid).await?,
            Some((_, pod)) => {
                return self.cluster.await_running(&self.name, &pod.metadata.uid, &self.definition, &progress).await;
            }
            None => {}
        }
        match self.create(&progress).await? {
            true => Ok(()),
            false => Err(Error::busy("another server is making its pod")),
        }
    }

    /// Sends `input` to a job in the pod, which answers with one line.
    async fn run_job(&self, job: &str, mut input: impl AsyncRead + Unpin, timeout: Duration) -> Exchanged {
        let client = Client { peer: PEER, timeout };
        let mut exec = Exec::start(&self.cluster, &self.name, job, Arc::default()).await?;
        let send = async {
            let sent = tokio::io::copy(&mut input, &mut exec.stream).await?;
            if sent > 0 { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) }
        };
        client.within_timeout(send).await.map_err(|lost| exec.explain(lost))?;
        client.read_plain_reply(&mut exec.stream).await.map_err(|lost| exec.explain(lost))
    }

    async fn ask_keeper(&self, request: Request) -> Result<Answer> {
        let client = Client { peer: PEER, timeout: reply_timeout(&request) };
        let envelope = Envelope::new(Some(self.launch()), request);
        let mut exec = Exec::start(&self.cluster, &self.name, jobs::KEEPER, Arc::default()).await?;
        if client.await_greeting(&mut exec.stream).await? {
            return client.exchange(&mut exec.stream, &envelope, &[]).await.map_err(|lost| exec.explain(lost))?;
        }
        if !exec.is_image_too_old() {
            return Err(exec.failure());
        }
        debug!(request = envelope.request.name(), "the pod's image is of release 0.1.0, so it is asked as such");
        self.run_job(jobs::RELEASED_ORDER, &released::encode(&envelope)?[..], client.timeout).await?
    }

    /// The pod is the isolation, so the sandbox in it has none of its own.
    fn launch(&self) -> Launch {
        let PodSettings { screen, display, .. } = self.definition.settings;
        let settings = SandboxSettings { screen, display, network: true, isolate: false, ..Default::default() };
        Launch { settings, program: manifest::PROGRAM.into(), grants: Default::default() }
    }
}

#[async_trait]
impl Machine for Pod {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn state(&self) -> Result<State> {
        let off = |cause| Ok(State { cause, next: Some(self.advice_when_gone()), ..Power::Off.into() });
        match self.obstacle().await? {
            Err(cause) => off(cause),
            // A working stream to the agent shows that the desktop runs, which saves a command in the pod.
            Ok(()) if Arc::strong_count(&self.streams) > 1 => Ok(Power::Running.into()),
            Ok(()) => match self.ask_keeper(Request::State).await.and_then(Answer::into_state) {
                // The pod may just have ended, which the cluster learns only a moment later.
                Err(error) if error.code == Code::Failed => {
                    tokio::time::sleep(Duration::from_secs(2)).await;
                    self.obstacle().await?.map_or_else(off, |()| Err(error))
                }
                state => state,
            },
        }
    }

    async fn start(&self) -> Result<()> {
        self.provide_pod().await?;
        self.ask_keeper(Request::Start).await.map(drop)
    }

    async fn turn_off(&self) -> Result<()> {
        match self.definition.origin {
            Origin::Scenario => self.remove().await,
            _ if self.is_up().await? => self.ask_keeper(Request::Stop(Stop::TurnOff)).await.map(drop),
            _ => Ok(()),
        }
    }

    async fn connect(&self) -> Result<Stream> {
        let exec = Exec::start(&self.cluster, &self.name, jobs::AGENT, self.streams.clone()).await?;
        Ok(Stream::new(tokio::io::split(exec.stream)))
    }

    async fn diagnose(&self) -> Vec<Check> {
        checks::of(&self.cluster, &self.definition).await
    }

    async fn checkpoints(&self, change: Change) -> Result<Tree> {
        self.require_up().await?.ask_keeper(Request::Checkpoints(change)).await?.into_tree()
    }

    async fn replace_agent(&self) -> Result<()> {
        let program = tokio::fs::File::open(own_program()?).await.doing("cannot open this program")?;
        let length = program.metadata().await.doing("cannot measure this program")?.len().to_le_bytes();
        self.run_job(jobs::REPLACE_AGENT, length.chain(program), COPY_TIMEOUT).await?.map(drop)
    }

    /// The stand-in's pod is made when it is started, and removed when it is turned off.
    async fn stand_in(&self, screen: Option<(u16, u16)>, minutes: u32) -> Result<Arc<dyn Machine>> {
        let PodDefinition { name, settings: usual, .. } = self.definition.clone();
        let deadline_minutes = usual.deadline_minutes.min(minutes.saturating_add(STAND_IN_SLACK_MINUTES));
        let settings = PodSettings { screen: screen.unwrap_or(usual.screen), deadline_minutes, ..usual };
        let definition = PodDefinition { name, origin: Origin::Scenario, settings };
        Ok(Arc::new(Self::new(self.cluster.clone(), definition, None).with_home_of(Some(self))))
    }

    async fn delete_remotely(&self) -> Result<bool> {
        if self.identity.is_created { self.remove().await.map(|()| true) } else { Ok(false) }
    }

    fn lease(&self) -> Option<&dyn crate::lease::Lease> {
        (self.definition.origin != Origin::Scenario).then_some(self)
    }
}
