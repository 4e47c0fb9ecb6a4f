//! Recognises text for one desktop, whether its agent or its console asks.

use crate::Secrets;
use deskglove_model::image::Bitmap;
use deskglove_model::ocr::Reading;
use deskglove_model::{Budget, Recognize, Result};
use deskglove_ocr::Recognizer;
use std::sync::Arc;

pub(crate) struct Sight {
    /// All desktops of a server share it, and so its memory.
    pub recognizer: Arc<Recognizer>,
    pub secrets: Arc<Secrets>,
}

impl Recognize for Sight {
    fn recognize(&self, image: &Bitmap, budget: &Budget) -> Result<Reading> {
        let mut reading = self.recognizer.read(image, budget)?;
        self.secrets.redact_misread(&mut reading, budget)?;
        Ok(reading)
    }
}
