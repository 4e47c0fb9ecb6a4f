//! Finds and reads scenario files. Everything that can be wrong with a file is found here, before anything runs.

use crate::app_faults::Fault;
use crate::check::{Check, CheckEntry};
use crate::step::{PlannedStep, SCENARIO, StepEntry, StepReader, timeout};
use anyhow::{Context, Result, bail, ensure};
use deskglove_engine::HostDirs;
use deskglove_machines::config::parse_screen;
use deskglove_machines::toml_file::{self, Problem, line_of};
use deskglove_tools::Offer;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use toml::Spanned;

const FORMAT_VERSION: u32 = 1;
const USUAL_TIMEOUT_MS: u64 = 300_000;
/// A task's journal holds this many steps and still has room for the calls that the checks make.
const MAX_STEPS: usize = 1900;
const MAX_FOLDER_DEPTH: usize = 16;
const MAX_SCENARIOS: usize = 10_000;
/// Each of these files marks the top of a project.
const PROJECT_FILES: [&str; 7] =
    ["pyproject.toml", "requirements.txt", "package.json", "Cargo.toml", "CMakeLists.txt", "meson.build", ".venv"];
/// These folders hold what scenarios push, or other people's packages.
const SKIPPED_FOLDERS: [&str; 2] = ["files", "node_modules"];

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Linux,
    Windows,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScenarioFile {
    version: Option<u32>,
    name: Option<String>,
    #[serde(default)]
    description: String,
    #[serde(default)]
    tags: Vec<String>,
    os: Option<Os>,
    screen: Option<Spanned<String>>,
    checkpoint: Option<String>,
    #[serde(default)]
    mounts: Vec<Spanned<String>>,
    #[serde(default)]
    allow: Vec<Fault>,
    timeout_ms: Option<Spanned<u64>>,
    #[serde(default)]
    setup: Vec<Spanned<StepEntry>>,
    #[serde(default)]
    step: Vec<Spanned<StepEntry>>,
    #[serde(default)]
    check: Vec<Spanned<CheckEntry>>,
}

pub struct Scenario {
    pub name: String,
    pub path: PathBuf,
    pub description: String,
    pub tags: Vec<String>,
    pub os: Option<Os>,
    pub screen: Option<(u16, u16)>,
    pub checkpoint: Option<String>,
    /// Each folder as it was written, with its line.
    mounts: Vec<(String, usize)>,
    /// The faults of its apps that do not fail it.
    pub allowed: Vec<Fault>,
    pub timeout: Duration,
    pub setup: Vec<PlannedStep>,
    pub steps: Vec<PlannedStep>,
    pub checks: Vec<Check>,
    /// The name of each `${env.NAME}`, with the line that first uses it.
    pub variables: BTreeMap<String, usize>,
}

