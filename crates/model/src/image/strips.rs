//! Deflates an image for a PNG, in strips that several threads share.

use rayon::prelude::*;
use zlib_rs::adler32::{adler32, adler32_combine};
use zlib_rs::{Deflate, DeflateFlush};

/// Strips are small, so that a thread which has to wait for a core holds up little.
const STRIP_BYTES: usize = 1 << 20;
/// This many bytes are converted at a time, so that they stay in the processor's cache.
const BATCH_BYTES: usize = 1 << 16;
/// The next higher level of compression saves a seventh of the bytes, and takes half as long again.
const LEVEL: i32 = 1;
const WINDOW_BITS: u8 = 15;
const ZLIB_HEADER: [u8; 2] = [0x78, 0x01];
const NO_FILTER: u8 = 0;

struct Strip {
    deflated: Vec<u8>,
    checksum: u32,
    plain_bytes: u64,
}

/// Converts four pixels at a time, as whole words.
fn to_rgb(pixels: &[[u8; 4]], rgb: &mut [u8]) {
    let ((fours, rest), (outs, out_rest)) = (pixels.as_chunks::<4>(), rgb.as_chunks_mut::<12>());
    for (four, out) in fours.iter().zip(outs) {
        let [a, b, c, d] = four.map(|pixel| u64::from(u32::from_le_bytes(pixel) & 0xff_ffff));
        out[..8].copy_from_slice(&(a << 40 | b << 16 | c >> 8).to_be_bytes());
        out[8..].copy_from_slice(&((c << 24 | d) as u32).to_be_bytes());
    }
    rest.iter().zip(out_rest.as_chunks_mut().0).for_each(|(&[b, g, r, _], out)| *out = [r, g, b]);
}

fn deflate(pixels: &[[u8; 4]], width: usize, is_last: bool) -> Option<Strip> {
    let (row_bytes, mut deflater) = (1 + 3 * width, Deflate::new(LEVEL, false, WINDOW_BITS));
    let rows_at_once = BATCH_BYTES.div_ceil(row_bytes);
    let mut plain = vec![NO_FILTER; rows_at_once * row_bytes];
    let mut room = vec![0; 2 * plain.len() + BATCH_BYTES];
    let (mut deflated, mut checksum) = (Vec::new(), 1);
    let mut feed = |input: &[u8], flush| {
        let (read, written) = (deflater.total_in(), deflater.total_out());
        deflater.compress(input, &mut room, flush).ok()?;
        let (read, written) = ((deflater.total_in() - read) as usize, (deflater.total_out() - written) as usize);
        deflated.extend_from_slice(&room[..written]);
        (read == input.len() && written < room.len()).then_some(())
    };
    for batch in pixels.chunks(rows_at_once * width) {
        batch.chunks(width).zip(plain.chunks_mut(row_bytes)).for_each(|(row, out)| to_rgb(row, &mut out[1..]));
        let plain = &plain[..batch.len() / width * row_bytes];
        checksum = adler32(checksum, plain);
        feed(plain, DeflateFlush::NoFlush)?;
    }
    // A flush ends on a whole byte, where the next strip can begin.
    feed(&[], if is_last { DeflateFlush::Finish } else { DeflateFlush::SyncFlush })?;
    Some(Strip { deflated, checksum, plain_bytes: (pixels.len() / width * row_bytes) as u64 })
}

/// The zlib stream of an RGB image's unfiltered rows, from pixels of blue, green, red and one unused byte.
pub fn zlib_stream(pixels: &[[u8; 4]], width: usize) -> Option<Vec<u8>> {
    in_strips(pixels, width, size_of_val(pixels).div_ceil(STRIP_BYTES))
}

fn in_strips(pixels: &[[u8; 4]], width: usize, count: usize) -> Option<Vec<u8>> {
    let parts = pixels.par_chunks((pixels.len() / width).div_ceil(count) * width).with_max_len(1);
    let count = parts.len();
    let deflated = parts.enumerate().map(|(number, part)| deflate(part, width, number + 1 == count));
    let strips: Vec<_> = deflated.collect::<Option<_>>()?;
    let checksum = strips.iter().fold(1, |sum, strip| adler32_combine(sum, strip.checksum, strip.plain_bytes));
    let mut stream = ZLIB_HEADER.to_vec();
    strips.iter().for_each(|strip| stream.extend_from_slice(&strip.deflated));
    stream.extend(checksum.to_be_bytes());
    Some(stream)
}

#[cfg(test)]
mod tests {
    use super::*;
    use zlib_rs::{Inflate, InflateFlush, Status};

    #[test]
    fn any_number_of_strips_inflates_to_the_same_rows() {
        for (width, height, strips) in [(1, 1, 1), (1, 3, 4), (7, 5, 2), (900, 301, 3), (30_000, 5, 2)] {
            let mut seed = 1u32;
            let mut noise = || {
                seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                (seed >> 24) as u8
            };
            let pixels: Vec<[u8; 4]> = (0..width * height).map(|_| std::array::from_fn(|_| noise())).collect();
            let rows = pixels.chunks(width).map(|row| row.iter().flat_map(|&[b, g, r, _]| [r, g, b]));
            let wanted: Vec<u8> = rows.flat_map(|row| [NO_FILTER].into_iter().chain(row)).collect();
            let (stream, mut inflated) = (in_strips(&pixels, width, strips).unwrap(), vec![0; wanted.len()]);
            let status = Inflate::new(true, WINDOW_BITS).decompress(&stream, &mut inflated, InflateFlush::Finish);
            assert!(matches!(status, Ok(Status::StreamEnd)) && inflated == wanted, "{width}x{height}");
        }
    }
}
