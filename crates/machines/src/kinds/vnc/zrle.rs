//! The lossless encoding ZRLE: tiles of 64 by 64 pixels, in one zlib stream that lasts as long as the connection.
//!
//! Only about one tile is inflated at a time, so data that inflates to any size costs no memory.

use super::framebuffer::Framebuffer;
use super::wire::{Wire, bad_message};
use deskglove_model::image::Pixel;
use deskglove_model::{Error, Rect, Result};
use std::ops::Range;
use zlib_rs::{Inflate, InflateFlush};

const TILE_SIDE: i32 = 64;
/// The longest tile has a type, and then a colour and a run length for each pixel.
const MAX_TILE_BYTES: usize = 1 + 4 * (TILE_SIDE * TILE_SIDE) as usize;
const INFLATED_BYTES: usize = 4 * MAX_TILE_BYTES;
const MAX_COMPRESSED_BYTES: usize = 128 << 20;
const ZLIB_WINDOW_BITS: u8 = 15;
/// This bit of a tile's type, or of an index into its palette, announces runs.
const RUNS: u8 = 0x80;

fn damaged() -> Error {
    bad_message("compressed pixels that are damaged, or do not fit their rectangle")
}

pub struct Decoder {
    zlib: Inflate,
    /// The bytes that were read from the wire and are not inflated yet.
    compressed: Vec<u8>,
    inflated: Box<[u8]>,
    unread: Range<usize>,
}

impl Decoder {
    pub fn new() -> Self {
        let (zlib, inflated) = (Inflate::new(true, ZLIB_WINDOW_BITS), vec![0; INFLATED_BYTES].into());
        Self { zlib, compressed: Vec::new(), inflated, unread: 0..0 }
    }

    /// Inflates until a whole tile must be there, or the rectangle's data has ended. `on_wire` is how much of it is left.
    async fn inflate(&mut self, wire: &mut Wire, on_wire: &mut usize) -> Result<()> {
        while self.unread.len() < MAX_TILE_BYTES {
            if self.compressed.is_empty() && *on_wire > 0 {
                self.compressed.extend_from_slice(wire.read_some(*on_wire).await?);
                *on_wire -= self.compressed.len();
            }
            self.inflated.copy_within(self.unread.clone(), 0);
            let (kept, read, written) = (self.unread.len(), self.zlib.total_in(), self.zlib.total_out());
            let room = &mut self.inflated[kept..];
            self.zlib.decompress(&self.compressed, room, InflateFlush::NoFlush).map_err(|_| damaged())?;
            let (read, written) = ((self.zlib.total_in() - read) as usize, (self.zlib.total_out() - written) as usize);
            self.compressed.drain(..read);
            self.unread = 0..kept + written;
            if read + written == 0 {
                return if self.compressed.is_empty() { Ok(()) } else { Err(damaged()) };
            }
        }
        Ok(())
    }

    /// Reads one rectangle, and paints it.
    pub async fn read(&mut self, wire: &mut Wire, area: Rect, screen: &mut Framebuffer) -> Result<()> {
        let (mut on_wire, mut pixels) =
            (wire.read_length("compressed pixels", MAX_COMPRESSED_BYTES).await?, Vec::new());
        for top in (area.top..area.bottom).step_by(TILE_SIDE as usize) {
            for left in (area.left..area.right).step_by(TILE_SIDE as usize) {
                let tile = Rect::at(left, top, TILE_SIDE.min(area.right - left), TILE_SIDE.min(area.bottom - top));
                self.inflate(wire, &mut on_wire).await?;
                let mut data = TileData(&self.inflated[self.unread.clone()]);
                data.decode(tile.width() as usize, tile.height() as usize, &mut pixels).ok_or_else(damaged)?;
                self.unread.start = self.unread.end - data.0.len();
                screen.paint(tile, &pixels)?;
            }
        }
        self.inflate(wire, &mut on_wire).await?;
        if self.unread.is_empty() { Ok(()) } else { Err(damaged()) }
    }
}

/// Inflated bytes that begin with a tile. Each method returns `None` if they end early or make no sense.
struct TileData<'a>(&'a [u8]);

