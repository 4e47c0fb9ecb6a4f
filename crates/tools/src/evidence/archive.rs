//! Writes the zip. It appears whole or not at all.

use super::summary::{self, Counts, Overview, Verdict};
use super::{html, markdown};
use crate::Redactor;
use crate::definitions::files::Info;
use crate::table::Definition;
use deskglove_engine::Secrets;
use deskglove_engine::journal::{Entry, Record, Store};
use deskglove_files::{Folder, MayGoOn, Staged, hash_file, open_regular};
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;
use std::sync::Arc;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

type Writer = fn(&mut dyn Write, &Overview, &Calls) -> io::Result<()>;

const REPORTS: [(&str, Writer); 3] =
    [("evidence.json", write_json), ("report.md", markdown::write), ("report.html", html::write)];
const SCREENSHOTS: &str = "screenshots/";

pub struct Source {
    pub store: Store,
    pub entries: Vec<Entry>,
    /// Those of the desktop.
    pub secrets: Arc<Secrets>,
    /// What the caller has listed goes from our own ids, labels and host paths too.
    pub listed: Secrets,
    pub dropped_calls: u64,
    pub skipped_secrets: usize,
}

pub struct Call<'a> {
    pub record: Record,
    /// Its path in the zip.
    pub screenshot: Option<String>,
    pub entry: &'a Entry,
}

/// The calls in the order in which they are shown: each batch, then its steps.
pub struct Calls<'a> {
    pub source: &'a Source,
    /// With whether its screenshot is in the zip.
    order: Vec<(&'a Entry, bool)>,
}

impl Source {
    pub fn record(&self, entry: &Entry) -> Option<Record> {
        let mut record = self.store.record(entry)?;
        // Again, for the secrets that came later.
        Redactor::for_records(&self.secrets).record(&mut record);
        for part in [&mut record.arguments, &mut record.indexes, &mut record.result] {
            Redactor::for_records(&self.listed).everywhere(part);
        }
        Some(record)
    }
}

fn screenshot_name(record: &Record) -> String {
    format!("{SCREENSHOTS}{:04}-{}.png", record.number, record.tool)
}

impl Calls<'_> {
    pub fn iter(&self) -> impl Iterator<Item = Call<'_>> {
        self.order.iter().filter_map(|&(entry, has_image)| {
            let mut record = self.source.record(entry)?;
            // Its batch may have been dropped, or be the one that asks for this evidence.
            record
                .batch
                .take_if(|batch| self.source.entries.binary_search_by_key(batch, |entry| entry.number).is_err());
            Some(Call { screenshot: has_image.then(|| screenshot_name(&record)), record, entry })
        })
    }
}

fn as_json(Call { record, screenshot, .. }: &Call) -> Value {
    let mut call = json!({
        "number": record.number,
        "tool": record.tool,
        "started_at": record.started_at,
        "elapsed_ms": record.elapsed_ms,
        "verdict": Verdict::of(record),
        "arguments": record.arguments,
        "screenshot": screenshot,
    });
    call[if record.is_error { "error" } else { "result" }] = record.result.clone();
    call
}

fn write_json(out: &mut dyn Write, overview: &Overview, calls: &Calls) -> io::Result<()> {
    let mut head = overview.head.clone();
    (head["summary"], head["assertions"]) = (json!(overview.counts), json!(overview.assertions));
    write!(out, "{},\n  \"calls\": [", format!("{head:#}").trim_end_matches('}').trim_end())?;
    let (mut calls, mut separator) = (calls.iter().peekable(), "");
    while let Some(call) = calls.next() {
        let mut json = as_json(&call);
        let steps: Vec<_> =
            std::iter::from_fn(|| calls.next_if(|step| step.record.batch == Some(call.record.number))).collect();
        crate::present::put(
            &mut json,
            "steps",
            (!steps.is_empty()).then(|| steps.iter().map(as_json).collect::<Vec<_>>()),
        );
        write!(out, "{}\n{json:#}", std::mem::replace(&mut separator, ","))?;
    }
    writeln!(out, "\n]}}")
}

