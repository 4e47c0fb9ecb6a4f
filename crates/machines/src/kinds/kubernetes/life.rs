//! Making, awaiting, finding and removing pods.

use super::cluster::{Cluster, Resource, Response};
use super::manifest::{self, MANAGED_BY, ORIGIN, Phase, PodDefinition};
use super::objects::{AnyObject, PodList, PodObject};
use crate::link::Progress;
use deskglove_model::{Dispatched, Error, Result};
use jiff::{SignedDuration, Timestamp};
use kube::api::{DeleteParams, ListParams, Preconditions};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tracing::{debug, warn};

const PAGE_SIZE: u32 = 500;
const MAX_PAGES: usize = 10;
/// Making a pod may conflict several times, since pods that are made at once contend for the quota's counter.
const CREATE_ATTEMPTS: usize = 8;
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(60);
/// An ended pod is kept this long after its deadline, so that the reason why it ended can still be read.
const KEPT_AFTER_DEADLINE: SignedDuration = SignedDuration::from_hours(1);

/// Waits briefly at first and longer as time passes, to spare the API server during a long pull of an image.
async fn pause(began: Instant) {
    tokio::time::sleep((began.elapsed() / 10).clamp(Duration::from_millis(50), Duration::from_secs(2))).await;
}

/// A new pod that lacks the home which it is to get. It is removed if this is dropped, as when its call is cancelled.
pub(super) struct Unfinished(Option<(Arc<Cluster>, String, String)>);

impl Unfinished {
    pub fn new(cluster: &Arc<Cluster>, name: &str, uid: &str) -> Self {
        Self(Some((cluster.clone(), name.into(), uid.into())))
    }

    pub fn finish(mut self) {
        self.0 = None;
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let (Some((cluster, name, uid)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { cluster.ask_to_remove(&name, &uid).await.inspect_err(warn_of_leftover) });
        }
    }
}

pub(super) fn warn_of_leftover(error: &Error) {
    warn!(code = ?error.code, status = error.details.os_code, "cannot remove a pod that is of no use");
}

impl Cluster {
    async fn list(&self, mut filter: ListParams) -> Result<Vec<PodObject>> {
        let mut pods = Vec::new();
        filter.limit = Some(PAGE_SIZE);
        for _ in 0..MAX_PAGES {
            let Response::Done(page) =
                self.ask::<PodList>(Resource::Pods, |route| route.list_metadata(&filter)).await?
            else {
                break;
            };
            pods.extend(page.items.into_iter().flatten());
            filter.continue_token = page.metadata.next_page.filter(|token| !token.is_empty());
            if filter.continue_token.is_none() {
                break;
            }
        }
        Ok(pods)
    }

    /// The definitions of the desktops in this cluster, each with its pod's uid.
    pub(super) async fn desktops(&self, only: Option<&str>) -> Result<Vec<(PodDefinition, String)>> {
        let mut filter = ListParams::default().labels(&format!("{MANAGED_BY}=deskglove,{ORIGIN}!=scenario"));
        filter.field_selector = only.map(|name| format!("metadata.name={}", manifest::pod_name(name)));
        let desktop = |pod: PodObject| {
            let (definition, metadata) =
                (PodDefinition::of(&pod).or_else(|| PodDefinition::in_place_of(&pod))?, pod.metadata);
            let is_there =
                metadata.name == manifest::pod_name(&definition.name) && metadata.deletion_timestamp.is_none();
            is_there.then_some((definition, metadata.uid))
        };
        Ok(self.list(filter).await?.into_iter().filter_map(desktop).collect())
    }

