//! Names an input method as the possible cause when keys did not provably do what was asked.

use crate::Agent;
use deskglove_model::keys::Key;
use deskglove_model::protocol::act::{Acted, Action};

impl Agent {
    /// Adds a warning to the result of an action that used the keyboard, if an input method may have taken its characters.
    pub(crate) fn warn_of_input_method(&self, action: &Action, acted: &mut Acted) {
        let has_characters = match action {
            Action::Type { .. } | Action::SetValue { .. } => true,
            Action::Keys { chords, .. } => {
                chords.iter().any(|it| matches!(it.key, Key::Char(_)) && it.modifiers.is_empty())
            }
            _ => false,
        };
        if has_characters
            && acted.verified != Some(true)
            && let Some(method) = self.desktop.input.input_method()
        {
            let earlier = acted.warning.take().map(|earlier| earlier + "; ").unwrap_or_default();
            acted.warning =
                Some(format!("{earlier}an input method is active, {method}, and may have changed the keys"));
        }
    }
}
