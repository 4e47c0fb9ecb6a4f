//! Works out what a password control holds from the keys that it got, since its text cannot be read.

use deskglove_model::keys::{Chord, Key, Modifier};
use deskglove_model::protocol::Secret;
use std::collections::VecDeque;

const MAX_CONTROLS: usize = 16;
const MAX_GUESSES: usize = 4;

#[derive(Clone, Copy)]
pub enum Edit<'a> {
    Insert(&'a str),
    /// Left, Right, Home or End, and whether Shift is held to select.
    Move(Key, bool),
    Backspace,
    Delete,
    SelectAll,
}

impl Edit<'_> {
    /// The edit that a key makes, for keys that type no character. A password has no words, so with Ctrl the caret
    /// jumps to its start or end.
    pub fn of(Chord { modifiers, key }: &Chord) -> Option<Self> {
        let [ctrl, shift] = [Modifier::Ctrl, Modifier::Shift].map(|modifier| modifiers.contains(&modifier));
        match (*key, ctrl) {
            _ if modifiers.len() > usize::from(ctrl) + usize::from(shift) => None,
            (Key::Left, true) => Some(Self::Move(Key::Home, shift)),
            (Key::Right, true) => Some(Self::Move(Key::End, shift)),
            (Key::Left | Key::Right | Key::Home | Key::End, _) => Some(Self::Move(*key, shift)),
            (Key::Backspace, false) => Some(Self::Backspace),
            (Key::Delete, false) => Some(Self::Delete),
            (Key::Char('a'), true) => Some(Self::SelectAll),
            _ => None,
        }
    }
}

/// One text that the control may hold, with its caret.
#[derive(Clone, Default)]
struct Guess {
    text: Vec<char>,
    caret: usize,
    /// The other end of the selection.
    anchor: usize,
}

impl Guess {
    fn apply(&mut self, edit: Edit) {
        let (start, end) = (self.caret.min(self.anchor), self.caret.max(self.anchor));
        let (before, after) = (self.caret.saturating_sub(1), (self.caret + 1).min(self.text.len()));
        let (replaced, new) = match edit {
            Edit::Insert(new) => (start..end, new),
            Edit::Backspace | Edit::Delete if start < end => (start..end, ""),
            Edit::Backspace => (before..end, ""),
            Edit::Delete => (start..after, ""),
            Edit::SelectAll => return (self.anchor, self.caret) = (0, self.text.len()),
            Edit::Move(key, selects) => {
                let leaves_selection = start < end && !selects;
                self.caret = match key {
                    Key::Left if leaves_selection => start,
                    Key::Right if leaves_selection => end,
                    Key::Left => before,
                    Key::Right => after,
                    Key::Home => 0,
                    _ => self.text.len(),
                };
                return self.anchor = if selects { self.anchor } else { self.caret };
            }
        };
        let new: Vec<_> = new.chars().take(Secret::MAX_CHARS - (self.text.len() - replaced.len())).collect();
        self.caret = replaced.start + new.len();
        self.anchor = self.caret;
        self.text.splice(replaced, new);
    }
}

#[derive(Default)]
pub struct Entries {
    /// The guesses for each control id, with the most recently edited control first. A wrong guess does no harm, since
    /// no app will ever show that text.
    controls: VecDeque<(String, Vec<Guess>)>,
    /// Whether the first control has had no other input since its last edit, so that its caret is still known.
    is_unbroken: bool,
}

impl Entries {
    pub fn is_empty(&self) -> bool {
        self.controls.is_empty()
    }

    pub fn is_at(&self, control: &str) -> bool {
        self.is_unbroken && self.controls.front().is_some_and(|(own, _)| own == control)
    }

    fn texts(&self) -> Vec<String> {
        self.controls
            .front()
            .into_iter()
            .flat_map(|(_, guesses)| guesses)
            .map(|guess| guess.text.iter().collect())
            .collect()
    }

    /// Applies the edit to each guess, and returns every text that the control may now hold.
    pub fn edit(&mut self, control: &str, edit: Edit) -> Vec<String> {
        if !self.is_at(control) {
            let position = self.controls.iter().position(|(own, _)| own == control);
            let earlier =
                position.and_then(|position| self.controls.remove(position)).into_iter().flat_map(|(_, old)| old);
            // Since its last edit the control may have been emptied, or the keyboard may have come back to it with the
            // caret at the end. Both become guesses.
            let at_its_end = |Guess { text, .. }| Guess { caret: text.len(), anchor: text.len(), text };
            let guesses =
                std::iter::once(Guess::default()).chain(earlier.filter(|old| !old.text.is_empty()).map(at_its_end));
            self.controls.truncate(MAX_CONTROLS - 1);
            self.controls.push_front((control.into(), guesses.take(MAX_GUESSES).collect()));
            self.is_unbroken = true;
        }
        self.controls.front_mut().into_iter().flat_map(|(_, guesses)| guesses).for_each(|guess| guess.apply(edit));
        self.texts()
    }

    /// Ends the run of edits, and returns every text that the edited control may hold.
    pub fn interrupt(&mut self) -> Vec<String> {
        if std::mem::take(&mut self.is_unbroken) { self.texts() } else { Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(steps: &[&str]) -> Vec<String> {
        let (mut entries, mut texts) = (Entries::default(), Vec::new());
        for step in steps {
            let key = Chord::parse(step).ok().as_ref().and_then(Edit::of);
            texts = if *step == "click" {
                entries.interrupt()
            } else {
                entries.edit("a", key.unwrap_or(Edit::Insert(step)))
            };
        }
        texts
    }

    #[test]
    fn edits_are_followed_as_a_text_field_makes_them() {
        assert_eq!(after(&["corect", "left", "left", "left", "r"]), ["correct"]);
        assert_eq!(after(&["blue-1", "shift+left", "2", "home", "delete", "backspace"]), ["lue-2"]);
        assert_eq!(after(&["old", "ctrl+a", "new", "ctrl+shift+left", "right", "right", "er", "delete"]), ["newer"]);
        assert_eq!(after(&["stap", "home", "click", "le"]), ["le", "staple"]);
    }
}
