//! Starts an app and finds its window by ancestry or by what is new, never by matching a title.

use crate::effect::{SETTLE_LIMIT, Scene};
use crate::{Agent, not_dispatched, system};
use deskglove_model::protocol::system::{FoundBy, Launch, Launched};
use deskglove_model::{Advice, Dispatched, Error, Result, Window, WindowKind, WindowList};
use deskglove_platform::{Budget, LaunchState, Started};
use deskglove_providers::chromium;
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
        let started = self
            .desktop
            .processes
            .launch(&request.path, &args, &request.surroundings, &consent)
            .map_err(not_dispatched)?;
        let mut window = None;
        if request.wait_window_ms > 0 {
            let mut sightings = Sightings::default();
            let look = || self.launched_window(&*started, &before, &mut sightings, budget);
            let found = self
                .poll(Duration::from_millis(request.wait_window_ms), budget, look, |found| !matches!(found, Ok(None)));
            window = found.flatten().map_err(|error| error.with_pid(started.pid()).or_dispatched(Dispatched::Yes))?;
        }
        let to_inspect = window.as_ref().filter(|_| request.inspect);
        let not_inspectable = to_inspect.and_then(|(window, _)| self.check_serves_devtools(window, budget).err());
        let (elapsed_ms, not_inspectable) =
            (began.elapsed().as_millis() as u64, not_inspectable.map(|error| error.reason));
        Ok(Launched { pid: started.pid(), window, elapsed_ms, not_inspectable })
    }

    fn launched_window(
        &self,
        started: &dyn Started,
        before: &WindowList,
        sightings: &mut Sightings,
        budget: &Budget,
    ) -> Result<Option<(Window, FoundBy)>> {
        let state = started.state();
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
        let found = match (new.iter().rfind(descends), state) {
            (Some(window), _) => Some((*window, FoundBy::Ancestry)),
            (None, LaunchState::Running) => new
                .iter()
                .rfind(is_namesake)
                .filter(|_| sightings.namesake.get_or_insert_with(Instant::now).elapsed() >= OWN_WINDOW_GRACE)
                .map(|window| (*window, FoundBy::NewWindow)),
            (None, LaunchState::Ended { exit_code: 0, .. }) => {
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
            (None, LaunchState::Ended { exit_code, output }) => {
                return Err(Error::failed(format!(
                    "the program ended with exit code {exit_code} before it showed a window"
                ))
                .with_exit_code(exit_code)
                .with_output(output)
                .next(Advice::MendAndLaunchAgain));
            }
        };
        let Some((window, found_by)) = found else { return Ok(None) };
        tracing::debug!(?found_by, handle = window.handle, "found the launched program's window");
        // A window exists before its app has drawn it or reads input, so the launch waits for the app to settle.
        if self.check_responding(window, budget).is_ok() {
            self.settle(Some(window), &Scene { windows: now.clone(), pixels: None }, SETTLE_LIMIT, budget)?;
        }
        Ok(self.desktop.windows.list()?.get(window.handle).map(|window| (window.clone(), found_by)))
    }
}
