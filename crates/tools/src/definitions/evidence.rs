use crate::evidence::{Export, ScenarioFile, ZipFile, is_evidence};
use crate::parts::files::describe;
use crate::prelude::*;
use crate::redaction::Redactor;
use crate::schema::{Marker, SoughtText};

/// Export this task's calls on a desktop, with their assertions and screenshots, as a zip on the host: report.html, report.md
/// and evidence.json. Do it before vm_end_turn. Secrets are taken out of the text, not out of screenshots. A host_path ending in
/// .toml gets a scenario instead, which `deskglove run` replays.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    /// Under a host dir: the zip, or a folder/ for it.
    pub host_path: HostPath,
    /// Paths on the desktop whose hashes to record.
    #[serde(default)]
    #[schemars(length(max = 64))]
    pub files: Vec<String>,
    /// More text to take out, of 4 characters or more.
    #[serde(default)]
    #[schemars(length(max = 100), extend("x-marker" = Marker::Sought))]
    pub redact: Vec<SecretText>,
    /// What went wrong, for the top of the report.
    #[schemars(length(max = 20_000))]
    pub failure: Option<SoughtText>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum EvidenceOutput {
    Zip(ZipFile),
    Scenario(ScenarioFile),
}

impl Definition for Evidence {
    type Output = EvidenceOutput;
    const NAME: &str = "vm_evidence";
    const TITLE: &str = "Export evidence";
    const ACCESS: Access = Access::Exports;
    const HOLDS_STATE: bool = true;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for Evidence {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let &Context { caller, table, desktop, task, .. } = context;
        let mut path = caller.host_dirs.resolve(&*self.host_path)?;
        if path.is_dir() || self.host_path.ends_with(['/', '\\']) {
            let now = jiff::Timestamp::now();
            path.push(format!("evidence-{}-{:04x}.zip", now.strftime("%Y%m%d-%H%M%S"), fastrand::u16(..)));
        }
        caller.host_dirs.check_writable(&path)?;
        let redact: Vec<_> = self.redact.into_iter().map(|text| text.0).collect();
        let export = Export { caller, table, desktop, task, redact: &redact };
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            return export.into_scenario(path).await.map(EvidenceOutput::Scenario);
        }
        if path.exists() && !is_evidence(&path) {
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
        let is_empty = export.is_empty();
        let advice = "this task has no calls on that desktop: check task_id, and export before vm_end_turn";
        if is_empty && path.exists() {
            return Err(
                Error::invalid("host_path", "exists, and is not replaced by evidence that is empty").next(advice)
            );
        }
        let failure = self.failure.map(|SoughtText(mut reason)| {
            Redactor::for_records(&desktop.secrets).text(&mut reason);
            serde_json::json!({ "reason": reason })
        });
        let zip = export.into_zip(path, files, failure).await?;
        Ok(EvidenceOutput::Zip(ZipFile { next: is_empty.then(|| advice.into()), ..zip }))
    }
}
