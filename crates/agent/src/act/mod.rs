//! One action, from its checks to its read-back. `aim` runs the checks, `plan` chooses the method, `perform` sends the
//! input, and `verify` reads the result back and compares it with the plan's `goal`. A `menu` path and a `form` consist
//! of several such steps. `aftermath` then finishes the request, whichever it is.

mod aftermath;
mod aim;
mod by_sight;
mod choosing;
mod commit;
mod drag;
mod drop_point;
mod editing;
mod focus;
mod form;
mod goal;
mod holding;
mod items;
mod menu;
mod perform;
mod plan;
mod prediction;
mod reach;
mod sighting;
mod stand_in;
mod stepping;
mod verify;

use crate::effect::{SETTLE_LIMIT, Scene};
use crate::look::SHOWN_VALUE_CHARS;
use crate::{Agent, InputState, RequestContext, WithImage, not_dispatched};
use aim::Aim;
use deskglove_model::protocol::act::{Act, Acted, Action};
use deskglove_model::{Control, Dispatched, Error, Result, text};
use deskglove_platform::{Budget, Response};
pub use items::items;
use parking_lot::MutexGuard;
use perform::Performed;
use std::time::Duration;
use tracing::debug;

const RECEIVER_UNKNOWN: &str = "this compositor does not tell which window lies at a point, so none was checked";
const UNDRAWN: &str = "the control reports its new state, but its window was not seen to draw it";

/// Says where a value departs from the expected one, if that is beyond the part of them that a result shows.
fn difference(expected: Option<&str>, now: &Control) -> Option<String> {
    let same = expected?.chars().zip(now.value.as_deref()?.chars()).take_while(|(one, other)| one == other).count();
    (same >= SHOWN_VALUE_CHARS).then(|| format!("value and expected agree in their first {same} characters only"))
}

impl Agent {
    pub(crate) fn act(&self, request: &Act, context: &RequestContext) -> Result<WithImage<Acted>> {
        match &request.action {
            Action::Menu { path, action } => self.follow_menu(request, path, *action, context),
            Action::Fill(form) => self.fill(request, form, context),
            _ => {
                let (input, aim) = self.arm(request, context)?;
                let work = |before: &Scene| self.send(request, &aim, input, before, context);
                self.carry_out(request, aim.window(), aim.control.as_ref(), aim.point, context, work)
            }
        }
    }

    /// Checks, performs and reads back one step of a larger action, which hears the app and observes only at its end.
    fn act_in_part(&self, request: &Act, context: &RequestContext) -> Result<Acted> {
        let (input, aim) = self.arm(request, context)?;
        self.send(request, &aim, input, &self.scene(aim.window()).map_err(not_dispatched)?, context)
    }

    fn arm(&self, request: &Act, context: &RequestContext) -> Result<(MutexGuard<'_, InputState>, Aim)> {
        let (input, mut aim) = self.aim(request, context).map_err(not_dispatched)?;
        aim.drop_point = self.drop_point(request, context).map_err(not_dispatched)?;
        Ok((input, aim))
    }

    /// Performs an action that has passed its checks, and notes any secret that it enters.
    fn send(
        &self,
        request: &Act,
        aim: &Aim,
        input: MutexGuard<InputState>,
        before: &Scene,
        context: &RequestContext,
    ) -> Result<Acted> {
        debug!(method = ?aim.plan.method(), action = ?aim.plan.performed, steps = aim.plan.steps.len(), "planned");
        if !matches!(request.action, Action::Type { clear: false, .. } | Action::Keys { .. } | Action::Move) {
            context.secrets.end_entry();
        }
        if let Action::Type { text, secret: true, .. } | Action::SetValue { value: text, secret: true } =
            &request.action
        {
            context.secrets.add(text);
        }
        match request.action {
            Action::Click { button, .. } => self.before_click(context.secrets, button, aim.point, &context.budget),
            Action::Invoke(_) => self.before_choosing(context.secrets),
            _ => {}
        }
        let mut outcome = self.perform_and_judge(request, aim, input, before, context);
        if let (Action::Type { text, .. } | Action::SetValue { value: text, .. }, Ok(acted)) =
            (&request.action, &mut outcome)
            && acted.control.as_ref().is_some_and(|field| field.is_seen() && field.password)
        {
            context.secrets.add(text);
            acted.reached_a_password = true;
        }
        // The control is asked only after the action, because some toolkits mark a password control as such only once
        // it holds text.
        if let (Action::SetValue { value, .. }, Some(control)) = (&request.action, &aim.control)
            && self.concealed.is_password(&control.id)
        {
            // A web page may not have reported the new length yet. Its keys were watched anyway, so the length is not
            // needed.
            let now =
                outcome.as_ref().ok().and_then(|acted| acted.control.as_ref()).filter(|now| !now.internal.in_page);
            context.secrets.end_entry();
            context.secrets.enter(&control.id, value, now.and_then(|now| now.internal.password_chars));
            outcome.iter_mut().for_each(|acted| acted.reached_a_password = true);
        }
        outcome
    }