pub fn fill(out: impl Write + Seek, mut head: Value, source: &Source, may_go_on: MayGoOn) -> io::Result<Counts> {
    let now = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now());
    let time = zip::DateTime::from_date_and_time(
        now.year() as u16,
        now.month() as u8,
        now.day() as u8,
        now.hour() as u8,
        now.minute() as u8,
        0,
    );
    let (mut zip, options) =
        (ZipWriter::new(out), SimpleFileOptions::default().last_modified_time(time.unwrap_or_default()));
    let mut counts =
        Counts { dropped_calls: source.dropped_calls, skipped_secrets: source.skipped_secrets, ..Counts::default() };
    let (mut order, mut assertions, mut files, mut span) = (BTreeMap::new(), Vec::new(), Vec::new(), (i64::MAX, 0));
    for entry in &source.entries {
        may_go_on().map_err(io::Error::other)?;
        let Some(record) = source.record(entry) else {
            counts.dropped_calls += 1;
            continue;
        };
        let (image, verdict, start) = (source.store.image(entry), Verdict::of(&record), summary::start_ms(&record));
        if let Some(image) = &image {
            zip.start_file(screenshot_name(&record), options.compression_method(CompressionMethod::Stored))?;
            zip.write_all(image)?;
        }
        counts.calls += 1;
        counts.errors += usize::from(record.is_error);
        counts.failed += usize::from(verdict == Verdict::Failed);
        counts.unverified += usize::from(verdict == Verdict::Unverified);
        counts.screenshots += usize::from(image.is_some());
        counts.dropped_screenshots += usize::from(record.had_image && image.is_none());
        assertions.extend(summary::assertions(&record));
        files.extend(
            record.result["files"].as_array().filter(|_| record.tool == Info::NAME).into_iter().flatten().cloned(),
        );
        span = (span.0.min(start), span.1.max(start + record.elapsed_ms as i64));
        order.insert((record.batch.unwrap_or(record.number), record.number), (entry, image.is_some()));
    }
    Redactor::for_records(&source.secrets).files(&mut head["files"]);
    Redactor::for_records(&source.listed).everywhere(&mut head);
    let mut seen = HashSet::new();
    files.extend(head["files"].as_array().into_iter().flatten().cloned());
    files.retain(|file| seen.insert(json!([file["resolved"], file["sha256"], file["exists"]]).to_string()));
    head["files"] = files.into();
    (counts.assertions, counts.assertions_failed) =
        (assertions.len(), assertions.iter().filter(|check| !check.passed).count());

    let (overview, calls) =
        (Overview { head, counts, assertions, span }, Calls { source, order: order.into_values().collect() });
    for (name, write) in REPORTS {
        may_go_on().map_err(io::Error::other)?;
        zip.start_file(name, options.compression_level(Some(3)))?;
        let mut buffered = BufWriter::new(&mut zip);
        write(&mut buffered, &overview, &calls).and_then(|()| buffered.flush())?;
    }
    zip.finish()?;
    Ok(overview.counts)
}

/// Whether the file is a zip that holds what `fill` writes, and nothing that a user has added.
pub fn is_evidence(path: &Path) -> bool {
    let Some(zip) = open_regular(path).ok().and_then(|file| ZipArchive::new(file).ok()) else { return false };
    let is_ours = |name: &str| REPORTS.iter().any(|(own, _)| *own == name) || name.starts_with(SCREENSHOTS);
    REPORTS.iter().all(|(name, _)| zip.index_for_name(name).is_some())
        && zip.file_names().all(|name| name.is_ok_and(|name| is_ours(&name)))
}

/// Returns the tool's result.
pub fn write(path: &Path, head: Value, source: &Source, may_go_on: MayGoOn) -> Result<Value> {
    Folder(path.parent().unwrap_or(path).into()).make_folder("")?;
    let mut staged = Staged::beside(path)?;
    let counts = fill(staged.file()?, head, source, may_go_on).doing(format_args!("cannot write {path:?}"))?;
    staged.put_in_place()?;
    let size = path.metadata().doing(format_args!("cannot look at {path:?}"))?.len();
    let mut result =
        json!({ "host_path": path.to_string_lossy(), "bytes": size, "sha256": hash_file(path, may_go_on)? });
    json!(counts).as_object().into_iter().flatten().for_each(|(name, count)| result[name] = count.clone());
    Ok(result)
}
