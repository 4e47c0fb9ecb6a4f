//! Commands that run in the background, for as long as this agent does.

use super::exec::{output_fault, runs_in_powershell};
use deskglove_files::Ring;
use deskglove_model::encoding::{Encoding, MAX_BYTES_PER_CHAR, MAX_MARK_BYTES, Reading};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::command::{Command, Job, JobOutput, JobState, ReadJob};
use deskglove_model::protocol::files::Excerpt;
use deskglove_model::text::{self, quoted};
use deskglove_model::{Advice, Code, Error, Result};
use deskglove_platform::{Budget, Processes};
use parking_lot::{Condvar, Mutex};
use std::sync::Arc;
use std::time::{Duration, Instant};

const MAX_JOBS: usize = 32;
const KEPT_BYTES: u64 = 16 << 20;
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const SHOWN_COMMAND_CHARS: usize = 200;
const CANCEL_TIMEOUT: Duration = Duration::from_secs(15);
/// A read waits this long after new output, because output often comes just before the end and one answer can carry
/// both.
const GATHERING_TIME: Duration = Duration::from_millis(50);

struct Record {
    job: Job,
    started: Instant,
    ended: Option<Instant>,
    streams: [Ring; 2],
    /// The first bytes of each stream are kept apart, because its byte order mark still counts after the ring has
    /// dropped it.
    heads: [Vec<u8>; 2],
    lost_bytes: u64,
    encoding: Option<Encoding>,
    is_powershell: bool,
}

impl Record {
    fn summary(&self) -> Job {
        let elapsed = self.ended.unwrap_or_else(Instant::now) - self.started;
        Job { elapsed_ms: elapsed.as_millis() as u64, ..self.job.clone() }
    }

    fn unread(&self, stream: usize, offset: u64) -> u64 {
        self.streams[stream].end().saturating_sub(offset)
    }

