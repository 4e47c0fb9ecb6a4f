//! What recent screenshots showed, kept to tell whether a pixel picked from one is still true.

use deskglove_model::image::{Bitmap, PackedBitmap};
use deskglove_model::protocol::observe::FrameId;
use deskglove_model::{Code, Error, Handle, Result, WindowList};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

const MAX_FRAMES: usize = 32;
/// The limit for all kept screenshots except the newest.
const MAX_BYTES: usize = 48 << 20;
/// Packing a screenshot waits this long, so that it does not delay the reply.
const PACKING_DELAY: Duration = Duration::from_millis(10);

/// One screenshot, with the windows as they were when it was taken.
pub struct Frame {
    id: FrameId,
    pub revision: u64,
    pub pixels: LazyLock<PackedBitmap, Box<dyn FnOnce() -> PackedBitmap + Send>>,
    /// The window that was pictured, or `None` for the whole screen.
    pub window: Option<Handle>,
    pub windows: WindowList,
}

pub struct Frames {
    /// The revision rises with every input, from whichever host it came.
    revision: AtomicU64,
    /// Ids start at a random number, so that an id from an earlier agent matches nothing.
    next_id: AtomicU64,
    max_frames: usize,
    kept: Mutex<VecDeque<Arc<Frame>>>,
}

pub fn stale(why: impl std::fmt::Display) -> Error {
    Error::new(Code::StaleObservation, format!("the observation's pixels are out of date: {why}"))
}

impl Frames {
    pub fn new() -> Self {
        Self::marked(0, MAX_FRAMES)
    }

    /// Each id gets the bits of `mark`, which must lie above the lowest 62.
    pub fn marked(mark: FrameId, max_frames: usize) -> Self {
        let next_id = AtomicU64::new(fastrand::u64(..1 << 62) | mark);
        Self { revision: AtomicU64::new(0), next_id, max_frames, kept: Mutex::default() }
    }

    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::SeqCst)
    }

    /// Runs `input`. Screenshots from before or during it are checked more strictly from then on.
    pub fn outdated_by<T>(&self, input: impl FnOnce() -> T) -> T {
        self.revision.fetch_add(1, Ordering::SeqCst);
        let outcome = input();
        self.revision.fetch_add(1, Ordering::SeqCst);
        outcome
    }

    pub fn keep(&self, revision: u64, bitmap: Bitmap, window: Option<Handle>, windows: WindowList) -> FrameId {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let pixels = LazyLock::new(Box::new(move || PackedBitmap::new(&bitmap)) as _);
        let frame = Arc::new(Frame { id, revision, pixels, window, windows });
        let mut kept = self.kept.lock();
        let size = |kept: &VecDeque<Arc<Frame>>| kept.iter().map(|frame| frame.pixels.size_in_bytes()).sum::<usize>();
        while !kept.is_empty() && (kept.len() >= self.max_frames || size(&kept) > MAX_BYTES) {
            kept.pop_front();
        }
        kept.push_back(frame.clone());
        let _ = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(PACKING_DELAY);
            LazyLock::force(&frame.pixels);
        });
        id
    }

    pub fn get(&self, id: FrameId) -> Result<Arc<Frame>> {
        let found = self.kept.lock().iter().find(|frame| frame.id == id).cloned();
        found.ok_or_else(|| stale("they are no longer kept"))
    }
}
