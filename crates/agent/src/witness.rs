//! Asks an app's process what became of an action: what it printed, what its pages threw, and whether it ended.

use crate::Agent;
use crate::system::{COLLECTING_TIME, Entry, Jobs, SHOWN_OUTPUT_CHARS, STDERR};
use deskglove_model::protocol::act::{Effect, Exited};
use deskglove_model::text::{CUT_MARK, suffix};
use deskglove_model::{Advice, Code, Dispatched, Error, Exit, Result, Window};
use deskglove_platform::{Budget, WatchedProcess};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// An app that has closed its last window gets this long to end, since many crash only as they clean up.
const ENDING_TIME: Duration = Duration::from_secs(3);
/// An app that has been idle for this long without a window is staying, as one in the tray does.
const STAYING_TIME: Duration = Duration::from_millis(400);
/// Writing a core dump can take this long.
const DYING_TIME: Duration = Duration::from_secs(20);
/// A timer or a thread that the last action has started gets this long to fail.
const AFTERMATH: Duration = Duration::from_millis(500);
/// An app that answers nothing for this long is frozen.
const THAWING_TIME: Duration = Duration::from_secs(9);
/// Chromium prints this many times over whenever a page loads while its accessibility is on.
const CHATTER: &str = "GLib-GObject: g_value_type_compatible: assertion 'src_type' failed";
const READ_OUTPUT_CHARS: usize = 32 * SHOWN_OUTPUT_CHARS;
const POLL: Duration = Duration::from_millis(5);

fn without_chatter(output: &str) -> String {
    let said = Vec::from_iter(output.lines().filter(|line| !line.ends_with(CHATTER))).join("\n");
    let end = suffix(&said, SHOWN_OUTPUT_CHARS);
    if end.len() < said.len() { [CUT_MARK, end].concat() } else { said }
}

/// The app of the window that an action goes to, from just before the action on.
pub struct Witness {
    pid: u32,
    process: Option<Box<dyn WatchedProcess>>,
    job: Option<Arc<Entry>>,
    /// How much the app had written to its standard error before the action.
    offset: u64,
    /// The program that was launched still ran, so its exit may tell that of the window's process.
    has_launcher: bool,
    /// The process is one that the launched app has started beside its own, as for a dialog.
    is_helper: bool,
}

impl Witness {
    /// Returns `None` while the window's process runs.
    fn exit(&self) -> Option<Exit> {
        let app = self.job.as_ref().and_then(|job| job.app.as_ref()).filter(|_| self.has_launcher);
        let launchers = || app.and_then(|app| app.launchers_exit());
        match &self.process {
            Some(process) => {
                let own = process.exit()?;
                Some(if own.exit_code.is_some() { own } else { launchers().unwrap_or(own) })
            }
            None => launchers().filter(|_| app.is_some_and(|app| app.started.pid() == self.pid)),
        }
    }
}

impl Agent {
    pub(crate) fn witness(&self, window: Option<&Window>) -> Option<Witness> {
        let (window, pid) = window.and_then(|window| Some((window, window.pid?)))?;
        let job = self.jobs.app_of(pid).inspect(|job| job.refresh());
        let app = job.as_ref().and_then(|job| job.app.as_ref());
        app.iter().for_each(|app| app.note_used(window, &*self.desktop.processes));
        let is_helper = app.is_some_and(|app| !app.is_main(pid));
        let has_launcher = !is_helper && app.is_some_and(|app| app.started.exit().is_none());
        let offset = job.as_ref().map_or(0, |job| job.record.lock().unread(STDERR, 0));
        Some(Witness { pid, process: self.desktop.processes.watch(pid), job, offset, has_launcher, is_helper })
    }

    fn await_exit(&self, witness: &Witness, budget: &Budget) -> Option<Exit> {
        let is_its_own = |window: &Window| window.pid == Some(witness.pid);
        let may_end = witness.process.is_some() || witness.job.is_some();
        let has_window = || self.desktop.windows.list().is_ok_and(|list| list.iter().any(is_its_own));
        let (began, mut last_busy, mut ended) = (Instant::now(), Instant::now(), None);
        loop {
            let exit = witness.exit();
            let is_worth_waiting = match &exit {
                Some(Exit { exit_code: Some(_), .. }) => false,
                Some(_) => ended.get_or_insert_with(Instant::now).elapsed() < COLLECTING_TIME,
                None if witness.process.as_ref().is_some_and(|process| process.is_dying()) => {
                    last_busy = Instant::now();
                    began.elapsed() < DYING_TIME
                }
                None if !may_end || has_window() => false,
                None => {
                    if self.desktop.processes.is_busy(witness.pid) {
                        last_busy = Instant::now();
                    }
                    began.elapsed() < ENDING_TIME && last_busy.elapsed() < STAYING_TIME
                }
            };
            if !is_worth_waiting || budget.expired() || budget.sleep(POLL).is_err() {
                return exit.or_else(|| witness.exit());
            }
        }
    }

