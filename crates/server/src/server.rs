//! An engine together with the tools that it offers, whatever the transport.

use crate::backend::{Backend, ErrorObject, ListedResource, ListedTool, ToolCall};
use anyhow::{Result, anyhow};
use async_trait::async_trait;
use deskglove_engine::tasks::{self, CLI_TASK};
use deskglove_engine::{Engine, HostDirs};
use deskglove_machines::Machine;
use deskglove_machines::catalog::Catalog;
use deskglove_machines::link::Progress;
use deskglove_machines::paths::Paths;
use deskglove_model::Error;
use deskglove_tools::resources::{self, Resource};
use deskglove_tools::{Caller, Offer, Outcome, Tool};
use rmcp::model::{JsonObject, ToolAnnotations};
use serde_json::Value;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub struct Server {
    pub engine: Engine,
    pub offer: Offer,
    pub host_dirs: HostDirs,
    pub paths: Paths,
    requests_begun: AtomicU64,
    /// Each request under way holds a clone, so the reference count says whether the server is idle.
    in_use: Arc<()>,
}

impl Server {
    /// Makes a server for all the desktops of a catalog.
    pub fn new(catalog: Catalog, allow_input: bool) -> Result<Self> {
        Self::with_machines(catalog.fixed(), catalog, allow_input)
    }

    /// Makes a server that starts out with only these desktops.
    pub fn with_machines(machines: Vec<Arc<dyn Machine>>, catalog: Catalog, allow_input: bool) -> Result<Self> {
        let paths = catalog.paths().clone();
        let (engine, host_dirs) = (Engine::new(machines, catalog, allow_input), HostDirs::named(&[], &paths)?);
        Ok(Self {
            engine,
            offer: Offer::default(),
            host_dirs,
            paths,
            requests_begun: AtomicU64::new(0),
            in_use: Arc::default(),
        })
    }

    /// The caller for calls that this process makes itself, as the doctor does.
    pub fn caller<'a>(&'a self, progress: &'a Progress) -> Caller<'a> {
        Caller {
            engine: &self.engine,
            offer: &self.offer,
            host_dirs: &self.host_dirs,
            default_task: Some(CLI_TASK),
            progress,
            is_person: false,
            sees_secrets: false,
        }
    }

    /// Returns a desktop's name as the config spells it, under which its password is stored. One that has no console has
    /// no use for a password, and is refused.
    pub fn name_of_vm(&self, vm: &str) -> Result<String> {
        let desktop = self.engine.desktop(Some(vm))?;
        if desktop.machine.as_console().is_none() {
            return Err(anyhow!(desktop.identity().cannot("use a password", "a VM or a vnc desktop").reason));
        }
        Ok(desktop.name().into())
    }

    /// The server counts as busy until the returned guard is dropped.
    pub(crate) fn begin_request(&self) -> Arc<()> {
        self.requests_begun.fetch_add(1, Ordering::Relaxed);
        self.in_use.clone()
    }

    /// Returns `None` during a request. Two equal marks show that the server was idle between them.
    pub(crate) fn idle_mark(&self) -> Option<u64> {
        (Arc::strong_count(&self.in_use) == 1).then(|| self.requests_begun.load(Ordering::Relaxed))
    }
}

fn listed(tool: &'static Tool, schema: JsonObject, offer: &Offer) -> ListedTool {
    let hints = offer.hints(tool);
    let mut annotations =
        ToolAnnotations::new().read_only(hints.read_only).destructive(hints.destructive).open_world(hints.open_world);
    // Clients decide by the other three whether to ask the user, so those are spelt out even where they are the default.
    // This one means nothing for a tool that only reads.
    annotations.idempotent_hint = (hints.idempotent && !hints.read_only).then_some(true);
    ListedTool::new(tool.name, tool.description.as_str(), schema).with_title(tool.title).with_annotations(annotations)
}

#[async_trait]
impl Backend for Server {
    fn offer(&self) -> &Offer {
        &self.offer
    }

    fn list_tools(&self) -> Vec<ListedTool> {
        let schemas = deskglove_tools::listed_schemas(&self.offer);
        schemas.into_iter().map(|(tool, schema)| listed(tool, schema, &self.offer)).collect()
    }

    async fn call_tool(self: Arc<Self>, call: ToolCall, progress: &Progress) -> Outcome {
        let _busy = self.begin_request();
        let default_task = call.connection.as_deref().map(tasks::default_id);
        let host_dirs = call.callers_folder.map(|folder| self.host_dirs.at(&folder));
        let viewers_offer = call.is_viewer.then(|| self.offer.for_a_person());
        let caller = Caller {
            default_task: default_task.as_deref(),
            host_dirs: host_dirs.as_ref().unwrap_or(&self.host_dirs),
            offer: viewers_offer.as_ref().unwrap_or(&self.offer),
            is_person: call.is_viewer,
            ..self.caller(progress)
        };
        deskglove_tools::call(caller, &call.tool, call.arguments).await
    }

    async fn list_resources(&self) -> Vec<ListedResource> {
        let (_busy, progress) = (self.begin_request(), Progress::default());
        let found = resources::list(self.caller(&progress)).await;
        found.into_iter().map(|(uri, title)| ListedResource { uri, title }).collect()
    }

    async fn read_resource(&self, uri: String, cursor: Option<String>) -> Result<Value, ErrorObject> {
        let (_busy, progress) = (self.begin_request(), Progress::default());
        let read = async { Resource::at(&uri)?.read(self.caller(&progress), cursor).await };
        read.await.map_err(|error| self.describe_error(error))
    }

    async fn resource_version(&self, uri: String, seen: Option<u64>) -> Result<u64, ErrorObject> {
        let (_busy, progress) = (self.begin_request(), Progress::default());
        let version = async { Resource::at(&uri)?.version(self.caller(&progress), seen).await };
        version.await.map_err(|error| self.describe_error(error))
    }

    fn end_connection(&self, connection: &str) {
        self.engine.end_turn(&tasks::default_id(connection), None);
    }

    fn describe_error(&self, error: Error) -> ErrorObject {
        deskglove_tools::describe_error(&self.engine, error).into()
    }
}
