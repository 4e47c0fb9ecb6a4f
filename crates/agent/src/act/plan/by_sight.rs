//! Plans for typing where only the pixels can tell the result.

use super::{Plan, Step, typing};
use crate::act::sighting::Sighting;
use deskglove_model::keys::{Chord, Key};
use deskglove_model::protocol::act::Action;
use deskglove_model::{Error, Result};

const UNCOMMITTED: &str =
    "the field keeps the keyboard: an app that waits for Enter, or for it to be left, has not applied the value";

impl Plan {
    /// Has the pixels read back what a plan for `action` types. A secret is not looked for, since it should not show.
    pub fn watched_by_sight(mut self, action: &Action) -> Self {
        let typing = self.steps.iter().rposition(|step| matches!(step, Step::Text(_)));
        if let (Action::Type { text, clear, secret: false }, Some(position)) = (action, typing)
            && !text.trim().is_empty()
        {
            self.steps.insert(position, Step::NotePixels);
            self.sighting = Some(Sighting { text: text.clone(), replaces: *clear });
        }
        self
    }

    /// Plans keys for a field that was found by its shape.
    pub(super) fn for_seen_field(action: &Action) -> Result<Self> {
        let mut plan = match action {
            Action::SetValue { value, .. } if value.contains(['\t', '\n', '\r']) => {
                return Err(Error::invalid(
                    "value",
                    "holds a tab or line end, which cannot be typed into this control",
                ));
            }
            Action::SetValue { value, secret } => {
                let plan = Self::for_seen_field(&Action::Type { text: value.clone(), clear: true, secret: *secret })?;
                return Ok(Self { caveat: Some(UNCOMMITTED), ..plan });
            }
            Action::Type { text, clear, secret } => typing::plan(text.clone(), *clear, *secret, None)?,
            _ => Self::for_input(action, None)?,
        };
        // The click may have left the caret anywhere in the text.
        let keeps_text = !matches!(action, Action::Type { clear: true, .. });
        let to_end = keeps_text.then(|| Step::Keys(vec![Chord::ctrl(Key::End)]));
        plan.steps.splice(0..0, [Step::ClickToFocus].into_iter().chain(to_end));
        Ok(Self { caveat: None, ..plan.watched_by_sight(action) })
    }
}
