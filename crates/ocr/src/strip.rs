//! Prepares the picture of one line for the recognition model.

use deskglove_model::Rect;
use deskglove_model::image::{Bitmap, Pixel, contrast};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

/// A background may vary by this much, as on a shaded button.
pub const SHADING: u8 = 14;
const LEAST_CONTRAST: u16 = 50;
/// Ordinary text is at least this far from its background, and the corner of a border is not.
const STRONG_CONTRAST: u16 = 300;

/// A letter or word on a flat background.
#[derive(Clone, Copy)]
pub struct Ink {
    pub rect: Rect,
    background: Pixel,
    /// How far its strongest pixel is from the background.
    strength: u16,
    /// Nothing at all is drawn just around it, which is rare in a photograph.
    pub is_clean: bool,
    /// It has ink in the middle of its top and its bottom, as a box or a circle has.
    pub is_closed: bool,
}

fn distance(one: Pixel, other: Pixel) -> u16 {
    (0..3).map(|channel| u16::from(one[channel].abs_diff(other[channel]))).sum()
}

/// The colour that more than half of the pixels are close to, if there is one. This is Boyer and Moore's majority vote.
fn majority<'a>(pixels: impl Iterator<Item = &'a Pixel> + Clone) -> Option<Pixel> {
    let vote = |(leader, lead): (Pixel, u32), pixel: &Pixel| match contrast(leader, *pixel) <= SHADING {
        _ if lead == 0 => (*pixel, 1),
        true => (leader, lead + 1),
        false => (leader, lead - 1),
    };
    let (leader, _) = pixels.clone().fold(([0; 4], 0), vote);
    let balance: i64 = pixels.map(|pixel| if contrast(leader, *pixel) <= SHADING { 1 } else { -1 }).sum();
    (balance > 0).then_some(leader)
}

impl Ink {
    /// `outline` reaches a pixel beyond the ink to the left and the right. Returns `None` without a flat background.
    pub fn of(image: &Bitmap, outline: Rect) -> Option<Self> {
        let around = outline.inflate(0, 1);
        let (top, bottom) = (Rect { bottom: outline.top, ..around }, Rect { top: outline.bottom, ..around });
        let (left, right) = (Rect { right: outline.left + 1, ..outline }, Rect { left: outline.right - 1, ..outline });
        let ring = [top, bottom, left, right].into_iter().flat_map(|side| image.rows_in(side)).flatten();
        // A title bar is shaded from top to bottom, so that only each of its rows is flat.
        let shaded = || {
            let (top, bottom) = (majority(image.rows_in(top).flatten())?, majority(image.rows_in(bottom).flatten())?);
            (contrast(top, bottom) <= 3 * SHADING).then(|| std::array::from_fn(|at| top[at].midpoint(bottom[at])))
        };
        let background = majority(ring.clone()).or_else(shaded)?;
        let is_clean = ring.clone().filter(|pixel| contrast(**pixel, background) > 1).count() * 5 < ring.count();
        let ends = [outline.top, outline.bottom - 2].map(|y| Rect::at(outline.center().x, y, 1, 2));
        let is_closed =
            ends.iter().all(|end| image.rows_in(*end).flatten().any(|pixel| contrast(*pixel, background) > SHADING));
        let strength = image.rows_in(outline).flatten().map(|pixel| distance(*pixel, background)).max()?;
        Some(Self { rect: outline, background, strength: strength.max(LEAST_CONTRAST), is_clean, is_closed })
    }

    /// More of the same text.
    pub fn continued_in(&self, rect: Rect) -> Self {
        Self { rect, ..*self }
    }

    /// The text in `rect`, if it has the colours of this ink the other way round.
    pub fn inverse_in(&self, image: &Bitmap, rect: Rect) -> Option<Self> {
        let background = majority(image.rows_in(rect).flatten())?;
        let is_inverse =
            self.is_strong() && distance(background, self.background).abs_diff(self.strength) < LEAST_CONTRAST;
        is_inverse.then_some(Self { rect, background, ..*self })
    }

    pub fn is_strong(&self) -> bool {
        self.strength >= STRONG_CONTRAST
    }
}

/// The picture of one line, with a margin around its text.
pub struct Strip {
    pub width: i32,
    pub height: i32,
    pub pixels: Vec<Pixel>,
    /// It is not narrowed for the model, which takes longer and reads it a little differently.
    pub keeps_its_width: bool,
}

impl Strip {
    /// Draws the blobs black on white, whatever their colours. So a theme, a selection or a border changes nothing.
    pub fn of_ink(image: &Bitmap, blobs: &[Ink], area: Rect) -> Self {
        let mut pixels = vec![[255; 4]; area.area() as usize];
        for blob in blobs {
            let Some(rect) = blob.rect.intersect(&area).and_then(|rect| rect.intersect(&image.rect())) else {
                continue;
            };
            for (y, row) in (rect.top - area.top..).zip(image.rows_in(rect)) {
                let start = (y * area.width() + rect.left - area.left) as usize;
                for (target, pixel) in pixels[start..].iter_mut().zip(row) {
                    let ink = u32::from(distance(*pixel, blob.background)) * 255 / u32::from(blob.strength);
                    *target = [target[0].min(255 - ink.min(255) as u8); 4];
                }
            }
        }
        Self { width: area.width(), height: area.height(), pixels, keeps_its_width: false }
    }

    /// Draws a capital H that fills `rect`.
    pub fn draw_h(&mut self, rect: Rect) {
        let stroke = (rect.height() + 4) / 9;
        let bar = Rect::at(rect.left, rect.center().y - stroke / 2 - 1, rect.width(), stroke);
        for part in [Rect { right: rect.left + stroke, ..rect }, Rect { left: rect.right - stroke, ..rect }, bar] {
            let part = part.intersect(&Rect::at(0, 0, self.width, self.height)).unwrap_or_default();
            for y in part.top..part.bottom {
                self.pixels[(y * self.width + part.left) as usize..][..part.width() as usize].fill([0; 4]);
            }
        }
    }

    /// `area` must lie within the image.
    pub fn as_it_is(image: &Bitmap, area: Rect) -> Self {
        let pixels = image.rows_in(area).flatten().map(|&[blue, green, red, _]| [blue, green, red, 0]).collect();
        Self { width: area.width(), height: area.height(), pixels, keeps_its_width: false }
    }

    /// Names the picture in a cache. The key is random, so that no desktop can make two pictures collide.
    pub fn key(&self) -> u64 {
        static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        KEYS.hash_one((self.width, self.keeps_its_width, self.pixels.as_flattened()))
    }

    /// For each column, the first and the last row with ink. It suits a strip that `of_ink` made.
    pub fn inked_rows(&self) -> Vec<Option<(i32, i32)>> {
        let mut columns = vec![None; self.width as usize];
        for (y, row) in (0..).zip(self.pixels.chunks(self.width as usize)) {
            for (column, _) in columns.iter_mut().zip(row).filter(|(_, pixel)| pixel[0] < 190) {
                *column = Some((column.map_or(y, |(first, _)| first), y));
            }
        }
        columns
    }
}
