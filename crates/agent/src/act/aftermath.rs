//! What follows the input of any action: its `expect`, the word of the app's process, and an observation.

use crate::effect::Scene;
use crate::{Agent, RequestContext, WithImage, not_dispatched, wait};
use deskglove_model::protocol::act::{Act, Acted, Action, Target};
use deskglove_model::protocol::observe::{KnownControl, Observe, Observed, Scope, TreeSpec};
use deskglove_model::protocol::wait::Condition;
use deskglove_model::window::WindowRef;
use deskglove_model::{Advice, Code, Control, Dispatched, Error, Exit, Point, Result, Window, WindowKind};
use deskglove_platform::Budget;
use std::time::Duration;
use tracing::debug;

const UNKNOWN_END: &str = "the app has ended, and this system does not tell whether it crashed";
/// Nobody has asked for a dialog's controls, so reading them may take no longer than this.
const DIALOG_TIME: Duration = Duration::from_secs(2);
/// A toolkit may describe a dialog this much later than it shows it.
const DESCRIBING_TIME: Duration = Duration::from_millis(500);

impl Agent {
    /// Runs `work`, which sends the input for `request` to `window` or to `point`, and completes what it returns.
    pub(super) fn carry_out(
        &self,
        request: &Act,
        window: Option<&Window>,
        control: Option<&Control>,
        point: Option<Point>,
        context: &RequestContext,
        work: impl FnOnce(&Scene) -> Result<Acted>,
    ) -> Result<WithImage<Acted>> {
        let budget = &context.budget;
        let before = self.scene(window).map_err(not_dispatched)?;
        let under_the_pointer = || point.and_then(|point| self.desktop.windows.at(point).ok()?);
        let receiver = window.cloned().or_else(under_the_pointer).or(before.windows.foreground().cloned());
        let witness = self.witness(receiver.as_ref());
        let handle = window.or(before.windows.foreground()).map(|window| window.handle);
        let page = match request.expect.as_ref().map(|expect| &expect.condition) {
            Some(Condition::PageLoaded { window: named, .. }) => match named.or(handle.map(WindowRef::Handle)) {
                Some(browser) => self.shown_page(browser, budget).map_err(not_dispatched)?,
                None => None,
            },
            _ => None,
        };
        let action = wait::AfterAction { window: handle, before: Some(&before), page: page.as_ref() };
        let acted = work(&before).and_then(|mut acted| {
            let outcome = self.check_expectation(request, window, (&action, &before), &mut acted, context);
            outcome.map(|()| acted).map_err(|error| error.or_dispatched(Dispatched::Yes))
        });
        let mut acted = acted.map_err(|error| self.hear_after(witness.as_ref(), error, budget))?;
        self.hear(witness.as_ref(), &mut acted.effect, budget);
        match acted.effect.exited.as_ref().map(|exited| &exited.exit) {
            Some(Exit { crashed: true, .. }) => acted.verified = Some(false),
            Some(Exit { exit_code: None, .. }) if acted.verified == Some(true) => {
                (acted.verified, acted.warning) = (None, Some(UNKNOWN_END.into()))
            }
            _ => {}
        }
        // The action has run, so a failure to observe is only a warning. An error would suggest that it had not run.
        let mut png = Vec::new();
        match self.observe_after(request, window, control, &acted, budget) {
            Ok(Some((observed, image))) => (acted.after, png) = (Some(observed), image),
            Ok(None) => {}
            Err(error) => acted.warning = Some(format!("no observation after the action: {}", error.reason)),
        }
        Ok((acted, png))
    }

    fn check_expectation(
        &self,
        request: &Act,
        window: Option<&Window>,
        (action, before): (&wait::AfterAction, &Scene),
        acted: &mut Acted,
        context: &RequestContext,
    ) -> Result<()> {
        // Of a form that went wrong, the caller needs its fields, which an error would not have.
        let has_failed = matches!(request.action, Action::Fill(_)) && acted.verified == Some(false);
        let Some(expect) = request.expect.as_ref().filter(|_| !has_failed) else { return Ok(()) };
        let waited = match context.judge {
            Some(judge) => judge(expect)?,
            None => self.wait(expect, action, &context.budget)?,
        };
        debug!(satisfied = waited.satisfied, elapsed_ms = waited.elapsed_ms, "awaited the expectation");
        let changed_already = acted.effect.changed;
        acted.effect = self.scene(window)?.effect_since(before);
        acted.effect.changed |= changed_already;
        if !waited.satisfied {
            let reason =
                format!("the action did run, but what was expected did not hold within {} ms", expect.timeout_ms);
            return Err(Error::new(Code::AssertionFailed, reason)
                .with_last(waited.last)
                .with_elapsed_ms(waited.elapsed_ms)
                .with_effect(acted.effect.clone())
                .next(Advice::ObserveBeforeRepeating));
        }
        acted.verified = acted.verified.or(Some(true));
        acted.expect = Some(waited);
        Ok(())
    }

