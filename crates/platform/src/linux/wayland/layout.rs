//! Converts between the compositor's units and screen pixels.
//!
//! Screen pixels are those of the densest monitor, counted from the top left corner of all of them. So a rectangle
//! keeps its shape across monitors, and the image of a coarser one is enlarged.

use deskglove_model::{Point, Rect};
use wayland_client::protocol::wl_output::WlOutput;

#[derive(Debug, Clone)]
pub struct Output {
    pub proxy: WlOutput,
    pub logical: Rect,
    /// The monitor's size in its own pixels, before it is turned.
    pub mode: (i32, i32),
    /// The two low bits count quarter turns, and the third stands for a flip.
    pub turn: u32,
}

impl Output {
    pub fn new(proxy: WlOutput) -> Self {
        Self { proxy, logical: Rect::default(), mode: (0, 0), turn: 0 }
    }

    fn scale(&self) -> f64 {
        let width = if self.turn % 2 == 1 { self.mode.1 } else { self.mode.0 };
        f64::from(width.max(1)) / f64::from(self.logical.width())
    }
}

pub struct Layout {
    pub outputs: Vec<Output>,
    /// The rectangle around all outputs, in the compositor's units.
    pub logical: Rect,
    pub scale: f64,
}

impl Layout {
    pub fn new(mut outputs: Vec<Output>) -> Option<Self> {
        outputs.retain(|output| !output.logical.is_empty());
        let logical = outputs.iter().map(|output| output.logical).reduce(|all, one| all.union(&one))?;
        let scale = outputs.iter().map(Output::scale).reduce(f64::max)?;
        Some(Self { outputs, logical, scale })
    }

    pub fn point_to_screen(&self, Point { x, y }: Point) -> Point {
        let map = |at: i32, start: i32| ((f64::from(at) - f64::from(start)) * self.scale).round() as i32;
        Point { x: map(x, self.logical.left), y: map(y, self.logical.top) }
    }

    pub fn to_screen(&self, logical: Rect) -> Rect {
        let Point { x: left, y: top } = self.point_to_screen(Point { x: logical.left, y: logical.top });
        let Point { x: right, y: bottom } = self.point_to_screen(Point { x: logical.right, y: logical.bottom });
        Rect { left, top, right, bottom }
    }

    pub fn length_to_logical(&self, pixels: i32) -> i32 {
        (f64::from(pixels) / self.scale).round() as i32
    }

    pub fn to_logical(&self, rect: Rect) -> Rect {
        let [x, y, width, height] =
            [rect.left, rect.top, rect.width(), rect.height()].map(|at| self.length_to_logical(at));
        Rect::at(self.logical.left.saturating_add(x), self.logical.top.saturating_add(y), width, height)
    }

    pub fn bounds(&self) -> Rect {
        self.to_screen(self.logical)
    }
}
