//! A run-length packed bitmap, for keeping what earlier screenshots showed.

use super::Bitmap;
use crate::Rect;

const LONGEST_RUN: usize = 256;

fn run_length(pixels: &[[u8; 4]], pixel: [u8; 4]) -> usize {
    // Pixels are compared four at a time, which takes a single comparison.
    let whole = 4 * pixels.as_chunks::<4>().0.iter().take_while(|four| **four == [pixel; 4]).count();
    whole + pixels[whole..].iter().take_while(|next| **next == pixel).count()
}

pub struct PackedBitmap {
    rect: Rect,
    /// Each run is blue, green, red and its length less one. So the runs are never larger than the bitmap.
    runs: Vec<[u8; 4]>,
    row_starts: Vec<usize>,
}

impl PackedBitmap {
    pub fn new(bitmap: &Bitmap) -> Self {
        let (mut runs, mut row_starts) = (Vec::new(), vec![0]);
        for row in bitmap.rows() {
            let mut rest = row.as_chunks::<4>().0;
            while let Some(&pixel @ [b, g, r, _]) = rest.first() {
                let length = run_length(&rest[..rest.len().min(LONGEST_RUN)], pixel);
                runs.push([b, g, r, (length - 1) as u8]);
                rest = &rest[length..];
            }
            row_starts.push(runs.len());
        }
        runs.shrink_to_fit();
        Self { rect: bitmap.rect, runs, row_starts }
    }

    pub fn rect(&self) -> Rect {
        self.rect
    }

    pub fn size_in_bytes(&self) -> usize {
        self.runs.len() * 4
    }

    /// The part that lies within `area`, if any does.
    pub fn unpack(&self, area: Rect) -> Option<Bitmap> {
        let area = area.intersect(&self.rect)?;
        let mut bytes = Vec::with_capacity(area.area() as usize * 4);
        for row in (area.top..area.bottom).map(|y| (y - self.rect.top) as usize) {
            let runs = &self.runs[self.row_starts[row]..self.row_starts[row + 1]];
            let pixels =
                runs.iter().flat_map(|&[b, g, r, more]| std::iter::repeat_n([b, g, r, 0], usize::from(more) + 1));
            bytes.extend(pixels.skip((area.left - self.rect.left) as usize).take(area.width() as usize).flatten());
        }
        Bitmap::new(area, bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::painted;
    use super::*;

    #[test]
    fn any_part_comes_back_as_it_was() {
        let (ink, part) = (Rect::at(300, 22, 5, 3), Rect::at(290, 21, 20, 6));
        let packed = PackedBitmap::new(&painted(Rect::at(10, 20, 700, 10), ink));
        assert_eq!(packed.unpack(part), Some(painted(part, ink)));
        assert_eq!(packed.unpack(Rect::at(0, 0, 5, 5)), None);
    }
}
