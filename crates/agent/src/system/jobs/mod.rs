//! Commands in the background and launched apps, which this agent follows for as long as it runs.

mod entry;
mod family;
mod record;
mod traceback;

pub use entry::{App, Entry};
pub use family::COLLECTING_TIME;
pub use record::{SHOWN_OUTPUT_CHARS, STDERR};

use super::exec::runs_in_powershell;
use deskglove_model::protocol::command::{Command, Job, JobOutput, JobState, ReadJob};
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Error, Exit, Result};
use deskglove_platform::{Budget, Desktop, Processes};
use parking_lot::Mutex;
use record::{Record, STDOUT};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const MAX_COMMANDS: usize = 32;
const MAX_APPS: usize = 32;
const KEPT_BYTES: u64 = 16 << 20;
const KEPT_BYTES_OF_AN_APP: u64 = 1 << 20;
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(15);
/// A read waits this long after new output, because output often comes just before the end and one answer can carry
/// both.
const GATHERING_TIME: Duration = Duration::from_millis(50);
/// An app that prints nothing is looked at this often, to see whether it has ended.
const APP_POLL: Duration = Duration::from_secs(1);
/// While an app may open windows, they are listed this often.
const LOOKOUT_POLL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Jobs {
    /// The oldest job comes first.
    entries: Mutex<Vec<Arc<Entry>>>,
    /// Lets one command start at a time. It is a lock of its own, so that jobs can be read while a new one waits for an
    /// elevation prompt.
    starting: Mutex<()>,
}

/// Takes in an app's output and looks for its windows, until nothing of it runs or its job is forgotten.
fn follow(entry: &Weak<Entry>, desktop: &Weak<Desktop>) -> Option<()> {
    let mut last_look = Instant::now();
    loop {
        let entry = entry.upgrade()?;
        let app = entry.app.as_ref()?;
        let (started, lookout) = (&app.started, desktop.upgrade().filter(|_| app.may_open_windows()));
        let pause = if lookout.is_some() { LOOKOUT_POLL } else { APP_POLL };
        if let Some(desktop) = lookout.filter(|_| last_look.elapsed() >= LOOKOUT_POLL) {
            let windows = desktop.windows.list();
            windows.iter().flat_map(|list| list.iter()).for_each(|window| app.note_seen(window, &*desktop.processes));
            last_look = Instant::now();
        }
        let is_over = entry.has_ended() && !started.is_running();
        entry.refresh();
        if is_over {
            started.release();
            return None;
        }
        started.await_output(pause);
    }
}

