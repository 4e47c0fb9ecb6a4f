//! Compares, keeps, encodes and marks the pixels of a screen.

mod band;
mod codec;
mod comparison;
mod marks;
mod packed;
mod strips;
mod tiles;

pub use band::change_at_height;
pub use codec::{encode_png, scaled_png, scaled_png_during};
pub use comparison::{Comparison, MASK};
pub use marks::draw_marks;
pub use packed::PackedBitmap;
pub use tiles::{ScreenUpdate, Tiles};

use crate::{Point, Rect};
use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A change no larger than this is taken for a blinking caret.
const CARET_WIDTH: i32 = 3;
const CARET_HEIGHT: i32 = 96;

/// How far around a point the image must be unchanged for a click there.
pub const FRESH_RADIUS: i32 = 24;

/// Blue, green, red and one unused byte.
pub type Pixel = [u8; 4];

/// How far two colours are apart in the channel in which they differ most.
#[inline]
pub fn contrast(one: Pixel, other: Pixel) -> u8 {
    one[0].abs_diff(other[0]).max(one[1].abs_diff(other[1])).max(one[2].abs_diff(other[2]))
}

/// A part of the screen, as rows of blue, green, red and one unused byte.
#[derive(Debug, Clone, PartialEq)]
pub struct Bitmap {
    rect: Rect,
    bytes: Bytes,
}

impl Bitmap {
    /// Returns `None` unless `bytes` fill `rect` exactly.
    pub fn new(rect: Rect, bytes: impl Into<Bytes>) -> Option<Self> {
        let bytes = bytes.into();
        (!rect.is_empty() && bytes.len() as i64 == rect.area() * 4).then_some(Self { rect, bytes })
    }

    pub fn rect(&self) -> Rect {
        self.rect
    }

    /// The same pixels, with their top left corner at (0, 0).
    pub fn at_origin(&self) -> Self {
        Self { rect: Rect::at(0, 0, self.rect.width(), self.rect.height()), bytes: self.bytes.clone() }
    }

    /// The pixels of the screen's row `y`. It is empty outside the bitmap.
    pub fn row(&self, y: i32) -> &[Pixel] {
        let (pixels, width) = (self.bytes.as_chunks().0, self.rect.width() as usize);
        match (self.rect.top..self.rect.bottom).contains(&y) {
            true => &pixels[(y - self.rect.top) as usize * width..][..width],
            false => &[],
        }
    }

    pub fn pixel(&self, Point { x, y }: Point) -> Option<Pixel> {
        self.row(y).get(usize::try_from(x.checked_sub(self.rect.left)?).ok()?).copied()
    }

    /// The rows of the part of `area` that lies in the bitmap.
    pub fn rows_in(&self, area: Rect) -> impl Iterator<Item = &[Pixel]> + Clone {
        let area = area.intersect(&self.rect).unwrap_or(Rect::at(self.rect.left, self.rect.top, 0, 0));
        let columns = (area.left - self.rect.left) as usize..(area.right - self.rect.left) as usize;
        (area.top..area.bottom).map(move |y| &self.row(y)[columns.clone()])
    }

    /// A copy in which `area` has one colour.
    pub fn filled(&self, area: Rect, colour: Pixel) -> Self {
        let Some(area) = area.intersect(&self.rect) else { return self.clone() };
        let (mut bytes, area) = (self.bytes.to_vec(), area.translate(-self.rect.left, -self.rect.top));
        let rows = bytes.as_chunks_mut().0.chunks_mut(self.rect.width() as usize).skip(area.top as usize);
        rows.take(area.height() as usize).for_each(|row| row[area.left as usize..area.right as usize].fill(colour));
        Self { rect: self.rect, bytes: bytes.into() }
    }

    /// Returns `None` if no part of `area` lies in the bitmap.
    pub fn crop(&self, area: Rect) -> Option<Self> {
        let rows: Vec<_> = self.rows_in(area).map(<[Pixel]>::as_flattened).collect();
        Self::new(area.intersect(&self.rect)?, rows.concat())
    }

    fn rows(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.chunks_exact(self.rect.width() as usize * 4)
    }

    /// Whether the two differ by more than a caret.
    pub fn differs_from(&self, other: &Bitmap) -> bool {
        self.differs_outside(other, Rect::default())
    }

    pub fn differs_outside(&self, other: &Bitmap, ignored: Rect) -> bool {
        if self.rect != other.rect {
            return true;
        }
        let mut changed: Option<Rect> = None;
        for (y, (ours, theirs)) in (0..).zip(self.rows().zip(other.rows())).filter(|(_, (a, b))| a != b) {
            let pixels = ours.chunks_exact(4).zip(theirs.chunks_exact(4));
            for (x, _) in (0..).zip(pixels).filter(|(_, (a, b))| a[..3] != b[..3]) {
                if ignored.contains(Point { x: self.rect.left + x, y: self.rect.top + y }) {
                    continue;
                }
                let pixel = Rect::at(x, y, 1, 1);
                let bounds = changed.insert(changed.map_or(pixel, |bounds| bounds.union(&pixel)));
                if bounds.width() > CARET_WIDTH || bounds.height() > CARET_HEIGHT {
                    return true;
                }
            }
        }
        false
    }
}

