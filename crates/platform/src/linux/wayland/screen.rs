//! The screen, over either way of capturing it.

use super::compositor::Compositor;
use super::layout::Layout;
use super::pixels::Canvas;
use crate::{Budget, Screen};
use deskglove_model::health::Check;
use deskglove_model::image::Bitmap;
use deskglove_model::{Rect, Result};
use std::sync::Arc;

pub trait Capture: Send + Sync {
    fn paint(&self, layout: &Layout, canvas: &mut Canvas) -> Result<()>;
    fn diagnose(&self) -> Check;
}

pub struct WaylandScreen {
    pub compositor: Arc<Compositor>,
    pub capture: Box<dyn Capture>,
}

impl Screen for WaylandScreen {
    fn bounds(&self) -> Result<Rect> {
        self.compositor.layout().map(|layout| layout.bounds())
    }

    fn displays(&self) -> Result<Vec<Rect>> {
        let layout = self.compositor.layout()?;
        Ok(layout.outputs.iter().map(|output| layout.to_screen(output.logical)).collect())
    }

    fn capture(&self, area: Rect) -> Result<Bitmap> {
        let mut canvas = Canvas::new(area);
        self.capture.paint(&self.compositor.layout()?, &mut canvas)?;
        canvas.finish()
    }

    fn activity_mark(&self) -> u64 {
        self.compositor.listener.activity.mark()
    }

    fn wait_for_activity(&self, mark: u64, budget: &Budget) -> Result<()> {
        self.compositor.listener.activity.wait_past(mark, budget)
    }

    fn diagnose(&self) -> Vec<Check> {
        vec![self.capture.diagnose(), super::clipboard::diagnose(&self.compositor)]
    }
}