    /// Adds to an action's effect what its app has to tell.
    pub(crate) fn hear(&self, witness: Option<&Witness>, effect: &mut Effect, budget: &Budget) {
        let Some(witness) = witness else { return };
        let pages = witness.job.as_ref().and_then(|job| job.app.as_ref()?.page_errors.as_ref());
        effect.page_errors = pages.map(|pages| pages.take_new(budget)).unwrap_or_default();
        let judged =
            |exit: Exit| Exit { crashed: if witness.is_helper { exit.is_a_fault() } else { exit.crashed }, ..exit };
        effect.exited = self.await_exit(witness, budget).map(|exit| Exited { pid: witness.pid, exit: judged(exit) });
        effect.changed |= effect.exited.is_some();
        if let Some(job) = &witness.job {
            job.refresh();
            let output = job.record.lock().tail(STDERR, witness.offset, READ_OUTPUT_CHARS);
            let output = without_chatter(&output);
            effect.traceback = job.record.lock().take_new_traceback();
            effect.output = Some(output).filter(|output| !output.is_empty());
        }
    }

    /// Gives an app the time to finish what it has begun, so that a late fault shows. Returns whether it is frozen.
    pub(crate) fn await_rest(&self, job_id: &str, budget: &Budget) -> Result<bool> {
        let Some(job) = self.jobs.find_app(|job, _| job.id == job_id) else { return Ok(false) };
        job.wait_until(&budget.within(AFTERMATH), |_| false)?;
        let Some(app) = job.app.as_ref().filter(|app| !job.has_ended() && app.had_any_window()) else {
            return Ok(false);
        };
        let patience = budget.within(THAWING_TIME);
        loop {
            let list = self.desktop.windows.list()?;
            let is_its_own = |window: &&Window| window.pid.is_some_and(|pid| app.started.is_ancestor_of(pid));
            let Some(window) = list.listed().filter(|window| !window.is_transient()).find(is_its_own) else {
                return job.wait_until(&budget.within(ENDING_TIME), |_| false).map(|()| false);
            };
            list.iter().for_each(|window| app.note_seen(window, &*self.desktop.processes));
            match self.check_responding(window, budget) {
                Err(error) if error.code == Code::TargetNotResponding && !patience.expired() => {}
                answered => return Ok(answered.is_err_and(|error| error.code == Code::TargetNotResponding)),
            }
        }
    }

    /// Like `hear`, for an action that has failed, perhaps because its app has crashed in the middle of it.
    pub(crate) fn hear_after(&self, witness: Option<&Witness>, mut error: Error, budget: &Budget) -> Error {
        let mut effect = error.details.effect.clone().unwrap_or_default();
        self.hear(witness, &mut effect, budget);
        if let Some(Exited { exit, .. }) = effect.exited.as_ref().filter(|exited| exited.exit.crashed) {
            error.reason += &format!("; the app crashed with {}", exit.describe());
            error = error.next(Advice::MendCrash);
            if error.details.dispatched != Some(Dispatched::Yes) {
                error = error.with_dispatched(Dispatched::Unknown);
            }
        }
        if effect == Effect::default() { error } else { error.with_effect(effect) }
    }
}

/// Says so if a window is gone because its app has crashed since the last call.
pub fn explain_missing_window(jobs: &Jobs, mut error: Error) -> Error {
    let handle = error.details.handle.filter(|_| error.code == Code::NoWindow);
    let Some(entry) = handle.and_then(|handle| jobs.find_app(|_, app| app.had_window(handle))) else { return error };
    entry.refresh();
    let exit = entry.record.lock().job.exit.clone();
    if !exit.crashed {
        return error;
    }
    error.reason += &format!("; its app crashed with {}", exit.describe());
    error.with_job_id(&entry.id).with_output(entry.last_output()).next(Advice::MendAndLaunchAgain)
}
