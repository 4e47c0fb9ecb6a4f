//! Draws control indexes onto a screenshot.

use super::Placement;
use super::codec::{decode_png, encode_png};
use crate::{Point, Rect, Result};

const COLORS: [[u8; 3]; 4] = [[200, 0, 60], [0, 90, 200], [0, 120, 60], [130, 40, 180]];
const WHITE: [u8; 3] = [255; 3];
/// The digits 0 to 9, three dots wide and five high, one octal digit a row.
const DIGITS: [u16; 10] = [0o75557, 0o26227, 0o71747, 0o71717, 0o55711, 0o74717, 0o74757, 0o71122, 0o75757, 0o75717];
const DOT: i32 = 2;
const MAX_PLACES: usize = 100;

struct Canvas {
    bounds: Rect,
    rgb: Vec<u8>,
    labels: Vec<Rect>,
}

impl Canvas {
    fn fill(&mut self, rect: Rect, color: [u8; 3]) {
        let Some(rect) = rect.intersect(&self.bounds) else { return };
        for y in rect.top..rect.bottom {
            let start = y as usize * self.bounds.width() as usize + rect.left as usize;
            self.rgb.as_chunks_mut::<3>().0[start..][..rect.width() as usize].fill(color);
        }
    }

    fn frame(&mut self, rect: Rect, color: [u8; 3]) {
        self.fill(Rect { bottom: rect.top + 1, ..rect }, color);
        self.fill(Rect { top: rect.bottom - 1, ..rect }, color);
        self.fill(Rect { right: rect.left + 1, ..rect }, color);
        self.fill(Rect { left: rect.right - 1, ..rect }, color);
    }

    /// Draws a frame's number. The label straddles the top edge, so that it hides little of a caption, and takes the
    /// first place where it hides no other label.
    fn label(&mut self, frame: Rect, number: u64, color: [u8; 3]) {
        let (digits, y) = (number.to_string(), (frame.top - 4 * DOT).max(0));
        let area = |x| Rect::at(x, y, (digits.len() as i32 * 4 + 1) * DOT, 7 * DOT);
        let near: Vec<_> = self.labels.iter().filter(|other| (other.top - y).abs() < 7 * DOT).collect();
        let mut places = (frame.left..frame.right).step_by(2 * DOT as usize).take(MAX_PLACES);
        let free = places.find(|x| near.iter().all(|other| other.intersect(&area(*x)).is_none()));
        let x = free.unwrap_or(frame.left);
        self.labels.extend(free.map(area));
        self.fill(area(x), color);
        for (place, digit) in (0..).zip(digits.bytes()) {
            let glyph = DIGITS[usize::from(digit - b'0')];
            for dot in (0..15).filter(|dot| glyph >> (14 - dot) & 1 == 1) {
                self.fill(Rect::at(x + (place * 4 + 1 + dot % 3) * DOT, y + (1 + dot / 3) * DOT, DOT, DOT), WHITE);
            }
        }
    }
}

/// Frames each rectangle, given in screen pixels, and writes its index in the corner.
pub fn draw_marks(png: &[u8], placement: &Placement, marks: &[(u64, Rect)]) -> Result<Vec<u8>> {
    let (width, height, rgb) = decode_png(png)?;
    let mut canvas = Canvas { bounds: Rect::at(0, 0, width as i32, height as i32), rgb, labels: Vec::new() };
    let placed: Vec<_> = marks
        .iter()
        .filter_map(|(index, rect)| {
            let from = placement.to_image(Point { x: rect.left, y: rect.top });
            let to = placement.to_image(Point { x: rect.right, y: rect.bottom });
            let rect = Rect { left: from.x, top: from.y, right: to.x, bottom: to.y }.intersect(&canvas.bounds)?;
            Some((*index, rect, COLORS[*index as usize % COLORS.len()]))
        })
        .collect();
    placed.iter().for_each(|(_, rect, color)| canvas.frame(*rect, *color));
    placed.iter().for_each(|(index, rect, color)| canvas.label(*rect, *index, *color));
    encode_png(width, height, &canvas.rgb)
}
