//! Has the shell open a file or an address, as a double click would.

use crate::folders::system_folder;
use crate::os::{Apartment, OsResult, own, size};
use crate::process::Process;
use std::ffi::OsStr;
use std::path::Path;
use windows::Win32::Foundation::HWND;
use windows::Win32::UI::Shell::*;
use windows::Win32::UI::WindowsAndMessaging::{GetForegroundWindow, SHOW_WINDOW_CMD, SW_SHOWNORMAL};
use windows::core::{HSTRING, PCWSTR};

/// Returns the process that the shell started, or `None` if it needed no new one. This shows no error dialog, but it
/// waits for an elevation prompt.
pub fn shell_execute(
    verb: Option<&str>,
    file: &OsStr,
    arguments: &str,
    folder: &Path,
    show: SHOW_WINDOW_CMD,
) -> OsResult<Option<Process>> {
    let _com = Apartment::for_the_shell();
    let [verb, file, arguments, folder] =
        [verb.unwrap_or_default().as_ref(), file, arguments.as_ref(), folder.as_os_str()].map(HSTRING::from);
    let unless_empty = |text: &HSTRING| if text.is_empty() { PCWSTR::null() } else { PCWSTR(text.as_ptr()) };
    // Without an owner that is in front, an elevation prompt only blinks in the taskbar.
    // SAFETY: the call takes nothing.
    let owner = if verb.is_empty() { HWND::default() } else { unsafe { GetForegroundWindow() } };
    let mut request = SHELLEXECUTEINFOW {
        cbSize: size::<SHELLEXECUTEINFOW>(),
        fMask: SEE_MASK_NOCLOSEPROCESS | SEE_MASK_NOASYNC | SEE_MASK_FLAG_NO_UI,
        hwnd: owner,
        lpVerb: unless_empty(&verb),
        lpFile: unless_empty(&file),
        lpParameters: unless_empty(&arguments),
        lpDirectory: unless_empty(&folder),
        nShow: show.0,
        ..Default::default()
    };
    // SAFETY: the strings outlive the call, and the process handle that it gives is ours to close.
    unsafe {
        ShellExecuteExW(&mut request)?;
        Ok(Some(request.hProcess).filter(|process| !process.is_invalid()).map(|process| Process(own(process))))
    }
}

pub fn open_for_the_user(address: &str) -> OsResult<()> {
    shell_execute(None, address.as_ref(), "", &system_folder(), SW_SHOWNORMAL).map(drop)
}
