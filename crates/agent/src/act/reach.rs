//! Brings a control into view, and finds a point at which a click reaches it.

use super::plan::Spot;
use crate::effect::SETTLE_LIMIT;
use crate::look::WHOLE_VALUE_CHARS;
use crate::{Agent, RequestContext};
use deskglove_model::error::{ActionCheck, Cover};
use deskglove_model::protocol::observe::KnownControl;
use deskglove_model::{Advice, Code, Control, ControlAction, ControlType, Error, Point, Rect, Result, Window};
use deskglove_platform::{Budget, Hit, Operation, View};
use std::time::Duration;

const MAX_SCROLL_ROUNDS: usize = 40;
const ROWS_PER_NOTCH: i32 = 3;
const MAX_NOTCHES_PER_ROUND: i32 = 200;
/// A busy app may lay out its content anew well after it has taken the wheel's events.
const WHEEL_TIMEOUT: Duration = Duration::from_secs(2);
/// For this long after a menu has opened, GTK ignores a click on an item that the pointer did not highlight.
const MENU_DEAF_TIME: Duration = Duration::from_millis(500);
const CORNER_INSET: i32 = 5;
/// The distance from a combo box's edge to the middle of its arrow.
const END_INSET: i32 = 8;
/// A click this far from the edge is past the padding of a spin box, and on the check box of a cell.
const START_INSET: i32 = 12;
/// A control of which less than this shows is scrolled further, since an edge often belongs to its frame.
const LEAST_SHOWN: i32 = 10;
const BAR_WIDTH: i32 = 16;

/// The points to try when a control's middle is covered. The first two suit text that wraps, which ends its first line
/// in the top right corner and starts its last line in the bottom left.
fn corners(rect: Rect) -> [Point; 4] {
    let middle = rect.center();
    let (left, right) = (middle.x.min(rect.left + CORNER_INSET), middle.x.max(rect.right - 1 - CORNER_INSET));
    let (top, bottom) = (middle.y.min(rect.top + CORNER_INSET), middle.y.max(rect.bottom - 1 - CORNER_INSET));
    [(left, bottom), (right, top), (left, top), (right, bottom)].map(|(x, y)| Point { x, y })
}

/// The part of a control that takes a click, and that no scroll bar can lie on. A table may keep its bars out of the tree,
/// and count their room as that of its cells.
fn surely_shown(control: &Control) -> Option<Rect> {
    let (shown, internal) = (control.clickable_rect()?, &control.internal);
    if !internal.quirks.lists_hide_scroll_position || control.control_type != ControlType::DataItem || internal.in_popup
    {
        return Some(shown);
    }
    let Rect { right, bottom, .. } = internal.viewport.inflate(-BAR_WIDTH, -BAR_WIDTH);
    shown.intersect(&Rect { right, bottom, ..internal.viewport })
}

fn point_on(window: &Window, control: &Control, spot: Spot) -> Result<Point> {
    let visible = surely_shown(control).or(control.clickable_rect()).ok_or_else(|| {
        let reason = format!("{} has no place on the screen, and could not be scrolled there", control.describe());
        Error::new(Code::Covered, reason).next(Advice::BringIntoView)
    })?;
    let middle = visible.center();
    let x = match spot {
        Spot::Middle => middle.x,
        Spot::Start => middle.x.min(visible.left + window.pixels(START_INSET)),
        Spot::End => middle.x.max(visible.right - window.pixels(END_INSET)),
        Spot::Expander => control.internal.expander.map_or(middle.x, |expander| expander.center().x),
    };
    Ok(Point { x, ..middle })
}

fn shows_enough(control: &Control) -> bool {
    let enough = |shown: i32, whole: i32| shown >= whole.min(LEAST_SHOWN);
    match surely_shown(control).zip(control.internal.face.or(control.rect)) {
        Some((shown, whole)) => enough(shown.height(), whole.height()) && enough(shown.width(), whole.width()),
        None => control.internal.unplaced && control.on_screen(),
    }
}

/// A page's row or card often shows buttons of its own as the pointer comes, which would then get the click.
fn may_show_parts_on_hover(control: &Control) -> bool {
    use ControlType::*;
    control.internal.in_page
        && (control.is_row() || matches!(control.control_type, TabItem | Hyperlink | Group | Pane | Image))
}

fn covered(control: &Control, cover: String) -> Error {
    Error::new(Code::Covered, format!("{} is covered by {cover} in the same window", control.describe()))
        .with_covered_by(Cover::Control(cover))
        .next(Advice::CloseWhatLiesOnTop)
}

