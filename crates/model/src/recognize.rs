//! The one interface to text recognition, which an agent and its host both implement.

use crate::image::Bitmap;
use crate::ocr::Reading;
use crate::{Budget, Result};

/// Anything that recognises text, or has that done.
pub trait Recognize: Send + Sync {
    /// The rectangles count from the image's top left corner.
    fn recognize(&self, image: &Bitmap, budget: &Budget) -> Result<Reading>;
}
