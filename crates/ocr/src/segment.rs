//! Finds the lines of text on flat backgrounds by their shapes alone, which is far quicker than the detection model.
//!
//! Connected outlines become *blobs*, which are letters or whole words. Small marks join the blob that they belong to,
//! and blobs that stand in a row become a line.

use crate::components::{Sets, group, neighbours};
use crate::edges::{Edges, MAX_STEM};
use crate::letters::{LEAST_HEIGHT, USUAL_HEIGHT, headings, letters, take_out_trimmings, take_out_uprights};
use crate::strip::Ink;
use deskglove_model::Rect;
use deskglove_model::image::Bitmap;

/// An image with more outlines shows noise or a pattern.
const MAX_LETTERS: usize = 80_000;
/// A line is cut into parts of about this many times its height, so that a change has only one part read again.
const PART_ASPECT: i32 = 14;

pub struct Segments {
    /// Each line has its blobs from left to right.
    pub lines: Vec<Line>,
    /// What is drawn there has no flat background, such as a photograph, so it is left to the detection model.
    pub busy: Vec<Rect>,
    /// The height of most letters.
    pub text_height: i32,
}

pub struct Line {
    pub rect: Rect,
    pub blobs: Vec<Ink>,
}

impl Line {
    fn of(blobs: &[Ink]) -> Option<Self> {
        let rect = blobs.iter().map(|blob| blob.rect).reduce(|all, next| all.union(&next))?;
        Some(Self { rect, blobs: blobs.into() })
    }

    /// Cuts the line at each icon, check box and radio button, which becomes a line of its own.
    fn cut_at_icons(self, text_height: i32) -> Vec<Self> {
        let letters = self.blobs.iter().filter(|blob| !is_square(&blob.rect) || blob.rect.height() <= text_height);
        let Some(text) = letters.map(|blob| blob.rect).reduce(|all, next| all.union(&next)) else { return vec![self] };
        // A short word such as "by" is square too, but is hardly taller than the rest, and has no closed outline.
        let is_icon = |blob: &Ink| {
            is_icon_beside(&blob.rect, &text, text_height) && (blob.is_closed || blob.rect.top + 2 <= text.top)
        };
        self.blobs.chunk_by(|last, next| !is_icon(last) && !is_icon(next)).filter_map(Self::of).collect()
    }

    /// The parts that are read one by one. Each ends at a space, and comes with its own columns of the line.
    pub fn parts(&self) -> Vec<(&[Ink], Rect)> {
        let (height, mut start) = (self.rect.height(), self.rect.left);
        let parts = self.blobs.chunk_by(|last, next| {
            let is_space = next.rect.left - last.rect.right >= height / 2 - 1;
            let ends = is_space
                && last.rect.right - start > PART_ASPECT * height
                && self.rect.right - next.rect.left > 3 * height;
            start = if ends { next.rect.left } else { start };
            !ends
        });
        let columns = |blobs: &[Ink]| blobs.iter().fold(blobs[0].rect, |all, next| all.union(&next.rect));
        parts.map(|blobs| (blobs, Rect { top: self.rect.top, bottom: self.rect.bottom, ..columns(blobs) })).collect()
    }
}

fn heights(one: &Rect, other: &Rect) -> (i32, i32) {
    (one.height().min(other.height()), one.height().max(other.height()))
}

fn stand_in_a_row(one: &Rect, other: &Rect) -> bool {
    let (lower, higher) = heights(one, other);
    one.shared_rows(other) * 10 >= lower * 6 && higher * 10 <= lower * 25
}

/// The height that as much width of text is above as below.
fn text_height(words: &[Rect]) -> i32 {
    let is_word = |rect: &&Rect| rect.height() > LEAST_HEIGHT && rect.width() > rect.height() * 3 / 2;
    let mut words: Vec<_> = words.iter().filter(is_word).collect();
    words.sort_by_key(|rect| rect.height());
    let mut rest = words.iter().map(|rect| i64::from(rect.width())).sum::<i64>() / 2;
    let middle = words.iter().find(|rect| {
        rest -= i64::from(rect.width());
        rest < 0
    });
    middle.map_or(USUAL_HEIGHT, |rect| rect.height())
}

