//! Reads back whether an action reached its goal. Nothing here sends input.

use super::aim::Aim;
use crate::Agent;
use crate::look::WHOLE_VALUE_CHARS;
use deskglove_model::control::ExpandCollapse;
use deskglove_model::text::with_unix_line_ends;
use deskglove_model::{Code, Control, ControlAction, Error, Result};
use deskglove_platform::Budget;
use std::time::Duration;

/// How long a control gets to show its new state once the app has settled.
const READ_BACK_TIMEOUT: Duration = Duration::from_millis(250);
const TYPING_READ_BACK_TIMEOUT: Duration = Duration::from_secs(1);
/// A web page lives in another process, which may be busy long after its browser has settled.
const PAGE_READ_BACK_TIMEOUT: Duration = Duration::from_secs(3);

/// What a control must show after an action for that action to count as verified.
pub enum Goal {
    Text(String),
    /// An item of a combo box, which may be named in any letter case.
    Choice(String),
    Number(f64),
    Typed {
        text: String,
        replaces: bool,
    },
    State(ControlAction),
}

pub struct Verdict {
    pub verified: Option<bool>,
    pub control: Option<Control>,
    pub warning: Option<String>,
}

impl Goal {
    /// Returns `None` where the control does not show whether the goal was reached.
    fn is_reached(&self, before: &Control, now: &Control) -> Option<bool> {
        let value = || now.value.as_deref().filter(|_| !now.value_truncated).map(with_unix_line_ends);
        match self {
            Self::Text(text) => Some(value()? == with_unix_line_ends(text)),
            Self::Choice(text) => Some(value()?.to_lowercase() == text.trim().to_lowercase()),
            Self::Number(number) => {
                Some((value()?.trim().replace(',', ".").parse::<f64>().ok()? - number).abs() <= 1e-6)
            }
            Self::Typed { text, replaces } => {
                let (value, text) = (value()?, with_unix_line_ends(text));
                // In a one-line field, Enter and Tab are commands, so any text after them went to another control.
                let expected = if now.internal.multiline { &text } else { text.trim_end_matches(['\n', '\t']) };
                let reached =
                    if *replaces { value == expected } else { now.value != before.value && value.contains(expected) };
                // A read-only display, such as a calculator's, shows what the app made of the keys and not the keys
                // themselves.
                let is_a_display = now.state.read_only == Some(true) && now.value != before.value;
                let had_commands =
                    is_a_display || text.contains('\t') || (!now.internal.multiline && text.contains('\n'));
                // Without the earlier value, text that was already there would pass for the typed text.
                let proves_nothing = !*replaces && (expected.is_empty() || before.value.is_none());
                if reached { !proves_nothing } else { !had_commands }.then_some(reached)
            }
            Self::State(action) => state_is_reached(*action, before, now),
        }
    }
}

fn state_is_reached(action: ControlAction, before: &Control, now: &Control) -> Option<bool> {
    let (before, state) = (&before.state, &now.state);
    match action {
        ControlAction::Toggle => Some(state.toggle? != before.toggle?),
        ControlAction::Expand => Some(state.expand_collapse? == ExpandCollapse::Expanded),
        ControlAction::Collapse => Some(state.expand_collapse? == ExpandCollapse::Collapsed),
        ControlAction::Select => state.selected,
        ControlAction::ScrollIntoView => Some(now.on_screen()),
        ControlAction::ScrollUp => Some(state.vertical_scroll_percent? < before.vertical_scroll_percent?),
        ControlAction::ScrollDown => Some(state.vertical_scroll_percent? > before.vertical_scroll_percent?),
        ControlAction::ScrollLeft => Some(state.horizontal_scroll_percent? < before.horizontal_scroll_percent?),
        ControlAction::ScrollRight => Some(state.horizontal_scroll_percent? > before.horizontal_scroll_percent?),
        ControlAction::Invoke | ControlAction::SetValue => None,
    }
}

impl Agent {
    pub(super) fn verify(&self, aim: &Aim, budget: &Budget) -> Result<Verdict> {
        let (Some(window), Some(before)) = (aim.window(), &aim.control) else {
            return Ok(Verdict { verified: None, control: None, warning: None });
        };
        let look = || {
            self.check_responding(window, budget)?;
            let view = self.current_view(window)?.ok_or_else(|| Error::new(Code::NoWindow, "its window has closed"))?;
            // This read avoids `relocate`, which would hide a secret before it could be compared.
            self.sources.control(&view, before.address(), WHOLE_VALUE_CHARS, budget)
        };
        let goal = aim.plan.goal.as_ref();
        // A field that draws its own mask reports the mask as its value, which says nothing about its text.
        let is_masked = |now: &Control| {
            self.concealed.is_password(&now.id) && now.value.as_deref().is_some_and(crate::password_watch::is_all_masks)
        };
        let judge = |now: &Control| goal.filter(|_| !is_masked(now))?.is_reached(before, now);
        let timeout = match (before.internal.in_page, aim.plan.uses_keyboard()) {
            (true, _) => PAGE_READ_BACK_TIMEOUT,
            (false, true) => TYPING_READ_BACK_TIMEOUT,
            (false, false) => READ_BACK_TIMEOUT,
        };
        Ok(match self.poll(timeout, budget, look, |now| now.as_ref().ok().and_then(judge) != Some(false))? {
            Ok(now) => Verdict { verified: judge(&now), control: Some(now), warning: None },
            Err(error) => {
                let is_news = goal.is_some() || error.code == Code::TargetNotResponding;
                let warning = is_news.then(|| format!("the control could not be read back: {}", error.reason));
                // The control's old value and state are left out, because they would pass for new ones.
                let control = Control { value: None, state: Default::default(), ..before.clone() };
                Verdict { verified: None, control: Some(control), warning }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(text: &str, before: &str, now: &str) -> Option<bool> {
        let field = |value: &str| Control { value: Some(value.into()), ..Control::default() };
        Goal::Typed { text: text.into(), replaces: false }.is_reached(&field(before), &field(now))
    }

    #[test]
    fn text_that_was_already_there_proves_nothing() {
        assert_eq!(typed("ab", "ab", "ab"), Some(false));
        assert_eq!(typed("ab", "ab", "abab"), Some(true));
    }

    #[test]
    fn a_field_that_enter_emptied_is_unknown_not_failed() {
        assert_eq!(typed("hi\n", "", "hi"), Some(true));
        assert_eq!(typed("hi\n", "", ""), None);
        assert_eq!(typed("hi", "", ""), Some(false));
        assert_eq!(typed("\n", "hi", ""), None);
    }
}
