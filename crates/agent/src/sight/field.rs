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
/// A box that its text fills is a button, unless it is this many lines wide. Then it is a field that overflows.
const LONGEST_BUTTON: i32 = 14;
const THICKEST_BORDER: usize = 7;
/// A field that is this many lines to the right of a label has no more claim to it than one just below.
const FAR: i32 = 6;
/// A field starts at most this many times its label's height away.
const REACH: i32 = 40;
/// Disabled fields, closed lists, buttons and the troughs of sliders have such a grey.
const GREY: RangeInclusive<u8> = 0x60..=0xdf;

pub struct Field {
    pub rect: Rect,
    /// An empty part, at which it can be clicked.
    pub face: Rect,
}

fn brightness([blue, green, red, _]: Pixel) -> u8 {
    blue.max(green).max(red)
}

#[derive(Clone, Copy)]
struct Finder<'a> {
    image: &'a Bitmap,
    /// The height of a line of text.
    line: i32,
    /// The colour behind the label, or around the field that holds the text.
    backdrop: Pixel,
}

impl Finder<'_> {
    /// The pixels that follow `from` in steps of `(x, y)`.
    fn ray(&self, from: Point, (x, y): (i32, i32)) -> impl Iterator<Item = Pixel> + Clone {
        (1..).map_while(move |steps| self.image.pixel(Point { x: from.x + x * steps, y: from.y + y * steps }))
    }

    /// How far `colour` goes on from `from`.
    fn extent(&self, from: Point, step: (i32, i32), colour: Pixel) -> i32 {
        self.ray(from, step).take_while(|pixel| contrast(*pixel, colour) <= FLAT).count() as i32
    }

    /// Whether the box has the edges of a field. A button is raised, and a row of a list borders directly on other rows.
    fn has_plain_edges(&self, rect: Rect, colour: Pixel) -> bool {
        let x = rect.right - 1 - self.line.min(rect.width() / 2);
        let beyond = [(rect.top, -1), (rect.bottom - 1, 1)].map(|(y, step)| self.ray(Point { x, y }, (0, step)));
        let [above, below] =
            beyond.clone().map(|mut ray| ray.next().filter(|edge| *edge != self.backdrop).map(brightness));
        let is_raised = above.zip(below).is_some_and(|(above, below)| {
            above > brightness(colour).saturating_add(FLAT) && below.saturating_add(INK) < brightness(colour)
        });
        let meets_a_row = |ray| {
            // The first pixel may be the dotted line that marks the current row.
            let band: Vec<Pixel> = Iterator::take(ray, THICKEST_BORDER + 2).skip(1).collect();
            let is_flat = band.len() > THICKEST_BORDER && band.iter().all(|pixel| contrast(*pixel, band[0]) <= FLAT);
            is_flat && contrast(band[0], self.backdrop) > FLAT
        };
        !is_raised && !beyond.into_iter().any(meets_a_row)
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
        // The space between two lines of a text is flat too, but has no edge that runs its whole length.
        let is_edge = |y: i32| {
            let row = self.image.rows_in(Rect { top: y, bottom: y + 1, ..rect }).flatten();
            row.filter(|pixel| contrast(**pixel, colour) <= FLAT).count() as i32 * 4 <= rect.width()
        };
        (is_box && is_edge(rect.top - 1) && is_edge(rect.bottom) && own() as i64 * 2 > rect.area())
            .then_some((rect, colour))
    }

    fn first_box(&self, columns: std::ops::Range<i32>, y: i32) -> Option<(Rect, Pixel)> {
        columns.into_iter().find_map(|x| self.box_at(Point { x, y }))
    }

    /// Whether any box of about a field's height has a side in `columns`, even one whose inside cannot be made out.
    fn has_a_side_in(&self, mut columns: std::ops::Range<i32>, y: i32) -> bool {
        columns.any(|x| {
            let is_drawn = |pixel: &Pixel| contrast(*pixel, self.backdrop) > FLAT;
            let [up, down] = [(y + 1, -1), (y, 1)]
                .map(|(y, step)| self.ray(Point { x, y }, (0, step)).take_while(is_drawn).count() as i32);
            up.min(down) * 2 > self.line && up + down <= 4 * self.line
        })
    }

    fn as_field(&self, (mut rect, colour): (Rect, Pixel)) -> Option<Field> {
        // The buttons of a spin box or combo box have another colour, and are no part of its field.
        let is_foreign = |x: &i32| {
            let column = self.image.rows_in(Rect { left: *x, right: x + 1, ..rect }).flatten();
            column.filter(|pixel| contrast(**pixel, colour) > FLAT).count() as i32 * 10 > rect.height() * 6
        };
        rect.right -= (rect.left..rect.right).rev().take(2 * self.line as usize).take_while(is_foreign).count() as i32;
        let (inside, is_tall) = (rect.inflate(0, -rect.height().min(3 * self.line) / 5), rect.height() > 4 * self.line);
        let has_ink = |x: &i32| {
            let mut column = self.image.rows_in(Rect { left: *x, right: x + 1, ..inside }).flatten();
            column.any(|pixel| contrast(*pixel, colour) > INK)
        };
        let ink: Vec<_> = (rect.left..rect.right).filter(has_ink).collect();
        let is_narrow = !is_tall && rect.width() * 2 < 3 * rect.height();
        if GREY.contains(&brightness(colour)) || is_narrow || !self.has_plain_edges(rect, colour) {
            return None;
        }
        let (Some(&first), Some(&last), true) = (ink.first(), ink.last(), ink.len() as i32 > CARET_WIDTH) else {
            return Some(Field { rect, face: inside });
        };
        let (before, after) = (first - rect.left, rect.right - 1 - last);
        let is_snug = before.max(after) <= self.line * 3 / 2 && rect.width() < LONGEST_BUTTON * self.line;
        let is_button = is_snug || (before > self.line * 3 / 4 && (before - after).abs() <= self.line);
        let has_an_arrow = after < 2 * self.line && ink.windows(2).any(|pair| pair[1] - pair[0] > self.line);
        let is_only_an_arrow = after < 2 * self.line && before > after && last - first < self.line;
        let face = match after.max(before) > self.line {
            true if after >= before => Rect { left: last + 1, ..inside },
            true => Rect { right: first, ..inside },
            false => inside,
        };
        // A box with several lines in it may be a list, in which a click selects.
        let inked_rows = self
            .image
            .rows_in(rect)
            .filter(|row| row.iter().filter(|pixel| contrast(**pixel, colour) > INK).count() as i32 > CARET_WIDTH);
        let has_lines = is_tall || inked_rows.count() as i32 > 2 * self.line - 2;
        (!has_lines && !is_button && !has_an_arrow && !is_only_an_arrow).then_some(Field { rect, face })
    }
}

