//! The state and the stored output of one job.

use super::traceback::TracebackFinder;
use crate::system::exec::output_fault;
use deskglove_files::Ring;
use deskglove_model::encoding::{Encoding, MAX_BYTES_PER_CHAR, MAX_MARK_BYTES, Reading};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::command::{Job, JobState};
use deskglove_model::protocol::files::Excerpt;
use deskglove_model::text::{self, CUT_MARK};
use deskglove_model::{Exit, Result};
use std::time::Instant;

pub const STDOUT: usize = 0;
pub const STDERR: usize = 1;
/// The most that a result shows of an app's output, unless the caller reads the job.
pub const SHOWN_OUTPUT_CHARS: usize = 2000;
const SHOWN_COMMAND_CHARS: usize = 200;

pub struct Record {
    pub job: Job,
    started: Instant,
    pub ended: Option<Instant>,
    streams: [Ring; 2],
    /// The first bytes of each stream are kept apart, because its byte order mark still counts after the ring has
    /// dropped it.
    heads: [Vec<u8>; 2],
    pub lost_bytes: u64,
    pub encoding: Option<Encoding>,
    pub is_powershell: bool,
    /// A script around the app may have sent its standard error to standard output.
    tracebacks: [TracebackFinder; 2],
}

impl Record {
    /// The record is made before the job starts, so that no program runs whose output has no place.
    pub fn new(command: &str, kept_bytes: u64) -> Result<Self> {
        let ring = || Ring::new(&std::env::temp_dir(), kept_bytes).doing("cannot make a file for the job's output");
        let job = Job {
            job_id: format!("job-{:08x}", fastrand::u32(..)),
            pid: 0,
            command: text::prefix(command, SHOWN_COMMAND_CHARS).into(),
            app: false,
            state: JobState::Running,
            exit: Exit::default(),
            elapsed_ms: 0,
        };
        Ok(Self {
            job,
            started: Instant::now(),
            ended: None,
            streams: [ring()?, ring()?],
            heads: Default::default(),
            lost_bytes: 0,
            encoding: None,
            is_powershell: false,
            tracebacks: Default::default(),
        })
    }

    pub fn begin(&mut self, pid: u32) {
        (self.job.pid, self.started) = (pid, Instant::now());
        tracing::debug!(job = self.job.job_id, pid, "job started");
    }

    pub fn end(&mut self, state: JobState, exit: Exit) {
        tracing::debug!(job = self.job.job_id, ?state, exit.exit_code, "job ended");
        (self.job.state, self.job.exit, self.ended) = (state, exit, Some(Instant::now()));
    }

    pub fn summary(&self) -> Job {
        let elapsed = self.ended.unwrap_or_else(Instant::now) - self.started;
        Job { elapsed_ms: elapsed.as_millis() as u64, ..self.job.clone() }
    }

    pub fn unread(&self, stream: usize, offset: u64) -> u64 {
        self.streams[stream].end().saturating_sub(offset)
    }

    pub fn first_traceback(&self) -> Option<String> {
        let report = self.tracebacks[STDERR].first().or_else(|| self.tracebacks[STDOUT].first())?;
        Some(text::without_middle(&report, SHOWN_OUTPUT_CHARS))
    }

    /// The first report of an exception since the last call of this method.
    pub fn take_new_traceback(&mut self) -> Option<String> {
        let [stdout, stderr] = self.tracebacks.each_mut().map(TracebackFinder::take_new);
        Some(text::without_middle(&stderr.or(stdout)?, SHOWN_OUTPUT_CHARS))
    }

    /// Stores output. On a full disk the output is lost, and the job goes on.
    pub fn keep(&mut self, stream: usize, bytes: &[u8]) {
        if self.job.app {
            self.tracebacks[stream].add(bytes);
        }
        let (head, ring) = (&mut self.heads[stream], &mut self.streams[stream]);
        head.extend(bytes.iter().take(MAX_MARK_BYTES - head.len()));
        let whole = ring.end() + bytes.len() as u64;
        if let Err(error) = ring.append(bytes) {
            if self.lost_bytes == 0 {
                tracing::warn!(job = self.job.job_id, %error, "a job's output cannot be stored");
            }
            self.lost_bytes += whole - ring.end();
        }
    }

    /// Returns a stretch of one stream, and the reason why its text may be wrong, if there is one.
    pub fn excerpt(
        &mut self,
        stream: usize,
        offset: u64,
        encoding: Option<Encoding>,
        max_chars: usize,
    ) -> Result<(Excerpt, Option<String>)> {
        let ring = &mut self.streams[stream];
        let reading = Reading::of(&self.heads[stream], encoding.or(self.encoding));
        let oldest = offset.clamp(ring.start(), ring.end());
        let bytes = ring.read(oldest, (max_chars + 1) * MAX_BYTES_PER_CHAR).doing("cannot read the job's output")?;
        let is_last = self.ended.is_some() && oldest + bytes.len() as u64 == ring.end();
        let cut = if oldest > offset { reading.encoding.rest_of_a_character(oldest, &bytes) } else { 0 };
        let start = oldest + cut as u64;
        let (decoded, used) = reading.page(start, &bytes[cut..], max_chars, is_last);
        let fault = output_fault(reading, &decoded, self.is_powershell);
        Ok((Excerpt { text: decoded.text, start, end: start + used as u64, total: ring.end() }, fault))
    }

    /// Returns the end of what a stream has had since `offset`. A mark stands for what is left out before it.
    pub fn tail(&mut self, stream: usize, offset: u64, max_chars: usize) -> String {
        let bytes = (max_chars + 1) * MAX_BYTES_PER_CHAR;
        let from = offset.max(self.streams[stream].end().saturating_sub(bytes as u64));
        let text = self.excerpt(stream, from, None, bytes).map(|(excerpt, _)| excerpt.text).unwrap_or_default();
        let end = text::suffix(&text, max_chars);
        if end.len() < text.len() { [CUT_MARK, end.trim_end()].concat() } else { end.trim_end().into() }
    }
}
