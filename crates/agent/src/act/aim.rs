//! The check chain: session, responsiveness, freshness, target, enabled, activation, hit, integrity.

use super::plan::{Plan, suits};
use crate::checks::{check_control_enabled, check_window_enabled, not_in_foreground, unplaced};
use crate::look::WHOLE_VALUE_CHARS;
use crate::{Agent, InputState};
use deskglove_model::protocol::act::{Act, Action, Target};
use deskglove_model::protocol::observe::{ControlRef, KnownControl};
use deskglove_model::{Code, Control, Error, Point, Result, Window, WindowList};
use deskglove_platform::{Budget, View};
use parking_lot::MutexGuard;

/// An action that has passed every check.
pub struct Aim {
    /// `None` for raw input and for the bare desktop.
    pub view: Option<View>,
    /// For typing into a window, its focused control.
    pub control: Option<Control>,
    pub point: Option<Point>,
    pub drop_point: Option<Point>,
    pub plan: Plan,
}

impl Aim {
    fn new(view: Option<View>, control: Option<Control>, point: Option<Point>, plan: Plan) -> Self {
        Self { view, control, point, drop_point: None, plan }
    }

    pub fn window(&self) -> Option<&Window> {
        self.view.as_ref().map(|view| &view.window)
    }
}

type Armed<'a> = (MutexGuard<'a, InputState>, Aim);