impl Agent {
    /// Returns the control as it is after any scrolling, and the point at which to click it.
    pub(super) fn reach(
        &self,
        view: &View,
        control: Control,
        spot: Spot,
        context: &RequestContext,
    ) -> Result<(Control, Point)> {
        let RequestContext { budget, checks, .. } = context;
        let not_in_view = |error| checks.fail(ActionCheck::ControlInView, error);
        let find_point = |control: &Control| {
            let best = checks.record(ActionCheck::ControlInView, point_on(&view.window, control, spot))?;
            self.best_point(view, control, best, spot, budget).map_err(|error| checks.fail(ActionCheck::HitTest, error))
        };
        let mut control = self.reveal(view, control, budget).map_err(not_in_view)?;
        let (mut point, mut hit) = find_point(&control)?;
        // The control may lie under a header or footer that stays in place, so scrolling once more may free it.
        if matches!(hit, Hit::Other(_) | Hit::Outside)
            && control.internal.native_actions.contains(&ControlAction::ScrollIntoView)
            && let Some(moved) = self.scroll_once(view, &control, &mut None, budget).map_err(not_in_view)?
        {
            control = moved;
            (point, hit) = find_point(&control)?;
        }
        if may_show_parts_on_hover(&control) && !matches!(hit, Hit::Other(_) | Hit::Outside) {
            self.check_hit(&self.desktop.windows.list()?, view, Some(&control), point)
                .map_err(|error| checks.fail(ActionCheck::NotCovered, error))?;
            self.hover(view, point, budget)?;
            (point, hit) = find_point(&control)?;
        }
        let verdict = match hit {
            Hit::Other(cover) => Err(covered(&control, cover)),
            Hit::Beneath(cover) if !self.answers_the_pointer(view, &control, point, budget)? => {
                Err(covered(&control, cover))
            }
            Hit::Outside => {
                let reason = format!("{} claims a place outside of what holds it", control.describe());
                Err(Error::new(Code::Covered, reason).next(Advice::BringIntoView))
            }
            _ => Ok(point),
        };
        checks.record(ActionCheck::HitTest, verdict).map(|point| (control, point))
    }

    /// Checks that a person could reach a control that is about to be operated without the pointer.
    pub(super) fn check_uncovered(&self, view: &View, control: &Control, context: &RequestContext) -> Result<()> {
        let RequestContext { budget, checks, .. } = context;
        // A page's backdrop stays in place while the page scrolls, so it covers what is scrolled away too.
        let revealed = control.internal.in_page.then(|| self.reveal(view, control.clone(), budget)).transpose()?;
        let control = revealed.as_ref().unwrap_or(control);
        let Some(rect) = control.visible_rect().filter(|rect| rect.width() > 1 && rect.height() > 1) else {
            return Ok(());
        };
        match self.best_point(view, control, rect.center(), Spot::Middle, budget)? {
            (_, Hit::Other(_)) => self.reach(view, control.clone(), Spot::Middle, context).map(drop),
            _ => checks.record(ActionCheck::HitTest, Ok(())),
        }
    }

    /// Returns the point at which the app agrees most that the control is, with what it says lies there.
    fn best_point(
        &self,
        view: &View,
        control: &Control,
        best: Point,
        spot: Spot,
        budget: &Budget,
    ) -> Result<(Point, Hit)> {
        let rank = |hit: &Hit| match hit {
            Hit::Control | Hit::Unknown => 0,
            Hit::Part => 1,
            Hit::Beneath(_) => 2,
            Hit::Other(_) | Hit::Outside => 3,
            Hit::Container => 4,
        };
        let mut chosen = (best, self.sources.hit_test(view, control, best, budget)?);
        // Any other spot was chosen for what is drawn just there.
        let others = control.clickable_rect().filter(|_| spot == Spot::Middle).into_iter().flat_map(corners);
        for corner in others {
            if rank(&chosen.1) == 0 {
                break;
            }
            let hit = self.sources.hit_test(view, control, corner, budget)?;
            if rank(&hit) < rank(&chosen.1).min(3) {
                chosen = (corner, hit);
            }
        }
        Ok(chosen)
    }

    /// Moves the pointer to `point`, and waits for what the app draws then.
    pub(super) fn hover(&self, view: &View, point: Point, budget: &Budget) -> Result<()> {
        let before = self.scene(Some(&view.window))?;
        self.frames.outdated_by(|| self.flush_after(self.desktop.input.move_pointer(point)))?;
        self.settle(Some(&view.window), &before, SETTLE_LIMIT, budget)
    }

