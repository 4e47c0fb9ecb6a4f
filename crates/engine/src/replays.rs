//! The results of calls that carried a `call_id`, so that a call which is sent again does nothing.

use crate::outcome::Outcome;
use crate::spool::{Span, Spool};
use crate::tasks::Task;
use deskglove_model::{Dispatched, Error, Result};
use parking_lot::Mutex;
use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use tokio::sync::watch;

const MAX_IDS: usize = 65_536;
const MAX_RESULT_BYTES: u64 = 128 << 20;

enum Slot {
    /// The sender is dropped when the call ends.
    Running(watch::Receiver<()>),
    Cancelled,
    /// Where the outcome lies, or `None` if the disk did not take it.
    Done(Option<Span>),
}

#[derive(Default)]
struct Slots {
    by_key: HashMap<u64, Slot>,
    oldest_first: VecDeque<u64>,
}

pub struct Replays {
    hasher: RandomState,
    slots: Mutex<Slots>,
    results: Spool,
}

pub enum Attempt<'a> {
    First(Ticket<'a>),
    Repeat(Outcome),
}

/// The right to run the first call with an id. If it is dropped unfinished, the call counts as cancelled.
pub struct Ticket<'a> {
    replays: &'a Replays,
    key: u64,
    /// What the slot becomes when the ticket is dropped. `None` frees the id.
    ending: Option<Slot>,
    _running: watch::Sender<()>,
}

impl Replays {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { hasher: RandomState::new(), slots: Mutex::default(), results: Spool::new(folder, MAX_RESULT_BYTES) }
    }

    /// Says whether a call with this id has run before. If that call is still under way, this waits for its end.
    pub async fn attempt(&self, task: &Task, call_id: &str) -> Result<Attempt<'_>> {
        let key = self.hasher.hash_one((task.serial, call_id));
        let unknown = |fate: &str| {
            Error::failed(format!("the first call with this call_id {fate}; nothing was done again"))
                .or_dispatched(Dispatched::Unknown)
                .next("look at what it did, and use a new call_id for what remains")
        };
        loop {
            let mut running = {
                let mut slots = self.slots.lock();
                match slots.by_key.get(&key) {
                    Some(Slot::Running(running)) => running.clone(),
                    Some(Slot::Cancelled) => return Err(unknown("was cancelled midway")),
                    Some(Slot::Done(span)) => {
                        let first = span.and_then(|span| unpack(&self.results.get(span)?));
                        return first
                            .map(Attempt::Repeat)
                            .ok_or_else(|| unknown("ended, but its result is no longer kept"));
                    }
                    None => {
                        let (sender, running) = watch::channel(());
                        slots.by_key.insert(key, Slot::Running(running));
                        slots.oldest_first.push_back(key);
                        if slots.oldest_first.len() > MAX_IDS
                            && let Some(oldest) = slots.oldest_first.pop_front()
                        {
                            slots.by_key.remove(&oldest);
                        }
                        return Ok(Attempt::First(Ticket {
                            replays: self,
                            key,
                            ending: Some(Slot::Cancelled),
                            _running: sender,
                        }));
                    }
                }
            };
            let _ = running.changed().await;
        }
    }
}

impl Ticket<'_> {
    /// Keeps the outcome for any later call with the same id.
    pub fn finish(mut self, outcome: &Outcome) {
        self.ending = Some(Slot::Done(self.replays.results.put(&pack(outcome))));
    }

    /// Frees the id, so that the next call with it runs.
    pub fn release(mut self) {
        self.ending = None;
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut slots = self.replays.slots.lock();
        if slots.by_key.remove(&self.key).is_some() {
            match self.ending.take() {
                Some(ending) => _ = slots.by_key.insert(self.key, ending),
                None => slots.oldest_first.retain(|key| *key != self.key),
            }
        }
    }
}

/// Writes an outcome as a line of JSON, followed by the images.
fn pack(outcome: &Outcome) -> Vec<u8> {
    let lengths: Vec<_> = outcome.images.iter().map(Vec::len).collect();
    [
        format!("{}\n", serde_json::json!([outcome.json, outcome.is_error, lengths])).into_bytes(),
        outcome.images.concat(),
    ]
    .concat()
}

fn unpack(bytes: &[u8]) -> Option<Outcome> {
    let (line, mut rest) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')? + 1);
    let (json, is_error, lengths): (_, _, Vec<usize>) = serde_json::from_slice(line).ok()?;
    let images = lengths.into_iter().map(|length| rest.split_off(..length).map(Vec::from)).collect::<Option<_>>()?;
    Some(Outcome { json, images, is_error })
}
