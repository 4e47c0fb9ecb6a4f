//! A check reads the desktop afresh, and compares what it finds. What could not be read satisfies no check.

mod entry;
mod subject;

pub use entry::CheckEntry;
pub use subject::Subject;

use crate::step::{PlannedStep, StepReader, timeout};
use deskglove_machines::toml_file::Problem;
use deskglove_model::Error;
use deskglove_model::text::{prefix, quoted};
use deskglove_tools::references::{Resolver, found_in};
use deskglove_tools::{Outcome, ToolStep};
use entry::Reading;
use serde_json::{Value, json};
use std::path::Path;
use std::time::Duration;
use subject::{Observed, tells_nothing, texts};
use toml::Spanned;

const USUAL_TIMEOUT_MS: u64 = 15_000;
const LONGEST_CALL: Duration = Duration::from_secs(600);
const SHOWN_CHARS: usize = 300;

#[derive(Clone)]
pub struct Check {
    pub subject: Subject,
    pub line: usize,
    /// The position of the step that it follows, or `None` for a check at the end.
    pub after: Option<usize>,
    pub timeout: Duration,
    /// The call that reads the subject.
    pub call: ToolStep,
    /// Each of these three is one text or a list of texts, which may refer to earlier results.
    equals: Option<Value>,
    contains: Option<Value>,
    lacks: Option<Value>,
    exists: Option<bool>,
}

impl Check {
    pub fn read(entry: Spanned<CheckEntry>, steps: &[PlannedStep], reader: &mut StepReader) -> Result<Self, Problem> {
        let (span, entry) = (entry.span(), entry.into_inner());
        let problem = |text: &str| Problem(span.clone(), text.into());
        let Reading { mut subject, tool, arguments } = entry.reading().map_err(problem)?;
        let CheckEntry { equals, contains, lacks, exists, timeout_ms, after, .. } = entry;
        let position = |id: Spanned<String>| {
            let found = steps.iter().position(|planned| planned.step.id.as_ref() == Some(id.get_ref()));
            found.ok_or_else(|| Problem(id.span(), format!("no [[step]] has the id `{}`", id.get_ref())))
        };
        let after = after.map(position).transpose()?;
        let values = subject.names().map(|name| &*name).chain([&equals, &contains, &lacks].into_iter().flatten());
        let call = reader
            .check_references(values.flat_map(found_in), &span)
            .and_then(|()| reader.step(json!({ "tool": tool, "args": arguments }), &span));
        let (call, _) = call.map_err(|error| problem(&error.reason))?;
        let (line, timeout) = (reader.line(&span), timeout(timeout_ms, USUAL_TIMEOUT_MS)?);
        Ok(Self { subject, line, after, timeout, call, equals, contains, lacks, exists })
    }

    /// Replaces each reference by the part of an earlier result that it names.
    pub fn resolve<'a>(&mut self, result_of: impl Fn(&str) -> Option<&'a Value>) -> deskglove_model::Result<()> {
        self.call.resolve(&result_of)?;
        let mut resolver = Resolver::new(&result_of);
        let expected = [&mut self.equals, &mut self.contains, &mut self.lacks].into_iter().flatten();
        self.subject.names().chain(expected).try_for_each(|value| resolver.resolve(value))?;
        let are_empty = [
            ("equals", self.equals.as_ref().is_some_and(|whole| texts(whole).is_empty())),
            ("contains", self.contains.as_ref().is_some_and(tells_nothing)),
            ("lacks", self.lacks.as_ref().is_some_and(tells_nothing)),
        ];
        match are_empty.into_iter().find(|(_, is_empty)| *is_empty) {
            Some((test, _)) => Err(Error::invalid(test, "refers to something empty, which tells nothing")),
            None => Ok(()),
        }
    }

    /// Whether the check's call goes on looking until it is satisfied, so that it need not be repeated.
    pub fn waits_by_itself(&self) -> bool {
        matches!(self.subject, Subject::Picture(_))
    }

    /// Gives the call of a picture check what only a run knows.
    pub fn prepare_picture(&mut self, folder: &Path, update: bool) {
        let Subject::Picture(Value::String(path)) = &self.subject else { return };
        let timeout_ms = self.timeout.min(LONGEST_CALL).as_millis() as u64;
        let more = [
            ("host_path", json!(folder.join(path).to_string_lossy())),
            ("update", json!(update)),
            ("timeout_ms", json!(timeout_ms)),
        ];
        self.call.args.extend(more.map(|(name, value)| (name.to_owned(), value)));
    }

    /// Finds the subject in the outcome of `self.call`.
    pub fn observe(&self, outcome: &Outcome) -> Observed {
        let compares = self.equals.is_some() || self.contains.is_some() || self.lacks.is_some();
        self.subject.observe(outcome, compares)
    }

    /// Says why the check is unmet, if it is. `redact` takes secrets out of a text before that is cut.
    pub fn judge(&self, observed: &Observed, redact: impl Fn(&str) -> String) -> Option<String> {
        let (subject, must_be_absent) = (self.subject.describe(), self.exists == Some(false));
        let shown = |text: &str| {
            let text = redact(text);
            quoted(prefix(&text, SHOWN_CHARS)) + if text.chars().nth(SHOWN_CHARS).is_some() { "…" } else { "" }
        };
        let text = match observed {
            Observed::Unknown(why) => {
                return Some(format!("{subject} could not be read: {}", prefix(&redact(why), 1000)));
            }
            Observed::Unlike(how) => return Some(format!("{subject} does not match: {how}")),
            Observed::Absent => return (!must_be_absent).then(|| format!("{subject} does not exist")),
            Observed::Text(_) | Observed::Seen(_) if must_be_absent => return Some(format!("{subject} exists")),
            Observed::Seen(_) if self.lacks.is_some() => {
                return Some(format!("{subject} is read from pixels, which cannot prove that it lacks a text"));
            }
            Observed::Text(text) | Observed::Seen(text) => text,
        };
        let unmet = |expected: &Option<Value>, fails: &dyn Fn(&str) -> bool, words: &str| {
            let expected = texts(expected.as_ref()?).into_iter().find(|expected| fails(expected))?;
            Some(format!("{subject} is {}, {words} {}", shown(text), shown(&expected)))
        };
        unmet(&self.equals, &|whole| whole.trim_end_matches('\n') != text.trim_end_matches('\n'), "not")
            .or_else(|| unmet(&self.contains, &|part| !text.contains(part), "which lacks"))
            .or_else(|| unmet(&self.lacks, &|part| text.contains(part), "which contains"))
    }
}
