//! Finds where the colour changes. A screen is mostly flat, so all later steps work on these few places.

use deskglove_model::Rect;
use deskglove_model::image::{Bitmap, Pixel, contrast};
use rayon::prelude::*;
use std::ops::Range;

/// Greyed-out text still has steps of this size, and the gradient of a button has none.
const STEP: u8 = 18;
/// Pixels are first compared this many at a time, which skips flat areas quickly.
const CHUNK: usize = 16;
/// No letter that is read without the detection model has a longer straight stem.
pub const MAX_STEM: i32 = 64;
/// A longer horizontal edge is a rule, an underline or the side of a box.
const MAX_BAR: i32 = 36;
const SMALLEST_BOX: i32 = 11;
const BEVEL: i32 = 2;

#[derive(Default)]
struct Row {
    /// Each column whose pixel differs from the one on its left.
    steps: Vec<i32>,
    /// The stretches that differ from the row above.
    bars: Vec<Range<i32>>,
}

pub struct Edges {
    rows: Vec<Row>,
    /// The vertical lines of boxes and tables, which are no part of any letter.
    pub borders: Vec<Rect>,
    /// For each row, the stretches at which a border runs along its top.
    rules: Vec<Vec<Range<i32>>>,
}

fn differences<'a>(one: &'a [Pixel], other: &'a [Pixel]) -> impl Iterator<Item = i32> {
    let chunks = one.chunks(CHUNK).zip(other.chunks(CHUNK)).enumerate().filter(|(_, (one, other))| one != other);
    chunks.flat_map(|(number, (one, other))| {
        let pixels = ((number * CHUNK) as i32..).zip(one.iter().zip(other));
        pixels.filter(|(_, (one, other))| contrast(**one, **other) > STEP).map(|(x, _)| x)
    })
}

/// Adds `next`, which starts no earlier than the last stretch, and joins the two if they touch.
fn extend(stretches: &mut Vec<Range<i32>>, next: Range<i32>) {
    match stretches.last_mut() {
        Some(last) if last.end >= next.start => last.end = last.end.max(next.end),
        _ => stretches.push(next),
    }
}

fn touching(stretches: &[Range<i32>], columns: Range<i32>) -> impl Iterator<Item = &Range<i32>> {
    let first = stretches.partition_point(|stretch| stretch.end < columns.start);
    stretches[first..].iter().take_while(move |stretch| stretch.start <= columns.end)
}

fn ends_at(bar: &Range<i32>, x: i32) -> bool {
    (bar.start - x).abs() <= BEVEL || (bar.end - x).abs() <= BEVEL
}

impl Edges {
    /// The image must start at (0, 0).
    pub fn of(image: &Bitmap) -> Self {
        let row = |y| {
            let (own, mut bars) = (image.row(y), Vec::new());
            differences(own, image.row(y - 1)).for_each(|x| extend(&mut bars, x..x + 1));
            Row { steps: differences(own, &own[1..]).map(|x| x + 1).collect(), bars }
        };
        let mut rows: Vec<_> = (0..image.rect().height()).into_par_iter().map(row).collect();
        rows.push(Row::default());
        let long = |row: &Row| row.bars.iter().filter(|bar| bar.len() as i32 > MAX_BAR).cloned().collect();
        let mut edges = Self { rules: rows.iter().map(long).collect(), rows, borders: Vec::new() };
        edges.take_out_borders(image.rect().width());
        edges
    }

    /// The straight vertical edges that are long enough to be the side of a box, each as a rectangle without width.
    fn stems(&self, width: i32) -> Vec<Rect> {
        let (mut stems, mut open) = (Vec::new(), vec![0..0; width as usize + 1]);
        let mut close = |x: i32, rows: &Range<i32>| {
            stems.extend((rows.len() as i32 >= SMALLEST_BOX).then(|| Rect::at(x, rows.start, 0, rows.len() as i32)))
        };
        for (y, row) in (0..).zip(&self.rows) {
            for &x in &row.steps {
                let rows = &mut open[x as usize];
                if rows.end != y {
                    close(x, rows);
                    rows.start = y;
                }
                rows.end = y + 1;
            }
        }
        (0..).zip(&open).for_each(|(x, rows)| close(x, rows));
        stems
    }

