//! What MCP asks of a server. It is answered in this process, or with --dev by the shell's worker.

use crate::dev::Shell;
use crate::server::Server;
use deskglove_engine::tasks;
use deskglove_machines::link::Progress;
use deskglove_model::Error;
use deskglove_tools::resources::{self, Resource};
use deskglove_tools::{Caller, Outcome};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::watch;

#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub arguments: Map<String, Value>,
    /// Tells the connection from all others, if the transport has connections.
    pub connection: Option<String>,
    pub callers_folder: Option<PathBuf>,
    pub is_viewer: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Question {
    Tools,
    Call(Call),
    /// Pairs of a URI and a title.
    Resources,
    Read {
        uri: String,
        cursor: Option<String>,
    },
    Version {
        uri: String,
        seen: Option<u64>,
    },
}

#[derive(Clone)]
pub enum Backend {
    Own(Arc<Server>),
    Shell(Arc<Shell>),
}

impl Backend {
    pub async fn ask(&self, question: Question, progress: &Progress) -> Outcome {
        match self {
            Self::Own(server) => server.answer(question, progress).await,
            Self::Shell(shell) => shell.ask(question, progress).await,
        }
    }

    /// Ends its default task, before any later question is answered.
    pub fn end_connection(&self, connection: &str) {
        match self {
            Self::Own(server) => server.end_connection(connection),
            Self::Shell(shell) => shell.end_connection(connection),
        }
    }

    pub fn offers_resources(&self) -> bool {
        match self {
            Self::Own(server) => resources::are_offered(&server.offer).is_ok(),
            Self::Shell(shell) => resources::are_offered(&shell.offer).is_ok(),
        }
    }

    pub fn describe(&self, error: Error) -> Value {
        match self {
            Self::Own(server) => deskglove_tools::describe_error(&server.engine, error),
            Self::Shell(shell) => shell.refusal(error, false).json,
        }
    }

    /// `None` where the tools never change.
    pub fn tool_changes(&self) -> Option<watch::Receiver<()>> {
        if let Self::Shell(shell) = self { Some(shell.tool_changes.subscribe()) } else { None }
    }
}

impl Server {
    pub fn end_connection(&self, connection: &str) {
        self.engine.end_turn(&tasks::default_id(connection), None);
    }

    async fn call(&self, call: Call, own: Caller<'_>) -> Outcome {
        let default_task = call.connection.as_deref().map(tasks::default_id);
        let host_dirs = call.callers_folder.map(|folder| self.host_dirs.at(&folder));
        let viewers_offer = call.is_viewer.then(|| self.offer.for_a_person());
        let caller = Caller {
            default_task: default_task.as_deref(),
            host_dirs: host_dirs.as_ref().unwrap_or(own.host_dirs),
            offer: viewers_offer.as_ref().unwrap_or(own.offer),
            is_person: call.is_viewer,
            ..own
        };
        deskglove_tools::call(caller, &call.tool, call.arguments).await
    }

    pub async fn answer(&self, question: Question, progress: &Progress) -> Outcome {
        let (caller, _in_use) = (self.caller(progress), self.in_use());
        let answer = match question {
            Question::Call(call) => return self.call(call, caller).await,
            Question::Tools => Ok(json!(crate::mcp::listed_tools(&self.offer))),
            Question::Resources => Ok(json!(resources::list(caller).await)),
            Question::Read { uri, cursor } => async { Resource::at(&uri)?.read(caller, cursor).await }.await,
            Question::Version { uri, seen } => {
                async { Resource::at(&uri)?.version(caller, seen).await.map(Value::from) }.await
            }
        };
        let refuse = |error| Outcome { is_error: true, ..deskglove_tools::describe_error(&self.engine, error).into() };
        answer.map_or_else(refuse, Outcome::from)
    }
}
