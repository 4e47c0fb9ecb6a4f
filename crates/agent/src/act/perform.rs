//! Carries out a plan. Whatever stops it, no key or button stays down.

use super::aim::Aim;
use super::plan::{Step, find_item, no_such_item};
use crate::checks::not_in_foreground;
use crate::look::tree_options;
use crate::password_watch::KeyWatch;
use crate::{Agent, InputState, RequestContext, not_dispatched};
use deskglove_model::error::ActionCheck::{AppResponding, ControlFocused, NotCovered, WindowInForeground};
use deskglove_model::keys::{Chord, Key, Modifier};
use deskglove_model::protocol::act::{Button, WindowName};
use deskglove_model::{Code, Control, Dispatched, Error, Point, Rect, Result, Window};
use deskglove_platform::{Budget, FocusToken, Hit, Input, KeyUse, Keyboard, Operation, View};
use std::time::{Duration, Instant};

const FOCUS_TIMEOUT: Duration = Duration::from_secs(2);
const LIST_TIMEOUT: Duration = Duration::from_secs(2);
/// Toolkits ignore a click that comes too soon after the one that opened a list.
const LIST_OPENING_TIME: Duration = Duration::from_millis(50);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
/// Clicks further apart than this are never a double click.
const DOUBLE_CLICK_DISTANCE: i32 = 6;
/// How often the focus may flicker within the target window before the agent gives up on a key.
const MAX_FOCUS_RECHECKS: usize = 10;
const MAX_TAB_STOPS: usize = 100;

/// A pointer button that is down until this value is dropped.
pub(super) struct Pressed<'a>(&'a dyn Input, Button);

impl<'a> Pressed<'a> {
    pub fn new(input: &'a dyn Input, button: Button) -> Result<Self> {
        input.set_button(button, true).map(|()| Self(input, button))
    }
}

impl Drop for Pressed<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.0.set_button(self.1, false) {
            tracing::warn!(code = ?error.code, cause = ?error.cause, "a pointer button could not be released");
        }
    }
}

impl Agent {
    /// Runs the plan's steps, and returns whether any of the caller's keys reached a password control.
    pub(super) fn perform(&self, aim: &Aim, state: &mut InputState, context: &RequestContext) -> Result<bool> {
        let mut watch = KeyWatch::new(self, context.secrets, aim.window(), aim.control.as_ref());
        watch.conceals = aim.plan.conceal == Some(true);
        if let (Some(control), Some(true)) = (&aim.control, aim.plan.conceal) {
            self.concealed.set_holds_secret(&control.id, true);
        }
        for (done, step) in aim.plan.steps.iter().enumerate() {
            let outcome = context
                .budget
                .check()
                .map_err(not_dispatched)
                .and_then(|()| self.step(step, aim, state, &mut watch, context));
            self.flush_after(outcome).map_err(|error| {
                if done > 0 { error.with_dispatched(Dispatched::Yes) } else { error.or_dispatched(Dispatched::Unknown) }
            })?;
        }
        if let (Some(control), Some(false)) = (&aim.control, aim.plan.conceal) {
            self.concealed.set_holds_secret(&control.id, false);
        }
        Ok(watch.reached_a_password)
    }

    /// Sends the input that a step has queued. If the step failed, that input is dropped, since half a drag is a click.
    pub(crate) fn flush_after(&self, outcome: Result<()>) -> Result<()> {
        outcome.inspect_err(|_| self.desktop.input.discard())?;
        self.desktop.input.flush()
    }

