//! Workarounds that are needed only under Wine.

use super::Hwnd;
use std::sync::LazyLock;
use std::time::Duration;
use windows::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows::core::{s, w};

const ECHO_TIMEOUT: Duration = Duration::from_secs(2);

// SAFETY: the names are constants, ntdll is never unloaded, and the address is not used.
static IS_WINE: LazyLock<bool> = LazyLock::new(|| unsafe {
    GetModuleHandleW(w!("ntdll.dll")).is_ok_and(|ntdll| GetProcAddress(ntdll, s!("wine_get_version")).is_some())
});

/// Wine grabs X's pointer to move it, and its desktop's thread takes that for a move to where the pointer was.
/// Between a press and its release, this echo would make a drag of a click.
pub fn await_pointer_echo() {
    if *IS_WINE && let Some(desktop) = Hwnd::desktop() {
        // There are two pings, since the first may be answered before the thread looks at X again.
        let _ = desktop.ping(ECHO_TIMEOUT).and_then(|()| desktop.ping(ECHO_TIMEOUT));
    }
}
