//! A real window on a thread of its own, for unit tests.

use super::win32::{Hwnd, pump_messages_for};
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;
use windows::Win32::Foundation::{COLORREF, HWND, LPARAM, LRESULT, WPARAM};
use windows::Win32::Graphics::Gdi::CreateSolidBrush;
use windows::Win32::UI::WindowsAndMessaging::*;
use windows::core::{HSTRING, PCWSTR};

/// Makes the window's thread sleep for `WPARAM` milliseconds.
pub const WM_STALL: u32 = WM_APP;

/// The window closes when this value is dropped.
pub struct TestWindow {
    pub hwnd: Hwnd,
    _in_use: Arc<()>,
}

unsafe extern "system" fn procedure(window: HWND, message: u32, w: WPARAM, l: LPARAM) -> LRESULT {
    if message == WM_STALL {
        std::thread::sleep(Duration::from_millis(w.0 as u64));
    }
    // SAFETY: the message is passed on as it came.
    unsafe { DefWindowProcW(window, message, w, l) }
}

impl TestWindow {
    pub fn plain() -> Self {
        Self::filled([0xff; 3])
    }

    pub fn filled([red, green, blue]: [u8; 3]) -> Self {
        let (in_use, (sender, receiver)) = (Arc::new(()), channel());
        let watched = Arc::downgrade(&in_use);
        std::thread::spawn(move || {
            let name = HSTRING::from(format!("Test{red}.{green}.{blue}"));
            // SAFETY: the name outlives the calls, and `procedure` has the signature of a window procedure.
            let window = unsafe {
                RegisterClassW(&WNDCLASSW {
                    lpfnWndProc: Some(procedure),
                    lpszClassName: PCWSTR(name.as_ptr()),
                    hbrBackground: CreateSolidBrush(COLORREF(u32::from_le_bytes([red, green, blue, 0]))),
                    ..Default::default()
                });
                CreateWindowExW(
                    WS_EX_NOACTIVATE,
                    &name,
                    None,
                    WS_POPUP | WS_VISIBLE,
                    100,
                    100,
                    400,
                    300,
                    None,
                    None,
                    None,
                    None,
                )
            };
            pump_messages_for(Duration::from_millis(20));
            sender.send(Hwnd::of(window.unwrap()).unwrap()).unwrap();
            while watched.strong_count() > 0 {
                pump_messages_for(Duration::from_millis(20));
            }
        });
        Self { hwnd: receiver.recv().unwrap(), _in_use: in_use }
    }
}