impl Agent {
    pub(super) fn aim(&self, request: &Act, budget: &Budget) -> Result<Armed<'_>> {
        let windows = &self.desktop.windows;
        if !matches!(request.target, Target::Raw(_)) {
            self.check_session()?;
        }
        match &request.target {
            Target::Raw(point) => {
                point.map(|point| self.check_on_screen(point)).transpose()?;
                let receiver = match point {
                    Some(point) => windows.at(*point),
                    None => windows.list().map(|list| list.foreground().cloned()),
                };
                // Raw input needs no window, but Windows would drop it silently for this one.
                receiver.ok().flatten().map(|window| self.check_integrity(&window)).transpose()?;
                Ok((self.take_input(budget)?, Aim::new(None, None, *point, Plan::for_input(&request.action, None)?)))
            }
            Target::Pixel { frame, point } => {
                let frame = self.frames.get(*frame)?;
                windows.at(*point)?.map(|window| self.check_responding(&window, budget)).transpose()?;
                let (input, list) = (self.take_input(budget)?, windows.list()?);
                self.check_drop_pixels(request)?;
                let aim = match self.check_fresh(&frame, *point, &list)? {
                    Some(hit) => self.aim_at_window(request, &list, list.host_of(&hit), Some(*point), budget)?,
                    None => Aim::new(None, None, Some(*point), Plan::for_input(&request.action, None)?),
                };
                Ok((input, aim))
            }
            Target::Window(wanted) => {
                // Before the input is taken, so that a frozen app holds up no other.
                self.check_responding(windows.list()?.resolve(*wanted)?, budget)?;
                let (input, list) = (self.take_input(budget)?, windows.list()?);
                let named = list.host_of(list.resolve(*wanted)?);
                check_window_enabled(&list, named)?;
                // Keys for a window go to whichever of its own windows has the keyboard.
                let is_keyboard = matches!(request.action, Action::Type { .. } | Action::Keys(_));
                let reached = list.foreground().filter(|window| is_keyboard && list.belongs_to(window, named));
                Ok((
                    input,
                    self.aim_at_window(
                        request,
                        &list,
                        reached.map_or(named, |window| list.host_of(window)),
                        None,
                        budget,
                    )?,
                ))
            }
            Target::Control(wanted) => self.patiently(wanted, request.timeout_ms, budget, || {
                let known = self.identify(wanted, |control| suits(&request.action, control), budget)?;
                self.check_responding(self.window_holding(&windows.list()?, &known)?, budget)?;
                let input = self.take_input(budget)?;
                self.check_drop_pixels(request)?;
                Ok((input, self.aim_at_control(request, &known, budget)?))
            }),
        }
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
        budget: &Budget,
    ) -> Result<Aim> {
        check_window_enabled(list, window)?;
        let mut plan = Plan::for_input(&request.action, None)?;
        if window.position_unknown && plan.uses_pointer() {
            return Err(unplaced(window.describe()));
        }
        let (list, view) = self.bring_forward(request, &plan, list.clone(), window, budget)?;
        let mut control = None;
        if matches!(request.action, Action::Type { .. }) {
            control = match self.focused(&view, WHOLE_VALUE_CHARS, budget) {
                Err(error) if error.code == Code::Unsupported => None,
                focused => focused?,
            };
            plan = Plan::for_input(&request.action, control.as_ref())?;
        }
        let middle = view.window.content.intersect(&view.screen).map(|visible| visible.center());
        let point = point.or(middle).filter(|_| plan.uses_pointer());
        self.finish(&list, Aim::new(Some(view), control, point, plan))
    }

    fn aim_at_control(&self, request: &Act, known: &KnownControl, budget: &Budget) -> Result<Aim> {
        let list = self.desktop.windows.list()?;
        let window = self.window_holding(&list, known)?.clone();
        let view = self.view(&list, &window)?;
        let mut control = self.relocate(&view, known, WHOLE_VALUE_CHARS, budget)?;
        if let Target::Control(ControlRef::Query { selector, .. }) = &request.target
            && !selector.accepts(&control)
        {
            return Err(Error::new(Code::StaleElement, format!("the control with {selector} changed as it was found")));
        }
        check_window_enabled(&list, &window)?;
        if !matches!(request.action, Action::Move) {
            check_control_enabled(&control)?;
        }
        let mut plan = self.plan(&request.action, &view, &control, budget)?;
        let (list, view) = self.bring_forward(request, &plan, list, &window, budget)?;
        if !window.foreground {
            // Activation restores the window, and gives one of its controls the focus.
            control = self.relocate(&view, known, WHOLE_VALUE_CHARS, budget)?;
            plan = self.plan(&request.action, &view, &control, budget)?;
        }
        if control.hidden {
            let reason = format!(
                "{} exists but is not shown: it is in a closed menu, another tab, or hidden",
                control.describe()
            );
            return Err(
                Error::new(Code::NoControl, reason).next("open the menu or tab that holds it, then repeat the call")
            );
        }
        if control.arms_late && !matches!(request.action, Action::Move) {
            budget.sleep(self.desktop.input.double_click_time())?;
        }
        let mut point = None;
        if plan.uses_pointer() {
            let reached = self.reach(&view, control, &plan, budget)?;
            (control, point) = (reached.0, Some(reached.1));
        }
        self.finish(&list, Aim::new(Some(view), Some(control), point, plan))
    }

    /// Activates `window` as the request and the plan call for, and returns how things stand then.
    fn bring_forward(
        &self,
        request: &Act,
        plan: &Plan,
        mut list: WindowList,
        window: &Window,
        budget: &Budget,
    ) -> Result<(WindowList, View)> {
        if plan.uses_pointer() || plan.uses_keyboard() {
            self.check_no_foreign_menu(&list, &self.view(&list, window)?)?;
        }
        // Such a compositor may let no one activate a window, which must not stop what needs no keyboard.
        if request.activate && (plan.uses_keyboard() || !window.position_unknown) {
            if self.activate(window, budget)? {
                list = self.desktop.windows.list()?;
            }
        } else if plan.uses_keyboard() && !window.foreground {
            return Err(not_in_foreground(window, &list, "is not in the foreground, and activate is false")
                .next("repeat the call with activate true"));
        }
        // What a pixel hits may be in no list.
        let view = self.view(&list, list.get(window.handle).unwrap_or(window))?;
        Ok((list, view))
    }

    fn finish(&self, list: &WindowList, aim: Aim) -> Result<Aim> {
        let Some(view) = &aim.view else { return Ok(aim) };
        match aim.point {
            Some(point) => self.check_hit(list, view, aim.control.as_ref(), point)?,
            None if aim.plan.uses_pointer() => {
                return Err(Error::new(Code::Covered, format!("{} lies outside the screen", view.window.describe())));
            }
            None => {}
        }
        self.check_integrity(&view.window)?;
        Ok(aim)
    }
}
