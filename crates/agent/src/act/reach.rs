//! Brings a control into view, and finds a point at which a click reaches it.

use super::plan::Plan;
use crate::effect::SETTLE_LIMIT;
use crate::look::WHOLE_VALUE_CHARS;
use crate::{Agent, RequestContext};
use deskglove_model::error::{ActionCheck, Cover};
use deskglove_model::protocol::observe::KnownControl;
use deskglove_model::{Advice, Code, Control, ControlAction, Error, Point, Rect, Result};
use deskglove_platform::{Budget, Hit, Operation, View};
use std::time::Duration;

const MAX_SCROLL_ROUNDS: usize = 40;
const ROWS_PER_NOTCH: i32 = 3;
const MAX_NOTCHES_PER_ROUND: i32 = 200;
/// A busy app may lay out its content anew well after it has taken the wheel's events.
const WHEEL_TIMEOUT: Duration = Duration::from_secs(2);
const CORNER_INSET: i32 = 5;

/// The points to try when a control's middle is covered. The first two suit text that wraps, which ends its first line
/// in the top right corner and starts its last line in the bottom left.
fn corners(rect: Rect) -> [Point; 4] {
    let middle = rect.center();
    let (left, right) = (middle.x.min(rect.left + CORNER_INSET), middle.x.max(rect.right - 1 - CORNER_INSET));
    let (top, bottom) = (middle.y.min(rect.top + CORNER_INSET), middle.y.max(rect.bottom - 1 - CORNER_INSET));
    [(left, bottom), (right, top), (left, top), (right, bottom)].map(|(x, y)| Point { x, y })
}

impl Agent {
    /// Returns the control as it is after any scrolling, and the point at which to click it.
    pub(super) fn reach(
        &self,
        view: &View,
        control: Control,
        plan: &Plan,
        context: &RequestContext,
    ) -> Result<(Control, Point)> {
        let RequestContext { budget, checks, .. } = context;
        let not_in_view = |error| checks.fail(ActionCheck::ControlInView, error);
        let find_point = |control: &Control| {
            let best = checks.record(ActionCheck::ControlInView, plan.point_on(&view.window, control))?;
            self.clear_point(view, control, best, budget).map_err(|error| checks.fail(ActionCheck::HitTest, error))
        };
        let mut control = self.reveal(view, control, budget).map_err(not_in_view)?;
        let mut point = find_point(&control)?;
        // The control may lie under a header or footer that stays in place, so scrolling once more may free it.
        if point.is_err()
            && control.internal.native_actions.contains(&ControlAction::ScrollIntoView)
            && let Some(moved) = self.scroll_once(view, &control, budget).map_err(not_in_view)?
        {
            control = moved;
            point = find_point(&control)?;
        }
        let point = point.map_err(|cover| {
            Error::new(Code::Covered, format!("{} is covered by {cover} in the same window", control.describe()))
                .with_covered_by(Cover::Control(cover))
                .next(Advice::CloseWhatLiesOnTop)
        });
        Ok((control, checks.record(ActionCheck::HitTest, point)?))
    }

    pub(super) fn hit_inside(&self, view: &View, control: &Control, point: Point, budget: &Budget) -> Result<Hit> {
        self.sources.hit_test(view, control, point, budget)
    }

    /// Returns a point at which the app agrees that the control is, or else a description of what covers it.
    fn clear_point(
        &self,
        view: &View,
        control: &Control,
        best: Point,
        budget: &Budget,
    ) -> Result<Result<Point, String>> {
        let at_best = self.hit_inside(view, control, best, budget)?;
        if at_best == Hit::Control {
            return Ok(Ok(best));
        }
        for corner in control.visible_rect().into_iter().flat_map(corners) {
            if self.hit_inside(view, control, corner, budget)? == Hit::Control {
                return Ok(Ok(corner));
            }
        }
        Ok(if let Hit::Other(cover) = at_best { Err(cover) } else { Ok(best) })
    }

    /// Scrolls until the control shows or it stops moving, and returns it as it is then.
    pub(super) fn reveal(&self, view: &View, mut control: Control, budget: &Budget) -> Result<Control> {
        for _ in 0..MAX_SCROLL_ROUNDS {
            if control.visible_rect().is_some() || (control.internal.unplaced && control.on_screen()) {
                break;
            }
            let Some(moved) = self.scroll_once(view, &control, budget)? else { break };
            control = moved;
        }
        Ok(control)
    }

    /// Scrolls the control towards the middle of its viewport. Returns `None` if the control did not move.
    fn scroll_once(&self, view: &View, control: &Control, budget: &Budget) -> Result<Option<Control>> {
        let (before, mut patience) = (self.scene(Some(&view.window))?, SETTLE_LIMIT);
        if control.internal.native_actions.contains(&ControlAction::ScrollIntoView) {
            let scroll = Operation::Do(ControlAction::ScrollIntoView);
            self.frames.outdated_by(|| self.sources.perform(view, control, scroll, budget))?;
        } else if let Some(rect) = control.rect.filter(|_| !control.internal.viewport.is_empty()) {
            let middle = control.internal.viewport.center();
            self.check_hit(&before.windows, view, Some(control), middle)?;
            let distance = rect.center().y.saturating_sub(middle.y);
            let notches = (distance.abs() / rect.height().max(1) / ROWS_PER_NOTCH).clamp(1, MAX_NOTCHES_PER_ROUND);
            self.frames.outdated_by(|| self.turn_wheel(middle, 0, notches * distance.signum(), budget))?;
            patience = WHEEL_TIMEOUT;
        }
        self.check_responding(&view.window, budget)?;
        self.settle(Some(&view.window), &before, SETTLE_LIMIT, budget)?;
        let known = KnownControl::new(view.window.handle, control);
        let look = || self.relocate(view, &known, WHOLE_VALUE_CHARS, budget);
        let place = |control: &Control| (control.rect, control.visible_rect(), control.on_screen());
        let has_moved = |now: &Control| place(now) != place(control);
        let now = self.poll(patience, budget, look, |now| now.as_ref().map_or(true, has_moved))??;
        Ok(has_moved(&now).then_some(now))
    }
}
