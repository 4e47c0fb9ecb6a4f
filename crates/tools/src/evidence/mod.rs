//! A task's work on one desktop as a zip, for someone who was not there.

mod archive;
mod html;
mod markdown;
pub mod recording;
pub mod summary;

use crate::definitions::checkpoint;
use crate::definitions::files::describe;
use crate::present::put;
use crate::table::{Access, Definition};
use crate::{CALL_TIMEOUT, Caller, Context, Outcome};
use deskglove_engine::tasks::Task;
use deskglove_engine::{Desktop, Secrets, blocking};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::Secret;
use deskglove_model::protocol::files::FileInfo;
use deskglove_model::protocol::system::Fingerprint;
use deskglove_model::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::fs::File;

const FORMAT_VERSION: u32 = 1;

/// Export this task's calls on a desktop, with their assertions and screenshots, as a zip on the host: report.html, report.md
/// and evidence.json. Do it before vm_end_turn. Secrets are taken out of the text, not out of screenshots. A host_path ending in
/// .toml gets a scenario instead, which `deskglove run` replays.
#[derive(Deserialize, JsonSchema)]
pub struct Evidence {
    /// Under a host dir: the zip, or a folder/ for it.
    host_path: String,
    /// Paths on the desktop whose hashes to record.
    #[serde(default)]
    #[schemars(length(max = 64))]
    files: Vec<String>,
    /// More text to take out, of 4 characters or more.
    #[serde(default)]
    #[schemars(length(max = 100))]
    redact: Vec<String>,
}

/// A desktop that is off, or has crashed, still has evidence.
async fn agent(caller: Caller<'_>, desktop: &Desktop) -> Result<Value> {
    let mut agent = json!(desktop.agent().await?);
    agent["sha256"] = desktop.call(Fingerprint, &[], CALL_TIMEOUT, caller.progress).await?.0.into();
    Ok(agent)
}

/// What is said of the whole, and where the calls come from.
async fn gather(
    caller: Caller<'_>,
    desktop: &Desktop,
    task: &Task,
    files: Vec<FileInfo>,
    redact: &[String],
) -> Result<(Value, archive::Source)> {
    let state = desktop.machine.state().await.ok().map(|state| state.power);
    let tree = desktop.checkpoint_tree().await.ok();
    let checkpoint = tree.as_ref().and_then(|tree| tree.get(tree.current.as_ref()?).ok()).map(checkpoint::brief);
    let head = json!({
        "format_version": FORMAT_VERSION,
        "created_at": format!("{:.0}", jiff::Timestamp::now()),
        "run_id": caller.engine.run_id,
        "task_id": task.id,
        "host": { "version": env!("CARGO_PKG_VERSION"), "os": std::env::consts::OS, "sha256": blocking(|_| deskglove_files::own_hash()).await? },
        "agent": agent(caller, desktop).await.ok(),
        "vm": { "name": desktop.name(), "kind": desktop.identity().kind, "state": state, "checkpoint": checkpoint },
        "files": files,
    });
    desktop.make_password_a_secret().await;
    let ((entries, dropped_calls), listed) = (task.journal.entries(desktop.serial), Secrets::default());
    redact.iter().for_each(|text| listed.add(text));
    let skipped_secrets = redact.iter().filter(|text| !Secret::is_long_enough(text)).count();
    let (store, secrets) = (caller.engine.journals.clone(), desktop.secrets.clone());
    let source = archive::Source { store, entries, secrets, listed, dropped_calls, skipped_secrets };
    Ok((head, source))
}

/// `failure` is that of a scenario, and `redact` holds its variables.
pub async fn export(
    caller: Caller<'_>,
    desktop: &Desktop,
    task: &Task,
    zip: File,
    failure: Option<Value>,
    redact: &[String],
) -> Result<()> {
    let (mut head, source) = gather(caller, desktop, task, Vec::new(), redact).await?;
    put(&mut head, "failure", failure);
    blocking(move |may_go_on| archive::fill(zip, head, &source, may_go_on).doing("cannot write the evidence").map(drop))
        .await
}

impl Definition for Evidence {
    const NAME: &str = "vm_evidence";
    const TITLE: &str = "Export evidence";
    const ACCESS: Access = Access::Exports;
    const HOLDS_STATE: bool = true;
    const RETURNS: &str = "`host_path`, `bytes`, `sha256`, and the counts `calls`, `errors`, `failed`, `unverified`, `assertions`, `assertions_failed`, `screenshots`, \
        `dropped_calls`, `dropped_screenshots`, `skipped_secrets`. For a [scenario](scenarios.md#recording), `host_path`, the counts `steps` and `checks`, \
        `variables` (to set for a replay), `warnings`";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let (Context { caller, desktop, task, .. }, now) = (context, jiff::Timestamp::now());
        let mut path = caller.host_dirs.resolve(&self.host_path)?;
        if path.is_dir() || self.host_path.ends_with(['/', '\\']) {
            path.push(format!("evidence-{}-{:04x}.zip", now.strftime("%Y%m%d-%H%M%S"), fastrand::u16(..)));
        }
        caller.host_dirs.check_writable(&path)?;
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            let (_, source) = gather(*caller, desktop, task, Vec::new(), &self.redact).await?;
            return blocking(move |_| recording::write(&path, &source)).await.map(Outcome::from);
        }
        if path.exists() && !archive::is_evidence(&path) {
            return Err(Error::invalid(
                "host_path",
                format_args!("{path:?} exists and is no earlier evidence, so it is not replaced"),
            ));
        }
        let mut files = Vec::new();
        if !self.files.is_empty() {
            caller.engine.check_may_operate(desktop)?;
            files = describe(context, self.files).await?;
        }
        let (head, source) = gather(*caller, desktop, task, files, &self.redact).await?;
        let is_empty = !source.entries.iter().any(|entry| entry.is_work);
        let advice = "this task has no calls on that desktop: check task_id, and export before vm_end_turn";
        if is_empty && path.exists() {
            return Err(
                Error::invalid("host_path", "exists, and is not replaced by evidence that is empty").next(advice)
            );
        }
        let mut json = blocking(move |may_go_on| archive::write(&path, head, &source, may_go_on)).await?;
        put(&mut json, "next", is_empty.then_some(advice));
        Ok(json.into())
    }
}
