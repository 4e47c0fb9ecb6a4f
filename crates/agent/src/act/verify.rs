//! Reads back whether an action reached its goal. Nothing here sends input.

use super::aim::Aim;
use super::goal::{Evidence, Goal};
use super::perform::Performed;
use crate::Agent;
use crate::look::{WHOLE_VALUE_CHARS, tree_options};
use crate::password_watch::is_all_masks;
use deskglove_model::{Code, Control, ControlType, Error, Result};
use deskglove_platform::{Budget, Relation, TreeOptions, View};
use std::time::Duration;

/// How long a control gets to show its new state once the app has settled.
const READ_BACK_TIMEOUT: Duration = Duration::from_millis(250);
const TYPING_READ_BACK_TIMEOUT: Duration = Duration::from_secs(1);
/// A web page lives in another process, which may be busy long after its browser has settled.
const PAGE_READ_BACK_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Verdict {
    pub verified: Option<bool>,
    pub control: Option<Control>,
    /// The value that was predicted, where the control shows another.
    pub expected: Option<String>,
    pub warning: Option<String>,
}

impl Agent {
    pub(super) fn verify(&self, aim: &Aim, performed: &Performed, budget: &Budget) -> Result<Verdict> {
        let (Some(window), Some(before)) = (aim.window(), aim.witness()) else { return Ok(Verdict::default()) };
        // Pixels tell no state that could be read back.
        if before.is_seen() {
            return Ok(Verdict { control: Some(before.clone()), ..Verdict::default() });
        }
        let goal = aim.plan.goal.as_ref();
        let look = || -> Result<Control> {
            self.check_responding(window, budget)?;
            let view = self.current_view(window)?.ok_or_else(|| Error::new(Code::NoWindow, "its window has closed"))?;
            let now = self.read_result(&view, before, goal, budget)?;
            Ok(Control { value: now.value.or(performed.choice.clone()), ..now })
        };
        // A field that draws its own mask reports the mask as its value, which says nothing about its text.
        let is_masked =
            |now: &Control| self.concealed.is_password(&now.id) && now.value.as_deref().is_some_and(is_all_masks);
        let text_before = performed.text_before.as_ref();
        let judge =
            |now: &Control| goal.filter(|_| !is_masked(now))?.is_reached(&Evidence { before, text_before, now });
        let timeout = match (before.internal.in_page, aim.plan.uses_keyboard()) {
            (true, _) => PAGE_READ_BACK_TIMEOUT,
            (false, true) => TYPING_READ_BACK_TIMEOUT,
            (false, false) => READ_BACK_TIMEOUT,
        };
        Ok(match self.poll(timeout, budget, look, |now| now.as_ref().ok().and_then(judge) != Some(false))? {
            // An app may bring its menu's ticks up to date only as it opens that menu again.
            Ok(now)
                if now.control_type == ControlType::MenuItem
                    && before.on_screen()
                    && !now.on_screen()
                    && judge(&now) == Some(false) =>
            {
                let warning = Some("the item's state cannot be trusted while its menu is closed".into());
                Verdict { control: Some(Control { state: Default::default(), ..now }), warning, ..Verdict::default() }
            }
            Ok(now) => {
                let verified = judge(&now);
                let missed = goal.filter(|_| verified == Some(false) && !self.concealed.hides(&before.id));
                let expected = missed.and_then(|goal| goal.expected(&Evidence { before, text_before, now: &now }));
                Verdict { verified, expected, control: Some(now), warning: None }
            }
            Err(error) => {
                let is_news = goal.is_some() || error.code == Code::TargetNotResponding;
                let warning = is_news.then(|| format!("the control could not be read back: {}", error.reason));
                // The control's old value and state are left out, because they would pass for new ones.
                let control = Control { value: None, state: Default::default(), ..before.clone() };
                Verdict { control: Some(control), warning, ..Verdict::default() }
            }
        })
    }

    /// Reads a control after an action. A document that keeps its text in paragraphs gets those as its value.
    /// These reads avoid `relocate`, which would hide a secret before it could be compared.
    fn read_result(&self, view: &View, before: &Control, goal: Option<&Goal>, budget: &Budget) -> Result<Control> {
        let read = || self.sources.control(view, before.address(), WHOLE_VALUE_CHARS, budget);
        let holds_paragraphs = before.control_type == ControlType::Document && before.value.is_none();
        match goal {
            Some(Goal::Typed { text, replaces: false }) if holds_paragraphs || before.is_paragraph() => {
                let value = self.paragraphs_to_caret(view, text.matches('\n').count(), budget)?;
                // A paragraph may be gone once it has scrolled away.
                let control = if holds_paragraphs { read()? } else { before.clone() };
                Ok(Control { value, ..control })
            }
            Some(Goal::Typed { text, .. } | Goal::Text(text)) if holds_paragraphs || before.is_paragraph() => {
                // Typed over everything, the text ends at the caret, and has as many paragraphs as it has lines.
                let value = match self.paragraphs_to_caret(view, text.matches('\n').count() + 1, budget)? {
                    Some(value) => Some(value),
                    None => self.listed_paragraphs(view, before, budget)?,
                };
                Ok(Control { value, ..before.clone() })
            }
            // A cell's text is its name.
            Some(Goal::Text(_)) if before.is_row() => {
                read().map(|cell| Control { value: cell.value.clone().or(Some(cell.name.clone())), ..cell })
            }
            _ => read(),
        }
    }

    /// Returns the paragraph that has the caret, together with enough of those before it to hold `line_ends` line ends.
    /// A word processor lists only the paragraphs that are on screen, but each knows the one before it.
    fn paragraphs_to_caret(&self, view: &View, line_ends: usize, budget: &Budget) -> Result<Option<String>> {
        let focused = self.sources.focused(view, WHOLE_VALUE_CHARS, budget)?;
        let Some(mut paragraph) = focused.filter(Control::is_paragraph) else { return Ok(None) };
        let mut text = paragraph.value.clone().unwrap_or_default();
        while text.matches('\n').count() < line_ends {
            let Some(previous) = self.related(view, &paragraph, Relation::Previous, budget)?.pop() else { break };
            text = format!("{}\n{text}", previous.value.as_deref().unwrap_or_default());
            paragraph = previous;
        }
        Ok(Some(text))
    }

    fn listed_paragraphs(&self, view: &View, document: &Control, budget: &Budget) -> Result<Option<String>> {
        let options = TreeOptions { value_chars: WHOLE_VALUE_CHARS, ..tree_options(true) };
        let tree = self.sources.subtree(view, document.address(), options, budget)?;
        let paragraphs: Vec<_> = tree.controls.into_iter().filter_map(|part| part.value).collect();
        Ok((tree.incomplete.is_none() && !paragraphs.is_empty()).then(|| paragraphs.join("\n")))
    }
}
