//! The check chain: puts the checks in order for each kind of target, and logs each in the request's context.
//!
//! Whether the app responds is checked before the input is taken, so that a frozen app holds up no other.

use super::by_sight::aim_at_words;
use super::plan::{Plan, check_characters, suits};
use crate::checks::{check_control_enabled, check_window_enabled, not_in_foreground, unplaced};
use crate::frames::Frame;
use crate::look::WHOLE_VALUE_CHARS;
use crate::{Agent, InputState, RequestContext};
use deskglove_model::error::ActionCheck::*;
use deskglove_model::protocol::act::{Act, Action, Target};
use deskglove_model::protocol::observe::{ControlRef, KnownControl};
use deskglove_model::window::WindowRef;
use deskglove_model::{Advice, Code, Control, ControlType, Error, Point, Result, Window, WindowList};
use deskglove_platform::View;
use parking_lot::MutexGuard;
use std::time::Duration;

/// Qt learns 100 ms late that it has lost the focus, and then closes its menus. A tray icon is the one target that is
/// clicked without first getting the focus back, so the click waits this long lest its menu be closed at once.
const LOST_FOCUS_LAG: Duration = Duration::from_millis(200);

/// An action that has passed every check.
pub struct Aim {
    /// There is no view for raw input and for a pixel of the bare desktop.
    pub view: Option<View>,
    /// The target control. For text that is typed into a window, this is the window's focused control.
    pub control: Option<Control>,
    pub point: Option<Point>,
    pub drop_point: Option<Point>,
    pub plan: Plan,
}

impl Aim {
    fn new(view: Option<View>, control: Option<Control>, point: Option<Point>, plan: Plan) -> Self {
        Self { view, control, point, drop_point: None, plan }
    }

    fn without_window(action: &Action, point: Option<Point>, context: &RequestContext) -> Result<Self> {
        Ok(Self::new(None, None, point, context.checks.record(ActionSupported, Plan::for_input(action, None))?))
    }

    pub fn window(&self) -> Option<&Window> {
        self.view.as_ref().map(|view| &view.window)
    }

    /// The control that the steps act on.
    pub fn receiver(&self) -> Option<&Control> {
        self.plan.receiver.as_ref().or(self.control.as_ref())
    }

    /// The control that shows the result.
    pub fn witness(&self) -> Option<&Control> {
        self.plan.witness.as_ref().or(self.control.as_ref())
    }
}

/// An aim with the lock on the desktop's input, which keeps other actions from undoing what was checked.
type Armed<'a> = (MutexGuard<'a, InputState>, Aim);