    /// The longest horizontal edge that meets the column `x` at the top of the row `y`, with its own row. At a corner,
    /// where the edge ends, a bevel or a slight rounding may keep the two apart.
    fn bar_at(&self, x: i32, y: i32) -> Option<(i32, Range<i32>)> {
        let rows = (y - BEVEL..=y + BEVEL).filter_map(|row| Some((row, &self.rows.get(row as usize)?.bars)));
        let bars = rows.flat_map(|(row, bars)| touching(bars, x - BEVEL..x + BEVEL).map(move |bar| (row, bar.clone())));
        let meets =
            |(row, bar): &(i32, Range<i32>)| *row == y && bar.start <= x + 1 && bar.end >= x - 1 || ends_at(bar, x);
        bars.filter(meets).max_by_key(|(_, bar)| bar.len())
    }

    fn take_out_borders(&mut self, width: i32) {
        let mut taken = vec![Vec::new(); self.rows.len()];
        for stem in self.stems(width) {
            let (ends, height) = ([stem.top, stem.bottom].map(|y| self.bar_at(stem.left, y)), stem.height());
            let shorter = ends.iter().map(|end| end.as_ref().map_or(0, |(_, bar)| bar.len() as i32)).min().unwrap_or(0);
            // A box that is about square may as well be a Chinese character.
            let is_oblong = shorter >= height + 3 || (height >= 24 && height * 10 >= shorter * 17);
            // A tab is open at one end.
            let is_tab = |(_, bar): &(i32, Range<i32>)| ends_at(bar, stem.left) && bar.len() as i32 * 4 >= height * 5;
            let is_box = (shorter >= SMALLEST_BOX && is_oblong) || (height >= 18 && ends[0].iter().any(is_tab));
            if is_box || height > MAX_STEM {
                // A letter that touches a border breaks its other side into short stems.
                let rows = &self.rows[stem.top as usize..stem.bottom as usize];
                let is_its_side = |x: &i32| {
                    rows.iter().filter(|row| row.steps.binary_search(x).is_ok()).count() * 10 >= rows.len() * 8
                };
                for x in (stem.left - 1..=stem.left + 1).filter(is_its_side) {
                    (stem.top..stem.bottom).for_each(|y| taken[y as usize].push(x));
                }
                ends.into_iter().flatten().filter(|_| is_box).for_each(|(y, bar)| self.rules[y as usize].push(bar));
                self.borders.push(stem);
            }
        }
        for ((row, mut taken), rules) in self.rows.iter_mut().zip(taken).zip(&mut self.rules) {
            taken.sort_unstable();
            rules.sort_by_key(|rule| rule.start);
            rules.dedup();
            row.steps.retain(|x| taken.binary_search(x).is_err());
            row.bars.retain(|bar| rules.binary_search_by_key(&bar.start, |rule| rule.start).is_err());
        }
    }

    /// Whether a horizontal border ends at `rect`, within a pixel of the row `y`.
    pub fn has_corner_at(&self, rect: Rect, y: i32) -> bool {
        let columns = rect.left - BEVEL..rect.right + BEVEL;
        let rules =
            (y - 1..=y + 1).filter_map(|y| self.rules.get(y as usize)).flat_map(|own| touching(own, columns.clone()));
        rules.into_iter().any(|rule| columns.contains(&rule.start) || columns.contains(&rule.end))
    }

    /// Whether a horizontal border runs into `rect` within a pixel of the row `y`.
    pub fn has_rule_at(&self, rect: Rect, y: i32) -> bool {
        let rows = (y - 1..=y + 1).filter_map(|y| self.rules.get(y as usize));
        rows.into_iter().any(|rules| touching(rules, rect.left - 1..rect.right + 1).next().is_some())
    }

    /// For each row, the stretches that outline something other than a border. They reach a pixel beyond it to the left
    /// and the right, but not up or down, since the lines of a terminal may be only a pixel apart.
    pub fn outlines(&self) -> Vec<Vec<Range<i32>>> {
        let outline = |(own, below): (&Row, &Row)| {
            let starts_here = |bar: &&Range<i32>| own.steps.binary_search(&bar.start).is_ok();
            let bars = own.bars.iter().chain(&below.bars).filter(starts_here).cloned();
            let mut all: Vec<_> = own.steps.iter().map(|x| x - 1..x + 1).chain(bars).collect();
            all.sort_by_key(|stretch| stretch.start);
            let mut joined = Vec::new();
            all.into_iter().for_each(|stretch| extend(&mut joined, stretch));
            joined
        };
        self.rows.par_iter().zip(&self.rows[1..]).map(outline).collect()
    }
}
