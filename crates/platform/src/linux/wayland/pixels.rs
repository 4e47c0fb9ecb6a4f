//! Puts a monitor's frame into a screenshot, whatever its format, size and rotation.

use deskglove_model::image::Bitmap;
use deskglove_model::{Error, Rect, Result};

/// Each format has four bytes a pixel, and is named by the order in which its colours lie in memory.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Bgr,
    Rgb,
    Bgr10,
    Rgb10,
}

impl Format {
    fn to_bgr(self, pixel @ [first, second, third, _]: [u8; 4]) -> [u8; 4] {
        let deep = |position: u32| (u32::from_le_bytes(pixel) >> (10 * position + 2)) as u8;
        match self {
            Self::Bgr => pixel,
            Self::Rgb => [third, second, first, 0],
            Self::Bgr10 => [deep(0), deep(1), deep(2), 0],
            Self::Rgb10 => [deep(2), deep(1), deep(0), 0],
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shape {
    pub width: usize,
    pub height: usize,
    /// The length of a row in bytes.
    pub stride: usize,
    pub format: Format,
}

pub struct Frame<'a> {
    pub bytes: &'a [u8],
    pub shape: Shape,
    /// What was done to the upright image, coded as `wl_output.transform`.
    pub turn: u32,
    pub bottom_row_first: bool,
}

impl Frame<'_> {
    /// Reads the pixel at a fraction of the upright image's width and height.
    fn pixel(&self, x: f64, y: f64) -> Option<[u8; 4]> {
        let x = if self.turn & 4 != 0 { 1.0 - x } else { x };
        let (x, y) = match self.turn & 3 {
            0 => (x, y),
            1 => (y, 1.0 - x),
            2 => (1.0 - x, 1.0 - y),
            _ => (1.0 - y, x),
        };
        let (Shape { width, height, stride, format }, y) =
            (self.shape, if self.bottom_row_first { 1.0 - y } else { y });
        let start = (y * height as f64) as usize * stride + (x * width as f64) as usize * 4;
        Some(format.to_bgr(*self.bytes.get(start..)?.first_chunk()?))
    }
}

/// A screenshot that is being put together. What no monitor shows stays black.
pub struct Canvas {
    area: Rect,
    bytes: Vec<u8>,
}

impl Canvas {
    pub fn new(area: Rect) -> Self {
        Self { area, bytes: vec![0; area.area() as usize * 4] }
    }

    pub fn needs(&self, place: Rect) -> bool {
        self.area.intersect(&place).is_some()
    }

    /// `place` is where the whole frame lies on the screen.
    pub fn paint(&mut self, frame: &Frame, place: Rect) -> Result<()> {
        let Some(part) = self.area.intersect(&place) else { return Ok(()) };
        let (shape, short) = (frame.shape, || Error::failed("the compositor's image is cut short"));
        let is_plain = (shape.width, shape.height) == (place.width() as usize, place.height() as usize)
            && (shape.format, frame.turn, frame.bottom_row_first) == (Format::Bgr, 0, false);
        let rows =
            self.bytes.chunks_exact_mut(self.area.width() as usize * 4).skip((part.top - self.area.top) as usize);
        for (y, row) in (part.top - place.top..part.bottom - place.top).zip(rows) {
            let row = &mut row[(part.left - self.area.left) as usize * 4..][..part.width() as usize * 4];
            if is_plain {
                let start = y as usize * shape.stride + (part.left - place.left) as usize * 4;
                row.copy_from_slice(frame.bytes.get(start..start + row.len()).ok_or_else(short)?);
                continue;
            }
            let fraction = |at: i32, length: i32| (f64::from(at) + 0.5) / f64::from(length);
            for (x, pixel) in (part.left - place.left..).zip(row.as_chunks_mut().0) {
                *pixel = frame.pixel(fraction(x, place.width()), fraction(y, place.height())).ok_or_else(short)?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Bitmap> {
        Bitmap::new(self.area, self.bytes).ok_or_else(|| Error::failed("the area to capture is empty"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Paints a frame whose two rows are 1 2 3 and 4 5 6, and returns the first byte of each pixel.
    fn painted(area: Rect, place: Rect, turn: u32, bottom_row_first: bool) -> Vec<u8> {
        let bytes: Vec<u8> = [1, 2, 3, 99, 4, 5, 6, 99].into_iter().flat_map(|value| [value; 4]).collect();
        let (mut canvas, shape) = (Canvas::new(area), Shape { width: 3, height: 2, stride: 16, format: Format::Bgr });
        canvas.paint(&Frame { bytes: &bytes, shape, turn, bottom_row_first }, place).unwrap();
        canvas.bytes.into_iter().step_by(4).collect()
    }

    #[test]
    fn a_frame_is_cut_enlarged_and_turned_into_its_place() {
        let (wide, tall) = (Rect::at(10, 10, 3, 2), Rect::at(0, 0, 2, 3));
        assert_eq!(painted(Rect::at(11, 9, 3, 3), wide, 0, false), [0, 0, 0, 2, 3, 0, 5, 6, 0]);
        assert_eq!(painted(Rect::at(1, 1, 3, 2), Rect::at(0, 0, 6, 4), 0, false), [1, 2, 2, 4, 5, 5]);
        assert_eq!(painted(wide, wide, 0, true), [4, 5, 6, 1, 2, 3]);
        assert_eq!(painted(wide, wide, 4, false), [3, 2, 1, 6, 5, 4]);
        assert_eq!(painted(tall, tall, 1, false), [4, 1, 5, 2, 6, 3]);
    }

    #[test]
    fn every_format_gives_the_same_colour() {
        let deep = |low: u32, high: u32| (low << 2 | 20 << 12 | high << 22).to_le_bytes();
        let orders = [(Format::Rgb, [30, 20, 10, 0]), (Format::Bgr10, deep(10, 30)), (Format::Rgb10, deep(30, 10))];
        assert_eq!(orders.map(|(format, pixel)| format.to_bgr(pixel)), [[10, 20, 30, 0]; 3]);
    }

    #[test]
    fn a_short_frame_is_an_error() {
        let (area, shape) = (Rect::at(0, 0, 2, 2), Shape { width: 2, height: 2, stride: 8, format: Format::Bgr });
        for turn in [0, 2] {
            let frame = Frame { bytes: &[0; 12], shape, turn, bottom_row_first: false };
            assert!(Canvas::new(area).paint(&frame, area).is_err());
        }
    }
}
