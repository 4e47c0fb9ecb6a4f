//! A scenario's file. All that can be wrong with it is found here, before anything runs.

use crate::check::{Check, CheckEntry};
use anyhow::{Context, Result, bail, ensure};
use deskglove_machines::config::parse_screen;
use deskglove_machines::toml_file::{self, Problem, line_of};
use deskglove_model::{Code, Error};
use deskglove_tools::{Offer, Step};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;
use toml::Spanned;

const FORMAT_VERSION: u32 = 1;
/// `${env.NAME}` reads like a reference to a step of this id.
pub const ENVIRONMENT: &str = "env";
const USUAL_TIMEOUT_MS: u64 = 300_000;
const MAX_TIMEOUT_MS: u64 = 24 * 3_600_000;
/// With room for the checks' looks, a journal holds them all.
const MAX_STEPS: usize = 1900;
const MAX_FOLDER_DEPTH: usize = 16;
const MAX_SCENARIOS: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Linux,
    Windows,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<u32>,
    name: Option<String>,
    #[serde(default)]
    description: String,
    #[serde(default)]
    tags: Vec<String>,
    os: Option<Os>,
    screen: Option<Spanned<String>>,
    checkpoint: Option<String>,
    timeout_ms: Option<Spanned<u64>>,
    #[serde(default)]
    setup: Vec<Spanned<StepEntry>>,
    #[serde(default)]
    step: Vec<Spanned<StepEntry>>,
    #[serde(default)]
    check: Vec<Spanned<CheckEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [[step]]")]
struct StepEntry {
    id: Option<Spanned<String>>,
    tool: Spanned<String>,
    args: Option<Spanned<BTreeMap<Spanned<String>, Value>>>,
    assert: Option<Spanned<Value>>,
    refused: Option<Code>,
}

pub struct Planned {
    pub step: Step,
    pub line: usize,
    pub changes: bool,
    /// The error that it must get.
    pub refused: Option<Code>,
}

pub struct Scenario {
    pub name: String,
    pub path: PathBuf,
    pub description: String,
    pub tags: Vec<String>,
    pub os: Option<Os>,
    pub screen: Option<(u16, u16)>,
    pub checkpoint: Option<String>,
    pub timeout: Duration,
    pub setup: Vec<Planned>,
    pub steps: Vec<Planned>,
    pub checks: Vec<Check>,
    /// Each `${env.NAME}`, with the line that first uses it.
    pub variables: BTreeMap<String, usize>,
}

/// What the part that is being read may refer to.
pub struct Reader<'a> {
    text: &'a str,
    offer: &'a Offer,
    ids: Vec<String>,
    variables: BTreeMap<String, usize>,
}

impl Reader<'_> {
    pub fn line(&self, span: &Range<usize>) -> usize {
        line_of(self.text, span)
    }

    pub fn step(&mut self, given: Value, span: &Range<usize>) -> Result<(Step, bool), Error> {
        let (step, changes) = Step::read(given, self.offer, &|id| self.ids.iter().any(|earlier| earlier == id))?;
        self.note(step.references(), span).map(|()| (step, changes))
    }

    pub fn note<'r>(
        &mut self,
        references: impl IntoIterator<Item = (&'r str, &'r str)>,
        span: &Range<usize>,
    ) -> Result<(), Error> {
        for (step, path) in references {
            if !self.ids.iter().any(|earlier| earlier == step) {
                return Err(Error::new(Code::InvalidArgument, format!("`{step}` is no earlier step")));
            }
            if step == ENVIRONMENT {
                let line = self.line(span);
                self.variables.entry(path.into()).or_insert(line);
            }
        }
        Ok(())
    }

    fn plan(&mut self, entry: Spanned<StepEntry>) -> Result<Planned, Problem> {
        let (span, StepEntry { id, tool, args, assert, refused }) = (entry.span(), entry.into_inner());
        let fields = || args.iter().flat_map(|args| args.get_ref());
        let given = json!({
            "id": id, "tool": tool, "assert": assert,
            "args": fields().map(|(name, value)| (name.get_ref().clone(), value.clone())).collect::<Map<_, _>>(),
        });
        let (step, changes) = self.step(given, &span).map_err(|error| {
            let named = error.details.argument.as_deref().unwrap_or_default();
            let named = named.split(['.', '[']).next().unwrap_or_default();
            let own = match named {
                "id" if id.is_some() => id.as_ref().map(Spanned::span),
                "tool" => Some(tool.span()),
                "assert" if assert.is_some() => assert.as_ref().map(Spanned::span),
                _ => fields().map(|(name, _)| name).find(|name| name.get_ref() == named).map(Spanned::span),
            };
            Problem(own.or(args.as_ref().map(Spanned::span)).unwrap_or(span.clone()), error.reason)
        })?;
        self.ids.extend(step.id.clone());
        Ok(Planned { step, line: self.line(&span), changes: changes && refused.is_none(), refused })
    }
}

pub fn timeout(given: Option<Spanned<u64>>, usual_ms: u64) -> Result<Duration, Problem> {
    match given {
        Some(ms) if *ms.get_ref() > MAX_TIMEOUT_MS => Err(Problem(ms.span(), format!("the limit is {MAX_TIMEOUT_MS}"))),
        ms => Ok(Duration::from_millis(ms.map_or(usual_ms, Spanned::into_inner))),
    }
}

impl Scenario {
    fn parse(text: &str, path: &Path, offer: &Offer) -> Result<Self, Problem> {
        let (file, end) = (toml::from_str::<File>(text)?, text.trim_end().len());
        if file.version.is_none() {
            return Err(Problem(0..0, format!("a scenario starts with `version = {FORMAT_VERSION}`")));
        }
        if let Some(excess) = file.setup.iter().chain(&file.step).nth(MAX_STEPS) {
            return Err(Problem(excess.span(), format!("a scenario has at most {MAX_STEPS} steps")));
        }
        let mut reader = Reader { text, offer, ids: vec![ENVIRONMENT.into()], variables: BTreeMap::new() };
        let setup = file.setup.into_iter().map(|entry| reader.plan(entry)).collect::<Result<_, _>>()?;
        let mut steps = Vec::new();
        for (position, entry) in file.step.into_iter().enumerate() {
            steps.push(reader.plan(entry)?);
            reader.ids.push(position.to_string());
        }
        let checks: Vec<_> =
            file.check.into_iter().map(|entry| Check::read(entry, &mut reader)).collect::<Result<_, _>>()?;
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
            timeout: timeout(file.timeout_ms, USUAL_TIMEOUT_MS)?,
            setup,
            steps,
            checks,
            variables: reader.variables,
        })
    }

    pub fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.path.display())
    }

    /// The values of its variables.
    pub fn environment(&self) -> Result<Value> {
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
        !name.starts_with('.') && if entry.is_dir() { name != "files" } else { name.ends_with(".toml") }
    });
    entries.sort();
    entries.iter().try_for_each(|entry| find_files(entry, depth + 1, found))
}

/// The error has a line for each file that is refused.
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
