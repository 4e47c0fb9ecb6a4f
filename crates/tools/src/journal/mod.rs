//! Puts a call into its task's journal and into the feed, without what may be a secret.

mod withholding;

pub use withholding::{Withheld, fit_to_keep};

use crate::json::peek;
use crate::tool::{Access, Caller, Table, Tool};
use deskglove_engine::feed::{FeedItem, Mark, Stage};
use deskglove_engine::journal::CallRecord;
use deskglove_engine::tasks::Task;
use deskglove_engine::{Desktop, Engine, Outcome, Secrets};
use deskglove_model::{Code, text};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

const MAX_LISTED_NAMES: usize = 50;

/// The arguments that name a control by its index. They stand at the top of a call's arguments, or in an object there.
#[derive(Default, Deserialize)]
struct Indexed {
    observation_id: Option<String>,
    index: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Refusal {
    error: Option<Code>,
}

/// A call under way. If it is dropped unfinished, it is recorded as cancelled.
pub struct PendingCall<'a> {
    engine: &'a Engine,
    table: Table,
    tool: &'a Tool,
    task: &'a Arc<Task>,
    desktop: Option<Arc<Desktop>>,
    pub number: u64,
    pub mark: OnceLock<Mark>,
    pub secrets: Arc<Secrets>,
    feed_id: u64,
    started: Instant,
    /// This is `None` once the call is recorded, and for a call that is not to be recorded.
    record: Option<CallRecord>,
}

impl<'a> PendingCall<'a> {
    pub fn new(
        Caller { engine, is_person, .. }: Caller<'a>,
        table: Table,
        tool: &'a Tool,
        task: &'a Arc<Task>,
        desktop: Option<Arc<Desktop>>,
        given: &Map<String, Value>,
        batch: Option<u64>,
    ) -> Self {
        let secrets = desktop.as_ref().map(|desktop| desktop.secrets.clone()).unwrap_or_default();
        // Until the arguments are understood, any of their values may be a secret under a misspelt name.
        let names: Vec<_> = given.keys().take(MAX_LISTED_NAMES).map(|name| text::prefix(name, 100)).collect();
        let number = task.journal.next_number();
        // The viewer reads all the time, which would drown out the calls that it is there to show.
        let record = (!is_person || !tool.only_reads()).then(|| CallRecord {
            number,
            batch,
            tool: tool.name.into(),
            started_at: format!("{:.3}", jiff::Timestamp::now()),
            elapsed_ms: 0,
            arguments: json!({ "not_recorded": names }),
            indexes: Value::Null,
            changes: false,
            is_error: true,
            result: Value::Null,
            had_image: false,
            is_work: tool.access != Access::Exports,
            check: None,
        });
        let (feed_id, started) = (engine.feed.next_id(), Instant::now());
        Self { engine, table, tool, task, desktop, number, mark: OnceLock::new(), secrets, feed_id, started, record }
    }

    /// Notes the arguments once they have been understood, and shows the call in the feed as running.
    pub fn accept(&mut self, arguments: &Value, changes: bool) {
        let Some(record) = &mut self.record else { return };
        (record.arguments, record.changes) = (arguments.clone(), changes);
        let top: Indexed = peek(arguments);
        for part in std::iter::once(arguments).chain(arguments.as_object().into_iter().flat_map(Map::values)) {
            let Indexed { observation_id, index } = peek(part);
            let id = observation_id.as_ref().or(top.observation_id.as_ref());
            if let (Some(id), Some(index), Some(desktop)) = (id, index, &self.desktop) {
                record.indexes[index.to_string()] =
                    json!(self.task.turn(desktop).observations.lock().describe(id, index));
            }
        }
        let running = Stage::Running(record.clone().into());
        self.post(running);
    }

    pub fn discard(&mut self) {
        self.record = None;
    }

    pub fn finish(mut self, outcome: &Outcome) {
        let Some(record) = &mut self.record else { return };
        (record.is_error, record.result) = (outcome.is_error, outcome.json.clone());
        record.is_work &= peek::<Refusal>(&outcome.json).error != Some(Code::VmBusy);
        // The images of a batch are kept with its steps.
        self.write(if self.tool.runs_steps() { &[] } else { &outcome.images });
    }

    fn write(&mut self, images: &[Vec<u8>]) {
        let Some(mut record) = self.record.take() else { return };
        (record.elapsed_ms, record.had_image) = (self.started.elapsed().as_millis() as u64, !images.is_empty());
        let serial = self.desktop.as_ref().map(|desktop| desktop.serial);
        let entry = self.engine.journals.put(serial, &fit_to_keep(self.table, record, &self.secrets), images);
        if serial.is_some() {
            self.task.journal.add(entry);
        }
        self.post(Stage::Ended(entry));
    }

    fn post(&self, stage: Stage) {
        self.engine.feed.post(FeedItem {
            id: self.feed_id,
            task: self.task.clone(),
            desktop: self.desktop.as_ref().map(|desktop| (desktop.serial, desktop.name().into())),
            secrets: self.secrets.clone(),
            stage,
            mark: self.mark.get().copied(),
        });
    }
}

impl Drop for PendingCall<'_> {
    fn drop(&mut self) {
        self.write(&[]);
    }
}
