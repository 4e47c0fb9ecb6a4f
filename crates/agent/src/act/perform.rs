//! Carries out a plan. Whatever stops it, no key or button stays down.

use super::aim::Aim;
use super::plan::{Spot, Step};
use super::prediction::TextBefore;
use crate::checks::not_in_foreground;
use crate::password_watch::KeyWatch;
use crate::sight::Page;
use crate::{Agent, InputState, RequestContext, not_dispatched};
use deskglove_model::error::ActionCheck::{AppResponding, HitTest, NotCovered, WindowInForeground};
use deskglove_model::keys::{Chord, Modifier};
use deskglove_model::protocol::act::{Button, WindowName};
use deskglove_model::{Code, Control, Dispatched, Error, Point, Rect, Result, Window};
use deskglove_platform::{Budget, FocusToken, Hit, Input, KeyUse, Keyboard, Operation, View};
use std::time::{Duration, Instant};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
/// Clicks further apart than this are never a double click.
const DOUBLE_CLICK_DISTANCE: i32 = 6;
/// How often the focus may flicker within the target window before the agent gives up on a key.
const MAX_FOCUS_RECHECKS: usize = 10;

/// What the steps of a plan have found out, for the steps after them and for reading back.
#[derive(Default)]
pub(super) struct Performed {
    /// Some of the caller's keys reached a password control.
    pub reached_a_password: bool,
    pub text_before: Option<TextBefore>,
    pub page_before: Option<Page>,
    /// The item that was seen selected in the list of a combo box which does not tell its value.
    pub choice: Option<String>,
    /// A warning for the caller about something that the result does not prove.
    pub caveat: Option<&'static str>,
    /// The caret was put at the end of the text.
    is_at_end: bool,
    /// The field that a cell has opened, which takes the cell's place in the steps that follow.
    editor: Option<Control>,
}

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
    /// Runs the plan's steps.
    pub(super) fn perform(&self, aim: &Aim, state: &mut InputState, context: &RequestContext) -> Result<Performed> {
        let mut watch = KeyWatch::new(self, context.secrets, aim.window(), aim.receiver());
        watch.conceals = aim.plan.conceal == Some(true);
        let set_concealed = |holds_secret| {
            let holders =
                aim.control.iter().chain(&aim.plan.receiver).filter(|_| aim.plan.conceal == Some(holds_secret));
            holders.for_each(|control| self.concealed.set_holds_secret(&control.id, holds_secret));
        };
        set_concealed(true);
        let mut performed = Performed::default();
        let mut has_sent = false;
        for step in &aim.plan.steps {
            let only_reads = matches!(step, Step::NoteCaret | Step::NotePixels);
            let outcome = context
                .budget
                .check()
                .map_err(not_dispatched)
                .and_then(|()| self.step(step, aim, &mut performed, state, &mut watch, context));
            self.flush_after(outcome).map_err(|error| match (has_sent, only_reads) {
                (true, _) => error.with_dispatched(Dispatched::Yes),
                (false, true) => not_dispatched(error),
                (false, false) => error.or_dispatched(Dispatched::Unknown),
            })?;
            has_sent |= !only_reads;
        }
        set_concealed(false);
        Ok(Performed { reached_a_password: watch.reached_a_password, ..performed })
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
        performed: &mut Performed,
        state: &mut InputState,
        watch: &mut KeyWatch,
        context: &RequestContext,
    ) -> Result<()> {
        let (input, budget) = (&*self.desktop.input, &context.budget);
        let unaimed = || Error::failed("the action has no target");
        let point = || aim.point.ok_or_else(unaimed);
        let editor = performed.editor.clone();
        let target = || aim.view.as_ref().zip(editor.as_ref().or(aim.receiver())).ok_or_else(unaimed);
        let natively =
            |operation| target().and_then(|(view, control)| self.sources.perform(view, control, operation, budget));
        match step {
            Step::Move => input.move_pointer(point()?),
            Step::Click { button, count, modifiers, hold } => {
                let movable = aim.receiver().filter(|_| aim.plan.spot == Spot::Middle);
                let point = self.apart_from_last_click(aim.view.as_ref(), movable, point()?, *count, state, context)?;
                self.enter_menu(aim, point, budget)?;
                let _held = self.hold_modifiers(modifiers, budget)?;
                self.click(point, *button, *count, *hold, state, budget)
            }
            Step::Drag { via, button, modifiers, duration_ms } => {
                let to = aim.drop_point.ok_or_else(|| Error::failed("the drag has no end"))?;
                let _held = self.hold_modifiers(modifiers, budget)?;
                let way = [&[point()?], &via[..], &[to]].concat();
                self.drag(aim.window(), &way, *button, Duration::from_millis(*duration_ms), budget)
            }
            Step::Wheel { x, y } => self.turn_wheel(point()?, *x, *y, budget),
            Step::AwaitFocus => target().and_then(|(view, control)| self.await_focus(view, control, context)),
            Step::Keys(chords) => self.press_keys(aim.window(), chords, context),
            Step::Combinations(chords) => self.press_counted(aim, chords, KeyUse::Keys, watch, context),
            Step::Held(chords, time) => self.hold_keys(aim.window(), chords, *time, watch, context),
            Step::Text(chords) => self.press_counted(aim, chords, KeyUse::Text, watch, context).map_err(|error| {
                if matches!(error.code, Code::PartialInput | Code::Unsupported | Code::NotAllowed | Code::VmNotRunning)
                {
                    error
                } else {
                    Error { code: Code::Failed, ..error }
                }
            }),
            Step::Focus => target().and_then(|(view, control)| self.give_focus(view, control, state, context)),
            Step::TabToFocus => target().and_then(|(view, control)| self.tab_to(view, control, context)),
            Step::CaretToEnd => {
                let (view, field) = target()?;
                self.caret_to_end(view, field, context).map(|is_at_end| performed.is_at_end = is_at_end)
            }
            Step::SelectAll => target().and_then(|(view, field)| self.select_all(view, field, context)),
            Step::SelectPart(part) => {
                let (view, field) = target()?;
                self.check_responding(&view.window, budget)?;
                self.sources.perform(view, field, Operation::SelectText(part.clone()), budget)
            }
            Step::NoteCaret => {
                let (view, field) = target()?;
                self.text_before(view, field, performed.is_at_end, budget).map(|text| performed.text_before = text)
            }
            // Keys are sent even where the pixels cannot be read. They are then not verified.
            Step::NotePixels => {
                let view = aim.view.as_ref().ok_or_else(unaimed)?;
                self.check_responding(&view.window, budget)?;
                performed.page_before = self.sources.sight.page(view, budget).ok();
                Ok(())
            }
            Step::ClickToFocus => self.click_to_focus(aim, state, context),
            Step::DropCompletion(text) => {
                target().and_then(|(view, field)| self.drop_completion(view, field, text, context))
            }
            Step::Commit => {
                let (view, field) = target()?;
                self.commit(view, field, state, context).map(|caveat| performed.caveat = caveat)
            }
            Step::OpenEditor => {
                let (view, cell) = target()?;
                self.open_editor(view, cell, state, context).map(|editor| performed.editor = Some(editor))
            }
            Step::ArrowTo(number) => target().and_then(|(view, control)| self.step_to(view, control, *number, context)),
            Step::Choose(text) => target().and_then(|(view, combo)| self.choose(view, combo, text, state, context)),
            Step::LookAtChoice => {
                let (view, combo) = target()?;
                self.look_at_choice(view, combo, state, context).map(|choice| performed.choice = choice)
            }
            Step::AcceptSuggestion(text) => {
                let (view, combo) = aim.view.as_ref().zip(aim.control.as_ref()).ok_or_else(unaimed)?;
                self.accept_suggestion(view, combo, text, state, context)
            }
            Step::Reveal => target().and_then(|(view, control)| self.reveal(view, control.clone(), budget).map(drop)),
            Step::Do(action) => natively(Operation::Do(*action)),
            Step::SetText(text) => natively(Operation::SetText(text)),
            Step::SetNumber(number) => natively(Operation::SetNumber(*number)),
            Step::Pick(item) => natively(Operation::Pick(item)),
        }
    }

    /// Clicks a control in the course of an action, after the same checks of its place as the action's target has had.
    pub(super) fn click_on(
        &self,
        view: &View,
        control: Control,
        spot: Spot,
        state: &mut InputState,
        context: &RequestContext,
    ) -> Result<()> {
        let (control, point) = self.reach(view, control, spot, context)?;
        self.click_at(view, &control, (point, spot), state, context)
    }

    pub(super) fn click_at(
        &self,
        view: &View,
        control: &Control,
        (point, spot): (Point, Spot),
        state: &mut InputState,
        context: &RequestContext,
    ) -> Result<()> {
        context.checks.record(NotCovered, self.check_hit(&self.desktop.windows.list()?, view, Some(control), point))?;
        let movable = (spot == Spot::Middle).then_some(control);
        let point = self.apart_from_last_click(Some(view), movable, point, 1, state, context)?;
        self.flush_after(self.click(point, Button::Left, 1, Duration::ZERO, state, &context.budget))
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

    /// Keeps two clicks from merging into a double click. A `control` that takes a click anywhere is clicked a little
    /// aside from the last click. Any other click waits instead, and so does a double click, which GTK miscounts right after any
    /// other click.
    fn apart_from_last_click(
        &self,
        view: Option<&View>,
        control: Option<&Control>,
        point: Point,
        count: u8,
        state: &InputState,
        context: &RequestContext,
    ) -> Result<Point> {
        let RequestContext { budget, checks, .. } = context;
        let distance = view.map_or(DOUBLE_CLICK_DISTANCE, |view| view.window.pixels(DOUBLE_CLICK_DISTANCE));
        let interferes = |(last, _): &(Point, Instant)| count > 1 || Rect::around(*last, distance).contains(point);
        let Some((last, at)) = state.last_click.filter(interferes) else { return Ok(point) };
        let too_soon_by = self.desktop.input.double_click_time().saturating_sub(at.elapsed());
        if too_soon_by.is_zero() {
            return Ok(point);
        }
        let aside = Point { x: last.x - distance - 1, ..point };
        if let (1, Some(view), Some(control)) = (count, view, control)
            && control.clickable_rect().is_some_and(|rect| rect.contains(Point { x: aside.x - 2, ..aside }))
            && self.check_hit(&self.desktop.windows.list()?, view, Some(control), aside).is_ok()
            && self.sources.hit_test(view, control, aside, budget).is_ok_and(|hit| hit == Hit::Control)
        {
            return Ok(aside);
        }
        budget.sleep(too_soon_by).map_err(not_dispatched)?;
        if let Some(view) = view {
            let hit = self.check_hit(&self.desktop.windows.list()?, view, control, point);
            checks.record(NotCovered, hit).map_err(not_dispatched)?;
            if let Some(text) = control.filter(|control| control.is_seen()) {
                checks.record(HitTest, self.sources.hit_test(view, text, point, budget)).map_err(not_dispatched)?;
            }
        }
        Ok(point)
    }

    fn click(
        &self,
        point: Point,
        button: Button,
        count: u8,
        hold: Duration,
        state: &mut InputState,
        budget: &Budget,
    ) -> Result<()> {
        let input = &*self.desktop.input;
        input.move_pointer(point)?;
        for number in 1..=count {
            let _pressed = Pressed::new(input, button)?;
            if number == count && !hold.is_zero() {
                input.pause(hold, budget).map_err(|error| error.with_dispatched(Dispatched::Yes))?;
            }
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

    /// Sends keys that only prepare for the caller's own, and so are neither counted nor watched for passwords.
    pub(super) fn press_keys(&self, target: Option<&Window>, chords: &[Chord], context: &RequestContext) -> Result<()> {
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

    pub(super) fn confirm_focus(&self, target: &Window) -> Result<FocusToken> {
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
}
