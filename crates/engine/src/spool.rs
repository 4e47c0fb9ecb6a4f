//! Keeps records on disk, in a bounded file that vanishes with the server, so that they cost no memory.

use deskglove_files::Ring;
use deskglove_machines::paths::make_private_folder;
use parking_lot::Mutex;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy)]
pub struct Span {
    start: u64,
    pub length: usize,
}

pub struct Spool {
    folder: PathBuf,
    capacity: u64,
    ring: Mutex<Option<Ring>>,
}

impl Spool {
    pub fn new(folder: &Path, capacity: u64) -> Self {
        Self { folder: folder.into(), capacity, ring: Mutex::default() }
    }

    /// Returns `None` if the disk does not take the bytes.
    pub fn put(&self, bytes: &[u8]) -> Option<Span> {
        let mut ring = self.ring.lock();
        if ring.is_none() {
            let _ = make_private_folder(&self.folder);
            *ring = [self.folder.clone(), std::env::temp_dir()]
                .iter()
                .find_map(|folder| Ring::new(folder, self.capacity).ok());
        }
        let start = ring.as_ref()?.end();
        ring.as_mut()?.append(bytes).ok().map(|()| Span { start, length: bytes.len() })
    }

    /// Returns `None` once newer records have overwritten the span.
    pub fn get(&self, span: Span) -> Option<Vec<u8>> {
        self.ring.lock().as_mut()?.read(span.start, span.length).ok()
    }
}
