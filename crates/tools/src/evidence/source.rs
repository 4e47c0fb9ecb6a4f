//! Reads a task's calls back from the journal. They are read again for each file, so that they need not fit in memory.

use crate::json::peek;
use crate::redaction::Redactor;
use crate::tool::{Reading, Table, Tool};
use deskglove_engine::Secrets;
use deskglove_engine::journal::{CallRecord, Entry, Store};
use serde::Deserialize;
use std::sync::Arc;

pub const SCREENSHOTS: &str = "screenshots/";

pub struct Source {
    pub table: Table,
    pub store: Store,
    pub entries: Vec<Entry>,
    /// The secrets of the desktop.
    pub secrets: Arc<Secrets>,
    /// The texts that the caller has listed. Unlike secrets, they are taken out of our own ids, labels and paths too.
    pub listed: Secrets,
    pub dropped_calls: u64,
    pub skipped_secrets: usize,
}

impl Source {
    pub fn record(&self, entry: &Entry) -> Option<CallRecord> {
        let mut record = self.store.record(entry)?;
        // The record is redacted again, since more secrets may be known by now.
        Redactor::for_records(&self.secrets).record(self.table, &mut record);
        record.parts_mut().into_iter().for_each(|part| _ = Redactor::for_records(&self.listed).everywhere(part));
        Some(record)
    }

    pub fn tool(&self, record: &CallRecord) -> Option<&'static Tool> {
        self.table.named(&record.tool)
    }

    /// The pictures of a comparison that failed, in the order in which they are shown. The actual one is the call's
    /// screenshot.
    pub fn compared_pictures(&self, entry: &Entry, record: &CallRecord) -> Vec<ComparedPicture> {
        let NamedImages { images } = peek(&record.result);
        let picture = |name: &'static str| {
            let position = images.iter().position(|image| image == name)?;
            let own = screenshot_name(record);
            let path = if position == 0 { own } else { own.replace(".png", &format!("-{name}.png")) };
            Some(ComparedPicture { name, path, png: self.store.nth_image(entry, position)? })
        };
        ["expected", "actual", "difference"].into_iter().filter_map(picture).collect()
    }

    pub fn reading(&self, record: &CallRecord) -> Option<Reading> {
        (self.tool(record)?.reading)(record)
    }
}

pub fn screenshot_name(record: &CallRecord) -> String {
    format!("{SCREENSHOTS}{:04}-{}.png", record.number, record.tool)
}

#[derive(Default, Deserialize)]
struct NamedImages {
    images: Vec<String>,
}

/// One picture of a call that compared pictures.
pub struct ComparedPicture {
    pub name: &'static str,
    /// Its path in the zip.
    pub path: String,
    pub png: Vec<u8>,
}

pub struct ReportedCall<'a> {
    pub record: CallRecord,
    /// The path of its screenshot in the zip.
    pub screenshot: Option<String>,
    pub entry: &'a Entry,
}

/// The calls in the order in which they are shown: each batch, then its steps.
pub struct Timeline<'a> {
    pub source: &'a Source,
    /// Each entry, and whether its screenshot is in the zip.
    pub order: Vec<(&'a Entry, bool)>,
}

impl Timeline<'_> {
    pub fn iter(&self) -> impl Iterator<Item = ReportedCall<'_>> {
        self.order.iter().filter_map(|&(entry, has_image)| {
            let mut record = self.source.record(entry)?;
            // A step stands alone if its batch was dropped, or is the one that asks for this evidence.
            record
                .batch
                .take_if(|batch| self.source.entries.binary_search_by_key(batch, |entry| entry.number).is_err());
            Some(ReportedCall { screenshot: has_image.then(|| screenshot_name(&record)), record, entry })
        })
    }
}
