//! Waiting for an app to settle, and telling what an action changed.

use crate::Agent;
use deskglove_model::image::Bitmap;
use deskglove_model::protocol::act::{Effect, WindowName};
use deskglove_model::{Rect, Result, Window, WindowList};
use deskglove_platform::Budget;
use std::time::{Duration, Instant};

pub const SETTLE_LIMIT: Duration = Duration::from_millis(300);
/// An app's reaction is over once it has drawn nothing for this long, which is two frames.
const QUIET: Duration = Duration::from_millis(35);
/// How long an app gets to start reacting.
const FIRST_REACTION: Duration = Duration::from_millis(120);
const SHORTEST_LOOK: Duration = Duration::from_millis(8);

/// The windows of a desktop, and the pixels of the app being watched.
pub struct Scene {
    pub windows: WindowList,
    pub pixels: Option<Bitmap>,
}

impl Scene {
    pub fn looks_unlike(&self, other: &Scene) -> bool {
        self.differs_outside(other, Rect::default())
    }

    fn differs_outside(&self, other: &Scene, ignored: Rect) -> bool {
        match (&self.pixels, &other.pixels) {
            (Some(ours), Some(theirs)) => ours.differs_outside(theirs, ignored),
            (ours, theirs) => ours.is_some() != theirs.is_some(),
        }
    }

    pub fn effect_since(&self, before: &Scene) -> Effect {
        let only_in = |list: &WindowList, other: &WindowList| -> Vec<_> {
            list.listed().filter(|window| other.get(window.handle).is_none()).map(WindowName::from).collect()
        };
        let (opened, closed) = (only_in(&self.windows, &before.windows), only_in(&before.windows, &self.windows));
        let foreground = |scene: &Scene| scene.windows.foreground().map(WindowName::from);
        let changed = self.looks_unlike(before)
            || !opened.is_empty()
            || !closed.is_empty()
            || foreground(self) != foreground(before);
        Effect { changed, opened, closed, foreground: foreground(self), ..Effect::default() }
    }
}

impl Agent {
    /// Captures the windows, and the pixels of all windows of `app`'s process. Without an app it captures the whole
    /// screen.
    pub(crate) fn scene(&self, app: Option<&Window>) -> Result<Scene> {
        let windows = self.desktop.windows.list()?;
        let area = match app {
            None => Some(self.desktop.screen.bounds()?),
            Some(app) if app.position_unknown => {
                // An action that needs no pixels must work even where the user has not shared the screen.
                let pixels = self.capture(self.desktop.screen.bounds()?).unwrap_or_default();
                return Ok(Scene { pixels, windows });
            }
            Some(app) => {
                let own = windows
                    .listed()
                    .filter(|window| !window.position_unknown && (!window.is_tray_icon() || app.is_tray_icon()))
                    .filter(|window| !window.minimized && (window.handle == app.handle || window.same_process(app)));
                own.map(|window| window.rect).reduce(|area, rect| area.union(&rect))
            }
        };
        Ok(Scene { pixels: area.map(|area| self.capture(area)).transpose()?.flatten(), windows })
    }

    /// Returns once the app has drawn its reaction to what happened since `before`, and is idle.
    pub(crate) fn settle(&self, app: Option<&Window>, before: &Scene, limit: Duration, budget: &Budget) -> Result<()> {
        self.settle_around(None, app, before, limit, budget)
    }

    /// Like `settle`, but a reaction that stays within `control` is over as soon as it shows. Any further drawing there
    /// is only a theme's fading.
    pub(crate) fn settle_around(
        &self,
        control: Option<Rect>,
        app: Option<&Window>,
        before: &Scene,
        limit: Duration,
        budget: &Budget,
    ) -> Result<()> {
        let (screen, limit) = (&self.desktop.screen, budget.within(limit));
        let (mut last, mut quiet_since, mut patience) = (None, Instant::now(), FIRST_REACTION + screen.lag());
        // An app may first wait to see whether a click on its icon becomes a double click.
        if app.is_some_and(Window::is_tray_icon) {
            patience = limit.remaining();
        }
        while !limit.expired() {
            let mark = screen.activity_mark();
            let now = self.scene(app)?;
            if now.looks_unlike(last.as_ref().unwrap_or(before)) {
                let is_confined = control.is_some_and(|control| !now.differs_outside(before, control));
                (last, quiet_since) = (Some(now), Instant::now());
                patience = if is_confined { Duration::ZERO } else { QUIET + screen.lag() };
            }
            let still_to_wait = patience.saturating_sub(quiet_since.elapsed());
            if still_to_wait.is_zero()
                && !app.and_then(|app| app.pid).is_some_and(|pid| self.desktop.processes.is_busy(pid))
            {
                break;
            }
            limit.sleep(SHORTEST_LOOK)?;
            screen.wait_for_activity(mark, &limit.within(still_to_wait.saturating_sub(SHORTEST_LOOK)))?;
        }
        Ok(())
    }
}
