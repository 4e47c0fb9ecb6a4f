//! Bringing a window to the foreground and giving a control the keyboard, which Windows grants only to some.

use super::Hwnd;
use crate::Budget;
use deskglove_model::Result;
use deskglove_windows_base::bounded;
use std::time::Duration;
use tracing::debug;
use windows::Win32::System::Threading::{AttachThreadInput, GetCurrentThreadId};
use windows::Win32::UI::Input::KeyboardAndMouse::SetFocus;
use windows::Win32::UI::WindowsAndMessaging::{
    BringWindowToTop, MSG, PM_NOREMOVE, PeekMessageW, SW_RESTORE, SetForegroundWindow,
};

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(1);
const READ_BACK_TIME: Duration = Duration::from_millis(100);

pub fn request(window: Hwnd) {
    if window.is_minimized() {
        window.show(SW_RESTORE);
    }
    // SAFETY: the call takes only a handle.
    let _ = unsafe { SetForegroundWindow(window.raw()) };
}

/// Sends an empty input event first, since the process that sent the last input may set the foreground. Unlike the
/// usual Alt key, this event opens no menu.
fn after_empty_input(window: Hwnd) {
    let _ = super::input::send(&[super::input::mouse(Default::default(), 0, 0, 0)]);
    request(window);
}

/// Shares the input of the foreground's thread, which also gives the right to set the foreground.
fn as_the_foreground_thread(window: Hwnd) {
    let Some(other) = Hwnd::foreground().filter(|other| !other.is_hung()).map(Hwnd::thread) else { return };
    // SAFETY: the calls take only handles and ids. Looking for a message gives this thread the queue that it needs.
    unsafe {
        let _ = PeekMessageW(&mut MSG::default(), None, 0, 0, PM_NOREMOVE);
        if AttachThreadInput(GetCurrentThreadId(), other, true).as_bool() {
            let _ = BringWindowToTop(window.raw());
            request(window);
            let _ = AttachThreadInput(GetCurrentThreadId(), other, false);
        }
    }
}

/// Gives a control of another thread the keyboard, which takes sharing that thread's input for a moment.
pub fn focus(control: Hwnd) -> Result<()> {
    // SAFETY: the calls take only handles and ids. Looking for a message gives this thread the queue that it needs.
    let attempt = move || unsafe {
        let _ = PeekMessageW(&mut MSG::default(), None, 0, 0, PM_NOREMOVE);
        if AttachThreadInput(GetCurrentThreadId(), control.thread(), true).as_bool() {
            let _ = SetFocus(Some(control.raw()));
            let _ = AttachThreadInput(GetCurrentThreadId(), control.thread(), false);
        }
    };
    bounded::within(&Budget::new(ATTEMPT_TIMEOUT), attempt).map(drop)
}

/// Tries one way after another, until the foreground reads back as `window`. It is no error if none works, since the
/// caller checks the result itself.
pub fn force(window: Hwnd, last_resort: fn(Hwnd)) -> Result<()> {
    let ways: [(_, fn(Hwnd)); 3] = [
        ("empty input", after_empty_input),
        ("attached input", as_the_foreground_thread),
        ("accessibility", last_resort),
    ];
    for (name, way) in ways {
        debug!(window = window.0, way = name, "forcing a window to the foreground");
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