/// Joins each dot, accent or hyphen to the nearest blob that it may belong to.
fn with_marks(blobs: &[Rect], text_height: i32) -> Vec<Rect> {
    let mut hosts: Vec<Option<(i32, usize)>> = vec![None; blobs.len()];
    neighbours(
        blobs,
        |rect| rect.inflate(rect.height(), rect.height() / 2),
        |one, other| {
            let (mark, host) = if blobs[one].height() < blobs[other].height() { (one, other) } else { (other, one) };
            let (small, large) = (blobs[mark], blobs[host]);
            let is_mark = small.height() * 2 <= large.height()
                && (large.height() <= 3 * text_height || small.height() < text_height * 3 / 4)
                && (small.shared_rows(&large) > 0
                    || small.height() * 4 <= text_height * 3
                    || small.width() >= small.height())
                && (small.height() * 2 <= text_height || small.width() * 5 <= large.height() * 2 + 5);
            let (across, down) = (small.columns_between(&large).max(0), (-small.shared_rows(&large)).max(0));
            let is_near =
                across <= large.height() && down * 3 <= large.height() && (down == 0 || across * 3 <= large.height());
            let distance = across + 2 * down;
            if is_mark
                && is_near
                && large.height() >= LEAST_HEIGHT
                && hosts[mark].is_none_or(|(best, _)| distance < best)
            {
                hosts[mark] = Some((distance, host));
            }
        },
    );
    let mut sets = Sets::new(blobs.len());
    hosts.iter().enumerate().for_each(|(mark, host)| host.iter().for_each(|(_, host)| sets.join(mark, *host)));
    sets.bounds(blobs)
}

fn is_square(blob: &Rect) -> bool {
    blob.width() * 10 >= blob.height() * 8 && blob.width() * 10 <= blob.height() * 15
}

/// Whether `blob` looks like an icon or a check box beside `text`: about square, and taller than its tall letters.
fn is_icon_beside(blob: &Rect, text: &Rect, text_height: i32) -> bool {
    let is_tall = blob.bottom >= text.bottom || blob.height() * 10 >= text_height * 12;
    is_square(blob) && is_tall && blob.top < text.top && text.height() >= text_height * 9 / 10
}

/// The cells of a terminal touch, so a cursor or inverse text joins letters of two lines into one outline, a *tangle*.
/// This gives each line beside a tangle the part of it that lies in the line's own rows.
fn share_out_tangles(image: &Bitmap, lines: &mut Vec<Line>, busy: &mut Vec<Rect>, borders: &[Rect], text_height: i32) {
    let thick = borders.iter().filter(|border| border.width() > text_height);
    let rects: Vec<_> = lines.iter().map(|line| line.rect).chain(busy.iter().chain(thick).copied()).collect();
    let (mut parts, mut is_shared) = (Vec::new(), vec![false; rects.len()]);
    let mut share = |tangle: usize, number: usize| {
        let (Some(line), whole) = (lines.get(number), rects[tangle]) else { return };
        // What a tangle has under or above the start of a line is no part of that line.
        let whole = if whole.left + 2 < line.rect.left {
            Rect { right: whole.right.min(line.rect.left + 1), ..whole }
        } else {
            whole
        };
        let is_tall = whole.height() * 10 >= line.rect.height().max(text_height) * 17;
        if !(is_tall || tangle >= lines.len()) || whole.height() > MAX_STEM || line.rect.width() < text_height {
            return;
        }
        let rows = Rect {
            top: line.rect.top - 1,
            bottom: line.rect.bottom.max(line.rect.top + text_height) + text_height / 4,
            ..whole
        };
        let beside = line.blobs.iter().min_by_key(|blob| blob.rect.columns_between(&whole));
        let (Some(part), Some(beside)) = (rows.intersect(&whole), beside) else { return };
        let gap = whole.columns_between(&beside.rect);
        let touches = (-2..=1).contains(&gap).then(|| beside.continued_in(part));
        let inverse = beside
            .inverse_in(image, part.inflate(-1, 0))
            .filter(|_| is_tall && (-2..=text_height).contains(&gap) && (gap <= 1 || whole.left < line.rect.left));
        if let Some(ink) = inverse.or(touches).filter(|_| part.height() * 3 >= line.rect.height() * 2) {
            parts.push((number, ink));
            is_shared[tangle] = true;
        }
    };
    neighbours(
        &rects,
        |rect| rect.inflate(text_height / 2 + 1, 0),
        |one, other| {
            share(one, other);
            share(other, one);
        },
    );
    for (number, ink) in parts {
        let line = &mut lines[number];
        let place = line.blobs.partition_point(|blob| blob.rect.left < ink.rect.left);
        if line.blobs.get(place).is_none_or(|there| there.rect != ink.rect) {
            line.rect = line.rect.union(&ink.rect);
            line.blobs.insert(place, ink);
        }
    }
    let mut is_shared = is_shared.into_iter();
    lines.retain(|_| is_shared.next() == Some(false));
    busy.retain(|_| is_shared.next() == Some(false));
}

