//! Converts the screen's pixels, at any colour depth, into those of a bitmap.

use super::{Display, OrFail};
use bytes::Bytes;
use deskglove_model::{Code, Error, Result};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt as _, ImageOrder, VisualClass};

/// The masks of blue, green and red in a bitmap's own pixels.
const BITMAP_MASKS: [u32; 3] = [0xff, 0xff00, 0xff_0000];

enum Colours {
    /// The bits of a pixel that hold blue, green and red.
    Masks([u32; 3]),
    /// A pixel is an index into these colours.
    Map(Vec<[u8; 3]>),
}

pub struct PixelFormat {
    pub depth: u8,
    bytes_per_pixel: usize,
    /// Each row is padded to a multiple of this many bytes.
    row_alignment: usize,
    is_big_endian: bool,
    colours: Colours,
}

impl PixelFormat {
    /// Only a colour map takes a request to the server. It is read each time, since apps change it.
    pub fn of_screen(display: &Display) -> Result<Self> {
        let setup = display.connection.setup();
        let unsupported = |problem: String| {
            Error::new(Code::Unsupported, format!("the screen cannot be captured: {problem}"))
                .next("ask the user to run the X server with 24-bit colour")
        };
        let described = setup.roots.iter().find(|screen| screen.root == display.root).and_then(|screen| {
            let mut visuals = screen.allowed_depths.iter().flat_map(|depth| &depth.visuals);
            let layout = setup.pixmap_formats.iter().find(|layout| layout.depth == screen.root_depth)?;
            Some((screen, visuals.find(|visual| visual.visual_id == screen.root_visual)?, layout))
        });
        let (screen, visual, layout) = described.ok_or_else(|| unsupported("its format is not described".into()))?;
        if !matches!(layout.bits_per_pixel, 8 | 16 | 24 | 32) {
            return Err(unsupported(format!("its pixels have {} bits", layout.bits_per_pixel)));
        }
        let colours = if [VisualClass::TRUE_COLOR, VisualClass::DIRECT_COLOR].contains(&visual.class) {
            Colours::Masks([visual.blue_mask, visual.green_mask, visual.red_mask])
        } else {
            // The monitor shows all windows through the installed map, which may be the active app's own.
            let installed = display.connection.list_installed_colormaps(display.root).x11()?.reply().x11()?.cmaps;
            let map = installed.first().copied().unwrap_or(screen.default_colormap);
            let indexes: Vec<u32> = (0..visual.colormap_entries.into()).collect();
            let colours = display.connection.query_colors(map, &indexes).x11()?.reply().x11()?.colors;
            Colours::Map(colours.iter().map(|it| [it.blue, it.green, it.red].map(|level| (level >> 8) as u8)).collect())
        };
        Ok(Self {
            depth: screen.root_depth,
            bytes_per_pixel: usize::from(layout.bits_per_pixel / 8),
            row_alignment: usize::from(layout.scanline_pad / 8).max(1),
            is_big_endian: setup.image_byte_order == ImageOrder::MSB_FIRST,
            colours,
        })
    }

    pub fn row_bytes(&self, width: usize) -> usize {
        (width * self.bytes_per_pixel).next_multiple_of(self.row_alignment)
    }

    /// Returns rows of blue, green, red and one unused byte. An image that is in that form already is not copied.
    pub fn convert(&self, image: Bytes, width: usize) -> Bytes {
        let is_bitmap = matches!(self.colours, Colours::Masks(BITMAP_MASKS)) && !self.is_big_endian;
        if width == 0 || (is_bitmap && self.bytes_per_pixel == 4 && self.row_bytes(width) == width * 4) {
            return image;
        }
        let mut converted = Vec::with_capacity(image.len() / self.bytes_per_pixel * 4);
        // Most of a screen consists of runs of one colour, so the last conversion is kept.
        let (mut last_pixel, mut last_colour): (&[u8], _) = (&[], [0; 4]);
        for row in image.chunks_exact(self.row_bytes(width)) {
            for pixel in row[..width * self.bytes_per_pixel].chunks_exact(self.bytes_per_pixel) {
                if pixel != last_pixel {
                    let [blue, green, red] = self.colour_of(pixel);
                    (last_pixel, last_colour) = (pixel, [blue, green, red, 0]);
                }
                converted.extend_from_slice(&last_colour);
            }
        }
        converted.into()
    }

    fn colour_of(&self, pixel: &[u8]) -> [u8; 3] {
        let append = |value: u32, byte: &u8| value << 8 | u32::from(*byte);
        let value = if self.is_big_endian { pixel.iter().fold(0, append) } else { pixel.iter().rfold(0, append) };
        match &self.colours {
            Colours::Masks(masks) => masks.map(|mask| {
                let (level, full) = (u64::from(value & mask), u64::from(mask.max(1)));
                ((level * 255 + full / 2) / full) as u8
            }),
            Colours::Map(colours) => colours.get(value as usize).copied().unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_is_dropped_and_the_byte_order_is_followed() {
        let colours = Colours::Masks([0x1f, 0x7e0, 0xf800]);
        let format = PixelFormat { depth: 16, bytes_per_pixel: 2, row_alignment: 4, is_big_endian: true, colours };
        let red_above_blue = Bytes::from_static(&[0xf8, 0, 9, 9, 0, 0x1f, 9, 9]);
        assert_eq!(format.convert(red_above_blue, 1)[..], [0, 0, 255, 0, 255, 0, 0, 0]);
    }
}
