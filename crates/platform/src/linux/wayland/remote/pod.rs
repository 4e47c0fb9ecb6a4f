//! The few messages of PipeWire's POD format that a video stream needs. A value is its size, its type and its body,
//! padded to 8 bytes.

use crate::linux::wayland::pixels::Format;

const ID: u32 = 3;
const INT: u32 = 4;
const OBJECT: u32 = 15;
const CHOICE: u32 = 19;
const ONE_OF: u32 = 3;
const ANY_FLAG_OF: u32 = 4;

const FORMAT_OBJECT: u32 = 0x40003;
const BUFFERS_OBJECT: u32 = 0x40004;
const OFFERED_FORMATS: u32 = 3;
pub const CHOSEN_FORMAT: u32 = 4;
const BUFFERS: u32 = 5;

const MEDIA_TYPE: u32 = 1;
const MEDIA_SUBTYPE: u32 = 2;
const VIDEO_FORMAT: u32 = 0x20001;
const VIDEO_SIZE: u32 = 0x20003;
const DATA_TYPE: u32 = 6;
const VIDEO: u32 = 2;
const RAW: u32 = 1;
/// PipeWire's ids for BGRx, BGRA, RGBx and RGBA.
const FORMATS: [(u32, Format); 4] = [(8, Format::Bgr), (12, Format::Bgr), (7, Format::Rgb), (11, Format::Rgb)];
/// These flags ask for a pointer or a file, and not for the memory of a graphics card.
const PLAIN_MEMORY: u32 = 1 << 1 | 1 << 2;

fn value(kind: u32, body: &[u32]) -> Vec<u32> {
    [&[4 * body.len() as u32, kind], body, &[0][..body.len() % 2]].concat()
}

/// The first of `values` is the default.
fn choice(way: u32, kind: u32, values: &[u32]) -> Vec<u32> {
    value(CHOICE, &[&[way, 0, 4, kind], values].concat())
}

/// Builds an object. It is made of 64-bit words, so that it is aligned as PipeWire needs.
fn object(kind: u32, purpose: u32, properties: &[(u32, Vec<u32>)]) -> Vec<u64> {
    let properties = properties.iter().flat_map(|(key, value)| [*key, 0].into_iter().chain(value.iter().copied()));
    let words = value(OBJECT, &[kind, purpose].into_iter().chain(properties).collect::<Vec<_>>());
    let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_ne_bytes).collect();
    bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}

pub fn offered_formats() -> Vec<u64> {
    let formats = choice(ONE_OF, ID, &[&[FORMATS[0].0][..], &FORMATS.map(|(id, _)| id)].concat());
    object(
        FORMAT_OBJECT,
        OFFERED_FORMATS,
        &[(MEDIA_TYPE, value(ID, &[VIDEO])), (MEDIA_SUBTYPE, value(ID, &[RAW])), (VIDEO_FORMAT, formats)],
    )
}

pub fn wanted_buffers() -> Vec<u64> {
    object(BUFFERS_OBJECT, BUFFERS, &[(DATA_TYPE, choice(ANY_FLAG_OF, INT, &[PLAIN_MEMORY]))])
}

/// Reads the format, width and height from the body of a format object.
pub fn chosen_format(body: &[u32]) -> Option<(Format, usize, usize)> {
    let property = |wanted: u32| {
        let mut rest = body.get(2..)?;
        loop {
            let (&[key, _, size, kind], after) = rest.split_first_chunk()?;
            if key == wanted {
                return after.get(if kind == CHOICE { 4 } else { 0 }..size as usize / 4);
            }
            rest = after.get((size as usize).div_ceil(8) * 2..)?;
        }
    };
    let (id, &[width, height]) = (*property(VIDEO_FORMAT)?.first()?, property(VIDEO_SIZE)?.first_chunk()?);
    Some((FORMATS.iter().find(|(known, _)| *known == id)?.1, width as usize, height as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_is_read_plain_or_as_a_choice_and_never_past_its_end() {
        let format = [VIDEO_FORMAT, 0, 20, CHOICE, 0, 0, 4, ID, 7, 0];
        let body = [&[FORMAT_OBJECT, CHOSEN_FORMAT][..], &format, &[VIDEO_SIZE, 0, 8, 10, 640, 480]].concat();
        assert_eq!(chosen_format(&body), Some((Format::Rgb, 640, 480)));
        assert!((0..body.len()).all(|length| chosen_format(&body[..length]).is_none()));
    }
}
