//! Scaling and PNG coding.

use super::{Bitmap, Placement, strips};
use crate::{Error, Rect, Result};
use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use std::sync::LazyLock;

/// Bounds what a PNG from a guest may make the host allocate.
const MAX_DECODED_BYTES: usize = 128 << 20;
const MAX_THREADS: usize = 4;
/// One row in this many is looked at to tell a photograph from an app.
const SAMPLED_ROWS: usize = 16;

fn failure(error: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot process the screenshot: {error}"))
}

/// The bitmap as a PNG of the size that `placement` gives.
pub fn scaled_png(bitmap: &Bitmap, placement: &Placement) -> Result<Vec<u8>> {
    scaled_png_during(bitmap, placement, || Ok(()))
}

/// Like `scaled_png`, but the encoding runs on other threads while this one does `other_work`.
pub fn scaled_png_during(
    bitmap: &Bitmap,
    placement: &Placement,
    other_work: impl FnOnce() -> Result<()>,
) -> Result<Vec<u8>> {
    // The pool is kept, because a new thread often waits behind its parent while another core idles.
    static THREADS: LazyLock<Result<ThreadPool, ThreadPoolBuildError>> = LazyLock::new(|| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        ThreadPoolBuilder::new().num_threads(cores.min(MAX_THREADS)).build()
    });
    let mut png = Ok(Vec::new());
    THREADS.as_ref().map_err(failure)?.in_place_scope(|scope| {
        scope.spawn(|_| png = scale_and_encode(bitmap, placement));
        other_work()
    })?;
    png
}

fn scale_and_encode(bitmap: &Bitmap, placement: &Placement) -> Result<Vec<u8>> {
    let (width, height) = (bitmap.rect.width() as u32, bitmap.rect.height() as u32);
    let mut scaled;
    let pixels = if (width, height) == (placement.width, placement.height) {
        &bitmap.bytes[..]
    } else {
        let source = ImageRef::new(width, height, &bitmap.bytes, PixelType::U8x4).map_err(failure)?;
        scaled = Image::new(placement.width, placement.height, PixelType::U8x4);
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom)).use_alpha(false);
        Resizer::new().resize(&source, &mut scaled, &options).map_err(failure)?;
        scaled.buffer()
    };
    let (pixels, Placement { width, height, .. }) = (pixels.as_chunks::<4>().0, *placement);
    if !is_mostly_flat(pixels, width as usize) {
        let rgb: Vec<[u8; 3]> = pixels.iter().map(|&[b, g, r, _]| [r, g, b]).collect();
        return encode_png(width, height, rgb.as_flattened());
    }
    let stream = strips::zlib_stream(pixels, width as usize).ok_or_else(|| failure("deflating it failed"))?;
    write_png(width, height, |writer| writer.write_chunk(png::chunk::IDAT, &stream))
}

/// Whether the image looks like an app and not like a photograph. Apps repeat colours and letters exactly, which
/// deflate finds best without a PNG filter. A photograph needs a filter.
fn is_mostly_flat(pixels: &[[u8; 4]], width: usize) -> bool {
    let rows = pixels.chunks(width).step_by(SAMPLED_ROWS);
    let changes: usize = rows.clone().map(|row| row.windows(2).filter(|pair| pair[0] != pair[1]).count()).sum();
    changes * 3 < rows.count() * width
}

pub fn encode_png(width: u32, height: u32, rgb: &[u8]) -> Result<Vec<u8>> {
    write_png(width, height, |writer| writer.write_image_data(rgb))
}

fn write_png(
    width: u32,
    height: u32,
    add_pixels: impl FnOnce(&mut png::Writer<&mut Vec<u8>>) -> Result<(), png::EncodingError>,
) -> Result<Vec<u8>> {
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header().map_err(failure)?;
    add_pixels(&mut writer).and_then(|()| writer.finish()).map_err(failure)?;
    Ok(png)
}

impl Bitmap {
    pub fn to_png(&self) -> Result<Vec<u8>> {
        scaled_png(self, &Placement::fit(self.rect, Some(0), false))
    }

    /// Reads a PNG, or the binary PPM that some hypervisors make.
    pub fn decode(file: &[u8]) -> Result<Self> {
        let (width, height, rgb) = if file.starts_with(b"P6") { decode_ppm(file) } else { decode_png(file) }?;
        let pixels: Vec<[u8; 4]> = rgb.as_chunks::<3>().0.iter().map(|&[r, g, b]| [b, g, r, 0]).collect();
        Self::new(Rect::at(0, 0, width as i32, height as i32), pixels.into_flattened())
            .ok_or_else(|| failure("its size is wrong"))
    }
}

fn decode_ppm(ppm: &[u8]) -> Result<(u32, u32, Vec<u8>)> {
    let side = |digits| std::str::from_utf8(digits).ok()?.parse::<u16>().ok().map(u32::from);
    match ppm.splitn(5, u8::is_ascii_whitespace).collect::<Vec<_>>()[..] {
        [_, width, height, b"255", rgb] => {
            side(width).zip(side(height)).map(|(width, height)| (width, height, rgb.into()))
        }
        _ => None,
    }
    .ok_or_else(|| failure("its header is malformed"))
}

/// The width, height and RGB bytes of a PNG. Its transparency is dropped.
pub(super) fn decode_png(png: &[u8]) -> Result<(u32, u32, Vec<u8>)> {
    let mut decoder = png::Decoder::new(std::io::Cursor::new(png));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().map_err(failure)?;
    let area = u64::from(reader.info().width) * u64::from(reader.info().height);
    let size = reader.output_buffer_size().filter(|_| area <= MAX_DECODED_BYTES as u64 / 3);
    let mut samples = vec![0; size.ok_or_else(|| failure("it is too large"))?];
    let frame = reader.next_frame(&mut samples).map_err(failure)?;
    let rgb = match frame.color_type.samples() {
        3 => samples,
        4 => samples.as_chunks().0.iter().flat_map(|&[r, g, b, _]| [r, g, b]).collect(),
        grey_and_alpha => samples.iter().step_by(grey_and_alpha).flat_map(|&grey| [grey; 3]).collect(),
    };
    Ok((frame.width, frame.height, rgb))
}