    /// Observes the window in which the caller will act next: one that the action opened, or else the one that received
    /// the action.
    fn observe_after(
        &self,
        request: &Act,
        window: Option<&Window>,
        control: Option<&Control>,
        acted: &Acted,
        budget: &Budget,
    ) -> Result<Option<WithImage<Observed>>> {
        let is_wanted = request.screenshot.is_some() || request.tree.is_some();
        if !is_wanted && (request.dialog_tree.is_none() || acted.effect.opened.is_empty()) {
            return Ok(None);
        }
        let list = self.desktop.windows.list()?;
        let is_new = |handle| acted.effect.opened.iter().any(|opened| opened.handle == handle);
        let opened = list.foreground().filter(|window| is_new(window.handle) && window.kind != WindowKind::Popup);
        let shown = opened.or(window.and_then(|window| list.get(window.handle))).or(list.foreground());
        let whole_screen = match &request.target {
            Target::Raw(_) => true,
            Target::Pixel { frame, .. } => self.frames.get(*frame).is_ok_and(|frame| frame.window.is_none()),
            _ => false,
        };
        let scope_of = |window: &Window| Scope::Window(WindowRef::Handle(window.handle));
        let observe = Observe {
            scope: shown.filter(|_| !whole_screen).map(scope_of),
            screenshot: request.screenshot.clone(),
            tree: request.tree,
            within: None,
        };
        let after = is_wanted.then(|| self.observe(&observe, budget)).transpose()?;
        let focused = after.as_ref().and_then(|(observed, _)| observed.focused.as_ref());
        let dialog = opened.map(scope_of).or_else(|| self.inner_dialog(shown?, control, focused?, budget));
        let described =
            dialog.zip(request.dialog_tree).and_then(|(dialog, spec)| self.describe_dialog(dialog, spec, budget));
        Ok(match (after, described) {
            (Some((observed, png)), Some(described)) => Some((Observed { tree: described.tree, ..observed }, png)),
            (after, described) => after.or(described.map(|described| (described, Vec::new()))),
        })
    }

    /// Returns a dialog inside `window` that has the keyboard now, unless the action went to that dialog itself.
    fn inner_dialog(
        &self,
        window: &Window,
        target: Option<&Control>,
        focused: &Control,
        budget: &Budget,
    ) -> Option<Scope> {
        let is_new = |id: &&String| target.is_none_or(|target| target.internal.inner_dialog.as_ref() != Some(id));
        let id = focused.internal.inner_dialog.as_ref().filter(is_new)?;
        let address = deskglove_model::control::Address { id, ..focused.address() };
        let dialog = self.sources.control(&self.current_view(window).ok()??, address, 0, budget).ok()?;
        Some(Scope::Subtree(KnownControl::new(window.handle, &dialog)))
    }

    /// Returns `None` for a dialog that has no tree, or does not give it quickly.
    fn describe_dialog(&self, dialog: Scope, spec: TreeSpec, budget: &Budget) -> Option<Observed> {
        let request = Observe { scope: Some(dialog), tree: Some(spec), ..Observe::default() };
        let budget = budget.within(DIALOG_TIME);
        let look = || self.observe(&request, &budget).ok().map(|(observed, _)| observed);
        let is_late = |observed: &Observed| match &observed.tree {
            Some(tree) => tree.controls.len() == 1,
            None => observed.next == Some(Advice::ObserveAgainOrUsePixels),
        };
        let observed = self.poll(DESCRIBING_TIME, &budget, look, |observed| !observed.as_ref().is_some_and(is_late));
        observed.ok()?.filter(|observed| observed.tree.is_some())
    }
}
