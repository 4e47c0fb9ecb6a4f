//! The calls of the feed as a person is shown them, with no more of a secret than evidence has.

use crate::definitions::table;
use crate::evidence::{Export, Verdict, gist, statements, trouble};
use crate::journal;
use crate::redaction::Redactor;
use crate::tool::{Caller, Tool};
use deskglove_engine::Engine;
use deskglove_engine::feed::{FeedItem, Stage};
use deskglove_engine::journal::CallRecord;
use deskglove_model::{Error, Result};
use serde_json::{Value, json};
use std::fs::File;

fn forgotten() -> Error {
    Error::failed("that call is no longer kept")
}

fn record(engine: &Engine, item: &FeedItem) -> Option<CallRecord> {
    let mut record = match &item.stage {
        Stage::Running(record) => journal::fit_to_keep(table(), CallRecord::clone(record), &item.secrets),
        Stage::Ended(entry) => engine.journals.record(entry)?,
    };
    // The record is redacted again, since more secrets may be known by now.
    Redactor::for_records(&item.secrets).record(table(), &mut record);
    Some(record)
}

pub fn summary(engine: &Engine, item: &FeedItem) -> Option<Value> {
    let record = record(engine, item)?;
    Some(json!({
        "id": item.id,
        "vm": item.desktop.as_ref().map(|(_, name)| name),
        "task_id": item.task.id,
        "tool": record.tool,
        "is_step": record.batch.is_some(),
        "read_only": table().named(&record.tool).is_some_and(Tool::only_reads),
        "started_at": record.started_at,
        "elapsed_ms": record.elapsed_ms,
        "verdict": if matches!(item.stage, Stage::Running(_)) { "running" } else { Verdict::of(&record).label() },
        "gist": gist(&record.arguments),
        "trouble": trouble(&record),
        "has_screenshot": record.had_image,
        "mark": item.mark,
    }))
}

pub fn details(engine: &Engine, id: u64) -> Result<Value> {
    let record = engine.feed.get(id).and_then(|item| record(engine, &item)).ok_or_else(forgotten)?;
    Ok(json!({ "arguments": record.arguments, "result": record.result, "statements": statements(&record) }))
}

pub fn screenshot(engine: &Engine, id: u64) -> Result<Vec<u8>> {
    let Some(FeedItem { stage: Stage::Ended(entry), .. }) = engine.feed.get(id) else { return Err(forgotten()) };
    engine.journals.image(&entry).ok_or_else(forgotten)
}

/// Writes into `zip` what vm_evidence would for that call's task and desktop.
pub async fn evidence(caller: Caller<'_>, id: u64, zip: File) -> Result<()> {
    let item = caller.engine.feed.get(id).ok_or_else(forgotten)?;
    let Some((serial, _)) = item.desktop.filter(|_| !item.task.id.is_empty()) else {
        return Err(Error::failed("only a task's calls on a desktop have evidence"));
    };
    let desktop = caller.engine.desktops.all().into_iter().find(|desktop| desktop.serial == serial);
    let desktop = desktop.ok_or_else(|| Error::failed("the desktop of that call was deleted"))?;
    Export { caller, table: table(), desktop: &desktop, task: &item.task, redact: &[] }.into_file(zip, None).await
}