    /// Stores output. On a full disk the output is lost, and the job goes on.
    fn keep(&mut self, stream: usize, bytes: &[u8]) {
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
    fn excerpt(&mut self, stream: usize, request: &ReadJob, max_chars: usize) -> Result<(Excerpt, Option<String>)> {
        let (ring, offset) = (&mut self.streams[stream], request.offsets[stream]);
        let reading = Reading::of(&self.heads[stream], request.encoding.or(self.encoding));
        let oldest = offset.clamp(ring.start(), ring.end());
        let bytes = ring.read(oldest, (max_chars + 1) * MAX_BYTES_PER_CHAR).doing("cannot read the job's output")?;
        let is_last = self.ended.is_some() && oldest + bytes.len() as u64 == ring.end();
        let cut = if oldest > offset { reading.encoding.rest_of_a_character(oldest, &bytes) } else { 0 };
        let start = oldest + cut as u64;
        let (decoded, used) = reading.page(start, &bytes[cut..], max_chars, is_last);
        let fault = output_fault(reading, &decoded, self.is_powershell);
        Ok((Excerpt { text: decoded.text, start, end: start + used as u64, total: ring.end() }, fault))
    }
}

struct Entry {
    record: Mutex<Record>,
    changed: Condvar,
    budget: Budget,
}

impl Entry {
    fn wait_until(&self, budget: &Budget, done: impl Fn(&Record) -> bool) -> Result<()> {
        let mut record = self.record.lock();
        while record.ended.is_none() && !done(&record) && !budget.expired() {
            budget.check()?;
            self.changed.wait_for(&mut record, budget.remaining().min(Budget::SLICE));
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Jobs {
    /// The oldest job comes first.
    entries: Mutex<Vec<Arc<Entry>>>,
    /// Lets one job start at a time. It is a lock of its own, so that jobs can be read while a new one waits for an
    /// elevation prompt.
    starting: Mutex<()>,
}

impl Jobs {
    fn current(&self) -> parking_lot::MutexGuard<'_, Vec<Arc<Entry>>> {
        let mut jobs = self.entries.lock();
        jobs.retain(|entry| entry.record.lock().ended.is_none_or(|ended| ended.elapsed() < KEPT_FOR));
        jobs
    }

    fn make_room(&self) -> Result<()> {
        let mut jobs = self.current();
        if jobs.len() >= MAX_JOBS {
            let full = || Error::busy(format!("{MAX_JOBS} jobs are running")).next(Advice::AwaitOrCancelJob);
            let oldest_ended = jobs.iter().position(|entry| entry.record.lock().ended.is_some()).ok_or_else(full)?;
            jobs.remove(oldest_ended);
        }
        Ok(())
    }

    pub fn start(&self, processes: &dyn Processes, command: &Command, budget: &Budget) -> Result<Job> {
        let consent = super::consent(budget, command.timeout_ms);
        let _starting = self.starting.lock();
        self.make_room()?;
        let ring = || Ring::new(&std::env::temp_dir(), KEPT_BYTES).doing("cannot make a file for the job's output");
        let (streams, running) = ([ring()?, ring()?], processes.start(command, &consent)?);
        let job = Job {
            job_id: format!("job-{:08x}", fastrand::u32(..)),
            pid: running.pid(),
            command: text::prefix(&command.line, SHOWN_COMMAND_CHARS).into(),
            state: JobState::Running,
            exit_code: None,
            elapsed_ms: 0,
        };
        let entry = Arc::new(Entry {
            record: Mutex::new(Record {
                job: job.clone(),
                started: Instant::now(),
                ended: None,
                streams,
                heads: Default::default(),
                lost_bytes: 0,
                encoding: command.encoding,
                is_powershell: runs_in_powershell(command),
            }),
            changed: Condvar::new(),
            budget: Budget::new(Duration::from_millis(command.timeout_ms)),
        });
        self.entries.lock().push(entry.clone());
        tracing::debug!(job = job.job_id, pid = job.pid, "job started");
        std::thread::spawn(move || {
            let mut keep = |stream: usize, bytes: &[u8]| {
                entry.record.lock().keep(stream, bytes);
                entry.changed.notify_all();
            };
            let outcome = running.finish(&mut keep, &entry.budget);
            let mut record = entry.record.lock();
            (record.job.state, record.job.exit_code) = match outcome {
                Ok(Some(code)) => (JobState::Exited, Some(code)),
                Ok(None) => (JobState::TimedOut, None),
                Err(_) if entry.budget.check().is_err() => (JobState::Cancelled, None),
                Err(error) => {
                    record.keep(1, format!("deskglove: {}\n", error.reason).as_bytes());
                    (JobState::Exited, None)
                }
            };
            let Job { job_id, state, exit_code, .. } = &record.job;
            tracing::debug!(job = job_id, ?state, exit_code, "job ended");
            record.ended = Some(Instant::now());
            entry.changed.notify_all();
        });
        Ok(job)
    }

    pub fn list(&self) -> Vec<Job> {
        self.current().iter().map(|entry| entry.record.lock().summary()).collect()
    }

    pub fn read(&self, request: &ReadJob, budget: &Budget) -> Result<JobOutput> {
        let entry = self.current().iter().find(|entry| entry.record.lock().job.job_id == request.job_id).cloned();
        let entry = entry.ok_or_else(|| {
            Error::new(
                Code::NoJob,
                format!("there is no job {}; a restarted agent forgets its jobs", quoted(&request.job_id)),
            )
        })?;
        let [out, err] = request.offsets;
        if request.cancel {
            entry.budget.cancel();
            entry.wait_until(&budget.within(CANCEL_TIMEOUT), |_| false)?;
        } else {
            let patience = budget.within(Duration::from_millis(request.wait_ms));
            entry.wait_until(&patience, |record| record.unread(0, out) + record.unread(1, err) > 0)?;
            entry.wait_until(&patience.within(GATHERING_TIME), |_| false)?;
        }
        let mut record = entry.record.lock();
        let for_stderr = record.unread(1, err).min(request.max_chars as u64 / 2) as usize;
        let (stdout, stdout_fault) = record.excerpt(0, request, request.max_chars - for_stderr)?;
        let room = request.max_chars.saturating_sub(stdout.text.chars().count());
        let (stderr, stderr_fault) = record.excerpt(1, request, room)?;
        let (streams, faults) = ([stdout, stderr], [stdout_fault, stderr_fault]);
        Ok(JobOutput { job: record.summary(), streams, faults, lost_bytes: record.lost_bytes })
    }
}
