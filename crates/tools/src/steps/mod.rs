//! One step of a batch or a scenario, and all that can be said of it without a desktop.

mod assertion;
pub mod references;

pub use assertion::{Assertion, JudgedAssertion};

use crate::schema::{Kind, Schema, normalise, normalise_known};
use crate::tool::{Access, Offer, Table, Tool};
use deskglove_model::text::OwnText;
use deskglove_model::text::quoted;
use deskglove_model::{Error, Result};
use references::{Resolver, found_in, is_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

// A doc comment here would become part of the tool list.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ToolStep {
    #[schemars(with = "Option<OwnText>", length(max = 64))]
    pub id: Option<String>,
    #[schemars(with = "OwnText")]
    pub tool: String,
    #[serde(default)]
    pub args: Map<String, Value>,
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub assert: Vec<Assertion>,
}

fn holds_reference(value: &Value) -> bool {
    value.is_string() && !found_in(value).is_empty()
}

/// Puts a sample in place of each reference to a number or an id. Returns whether no other reference is left.
fn stand_in(value: &mut Value, schema: &Schema) -> bool {
    let is_plain = found_in(value).is_empty();
    let Some(fields) = value.as_object_mut().filter(|_| !is_plain) else { return is_plain };
    fields.iter_mut().all(|(name, field)| {
        let schema = schema.property(name).unwrap_or(Schema::any());
        if holds_reference(field) && (schema.kind == Some(Kind::Integer) || name.ends_with("_id")) {
            *field = if name.ends_with("_id") { "id".into() } else { 1.into() };
        }
        stand_in(field, schema)
    })
}

/// Whether the step changes the desktop for some value of its references. A flag is taken to be set.
fn may_change(tool: &Tool, mut arguments: Value) -> bool {
    for (name, value) in arguments.as_object_mut().into_iter().flatten().filter(|(_, value)| holds_reference(value)) {
        match tool.arguments.field(name).kind {
            Some(Kind::Integer) => *value = 1.into(),
            Some(Kind::Boolean) => *value = true.into(),
            _ => {}
        }
    }
    let is_open_choice =
        |(name, value): &(&String, &Value)| holds_reference(value) && !tool.arguments.field(name).choices.is_empty();
    let Some((name, _)) = arguments.as_object().into_iter().flatten().find(is_open_choice) else {
        return (tool.changes)(&arguments);
    };
    tool.arguments.field(name).choices.iter().any(|(choice, _)| {
        let mut chosen = arguments.clone();
        chosen[name] = choice.as_str().into();
        may_change(tool, chosen)
    })
}

impl ToolStep {
    pub(crate) fn read_with(
        table: Table,
        given: Value,
        offer: &Offer,
        is_earlier: &dyn Fn(&str) -> bool,
    ) -> Result<(Self, bool)> {
        let known = normalise(given, &Schema::of_arguments::<Self>(), "")?;
        let mut step = Self::deserialize(known).map_err(|error| Error::invalid("step", error))?;
        let tool = table.find(offer, &step.tool)?;
        if let Some(name) = ["vm", "task_id", "call_id"].into_iter().find(|name| step.args.contains_key(*name)) {
            return Err(Error::invalid(name, "is set by the runner, and must be absent"));
        }
        if tool.arguments.property("vm").is_some() {
            step.args.insert("vm".into(), "any".into());
        }
        let (_, changes) = step.check_form(tool, is_earlier)?;
        Ok((step, changes))
    }

    /// Returns the normalised arguments, and whether the step changes the desktop.
    pub(crate) fn check_form(&mut self, tool: &Tool, is_earlier: &dyn Fn(&str) -> bool) -> Result<(Value, bool)> {
        if let Some(id) = self.id.as_deref().filter(|id| !is_name(id) || id.parse::<usize>().is_ok() || is_earlier(id))
        {
            return Err(Error::invalid(
                "id",
                format_args!("{} must be unique, of letters, digits, _ and -, and no number", quoted(id)),
            ));
        }
        if matches!(tool.access, Access::Delegates | Access::Ends)
            || (!tool.works_on_a_desktop() && tool.access.can_write())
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
        let known = normalise_known(self.args.clone().into(), &tool.arguments, "", &holds_reference)?;
        let mut sample = known.clone();
        if stand_in(&mut sample, &tool.arguments) {
            (tool.check)(&sample)?;
        }
        Ok((known.clone(), may_change(tool, known)))
    }

    /// The step and the path that each of its references names.
    pub fn references(&self) -> impl Iterator<Item = (&str, &str)> {
        let expected = self.assert.iter().flat_map(|assertion| assertion.equals.iter().chain(&assertion.contains));
        self.args.values().chain(expected).flat_map(found_in)
    }

    /// Replaces each reference by its value. `result_of` gives the result of an earlier step.
    pub fn resolve<'a>(&mut self, result_of: impl Fn(&str) -> Option<&'a Value>) -> Result<()> {
        let mut resolver = Resolver::new(result_of);
        let expected =
            self.assert.iter_mut().flat_map(|assertion| assertion.equals.iter_mut().chain(&mut assertion.contains));
        self.args.values_mut().chain(expected).try_for_each(|value| resolver.resolve(value))
    }

    pub fn judge(&self, result: &Value) -> Vec<JudgedAssertion> {
        self.assert.iter().map(|assertion| assertion.judge(result)).collect()
    }
}
