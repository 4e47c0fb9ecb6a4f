//! Asks all apps for their windows at once. For an app that is slow to answer, its last answer stands in, so it delays
//! no other.

use super::app::{App, COMPONENT};
use super::app_windows::{self, AppWindows, TopLevel};
use super::bus::Bus;
use super::source::Atspi;
use crate::{Budget, Response};
use deskglove_model::control::toolkits::Quirks;
use deskglove_model::{Handle, Point, Result};
use futures_util::future::join_all;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinHandle;
use tokio::time::timeout;

/// How long to wait for an app that has answered before, and for one that has not.
const PATIENCE: Duration = Duration::from_millis(200);
const FIRST_PATIENCE: Duration = Duration::from_millis(600);
const BUS_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_APPS: usize = 500;

type NameAndPid = (String, u32);

#[derive(Default)]
struct Known {
    answer: Option<(Arc<App>, AppWindows)>,
    /// A question that the app has not answered yet. No other is sent meanwhile.
    overdue: Option<JoinHandle<()>>,
}

#[derive(Clone)]
pub struct WindowLister {
    atspi: Atspi,
    /// The apps, by their bus names.
    known: Arc<Mutex<HashMap<String, Known>>>,
}

impl WindowLister {
    pub fn new(atspi: Atspi) -> Self {
        Self { atspi, known: Arc::default() }
    }

    fn within<T>(&self, time: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.atspi.runtime.block_on(async { timeout(time, work).await.ok() })
    }

    /// Returns the bus and the wanted apps on it, or `None` if there is no bus.
    fn apps(&self, is_wanted: impl Fn(u32) -> bool) -> Option<(Arc<Bus>, Vec<NameAndPid>)> {
        let bus = self.atspi.bus().ok()?;
        let apps = self.within(BUS_TIMEOUT, async {
            bus.follow_showing().await.ok()?;
            let mut names = bus.app_names().await.ok()?;
            names.truncate(MAX_APPS);
            self.known.lock().retain(|name, _| names.contains(name));
            let pids = join_all(names.iter().map(|name| bus.pid_of(name))).await;
            let apps = names.into_iter().zip(pids).filter_map(|(name, pid)| Some((name, pid?)));
            Some(apps.filter(|(_, pid)| is_wanted(*pid)).collect())
        });
        Some((bus, apps??))
    }

    /// Returns whether the app answered in time.
    async fn ask(&self, bus: &Arc<Bus>, name: &str, pid: u32, patience: Duration) -> bool {
        let overdue = self.known.lock().get_mut(name).and_then(|known| known.overdue.take());
        let mut question = overdue.filter(|question| !question.is_finished()).unwrap_or_else(|| {
            let (bus, known, name) = (bus.clone(), self.known.clone(), name.to_owned());
            tokio::spawn(async move {
                let app = bus.app(name.clone(), pid).await;
                let listed = AppWindows::of(&app, pid, bus.instance()).await;
                known.lock().entry(name).or_default().answer = Some((app, listed));
            })
        });
        let has_answered = timeout(patience, &mut question).await.is_ok();
        if !has_answered {
            tracing::debug!(pid, ?patience, "an app is slow to list its windows, so its last answer stands in");
            self.known.lock().entry(name.into()).or_default().overdue = Some(question);
        }
        has_answered
    }

    pub fn list(&self, is_wanted: impl Fn(u32) -> bool) -> Vec<AppWindows> {
        let Some((bus, apps)) = self.apps(is_wanted) else { return Vec::new() };
        let patience = |name: &String| match self.known.lock().get(name) {
            Some(Known { overdue: Some(question), .. }) if !question.is_finished() => None,
            Some(Known { answer: Some(_), .. }) => Some(PATIENCE),
            _ => Some(FIRST_PATIENCE),
        };
        let asked = apps.iter().filter_map(|(name, pid)| Some(self.ask(&bus, name, *pid, patience(name)?)));
        self.atspi.runtime.block_on(join_all(asked));
        let known = self.known.lock();
        apps.iter().filter_map(|(name, _)| Some(known.get(name)?.answer.as_ref()?.1.clone())).collect()
    }

    /// Waits until the app answers, which it does from the loop that handles its input. Also returns its windows as
    /// they are then.
    pub fn ping(&self, pid: u32, budget: &Budget) -> Result<(Response, Vec<TopLevel>)> {
        let Some((bus, apps)) = self.apps(|own| own == pid).filter(|(_, apps)| !apps.is_empty()) else {
            return Ok((Response::Unknown, Vec::new()));
        };
        let mut windows = Vec::new();
        for (name, _) in &apps {
            while !self.atspi.runtime.block_on(self.ask(&bus, name, pid, Budget::SLICE * 4)) {
                budget.check()?;
                if budget.expired() {
                    return Ok((Response::Frozen, Vec::new()));
                }
            }
            let known = self.known.lock();
            windows.extend(
                known
                    .get(name)
                    .and_then(|known| known.answer.as_ref())
                    .into_iter()
                    .flat_map(|(_, listed)| listed.windows.clone()),
            );
        }
        Ok((Response::Answered, windows))
    }

    /// Whether an app of the process has a quirk. Only apps that have been listed are known.
    pub fn has_quirk(&self, pid: u32, quirk: impl Fn(&Quirks) -> bool) -> bool {
        let known = self.known.lock();
        let mut apps = known.values().filter_map(|known| known.answer.as_ref());
        apps.any(|(app, listed)| listed.pid == pid && quirk(app.quirks))
    }

    /// Returns the app of `window`, unless it has left a question unanswered.
    fn app_of(&self, window: &TopLevel) -> Option<Arc<App>> {
        let known = self.known.lock();
        let Known { answer, overdue } = known.get(window.object.bus())?;
        overdue.as_ref().is_none_or(JoinHandle::is_finished).then_some(answer.as_ref()?.0.clone())
    }

    /// Makes `window` the root of the controls of `handle`.
    pub fn bind(&self, handle: Handle, window: &TopLevel) {
        self.app_of(window).inspect(|app| app.remember_root(handle, window.object.clone()));
    }

    pub fn visible_corner(&self, window: &TopLevel, size: (i32, i32)) -> Option<Point> {
        self.within(FIRST_PATIENCE, app_windows::visible_corner(&*self.app_of(window)?, window, size))?
    }

    /// Has the app ask the compositor for the focus. The compositor may refuse.
    pub fn ask_for_focus(&self, window: &TopLevel) {
        if let Some(app) = self.app_of(window) {
            self.within(FIRST_PATIENCE, app.send::<bool>(&window.object, COMPONENT, "GrabFocus", ()));
        }
    }
}