impl TileData<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn colour(&mut self) -> Option<Pixel> {
        let (&[blue, green, red], rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some([blue, green, red, 0])
    }

    fn colours(&mut self, count: usize) -> Option<Vec<Pixel>> {
        (0..count).map(|_| self.colour()).collect()
    }

    fn run_length(&mut self) -> Option<usize> {
        let mut length = 1;
        loop {
            let more = self.byte()?;
            length += usize::from(more);
            if more < u8::MAX {
                return Some(length);
            }
        }
    }

    /// Reads a colour and how often it repeats. Without a palette, each run states its own colour.
    fn run(&mut self, palette: &[Pixel]) -> Option<(Pixel, usize)> {
        if palette.is_empty() {
            return Some((self.colour()?, self.run_length()?));
        }
        let index = self.byte()?;
        Some((*palette.get(usize::from(index & !RUNS))?, if index & RUNS == 0 { 1 } else { self.run_length()? }))
    }

    /// Replaces `pixels` with exactly those of the tile.
    fn decode(&mut self, width: usize, height: usize, pixels: &mut Vec<Pixel>) -> Option<()> {
        let (kind, count) = (self.byte()?, width * height);
        let palette = self.colours((kind & !RUNS).into())?;
        pixels.clear();
        match kind {
            0 => *pixels = self.colours(count)?,
            1 => pixels.resize(count, *palette.first()?),
            2..=16 => {
                let bits = match kind {
                    2 => 1,
                    3..=4 => 2,
                    _ => 4,
                };
                for _ in 0..height {
                    let row = self.0.split_off(..(width * bits).div_ceil(8))?;
                    for bit in (0..width * bits).step_by(bits) {
                        let index = (row[bit / 8] << (bit % 8)) >> (8 - bits);
                        pixels.push(*palette.get(usize::from(index))?);
                    }
                }
            }
            128 | 130.. => {
                while pixels.len() < count {
                    let (colour, length) = self.run(&palette).filter(|(_, length)| pixels.len() + length <= count)?;
                    pixels.resize(pixels.len() + length, colour);
                }
            }
            _ => return None,
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: Pixel = [1, 2, 3, 0];
    const B: Pixel = [4, 5, 6, 0];

    fn decode(bytes: &[u8]) -> Option<Vec<Pixel>> {
        let mut pixels = Vec::new();
        TileData(bytes).decode(2, 2, &mut pixels).map(|()| pixels)
    }

    #[test]
    fn each_type_of_tile_is_decoded_and_none_may_end_early() {
        let tiles: [&[u8]; 5] = [
            &[0, 1, 2, 3, 4, 5, 6, 4, 5, 6, 4, 5, 6],
            &[2, 1, 2, 3, 4, 5, 6, 0b0100_0000, 0b1100_0000],
            &[3, 1, 2, 3, 9, 9, 9, 4, 5, 6, 0b0010_0000, 0b1010_0000],
            &[128, 1, 2, 3, 0, 4, 5, 6, 2],
            &[130, 1, 2, 3, 4, 5, 6, 0, 129, 2],
        ];
        for tile in tiles {
            assert_eq!(decode(tile), Some(vec![A, B, B, B]));
            assert!((0..tile.len()).all(|length| decode(&tile[..length]).is_none()));
        }
    }

    #[test]
    fn a_run_past_the_tile_and_an_index_past_the_palette_are_refused() {
        assert_eq!(decode(&[128, 1, 2, 3, 4]), None);
        assert_eq!(decode(&[130, 1, 2, 3, 4, 5, 6, 2, 0, 0, 0]), None);
        assert_eq!(decode(&[3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 0xff, 0xff]), None);
    }

    #[test]
    fn random_bytes_fill_the_tile_exactly_or_are_refused() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut bytes: Vec<_> = (0..random.usize(..80)).map(|_| random.u8(..) & random.u8(..) & 0x87).collect();
            bytes.insert(0, random.u8(..));
            assert!(decode(&bytes).is_none_or(|pixels| pixels.len() == 4));
        }
    }
}
