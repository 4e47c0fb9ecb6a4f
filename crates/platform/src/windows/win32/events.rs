//! Hears of changes on the desktop, so that waits need not sleep through them.

use super::{Hwnd, Station};
use crate::Budget;
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use deskglove_windows_base::os::milliseconds;
use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;
use tracing::warn;
use windows::Win32::Foundation::HWND;
use windows::Win32::UI::Accessibility::{HWINEVENTHOOK, SetWinEventHook};
use windows::Win32::UI::WindowsAndMessaging::*;

thread_local! {
    /// A hook's callback takes no data of ours, but runs on the thread that set it.
    static STATION: OnceCell<Arc<Station>> = const { OnceCell::new() };
}

unsafe extern "system" fn on_event(
    _: HWINEVENTHOOK,
    event: u32,
    window: HWND,
    object: i32,
    child: i32,
    _: u32,
    _: u32,
) {
    if object == OBJID_CURSOR.0 || object == OBJID_CARET.0 {
        return;
    }
    STATION.with(|station| {
        let (Some(station), window) = (station.get(), Hwnd::of(window)) else { return };
        if let (EVENT_OBJECT_DESTROY, true, Some(window)) = (event, (object, child) == (OBJID_WINDOW.0, 0), window) {
            station.fences.note_destroyed(window);
        }
        station.note_change(window);
    });
}

/// Listens on a thread of its own for the rest of this process's life.
pub fn listen(station: Arc<Station>) -> Result<()> {
    let run = move || {
        STATION.with(|own| _ = own.set(station));
        for (first, last) in
            [(EVENT_SYSTEM_FOREGROUND, EVENT_SYSTEM_DESKTOPSWITCH), (EVENT_OBJECT_CREATE, EVENT_OBJECT_UNCLOAKED)]
        {
            // SAFETY: out of context, `on_event` runs only on this thread, while it reads messages.
            let hook = unsafe { SetWinEventHook(first, last, None, Some(on_event), 0, 0, WINEVENT_OUTOFCONTEXT) };
            if hook.is_invalid() {
                warn!(first, last, "cannot hook these window events, so waits must poll for them");
            }
        }
        loop {
            pump_messages_for(Duration::from_secs(3600));
        }
    };
    std::thread::Builder::new().spawn(run).doing("cannot start the event thread").map(drop)
}

/// Serves this thread's windows and hooks.
pub fn pump_messages_for(time: Duration) {
    let (budget, mut message) = (Budget::new(time), MSG::default());
    while !budget.expired() {
        // SAFETY: `message` outlives the calls, and only one that was just read is dispatched.
        unsafe {
            MsgWaitForMultipleObjects(None, false, milliseconds(budget.remaining()), QS_ALLINPUT);
            while PeekMessageW(&mut message, None, 0, 0, PM_REMOVE).as_bool() {
                DispatchMessageW(&message);
            }
        }
    }
}
