//! What a task did, for its evidence. A task keeps only an index; the records of all tasks share two bounded files.

use crate::spool::{Span, Spool};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

const MAX_CALLS_OF_A_TASK: usize = 2000;
const MAX_IMAGE_BYTES_OF_A_TASK: usize = 128 << 20;
/// A comparison has the actual picture, the expected one and their difference.
const MAX_IMAGES_OF_A_CALL: usize = 3;
const MAX_TEXT_BYTES: u64 = 128 << 20;
const MAX_IMAGE_BYTES: u64 = 512 << 20;

/// One call of a tool, as the journal keeps it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CallRecord {
    /// The numbers rise in the order in which a task's calls started.
    pub number: u64,
    /// The number of the batch that this call is a step of.
    pub batch: Option<u64>,
    pub tool: String,
    pub started_at: String,
    pub elapsed_ms: u64,
    pub arguments: Value,
    /// For each index among the arguments, the description of the control that it stood for.
    pub indexes: Value,
    /// Whether a call with these arguments changes the desktop.
    pub changes: bool,
    pub is_error: bool,
    /// The output or the error. It is null for a call that was cancelled.
    pub result: Value,
    pub had_image: bool,
    /// Whether this call alone would make evidence worth keeping.
    pub is_work: bool,
    /// If a scenario made this call for one of its checks, how that check turned out.
    pub check: Option<CheckOutcome>,
}

/// Its texts must have had the secrets taken out.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckOutcome {
    pub description: String,
    /// Why the check failed, if it did.
    pub unmet: Option<String>,
}

impl CallRecord {
    /// Reads the arguments by their type. That fails once a text among them has been withheld.
    pub fn arguments<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(&self.arguments).ok()
    }

    /// Reads the output of a call that succeeded by its type.
    pub fn output<T: DeserializeOwned>(&self) -> Option<T> {
        (!self.is_error).then(|| T::deserialize(&self.result).ok()).flatten()
    }

    /// The parts that can hold text from a caller or a desktop.
    pub fn parts_mut(&mut self) -> [&mut Value; 3] {
        [&mut self.arguments, &mut self.indexes, &mut self.result]
    }
}

/// The two files that hold the records and the screenshots of all tasks.
#[derive(Clone)]
pub struct Store {
    text: Arc<Spool>,
    images: Arc<Spool>,
}

/// Where a call lies in the store.
#[derive(Clone, Copy)]
pub struct Entry {
    pub number: u64,
    pub is_work: bool,
    /// The serial of the call's desktop.
    desktop: Option<usize>,
    text: Option<Span>,
    images: [Option<Span>; MAX_IMAGES_OF_A_CALL],
}

impl Entry {
    fn image_bytes(&self) -> usize {
        self.images.iter().flatten().map(|span| span.length).sum()
    }
}

#[derive(Default)]
struct Index {
    entries: VecDeque<Entry>,
    image_bytes: usize,
    dropped: u64,
}

#[derive(Default)]
pub struct Journal {
    started: AtomicU64,
    index: Mutex<Index>,
}

impl Store {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { text: Spool::new(folder, MAX_TEXT_BYTES).into(), images: Spool::new(folder, MAX_IMAGE_BYTES).into() }
    }

    pub fn put(&self, desktop: Option<usize>, record: &CallRecord, images: &[Vec<u8>]) -> Entry {
        let text = serde_json::to_vec(record).ok().and_then(|text| self.text.put(&text));
        let images = std::array::from_fn(|position| self.images.put(images.get(position)?));
        Entry { number: record.number, is_work: record.is_work, desktop, text, images }
    }

    pub fn record(&self, entry: &Entry) -> Option<CallRecord> {
        serde_json::from_slice(&self.text.get(entry.text?)?).ok()
    }

    pub fn image(&self, entry: &Entry) -> Option<Vec<u8>> {
        self.nth_image(entry, 0)
    }

    pub fn nth_image(&self, entry: &Entry, position: usize) -> Option<Vec<u8>> {
        self.images.get((*entry.images.get(position)?)?)
    }
}

impl Journal {
    pub(crate) fn holds_work(&self) -> bool {
        self.index.lock().entries.iter().any(|entry| entry.is_work)
    }

    pub fn next_number(&self) -> u64 {
        self.started.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn add(&self, entry: Entry) {
        let Index { entries, image_bytes, dropped } = &mut *self.index.lock();
        if entries.len() >= MAX_CALLS_OF_A_TASK {
            *image_bytes -= entries.pop_front().map_or(0, |oldest| oldest.image_bytes());
            *dropped += 1;
        }
        entries.push_back(entry);
        *image_bytes += entry.image_bytes();
        let mut oldest_first = entries.iter_mut();
        while *image_bytes > MAX_IMAGE_BYTES_OF_A_TASK
            && let Some(entry) = oldest_first.next()
        {
            *image_bytes -= entry.image_bytes();
            entry.images = Default::default();
        }
    }

    /// Drops the call that ended last, for which a repeat will stand.
    pub fn retract_last(&self) {
        let Index { entries, image_bytes, .. } = &mut *self.index.lock();
        *image_bytes -= entries.pop_back().map_or(0, |last| last.image_bytes());
    }

    /// Notes that the call which ended last was made for a check.
    pub fn mark_last_as(&self, check: CheckOutcome, store: &Store) {
        let mut index = self.index.lock();
        if let Some(last) = index.entries.back_mut()
            && let Some(record) = store.record(last)
        {
            last.text = store.put(None, &CallRecord { check: Some(check), ..record }, &[]).text;
        }
    }

    /// The calls on one desktop in the order in which they started, and how many calls of the task were dropped.
    pub fn entries(&self, desktop: usize) -> (Vec<Entry>, u64) {
        let index = self.index.lock();
        let mut entries: Vec<_> =
            index.entries.iter().filter(|entry| entry.desktop == Some(desktop)).copied().collect();
        entries.sort_by_key(|entry| entry.number);
        (entries, index.dropped)
    }
}
