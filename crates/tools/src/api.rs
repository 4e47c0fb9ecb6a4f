//! The ways in for other crates. Each hands the table of tools to the code below, which knows no tool by itself.

use crate::definitions::table;
use crate::evidence;
use crate::failure::Failure;
use crate::pipeline;
use crate::redaction::Redactor;
use crate::schema::{Explained, is_nothing};
use crate::steps::ToolStep;
use crate::tool::{Caller, Definition, Offer, Tool};
use deskglove_engine::tasks::Task;
use deskglove_engine::{Desktop, Outcome};
use deskglove_model::{Error, Result};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::fs::File;

/// The offered tools, each with the schema of its arguments as clients are sent it. An argument that several share is
/// explained by the tool that does so for all, or else by the first that has it.
pub fn listed_schemas(offer: &Offer) -> Vec<(&'static Tool, Map<String, Value>)> {
    let tools = Vec::from_iter(offer.tools());
    let (nothing, mut explained) = (Explained::default(), Explained::default());
    tools.iter().filter(|tool| tool.explains_shared_arguments).for_each(|tool| explained.add(&tool.arguments));
    let list = |tool: &'static Tool| {
        let schema = tool.listed_arguments().terse(if tool.explains_shared_arguments { &nothing } else { &explained });
        explained.add(&tool.arguments);
        (tool, schema.to_json())
    };
    tools.into_iter().map(list).collect()
}

pub fn all() -> &'static [Tool] {
    table().0
}

/// Runs the tool of that name with arguments as a client sends them. Dropping the future stops its work.
pub async fn call(caller: Caller<'_>, name: &str, given: Map<String, Value>) -> Outcome {
    pipeline::call(caller, table(), name, given, None).await
}

/// Runs a tool by its type, with the same checks, journal and redaction as `call`. The task is the caller's default one.
/// A server's tool ignores `vm`; if it takes a desktop, that is a field of its arguments.
pub async fn call_typed<T: Definition>(caller: Caller<'_>, vm: &str, arguments: T) -> Result<T::Output, Failure> {
    read_outcome::<T>(&call(caller, T::NAME, arguments_for(vm, arguments)).await)
}

/// Writes typed arguments as a client would send them, which is without those that have their default value.
pub fn arguments_for<T: Definition>(vm: &str, arguments: T) -> Map<String, Value> {
    let (Some(tool), Value::Object(mut given)) = (table().named(T::NAME), json!(arguments)) else { return Map::new() };
    let schema = &tool.arguments;
    given.retain(|name, value| {
        schema.requires(name) || !(is_nothing(value) || schema.field(name).default.as_ref() == Some(value))
    });
    given.extend(tool.works_on_a_desktop().then(|| ("vm".into(), vm.into())));
    given
}

/// Reads what a call of the tool `T` gave, which may have been made in another process. Its images stay in `outcome`.
pub fn read_outcome<T: Definition>(outcome: &Outcome) -> Result<T::Output, Failure> {
    let read = match outcome.is_error {
        true => Failure::deserialize(&outcome.json).map(Err),
        false => T::Output::deserialize(&outcome.json).map(Ok),
    };
    read.unwrap_or_else(|error| {
        Err(Failure::new(Error::failed(format!("{} gave a result of an unknown form: {error}", T::NAME)), "", false))
    })
}

/// Writes a task's evidence for one desktop into `zip`. `failure` tells why a scenario failed, and `redact` holds the
/// values of its variables.
pub async fn export_evidence(
    caller: Caller<'_>,
    desktop: &Desktop,
    task: &Task,
    zip: File,
    failure: Option<Value>,
    redact: &[String],
) -> Result<()> {
    evidence::Export { caller, table: table(), desktop, task, redact }.into_file(zip, failure).await
}

impl Tool {
    pub fn named(name: &str) -> Option<&'static Self> {
        table().named(name)
    }
}

impl Offer {
    pub fn tools(&self) -> impl Iterator<Item = &'static Tool> {
        table().offered(self)
    }
}

impl Redactor<'_> {
    /// Redacts what the tool of that name returned, or refused with.
    pub fn result(self, tool: &str, json: &mut Value) -> bool {
        self.outcome(table(), tool, json)
    }
}

impl ToolStep {
    /// Reads a step outside a batch, and says whether it changes the desktop. `is_earlier` knows the ids that the step
    /// may refer to.
    pub fn read(given: Value, offer: &Offer, is_earlier: &dyn Fn(&str) -> bool) -> Result<(Self, bool)> {
        Self::read_with(table(), given, offer, is_earlier)
    }
}
