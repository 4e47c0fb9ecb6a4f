//! Finds and checks the point at which a drag ends.

use super::by_sight::aim_at_words;
use crate::check_log::CheckLog;
use crate::checks::{check_control_enabled, check_window_enabled, unplaced};
use crate::look::SHOWN_VALUE_CHARS;
use crate::{Agent, RequestContext};
use deskglove_model::error::ActionCheck;
use deskglove_model::protocol::act::{Act, Action, Target};
use deskglove_model::protocol::observe::ControlRef;
use deskglove_model::{Code, Error, Point, Result};
use deskglove_platform::Budget;

impl Agent {
    /// This check runs before a window is activated, because activation changes its pixels.
    pub(super) fn check_drop_pixels(&self, request: &Act, checks: &CheckLog) -> Result<()> {
        match request.action {
            Action::Drag { to: Target::Pixel { frame, point }, .. } => {
                let freshness = self.frames.get(frame).and_then(|frame| self.check_pixels(&frame, point));
                checks.record(ActionCheck::DropPointFresh, freshness)
            }
            _ => Ok(()),
        }
    }

    /// This runs after the start of the drag has been aimed at, because aiming may raise a window or scroll.
    pub(super) fn drop_point(&self, request: &Act, context: &RequestContext) -> Result<Option<Point>> {
        let RequestContext { budget, checks, .. } = context;
        let Action::Drag { to, via, .. } = &request.action else { return Ok(None) };
        let passes = via.iter().try_for_each(|point| self.check_on_screen(*point));
        passes.map_err(|error| checks.fail(ActionCheck::PointOnScreen, error))?;
        let point = match (to, to.point()) {
            (Target::Control(wanted), _) => {
                self.patiently(wanted, request.timeout_ms, budget, || self.middle_of(wanted, budget))
            }
            (_, Some(point)) => self.check_on_screen(point).map(|()| point),
            (_, None) => Err(Error::invalid("to", "must be a control or a pixel")),
        };
        checks.record(ActionCheck::DropTargetReady, point).map(Some)
    }

    fn middle_of(&self, wanted: &ControlRef, budget: &Budget) -> Result<Point> {
        let (known, list) = (self.identify(wanted, |_| true, budget)?, self.desktop.windows.list()?);
        let window = self.window_holding(&list, &known)?;
        self.check_responding(window, budget)?;
        let view = self.view(&list, window)?;
        let control = aim_at_words(wanted, self.relocate(&view, &known, SHOWN_VALUE_CHARS, budget)?)?;
        check_window_enabled(&list, window).and_then(|()| check_control_enabled(&control))?;
        if control.internal.unplaced {
            return Err(unplaced(control.describe()));
        }
        let out_of_view = || {
            Error::new(Code::Covered, format!("{} is out of view, so nothing can be dropped on it", control.describe()))
                .next("scroll or move windows until both ends of the drag show")
        };
        let place = if control.is_seen() { control.clickable_rect() } else { control.visible_rect() };
        let point = place.filter(|_| !control.internal.hidden).ok_or_else(out_of_view)?.center();
        self.check_hit(&list, &view, Some(&control), point).and_then(|()| self.check_integrity(window))?;
        Ok(point)
    }
}
