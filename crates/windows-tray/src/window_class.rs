//! Registers the classes of the tray's windows.

use crate::icon;
use deskglove_windows_base::os::{OsResult, last_error};
use windows::Win32::Graphics::Gdi::{COLOR_BTNFACE, HBRUSH};
use windows::Win32::System::LibraryLoader::GetModuleHandleW;
use windows::Win32::UI::WindowsAndMessaging::{IDC_ARROW, LoadCursorW, RegisterClassW, WNDCLASSW, WNDPROC};
use windows::core::PCWSTR;

pub fn register_class(name: PCWSTR, procedure: WNDPROC) -> OsResult<()> {
    // SAFETY: the name is a constant, and the cursor and the brush are the system's.
    unsafe {
        let class = WNDCLASSW {
            lpfnWndProc: procedure,
            hInstance: GetModuleHandleW(None)?.into(),
            hIcon: icon::glove(),
            hCursor: LoadCursorW(None, IDC_ARROW)?,
            hbrBackground: HBRUSH((COLOR_BTNFACE.0 + 1) as _),
            lpszClassName: name,
            ..Default::default()
        };
        (RegisterClassW(&class) != 0).then_some(()).ok_or_else(last_error)
    }
}
