//! One step of a batch or a scenario, and all that can be said of it without a desktop.

use super::assertion::Assertion;
use super::references::{Resolver, found_in, is_name};
use crate::journal::cut_strings;
use crate::table::{Access, Runner};
use crate::{Offer, Tool, arguments, schema};
use deskglove_model::text::quoted;
use deskglove_model::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// What an assertion shows of the actual value, and an abridged result of each text.
pub const SHOWN_CHARS: usize = 500;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Step {
    #[schemars(length(max = 64))]
    pub id: Option<String>,
    pub tool: String,
    #[serde(default)]
    pub args: Map<String, Value>,
    #[serde(default)]
    #[schemars(length(max = 32))]
    assert: Vec<Assertion>,
}

/// Puts a sample in place of each reference to a number or an id. Returns whether no other reference is left.
fn stand_in(value: &mut Value, schema: &Value) -> bool {
    let is_plain = found_in(value).is_empty();
    let Some(fields) = value.as_object_mut().filter(|_| !is_plain) else { return is_plain };
    fields.iter_mut().all(|(name, field)| {
        let schema = &schema["properties"][name];
        if field.is_string() && !found_in(field).is_empty() && (schema["type"] == "integer" || name.ends_with("_id")) {
            *field = if name.ends_with("_id") { "id".into() } else { 1.into() };
        }
        stand_in(field, schema)
    })
}

impl Step {
    /// A step outside a batch, and whether it changes the desktop. `is_earlier` knows the ids that it may refer to.
    pub fn read(given: Value, offer: &Offer, is_earlier: &dyn Fn(&str) -> bool) -> Result<(Self, bool)> {
        let known = arguments::normalise(given, &schema::generate::<Self>().1, "")?;
        let mut step = Self::deserialize(known).map_err(|error| Error::invalid("step", error))?;
        let tool = offer.find(&step.tool)?;
        if let Some(name) = ["vm", "task_id", "call_id"].into_iter().find(|name| step.args.contains_key(*name)) {
            return Err(Error::invalid(name, "is set by the runner, and must be absent"));
        }
        if tool.schema["properties"].get("vm").is_some() {
            step.args.insert("vm".into(), "any".into());
        }
        let changes = (tool.changes)(&step.check_form(tool, is_earlier)?);
        Ok((step, changes))
    }

    /// Returns the arguments as the schema describes them.
    pub(super) fn check_form(&mut self, tool: &Tool, is_earlier: &dyn Fn(&str) -> bool) -> Result<Value> {
        if let Some(id) = self.id.as_deref().filter(|id| !is_name(id) || id.parse::<usize>().is_ok() || is_earlier(id))
        {
            return Err(Error::invalid(
                "id",
                format_args!("{} must be unique, of letters, digits, _ and -, and no number", quoted(id)),
            ));
        }
        if matches!(tool.access, Access::Delegates | Access::Ends)
            || (matches!(tool.runner, Runner::OnServer(_)) && tool.access.can_write())
        {
            return Err(Error::invalid("tool", format_args!("{} cannot be a step", tool.name)));
        }
        if self.args.get("call_id").is_some_and(|id| !id.is_null()) {
            return Err(Error::invalid("call_id", "goes on the batch, not on a step"));
        }
        for (position, assertion) in self.assert.iter_mut().enumerate() {
            assertion.check_form(&format!("assert[{position}]"))?;
        }
        if let Some((step, _)) = self.references().find(|(step, _)| !is_earlier(step)) {
            return Err(Error::invalid("args", format_args!("refers to {}, which is no earlier step", quoted(step)))
                .next("correct the reference, or write $${ for a ${ that is none"));
        }
        let is_unknown = |value: &Value| value.is_string() && !found_in(value).is_empty();
        let known = arguments::normalise_known(self.args.clone().into(), &tool.schema, "", &is_unknown)?;
        let mut sample = known.clone();
        if stand_in(&mut sample, &tool.schema) {
            (tool.check)(sample)?;
        }
        Ok(known)
    }

    /// The step and the path of each.
    pub fn references(&self) -> impl Iterator<Item = (&str, &str)> {
        let expected = self.assert.iter().flat_map(|assertion| assertion.equals.iter().chain(&assertion.contains));
        self.args.values().chain(expected).flat_map(found_in)
    }

    pub fn resolve<'a>(&mut self, result_of: impl Fn(&str) -> Option<&'a Value>) -> Result<()> {
        let mut resolver = Resolver::new(result_of);
        let expected =
            self.assert.iter_mut().flat_map(|assertion| assertion.equals.iter_mut().chain(&mut assertion.contains));
        self.args.values_mut().chain(expected).try_for_each(|value| resolver.resolve(value))
    }

    /// Each assertion, with `actual` and `passed`.
    pub fn judge_uncut(&self, result: &Value) -> Vec<Value> {
        self.assert.iter().map(|assertion| assertion.judge(result)).collect()
    }

    /// The same, with long texts cut for a reply.
    pub fn judge(&self, result: &Value) -> Vec<Value> {
        let mut judged = self.judge_uncut(result);
        judged.iter_mut().for_each(|assertion| _ = cut_strings(assertion, SHOWN_CHARS));
        judged
    }
}
