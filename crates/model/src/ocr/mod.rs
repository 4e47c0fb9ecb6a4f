//! Text that was recognised in pixels, and what may be concluded from it.

mod layout;
mod matching;

pub use layout::{in_reading_order, page_text};
pub use matching::{Likeness, Occurrence, lookalike, newly_shown, occurrences};

use crate::Rect;
use serde::{Deserialize, Serialize};

/// A word with a character of lower confidence is doubtful, and never a target.
const SURE: f32 = 0.6;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Word {
    pub text: String,
    /// For each character of `text`, the runner-up if that is plausible too, and otherwise the same character.
    pub alternatives: String,
    /// The bounds of its ink.
    pub rect: Rect,
    /// The confidence of its least certain character, from 0 to 1.
    pub confidence: f32,
}

impl Word {
    pub fn is_sure(&self) -> bool {
        self.confidence >= SURE
    }
}

/// Words that stand together on one line, such as a label. A wide gap or a border ends a phrase.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Phrase(pub Vec<Word>);

impl Phrase {
    pub fn text(&self) -> String {
        self.0.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ")
    }

    pub fn rect(&self) -> Rect {
        self.0.iter().map(|word| word.rect).reduce(|all, next| all.union(&next)).unwrap_or_default()
    }
}

/// All that was recognised in one image.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub phrases: Vec<Phrase>,
    /// The reason why a part of the image was not read.
    pub incomplete: Option<String>,
}

impl Reading {
    pub fn translate(mut self, x: i32, y: i32) -> Self {
        let words = self.phrases.iter_mut().flat_map(|phrase| &mut phrase.0);
        words.for_each(|word| word.rect = word.rect.translate(x, y));
        self
    }
}

/// Makes a phrase in a font of 8 by 12 pixels, of which every character is sure.
#[doc(hidden)]
pub fn sample_phrase(x: i32, y: i32, text: &str) -> Phrase {
    let mut left = x;
    let word = |text: &str| {
        let rect = Rect::at(left, y, 8 * text.chars().count() as i32, 12);
        left = rect.right + 8;
        Word { text: text.into(), alternatives: text.into(), rect, confidence: 1.0 }
    };
    Phrase(text.split(' ').map(word).collect())
}
