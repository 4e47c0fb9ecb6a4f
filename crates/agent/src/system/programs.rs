//! Lists apps, ends processes, and waits for the conditions that need no display.

use super::Jobs;
use deskglove_model::protocol::system::{Apps, Kill, Killed, ListApps};
use deskglove_model::protocol::wait::{Condition, LastLook, Wait, Waited};
use deskglove_model::{Advice, Dispatched, Error, Result, Window, WindowList};
use deskglove_platform::{Budget, Processes};
use std::time::{Duration, Instant};

const EXIT_TIMEOUT: Duration = Duration::from_secs(3);
const SHORTEST_POLL: Duration = Duration::from_millis(5);
const LONGEST_POLL: Duration = Duration::from_millis(100);

/// Looks until the first part of what `look` returns is true, or the budget ends.
fn poll<T>(budget: &Budget, look: impl Fn() -> Result<(bool, T)>) -> Result<(bool, T)> {
    let mut pause = SHORTEST_POLL;
    loop {
        let sight = look()?;
        if sight.0 || budget.expired() {
            return Ok(sight);
        }
        budget.sleep(pause)?;
        pause = LONGEST_POLL.min(pause * 2);
    }
}

/// Returns `None`, without waiting, for a condition that needs the display.
pub fn wait(processes: &dyn Processes, wait: &Wait, budget: &Budget) -> Result<Option<Waited>> {
    let (started, patience) = (Instant::now(), budget.within(Duration::from_millis(wait.timeout_ms)));
    let (satisfied, last) = match &wait.condition {
        Condition::Sleep { duration_ms } => {
            budget.sleep(Duration::from_millis(*duration_ms)).map(|()| (true, LastLook::Slept {}))?
        }
        Condition::Process { name, running } => poll(&patience, || {
            processes.named(name).map(|pids| (pids.is_empty() != *running, LastLook::Processes { pids }))
        })?,
        Condition::ProcessId { pid, running } => poll(&patience, || {
            let pids = Vec::from_iter(processes.name_of(*pid).map(|_| *pid));
            Ok((pids.is_empty() != *running, LastLook::Processes { pids }))
        })?,
        Condition::FileExists { path } => {
            let path = processes.expand_path(path)?;
            poll(&patience, || Ok((path.exists(), LastLook::File { resolved: path.to_string_lossy().into() })))?
        }
        _ => return Ok(None),
    };
    Ok(Some(Waited { satisfied, elapsed_ms: started.elapsed().as_millis() as u64, last }))
}

pub fn apps(processes: &dyn Processes, request: &ListApps, windows: Result<WindowList>) -> Apps {
    let mut listed = processes.apps(request);
    let windows = windows.unwrap_or_else(|error| {
        listed.warnings.push(format!("windows are not listed: {}", error.reason));
        WindowList::default()
    });
    for app in &mut listed.apps {
        // An app that starts through a script is known only by its windows' class.
        let is_own = |window: &&Window| {
            window.pid.is_some_and(|pid| app.pids.contains(&pid))
                || app.window_class.as_ref().is_some_and(|class| class.eq_ignore_ascii_case(&window.class))
        };
        app.windows =
            windows.iter().filter(|window| !window.is_transient()).filter(is_own).map(|window| window.handle).collect();
    }
    listed
}

pub fn kill(processes: &dyn Processes, jobs: &Jobs, request: &Kill, budget: &Budget) -> Result<Killed> {
    let pid = request.pid;
    let unknown = || Error::invalid("pid", format_args!("{pid} is no running process")).next(Advice::ListProcesses);
    let name = processes.name_of(pid).ok_or_else(unknown)?;
    if pid == 1 || pid == std::process::id() {
        return Err(Error::invalid("pid", "is the agent itself, or the process that holds the desktop"));
    }
    jobs.app_of(pid).iter().flat_map(|job| &job.app).for_each(|app| app.note_told_to_end(pid));
    processes.end(pid, request.force)?;
    let gone = poll(&budget.within(EXIT_TIMEOUT), || Ok((processes.name_of(pid).is_none(), ())));
    Ok(Killed { name, ended: gone.map_err(|error| error.or_dispatched(Dispatched::Yes))?.0 })
}
