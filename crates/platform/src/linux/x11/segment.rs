//! Memory that is shared with the X server, which puts captured pixels there.

use super::Display;
use bytes::Bytes;
use memmap2::{Mmap, MmapOptions};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use std::fs::File;
use std::io;
use std::sync::Arc;
use x11rb::connection::Connection;
use x11rb::protocol::shm::ConnectionExt as _;

pub struct Segment {
    pub id: u32,
    pub size: usize,
    memory: File,
    display: Arc<Display>,
}

/// The fields drop in this order, so the mapping ends before the segment is free again.
struct Loan {
    pixels: Mmap,
    _segment: Arc<Segment>,
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.pixels
    }
}

impl Segment {
    pub fn attach(display: &Arc<Display>, size: usize) -> Option<Arc<Self>> {
        let memory = memfd_create("deskglove-capture", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING);
        let memory = File::from(memory.ok()?);
        memory.set_len(size as u64).ok()?;
        fcntl_add_seals(&memory, SealFlags::SHRINK).ok()?;
        let id = display.connection.generate_id().ok()?;
        display.connection.shm_attach_fd(id, memory.try_clone().ok()?, false).ok()?.check().ok()?;
        Some(Arc::new(Self { id, size, memory, display: display.clone() }))
    }

    pub fn is_lent(self: &mut Arc<Self>) -> bool {
        Arc::get_mut(self).is_none()
    }

    /// Returns the segment's first bytes without a copy. Nothing may be captured into it while it [is
    /// lent](Self::is_lent).
    pub fn lend(self: &Arc<Self>, length: usize) -> io::Result<Bytes> {
        // SAFETY: the file is sealed against shrinking, and the server writes to it only when it is asked to.
        let pixels = unsafe { MmapOptions::new().len(length.min(self.size)).populate().map(&self.memory) }?;
        Ok(Bytes::from_owner(Loan { pixels, _segment: self.clone() }))
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        let _ = self.display.connection.shm_detach(self.id);
    }
}
