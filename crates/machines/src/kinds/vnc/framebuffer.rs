//! This side's copy of the server's screen.

use super::wire::bad_message;
use deskglove_model::image::{Bitmap, Pixel};
use deskglove_model::{Rect, Result};

const MAX_SIDE: u16 = 8192;
/// This many pixels take 64 MiB, and hold a 5K display.
const MAX_PIXELS: usize = 1 << 24;

pub struct Framebuffer {
    rect: Rect,
    bytes: Vec<u8>,
    /// Which pixels the server has sent. It is emptied once it has sent them all.
    painted: Vec<bool>,
    unpainted: usize,
    /// The last picture that was handed out, for as long as no pixel has changed.
    picture: Option<Bitmap>,
}

impl Framebuffer {
    pub fn new((width, height): (u16, u16)) -> Result<Self> {
        let pixels = usize::from(width) * usize::from(height);
        if pixels == 0 || pixels > MAX_PIXELS || width.max(height) > MAX_SIDE {
            return Err(bad_message(format_args!(
                "a screen size of {width}x{height}; a side can be from 1 to {MAX_SIDE}, with {MAX_PIXELS} pixels in all"
            ))
            .next("ask the user to choose another screen size on the VNC server"));
        }
        let rect = Rect::at(0, 0, width.into(), height.into());
        Ok(Self { rect, bytes: vec![0; pixels * 4], painted: vec![false; pixels], unpainted: pixels, picture: None })
    }

    pub fn rect(&self) -> Rect {
        self.rect
    }

    pub fn is_complete(&self) -> bool {
        self.unpainted == 0
    }

    pub fn check_inside(&self, area: Rect) -> Result<()> {
        if area.left < 0 || area.top < 0 || area.right > self.rect.right || area.bottom > self.rect.bottom {
            return Err(bad_message("a rectangle that lies outside its screen"));
        }
        Ok(())
    }

    /// Fills `area` with `pixels`, row by row.
    pub fn paint(&mut self, area: Rect, pixels: &[Pixel]) -> Result<()> {
        self.check_inside(area)?;
        let (stride, width) = (self.rect.width() as usize, area.width() as usize);
        for (y, row) in (area.top..area.bottom).zip(pixels.chunks_exact(width.max(1))) {
            let start = y as usize * stride + area.left as usize;
            let target = &mut self.bytes[start * 4..(start + width) * 4];
            if target != row.as_flattened() {
                target.copy_from_slice(row.as_flattened());
                self.picture = None;
            }
            if let Some(painted) = self.painted.get_mut(start..start + width) {
                self.unpainted -= painted.iter().filter(|was_painted| !**was_painted).count();
                painted.fill(true);
            }
        }
        if self.is_complete() {
            self.painted = Vec::new();
        }
        Ok(())
    }

    /// Returns `None` while the server has not sent every pixel.
    pub fn picture(&mut self) -> Option<Bitmap> {
        if self.picture.is_none() && self.is_complete() {
            self.picture = Bitmap::new(self.rect, self.bytes.clone());
        }
        self.picture.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pixel_that_is_sent_twice_does_not_stand_in_for_a_missing_one() {
        let mut screen = Framebuffer::new((2, 1)).unwrap();
        for _ in 0..2 {
            screen.paint(Rect::at(0, 0, 1, 1), &[[1, 2, 3, 0]]).unwrap();
        }
        assert_eq!(screen.picture(), None);
        screen.paint(Rect::at(1, 0, 1, 1), &[[4, 5, 6, 0]]).unwrap();
        assert_eq!(screen.picture(), Bitmap::new(screen.rect(), vec![1, 2, 3, 0, 4, 5, 6, 0]));
    }
}