    fn step(
        &self,
        step: &Step,
        aim: &Aim,
        state: &mut InputState,
        watch: &mut KeyWatch,
        context: &RequestContext,
    ) -> Result<()> {
        let (input, budget) = (&*self.desktop.input, &context.budget);
        let unaimed = || Error::failed("the action has no target");
        let point = || aim.point.ok_or_else(unaimed);
        let target = || aim.view.as_ref().zip(aim.control.as_ref()).ok_or_else(unaimed);
        let natively =
            |operation| target().and_then(|(view, control)| self.sources.perform(view, control, operation, budget));
        match step {
            Step::Move => input.move_pointer(point()?),
            Step::Click { button, count, modifiers } => {
                let point = self.apart_from_last_click(aim, point()?, *count, state, context)?;
                self.click(point, *button, *count, modifiers, state, budget)
            }
            Step::Drag { button, modifiers, duration_ms } => {
                let to = aim.drop_point.ok_or_else(|| Error::failed("the drag has no end"))?;
                let _held = self.hold_modifiers(modifiers, budget)?;
                self.drag(aim.window(), (point()?, to), *button, Duration::from_millis(*duration_ms), budget)
            }
            Step::Wheel { x, y } => self.turn_wheel(point()?, *x, *y, budget),
            Step::AwaitFocus => target().and_then(|(view, control)| self.await_focus(view, control, context)),
            Step::Keys(chords) => self.press_keys(aim.window(), chords, context),
            Step::Combinations(chords) => self.press_counted(aim, chords, KeyUse::Keys, watch, context),
            Step::Text(chords) => self.press_counted(aim, chords, KeyUse::Text, watch, context).map_err(|error| {
                if matches!(error.code, Code::PartialInput | Code::Unsupported | Code::NotAllowed | Code::VmNotRunning)
                {
                    error
                } else {
                    Error { code: Code::Failed, ..error }
                }
            }),
            Step::Focus => natively(Operation::Focus),
            Step::TabToFocus => target().and_then(|(view, control)| self.tab_to(view, control, context)),
            Step::ClickItem(text) => {
                target().and_then(|(view, combo)| self.click_item(&view.window, combo, text, state, context))
            }
            Step::Reveal => target().and_then(|(view, control)| self.reveal(view, control.clone(), budget).map(drop)),
            Step::Do(action) => natively(Operation::Do(*action)),
            Step::SetText(field, text) => self.sources.perform(target()?.0, field, Operation::SetText(text), budget),
            Step::SetNumber(number) => natively(Operation::SetNumber(*number)),
            Step::Pick(item) => natively(Operation::Pick(item)),
        }
    }

