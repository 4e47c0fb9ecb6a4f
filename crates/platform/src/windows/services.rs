//! The clipboard and notifications.

use super::win32::pump_messages_for;
use crate::{Budget, Services};
use deskglove_model::protocol::system::Notify;
use deskglove_model::{Code, Dispatched, Error, Result};
use deskglove_windows_base::bounded;
use deskglove_windows_base::os::{OsContext, failure, fixed_text, last_error, size};
use std::sync::mpsc::sync_channel;
use std::time::Duration;
use windows::Win32::UI::Shell::{
    NIF_ICON, NIF_INFO, NIF_TIP, NIIF_INFO, NIM_ADD, NIM_DELETE, NOTIFYICONDATAW, Shell_NotifyIconW,
};
use windows::Win32::UI::WindowsAndMessaging::{
    CreateWindowExW, DestroyWindow, IDI_INFORMATION, LoadIconW, WINDOW_EX_STYLE, WS_OVERLAPPED,
};
use windows::core::w;

/// The clipboard is tried for this long, since one program at a time can have it open, and clipboard managers open it
/// after every change.
const CLIPBOARD_PATIENCE: Duration = Duration::from_secs(2);
const CLIPBOARD_RETRY_PAUSE: Duration = Duration::from_millis(10);
/// An app may make the text only when it is asked for, and may hang doing so.
const CLIPBOARD_TIMEOUT: Duration = Duration::from_secs(5);
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(10);
/// The icon is kept for this long, since a notification disappears with its icon.
const NOTIFICATION_LIFETIME: Duration = Duration::from_secs(15);

pub struct WindowsServices;

fn with_clipboard<T: Send + 'static>(
    work: impl Fn(&mut arboard::Clipboard) -> Result<T, arboard::Error> + Send + 'static,
) -> Result<T> {
    let patience = Budget::new(CLIPBOARD_PATIENCE);
    let attempts = move || loop {
        match arboard::Clipboard::new().and_then(|mut clipboard| work(&mut clipboard)) {
            Err(arboard::Error::ClipboardOccupied) if !patience.expired() => std::thread::sleep(CLIPBOARD_RETRY_PAUSE),
            Err(arboard::Error::ClipboardOccupied) => {
                return Err(Error::busy("another program keeps the clipboard open").next("repeat the call"));
            }
            outcome => return outcome.map_err(|error| Error::failed(format!("the clipboard cannot be used: {error}"))),
        }
    };
    bounded::within(&Budget::new(CLIPBOARD_TIMEOUT), attempts)?.ok_or_else(|| {
        Error::new(Code::TargetNotResponding, "the app that owns the clipboard does not answer")
            .or_dispatched(Dispatched::Unknown)
    })?
}

/// Shows a tray icon's balloon, which Windows 10 and later turn into a toast. Unlike the toast API, this needs no
/// installed identity.
fn show(title: &str, message: &str, report: impl FnOnce(Result<()>)) {
    // SAFETY: the class is the system's, and no creation data is passed.
    let window = unsafe {
        CreateWindowExW(WINDOW_EX_STYLE(0), w!("STATIC"), None, WS_OVERLAPPED, 0, 0, 0, 0, None, None, None, None)
    };
    let window = match window.or_fail("cannot make the notification's window") {
        Ok(window) => window,
        Err(error) => return report(Err(error)),
    };
    // Windows shows no notification without a message, so the title takes its place.
    let (title, message) = if message.trim().is_empty() { ("deskglove", title) } else { (title, message) };
    let icon = NOTIFYICONDATAW {
        cbSize: size::<NOTIFYICONDATAW>(),
        hWnd: window,
        uFlags: NIF_ICON | NIF_TIP | NIF_INFO,
        // SAFETY: this names one of the system's icons.
        hIcon: unsafe { LoadIconW(None, IDI_INFORMATION) }.unwrap_or_default(),
        szTip: fixed_text("deskglove"),
        szInfoTitle: fixed_text(title),
        szInfo: fixed_text(message),
        dwInfoFlags: NIIF_INFO,
        ..Default::default()
    };
    // SAFETY: `icon` is complete, and states its own size.
    if unsafe { Shell_NotifyIconW(NIM_ADD, &icon) }.as_bool() {
        report(Ok(()));
        pump_messages_for(NOTIFICATION_LIFETIME);
        // SAFETY: `icon` is complete, and states its own size.
        let _ = unsafe { Shell_NotifyIconW(NIM_DELETE, &icon) };
    } else {
        let error = failure("this desktop shows no notifications", &last_error());
        report(Err(Error { code: Code::Unsupported, ..error }.next("ask the user whether the taskbar is running")));
    }
    // SAFETY: this thread made the window.
    let _ = unsafe { DestroyWindow(window) };
}

impl Services for WindowsServices {
    fn clipboard(&self) -> Result<Option<String>> {
        with_clipboard(|clipboard| match clipboard.get_text() {
            Err(arboard::Error::ContentNotAvailable) => Ok(None),
            text => text.map(Some),
        })
    }

    fn set_clipboard(&self, text: &str) -> Result<()> {
        let text = text.to_owned();
        with_clipboard(move |clipboard| clipboard.set_text(&text))
    }

    fn notify(&self, notification: &Notify) -> Result<()> {
        let (title, message) = (notification.title.clone(), notification.message.clone());
        let (sender, receiver) = sync_channel(1);
        std::thread::spawn(move || show(&title, &message, |outcome| _ = sender.send(outcome)));
        receiver
            .recv_timeout(NOTIFY_TIMEOUT)
            .map_err(|_| Error::failed("the taskbar does not answer").or_dispatched(Dispatched::Unknown))?
    }
}
