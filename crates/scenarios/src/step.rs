//! Reads a scenario's steps, and checks what they refer to.

use deskglove_machines::toml_file::{Problem, line_of};
use deskglove_model::{Code, Error};
use deskglove_tools::{Offer, ToolStep};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;
use toml::Spanned;

/// `${env.NAME}` reads like a reference to a step of this id.
pub const ENVIRONMENT: &str = "env";
/// `${scenario.folder}` does too, unless a step has that id.
pub const SCENARIO: &str = "scenario";
const MAX_TIMEOUT_MS: u64 = 24 * 3_600_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [[step]]")]
pub struct StepEntry {
    id: Option<Spanned<String>>,
    tool: Spanned<String>,
    args: Option<Spanned<BTreeMap<Spanned<String>, Value>>>,
    assert: Option<Spanned<Value>>,
    refused: Option<Code>,
}

impl StepEntry {
    pub fn has_id(&self, id: &str) -> bool {
        self.id.as_ref().is_some_and(|own| own.get_ref() == id)
    }
}

/// A step that has been read and checked, but whose references are not resolved yet.
pub struct PlannedStep {
    pub step: ToolStep,
    pub line: usize,
    /// Whether the step is meant to change the desktop.
    pub changes: bool,
    /// The error that the call must give, if the scenario expects one.
    pub refused: Option<Code>,
}

/// Reads the parts of one file in order, and knows what the next part may refer to.
pub struct StepReader<'a> {
    text: &'a str,
    offer: &'a Offer,
    /// The ids and positions of the steps so far.
    ids: Vec<String>,
    pub variables: BTreeMap<String, usize>,
}

impl<'a> StepReader<'a> {
    pub fn new(text: &'a str, offer: &'a Offer) -> Self {
        Self { text, offer, ids: vec![ENVIRONMENT.into()], variables: BTreeMap::new() }
    }

    pub fn allow_references_to(&mut self, id: String) {
        self.ids.push(id);
    }

    pub fn line(&self, span: &Range<usize>) -> usize {
        line_of(self.text, span)
    }

    /// Checks a call of a tool. Returns it, and whether it changes the desktop.
    pub fn step(&mut self, given: Value, span: &Range<usize>) -> Result<(ToolStep, bool), Error> {
        let (step, changes) = ToolStep::read(given, self.offer, &|id| self.ids.iter().any(|earlier| earlier == id))?;
        self.check_references(step.references(), span).map(|()| (step, changes))
    }

    /// Refuses a reference to anything but an earlier step, and notes which environment variables are used.
    pub fn check_references<'r>(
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

    /// Reads a `[[setup]]` or a `[[step]]`.
    pub fn plan(&mut self, entry: Spanned<StepEntry>) -> Result<PlannedStep, Problem> {
        let (span, StepEntry { id, tool, args, assert, refused }) = (entry.span(), entry.into_inner());
        let fields = || args.iter().flat_map(|args| args.get_ref());
        let given = json!({
            "id": id, "tool": tool, "assert": assert,
            "args": fields().map(|(name, value)| (name.get_ref().clone(), value.clone())).collect::<Map<_, _>>(),
        });
        let (step, changes) = self.step(given, &span).map_err(|error| {
            // The problem points at the argument that the error names, or else at the whole step.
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
        Ok(PlannedStep { step, line: self.line(&span), changes: changes && refused.is_none(), refused })
    }
}

pub fn timeout(given: Option<Spanned<u64>>, usual_ms: u64) -> Result<Duration, Problem> {
    match given {
        Some(ms) if *ms.get_ref() > MAX_TIMEOUT_MS => Err(Problem(ms.span(), format!("the limit is {MAX_TIMEOUT_MS}"))),
        ms => Ok(Duration::from_millis(ms.map_or(usual_ms, Spanned::into_inner))),
    }
}
