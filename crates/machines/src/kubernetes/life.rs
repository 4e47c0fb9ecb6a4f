//! Making, awaiting, finding and removing pods.

use super::cluster::{Cluster, Reply, Resource};
use super::manifest::{self, MANAGED_BY, ORIGIN, Phase, Record};
use crate::link::Progress;
use deskglove_model::{Dispatched, Error, Result};
use jiff::{SignedDuration, Timestamp};
use kube::api::{DeleteParams, ListParams, Preconditions};
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, Instant};

const PAGE_SIZE: u32 = 500;
const MAX_PAGES: usize = 10;
/// Pods that are made at once contend for the quota's counter.
const CREATE_ATTEMPTS: usize = 8;
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(60);
/// So long the reason why a pod ended can still be read.
const KEPT_AFTER_DEADLINE: SignedDuration = SignedDuration::from_hours(1);

/// Quick at first, and easy on the API server during a long pull.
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
            runtime.spawn(async move { cluster.ask_to_remove(&name, &uid).await });
        }
    }
}

impl Cluster {
    async fn list(&self, mut filter: ListParams) -> Result<Vec<Value>> {
        let mut pods = Vec::new();
        filter.limit = Some(PAGE_SIZE);
        for _ in 0..MAX_PAGES {
            let Reply::Done(mut page) = self.ask(Resource::Pods, |route| route.list_metadata(&filter)).await? else {
                break;
            };
            pods.extend(page["items"].as_array_mut().into_iter().flat_map(std::mem::take));
            filter.continue_token =
                page["metadata"]["continue"].as_str().filter(|rest| !rest.is_empty()).map(Into::into);
            if filter.continue_token.is_none() {
                break;
            }
        }
        Ok(pods)
    }

    /// Each with its pod's uid.
    pub(super) async fn desktops(&self, only: Option<&str>) -> Result<Vec<(Record, String)>> {
        let mut filter = ListParams::default().labels(&format!("{MANAGED_BY}=deskglove,{ORIGIN}!=scenario"));
        filter.field_selector = only.map(|name| format!("metadata.name={}", manifest::pod_name(name)));
        let desktop = |pod: Value| {
            let (record, metadata) = (Record::of(&pod).or_else(|| Record::in_place_of(&pod))?, &pod["metadata"]);
            let is_there =
                metadata["name"] == manifest::pod_name(&record.name) && metadata["deletionTimestamp"].is_null();
            is_there.then(|| (record, manifest::uid(&pod).into()))
        };
        Ok(self.list(filter).await?.into_iter().filter_map(desktop).collect())
    }

    /// An ended pod uses nothing, but Kubernetes keeps its object, and so its name.
    pub(super) async fn sweep(&self) {
        let ended = ListParams::default().labels(&format!("{MANAGED_BY}=deskglove")).fields("status.phase=Failed");
        let is_old = |pod: &&Value| {
            let made = pod["metadata"]["creationTimestamp"].as_str().and_then(|at| at.parse::<Timestamp>().ok());
            made.zip(Record::of(pod)).is_some_and(|(made, record)| {
                let life = SignedDuration::from_mins(record.settings.deadline_minutes.into());
                self.now().duration_since(made) > life + KEPT_AFTER_DEADLINE
            })
        };
        for pod in self.list(ended).await.iter().flatten().filter(is_old).take(PAGE_SIZE as usize) {
            let _ = self.ask_to_remove(pod["metadata"]["name"].as_str().unwrap_or_default(), manifest::uid(pod)).await;
        }
    }

    /// The new pod's uid, or `None` if one has this name.
    pub(super) async fn add(&self, name: &str, record: &Record) -> Result<Option<String>> {
        let (manifest, began) = (record.manifest(name), Instant::now());
        for _ in 0..CREATE_ATTEMPTS {
            match self.create(Resource::Pods, &manifest).await? {
                Reply::Done(pod) => return Ok(Some(manifest::uid(&pod).into())),
                Reply::Conflict(status) if status["reason"] == "AlreadyExists" => return Ok(None),
                _ => pause(began).await,
            }
        }
        Err(Error::busy("the cluster is making too many pods at once"))
    }

    async fn same_pod(&self, name: &str, uid: &str) -> Result<Option<Value>> {
        Ok(self.get(Resource::Pods, name).await?.filter(|pod| manifest::uid(pod) == uid))
    }

    /// One that does not come to run is removed, so that it holds no name and no quota.
    pub(super) async fn await_running(
        &self,
        name: &str,
        uid: &str,
        record: &Record,
        progress: &Progress,
    ) -> Result<()> {
        let (began, timeout) = (Instant::now(), Duration::from_secs(record.settings.start_timeout_s.into()));
        let failure = loop {
            let pod = self.same_pod(name, uid).await?;
            match pod.map_or(Phase::Ended("its pod was deleted".into()), |pod| record.phase(&pod)) {
                Phase::Running => return Ok(()),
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
        let _ = self.remove(name, uid).await;
        Err(failure)
    }

    async fn ask_to_remove(&self, name: &str, uid: &str) -> Result<()> {
        let only_this =
            DeleteParams::default().preconditions(Preconditions { uid: Some(uid.into()), resource_version: None });
        self.ask(Resource::Pods, |route| route.delete(name, &only_this)).await.map(drop)
    }

    /// Returns once it is gone.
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