fn join_words(letters: &[Rect], is_parted: impl Fn(&Rect, &Rect) -> bool) -> Vec<Rect> {
    let is_one_word = |one: &Rect, other: &Rect| {
        let is_near = one.columns_between(other) * 5 <= heights(one, other).0.max(LEAST_HEIGHT);
        is_near && stand_in_a_row(one, other) && !is_parted(one, other)
    };
    group(letters, |rect| rect.inflate(rect.height() / 4 + 1, 0), is_one_word).bounds(letters)
}

pub fn segment(image: &Bitmap) -> Segments {
    let edges = Edges::of(image);
    let (mut borders, mut busy) = (edges.borders.clone(), headings(image, &edges.borders));
    let mut letters = letters(&edges, &mut borders, &mut busy);
    if letters.len() > MAX_LETTERS {
        return Segments { lines: Vec::new(), busy: vec![image.rect()], text_height: USUAL_HEIGHT };
    }
    take_out_trimmings(image, &mut letters, &mut borders);
    let text_height = text_height(&join_words(&letters, |_, _| false));
    take_out_uprights(&mut letters, &mut borders, text_height);
    borders.sort_by_key(|border| border.left);
    let is_parted = |one: &Rect, other: &Rect| {
        let (both, from, to) = (one.union(other), one.right.min(other.right) - 2, one.left.max(other.left) + 1);
        let between = borders[borders.partition_point(|border| border.left < from)..].iter();
        between
            .take_while(|border| border.left <= to)
            .any(|border| border.top < both.top && border.bottom > both.bottom)
    };
    let words = join_words(&letters, is_parted);
    // The parts of a colon or an equals sign lie one above the other.
    let is_small = |rect: &Rect| rect.height() * 3 <= text_height;
    let are_stacked = |one: &Rect, other: &Rect| {
        is_small(one) && is_small(other) && (one.left - other.left).abs() <= 1 && (one.right - other.right).abs() <= 1
    };
    let words = with_marks(&words, text_height);
    let words = group(&words, |rect| rect.inflate(0, text_height / 4 + 1), are_stacked).bounds(&words);

    let mut blobs = Vec::new();
    for rect in words {
        match Ink::of(image, rect) {
            Some(ink) => blobs.push(ink),
            None => busy.push(rect),
        }
    }
    let rects: Vec<_> = blobs.iter().map(|blob| blob.rect).collect();
    let is_one_line = |one: &Rect, other: &Rect| {
        let is_large_icon =
            |blob: &Rect, text| blob.height() * 2 > text_height * 3 && is_icon_beside(blob, text, text_height);
        let is_icon = is_large_icon(one, other) || is_large_icon(other, one);
        let is_near = one.columns_between(other) * 10 <= heights(one, other).1.max(text_height) * 14;
        let is_dash = heights(one, other).0 * 2 <= text_height && one.shared_rows(other) > 0;
        is_near && (is_dash || (stand_in_a_row(one, other) && !is_icon)) && !is_parted(one, other)
    };
    let lines = group(&rects, |rect| rect.inflate(rect.height().max(text_height), 0), is_one_line);
    let alone = blobs.into_iter().map(|blob| Line { rect: blob.rect, blobs: vec![blob] });
    let mut lines = lines.fold(alone, |line, next| {
        line.rect = line.rect.union(&next.rect);
        line.blobs.extend(next.blobs);
    });
    lines.iter_mut().for_each(|line| line.blobs.sort_by_key(|blob| blob.rect.left));
    let mut lines: Vec<_> = lines.into_iter().flat_map(|line| line.cut_at_icons(text_height)).collect();
    // A pattern can chain into a slanted line of any height.
    busy.extend(lines.extract_if(.., |line| line.rect.height() > 2 * MAX_STEM).map(|line| line.rect));
    share_out_tangles(image, &mut lines, &mut busy, &borders, text_height);
    lines.retain(|line| {
        let is_sign = line.rect.width() <= 2 * text_height && line.blobs.iter().all(Ink::is_strong);
        line.rect.height() >= LEAST_HEIGHT || is_sign
    });
    Segments { lines, busy, text_height }
}
