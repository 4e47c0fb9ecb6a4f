//! Starts an app and finds its window by ancestry or by what is new, never by matching a title.

use crate::effect::{SETTLE_LIMIT, Scene};
use crate::system::{App, Entry};
use crate::{Agent, not_dispatched, system};
use deskglove_model::protocol::system::{FoundBy, Launch, Launched};
use deskglove_model::{Advice, Dispatched, Error, Exit, Result, Window, WindowKind, WindowList};
use deskglove_platform::{Budget, Started};
use deskglove_providers::chromium::{self, PageErrors};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// After a launcher has ended, a new window gets this long to appear before an old one is accepted.
const HANDOVER_GRACE: Duration = Duration::from_millis(1500);
/// A program that still runs gets this long to show its own window. After that, a new window of another process with
/// the same name is accepted.
const OWN_WINDOW_GRACE: Duration = Duration::from_secs(5);

/// When each of the weaker signs of the program's window was first seen.
#[derive(Default)]
struct Sightings {
    ended: Option<Instant>,
    namesake: Option<Instant>,
    tray_icon: Option<Instant>,
}

impl Agent {
    pub(crate) fn launch(&self, request: &Launch, budget: &Budget) -> Result<Launched> {
        let began = Instant::now();
        let before = self.desktop.windows.list().map_err(not_dispatched)?;
        let consent =
            system::consent(budget, if request.wait_window_ms == 0 { u64::MAX } else { request.wait_window_ms });
        let mut args = request.args.clone();
        if request.inspect && chromium::port_in(&args.join(" ")).is_none() {
            args.push(chromium::launch_flag().map_err(not_dispatched)?);
        }
        let start = || {
            let started = self.desktop.processes.launch(&request.path, &args, &request.surroundings, &consent)?;
            let (started, port) = (Arc::<dyn Started>::from(started), chromium::port_in(&args.join(" ")));
            let tree = Arc::downgrade(&started);
            let is_its_own = move |pid| tree.upgrade().is_some_and(|tree| tree.is_ancestor_of(pid));
            Ok(App::new(
                started,
                port.filter(|_| request.inspect).map(|port| PageErrors::watch(port, &args, is_its_own)),
            ))
        };
        let command = [&request.path].into_iter().chain(&request.args).map(String::as_str).collect::<Vec<_>>();
        let job = self.jobs.add_app(&self.desktop, &command.join(" "), start).map_err(not_dispatched)?;
        let app = job.app.as_ref().ok_or_else(|| Error::failed("the launch has no app"))?;
        let (pid, mut window) = (app.started.pid(), None);
        if request.wait_window_ms > 0 {
            let mut sightings = Sightings::default();
            let look = || self.launched_window(&job, app, &before, &mut sightings, budget);
            let found = self
                .poll(Duration::from_millis(request.wait_window_ms), budget, look, |found| !matches!(found, Ok(None)));
            let launched = |error: Error| error.with_pid(pid).with_job_id(&job.id).or_dispatched(Dispatched::Yes);
            window = found.flatten().map_err(launched)?;
        }
        let to_inspect = window.as_ref().filter(|_| request.inspect);
        let not_inspectable = to_inspect.and_then(|(window, _)| self.check_inspectable(window, app, budget).err());
        let (elapsed_ms, not_inspectable) =
            (began.elapsed().as_millis() as u64, not_inspectable.map(|error| error.reason));
        let output = if window.is_none() { job.last_output() } else { String::new() };
        let page_errors = app.page_errors.as_ref().map(|pages| pages.first(budget)).unwrap_or_default();
        let (job_id, opens_a_document) = (job.id.clone(), app.started.opens_a_document());
        Ok(Launched { pid, job_id, window, opens_a_document, page_errors, output, elapsed_ms, not_inspectable })
    }

