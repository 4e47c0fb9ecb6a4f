//! Bringing a window to the foreground, which Windows grants only to some.

use super::Hwnd;
use crate::Budget;
use deskglove_model::Result;
use deskglove_windows_base::bounded;
use std::time::Duration;
use windows::Win32::System::Threading::{AttachThreadInput, GetCurrentThreadId};
use windows::Win32::UI::WindowsAndMessaging::{
    BringWindowToTop, MSG, PM_NOREMOVE, PeekMessageW, SW_RESTORE, SetForegroundWindow,
};

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(1);
const READ_BACK_TIME: Duration = Duration::from_millis(100);

pub fn request(window: Hwnd) {
    if window.is_minimized() {
        window.show(SW_RESTORE);
    }
    // SAFETY: takes only a handle.
    let _ = unsafe { SetForegroundWindow(window.raw()) };
}

/// The process that sent the last input may set the foreground. Unlike the usual Alt key, this input opens no menu.
fn after_empty_input(window: Hwnd) {
    let _ = super::input::send(&[super::input::mouse(Default::default(), 0, 0, 0)]);
    request(window);
}

/// So may a thread that shares the foreground's input.
fn as_the_foreground_thread(window: Hwnd) {
    let Some(other) = Hwnd::foreground().filter(|other| !other.is_hung()).map(Hwnd::thread) else { return };
    // SAFETY: these take only handles and ids. Looking for a message gives this thread the queue that it needs.
    unsafe {
        let _ = PeekMessageW(&mut MSG::default(), None, 0, 0, PM_NOREMOVE);
        if AttachThreadInput(GetCurrentThreadId(), other, true).as_bool() {
            let _ = BringWindowToTop(window.raw());
            request(window);
            let _ = AttachThreadInput(GetCurrentThreadId(), other, false);
        }
    }
}

/// Tries one way after another, until the foreground reads back as `window`. The caller judges the end.
pub fn insist(window: Hwnd, last_resort: fn(Hwnd)) -> Result<()> {
    for way in [after_empty_input, as_the_foreground_thread, last_resort] {
        bounded::within(&Budget::new(ATTEMPT_TIMEOUT), move || way(window))?;
        let patience = Budget::new(READ_BACK_TIME);
        while !patience.expired() {
            if Hwnd::foreground() == Some(window) {
                return Ok(());
            }
            patience.sleep(Duration::from_millis(5))?;
        }
    }
    Ok(())
}
