//! What the evidence says of the work as a whole.
//!
//! An export may take any word out of the head. So its texts are plain strings here, also where they came from an enum.

use super::summary::{ReportedAssertion, shortened};
use crate::json::peek;
use deskglove_model::protocol::AgentInfo;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The first fields of evidence.json.
#[derive(Serialize, Deserialize)]
pub struct Head {
    pub format_version: u32,
    pub created_at: String,
    pub run_id: String,
    pub task_id: String,
    pub host: Program,
    pub agent: Option<AgentProgram>,
    pub vm: DesktopSummary,
    /// Each of these is a `FileInfo`.
    pub files: Vec<Value>,
    /// Why the test failed, if one did. It has a `reason`, and the scenario runner adds fields of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Value>,
}

#[derive(Serialize, Deserialize)]
pub struct Program {
    pub version: String,
    pub os: String,
    pub sha256: String,
}

#[derive(Serialize, Deserialize)]
pub struct AgentProgram {
    #[serde(flatten)]
    pub agent: AgentInfo,
    pub sha256: String,
}

#[derive(Serialize, Deserialize)]
pub struct DesktopSummary {
    pub name: String,
    pub kind: String,
    pub state: Option<String>,
    /// The checkpoint that the desktop's state comes from.
    pub checkpoint: Value,
}

/// The fields of a `FileInfo` that the reports show.
#[derive(Default, Deserialize)]
pub struct FileRow {
    pub resolved: String,
    pub exists: Option<bool>,
    pub sha256: Option<String>,
    size: Option<u64>,
    error: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ScenarioFailure {
    place: String,
    class: String,
    reason: String,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub calls: usize,
    pub errors: usize,
    pub failed: usize,
    pub unverified: usize,
    pub assertions: usize,
    pub assertions_failed: usize,
    pub screenshots: usize,
    pub dropped_calls: u64,
    pub dropped_screenshots: usize,
    pub skipped_secrets: usize,
}

/// Everything but the calls themselves.
pub struct Overview {
    pub head: Head,
    pub counts: Counts,
    pub assertions: Vec<ReportedAssertion>,
    /// When the first call started and the last one ended, in milliseconds.
    pub span: (i64, i64),
}

impl Overview {
    pub fn title(&self) -> String {
        format!("Evidence: task {} on {}", shortened(&self.head.task_id), shortened(&self.head.vm.name))
    }

    pub fn headline(&self) -> String {
        let Counts { calls, errors, failed, unverified, assertions, assertions_failed, .. } = self.counts;
        format!(
            "{}Assertions passed: {} of {assertions}. Calls: {calls}, of which {errors} gave an error, {failed} failed and {unverified} could not be verified.",
            if self.head.failure.is_some() { "The test failed. " } else { "" },
            assertions - assertions_failed
        )
    }

    pub fn caveats(&self) -> Vec<String> {
        let Counts { dropped_calls, dropped_screenshots, skipped_secrets, .. } = self.counts;
        let counted = [
            (dropped_calls as usize, "Older calls of the task that are no longer kept"),
            (dropped_screenshots, "Older screenshots that are no longer kept"),
            (skipped_secrets, "Secrets that were too short to take out"),
        ];
        let counted =
            counted.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{what}: {count}."));
        counted.chain(["Screenshots are not redacted.".into()]).collect()
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let Head { created_at, run_id, host, agent, vm, .. } = &self.head;
        let program = |version: &str, os: &str, sha256: &str| {
            format!("deskglove {} on {}, SHA-256 {}", shortened(version), shortened(os), shortened(sha256))
        };
        let agent = agent.as_ref().map(|AgentProgram { agent, sha256 }| program(&agent.version, &agent.os, sha256));
        vec![
            ("Created", shortened(created_at)),
            ("Run", shortened(run_id)),
            ("Desktop", format!("{} ({}, {})", shortened(&vm.name), vm.kind, vm.state.as_deref().unwrap_or("null"))),
            ("Server", program(&host.version, &host.os, &host.sha256)),
            ("Agent", agent.unwrap_or("did not answer".into())),
        ]
    }

    /// Why the test failed, if one did. This may have several lines.
    pub fn failure(&self) -> Option<String> {
        let ScenarioFailure { place, class, reason } = peek(self.head.failure.as_ref()?);
        Some([place, class, reason].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": "))
    }

    /// Each file's path, its size, and its hash or why it has none.
    pub fn files(&self) -> Vec<[String; 3]> {
        let row = |FileRow { resolved, size, sha256, error, kind, .. }| {
            let hash = sha256.or(error).or(kind).unwrap_or("does not exist".into());
            [shortened(&resolved), size.map(|size| size.to_string()).unwrap_or_default(), hash]
        };
        self.head.files.iter().map(peek).map(row).collect()
    }
}
