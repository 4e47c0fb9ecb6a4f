//! The pipe between agents and a browser's native messaging host, which only this user can open.

use deskglove_windows_base::os::raw;
use deskglove_windows_base::overlapped;
use deskglove_windows_base::pipe::{await_caller, new_private_instance, open};
use deskglove_windows_base::process_table::running;
use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use windows::Win32::Foundation::ERROR_OPERATION_ABORTED;
use windows::Win32::Storage::FileSystem::*;
use windows::Win32::System::IO::CancelIoEx;

const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
const BUSY_PATIENCE: Duration = Duration::from_millis(500);
const CHUNK_BYTES: usize = 256 << 10;
/// A read that began just as the socket was hung up notices that after this time.
const READ_SLICE: Duration = Duration::from_secs(5);

pub struct Socket {
    file: File,
    is_over: AtomicBool,
}

impl Socket {
    /// Ends the connection, and with it the reads of other threads.
    pub fn hang_up(&self) {
        self.is_over.store(true, Ordering::SeqCst);
        // SAFETY: the call takes only a handle.
        let _ = unsafe { CancelIoEx(raw(&self.file), None) };
    }
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.is_over.load(Ordering::SeqCst) {
            match overlapped::read(&self.file, buffer, Some(READ_SLICE)) {
                Err(error) if error.code() == ERROR_OPERATION_ABORTED.to_hresult() => {}
                read => return Ok(read?),
            }
        }
        Ok(0)
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(overlapped::write(&self.file, &bytes[..bytes.len().min(CHUNK_BYTES)], Some(WRITE_TIMEOUT))?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn path(browser: u32, profile: u8) -> String {
    format!(r"\\.\pipe\deskglove-browser-{browser}-{profile}")
}

/// Finds the browser that started a native messaging host, which it usually does through cmd.
pub fn browser_of(host: u32) -> Option<u32> {
    let all: Vec<_> = running().collect();
    let entry = |pid| all.iter().find(|entry| entry.pid == pid);
    let parent = entry(entry(host)?.parent_pid)?;
    Some(if parent.name.eq_ignore_ascii_case("cmd.exe") { parent.parent_pid } else { parent.pid })
}

pub fn connect(browser: u32, profile: u8) -> io::Result<Socket> {
    let (file, host) = open(&path(browser, profile), File::options().read(true).write(true), BUSY_PATIENCE)?;
    let is_its_host = browser_of(host) == Some(browser);
    is_its_host.then(|| Socket { file, is_over: false.into() }).ok_or(io::ErrorKind::PermissionDenied.into())
}

fn instance(path: &str, flags: FILE_FLAGS_AND_ATTRIBUTES) -> io::Result<File> {
    new_private_instance(path, flags).map_err(io::Error::other)
}

pub struct Listener {
    path: String,
    waiting: File,
}

impl Listener {
    /// Fails if another host already listens for that browser and profile.
    pub fn bind(browser: u32, profile: u8) -> io::Result<Self> {
        let path = path(browser, profile);
        Ok(Self { waiting: instance(&path, FILE_FLAG_FIRST_PIPE_INSTANCE)?, path })
    }

    /// Returns `None` for a caller that has already left.
    pub fn accept(&mut self) -> io::Result<Option<Socket>> {
        let called = await_caller(&self.waiting, None);
        let file = std::mem::replace(&mut self.waiting, instance(&self.path, FILE_FLAGS_AND_ATTRIBUTES(0))?);
        Ok(called.ok().map(|()| Socket { file, is_over: false.into() }))
    }
}
