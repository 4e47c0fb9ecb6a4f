//! Strings, handles, errors and COM set-up, as every Win32 caller needs them.

use deskglove_model::{Error, Rect, Result};
use std::fmt::Display;
use std::marker::PhantomData;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::time::Duration;
use windows::Win32::Foundation::{HANDLE, RECT};
use windows::Win32::System::Com::{
    COINIT, COINIT_APARTMENTTHREADED, COINIT_DISABLE_OLE1DDE, COINIT_MULTITHREADED, CoInitializeEx, CoTaskMemFree,
    CoUninitialize,
};
use windows::core::PWSTR;

pub type OsResult<T> = windows::core::Result<T>;

/// Decodes the text before the first NUL.
pub fn text_of(units: &[u16]) -> String {
    String::from_utf16_lossy(units.split(|unit| *unit == 0).next().unwrap_or_default())
}

/// Fills a text field of a structure. A text that is too long ends in an ellipsis.
pub fn fixed_text<const UNITS: usize>(text: &str) -> [u16; UNITS] {
    let mut shown = deskglove_model::text::prefix(text, UNITS).to_owned();
    if shown.encode_utf16().count() >= UNITS {
        while shown.encode_utf16().count() >= UNITS - 1 {
            shown.pop();
        }
        shown.push('…');
    }
    let mut units = shown.encode_utf16();
    std::array::from_fn(|_| units.next().unwrap_or(0))
}

/// # Safety
/// `text` must be a NUL-terminated string from COM's allocator, which nothing uses afterwards.
pub unsafe fn take_com_text(text: PWSTR) -> String {
    // SAFETY: the caller vouches for the pointer.
    unsafe {
        let copy = String::from_utf16_lossy(text.as_wide());
        CoTaskMemFree(Some(text.0.cast()));
        copy
    }
}

pub fn rect_of(rect: RECT) -> Rect {
    Rect { left: rect.left, top: rect.top, right: rect.right, bottom: rect.bottom }
}

/// Gives the size of `T` in the type that Win32's size fields take.
pub const fn size<T>() -> u32 {
    size_of::<T>() as u32
}

/// Converts a timeout. The result is never 0 or `u32::MAX`, either of which some calls take for "no limit".
pub fn milliseconds(time: Duration) -> u32 {
    time.as_millis().clamp(1, i32::MAX as u128) as u32
}

pub fn raw(handle: &impl AsRawHandle) -> HANDLE {
    HANDLE(handle.as_raw_handle())
}

/// # Safety
/// `handle` must be open, and nothing else may close it.
pub unsafe fn own(handle: HANDLE) -> OwnedHandle {
    // SAFETY: the caller vouches for the handle.
    unsafe { OwnedHandle::from_raw_handle(handle.0) }
}

pub fn last_error() -> windows::core::Error {
    windows::core::Error::from_thread()
}

pub fn failure(doing: impl Display, error: &windows::core::Error) -> Error {
    let code = error.code().0 as u32;
    let is_win32 = code >> 16 == 0x8007;
    let message = Some(error.message()).filter(|message| !message.trim().is_empty());
    Error::failed(format!("{doing}: {}", message.unwrap_or_else(|| format!("error {code:#010x}")).trim()))
        .with_os_code(if is_win32 { code & 0xffff } else { code })
}

pub trait OsContext<T> {
    /// Says what was being done when the call failed.
    fn or_fail(self, doing: impl Display) -> Result<T>;
}

impl<T> OsContext<T> for OsResult<T> {
    fn or_fail(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| failure(doing, &error))
    }
}

/// Keeps COM initialised on this thread until it is dropped.
pub struct Apartment {
    entered: bool,
    _same_thread: PhantomData<*const ()>,
}

impl Apartment {
    fn enter(kind: COINIT) -> Self {
        // SAFETY: a success is paired with `CoUninitialize` on the same thread.
        Self { entered: unsafe { CoInitializeEx(None, kind) }.is_ok(), _same_thread: PhantomData }
    }

    /// Enters the multithreaded apartment, as UI Automation asks of its clients.
    pub fn shared() -> Self {
        Self::enter(COINIT_MULTITHREADED)
    }

    /// Enters a single-threaded apartment, which shell extensions need.
    pub fn for_the_shell() -> Self {
        Self::enter(COINIT_APARTMENTTHREADED | COINIT_DISABLE_OLE1DDE)
    }
}

impl Drop for Apartment {
    fn drop(&mut self) {
        if self.entered {
            // SAFETY: `enter` succeeded on this thread.
            unsafe { CoUninitialize() }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_cut_between_characters() {
        assert_eq!(text_of(&fixed_text::<4>("abc")), "abc");
        assert_eq!(text_of(&fixed_text::<4>("abcd")), "ab…");
        assert_eq!(text_of(&fixed_text::<4>("a🙂b")), "a…");
    }
}
