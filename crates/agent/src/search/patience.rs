//! Waits for a selector to have one usable match, for as long as waiting can help.

use crate::Agent;
use crate::effect::Scene;
use crate::look::tree_options;
use deskglove_model::control::descendants;
use deskglove_model::protocol::act::{Patience, USUAL_PATIENCE_MS};
use deskglove_model::protocol::observe::ControlRef;
use deskglove_model::window::WindowRef;
use deskglove_model::{Advice, Code, Control, ControlType, Error, Handle, Result};
use deskglove_platform::Budget;
use std::cell::Cell;
use std::time::{Duration, Instant};

/// An idle app that has drawn nothing for this long is at rest.
const REST: Duration = Duration::from_millis(400);

fn may_pass(error: &Error, window: WindowRef) -> bool {
    match error.code {
        Code::Unsupported if error.details.position_unknown.is_some() => false,
        // A field that is known only by its shape may still be fading in.
        Code::UnsupportedPattern => error.next == Some(Advice::TypeIntoWindow),
        Code::NoWindow => matches!(window, WindowRef::Pid(_)),
        Code::NoControl | Code::AmbiguousTarget | Code::SearchIncomplete | Code::Unsupported => true,
        Code::TargetDisabled | Code::Covered | Code::StaleElement | Code::StaleObservation => true,
        _ => false,
    }
}

/// Whether a dialog waits for an answer. One that only offers to cancel some work goes away by itself.
fn asks_something(dialog: &[Control]) -> bool {
    let title_bar = dialog.iter().position(|own| own.control_type == ControlType::TitleBar);
    let count = |controls: &[Control]| controls.iter().filter(|own| own.control_type == ControlType::Button).count();
    let buttons = count(dialog) - title_bar.map_or(0, |position| count(descendants(dialog, position)));
    (buttons > 1 || dialog.iter().any(Control::takes_text))
        && dialog.iter().all(|own| own.control_type != ControlType::ProgressBar)
}

impl Agent {
    fn awaits_an_answer(&self, dialog: Handle, budget: &Budget) -> Option<bool> {
        let list = self.desktop.windows.list().ok()?;
        let view = self.view(&list, list.get(dialog)?).ok()?;
        Some(asks_something(&self.with_ocr(Some(false)).tree(&view, None, tree_options(false), budget).ok()?.controls))
    }

    /// Whether only input could end the refusal, once the app is at rest. A control that is missing or disabled is no
    /// such case, since an app at rest may be waiting for a timer or for its server.
    fn needs_input(&self, error: &Error, budget: &Budget) -> bool {
        match &error.next {
            Some(Advice::CloseMenuWithoutTarget | Advice::OpenItsMenu | Advice::ChooseMenuItem) => true,
            Some(Advice::AnswerDialog { dialog }) => self.awaits_an_answer(*dialog, budget) == Some(true),
            _ => error.code == Code::AmbiguousTarget,
        }
    }

    /// Repeats `attempt` while a selector may yet come to have one usable match.
    pub(crate) fn patiently<T>(
        &self,
        wanted: &ControlRef,
        patience: Patience,
        budget: &Budget,
        mut attempt: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        match wanted {
            ControlRef::Known(_) => attempt(),
            ControlRef::Query { window, .. } => self.patiently_in(*window, patience, budget, attempt),
        }
    }

    pub(crate) fn patiently_in<T>(
        &self,
        window: WindowRef,
        patience: Patience,
        budget: &Budget,
        mut attempt: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        let (mut unchanged, is_in_vain) = (None::<(Scene, Instant)>, Cell::new(false));
        let mut is_at_rest = || -> Option<bool> {
            let list = self.desktop.windows.list().ok()?;
            let app = list.matching(window).next()?;
            let now = self.scene(Some(app)).ok()?;
            unchanged.take_if(|(then, _)| now.looks_unlike(then));
            let (_, since) = unchanged.get_or_insert((now, Instant::now()));
            Some(since.elapsed() >= REST && !app.pid.is_some_and(|pid| self.desktop.processes.is_busy(pid)))
        };
        let mut has_failed = false;
        let look = || {
            // Rest is judged before the attempt, which keeps the app busy itself.
            let rests = has_failed && patience.is_none() && is_at_rest() == Some(true);
            let outcome = attempt();
            has_failed = true;
            is_in_vain.set(rests && outcome.as_ref().is_err_and(|error| self.needs_input(error, budget)));
            outcome
        };
        let is_final =
            |outcome: &Result<T>| is_in_vain.get() || !outcome.as_ref().is_err_and(|error| may_pass(error, window));
        self.poll(Duration::from_millis(patience.unwrap_or(USUAL_PATIENCE_MS)), budget, look, is_final)?
    }
}