impl Agent {
    pub(super) fn aim(&self, request: &Act, context: &RequestContext) -> Result<Armed<'_>> {
        let RequestContext { budget, checks, .. } = context;
        if !matches!(request.target, Target::Raw(_)) {
            checks.record(SessionUnlocked, self.check_session())?;
        }
        match &request.target {
            Target::Raw(point) => self.arm_raw(request, *point, context),
            Target::Pixel { frame, point } => {
                let frame = self.frames.get(*frame).map_err(|error| checks.fail(ScreenshotFresh, error))?;
                self.arm_pixel(request, &frame, *point, context)
            }
            Target::Window(wanted) => self.arm_window(request, *wanted, context),
            Target::Control(wanted) => {
                let attempt = checks.retryable(|| self.arm_control(request, wanted, context));
                self.patiently(wanted, request.timeout_ms, budget, attempt)
            }
        }
    }

    fn arm_raw(&self, request: &Act, point: Option<Point>, context: &RequestContext) -> Result<Armed<'_>> {
        let (RequestContext { budget, checks, .. }, windows) = (context, &self.desktop.windows);
        let receiver = match point {
            Some(point) => {
                checks.record(PointOnScreen, self.check_on_screen(point))?;
                windows.at(point)
            }
            None => windows.list().map(|list| list.foreground().cloned()),
        };
        // Raw input needs no window. But Windows would silently drop it for a window of higher integrity.
        if let Ok(Some(window)) = receiver {
            checks.record(IntegrityLevel, self.check_integrity(&window))?;
        }
        let input = checks.record(InputAvailable, self.take_input(budget))?;
        Ok((input, Aim::without_window(&request.action, point, context)?))
    }

    fn arm_pixel(&self, request: &Act, frame: &Frame, point: Point, context: &RequestContext) -> Result<Armed<'_>> {
        let (RequestContext { budget, checks, .. }, windows) = (context, &self.desktop.windows);
        if let Some(window) = windows.at(point)? {
            checks.record(AppResponding, self.check_responding(&window, budget))?;
        }
        let (input, list) = (checks.record(InputAvailable, self.take_input(budget))?, windows.list()?);
        self.check_drop_pixels(request, checks)?;
        let hit = match self.check_fresh(frame, point, &list) {
            Err(error) if error.code == Code::Covered => return Err(checks.fail(NotCovered, error)),
            freshness => checks.record(ScreenshotFresh, freshness)?,
        };
        let aim = match hit {
            Some(hit) => self.aim_at_window(request, &list, list.host_of(&hit), Some(point), context)?,
            None => Aim::without_window(&request.action, Some(point), context)?,
        };
        Ok((input, aim))
    }

    fn arm_window(&self, request: &Act, wanted: WindowRef, context: &RequestContext) -> Result<Armed<'_>> {
        let (RequestContext { budget, checks, .. }, windows) = (context, &self.desktop.windows);
        let list = windows.list()?;
        let window = checks.record(WindowFound, list.resolve(wanted))?;
        checks.record(AppResponding, self.check_responding(window, budget))?;
        let (input, list) = (checks.record(InputAvailable, self.take_input(budget))?, windows.list()?);
        let named = list.host_of(checks.record(WindowFound, list.resolve(wanted))?);
        checks.record(NotBlockedByDialog, check_window_enabled(&list, named))?;
        // Keys for a window go to whichever of its own windows has the keyboard.
        let is_keyboard = matches!(request.action, Action::Type { .. } | Action::Keys { .. });
        let focused = list.foreground().filter(|window| is_keyboard && list.belongs_to(window, named));
        let receiver = focused.map_or(named, |window| list.host_of(window));
        Ok((input, self.aim_at_window(request, &list, receiver, None, context)?))
    }

    fn arm_control(&self, request: &Act, wanted: &ControlRef, context: &RequestContext) -> Result<Armed<'_>> {
        let RequestContext { budget, checks, .. } = context;
        self.uncover(request, wanted, context)?;
        // The search for a selector looks up the window too, so only its error tells which of the two is missing.
        let known = self.identify(wanted, |control| suits(&request.action, control), budget).map_err(|error| {
            if error.code == Code::NoWindow {
                return checks.fail(WindowFound, error);
            }
            checks.pass(WindowFound);
            checks.fail(ControlFound, error)
        })?;
        let list = self.desktop.windows.list()?;
        let window = checks.record(WindowFound, self.window_holding(&list, &known))?;
        checks.record(AppResponding, self.check_responding(window, budget))?;
        let input = checks.record(InputAvailable, self.take_input(budget))?;
        self.check_drop_pixels(request, checks)?;
        Ok((input, self.aim_at_control(request, &known, context)?))
    }

    pub(super) fn check_on_screen(&self, point @ Point { x, y }: Point) -> Result<()> {
        let screen = self.desktop.screen.bounds()?;
        match screen.contains(point) {
            true => Ok(()),
            false => Err(Error::invalid(
                "x and y",
                format_args!("({x}, {y}) lie outside the {}x{} screen", screen.width(), screen.height()),
            )),
        }
    }

    fn aim_at_window(
        &self,
        request: &Act,
        list: &WindowList,
        window: &Window,
        point: Option<Point>,
        context: &RequestContext,
    ) -> Result<Aim> {
        let RequestContext { budget, checks, .. } = context;
        checks.record(NotBlockedByDialog, check_window_enabled(list, window))?;
        let mut plan = checks.record(ActionSupported, Plan::for_input(&request.action, None))?;
        if window.position_unknown && plan.uses_pointer() {
            return Err(checks.fail(PositionKnown, unplaced(window.describe())));
        }
        let (list, view) = self.bring_forward(request, &plan, list.clone(), window, context)?;
        let mut control = None;
        if matches!(request.action, Action::Type { .. }) {
            control = match self.focused(&view, WHOLE_VALUE_CHARS, budget) {
                Err(error) if error.code == Code::Unsupported => None,
                focused => focused.map_err(|error| checks.fail(ControlFound, error))?,
            };
            plan = checks.record(ActionSupported, Plan::for_input(&request.action, control.as_ref()))?;
            if let Some(control) = &control {
                checks.record(ActionSupported, check_characters(&request.action, control))?;
            }
            let may_lack_a_tree = control.is_none() || self.sources.ocr == Some(true);
            // Pixels cannot show that a field which nobody named has lost its old text.
            let clears = matches!(request.action, Action::Type { clear: true, .. });
            if plan.goal.is_none() && !clears && may_lack_a_tree && self.sources.reads_pixels(&view, budget) {
                plan = plan.watched_by_sight(&request.action);
            }
        }
        let middle = view.window.content.intersect(&view.screen).map(|visible| visible.center());
        let point = point.or(middle).filter(|_| plan.uses_pointer());
        self.check_delivery(&list, Aim::new(Some(view), control, point, plan), context)
    }

    fn aim_at_control(&self, request: &Act, known: &KnownControl, context: &RequestContext) -> Result<Aim> {
        let RequestContext { budget, checks, .. } = context;
        let list = self.desktop.windows.list()?;
        let window = checks.record(WindowFound, self.window_holding(&list, known))?.clone();
        let view = self.view(&list, &window)?;
        let names_a_cell =
            matches!(&request.target, Target::Control(ControlRef::Query { selector, .. }) if selector.column.is_some());
        let field = self
            .stand_in(&request.action, &view, known, names_a_cell, budget)
            .map_err(|error| checks.fail(ControlFound, error))?;
        let field = field.map(|field| KnownControl::new(known.window, &field));
        let read = |view: &View| {
            let control = self.relocate(view, field.as_ref().unwrap_or(known), WHOLE_VALUE_CHARS, budget)?;
            match &request.target {
                Target::Control(wanted) => aim_at_words(wanted, control),
                _ => Ok(control),
            }
        };
        let is_current = |now| if field.is_some() { Ok(now) } else { still_matching(request, now) };
        let plan_for = |view: &View, control: &Control| {
            checks.record(ActionSupported, self.plan(&request.action, view, control, budget))
        };
        let mut control = checks.record(ControlFound, read(&view).and_then(is_current))?;
        checks.record(NotBlockedByDialog, check_window_enabled(&list, &window))?;
        let check_enabled = |control: &Control| match request.action {
            Action::Move => Ok(()),
            _ => checks.record(ControlEnabled, check_control_enabled(control)),
        };
        check_enabled(&control)?;
        let mut plan = plan_for(&view, &control)?;
        let (list, view) = self.bring_forward(request, &plan, list, &window, context)?;
        if !window.foreground {
            // Activation restores the window and gives one of its controls the focus, so the plan may have changed.
            control = checks.record(ControlFound, read(&view))?;
            check_enabled(&control)?;
            plan = plan_for(&view, &control)?;
        }
        checks.record(ControlVisible, check_shown(&control))?;
        if !plan.steps.is_empty() && !view.popups.is_empty() && !matches!(request.action, Action::Move) {
            let is_for_focused_field = !plan.uses_pointer() && self.has_keyboard(&view, &control, budget)?;
            checks.record(NotCovered, self.check_no_own_menu(&view, &control, is_for_focused_field, budget))?;
        }
        if control.internal.ignores_early_clicks && !matches!(request.action, Action::Move) {
            budget.sleep(self.desktop.input.double_click_time())?;
        }
        let mut point = None;
        if plan.uses_pointer() {
            // Reaching a control may turn the wheel, which is input too.
            self.check_integrity(&view.window).map_err(|error| checks.fail(IntegrityLevel, error))?;
            let receiver = plan.receiver.as_mut().unwrap_or(&mut control);
            let reached = self.reach(&view, receiver.clone(), plan.spot, context)?;
            (*receiver, point) = (reached.0, Some(reached.1));
        } else if plan.bypasses_the_pointer() {
            self.check_uncovered(&view, &control, context)?;
        }
        self.check_delivery(&list, Aim::new(Some(view), Some(control), point, plan), context)
    }

    /// Activates `window` if the request and the plan call for that. Returns the windows and the view as they are then.
    pub(super) fn bring_forward(
        &self,
        request: &Act,
        plan: &Plan,
        mut list: WindowList,
        window: &Window,
        context: &RequestContext,
    ) -> Result<(WindowList, View)> {
        let RequestContext { budget, checks, .. } = context;
        if plan.uses_keyboard() && window.is_tray_icon() {
            let reason = format!("{} is a tray icon, which never has the keyboard", window.describe());
            let next = "click the icon or an item of its menu; an open menu also takes keys that have no target";
            return Err(checks.fail(ActionSupported, Error::new(Code::Unsupported, reason).next(next)));
        }
        if plan.uses_pointer() && window.is_tray_icon() && self.view(&list, window)?.popups.is_empty() {
            budget.sleep(LOST_FOCUS_LAG)?;
            list = self.desktop.windows.list()?;
        }
        if plan.uses_pointer() || plan.uses_keyboard() {
            let view = self.view(&list, window)?;
            let is_free =
                self.check_no_foreign_menu(&list, &view).and_then(|()| self.check_no_foreign_prompt(&list, &view));
            checks.record(NoOtherMenuOpen, is_free)?;
        }
        // A compositor that hides positions may also let nobody activate a window. That must not stop an action which
        // needs no keyboard.
        if request.activate && (plan.uses_keyboard() || !window.position_unknown) {
            if checks.record(WindowInForeground, self.activate(window, budget))? {
                list = self.desktop.windows.list()?;
            }
        } else if plan.uses_keyboard() {
            if !window.foreground {
                let error = not_in_foreground(window, &list, "is not in the foreground, and activate is false");
                return Err(checks.fail(WindowInForeground, error.next("repeat the call with activate true")));
            }
            checks.pass(WindowInForeground);
        }
        // The window that a pixel hits may be one that the list leaves out.
        let view = self.view(&list, list.get(window.handle).unwrap_or(window))?;
        Ok((list, view))
    }

    /// The last checks, which make sure that the system will deliver the input to the target's window.
    fn check_delivery(&self, list: &WindowList, aim: Aim, context: &RequestContext) -> Result<Aim> {
        let (Some(view), checks) = (&aim.view, &context.checks) else { return Ok(aim) };
        match aim.point {
            Some(point) => checks.record(NotCovered, self.check_hit(list, view, aim.control.as_ref(), point))?,
            None if aim.plan.uses_pointer() => {
                let reason = format!("{} lies outside the screen", view.window.describe());
                return Err(checks.fail(PointOnScreen, Error::new(Code::Covered, reason)));
            }
            None => {}
        }
        checks.record(IntegrityLevel, self.check_integrity(&view.window))?;
        Ok(aim)
    }
}

/// A control may change between the search and the moment at which the input is taken.
fn still_matching(request: &Act, control: Control) -> Result<Control> {
    match &request.target {
        Target::Control(ControlRef::Query { selector, .. }) if !selector.accepts(&control) => {
            Err(Error::new(Code::StaleElement, format!("the control with {selector} changed as it was found")))
        }
        _ => Ok(control),
    }
}

pub(super) fn check_shown(control: &Control) -> Result<()> {
    if !control.internal.hidden {
        return Ok(());
    }
    let reason =
        format!("{} exists but is not shown: it is in a closed menu, another tab, or hidden", control.describe());
    let next = match control.control_type {
        ControlType::MenuItem => Advice::OpenItsMenu,
        _ => "open the menu or tab that holds it, then repeat the call".into(),
    };
    Err(Error::new(Code::NoControl, reason).next(next))
}
