//! Recognises the text in a screenshot. It runs on the host, so that a guest or pod needs no models.
//!
//! The neural networks are slow, so they get as little as possible. Lines on flat backgrounds are found by their
//! shapes, and each line's result is kept by the hash of its pixels.

mod cache;
mod components;
mod cursors;
mod edges;
mod job;
mod letters;
mod lookalikes;
pub mod models;
mod networks;
mod reader;
mod segment;
mod strip;
#[cfg(test)]
mod tests;
mod words;

use deskglove_model::image::Bitmap;
use deskglove_model::ocr::Reading;
use deskglove_model::{Budget, Code, Error, Result};
use deskglove_platform::{free_large_blocks_at_once, trim_heap_at_rest};
use networks::Networks;
use parking_lot::Mutex;
use reader::{Caches, Reader};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// After this long without a read, the models and all results are dropped.
const REST: Duration = Duration::from_secs(20);
/// What is not read by then is left out. Its wait for other reads counts too.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// These hold a 5K screen.
const MAX_SIDE: i32 = 8192;
const MAX_PIXELS: i64 = 1 << 24;

struct Loaded {
    networks: Networks,
    caches: Caches,
    used_at: Instant,
}

/// It loads nothing until the first read. Reads take turns, since each uses all cores.
pub struct Recognizer {
    folder: PathBuf,
    loaded: Arc<Mutex<Option<Loaded>>>,
}

fn unload_at_rest(loaded: Weak<Mutex<Option<Loaded>>>) {
    let mut wait = REST;
    while !wait.is_zero() {
        std::thread::sleep(wait);
        let Some(loaded) = loaded.upgrade() else { return };
        let mut loaded = loaded.lock();
        wait = loaded.as_ref().map_or(Duration::ZERO, |loaded| REST.saturating_sub(loaded.used_at.elapsed()));
        loaded.take_if(|_| wait.is_zero());
    }
    trim_heap_at_rest();
}

impl Recognizer {
    /// `folder` holds the models.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, loaded: Arc::default() }
    }

    pub fn check_installed(&self) -> Result<()> {
        models::check_installed(&self.folder)
    }

    /// The rectangles count from the image's top left corner.
    pub fn read(&self, image: &Bitmap, budget: &Budget) -> Result<Reading> {
        let (rect, budget) = (image.rect(), budget.within(TIME_LIMIT));
        if rect.width().max(rect.height()) > MAX_SIDE || rect.area() > MAX_PIXELS {
            let reason = format!("{} by {} pixels are too many to recognise text in", rect.width(), rect.height());
            return Err(Error::new(Code::Unsupported, reason).next("make the window smaller"));
        }
        let busy = || Error::busy(format!("other text was being recognised for {TIME_LIMIT:?}"));
        let mut slot = self.loaded.try_lock_for(budget.remaining()).ok_or_else(busy)?;
        let loaded = match &mut *slot {
            Some(loaded) => loaded,
            empty => {
                self.check_installed()?;
                free_large_blocks_at_once();
                let (networks, watched) = (Networks::load(&self.folder)?, Arc::downgrade(&self.loaded));
                let _ = std::thread::Builder::new().spawn(move || unload_at_rest(watched));
                empty.insert(Loaded { networks, caches: Caches::default(), used_at: Instant::now() })
            }
        };
        let mut reader = Reader { networks: &loaded.networks, caches: &mut loaded.caches, budget: &budget };
        let reading = reader.read(&image.at_origin());
        loaded.used_at = Instant::now();
        reading
    }
}
