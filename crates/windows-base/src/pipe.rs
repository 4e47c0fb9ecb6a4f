//! Named pipes on this machine, on which one thread can read while another writes.

use crate::os::{OsContext, OsResult, last_error, own, raw};
use crate::overlapped;
use crate::security::{Descriptor, own_sid};
use deskglove_model::Result;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::IntoRawHandle;
use std::time::{Duration, Instant};
use tokio::net::windows::named_pipe::NamedPipeClient;
use windows::Win32::Foundation::{ERROR_PIPE_BUSY, ERROR_PIPE_CONNECTED};
use windows::Win32::Storage::FileSystem::*;
use windows::Win32::System::IO::CancelIoEx;
use windows::Win32::System::Pipes::*;
use windows::core::HSTRING;

const BUFFER_BYTES: u32 = 256 << 10;

pub struct Connection {
    pub file: File,
    /// The time limit for each read and each write.
    pub timeout: Option<Duration>,
}

impl Connection {
    /// This must be called within a Tokio runtime.
    pub fn into_async(self) -> io::Result<NamedPipeClient> {
        // SAFETY: the handle is an open, overlapped pipe, and has no other owner now.
        unsafe { NamedPipeClient::from_raw_handle(self.file.into_raw_handle()) }
    }

    pub fn is_closed(&self) -> bool {
        // SAFETY: the call takes only a handle.
        unsafe { PeekNamedPipe(raw(&self.file), None, 0, None, None, None) }.is_err()
    }

    /// Disconnects the caller, and ends the reads and writes of other threads too. Only the end that made the pipe can
    /// do this.
    pub fn hang_up(&self) {
        // SAFETY: the calls take only a handle.
        let _ = unsafe { (DisconnectNamedPipe(raw(&self.file)), CancelIoEx(raw(&self.file), None)) };
    }
}

impl Read for &Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(overlapped::read(&self.file, buffer, self.timeout)?)
    }
}

impl Write for &Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(overlapped::write(&self.file, &bytes[..bytes.len().min(BUFFER_BYTES as usize)], self.timeout)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn new_instance(path: &str, access: &Descriptor, flags: FILE_FLAGS_AND_ATTRIBUTES) -> Result<File> {
    let (name, flags, attributes) =
        (HSTRING::from(path), flags | PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED, access.attributes());
    let (mode, most) = (PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES);
    // SAFETY: the descriptor outlives the call, and a handle that was just made has no other owner.
    unsafe {
        let handle = CreateNamedPipeW(&name, flags, mode, most, BUFFER_BYTES, BUFFER_BYTES, 0, Some(&attributes));
        (!handle.is_invalid()).then(|| own(handle).into()).ok_or_else(last_error)
    }
    .or_fail(format_args!("cannot make {path}"))
}

/// Makes an instance of a pipe that only this user can open.
pub fn new_private_instance(path: &str, flags: FILE_FLAGS_AND_ATTRIBUTES) -> Result<File> {
    new_instance(path, &Descriptor::parse(&format!("D:P(A;;GA;;;{})", own_sid()?))?, flags)
}

/// Opens a pipe, waiting up to `patience` for a free instance. It also returns the id of the process that holds the
/// pipe. That process cannot act in the caller's name.
pub fn open(path: &str, access: &mut OpenOptions, patience: Duration) -> io::Result<(File, u32)> {
    access.custom_flags(FILE_FLAG_OVERLAPPED.0).security_qos_flags(SECURITY_IDENTIFICATION.0);
    let (began, mut holder) = (Instant::now(), 0);
    let file = loop {
        match access.open(path) {
            Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY.0 as i32) && began.elapsed() < patience => {
                std::thread::sleep(Duration::from_millis(1));
            }
            opened => break opened?,
        }
    };
    // SAFETY: `holder` outlives the call.
    unsafe { GetNamedPipeServerProcessId(raw(&file), &mut holder) }?;
    Ok((file, holder))
}

pub fn await_caller(instance: &File, timeout: Option<Duration>) -> OsResult<()> {
    // SAFETY: the call takes only a handle and the transfer's own state.
    match overlapped::transfer(instance, timeout, |pipe, state| unsafe { ConnectNamedPipe(pipe, Some(state)) }) {
        Err(error) if error.code() != ERROR_PIPE_CONNECTED.to_hresult() => Err(error),
        _ => Ok(()),
    }
}
