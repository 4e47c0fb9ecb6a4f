//! Compares a picture with the one that was expected.

use super::{Bitmap, Pixel, contrast};
use crate::Point;

/// A masked control is painted in this colour. It is one step off pure magenta, which apps do use.
pub const MASK: Pixel = [254, 0, 255, 0];
/// Colours that are closer than this in every channel count as the same, since smoothing differs that much.
const LEAST_CONTRAST: u8 = 16;
const DIFFERENT: Pixel = [0, 0, 255, 0];
/// What is the same shows through the picture of the difference at one part in this many.
const FADING: u8 = 4;

pub struct Comparison {
    pub different: u64,
    /// The pixels that are masked in neither picture.
    pub compared: u64,
    /// A faded picture, in which the pixels that differ are red.
    pub difference: Option<Bitmap>,
}

impl Comparison {
    /// Both pictures must lie at the origin. A pixel that only one of them has differs.
    pub fn of(expected: &Bitmap, actual: &Bitmap) -> Self {
        let (area, mut different, mut compared) = (expected.rect.union(&actual.rect), 0, 0);
        let mut pixels = Vec::with_capacity(area.area() as usize);
        for point in (0..area.height()).flat_map(|y| (0..area.width()).map(move |x| Point { x, y })) {
            let pair = [expected.pixel(point), actual.pixel(point)];
            let is_masked = pair.iter().flatten().any(|pixel| contrast(*pixel, MASK) == 0);
            compared += u64::from(!is_masked);
            let faded = |pixel: Pixel| pixel.map(|channel| u8::MAX - (u8::MAX - channel) / FADING);
            pixels.push(match pair {
                _ if is_masked => faded(MASK),
                [Some(then), Some(now)] if contrast(then, now) < LEAST_CONTRAST => faded(now),
                _ => {
                    different += 1;
                    DIFFERENT
                }
            });
        }
        Self { different, compared, difference: Bitmap::new(area, pixels.into_flattened()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rect;
    use crate::image::tests::painted;

    #[test]
    fn faint_and_masked_changes_do_not_count() {
        let (area, spot) = (Rect::at(0, 0, 10, 10), Rect::at(2, 2, 3, 3));
        let (blank, inked) = (painted(area, Rect::default()), painted(area, spot));
        let counts = |one: &Bitmap, other: &Bitmap| {
            let Comparison { different, compared, .. } = Comparison::of(one, other);
            (different, compared)
        };
        assert_eq!(counts(&blank, &inked), (9, 100));
        assert_eq!(counts(&blank, &blank.filled(spot, [245, 245, 245, 0])), (0, 100));
        assert_eq!(counts(&blank.filled(spot, MASK), &inked), (0, 91));
        assert_eq!(counts(&blank, &painted(Rect::at(0, 0, 10, 12), Rect::default())), (20, 120));
    }
}
