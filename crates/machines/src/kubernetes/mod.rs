//! A sandbox desktop in a pod. The cluster is the only registry, so nothing of it is stored on the host.
//!
//! ```text
//! server ── API server ─┬─ exec ── keeper.sock ── keeper ── session ── display, buses
//!                       └─ exec ── agent.sock ───────────── agent ── apps
//! ```

mod checks;
mod cluster;
mod exec;
pub mod inside;
mod lease;
mod life;
mod manifest;

pub use cluster::Cluster;
pub use manifest::{Origin, PROGRAM, Record};

use crate::checkpoints::{Change, Tree};
use crate::config::SandboxSettings;
use crate::link::Progress;
use crate::sandbox::keeper::{Launch, Order};
use crate::sandbox::{COPY_REPLY_TIMEOUT, MAX_MESSAGE_BYTES};
use crate::{Identity, Machine, Power, State, Stream, own_program};
use async_trait::async_trait;
use cluster::Resource;
use deskglove_model::error::IoContext;
use deskglove_model::health::Check;
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use exec::Exec;
use life::Unfinished;
use manifest::Phase;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

pub const KIND: &str = "kubernetes";

/// The namespace, the Role and the NetworkPolicies, for `kubectl apply`.
pub fn manifests(namespace: &str) -> String {
    include_str!("manifests.yaml").replace("NAMESPACE", namespace)
}

pub struct Pod {
    identity: Identity,
    pub cluster: Arc<Cluster>,
    name: String,
    pub record: Record,
    /// The uid of the one pod that this desktop is. Without it, the desktop is any pod of its name, and makes one to start.
    bound_to: Option<String>,
    /// The desktop whose home a new pod gets, if that has one.
    pub model: Option<Box<Pod>>,
    was_seen: AtomicBool,
    /// Each working stream to the agent holds a clone.
    streams: Arc<()>,
}

impl Pod {
    pub fn new(cluster: Arc<Cluster>, record: Record, bound_to: Option<String>) -> Self {
        let name = match record.origin {
            Origin::Scenario => format!("deskglove-run-{:012x}", fastrand::u64(..1 << 48)),
            _ => manifest::pod_name(&record.name),
        };
        let mut identity = Identity { name: record.name.clone(), kind: KIND, ..Identity::default() };
        let (facts, settings) = (&mut identity.facts, &record.settings);
        facts.extend([("pod".into(), name.as_str().into()), ("image".into(), settings.image.as_str().into())]);
        facts.insert("deadline_minutes".into(), settings.deadline_minutes.into());
        // Whether it is closed is up to the cluster, so that stays unknown.
        facts.extend(settings.network.then(|| ("network".into(), true.into())));
        facts.extend((record.origin == Origin::Created).then(|| ("created".into(), true.into())));
        facts.extend(bound_to.as_deref().map(|uid| ("pod_uid".into(), uid.into())));
        facts.extend(settings.display.facts());
        Self { identity, cluster, name, record, bound_to, model: None, was_seen: false.into(), streams: Arc::default() }
    }

    /// Another way to the same pod.
    pub fn twin(&self) -> Self {
        Self::new(self.cluster.clone(), self.record.clone(), self.bound_to.clone())
    }

    /// Those that any server has made, or the one of this name.
    pub async fn all_in(cluster: &Arc<Cluster>, only: Option<&str>) -> Result<Vec<Self>> {
        // One from a config must share its Lease with the server whose config that is.
        let bind = |(record, uid): (Record, _)| (Some(uid).filter(|_| record.origin == Origin::Created), record);
        let found = cluster.desktops(only).await?.into_iter().map(bind);
        Ok(found.map(|(uid, record)| Self::new(cluster.clone(), record, uid)).collect())
    }

    /// Returns `false` if the name is taken.
    pub async fn create(&self, progress: &Progress) -> Result<bool> {
        let source = match &self.model {
            Some(source) if source.bound_to.is_some() || source.is_up().await? => Some(source.require_up().await?),
            _ => None,
        };
        self.cluster.sweep().await;
        let Some(uid) = self.cluster.add(&self.name, &self.record).await? else { return Ok(false) };
        let unfinished = source.map(|_| Unfinished::new(&self.cluster, &self.name, &uid));
        self.cluster.await_running(&self.name, &uid, &self.record, progress).await?;
        let prepared = match source {
            Some(source) => self.take_home_of(source).await,
            None => self.order::<State>(&Order::Report).await.map(drop),
        };
        if let Err(error) = prepared {
            let _ = self.cluster.remove(&self.name, &uid).await;
            return Err(error);
        }
        unfinished.into_iter().for_each(Unfinished::finish);
        Ok(true)
    }

    async fn take_home_of(&self, source: &Pod) -> Result<()> {
        let mut sending = Exec::start(&source.cluster, &source.name, "send-home", Arc::default()).await?;
        let home = (&mut sending.stream).take(u64::from(self.record.settings.disk_gb) << 30);
        let received = self.exchange::<State>("receive-home", home, COPY_REPLY_TIMEOUT).await;
        received.map(drop).map_err(|error| {
            Error::failed(format!("the home was not copied: {}; {}", error.reason, sending.failure().reason))
        })
    }

    pub async fn remove(&self) -> Result<()> {
        match self.find().await? {
            Some(pod) => self.cluster.remove(&self.name, manifest::uid(&pod)).await,
            None => Ok(()),
        }
    }

