//! One picture for the recognition model, and how its characters become words.

use crate::cursors;
use crate::networks::Glyph;
use crate::strip::{Ink, Strip};
use crate::words;
use deskglove_model::Rect;
use deskglove_model::image::Bitmap;
use deskglove_model::ocr::Word;
use std::ops::Range;

/// What is not read with confidence at first is read once more, from a picture that is made in another way.
#[derive(Clone, Copy, PartialEq)]
pub enum Attempt {
    First,
    Second,
}

pub struct Job {
    /// The part of the image that the strip shows.
    pub area: Rect,
    pub strip: Strip,
    pub key: u64,
    /// The columns of the strip that hold the image's text. This is `None` where the background is not flat.
    own: Option<Range<i32>>,
}

/// Guesses the height of a capital in the font of the text in `rect`, and the row below its baseline.
fn metrics(rect: Rect, text_height: i32) -> (i32, i32) {
    let (height, width) = (rect.height(), rect.width());
    let is_bracket = height * 10 > text_height * 11 && width * 10 < height * 6;
    let is_dash = height * 10 <= text_height * 6 && width > height + 3;
    match () {
        () if is_bracket => (height * 5 / 6, rect.bottom - height / 7),
        () if is_dash => (text_height, rect.center().y + text_height * 2 / 5),
        () => (height.max(text_height), rect.bottom),
    }
}

impl Job {
    pub fn as_it_is(image: &Bitmap, area: Rect) -> Self {
        let strip = Strip::as_it_is(image, area);
        Self { area, key: strip.key(), strip, own: None }
    }

    /// `rect` spans the columns of `blobs`, and the rows of their whole line.
    pub fn of_ink(image: &Bitmap, blobs: &[Ink], rect: Rect, text_height: i32, attempt: Attempt) -> Self {
        let (capital, baseline) = metrics(rect, text_height);
        let tall = rect.union(&Rect { top: baseline - capital, bottom: baseline, ..rect });
        let margin = (tall.height() + 2) / 5;
        // By itself, a sign or a small letter has no size, so that x passes for X. A capital on each side shows the size.
        let is_low = rect.height() * 10 < text_height * 9;
        let is_thin = (rect.width() - 2) * 2 < rect.height();
        let is_alone = rect.width() * 2 <= rect.height().max(text_height) * 3;
        let suits_capitals = is_thin
            || (is_low && rect.width() < 5 * text_height && !(is_alone && rect.height() * 10 >= text_height * 8));
        let has_capitals = suits_capitals != (is_alone && attempt == Attempt::Second);

        let width = capital * 7 / 10;
        let area = tall.inflate(2 * margin + if has_capitals { width + capital * 6 / 10 } else { 0 }, margin);
        let mut strip = Strip { keeps_its_width: attempt == Attempt::Second, ..Strip::of_ink(image, blobs, area) };
        cursors::take_out(&mut strip, text_height);
        let places = [2 * margin, area.width() - 2 * margin - width];
        for left in places.into_iter().filter(|_| has_capitals) {
            strip.draw_h(Rect::at(left, baseline - capital - area.top, width, capital));
        }
        let own = if has_capitals { places[0] + width + 1..places[1] - 1 } else { 0..i32::MAX };
        Self { area, key: strip.key(), strip, own: Some(own) }
    }

    /// Their rectangles count from the strip's corner, so that they hold wherever the same picture shows.
    pub fn words(&self, glyphs: &[Glyph]) -> Vec<Word> {
        match self.own.clone() {
            Some(own) => words::by_ink(glyphs, &self.strip, own),
            None => words::by_glyphs(glyphs, &self.strip),
        }
    }
}
