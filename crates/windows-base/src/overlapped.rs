//! Blocking reads and writes on a handle that was opened for overlapped I/O. On an ordinary handle, a waiting read
//! would hold up every write.

use crate::os::{OsResult, milliseconds, own, raw};
use std::fs::File;
use std::time::Duration;
use windows::Win32::Foundation::{ERROR_IO_PENDING, HANDLE, WAIT_TIMEOUT};
use windows::Win32::Storage::FileSystem::{ReadFile, WriteFile};
use windows::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows::Win32::System::Threading::{CreateEventW, INFINITE, WaitForSingleObject};

/// Runs one transfer, and cancels it after `timeout`. This returns only when the system is done with the buffers that
/// `begin` gave it.
pub fn transfer(
    file: &File,
    timeout: Option<Duration>,
    begin: impl FnOnce(HANDLE, *mut OVERLAPPED) -> OsResult<()>,
) -> OsResult<usize> {
    // SAFETY: the event has no other owner, and it and `state` live until the transfer has ended or was cancelled.
    unsafe {
        let event = own(CreateEventW(None, true, false, None)?);
        let (mut state, mut count) = (OVERLAPPED { hEvent: raw(&event), ..Default::default() }, 0);
        match begin(raw(file), &mut state) {
            Err(error) if error.code() == ERROR_IO_PENDING.to_hresult() => {
                if WaitForSingleObject(raw(&event), timeout.map_or(INFINITE, milliseconds)) == WAIT_TIMEOUT {
                    let _ = CancelIoEx(raw(file), Some(&state));
                }
            }
            begun => begun?,
        }
        GetOverlappedResult(raw(file), &state, &mut count, true).map(|()| count as usize)
    }
}

pub fn read(file: &File, buffer: &mut [u8], timeout: Option<Duration>) -> OsResult<usize> {
    // SAFETY: the buffer outlives the transfer.
    transfer(file, timeout, |file, state| unsafe { ReadFile(file, Some(buffer), None, Some(state)) })
}

pub fn write(file: &File, bytes: &[u8], timeout: Option<Duration>) -> OsResult<usize> {
    // SAFETY: the bytes outlive the transfer.
    transfer(file, timeout, |file, state| unsafe { WriteFile(file, Some(bytes), None, Some(state)) })
}
