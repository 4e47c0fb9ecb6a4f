//! Connected components, and the grouping of rectangles.

use deskglove_model::Rect;
use std::ops::Range;

/// Rectangles are sorted into bands of this height, so that only neighbours are compared.
const BAND: i32 = 32;

/// A union-find structure.
pub struct Sets(Vec<usize>);

impl Sets {
    pub fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    fn root(&mut self, mut item: usize) -> usize {
        while self.0[item] != item {
            self.0[item] = self.0[self.0[item]];
            item = self.0[item];
        }
        item
    }

    pub fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.root(one), self.root(other));
        self.0[one.max(other)] = one.min(other);
    }

    /// Folds the items of each set into one value.
    pub fn fold<T>(mut self, items: impl IntoIterator<Item = T>, add: impl Fn(&mut T, T)) -> Vec<T> {
        let (mut folded, mut places) = (Vec::new(), vec![0; self.0.len()]);
        for (number, item) in items.into_iter().enumerate() {
            match self.root(number) {
                root if root == number => {
                    places[root] = folded.len();
                    folded.push(item);
                }
                root => add(&mut folded[places[root]], item),
            }
        }
        folded
    }

    pub fn bounds(self, rects: &[Rect]) -> Vec<Rect> {
        self.fold(rects.iter().copied(), |all, next| *all = all.union(&next))
    }
}

/// Returns the bounds and the number of pixels of each set of stretches that touch, also by a corner.
pub fn connected(rows: &[Vec<Range<i32>>]) -> Vec<(Rect, i64)> {
    let (mut sets, mut first) = (Sets::new(rows.iter().map(Vec::len).sum()), 0);
    for pair in rows.windows(2) {
        let (mut upper, mut lower) = (0, 0);
        while let (Some(above), Some(below)) = (pair[0].get(upper), pair[1].get(lower)) {
            if above.start <= below.end && below.start <= above.end {
                sets.join(first + upper, first + pair[0].len() + lower);
            }
            *(if above.end < below.end { &mut upper } else { &mut lower }) += 1;
        }
        first += pair[0].len();
    }
    let rects = (0..).zip(rows).flat_map(|(y, row)| row.iter().map(move |x| Rect::at(x.start, y, x.len() as i32, 1)));
    sets.fold(rects.map(|rect| (rect, rect.area())), |all, next| *all = (all.0.union(&next.0), all.1 + next.1))
}

/// Calls `visit` at least once for each two rectangles whose surroundings overlap.
pub fn neighbours(rects: &[Rect], surroundings: impl Fn(&Rect) -> Rect, mut visit: impl FnMut(usize, usize)) {
    let areas: Vec<_> = rects.iter().map(surroundings).collect();
    let bands = |(number, area): (usize, &Rect)| {
        let left = area.left;
        (area.top.div_euclid(BAND)..=area.bottom.div_euclid(BAND)).map(move |band| (band, left, number))
    };
    let mut entries: Vec<_> = areas.iter().enumerate().flat_map(bands).collect();
    entries.sort_unstable();
    for (position, &(band, _, one)) in entries.iter().enumerate() {
        let near = entries[position + 1..].iter().take_while(|next| next.0 == band && next.1 < areas[one].right);
        near.filter(|next| areas[one].shared_rows(&areas[next.2]) > 0).for_each(|next| visit(one, next.2));
    }
}

/// Puts each two neighbours that `belong_together` into one set.
pub fn group(
    rects: &[Rect],
    surroundings: impl Fn(&Rect) -> Rect,
    belong_together: impl Fn(&Rect, &Rect) -> bool,
) -> Sets {
    let mut sets = Sets::new(rects.len());
    neighbours(rects, surroundings, |one, other| {
        if belong_together(&rects[one], &rects[other]) {
            sets.join(one, other);
        }
    });
    sets
}