    /// Removes pods that ended long ago. They use nothing, but Kubernetes keeps their objects, which block their names.
    pub(super) async fn sweep(&self) {
        let ended = ListParams::default().labels(&format!("{MANAGED_BY}=deskglove")).fields("status.phase=Failed");
        let is_old = |pod: &&PodObject| {
            let made = pod.metadata.creation_timestamp.as_ref().and_then(|at| at.parse::<Timestamp>().ok());
            made.zip(PodDefinition::of(pod)).is_some_and(|(made, definition)| {
                let life = SignedDuration::from_mins(definition.settings.deadline_minutes.into());
                self.now().duration_since(made) > life + KEPT_AFTER_DEADLINE
            })
        };
        for pod in self.list(ended).await.iter().flatten().filter(is_old).take(PAGE_SIZE as usize) {
            let _ = self.ask_to_remove(&pod.metadata.name, &pod.metadata.uid).await.inspect_err(warn_of_leftover);
        }
    }

    /// Makes a pod and returns its uid, or `None` if another pod has this name.
    pub(super) async fn add(&self, name: &str, definition: &PodDefinition) -> Result<Option<String>> {
        let (manifest, began) = (definition.manifest(name), Instant::now());
        for _ in 0..CREATE_ATTEMPTS {
            match self.create::<PodObject>(Resource::Pods, &manifest).await? {
                Response::Done(pod) => return Ok(Some(pod.metadata.uid)),
                Response::Conflict(refusal) if refusal.reason == "AlreadyExists" => return Ok(None),
                _ => pause(began).await,
            }
        }
        Err(Error::busy("the cluster is making too many pods at once"))
    }

    async fn same_pod(&self, name: &str, uid: &str) -> Result<Option<PodObject>> {
        Ok(self.get::<PodObject>(Resource::Pods, name).await?.filter(|pod| pod.metadata.uid == uid))
    }

    /// Waits until the pod runs. If it never does, it is removed, so that it takes up no name and no quota.
    pub(super) async fn await_running(
        &self,
        name: &str,
        uid: &str,
        definition: &PodDefinition,
        progress: &Progress,
    ) -> Result<()> {
        let (began, timeout) = (Instant::now(), Duration::from_secs(definition.settings.start_timeout_s.into()));
        let failure = loop {
            let pod = self.same_pod(name, uid).await?;
            match pod.map_or(Phase::Ended("its pod was deleted".into()), |pod| definition.phase(&pod)) {
                Phase::Running => {
                    debug!(uid, ms = began.elapsed().as_millis(), "the pod runs");
                    return Ok(());
                }
                Phase::Stuck(error) => break error,
                Phase::Ended(why) => break manifest::never_ran(&why),
                Phase::Waiting(why) if began.elapsed() > timeout => {
                    break Error::failed(format!("the pod has not started after {timeout:?}: {why}"))
                        .next("ask for less memory or fewer cpus, or ask the user for more nodes or a longer `start_timeout_s`");
                }
                Phase::Waiting(why) => _ = progress.send_replace(format!("waiting for the pod: {why}")),
            }
            pause(began).await;
        };
        let _ = self.remove(name, uid).await.inspect_err(warn_of_leftover);
        Err(failure)
    }

    async fn ask_to_remove(&self, name: &str, uid: &str) -> Result<()> {
        let only_this =
            DeleteParams::default().preconditions(Preconditions { uid: Some(uid.into()), resource_version: None });
        debug!(uid, "removing a pod");
        self.ask::<AnyObject>(Resource::Pods, |route| route.delete(name, &only_this)).await.map(drop)
    }

    /// Returns once the pod is gone.
    pub(super) async fn remove(&self, name: &str, uid: &str) -> Result<()> {
        let began = Instant::now();
        self.ask_to_remove(name, uid).await?;
        while self.same_pod(name, uid).await.map_err(|error| error.or_dispatched(Dispatched::Yes))?.is_some() {
            if began.elapsed() > REMOVAL_TIMEOUT {
                return Err(Error::failed(format!(
                    "the pod {name} was deleted, and is still there after {REMOVAL_TIMEOUT:?}"
                ))
                .next("ask the user whether its node is down; the cluster removes it when it can")
                .or_dispatched(Dispatched::Yes));
            }
            pause(began).await;
        }
        Ok(())
    }
}
