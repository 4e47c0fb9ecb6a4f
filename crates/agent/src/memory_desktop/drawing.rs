//! Draws the screen. Each window and widget is a plain rectangle, whose colour changes with anything that it shows.

use super::world::World;
use deskglove_model::Rect;
use deskglove_model::image::Bitmap;
use std::hash::{DefaultHasher, Hash, Hasher};

const BYTES_PER_PIXEL: usize = 4;

fn colour_of(look: impl Hash) -> [u8; BYTES_PER_PIXEL] {
    let mut hasher = DefaultHasher::new();
    look.hash(&mut hasher);
    (hasher.finish() as u32).to_le_bytes()
}

impl World {
    pub fn draw(&self, area: Rect) -> Bitmap {
        let mut bytes = vec![0; area.area() as usize * BYTES_PER_PIXEL];
        let mut fill = |rect: Rect, colour: [u8; BYTES_PER_PIXEL]| {
            let Some(rect) = rect.intersect(&area) else { return };
            let row = colour.repeat(rect.width() as usize);
            for y in rect.top..rect.bottom {
                let start = ((y - area.top) * area.width() + rect.left - area.left) as usize * BYTES_PER_PIXEL;
                bytes[start..start + row.len()].copy_from_slice(&row);
            }
        };
        for window in self.windows.iter().rev().filter(|window| !window.minimized) {
            fill(window.rect, colour_of(&window.title));
            for (widget, rect) in self.shown_in(window.handle) {
                fill(rect, colour_of((&widget.name, widget.value(), widget.is_on(), widget.enabled)));
            }
        }
        Bitmap::new(area, bytes).expect("the area is not empty")
    }
}
