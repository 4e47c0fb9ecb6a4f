//! Access lists and alternate data streams, which the standard library does not reach.
#![allow(unsafe_code, reason = "these calls of Windows have no safe wrapper")]

use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::path::Path;
use windows::Win32::Foundation::{ERROR_HANDLE_EOF, ERROR_INVALID_PARAMETER};
use windows::Win32::Security::{DACL_SECURITY_INFORMATION, GetFileSecurityW, PSECURITY_DESCRIPTOR, SetFileSecurityW};
use windows::Win32::Storage::FileSystem::{
    FindClose, FindFirstStreamW, FindNextStreamW, FindStreamInfoStandard, WIN32_FIND_STREAM_DATA,
};
use windows::core::HSTRING;

/// An access list has at most 64 KiB, and its descriptor adds a header.
const DESCRIPTOR_WORDS: usize = (65 << 10) / size_of::<u32>();
const MAX_STREAMS: usize = 1000;
const MAIN_STREAM: &str = "::$DATA";

/// The path in the verbatim form, which may be longer than 260 characters.
fn wide(path: &Path) -> io::Result<HSTRING> {
    Ok(path.canonicalize()?.as_path().into())
}

pub fn copy_access_list(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to, mut words, mut needed) = (wide(from)?, wide(to)?, vec![0u32; DESCRIPTOR_WORDS], 0);
    let (bytes, descriptor) = (size_of_val(&words[..]) as u32, PSECURITY_DESCRIPTOR(words.as_mut_ptr().cast()));
    // SAFETY: the buffer has that many bytes, and the first call fills it with the descriptor that the second reads.
    unsafe {
        GetFileSecurityW(&from, DACL_SECURITY_INFORMATION.0, Some(descriptor), bytes, &mut needed).ok()?;
        Ok(SetFileSecurityW(&to, DACL_SECURITY_INFORMATION, descriptor).ok()?)
    }
}

/// Each name is in the form `:name:$DATA`, which opens the stream when it follows the file's path.
pub fn alternate_streams(path: &Path) -> io::Result<Vec<OsString>> {
    let (mut found, mut names) = (WIN32_FIND_STREAM_DATA::default(), Vec::new());
    // SAFETY: `found` is the structure that this level of information fills.
    let search = match unsafe { FindFirstStreamW(&wide(path)?, FindStreamInfoStandard, (&raw mut found).cast(), None) }
    {
        // The file has no streams, or its file system knows none.
        Err(error)
            if [ERROR_HANDLE_EOF, ERROR_INVALID_PARAMETER].iter().any(|code| error.code() == code.to_hresult()) =>
        {
            return Ok(names);
        }
        search => search?,
    };
    let ending = loop {
        names.push(OsString::from_wide(found.cStreamName.split(|unit| *unit == 0).next().unwrap_or_default()));
        // SAFETY: the search is open, and `found` is the same structure.
        match unsafe { FindNextStreamW(search, (&raw mut found).cast()) } {
            Ok(()) if names.len() < MAX_STREAMS => {}
            Ok(()) => break Err(io::Error::other(format!("there are over {MAX_STREAMS}"))),
            Err(error) if error.code() == ERROR_HANDLE_EOF.to_hresult() => break Ok(()),
            Err(error) => break Err(error.into()),
        }
    };
    // SAFETY: the search is open, and is not used again.
    let _ = unsafe { FindClose(search) };
    names.retain(|name| name != MAIN_STREAM);
    ending.map(|()| names)
}
