//! Works out what has changed on a screen. The watcher keeps a checksum of each tile, so the sender needs to keep
//! nothing.

use super::{Bitmap, encode_png};
use crate::{Rect, Result};
use serde::{Deserialize, Serialize};

const SIDE: i32 = 64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tiles {
    pub screen: Rect,
    /// The checksum of each tile, row by row.
    sums: Vec<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Piece {
    pub rect: Rect,
    /// The length of the piece's PNG.
    pub bytes: usize,
}

/// The changed parts of a screen. The PNGs of the pieces travel with it, one after another.
#[derive(Debug, Serialize, Deserialize)]
pub struct ScreenUpdate {
    pub tiles: Tiles,
    pub pieces: Vec<Piece>,
}

impl Tiles {
    fn of(bitmap: &Bitmap) -> Self {
        let (rows, mut sums) = (bitmap.rows().collect::<Vec<_>>(), Vec::new());
        for band in rows.chunks(SIDE as usize) {
            let mut hashers = vec![crc32fast::Hasher::new(); band[0].len().div_ceil(4 * SIDE as usize)];
            for row in band {
                hashers.iter_mut().zip(row.chunks(4 * SIDE as usize)).for_each(|(hasher, part)| hasher.update(part));
            }
            sums.extend(hashers.into_iter().map(crc32fast::Hasher::finalize));
        }
        Self { screen: bitmap.rect, sums }
    }

    /// The rectangles that have changed. Neighbouring tiles are joined, because the viewer's page must decode each PNG
    /// separately.
    fn changed_since(&self, seen: &Self) -> Vec<Rect> {
        let Self { screen, sums } = self;
        if (*screen, sums.len()) != (seen.screen, seen.sums.len()) {
            return vec![*screen];
        }
        let differs: Vec<bool> = sums.iter().zip(&seen.sums).map(|(now, then)| now != then).collect();
        let mut rects = Vec::<Rect>::new();
        for (row, band) in (0..).zip(differs.chunks((screen.width() as usize).div_ceil(SIDE as usize))) {
            let mut left = screen.left;
            for run in band.chunk_by(|a, b| a == b) {
                let whole = Rect::at(left, screen.top + row * SIDE, run.len() as i32 * SIDE, SIDE);
                left = whole.right;
                let Some(rect) = whole.intersect(screen).filter(|_| run[0]) else { continue };
                let is_above =
                    |other: &&mut Rect| (other.left, other.right, other.bottom) == (rect.left, rect.right, rect.top);
                match rects.iter_mut().find(is_above) {
                    Some(above) => above.bottom = rect.bottom,
                    None => rects.push(rect),
                }
            }
        }
        rects
    }
}

impl Bitmap {
    fn png_of(&self, part: Rect) -> Result<Vec<u8>> {
        let (left, width) = ((part.left - self.rect.left) as usize, part.width() as usize);
        let rows = self.rows().skip((part.top - self.rect.top) as usize).take(part.height() as usize);
        let mut rgb = Vec::with_capacity(part.area() as usize);
        rows.for_each(|row| rgb.extend(row.as_chunks::<4>().0[left..][..width].iter().map(|&[b, g, r, _]| [r, g, b])));
        encode_png(width as u32, part.height() as u32, rgb.as_flattened())
    }

    /// The update and its PNGs, or `None` if the screen is still as it was seen.
    pub fn update_since(&self, seen: Option<&Tiles>) -> Result<Option<(ScreenUpdate, Vec<u8>)>> {
        let (tiles, mut pieces, mut pngs) = (Tiles::of(self), Vec::new(), Vec::new());
        for rect in seen.map_or(vec![self.rect], |seen| tiles.changed_since(seen)) {
            let png = self.png_of(rect)?;
            pieces.push(Piece { rect, bytes: png.len() });
            pngs.extend(png);
        }
        Ok((!pieces.is_empty()).then_some((ScreenUpdate { tiles, pieces }, pngs)))
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::painted;
    use super::*;

    #[test]
    fn only_the_tiles_that_changed_are_sent() {
        let (screen, ink) = (Rect::at(-100, 10, 200, 150), Rect::at(88, 130, 12, 30));
        let (whole, _) = painted(screen, Rect::default()).update_since(None).unwrap().unwrap();
        assert_eq!(whole.pieces[0].rect, screen);

        let (update, png) = painted(screen, ink).update_since(Some(&whole.tiles)).unwrap().unwrap();
        let corner = Rect { left: 28, top: 74, right: 100, bottom: 160 };
        assert_eq!(update.pieces.iter().map(|piece| piece.rect).collect::<Vec<_>>(), [corner]);
        assert_eq!(Bitmap::decode(&png).unwrap().bytes, painted(corner, ink).bytes);
        assert!(painted(screen, ink).update_since(Some(&update.tiles)).unwrap().is_none());

        let smaller = Rect::at(0, 0, 200, 149);
        assert_eq!(painted(smaller, ink).update_since(Some(&update.tiles)).unwrap().unwrap().0.pieces[0].rect, smaller);
    }
}
