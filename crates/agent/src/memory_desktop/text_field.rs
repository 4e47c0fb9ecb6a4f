//! The text of an edit control, with its caret and selection.

use deskglove_model::keys::{Chord, Key, Modifier};
use std::ops::Range;

#[derive(Debug, Default)]
pub struct TextField {
    characters: Vec<char>,
    caret: usize,
    /// The selection runs from here to the caret.
    anchor: usize,
    pub password: bool,
    pub multiline: bool,
    pub read_only: bool,
    /// The field drops whatever would make its text longer than this.
    pub max_chars: Option<usize>,
    /// The field completes any start of this text, and selects the rest.
    pub completion: Option<&'static str>,
    /// The field's accessibility tells nothing of its caret.
    pub hides_caret: bool,
    /// The text that the field had when it was last left, which is what its app goes by.
    pub applied: Option<String>,
}

impl TextField {
    pub fn text(&self) -> String {
        String::from_iter(&self.characters)
    }

    pub fn selected_text(&self) -> String {
        String::from_iter(&self.characters[self.selection()])
    }

    pub fn set_text(&mut self, text: &str) {
        self.replace(0..self.characters.len(), text);
    }

    pub fn place_caret(&mut self, position: usize) {
        self.caret = position.min(self.characters.len());
        self.anchor = self.caret;
    }

    pub fn select(&mut self, range: Range<usize>) {
        (self.anchor, self.caret) = (range.start, range.end);
    }

    fn complete(&mut self) {
        let typed = self.text();
        if let Some(whole) = self.completion.filter(|whole| whole.starts_with(&typed)) {
            self.set_text(whole);
            self.anchor = typed.chars().count();
        }
    }

    /// Applies an editing key. Any other key changes nothing.
    pub fn press(&mut self, chord: &Chord) {
        let (selection, end) = (self.selection(), self.characters.len());
        let (before, after) = (self.caret.saturating_sub(1), end.min(self.caret + 1));
        let extends = chord.modifiers.contains(&Modifier::Shift);
        match (chord.key, chord.character()) {
            (Key::Char('a'), _) if chord.modifiers == [Modifier::Ctrl] => (self.anchor, self.caret) = (0, end),
            (Key::Home, _) => self.move_caret(0, extends),
            (Key::End, _) => self.move_caret(end, extends),
            (Key::Left, _) => self.move_caret(before, extends),
            (Key::Right, _) => self.move_caret(after, extends),
            _ if self.read_only => {}
            (Key::Backspace | Key::Delete, _) if !selection.is_empty() => self.replace(selection, ""),
            (Key::Backspace, _) => self.replace(before..self.caret, ""),
            (Key::Delete, _) => self.replace(self.caret..after, ""),
            (Key::Enter, _) if self.multiline => self.replace(selection, "\n"),
            (_, Some(character)) => {
                self.replace(selection, &character.to_string());
                self.complete();
            }
            (_, None) => {}
        }
    }

    pub fn selection(&self) -> Range<usize> {
        self.caret.min(self.anchor)..self.caret.max(self.anchor)
    }

    fn move_caret(&mut self, position: usize, extends_selection: bool) {
        if extends_selection { self.caret = position } else { self.place_caret(position) }
    }

    fn replace(&mut self, range: Range<usize>, text: &str) {
        let kept = self.characters.len() - range.len();
        let room = self.max_chars.map_or(usize::MAX, |max_chars| max_chars.saturating_sub(kept));
        let inserted: Vec<_> = text.chars().take(room).collect();
        let caret = range.start + inserted.len();
        self.characters.splice(range, inserted);
        self.place_caret(caret);
    }
}
