//! The doctor's checks of windows on X11. They ask what an action would ask, so that they fail where it would.

use super::X11Windows;
use super::events::WINDOW_MANAGER_TIMEOUT;
use super::manager::Manager;
use crate::{Budget, Windows};
use deskglove_model::health::Check;
use deskglove_model::{Advice, Point, Result, WindowKind};
use x11rb::connection::RequestConnection;

impl X11Windows {
    pub(super) fn checks(&self) -> Vec<Check> {
        let outcomes = [("window manager", self.check_manager()), ("windows", self.check_hit_test())];
        let mut checks =
            Vec::from(outcomes.map(|(name, outcome)| outcome.unwrap_or_else(|error| Check::from_error(name, error))));
        if self.display.connection.extension_information("XWAYLAND").is_ok_and(|found| found.is_some()) {
            let detail = "this is a Wayland session, but only its X11 windows can be seen and operated";
            checks.push(Check::warn("display", detail, "set WAYLAND_DISPLAY and XDG_RUNTIME_DIR for the server"));
        }
        checks
    }

    fn check_manager(&self) -> Result<Check> {
        let (display, name) = (&*self.display, "window manager");
        if !display.sync_window_manager(&Budget::new(WINDOW_MANAGER_TIMEOUT))? {
            return Ok(Check::fail(name, "it does not answer, so it may hold back clicks", "restart it"));
        }
        Ok(match Manager::find(display)? {
            Some(manager) => Check::ok(name, manager.name(display)?),
            None => Check::warn(
                name,
                "none that follows EWMH runs, so windows cannot be arranged",
                "start one, such as openbox",
            ),
        })
    }

    /// Nothing should lie on the topmost window, so a hit test must find it.
    fn check_hit_test(&self) -> Result<Check> {
        let (list, screen, name) = (self.list()?, self.display.bounds()?, "windows");
        let shown =
            list.iter().filter(|it| matches!(it.kind, WindowKind::Normal | WindowKind::Dialog) && !it.minimized);
        let Some((top, area)) = shown.filter_map(|window| Some((window, window.content.intersect(&screen)?))).next()
        else {
            return Ok(Check::ok(name, "none is shown, so no hit test was tried"));
        };
        // A panel or a notification may hide a part of it, so several points are tried.
        for (across, down) in [(2, 2), (1, 1), (3, 1), (1, 3), (3, 3)] {
            let point = Point { x: area.left + area.width() * across / 4, y: area.top + area.height() * down / 4 };
            if self.at(point)?.is_some_and(|hit| list.belongs_to(&hit, top)) {
                return Ok(Check::ok(
                    name,
                    format!("{} listed, and a hit test finds the topmost", list.listed().count()),
                ));
            }
        }
        let detail = format!("something lies over the topmost window, {}, so clicks on it are refused", top.handle);
        Ok(Check::fail(name, detail, Advice::CloseWhatLiesOnTop))
    }
}
