//! A task's work on one desktop as a zip for someone who was not there, or as a scenario that replays it.

mod archive;
mod html;
mod markdown;
mod overview;
mod recording;
mod source;
mod summary;
mod testimony;

pub use archive::{ZipFile, is_evidence};
pub use overview::Counts;
pub use recording::ScenarioFile;
pub use summary::{Verdict, gist, trouble};
pub use testimony::statements;

use crate::parts::checkpoint::CheckpointName;
use crate::tool::{CALL_TIMEOUT, Caller, Table};
use deskglove_engine::tasks::Task;
use deskglove_engine::{Desktop, Secrets, blocking};
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use deskglove_model::protocol::Secret;
use deskglove_model::protocol::files::FileInfo;
use deskglove_model::protocol::system::Fingerprint;
use overview::{AgentProgram, DesktopSummary, Head, Program};
use serde_json::{Value, json};
use source::Source;
use std::fs::File;
use std::path::PathBuf;

const FORMAT_VERSION: u32 = 1;

/// Whose calls to export, and which further texts to take out of them.
pub struct Export<'a> {
    pub caller: Caller<'a>,
    pub table: Table,
    pub desktop: &'a Desktop,
    pub task: &'a Task,
    pub redact: &'a [String],
}

impl Export<'_> {
    /// Whether the task has done nothing on this desktop that would make evidence worth keeping.
    pub fn is_empty(&self) -> bool {
        !self.task.journal.entries(self.desktop.serial).0.iter().any(|entry| entry.is_work)
    }

    async fn agent(&self) -> Result<AgentProgram> {
        let agent = self.desktop.agent().await?;
        let (sha256, _) = self.desktop.call(Fingerprint, &[], CALL_TIMEOUT, self.caller.progress).await?;
        Ok(AgentProgram { agent, sha256 })
    }

    /// A desktop that is off or has crashed still has evidence, so whatever it cannot tell is left null.
    async fn head(&self, files: Vec<FileInfo>, failure: Option<Value>) -> Result<Head> {
        let desktop = self.desktop;
        let state = desktop.machine.state().await.ok().map(|state| state.power.to_string());
        let tree = desktop.checkpoint_tree().await.ok();
        let checkpoint = tree.as_ref().and_then(|tree| tree.get(tree.current.as_ref()?).ok());
        let checkpoint = json!(checkpoint.map(CheckpointName::from));
        let sha256 = blocking(|_| deskglove_files::own_hash()).await?;
        Ok(Head {
            format_version: FORMAT_VERSION,
            created_at: format!("{:.0}", jiff::Timestamp::now()),
            run_id: self.caller.engine.run_id.clone(),
            task_id: self.task.id.clone(),
            host: Program { version: env!("CARGO_PKG_VERSION").into(), os: std::env::consts::OS.into(), sha256 },
            agent: self.agent().await.ok(),
            vm: DesktopSummary { name: desktop.name().into(), kind: desktop.identity().kind.into(), state, checkpoint },
            files: files.iter().map(|file| json!(file)).collect(),
            failure,
        })
    }

    async fn source(&self) -> Source {
        self.desktop.make_password_a_secret().await;
        let ((entries, dropped_calls), listed) = (self.task.journal.entries(self.desktop.serial), Secrets::default());
        self.redact.iter().for_each(|text| listed.add(text));
        let skipped_secrets = self.redact.iter().filter(|text| !Secret::is_long_enough(text)).count();
        let (store, secrets) = (self.caller.engine.journals.clone(), self.desktop.secrets.clone());
        Source { table: self.table, store, entries, secrets, listed, dropped_calls, skipped_secrets }
    }

    /// Writes the zip into an open file. `failure` tells why a scenario failed.
    pub async fn into_file(self, zip: File, failure: Option<Value>) -> Result<()> {
        let (head, source) = (self.head(Vec::new(), failure).await?, self.source().await);
        blocking(move |may_go_on| {
            archive::fill(zip, head, &source, may_go_on).doing("cannot write the evidence").map(drop)
        })
        .await
    }

    /// Writes the zip at `path`. `files` are listed in it beside those that the task's own calls described.
    pub async fn into_zip(self, path: PathBuf, files: Vec<FileInfo>, failure: Option<Value>) -> Result<ZipFile> {
        let (head, source) = (self.head(files, failure).await?, self.source().await);
        blocking(move |may_go_on| archive::write(&path, head, &source, may_go_on)).await
    }

    pub async fn into_scenario(self, path: PathBuf) -> Result<ScenarioFile> {
        // A connection to the agent brings the secrets that were typed through other servers.
        if let Err(error) = self.agent().await {
            tracing::debug!(code = ?error.code, "the scenario is written without an answer from the agent");
        }
        let grants = self.desktop.machine.state().await.map(|state| state.grants).unwrap_or_default();
        let source = self.source().await;
        blocking(move |_| recording::write(&path, &source, &grants)).await
    }
}