    /// Returns the app's tray icon once the app has been idle for a while with no other window, not even a splash.
    fn lone_tray_icon<'a>(
        &self,
        started: &dyn Started,
        now: &'a WindowList,
        sightings: &mut Sightings,
    ) -> Option<&'a Window> {
        let is_its_own = |window: &&Window| window.pid.is_some_and(|pid| started.is_ancestor_of(pid));
        let icon = now.iter().filter(|window| window.is_tray_icon()).find(is_its_own)?;
        let has_splash =
            now.iter().filter(|window| window.kind == WindowKind::Splash).any(|splash| is_its_own(&splash));
        let has_waited = sightings.tray_icon.get_or_insert_with(Instant::now).elapsed() >= OWN_WINDOW_GRACE;
        (has_waited && !has_splash && !self.desktop.processes.is_busy(icon.pid?)).then_some(icon)
    }

    fn launched_window(
        &self,
        job: &Entry,
        app: &App,
        before: &WindowList,
        sightings: &mut Sightings,
        budget: &Budget,
    ) -> Result<Option<(Window, FoundBy)>> {
        let started = &app.started;
        // A launcher may fail after it has started the app, but one that a signal or an exception has ended did not plan to.
        let is_final = |exit: &Exit| exit.signal.is_some() || exit.exception.is_some() || !started.is_running();
        let exit = started.exit().filter(is_final);
        let now = self.desktop.windows.list()?;
        let is_main = |window: &&Window| matches!(window.kind, WindowKind::Normal | WindowKind::Dialog);
        let new: Vec<_> = now.iter().filter(is_main).filter(|window| before.get(window.handle).is_none()).collect();
        let descends = |window: &&&Window| window.pid.is_some_and(|pid| started.is_ancestor_of(pid));
        // A second instance of an app may wait while the first one opens the window.
        let is_namesake = |window: &&&Window| {
            window.pid.is_none()
                || self
                    .desktop
                    .processes
                    .named(&window.process)
                    .is_ok_and(|pids| pids.into_iter().any(|pid| started.is_ancestor_of(pid)))
        };
        let found = match (new.iter().rfind(descends), exit) {
            (Some(window), _) => Some((*window, FoundBy::Ancestry)),
            (None, None) => new
                .iter()
                .rfind(is_namesake)
                .filter(|_| sightings.namesake.get_or_insert_with(Instant::now).elapsed() >= OWN_WINDOW_GRACE)
                .map(|window| (*window, FoundBy::NewWindow))
                .or_else(|| self.lone_tray_icon(&**started, &now, sightings).map(|icon| (icon, FoundBy::Ancestry))),
            (None, Some(Exit { exit_code: Some(0), .. })) => {
                let waited = sightings.ended.get_or_insert_with(Instant::now).elapsed() >= HANDOVER_GRACE;
                let was_stirred = |window: &&Window| {
                    window.foreground
                        && before.get(window.handle).is_some_and(|then| !then.foreground || then.title != window.title)
                };
                let reused = now.iter().filter(is_main).find(was_stirred).filter(|_| waited);
                new.last()
                    .map(|window| (*window, FoundBy::NewWindow))
                    .or(reused.map(|window| (window, FoundBy::ReusedWindow)))
            }
            (None, Some(exit)) => {
                job.refresh();
                let ending = format!("ended with {} before it showed a window", exit.describe());
                let error = if started.opens_a_document() {
                    Error::failed(format!("path is no program, and what was to open it as a document {ending}"))
                        .next(Advice::LaunchAppWithDocument)
                } else {
                    Error::failed(format!("the program {ending}")).next(Advice::MendAndLaunchAgain)
                };
                return Err(error.with_exit_code(exit.exit_code.unwrap_or(-1)).with_output(job.last_output()));
            }
        };
        let Some((window, found_by)) = found else { return Ok(None) };
        tracing::debug!(?found_by, handle = window.handle, "found the launched program's window");
        if found_by == FoundBy::Ancestry {
            app.note_used(window, &*self.desktop.processes);
        }
        // A window exists before its app has drawn it or reads input, so the launch waits for the app to settle.
        if self.check_responding(window, budget).is_ok() {
            self.settle(Some(window), &Scene { windows: now.clone(), pixels: None }, SETTLE_LIMIT, budget)?;
        }
        Ok(self.desktop.windows.list()?.get(window.handle).map(|window| (window.clone(), found_by)))
    }
}
