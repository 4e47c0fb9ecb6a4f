//! Writes the zip. It appears whole or not at all.

use super::overview::{Counts, FileRow, Head, Overview};
use super::source::{ReportedCall, SCREENSHOTS, Source, Timeline, screenshot_name};
use super::summary::{self, ReportedAssertion, Verdict};
use super::{html, markdown};
use crate::json::peek;
use crate::redaction::Redactor;
use crate::schema::Schema;
use crate::tool::Reading;
use deskglove_files::{Folder, MayGoOn, Staged, hash_file, open_regular};
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use deskglove_model::protocol::files::FileInfo;
use deskglove_model::text::OwnText;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

type Writer = fn(&mut dyn Write, &Overview, &Timeline) -> io::Result<()>;

const REPORTS: [(&str, Writer); 3] =
    [("evidence.json", write_json), ("report.md", markdown::write), ("report.html", html::write)];

/// The zip that was written, and the counts of what it holds.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ZipFile {
    pub host_path: OwnText,
    pub bytes: u64,
    pub sha256: OwnText,
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

/// evidence.json up to its calls, which are written one by one.
#[derive(Serialize)]
struct JsonHead<'a> {
    #[serde(flatten)]
    head: &'a Head,
    summary: &'a Counts,
    assertions: &'a [ReportedAssertion],
}

#[derive(Serialize)]
struct JsonCall {
    number: u64,
    tool: String,
    started_at: String,
    elapsed_ms: u64,
    verdict: Verdict,
    arguments: Value,
    screenshot: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<JsonCall>,
}

impl From<ReportedCall<'_>> for JsonCall {
    fn from(ReportedCall { record, screenshot, .. }: ReportedCall) -> Self {
        let verdict = Verdict::of(&record);
        let (error, result) = if record.is_error { (Some(record.result), None) } else { (None, Some(record.result)) };
        Self {
            number: record.number,
            tool: record.tool,
            started_at: record.started_at,
            elapsed_ms: record.elapsed_ms,
            verdict,
            arguments: record.arguments,
            screenshot,
            error,
            result,
            steps: Vec::new(),
        }
    }
}

fn write_json(out: &mut dyn Write, overview: &Overview, timeline: &Timeline) -> io::Result<()> {
    let head = JsonHead { head: &overview.head, summary: &overview.counts, assertions: &overview.assertions };
    write!(out, "{},\n  \"calls\": [", serde_json::to_string_pretty(&head)?.trim_end_matches('}').trim_end())?;
    let (mut calls, mut separator) = (timeline.iter().peekable(), "");
    while let Some(mut call) = calls.next().map(JsonCall::from) {
        let steps = std::iter::from_fn(|| calls.next_if(|step| step.record.batch == Some(call.number)));
        call.steps = steps.map(JsonCall::from).collect();
        write!(out, "{}\n{}", std::mem::replace(&mut separator, ","), serde_json::to_string_pretty(&call)?)?;
    }
    writeln!(out, "\n]}}")
}

/// Takes the secrets out of the head, and lists each file once, beginning with those that the calls described.
fn complete(mut head: Head, mut files: Vec<Value>, source: &Source) -> io::Result<Head> {
    let file_schema = Schema::of_output::<FileInfo>();
    head.files.iter_mut().for_each(|file| _ = Redactor::for_records(&source.secrets).value(file, &file_schema));
    let mut json = json!(head);
    Redactor::for_records(&source.listed).everywhere(&mut json);
    let (mut head, mut seen) = (Head::deserialize(json)?, HashSet::new());
    files.append(&mut head.files);
    files.retain(|file| {
        let FileRow { resolved, sha256, exists, .. } = peek(file);
        seen.insert((resolved, sha256, exists))
    });
    Ok(Head { files, ..head })
}

pub fn fill(out: impl Write + Seek, head: Head, source: &Source, may_go_on: MayGoOn) -> io::Result<Counts> {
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
        for picture in source.compared_pictures(entry, &record).iter().filter(|it| it.path != screenshot_name(&record))
        {
            zip.start_file(&picture.path, options.compression_method(CompressionMethod::Stored))?;
            zip.write_all(&picture.png)?;
        }
        counts.calls += 1;
        counts.errors += usize::from(record.is_error && record.check.is_none());
        counts.failed += usize::from(verdict == Verdict::Failed);
        counts.unverified += usize::from(verdict == Verdict::Unverified);
        counts.screenshots += usize::from(image.is_some());
        counts.dropped_screenshots += usize::from(record.had_image && image.is_none());
        assertions.extend(source.tool(&record).into_iter().flat_map(|tool| summary::assertions(tool, &record)));
        if let Some(Reading::Files(described)) = source.reading(&record) {
            files.extend(described);
        }
        span = (span.0.min(start), span.1.max(start + record.elapsed_ms as i64));
        order.insert((record.batch.unwrap_or(record.number), record.number), (entry, image.is_some()));
    }
    (counts.assertions, counts.assertions_failed) =
        (assertions.len(), assertions.iter().filter(|check| !check.passed).count());

    let overview = Overview { head: complete(head, files, source)?, counts, assertions, span };
    let timeline = Timeline { source, order: order.into_values().collect() };
    for (name, write) in REPORTS {
        may_go_on().map_err(io::Error::other)?;
        zip.start_file(name, options.compression_level(Some(3)))?;
        let mut buffered = BufWriter::new(&mut zip);
        write(&mut buffered, &overview, &timeline).and_then(|()| buffered.flush())?;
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

pub fn write(path: &Path, head: Head, source: &Source, may_go_on: MayGoOn) -> Result<ZipFile> {
    Folder(path.parent().unwrap_or(path).into()).make_folder("")?;
    let mut staged = Staged::beside(path)?;
    let counts = fill(staged.file()?, head, source, may_go_on).doing(format_args!("cannot write {path:?}"))?;
    staged.put_in_place()?;
    let bytes = path.metadata().doing(format_args!("cannot look at {path:?}"))?.len();
    let (host_path, sha256) = (path.to_string_lossy().as_ref().into(), hash_file(path, may_go_on)?.into());
    Ok(ZipFile { host_path, bytes, sha256, counts, next: None })
}
