//! What a run of scenarios found, as `results.json` keeps it, and how it compares with an earlier one.

use crate::failure_class::FailureClass;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub const FILE: &str = "results.json";
pub const FORMAT_VERSION: u32 = 1;
const MAX_FILE_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub class: FailureClass,
    /// The scenario's file and line.
    pub place: String,
    pub reason: String,
    /// The name of a zip file beside the results.
    pub evidence: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed(Failure),
    /// The scenario is for another operating system.
    Skipped,
}

#[derive(Serialize, Deserialize)]
pub struct RunResult {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub elapsed_ms: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BaselineChange {
    Broken,
    Flaky,
    Failing,
    Fixed,
    New,
    Unchanged,
}

#[derive(Serialize, Deserialize)]
pub struct ScenarioResult {
    pub name: String,
    pub file: String,
    pub description: String,
    pub runs: Vec<RunResult>,
    /// How the scenario compares with the baseline, if there was one.
    pub change: Option<BaselineChange>,
}

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub format_version: u32,
    pub version: String,
    pub started_at: String,
    pub vm: String,
    pub kind: String,
    pub tested_checks: bool,
    /// Whether the command was stopped before all runs had ended.
    pub interrupted: bool,
    pub scenarios: Vec<ScenarioResult>,
}

/// The one field that every format version has.
#[derive(Deserialize)]
struct Versioned {
    format_version: u64,
}

impl RunResult {
    pub fn failure(&self) -> Option<&Failure> {
        if let Verdict::Failed(failure) = &self.verdict { Some(failure) } else { None }
    }
}

/// The report in an evidence zip is also put here, so that it can be opened at once.
pub fn report_beside(zip: &Path) -> PathBuf {
    zip.with_extension("html")
}

pub fn count<K: Ord>(items: impl IntoIterator<Item = K>) -> BTreeMap<K, usize> {
    let mut counts = BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

impl ScenarioResult {
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.runs.iter().filter_map(RunResult::failure)
    }

    /// Returns how many runs passed, and how many failed.
    pub fn score(&self) -> (usize, usize) {
        (self.runs.iter().filter(|run| matches!(run.verdict, Verdict::Passed)).count(), self.failures().count())
    }

    fn change_since(&self, before: Option<&Self>) -> Option<BaselineChange> {
        Some(match (before.map(Self::score).filter(|score| *score != (0, 0)), self.score()) {
            (_, (0, 0)) => return None,
            (_, (1.., 1..)) => BaselineChange::Flaky,
            (None, _) => BaselineChange::New,
            (Some((_, 0)), (_, 0)) => BaselineChange::Unchanged,
            (Some(_), (_, 0)) => BaselineChange::Fixed,
            (Some((0, _)), _) => BaselineChange::Failing,
            (Some(_), _) => BaselineChange::Broken,
        })
    }
}

impl Results {
    /// `path` is the file, or the folder that holds it.
    pub fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join(FILE) } else { path.into() };
        let bytes = deskglove_files::read_up_to(deskglove_files::open_regular(&path)?, MAX_FILE_BYTES)?;
        let no_results = || format!("{} does not hold the results of `deskglove run`", path.display());
        let json: serde_json::Value = serde_json::from_slice(&bytes).with_context(no_results)?;
        let Versioned { format_version: version } = Versioned::deserialize(&json).ok().with_context(no_results)?;
        ensure!(
            version == u64::from(FORMAT_VERSION),
            "{} has format version {version}, and this deskglove reads {FORMAT_VERSION}",
            path.display()
        );
        serde_json::from_value(json).with_context(no_results)
    }

    pub fn compare_with(&mut self, baseline: &Self) {
        for row in &mut self.scenarios {
            row.change = row.change_since(baseline.scenarios.iter().find(|before| before.name == row.name));
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = &RunResult> {
        self.scenarios.iter().flat_map(|row| &row.runs)
    }

    pub fn score(&self) -> (usize, usize) {
        self.scenarios.iter().map(ScenarioResult::score).fold((0, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1))
    }
}