impl Scenario {
    fn parse(text: &str, path: &Path, offer: &Offer) -> Result<Self, Problem> {
        let (file, end) = (toml::from_str::<ScenarioFile>(text)?, text.trim_end().len());
        if file.version.is_none() {
            return Err(Problem(0..0, format!("a scenario starts with `version = {FORMAT_VERSION}`")));
        }
        if let Some(excess) = file.setup.iter().chain(&file.step).nth(MAX_STEPS) {
            return Err(Problem(excess.span(), format!("a scenario has at most {MAX_STEPS} steps")));
        }
        let mut reader = StepReader::new(text, offer);
        if !file.setup.iter().chain(&file.step).any(|entry| entry.get_ref().has_id(SCENARIO)) {
            reader.allow_references_to(SCENARIO.into());
        }
        let setup = file.setup.into_iter().map(|entry| reader.plan(entry)).collect::<Result<_, _>>()?;
        let mut steps = Vec::new();
        for (position, entry) in file.step.into_iter().enumerate() {
            steps.push(reader.plan(entry)?);
            reader.allow_references_to(position.to_string());
        }
        let checks: Vec<_> =
            file.check.into_iter().map(|entry| Check::read(entry, &steps, &mut reader)).collect::<Result<_, _>>()?;
        for (is_missing, table) in [(steps.is_empty(), "step"), (checks.is_empty(), "check")] {
            if is_missing {
                return Err(Problem(end..end, format!("a scenario needs at least one [[{table}]]")));
            }
        }
        let size = |text: Spanned<String>| {
            parse_screen(text.get_ref()).map_err(|problem| Problem(text.span(), format!("screen {problem}")))
        };
        Ok(Self {
            name: file.name.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into()),
            path: path.into(),
            description: file.description,
            tags: file.tags,
            os: file.os,
            screen: file.screen.map(size).transpose()?,
            checkpoint: file.checkpoint,
            mounts: file.mounts.iter().map(|mount| (mount.get_ref().clone(), line_of(text, &mount.span()))).collect(),
            allowed: file.allow,
            timeout: timeout(file.timeout_ms, USUAL_TIMEOUT_MS)?,
            setup,
            steps,
            checks,
            variables: reader.variables,
        })
    }

    /// Names a line of the file as `path:line`.
    pub fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.path.display())
    }

    /// The folder that holds the file, as a full path.
    pub fn folder(&self) -> PathBuf {
        let folder = self.path.parent().filter(|folder| folder != &Path::new("")).unwrap_or(".".as_ref());
        // A resolved path of Windows has a prefix that many programs do not take.
        if cfg!(windows) { std::path::absolute(folder) } else { folder.canonicalize() }.unwrap_or(folder.into())
    }

    /// Adds the scenario's folder to the runner's host dirs. It may also read its project, so that it runs from anywhere.
    pub fn host_dirs(&self, runners: &HostDirs) -> HostDirs {
        let folder = self.folder();
        let with = |marks: &[&str]| folder.ancestors().find(|above| marks.iter().any(|mark| above.join(mark).exists()));
        let projects = [with(&[".git"]), with(&PROJECT_FILES)];
        projects.into_iter().fold(runners.at(&folder), HostDirs::reading)
    }

    /// Resolves the folders to mount, and refuses those that it may not read.
    pub fn mounts(&self, runners: &HostDirs) -> Result<Vec<PathBuf>> {
        let (host_dirs, folder) = (self.host_dirs(runners), self.folder());
        let resolve = |(mount, line): &(String, usize)| {
            let place = format!("{}: line {line}", self.path.display());
            match host_dirs.resolve(if mount.starts_with('~') { mount.into() } else { folder.join(mount) }) {
                Ok(real) if real.is_dir() => Ok(real),
                Ok(real) => bail!("{place}: the mount {} is no folder", real.display()),
                Err(error) => bail!("{place}: {}; run from the project's folder, or pass --host-dir", error.reason),
            }
        };
        self.mounts.iter().map(resolve).collect()
    }

    /// Reads the values of the scenario's variables from this process's environment.
    pub fn environment(&self) -> Result<BTreeMap<String, String>> {
        let value = |(name, line): (&String, _)| match std::env::var(name) {
            Ok(value) => Ok((name.clone(), value)),
            Err(_) => bail!("{}: line {line}: the environment variable {name} is not set", self.path.display()),
        };
        self.variables.iter().map(value).collect()
    }
}

fn find_files(path: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        ensure!(found.len() < MAX_SCENARIOS, "there are over {MAX_SCENARIOS} scenarios");
        found.push(path.into());
        return Ok(());
    }
    ensure!(depth < MAX_FOLDER_DEPTH, "{} lies over {MAX_FOLDER_DEPTH} folders deep", path.display());
    let entries = std::fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.with_context(|| format!("cannot list {}", path.display()))?;
    entries.retain(|entry| {
        let name = entry.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !name.starts_with('.')
            && if entry.is_dir() { !SKIPPED_FOLDERS.contains(&name.as_str()) } else { name.ends_with(".toml") }
    });
    entries.sort();
    entries.iter().try_for_each(|entry| find_files(entry, depth + 1, found))
}

/// Loads the scenarios in these files and folders. The error has a line for each file that is refused.
pub fn load_all(paths: &[PathBuf], offer: &Offer) -> Result<Vec<Scenario>> {
    let (mut files, mut scenarios, mut refusals) = (Vec::new(), Vec::<Scenario>::new(), Vec::new());
    paths.iter().try_for_each(|path| find_files(path, 0, &mut files))?;
    let mut seen = std::collections::HashSet::new();
    for path in files.iter().filter(|path| seen.insert(path.canonicalize().unwrap_or(path.to_path_buf()))) {
        match toml_file::load(path, FORMAT_VERSION, |text| Scenario::parse(text, path, offer)) {
            Ok(scenario) => match scenarios.iter().find(|other| other.name == scenario.name) {
                Some(twin) => refusals.push(format!(
                    "{}: line 1: {} has the same name; give one of them a `name`",
                    path.display(),
                    twin.path.display()
                )),
                None => scenarios.push(scenario),
            },
            Err(error) => refusals.push(error.reason),
        }
    }
    ensure!(refusals.is_empty(), "{}", refusals.join("\ndeskglove: "));
    Ok(scenarios)
}
