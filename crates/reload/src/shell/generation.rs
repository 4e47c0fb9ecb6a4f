//! One generation: a worker together with the build that it runs.

use super::program::Program;
use super::worker_process::WorkerProcess;
use crate::protocol::Request;
use deskglove_engine::ownership::Registry;
use deskglove_machines::catalog::{Catalog, Family};
use deskglove_machines::link::Progress;
use deskglove_model::error::Cause;
use deskglove_model::{Error, Result};
use deskglove_server::{ErrorObject, ListedTool};
use deskglove_tools::Outcome;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tracing::{debug, warn};

pub const START_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Build {
    /// The number that `dev_server` reports as the generation.
    pub number: u64,
    pub source_hash: String,
    pub program: Arc<Program>,
}

/// The name under which a worker's tasks own desktops. They keep those desktops for as long as the shell holds this.
#[derive(Clone)]
pub struct Owner {
    tag: u64,
    registry: Arc<Registry>,
}

/// Each call holds the generation that it went to, so an old worker ends with its last call.
pub struct Generation {
    pub worker: WorkerProcess,
    pub build: Build,
    pub tools: Vec<ListedTool>,
    /// This passes to the next generation, unless the worker has died.
    pub owner: Owner,
    /// Each tool call under way holds a clone.
    calls: Arc<()>,
}

/// Reads the JSON of a worker's successful reply.
pub fn decode<T: DeserializeOwned>(json: Value) -> Result<T> {
    serde_json::from_value(json).map_err(|error| Error::failed(error.to_string()).because(Cause::BadMessage))
}

impl Generation {
    /// Starts a worker, and waits until it has listed its tools. Without `owner`, its tasks start out owning nothing.
    pub async fn start(build: Build, catalog: &Catalog, owner: Option<Owner>) -> Result<Arc<Self>> {
        let (tag, mut catalog) = (owner.as_ref().map_or_else(|| fastrand::u64(..), |own| own.tag), catalog.clone());
        let family = Family { owner: tag, sandbox: catalog.family.as_ref().map_or(0, |family| family.sandbox) };
        catalog.family = Some(family.clone());
        let owner = owner.unwrap_or_else(|| Owner { tag, registry: Registry::of(&catalog).into() });
        owner.registry.join()?;
        let worker = WorkerProcess::start(&build.program.path, &family)?;
        let mut new = Self { worker, build, tools: Vec::new(), owner, calls: Arc::default() };
        new.tools = new.request(Request::ListTools, START_TIMEOUT).await?;
        debug!(generation = new.build.number, pid = new.worker.pid, tools = new.tools.len(), "a worker is ready");
        Ok(new.into())
    }

    /// Makes a request on the shell's own behalf, and not on a client's.
    pub async fn request<T: DeserializeOwned>(&self, request: Request, timeout: Duration) -> Result<T> {
        let late = |_| {
            warn!(pid = self.worker.pid, ?timeout, "a worker did not answer in time");
            Error::failed(format!("the worker did not answer within {timeout:?}")).because(Cause::Timeout)
        };
        match tokio::time::timeout(timeout, self.worker.ask(request, &Progress::default())).await.map_err(late)?? {
            Outcome { is_error: false, json, .. } => decode(json),
            refusal => Err(Error::failed(ErrorObject::from(refusal.json).reason)),
        }
    }

    /// A tool call counts as in flight until the returned guard is dropped.
    pub fn begin_call(&self) -> Arc<()> {
        self.calls.clone()
    }

    pub fn calls_in_flight(&self) -> usize {
        Arc::strong_count(&self.calls) - 1
    }
}