/// Returns the field that `phrase` lies in, or else the one to its right, or else the one below it. Where it may label
/// either of two boxes, there is none.
pub fn of(layer: &Layer, phrase: &Phrase) -> Option<Field> {
    let text = phrase.rect();
    let (line, y) = (text.height().max(10), text.center().y);
    let finder = Finder { image: &layer.image, line, backdrop: layer.image.pixel(Point { x: text.right + 1, y })? };
    let others = || layer.lines.iter().flatten().filter(|other| *other != phrase).map(Phrase::rect);

    let mut around = (text.left - 3 * line..text.left).rev().filter_map(|x| finder.box_at(Point { x, y }));
    let holder = around.find(|(rect, _)| rect.contains(text.center()) && rect.height() <= 4 * line);
    if let Some((rect, colour)) = holder.filter(|(rect, _)| !others().any(|other| rect.contains(other.center()))) {
        let backdrop = layer.image.pixel(Point { x: rect.left - THICKEST_BORDER as i32, y })?;
        return Finder { backdrop, ..finder }.as_field((rect, colour));
    }
    // A text that lies in a box with other text labels nothing outside of that box.
    let limit = holder.map_or(text.right + REACH * line, |(rect, _)| rect.right);
    let beside = others().filter(|other| other.shared_rows(&text) > 0 && other.left > text.left);
    let end = beside.map(|other| other.left).fold(limit, i32::min);
    let is_beside = |(rect, _): &(Rect, Pixel)| rect.top >= text.top - 2 * line || (rect.center().y - y).abs() < line;
    let right = finder.first_box(text.right + 1..end, y).filter(is_beside);

    let is_below = |(rect, _): &(Rect, Pixel)| (text.bottom..text.bottom + line * 3 / 2).contains(&rect.top);
    let rows = [text.bottom + line, text.bottom + line * 7 / 4].into_iter().filter(|_| holder.is_none());
    let below = rows.filter_map(|y| finder.first_box(text.left - line..text.left + line, y)).find(is_below);
    if let Some(right) = right.filter(|(rect, _)| below.is_none() || rect.left - text.right < FAR * line) {
        return finder.as_field(right);
    }
    // Some forms put each label under its field.
    let gap = below?.0.top - text.bottom;
    let above = finder.first_box(text.left - line..text.left + line, text.top - line);
    let is_a_caption = above.is_some_and(|(rect, _)| (0..gap / 2).contains(&(text.top - rect.bottom)));
    finder
        .as_field(below.filter(|_| right.is_none() && !is_a_caption && !finder.has_a_side_in(text.right + 1..end, y))?)
}
