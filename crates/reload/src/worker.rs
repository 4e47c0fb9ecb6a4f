//! A worker: the child process that answers the shell's requests with an ordinary server.

use crate::protocol::{self, AgentReport, AgentStatus, Request, ToShell, ToWorker};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use deskglove_engine::Desktop;
use deskglove_machines::Power;
use deskglove_machines::link::Progress;
use deskglove_model::{Error, Result};
use deskglove_server::http::StandaloneViewer;
use deskglove_server::{Backend, ErrorObject, Server};
use deskglove_tools::Outcome;
use serde::Serialize;
use serde_json::json;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::{Mutex, mpsc};
use tokio::task::AbortHandle;
use tracing::{debug, warn};

struct Worker {
    server: Arc<Server>,
    viewer: Mutex<Option<StandaloneViewer>>,
}

/// Returns `None` for a desktop that is off, or whose kind starts a new agent for each worker anyway.
async fn renew_agent(desktop: &Desktop, spare_vms: bool, progress: &Progress) -> Result<Option<AgentStatus>> {
    let is_vm = desktop.machine.as_vm().is_some();
    let outlasts_workers = desktop.identity().capabilities.agent.outlasts_server();
    if !outlasts_workers || desktop.machine.state().await?.power != Power::Running {
        return Ok(None);
    }
    // An agent of another protocol generation gives an error here, and must be replaced too.
    if desktop.has_own_agent(progress).await == Ok(true) {
        return Ok(Some(AgentStatus::Current));
    }
    desktop.ownership.refresh().await?;
    if desktop.ownership.owner()?.is_some_and(|owner| !desktop.ownership.is_task(&owner, &owner.task_id)) {
        return Err(Error::failed("a task of another server owns it"));
    }
    match is_vm && spare_vms {
        true => Ok(Some(AgentStatus::Pending)),
        false => desktop.update_agent(progress).await.map(|_| Some(AgentStatus::Replaced)),
    }
}

fn success(value: impl Serialize) -> Outcome {
    json!(value).into()
}

fn outcome(result: Result<impl Serialize, ErrorObject>) -> Outcome {
    result.map_or_else(|error| Outcome { is_error: true, ..success(error) }, success)
}

impl Worker {
    async fn renew_agents(&self, names: &[String], spare_vms: bool, progress: &Progress) -> Vec<AgentReport> {
        let mut reports = Vec::new();
        for name in names {
            let Ok(desktop) = self.server.engine.find_desktop(name).await else { continue };
            progress.send_replace(format!("replacing the agent of {}", desktop.name()));
            let status = renew_agent(&desktop, spare_vms, progress).await.unwrap_or_else(|error| {
                warn!(vm = desktop.name(), code = ?error.code, cause = ?error.cause, "an agent was not replaced");
                Some(AgentStatus::Stale { reason: error.reason })
            });
            reports.extend(status.map(|status| AgentReport { vm: desktop.name().into(), status }));
        }
        reports
    }

    async fn answer(&self, request: Request, progress: &Progress) -> Outcome {
        let server = &self.server;
        match request {
            Request::ListTools => success(server.list_tools()),
            Request::CallTool(call) => server.clone().call_tool(call, progress).await,
            Request::ListResources => success(server.list_resources().await),
            Request::ReadResource { uri, cursor } => outcome(server.read_resource(uri, cursor).await),
            Request::ResourceVersion { uri, seen } => outcome(server.resource_version(uri, seen).await),
            Request::RenewAgents { desktops, spare_vms } => {
                success(self.renew_agents(&desktops, spare_vms, progress).await)
            }
            Request::OpenViewer(port) => match StandaloneViewer::open(server, port).await {
                Ok(viewer) => success(&self.viewer.lock().await.insert(viewer).address),
                Err(error) => outcome(Err::<(), _>(server.describe_error(Error::failed(format!("{error:#}"))))),
            },
            Request::CloseViewer => {
                if let Some(viewer) = self.viewer.lock().await.take() {
                    viewer.close().await;
                }
                success(())
            }
        }
    }

    /// Answers one request, and passes its progress on to the shell meanwhile.
    async fn serve(self: Arc<Self>, id: u64, request: Request, shell: mpsc::Sender<ToShell>) {
        let (progress, mut notes) = tokio::sync::watch::channel(String::new());
        let mut answering = std::pin::pin!(self.answer(request, &progress));
        let Outcome { json, images, is_error } = loop {
            tokio::select! {
                outcome = &mut answering => break outcome,
                Ok(()) = notes.changed() => drop(shell.try_send(ToShell::Progress(id, notes.borrow_and_update().clone()))),
            }
        };
        let images = images.iter().map(|png| BASE64_STANDARD.encode(png)).collect();
        let _ = shell.send(ToShell::Reply { id, json, images, is_error }).await;
    }
}

/// Serves the shell until it closes this process's standard input.
pub async fn run(server: Server) {
    debug!("serving as a worker");
    let worker = Arc::new(Worker { server: server.into(), viewer: Mutex::default() });
    let (shell, mut input) = (protocol::writer(tokio::io::stdout()), tokio::io::BufReader::new(tokio::io::stdin()));
    let mut running = HashMap::<u64, AbortHandle>::new();
    while let Some(message) = protocol::read(&mut input).await {
        running.retain(|_, request| !request.is_finished());
        match message {
            ToWorker::Request(id, request) => {
                running.insert(id, tokio::spawn(worker.clone().serve(id, request, shell.clone())).abort_handle());
            }
            ToWorker::Cancel(id) => _ = running.remove(&id).inspect(AbortHandle::abort),
            ToWorker::EndConnection(connection) => worker.server.end_connection(&connection),
        }
    }
    debug!("the worker ends");
}