impl Jobs {
    fn current(&self) -> parking_lot::MutexGuard<'_, Vec<Arc<Entry>>> {
        let mut jobs = self.entries.lock();
        jobs.retain(|entry| entry.record.lock().ended.is_none_or(|ended| ended.elapsed() < KEPT_FOR));
        jobs
    }

    fn make_room_for_a_command(&self) -> Result<()> {
        let mut jobs = self.current();
        if jobs.iter().filter(|entry| entry.app.is_none()).count() >= MAX_COMMANDS {
            let full = || Error::busy(format!("{MAX_COMMANDS} jobs are running")).next(Advice::AwaitOrCancelJob);
            let oldest_ended = jobs.iter().position(|entry| entry.app.is_none() && entry.has_ended());
            jobs.remove(oldest_ended.ok_or_else(full)?);
        }
        Ok(())
    }

    pub fn start(&self, processes: &dyn Processes, command: &Command, budget: &Budget) -> Result<Job> {
        let consent = super::consent(budget, command.timeout_ms);
        let _starting = self.starting.lock();
        self.make_room_for_a_command()?;
        let (mut record, running) = (Record::new(&command.line, KEPT_BYTES)?, processes.start(command, &consent)?);
        (record.encoding, record.is_powershell) = (command.encoding, runs_in_powershell(command));
        record.begin(running.pid());
        let job = record.job.clone();
        let entry = Entry::new(record, Budget::new(Duration::from_millis(command.timeout_ms)), None);
        self.entries.lock().push(entry.clone());
        std::thread::spawn(move || {
            let mut keep = |stream: usize, bytes: &[u8]| {
                entry.record.lock().keep(stream, bytes);
                entry.changed.notify_all();
            };
            let outcome = running.finish(&mut keep, &entry.budget);
            let mut record = entry.record.lock();
            let (state, exit_code) = match outcome {
                Ok(Some(code)) => (JobState::Exited, Some(code)),
                Ok(None) => (JobState::TimedOut, None),
                Err(_) if entry.budget.check().is_err() => (JobState::Cancelled, None),
                Err(error) => {
                    record.keep(STDERR, format!("deskglove: {}\n", error.reason).as_bytes());
                    (JobState::Exited, None)
                }
            };
            record.end(state, Exit { exit_code, ..Exit::default() });
            entry.changed.notify_all();
        });
        Ok(job)
    }

    /// Makes a job of the app that `launch` starts. An app is never refused for want of room: the oldest one that has
    /// ended is forgotten, or else the oldest of all, which runs on.
    pub fn add_app(
        &self,
        desktop: &Arc<Desktop>,
        command: &str,
        launch: impl FnOnce() -> Result<App>,
    ) -> Result<Arc<Entry>> {
        let (mut record, app) = (Record::new(command, KEPT_BYTES_OF_AN_APP)?, launch()?);
        record.job.app = true;
        record.begin(app.started.pid());
        let (entry, mut jobs) = (Entry::new(record, Budget::new(KEPT_FOR), Some(app)), self.current());
        let apps: Vec<_> = (0..jobs.len()).filter(|position| jobs[*position].app.is_some()).collect();
        if apps.len() >= MAX_APPS {
            let forgotten = *apps.iter().find(|position| jobs[**position].has_ended()).unwrap_or(&apps[0]);
            jobs.remove(forgotten);
        }
        jobs.push(entry.clone());
        let (followed, desktop) = (Arc::downgrade(&entry), Arc::downgrade(desktop));
        std::thread::spawn(move || follow(&followed, &desktop));
        Ok(entry)
    }

    /// Finds the newest launched app that `is_wanted` accepts.
    pub fn find_app(&self, is_wanted: impl Fn(&Entry, &App) -> bool) -> Option<Arc<Entry>> {
        let jobs = self.entries.lock().clone();
        jobs.into_iter().rfind(|entry| entry.app.as_ref().is_some_and(|app| is_wanted(entry, app)))
    }

    /// Finds the launched app that a running process belongs to.
    pub fn app_of(&self, pid: u32) -> Option<Arc<Entry>> {
        self.find_app(|entry, app| !entry.has_ended() && app.started.is_ancestor_of(pid))
    }

    pub fn list(&self) -> Vec<Job> {
        let jobs = self.current().clone();
        jobs.iter().inspect(|entry| entry.refresh()).map(|entry| entry.record.lock().summary()).collect()
    }

    pub fn read(&self, request: &ReadJob, budget: &Budget) -> Result<JobOutput> {
        let entry = self.current().iter().find(|entry| entry.id == request.job_id).cloned();
        let entry = entry.ok_or_else(|| {
            Error::new(
                Code::NoJob,
                format!("there is no job {}; a restarted agent forgets its jobs", quoted(&request.job_id)),
            )
        })?;
        let [out, err] = request.offsets;
        if request.cancel {
            entry.refresh();
            entry.budget.cancel();
            entry.app.iter().for_each(|app| app.started.end());
            entry.wait_until(&budget.within(CANCEL_TIMEOUT), |_| false)?;
        } else {
            let patience = budget.within(Duration::from_millis(request.wait_ms));
            entry.wait_until(&patience, |record| record.unread(STDOUT, out) + record.unread(STDERR, err) > 0)?;
            entry.wait_until(&patience.within(GATHERING_TIME), |_| false)?;
        }
        let pages = entry.app.as_ref().and_then(|app| app.page_errors.as_ref());
        let page_errors = pages.map(|pages| pages.first(budget)).unwrap_or_default();
        let mut record = entry.record.lock();
        let for_stderr = record.unread(STDERR, err).min(request.max_chars as u64 / 2) as usize;
        let (stdout, stdout_fault) = record.excerpt(STDOUT, out, request.encoding, request.max_chars - for_stderr)?;
        let room = request.max_chars.saturating_sub(stdout.text.chars().count());
        let (stderr, stderr_fault) = record.excerpt(STDERR, err, request.encoding, room)?;
        Ok(JobOutput {
            job: record.summary(),
            streams: [stdout, stderr],
            faults: [stdout_fault, stderr_fault],
            lost_bytes: record.lost_bytes,
            traceback: record.first_traceback(),
            crashed_helper: entry.app.as_ref().and_then(App::crashed_helper),
            is_frozen: false,
            page_errors,
        })
    }
}
