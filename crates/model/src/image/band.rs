//! Tells whether a point of a screenshot still means the same after input, by the band of pixels at its height.

use super::{Bitmap, FRESH_RADIUS, Pixel};
use crate::{Point, Rect};

/// Rows that lie further apart than this are not taken for one list.
const MAX_PITCH: i32 = 400;

fn is_same(one: &Pixel, other: &Pixel) -> bool {
    one[..3] == other[..3]
}

/// The distances, up or down, at which the picture repeats what it shows around `point`.
fn pitches(then: &Bitmap, point: Point) -> impl Iterator<Item = i32> {
    let patch = Rect::around(point, FRESH_RADIUS).intersect(&then.rect).unwrap_or_default();
    let repeats = move |pitch: &i32| {
        let twin = patch.translate(0, *pitch);
        twin.intersect(&then.rect) == Some(twin) && then.rows_in(patch).eq(then.rows_in(twin))
    };
    // A blank area repeats at any distance, and holds no row.
    let is_blank = repeats(&1) || repeats(&-1);
    let nearest = |sign: i32| (2..=MAX_PITCH).map(|pitch| pitch * sign).find(repeats).filter(|_| !is_blank);
    [nearest(1), nearest(-1)].into_iter().flatten()
}

/// Whether a row of a list has slid to `point`. Its button may look like that of the row before, while the text that
/// tells them apart lies above or below the band. What has changed there then looks as the next row did.
fn has_slid(then: &Bitmap, now: &Bitmap, point: Point) -> bool {
    pitches(then, point).any(|pitch| {
        let (mut changed, mut moved) = (0, 0);
        for y in point.y - pitch.abs()..=point.y + pitch.abs() {
            let (old, new, next) = (then.row(y), now.row(y), then.row(y + pitch));
            for x in (0..old.len().min(next.len())).filter(|x| !is_same(&old[*x], &new[*x])) {
                changed += 1;
                moved += usize::from(is_same(&new[x], &next[x]));
            }
        }
        moved * 3 > changed && moved > 2 * FRESH_RADIUS as usize
    })
}

/// Compares two pictures of one window, and says how they differ at the height of `point`, if they do.
pub fn change_at_height(then: &Bitmap, now: &Bitmap, point: Point) -> Option<&'static str> {
    let band = Rect { left: then.rect.left, right: then.rect.right, ..Rect::around(point, FRESH_RADIUS) };
    let is_same =
        then.rect == now.rect && then.crop(band).zip(now.crop(band)).is_some_and(|(a, b)| !a.differs_from(&b));
    match is_same {
        false => Some("the window has changed at that height"),
        true => has_slid(then, now, point).then_some("another row has slid to that height"),
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::painted;
    use super::*;

    const BUTTON: Point = Point { x: 160, y: 70 };

    /// Cards that are 100 pixels high. Each has a title of its own width, and far below it the same button.
    fn cards(titles: &[i32]) -> Bitmap {
        let blank = painted(Rect::at(0, 0, 200, 400), Rect::default());
        (0..).zip(titles).fold(blank, |picture, (number, width)| {
            let (title, button) =
                (Rect::at(10, number * 100 + 5, *width, 10), Rect::at(150, number * 100 + 60, 30, 20));
            picture.filled(title, [0; 4]).filled(button, [0; 4])
        })
    }

    #[test]
    fn a_change_anywhere_in_the_band_counts_and_one_outside_does_not() {
        let then = cards(&[30, 60, 90]);
        let with_mark = |y| change_at_height(&then, &then.filled(Rect::at(0, y, 9, 9), [0; 4]), BUTTON);
        assert_eq!([with_mark(70).is_some(), with_mark(120).is_some()], [true, false]);
    }

    #[test]
    fn a_card_that_slid_into_place_counts_though_the_band_is_the_same() {
        assert!(change_at_height(&cards(&[30, 60, 90]), &cards(&[60, 90]), BUTTON).is_some());
    }
}