/// How an image lies on the screen.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Placement {
    pub width: u32,
    pub height: u32,
    pub origin_x: i32,
    pub origin_y: i32,
    /// Image pixels per screen pixel.
    pub scale: f64,
}

impl Placement {
    const ZOOMED_SIDE: u32 = 1024;
    const MAX_ZOOM: u32 = 4;
    /// A language model rescales an image that exceeds either of these limits, and then names pixels of a picture that
    /// deskglove never saw.
    const DEFAULT_MAX_SIDE: u32 = 1568;
    const DEFAULT_MAX_PIXELS: u32 = 1_150_000;

    /// Shrinks `rect` to at most `max_size` pixels a side, where 0 keeps its size. Without `max_size`, it shrinks to
    /// what a model takes without rescaling. With `zoom`, a small rectangle is enlarged.
    pub fn fit(rect: Rect, max_size: Option<u32>, zoom: bool) -> Self {
        let within = |side| Self::within(rect, side, zoom);
        let is_small_enough = |image: &Self| image.width * image.height <= Self::DEFAULT_MAX_PIXELS;
        let largest = || (1..=Self::DEFAULT_MAX_SIDE).rev().map(within).find(is_small_enough);
        max_size.map(within).or_else(largest).unwrap_or_else(|| within(1))
    }

    fn within(rect: Rect, max_size: u32, zoom: bool) -> Self {
        let side = rect.width().max(rect.height()).max(1) as u32;
        let scale = match max_size {
            0 => 1.0,
            limit if side > limit => f64::from(limit) / f64::from(side),
            limit if zoom => f64::from((limit.min(Self::ZOOMED_SIDE) / side).clamp(1, Self::MAX_ZOOM)),
            _ => 1.0,
        };
        let scaled = |length: i32| (f64::from(length) * scale).round().max(1.0) as u32;
        Self {
            width: scaled(rect.width()),
            height: scaled(rect.height()),
            origin_x: rect.left,
            origin_y: rect.top,
            scale,
        }
    }

    pub fn bounds(&self) -> Rect {
        Rect::at(0, 0, self.width as i32, self.height as i32)
    }

    pub fn to_screen(&self, pixel: Point) -> Point {
        let map = |origin: i32, at: i32| origin.saturating_add(((f64::from(at) + 0.5) / self.scale) as i32);
        Point { x: map(self.origin_x, pixel.x), y: map(self.origin_y, pixel.y) }
    }

    pub fn to_image(&self, point: Point) -> Point {
        let map = |origin: i32, at: i32| (f64::from(at.saturating_sub(origin)) * self.scale) as i32;
        Point { x: map(self.origin_x, point.x), y: map(self.origin_y, point.y) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// White, with `ink` painted black.
    pub(super) fn painted(rect: Rect, ink: Rect) -> Bitmap {
        let points = (rect.top..rect.bottom).flat_map(|y| (rect.left..rect.right).map(move |x| Point { x, y }));
        let bytes = points.flat_map(|point| if ink.contains(point) { [0; 4] } else { [255, 255, 255, 0] });
        Bitmap::new(rect, bytes.collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_caret_is_no_change_but_a_tick_is() {
        let area = Rect::at(0, 0, 60, 40);
        let blank = painted(area, Rect::default());
        assert!(!blank.differs_from(&painted(area, Rect::at(9, 5, 2, 18))));
        assert!(blank.differs_from(&painted(area, Rect::at(9, 5, 6, 6))));
    }

    #[test]
    fn by_default_an_image_is_as_large_as_a_model_takes_unscaled() {
        let size = |width, height| {
            let image = Placement::fit(Rect::at(0, 0, width, height), None, false);
            (image.width, image.height)
        };
        assert_eq!(size(1280, 800), (1280, 800));
        assert_eq!(size(1920, 1080), (1430, 804));
        assert_eq!(size(400, 4000), (157, 1568));
        assert_eq!(size(8192, 8192), (1072, 1072));
    }

    #[test]
    fn pixels_map_back_through_shrinking_and_zoom() {
        let shrunk = Placement::fit(Rect::at(100, 50, 2000, 1000), Some(500), false);
        assert_eq!((shrunk.width, shrunk.height), (500, 250));
        assert_eq!(shrunk.to_screen(Point { x: 499, y: 0 }), Point { x: 2098, y: 52 });
        let zoomed = Placement::fit(Rect::at(10, 10, 100, 50), None, true);
        assert_eq!((zoomed.width, zoomed.to_screen(Point { x: 399, y: 4 })), (400, Point { x: 109, y: 11 }));
    }
}
