//! A run-length packed bitmap, for keeping what earlier screenshots showed.

use super::Bitmap;
use crate::Rect;

pub struct PackedBitmap {
    rect: Rect,
    /// Blue, green, red and the run's length less one, so never larger than the bitmap.
    runs: Vec<[u8; 4]>,
    row_starts: Vec<usize>,
}

impl PackedBitmap {
    pub fn new(bitmap: &Bitmap) -> Self {
        let (mut runs, mut row_starts) = (Vec::new(), vec![0]);
        for row in bitmap.rows() {
            let equal_runs = row.as_chunks::<4>().0.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(256));
            runs.extend(equal_runs.map(|run| [run[0][0], run[0][1], run[0][2], (run.len() - 1) as u8]));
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
