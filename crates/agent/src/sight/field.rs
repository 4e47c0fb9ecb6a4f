//! Finds the text field that belongs to a label, by its shape: a flat, wide box whose text is not centred.
//!
//! A click into a field does nothing but give it the keyboard. So any box that may be something else is turned down.

use super::page::Layer;
use deskglove_model::image::{Bitmap, Pixel, contrast};
use deskglove_model::ocr::Phrase;
use deskglove_model::{Point, Rect};
use std::ops::RangeInclusive;

/// The inside of a field varies by no more than this.
const FLAT: u8 = 3;
const INK: u8 = 40;
const CARET_WIDTH: i32 = 2;
/// A field starts at most this many times its label's height away.
const REACH: i32 = 40;
/// Disabled fields, closed lists, buttons and the troughs of sliders have such a grey.
const GREY: RangeInclusive<u8> = 0x60..=0xdf;

pub struct Field {
    pub rect: Rect,
    /// An empty part, at which it can be clicked.
    pub face: Rect,
}

struct Finder<'a> {
    image: &'a Bitmap,
    /// The height of a line of text.
    line: i32,
}

impl Finder<'_> {
    /// How far `colour` goes on from `from` in steps of `(x, y)`, also past a caret.
    fn extent(&self, from: Point, (x, y): (i32, i32), colour: Pixel) -> i32 {
        let has_it = |steps: i32| {
            let pixel = self.image.pixel(Point { x: from.x + x * steps, y: from.y + y * steps });
            pixel.is_some_and(|pixel| contrast(pixel, colour) <= FLAT)
        };
        let mut reached = 0;
        while let Some(next) = (reached + 1..=reached + 1 + x.abs() * CARET_WIDTH).find(|steps| has_it(*steps)) {
            reached = next;
        }
        reached
    }

    /// The flat box whose left edge is at `seed`, with its colour.
    fn box_at(&self, seed: Point) -> Option<(Rect, Pixel)> {
        let colour = self.image.pixel(seed)?;
        if contrast(self.image.pixel(Point { x: seed.x - 1, ..seed })?, colour) <= FLAT {
            return None;
        }
        let (top, last) = (seed.y - self.extent(seed, (0, -1), colour), seed.y + self.extent(seed, (0, 1), colour));
        // The side of a rounded box is shorter than the box, so its rows may be those of the text. Its top has none.
        let inner = Point { x: seed.x + self.line / 2, y: top };
        let is_inside = self.image.pixel(inner).is_some_and(|pixel| contrast(pixel, colour) <= FLAT);
        let rounding = if is_inside { self.extent(inner, (0, -1), colour) } else { 0 };
        let rows = [Point { y: top - rounding, ..inner }, Point { y: last + rounding, ..inner }];
        let right = inner.x + 1 + rows.iter().map(|row| self.extent(*row, (1, 0), colour)).max()?;
        let is_open = rows.iter().any(|row| self.extent(*row, (-1, 0), colour) > self.line + 2 * CARET_WIDTH);
        let rect = Rect { left: seed.x, top: top - rounding, right, bottom: last + rounding + 1 };
        // A border has the same extents as what it encloses.
        let own = || self.image.rows_in(rect).flatten().filter(|pixel| contrast(**pixel, colour) <= FLAT).count();
        let is_box = !is_open && rect.height() > self.line && rect.width() >= self.line;
        (is_box && own() as i64 * 2 > rect.area()).then_some((rect, colour))
    }

    fn first_box(&self, columns: std::ops::Range<i32>, y: i32) -> Option<(Rect, Pixel)> {
        columns.into_iter().find_map(|x| self.box_at(Point { x, y }))
    }

    fn as_field(&self, (rect, colour): (Rect, Pixel)) -> Option<Field> {
        let (inside, is_tall) = (rect.inflate(0, -rect.height().min(3 * self.line) / 5), rect.height() > 4 * self.line);
        let has_ink = |x: &i32| {
            let mut column = self.image.rows_in(Rect { left: *x, right: x + 1, ..inside }).flatten();
            column.any(|pixel| contrast(*pixel, colour) > INK)
        };
        let ink: Vec<_> = (rect.left..rect.right).filter(has_ink).collect();
        let brightness = colour[..3].iter().max()?;
        if GREY.contains(brightness) || (!is_tall && rect.width() < 2 * rect.height()) {
            return None;
        }
        let (Some(&first), Some(&last), true) = (ink.first(), ink.last(), ink.len() as i32 > CARET_WIDTH) else {
            return Some(Field { rect, face: inside });
        };
        let (before, after) = (first - rect.left, rect.right - 1 - last);
        let is_button = before > self.line * 3 / 4 && (before - after).abs() <= self.line;
        let has_an_arrow = after < 2 * self.line && ink.windows(2).any(|pair| pair[1] - pair[0] > self.line);
        let is_only_an_arrow = after < 2 * self.line && before > after && last - first < self.line;
        let face = match after.max(before) > self.line {
            true if after >= before => Rect { left: last + 1, ..inside },
            true => Rect { right: first, ..inside },
            false => inside,
        };
        // A tall box with text in it may be a list, in which a click selects.
        (!is_tall && !is_button && !has_an_arrow && !is_only_an_arrow).then_some(Field { rect, face })
    }
}

/// Returns the field that `phrase` lies in, or else the one to its right, or else the one below it.
pub fn of(layer: &Layer, phrase: &Phrase) -> Option<Field> {
    let text = phrase.rect();
    let (line, y) = (text.height().max(10), text.center().y);
    let finder = Finder { image: &layer.image, line };
    let others = || layer.lines.iter().flatten().filter(|other| *other != phrase).map(Phrase::rect);

    let mut around = (text.left - 3 * line..text.left).rev().filter_map(|x| finder.box_at(Point { x, y }));
    let holder = around.find(|(rect, _)| rect.contains(text.center()) && rect.height() <= 4 * line);
    if let Some(holder) = holder.filter(|(rect, _)| !others().any(|other| rect.contains(other.center()))) {
        return finder.as_field(holder);
    }
    let beside = others().filter(|other| other.shared_rows(&text) > 0 && other.left > text.left);
    let end = beside.map(|other| other.left).min().unwrap_or(i32::MAX).min(text.right + REACH * line);
    let is_below = |(rect, _): &(Rect, Pixel)| (text.bottom..text.bottom + line * 3 / 2).contains(&rect.top);
    let below = || finder.first_box(text.left - line..text.left + line, text.bottom + line * 7 / 4).filter(is_below);
    let is_beside = |(rect, _): &(Rect, Pixel)| rect.top >= text.top - 2 * line || (rect.center().y - y).abs() < line;
    finder.as_field(finder.first_box(text.right + 1..end, y).filter(is_beside).or_else(below)?)
}