    fn perform_and_judge(
        &self,
        request: &Act,
        aim: &Aim,
        mut input: MutexGuard<InputState>,
        before: &Scene,
        context: &RequestContext,
    ) -> Result<Acted> {
        let performed = self.frames.outdated_by(|| self.perform(aim, &mut input, context))?;
        context.has_performed.set(true);

        let dispatched = |error: Error| error.or_dispatched(Dispatched::Yes);
        let mut acted = self.read_back(request, aim, &performed, before, &context.budget).map_err(dispatched)?;
        drop(input);
        if aim.plan.uses_keyboard() {
            self.warn_of_input_method(&request.action, &mut acted);
        }
        Ok(acted)
    }

    fn read_back(
        &self,
        request: &Act,
        aim: &Aim,
        performed: &Performed,
        before: &Scene,
        budget: &Budget,
    ) -> Result<Acted> {
        let (window, settling) =
            (aim.window(), budget.within(request.settle_ms.map_or(SETTLE_LIMIT, Duration::from_millis)));
        if request.settle_ms.is_some() {
            budget.sleep(settling.remaining())?;
        } else {
            let response = window.map(|window| self.desktop.windows.catch_up(window, &settling)).transpose()?;
            // The wait for the app to settle can be cut short where the control itself will tell the outcome and its
            // app has handled the input by now.
            let is_read_back =
                aim.plan.goal.is_some() && request.screenshot.is_none() && response == Some(Response::Answered);
            let control = aim.control.as_ref().filter(|control| is_read_back && !control.internal.in_page);
            self.settle_around(control.and_then(Control::visible_rect), window, before, settling.remaining(), budget)?;
        }
        let verify::Verdict { verified, mut control, mut expected, mut warning } =
            match (&aim.view, &aim.plan.sighting, &performed.page_before) {
                (Some(view), Some(sighting), Some(before)) => {
                    self.verify_by_sight(aim, view, sighting, before, budget)?
                }
                _ => self.verify(aim, performed, budget)?,
            };
        debug!(?verified, has_goal = aim.plan.goal.is_some(), is_unreadable = warning.is_some(), "read back");
        let mut effect = self.scene(window)?.effect_since(before);
        if let (Some(then), Some(now)) = (aim.witness().filter(|then| !then.is_seen()), &mut control) {
            self.concealed.apply(now);
            let is_in_sight = window.is_some_and(|window| window.foreground) && now.visible_rect().is_some();
            let is_undrawn = is_in_sight && now.state.toggle != then.state.toggle && !effect.changed;
            warning = warning.or(is_undrawn.then(|| UNDRAWN.into())).or(difference(expected.as_deref(), now));
            expected.iter_mut().for_each(|expected| _ = text::truncate(expected, SHOWN_VALUE_CHARS));
            effect.changed |= now.state != then.state || (now.value != then.value && !now.password);
        }
        if let Some(now) = &mut control {
            now.value_truncated |= now.value.as_mut().is_some_and(|value| text::truncate(value, SHOWN_VALUE_CHARS));
        }
        let is_unseen =
            aim.point.is_some() && window.is_none() && before.windows.iter().any(|any| any.position_unknown);
        let caveat = aim.plan.caveat.or(performed.caveat).filter(|_| verified != Some(false));
        let caveat = caveat.or(is_unseen.then_some(RECEIVER_UNKNOWN));
        Ok(Acted {
            window: window.cloned(),
            point: aim.point,
            drop_point: aim.drop_point,
            control,
            method: aim.plan.method(),
            performed: aim.plan.performed,
            effect,
            verified,
            expected,
            reached_a_password: performed.reached_a_password,
            warning: warning.or(caveat.map(Into::into)),
            ..Acted::default()
        })
    }
}