    /// Asks the pixels whether a pane that lies over the control lets the pointer through, which its app does not tell.
    /// It does if the control, and nothing around it, is drawn anew as the pointer comes.
    fn answers_the_pointer(&self, view: &View, control: &Control, point: Point, budget: &Budget) -> Result<bool> {
        let Some(rect) = control.visible_rect() else { return Ok(false) };
        self.check_hit(&self.desktop.windows.list()?, view, Some(control), point)?;
        let beside = [Point { x: rect.left - CORNER_INSET, ..point }, Point { x: rect.right + CORNER_INSET, ..point }];
        let Some(beside) = beside.into_iter().find(|beside| view.screen.contains(*beside)) else { return Ok(false) };
        let mut looks = Vec::new();
        for to in [beside, point] {
            self.hover(view, to, budget)?;
            looks.push(self.capture(rect)?);
        }
        Ok(matches!(&looks[..], [Some(without), Some(with)] if with.differs_from(without)))
    }

    /// Scrolls until the control shows or it stops moving, and returns it as it is then.
    pub(super) fn reveal(&self, view: &View, mut control: Control, budget: &Budget) -> Result<Control> {
        let mut pixels_per_notch = None;
        for _ in 0..MAX_SCROLL_ROUNDS {
            if shows_enough(&control) {
                break;
            }
            let Some(moved) = self.scroll_once(view, &control, &mut pixels_per_notch, budget)? else { break };
            control = moved;
        }
        Ok(control)
    }

    /// Scrolls the control towards the middle of its viewport. Returns `None` if the control did not move.
    /// Apps differ widely in how far a notch of the wheel scrolls, so each turn measures that for the next.
    fn scroll_once(
        &self,
        view: &View,
        control: &Control,
        pixels_per_notch: &mut Option<i32>,
        budget: &Budget,
    ) -> Result<Option<Control>> {
        let mut turned = 0;
        let (before, mut patience) = (self.scene(Some(&view.window))?, SETTLE_LIMIT);
        let viewport = control.internal.viewport;
        let is_in_its_line = |rect: &Rect| rect.top >= viewport.top && rect.bottom <= viewport.bottom - BAR_WIDTH;
        if control.control_type == ControlType::MenuItem && control.internal.quirks.menu_focus_follows_selection {
            // A menu scrolls to the item that it highlights.
            self.frames.outdated_by(|| self.sources.perform(view, control, Operation::Focus, budget))?;
            self.desktop.input.pause(MENU_DEAF_TIME, budget)?;
        } else if control.internal.native_actions.contains(&ControlAction::ScrollIntoView) {
            let scroll = Operation::Do(ControlAction::ScrollIntoView);
            self.frames.outdated_by(|| self.sources.perform(view, control, scroll, budget))?;
        } else if let Some(rect) = control.rect.filter(|_| !control.internal.viewport.is_empty()) {
            let middle = control.internal.viewport.center();
            self.check_hit(&before.windows, view, Some(control), middle)?;
            let distance = rect.center().y.saturating_sub(middle.y);
            let (across, down) = if is_in_its_line(&rect) && control.control_type == ControlType::DataItem {
                (rect.center().x.saturating_sub(middle.x).signum(), 0)
            } else {
                let notches = distance.abs() / pixels_per_notch.unwrap_or(rect.height() * ROWS_PER_NOTCH).max(1);
                turned = notches.clamp(1, MAX_NOTCHES_PER_ROUND);
                (0, turned * distance.signum())
            };
            self.frames.outdated_by(|| self.turn_wheel(middle, across, down, budget))?;
            patience = WHEEL_TIMEOUT;
        }
        self.check_responding(&view.window, budget)?;
        self.settle(Some(&view.window), &before, SETTLE_LIMIT, budget)?;
        let known = KnownControl::new(view.window.handle, control);
        let look = || self.relocate(view, &known, WHOLE_VALUE_CHARS, budget);
        let place = |control: &Control| (control.rect, control.visible_rect(), control.on_screen());
        let has_moved = |now: &Control| place(now) != place(control);
        let now = self.poll(patience, budget, look, |now| now.as_ref().map_or(true, has_moved))??;
        if let (Some(from), Some(to), 1..) = (control.rect, now.rect, turned) {
            *pixels_per_notch = Some(from.top.saturating_sub(to.top).abs() / turned);
        }
        Ok(has_moved(&now).then_some(now))
    }
}