    async fn find(&self) -> Result<Option<Value>> {
        let pod = self.cluster.get(Resource::Pods, &self.name).await?;
        let pod = pod.filter(|pod| self.bound_to.as_ref().is_none_or(|uid| uid == manifest::uid(pod)));
        if pod.as_ref().is_some_and(|pod| Record::of(pod).is_none()) {
            return Err(Error::failed(format!("the pod {} is no desktop, or its record is damaged or of a later deskglove", self.name))
                .next("ask the user to upgrade deskglove, to give this desktop another name, or to delete the pod with kubectl"));
        }
        self.was_seen.fetch_or(pod.is_some(), Ordering::Relaxed);
        Ok(pod)
    }

    /// By the pod's own settings, which an edited config has not changed.
    fn phase_of(&self, pod: &Value) -> Phase {
        Record::of(pod).as_ref().unwrap_or(&self.record).phase(pod)
    }

    fn advice_when_gone(&self) -> Advice {
        match self.bound_to {
            Some(_) => Advice::CreateLostPodAgain,
            None => Advice::StartNewPod,
        }
    }

    fn gone(&self, why: &str) -> Error {
        Error::new(Code::VmNotRunning, format!("{} is off: {why}", quoted(&self.identity.name)))
            .with_vm(&self.identity.name)
            .with_state(Power::Off)
            .next(self.advice_when_gone())
    }

    async fn is_up(&self) -> Result<bool> {
        Ok(self.find().await?.is_some_and(|pod| matches!(self.phase_of(&pod), Phase::Running)))
    }

    /// Why the pod does not run: `Ok` if it does, and `Err(None)` if there has been none.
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
            Some((Phase::Ended(_), pod)) => self.cluster.remove(&self.name, manifest::uid(&pod)).await?,
            Some((_, pod)) => {
                return self.cluster.await_running(&self.name, manifest::uid(&pod), &self.record, &progress).await;
            }
            None => {}
        }
        match self.create(&progress).await? {
            true => Ok(()),
            false => Err(Error::busy("another server is making its pod")),
        }
    }

    /// Sends `input` to a command in the pod, which answers with one line.
    async fn exchange<T: DeserializeOwned>(
        &self,
        job: &str,
        mut input: impl AsyncRead + Unpin,
        timeout: Duration,
    ) -> Result<T> {
        let (mut exec, mut line) = (Exec::start(&self.cluster, &self.name, job, Arc::default()).await?, Vec::new());
        let talk = async {
            if tokio::io::copy(&mut input, &mut exec.stream).await? > 0 {
                BufReader::new((&mut exec.stream).take(MAX_MESSAGE_BYTES)).read_until(b'\n', &mut line).await?;
            }
            std::io::Result::Ok(())
        };
        if tokio::time::timeout(timeout, talk).await.is_err() {
            return Err(
                Error::failed(format!("the pod did not answer within {timeout:?}")).or_dispatched(Dispatched::Unknown)
            );
        }
        serde_json::from_slice::<Result<T>>(&line).map_err(|_| exec.failure())?
    }

    async fn order<T: DeserializeOwned>(&self, order: &Order) -> Result<T> {
        let line = format!("{}\n", serde_json::json!(order));
        self.exchange("order", line.as_bytes(), order.reply_timeout()).await
    }

    fn launch(&self) -> Launch {
        let (screen, display) = (self.record.settings.screen, self.record.settings.display);
        let settings = SandboxSettings { screen, display, network: true, isolate: false, ..Default::default() };
        Launch { settings, program: manifest::PROGRAM.into() }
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
            // Saves a command in the pod.
            Ok(()) if Arc::strong_count(&self.streams) > 1 => Ok(Power::Running.into()),
            Ok(()) => match self.order(&Order::Report).await {
                // The cluster hears of a pod's end a moment after it.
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
        self.order::<State>(&Order::Start(self.launch())).await.map(drop)
    }

    async fn turn_off(&self) -> Result<()> {
        match self.record.origin {
            Origin::Scenario => self.remove().await,
            _ if self.is_up().await? => self.order::<State>(&Order::Stop).await.map(drop),
            _ => Ok(()),
        }
    }

    async fn connect(&self) -> Result<Stream> {
        let exec = Exec::start(&self.cluster, &self.name, inside::AGENT_JOB, self.streams.clone()).await?;
        let (reader, writer) = tokio::io::split(exec.stream);
        Ok(Stream { reader: Box::new(reader), writer: Box::new(writer), carrier: None })
    }

    async fn diagnose(&self) -> Vec<Check> {
        checks::of(&self.cluster, &self.record).await
    }

    async fn checkpoints(&self, change: Change) -> Result<Tree> {
        self.require_up().await?.order(&Order::Checkpoints(change, self.launch())).await
    }

    async fn replace_agent(&self) -> Result<()> {
        let program = tokio::fs::File::open(own_program()?).await.doing("cannot open this program")?;
        let length = program.metadata().await.doing("cannot measure this program")?.len().to_le_bytes();
        self.exchange::<State>("replace-agent", length.chain(program), COPY_REPLY_TIMEOUT).await.map(drop)
    }

    fn keeps_its_agent(&self) -> bool {
        true
    }

    fn lease(&self) -> Option<&dyn crate::lease::Lease> {
        (self.record.origin != Origin::Scenario).then_some(self)
    }
}
