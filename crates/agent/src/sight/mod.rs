//! Text in a window's pixels, as a source of controls.
//!
//! The host recognises the text, so that a desktop needs no models. Each request therefore has a [`Sight`] of its own,
//! which asks the host that sent the request.

mod field;
mod masks;
mod nodes;
mod page;

pub use nodes::{field_for, find_again, lacking_in, text_node};
pub use page::{Page, above};

use deskglove_model::control::Tree;
use deskglove_model::image::Bitmap;
use deskglove_model::ocr::Reading;
use deskglove_model::{Code, Control, Error, Point, Recognize, Rect, Result};
use deskglove_platform::{Budget, ControlSource, Desktop, Hit, TreeOptions, View};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;

/// This is enough for a window with its open menus.
const MAX_REMEMBERED: usize = 4;

pub struct Sight {
    desktop: Arc<Desktop>,
    recognizer: Option<Arc<dyn Recognize>>,
    /// The newest readings, each with its image, or else why the host cannot read any.
    memory: Mutex<Result<VecDeque<(Bitmap, Reading)>>>,
}

impl Sight {
    pub fn new(desktop: Arc<Desktop>, recognizer: Option<Arc<dyn Recognize>>) -> Self {
        Self { desktop, recognizer, memory: Mutex::new(Ok(VecDeque::new())) }
    }

    fn recognize(&self, image: &Bitmap, budget: &Budget) -> Result<Reading> {
        let unasked = || Error::new(Code::Unsupported, "no host recognises text for this request");
        let (recognizer, mut memory) = (self.recognizer.as_ref().ok_or_else(unasked)?, self.memory.lock());
        let remembered = memory.as_mut().map_err(|error| error.clone())?;
        let known = remembered.iter().position(|(known, _)| known == image).and_then(|at| remembered.remove(at));
        let ask = || recognizer.recognize(image, budget).map(|new| new.translate(image.rect().left, image.rect().top));
        match known.map_or_else(ask, |(_, reading)| Ok(reading)) {
            Ok(reading) => {
                remembered.truncate(MAX_REMEMBERED - 1);
                remembered.push_front((image.clone(), reading.clone()));
                Ok(reading)
            }
            // The host is not asked again, so a late answer cannot pass for that to a newer image.
            Err(error) => {
                *memory = Err(error.clone());
                Err(error)
            }
        }
    }

    /// Whether the host can recognise text at all.
    pub fn is_available(&self, budget: &Budget) -> bool {
        Bitmap::new(Rect::at(0, 0, 1, 1), vec![0; 4]).is_some_and(|pixel| self.recognize(&pixel, budget).is_ok())
    }

    /// Whether the pixels of `control` are as they were in the newest reading of them.
    fn is_unchanged(&self, control: &Control) -> Result<bool> {
        let Some(rect) = control.rect else { return Ok(false) };
        let memory = self.memory.lock();
        let mut images = memory.iter().flatten().map(|(image, _)| image);
        let Some(then) = images.find_map(|image| image.crop(rect).filter(|part| part.rect() == rect)) else {
            return Ok(false);
        };
        Ok(!self.desktop.screen.capture(rect)?.differs_from(&then))
    }
}

impl ControlSource for Sight {
    fn tree(&self, view: &View, _: TreeOptions, budget: &Budget) -> Result<Tree> {
        Ok(nodes::tree(&self.page(view, budget)?, view))
    }

    fn control(&self, view: &View, id: &str, _: usize, budget: &Budget) -> Result<Control> {
        nodes::find_again(&self.page(view, budget)?, view, id)
    }

    fn subtree(&self, view: &View, root: &str, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        match self.control(view, root, 0, budget)? {
            window if window.depth == 0 => self.tree(view, options, budget),
            text => Ok(Tree { controls: vec![Control { depth: 0, ..text }], incomplete: None }),
        }
    }

    /// Recognition takes time, in which the window may have changed.
    fn hit_test(&self, view: &View, control: &Control, _: Point, budget: &Budget) -> Result<Hit> {
        if !self.is_unchanged(control)? {
            self.control(view, &control.id, 0, budget)?;
        }
        Ok(Hit::Control)
    }
}
