//! What the pixels must show after typing for that typing to count as verified.

use crate::sight::Page;
use deskglove_model::Rect;
use deskglove_model::ocr::{Likeness, Phrase, newly_shown, occurrences};
use deskglove_model::text::as_it_looks;

/// Typing whose only witness is the pixels.
pub struct Sighting {
    pub text: String,
    pub replaces: bool,
}

/// The lines of a page, or those of one area of it.
pub fn within(page: &Page, area: Option<Rect>) -> Vec<Vec<Phrase>> {
    let mut lines = page.lines();
    lines
        .iter_mut()
        .for_each(|line| line.retain(|phrase| area.is_none_or(|area| area.contains(phrase.rect().center()))));
    lines.retain(|line| !line.is_empty());
    lines
}

/// A space shows only as a gap, so one at an end of `text` needs another word beyond it. `place` is where `text` shows.
fn shows_outer_spaces(lines: &[Vec<Phrase>], text: &str, place: Rect) -> bool {
    let words = lines.iter().flatten().flat_map(|phrase| &phrase.0).map(|word| word.rect);
    let (own, others): (Vec<_>, Vec<_>) =
        words.filter(|word| word.shared_rows(&place) > 0).partition(|word| word.intersect(&place).is_some());
    let is_parted_before =
        own.iter().all(|word| word.left >= place.left) && others.iter().any(|word| word.right <= place.left);
    let is_parted_behind =
        own.iter().all(|word| word.right <= place.right) && others.iter().any(|word| word.left >= place.right);
    (!text.starts_with(' ') || is_parted_before) && (!text.ends_with(' ') || is_parted_behind)
}

impl Sighting {
    /// Returns where the text shows, if all of it does. `field` is the area that it was typed into, if that is known.
    pub fn place(&self, before: &Page, now: &Page, field: Option<Rect>) -> Option<Rect> {
        let (old, new) = (within(before, field), within(now, field));
        if self.replaces {
            let length = |text: &str| as_it_looks(text).chars().filter(|c| *c != ' ').count();
            let shown: usize = new.iter().flatten().map(|phrase| length(&phrase.text())).sum();
            let typed = self.text.trim_end_matches(['\n', '\t']);
            let whole = occurrences(&new, typed).into_iter().find(|at| at.likeness == Likeness::Sure)?;
            // A caret alone may be read as a letter.
            return Some(whole.rect)
                .filter(|rect| shown == length(typed) && rect.width() > 3 && shows_outer_spaces(&new, typed, *rect));
        }
        let parts: Vec<_> = self.text.split(['\n', '\r', '\t']).filter(|part| !part.trim().is_empty()).collect();
        let place_of = |part: &&str| {
            let places = newly_shown(&old, &new, part, parts.iter().filter(|other| other == &part).count());
            places.into_iter().find(|rect| now.differs_in(before, *rect) && shows_outer_spaces(&new, part, *rect))
        };
        parts.iter().map(place_of).reduce(|all, next| Some(all?.union(&next?)))?
    }
}