    pub(crate) fn hold_modifiers(
        &self,
        modifiers: &[Modifier],
        budget: &Budget,
    ) -> Result<Option<Box<dyn Keyboard + '_>>> {
        if modifiers.is_empty() {
            return Ok(None);
        }
        let mut keyboard = self.desktop.input.keyboard(KeyUse::Keys, budget).map_err(not_dispatched)?;
        keyboard.hold(modifiers).map(|()| Some(keyboard))
    }

    /// Keeps the clicks of two requests from merging into a double click. A control is clicked a little aside from the
    /// last click. A click on a pixel waits instead, and so does a double click, which GTK miscounts right after any
    /// other click.
    fn apart_from_last_click(
        &self,
        aim: &Aim,
        point: Point,
        count: u8,
        state: &InputState,
        context: &RequestContext,
    ) -> Result<Point> {
        let RequestContext { budget, checks, .. } = context;
        let distance = aim.window().map_or(DOUBLE_CLICK_DISTANCE, |window| window.pixels(DOUBLE_CLICK_DISTANCE));
        let interferes = |(last, _): &(Point, Instant)| count > 1 || Rect::around(*last, distance).contains(point);
        let Some((last, at)) = state.last_click.filter(interferes) else { return Ok(point) };
        let too_soon_by = self.desktop.input.double_click_time().saturating_sub(at.elapsed());
        if too_soon_by.is_zero() {
            return Ok(point);
        }
        let aside = Point { x: last.x - distance - 1, ..point };
        if let (1, Some(view), Some(control)) = (count, &aim.view, &aim.control)
            && control.visible_rect().is_some_and(|rect| rect.contains(Point { x: aside.x - 2, ..aside }))
            && self.check_hit(&self.desktop.windows.list()?, view, Some(control), aside).is_ok()
            && self.hit_inside(view, control, aside, budget).is_ok_and(|hit| hit == Hit::Control)
        {
            return Ok(aside);
        }
        budget.sleep(too_soon_by).map_err(not_dispatched)?;
        if let Some(view) = &aim.view {
            let hit = self.check_hit(&self.desktop.windows.list()?, view, aim.control.as_ref(), point);
            checks.record(NotCovered, hit).map_err(not_dispatched)?;
        }
        Ok(point)
    }

    fn click(
        &self,
        point: Point,
        button: Button,
        count: u8,
        modifiers: &[Modifier],
        state: &mut InputState,
        budget: &Budget,
    ) -> Result<()> {
        let input = &*self.desktop.input;
        let _held = self.hold_modifiers(modifiers, budget)?;
        input.move_pointer(point)?;
        for _ in 0..count {
            Pressed::new(input, button)?;
        }
        state.last_click = Some((point, Instant::now()));
        Ok(())
    }

    pub(super) fn turn_wheel(&self, point: Point, x: i32, y: i32, budget: &Budget) -> Result<()> {
        self.desktop.input.move_pointer(point)?;
        for notch in 0..x.abs().max(y.abs()) {
            budget.check()?;
            let turn = |total: i32| if notch < total.abs() { total.signum() } else { 0 };
            self.desktop.input.turn_wheel(turn(x), turn(y))?;
        }
        Ok(())
    }

    fn await_focus(&self, view: &View, control: &Control, context: &RequestContext) -> Result<()> {
        let RequestContext { budget, checks, .. } = context;
        let look = || self.has_keyboard(view, &self.sources.control(view, control.address(), 0, budget)?, budget);
        let has_it = self.poll(FOCUS_TIMEOUT, budget, look, |has_it| !matches!(has_it, Ok(false)))?;
        let refusal = || {
            let reason = format!("{} did not take the keyboard, so no key was sent", control.describe());
            Error::new(Code::ActivateFailed, reason)
        };
        checks.record(ControlFocused, has_it.and_then(|has_it| has_it.then_some(()).ok_or_else(refusal)))
    }

    /// Presses Tab until an item of an open menu has the keyboard. In a menu, Tab only goes round the items and changes
    /// nothing.
    fn tab_to(&self, view: &View, item: &Control, context: &RequestContext) -> Result<()> {
        let budget = &context.budget;
        for _ in 0..MAX_TAB_STOPS {
            self.check_responding(&view.window, budget)?;
            let now = self.sources.control(view, item.address(), 0, budget)?;
            if now.focused || !now.on_screen() {
                break;
            }
            self.press_keys(Some(&view.window), &[Key::Tab.into()], context)?;
        }
        self.await_focus(view, item, context)
    }

    /// Sends keys that only prepare for the caller's own, and so are neither counted nor watched for passwords.
    fn press_keys(&self, target: Option<&Window>, chords: &[Chord], context: &RequestContext) -> Result<()> {
        self.send_keys(target, chords, KeyUse::Keys, &mut 0, None, context)
    }

    fn press_counted(
        &self,
        aim: &Aim,
        chords: &[Chord],
        key_use: KeyUse,
        watch: &mut KeyWatch,
        context: &RequestContext,
    ) -> Result<()> {
        let mut applied = 0;
        let sent = self.send_keys(aim.window(), chords, key_use, &mut applied, Some(watch), context);
        if sent.as_ref().is_err_and(|error| error.code == Code::TargetNotResponding) {
            watch.stop_looking();
        }
        watch.end_run();
        sent.map_err(|mut error| {
            if applied > 0 {
                error.reason = format!("stopped after {applied} of {}: {}", chords.len(), error.reason);
                (error.code, error.next) = (Code::PartialInput, None);
                error = error.with_dispatched(Dispatched::Yes);
            }
            match key_use {
                KeyUse::Text => not_dispatched(error).with_applied_chars(applied).with_total_chars(chords.len()),
                KeyUse::Keys => not_dispatched(error).with_applied(applied).with_total(chords.len()),
            }
        })
    }

    /// Sends each key only after the app has handled the previous one and still has the keyboard, so that `applied` is
    /// exact.
    fn send_keys(
        &self,
        target: Option<&Window>,
        chords: &[Chord],
        key_use: KeyUse,
        applied: &mut usize,
        mut watch: Option<&mut KeyWatch>,
        context: &RequestContext,
    ) -> Result<()> {
        let RequestContext { budget, checks, .. } = context;
        let mut keyboard = self.desktop.input.keyboard(key_use, budget)?;
        let (mut focus, mut reported_at) = (None, Instant::now());
        for (position, chord) in chords.iter().enumerate() {
            budget.check()?;
            if let Some(target) = target {
                let follows_text = position > 0 && key_use == KeyUse::Text;
                let check = if follows_text { Self::check_taking_text } else { Self::check_responding };
                checks.record(AppResponding, check(self, target, budget))?;
            }
            watch.iter_mut().for_each(|watch| watch.before(&chords[position..]));
            let mut rechecks = 0..MAX_FOCUS_RECHECKS;
            let mut press = |focus| {
                keyboard
                    .press(chord, &chords[position + 1..], focus)
                    .map_err(|error| error.or_dispatched(Dispatched::Unknown))
            };
            while (target.is_some() && focus.is_none()) || !press(focus)? {
                let unsteady = || Error::new(Code::ActivateFailed, "the keyboard focus keeps moving");
                rechecks.next().ok_or_else(|| checks.fail(WindowInForeground, unsteady()))?;
                focus =
                    target.map(|target| checks.record(WindowInForeground, self.confirm_focus(target))).transpose()?;
            }
            *applied += 1;
            if reported_at.elapsed() > PROGRESS_INTERVAL {
                (context.report_progress)(format!("sent {applied} of {} keys", chords.len()));
                reported_at = Instant::now();
            }
        }
        Ok(())
    }

    fn confirm_focus(&self, target: &Window) -> Result<FocusToken> {
        let token = self.desktop.windows.focus_token()?;
        let list = self.desktop.windows.list()?;
        let Some(now) = list.get(target.handle) else { return Err(not_in_foreground(target, &list, "has closed")) };
        // The target's completion popups pass keys on to it, but its dialogs do not.
        let taker = list.blocker(now).filter(|_| !now.enabled).or(list.foreground().map(|window| list.host_of(window)));
        match taker {
            Some(window) if window.handle == target.handle && now.enabled && !now.minimized => Ok(token),
            Some(window) => {
                Err(not_in_foreground(target, &list, &format!("lost the keyboard to {}", window.describe()))
                    .with_foreground(WindowName::from(window))
                    .with_act_on(window.handle))
            }
            None => Err(not_in_foreground(target, &list, "lost the keyboard")),
        }
    }

    fn click_item(
        &self,
        window: &Window,
        combo: &Control,
        text: &str,
        state: &mut InputState,
        context: &RequestContext,
    ) -> Result<()> {
        let budget = &context.budget;
        let look = || -> Result<_> {
            self.check_responding(window, budget)?;
            let view = self.current_view(window)?.ok_or_else(|| Error::new(Code::NoWindow, "the window closed"))?;
            let mut parts = self.tree(&view, Some(combo.address()), tree_options(true), budget)?.controls;
            parts.retain(|part| part.internal.in_popup);
            Ok((view, parts))
        };
        let is_open =
            |(_, parts): &(View, Vec<Control>)| parts.iter().any(|part| part.on_screen() && !part.name.is_empty());
        self.poll(LIST_TIMEOUT, budget, look, |sight| sight.as_ref().map_or(true, is_open))??;
        budget.sleep(LIST_OPENING_TIME)?;
        let (view, parts) = look()?;
        let Some(item) = find_item(&parts, text) else {
            if !view.popups.is_empty() {
                self.press_keys(Some(window), &[Key::Escape.into()], context)?;
            }
            return Err(no_such_item(&parts));
        };
        let item = self.reveal(&view, item.clone(), budget)?;
        let point =
            item.visible_rect().ok_or_else(|| Error::failed("the item could not be scrolled into view"))?.center();
        context.checks.record(NotCovered, self.check_hit(&self.desktop.windows.list()?, &view, Some(&item), point))?;
        self.click(point, Button::Left, 1, &[], state, budget)
    }
}
