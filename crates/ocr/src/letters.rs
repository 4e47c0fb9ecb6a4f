//! Tells which outlines may be letters, and which are borders, frames, carets or holes.

use crate::components::{connected, group, neighbours};
use crate::cursors::is_caret_height;
use crate::edges::{Edges, MAX_STEM};
use crate::strip::SHADING;
use deskglove_model::image::{Bitmap, contrast};
use deskglove_model::{Point, Rect};

/// Smaller letters cannot be read.
pub const LEAST_HEIGHT: i32 = 5;
pub const USUAL_HEIGHT: i32 = 11;
const SMALLEST_BUTTON: i32 = 18;

/// Sorts the outlines into those that may be letters, and those that are too large. The rest are parts of borders.
pub fn letters(edges: &Edges, borders: &mut Vec<Rect>, busy: &mut Vec<Rect>) -> Vec<Rect> {
    let mut letters = Vec::new();
    for (rect, pixels) in connected(&edges.outlines()) {
        let ruled = [rect.top, rect.bottom].map(|y| edges.has_rule_at(rect, y));
        let is_corner = || [rect.top, rect.bottom].into_iter().any(|y| edges.has_corner_at(rect, y));
        if rect.height() > MAX_STEM {
            busy.extend((pixels > 6 * i64::from(rect.width() + rect.height())).then_some(rect));
        } else if ruled == [true; 2] && rect.width() * 2 <= rect.height() + 2 && rect.height() > USUAL_HEIGHT {
            borders.push(rect);
        } else if rect.height() > LEAST_HEIGHT || rect.width() > 3 * LEAST_HEIGHT || !is_corner() {
            letters.push(rect);
        }
    }
    letters
}

/// Whether the outline `inner` is a hole in the thick letter `outer`, and not the caption of a small button.
fn is_hole(image: &Bitmap, inner: Rect, outer: Rect) -> bool {
    let Some(outside) = image.pixel(Point { x: outer.left, y: outer.top - 1 }) else { return false };
    let middle = Rect::around(inner.center(), 0).inflate(inner.width() / 6, inner.height() / 6);
    let has_straight_edge = |y: i32| {
        let edge = Rect { top: y, bottom: y + 1, ..outer.inflate(-outer.width() / 4, 0) };
        image.rows_in(edge).flatten().all(|pixel| contrast(*pixel, outside) > SHADING)
    };
    let is_round_button = Rect::around(outer.center(), 2).contains(inner.center())
        && inner.height().max(inner.width()) * 2 <= outer.height().min(outer.width())
        && image.pixel(Point { x: outer.left + 2, y: outer.bottom - 1 })
            == image.pixel(Point { x: outer.left, y: outer.bottom });
    outer.height() < SMALLEST_BUTTON
        || !(is_round_button || has_straight_edge(outer.top) && has_straight_edge(outer.bottom - 1))
        || inner.height() <= LEAST_HEIGHT
        || image.rows_in(middle).flatten().all(|pixel| contrast(*pixel, outside) <= SHADING)
}

/// Takes out the holes of thick letters, the frames of small buttons, and the lines under single letters.
pub fn take_out_trimmings(image: &Bitmap, letters: &mut Vec<Rect>, borders: &mut Vec<Rect>) {
    let mut is_kept = vec![true; letters.len()];
    let mut compare = |first: usize, second: usize| {
        let (one, other) = (letters[first], letters[second]);
        let is_bar =
            other.height() <= 3 && other.height() * 4 <= one.height() && other.width() >= 2 * other.height() + 3;
        let lies_under = other.top >= one.bottom && -one.columns_between(&other) * 4 >= other.width() * 3;
        if one.inflate(-2, -2).intersect(&other) != Some(other) {
            is_kept[second] &= !(is_bar && lies_under);
        } else if is_hole(image, other, one) {
            is_kept[second] = false;
        } else {
            is_kept[first] = false;
            borders.extend([Rect { right: one.left, ..one }, Rect { left: one.right, ..one }]);
        }
    };
    neighbours(
        letters,
        |rect| rect.inflate(0, rect.height() / 3 + 1),
        |one, other| {
            compare(one, other);
            compare(other, one);
        },
    );
    let mut is_kept = is_kept.into_iter();
    letters.retain(|_| is_kept.next() == Some(true));
}

/// Takes out each thin upright that reaches above and below the letters beside it, which is a caret or a separator.
pub fn take_out_uprights(letters: &mut Vec<Rect>, borders: &mut Vec<Rect>, text_height: i32) {
    let is_thin = |rect: &Rect| is_caret_height(rect.height(), text_height) && rect.width() <= 3 + rect.height() / 8;
    let mut beside: Vec<Option<Rect>> = vec![None; letters.len()];
    neighbours(
        letters,
        |rect| rect.inflate(rect.height(), 0),
        |one, other| {
            for (upright, letter) in [(one, letters[other]), (other, letters[one])] {
                if is_thin(&letters[upright]) && !is_thin(&letter) && letter.height() >= LEAST_HEIGHT {
                    beside[upright] = Some(beside[upright].map_or(letter, |all| all.union(&letter)));
                }
            }
        },
    );
    let mut beside = beside.into_iter();
    letters.retain(|rect| {
        let sticks_out = |text: Rect| rect.top + 1 < text.top && rect.bottom > text.bottom;
        let is_upright =
            beside.next().flatten().map_or(is_thin(rect) && rect.width() <= 3 + rect.height() / 24, sticks_out);
        borders.extend(is_upright.then_some(*rect));
        !is_upright
    });
}

/// Finds headings whose stems are so long that they were taken for borders. Such stems are thick, and share a baseline.
pub fn headings(image: &Bitmap, borders: &[Rect]) -> Vec<Rect> {
    let long: Vec<_> =
        borders.iter().filter(|edge| (MAX_STEM + 1..=5 * MAX_STEM).contains(&edge.height())).copied().collect();
    let is_stem = |one: &Rect, other: &Rect| {
        one.bottom == other.bottom && (5..=one.height() / 3).contains(&one.columns_between(other))
    };
    let mut stems = group(&long, |edge| edge.inflate(edge.height() / 6 + 1, 0), is_stem).bounds(&long);
    stems.retain(|stem| {
        let [inside, outside] = [stem.left + 2, stem.left - 3].map(|x| image.pixel(Point { x, ..stem.center() }));
        stem.width() > 0 && inside.zip(outside).is_some_and(|(inside, outside)| contrast(inside, outside) > 100)
    });
    let rows =
        group(&stems, |stem| stem.inflate(stem.height(), 0), |one, other| one.bottom == other.bottom).bounds(&stems);
    let is_several = |row: &&Rect| !stems.contains(row) || row.width() * 2 > row.height();
    rows.iter().filter(is_several).map(|row| row.inflate(4 * row.height(), row.height() / 2)).collect()
}
