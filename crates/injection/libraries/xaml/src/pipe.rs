//! The pipe to one agent. A single thread waits both for the agent's requests and for changes of the tree.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle, RawHandle};
use std::sync::Arc;
use windows::Win32::Foundation::{ERROR_IO_PENDING, HANDLE, WAIT_OBJECT_0};
use windows::Win32::Storage::FileSystem::{ReadFile, WriteFile};
use windows::Win32::System::IO::{GetOverlappedResult, OVERLAPPED};
use windows::Win32::System::Threading::{CreateEventW, INFINITE, SetEvent, WaitForMultipleObjects};

const MAX_REQUEST_BYTES: usize = 16 << 20;
const CHUNK_BYTES: usize = 64 << 10;

fn raw(handle: &OwnedHandle) -> HANDLE {
    HANDLE(handle.as_raw_handle())
}

pub struct Event(OwnedHandle);

impl Event {
    fn new(needs_manual_reset: bool) -> Option<Self> {
        // SAFETY: a handle that was just made has no other owner.
        unsafe {
            let handle = CreateEventW(None, needs_manual_reset, false, None).ok()?;
            Some(Self(OwnedHandle::from_raw_handle(handle.0)))
        }
    }

    pub fn set(&self) {
        // SAFETY: the call takes only an open handle.
        let _ = unsafe { SetEvent(raw(&self.0)) };
    }
}

pub struct Pipe {
    file: OwnedHandle,
    read: Event,
    written: Event,
    /// The mirror sets this event when the tree changes.
    pub changed: Arc<Event>,
}

impl Pipe {
    /// # Safety
    /// `handle` must be that of an overlapped pipe, and have no other owner.
    pub unsafe fn adopt(handle: usize) -> Option<Self> {
        // SAFETY: the caller vouches for the handle.
        let file = unsafe { OwnedHandle::from_raw_handle(handle as RawHandle) };
        Some(Self { file, read: Event::new(true)?, written: Event::new(true)?, changed: Event::new(false)?.into() })
    }

    /// Returns the number of bytes once the system is done with the buffer. The wait needs no timeout, since it ends
    /// when the agent closes the pipe.
    fn transfer(
        &self,
        done: &Event,
        begin: impl FnOnce(*mut OVERLAPPED) -> windows_core::Result<()>,
        meanwhile: impl FnOnce(),
    ) -> Option<usize> {
        let (mut state, mut count) = (OVERLAPPED { hEvent: raw(&done.0), ..Default::default() }, 0);
        let state = &raw mut state;
        if begin(state).is_err_and(|error| error.code() != ERROR_IO_PENDING.to_hresult()) {
            return None;
        }
        meanwhile();
        // SAFETY: this call waits for the transfer, so `state` outlives it.
        unsafe { GetOverlappedResult(raw(&self.file), state, &mut count, true) }.ok()?;
        (count > 0).then_some(count as usize)
    }

    pub fn send(&self, line: &str) -> Option<()> {
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            let chunk = &rest[..rest.len().min(CHUNK_BYTES)];
            // SAFETY: the bytes outlive the transfer.
            let write = |state| unsafe { WriteFile(raw(&self.file), Some(chunk), None, Some(state)) };
            rest = rest.get(self.transfer(&self.written, write, || {})?..)?;
        }
        Some(())
    }

    /// Waits for the next line, and calls `on_change` at most once if the tree changes meanwhile.
    /// The agent sends one request at a time, so nothing follows the line's end.
    pub fn next_line(&self, on_change: impl FnOnce()) -> Option<String> {
        let (mut line, mut chunk, mut on_change) = (Vec::new(), vec![0; CHUNK_BYTES], Some(on_change));
        let events = [raw(&self.read.0), raw(&self.changed.0)];
        // SAFETY: the call takes only open handles.
        let changes_first = || unsafe { WaitForMultipleObjects(&events, false, INFINITE) }.0 == WAIT_OBJECT_0.0 + 1;
        while line.pop_if(|last| *last == b'\n').is_none() {
            // SAFETY: the chunk outlives the transfer.
            let read = |state| unsafe { ReadFile(raw(&self.file), Some(&mut chunk), None, Some(state)) };
            let report_change = || {
                if let Some(on_change) = on_change.take_if(|_| changes_first()) {
                    on_change();
                }
            };
            let count = self.transfer(&self.read, read, report_change)?;
            line.extend(chunk.get(..count).filter(|_| line.len() < MAX_REQUEST_BYTES)?);
        }
        String::from_utf8(line).ok()
    }
}
