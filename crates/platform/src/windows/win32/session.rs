//! Whether this process's desktop is the one that has the screen and the keyboard.

use deskglove_model::protocol::system::Session;
use deskglove_model::{Advice, Dispatched};
use deskglove_windows_base::os::{size, text_of};
use windows::Win32::Foundation::HANDLE;
use windows::Win32::System::RemoteDesktop::*;
use windows::Win32::System::StationsAndDesktops::*;
use windows::Win32::System::Threading::GetCurrentThreadId;
use windows::Win32::UI::WindowsAndMessaging::WSF_VISIBLE;
use windows::core::PWSTR;

/// Tells whether this process's windows can be seen. Services and ssh logins get a window station that no one sees.
pub fn is_interactive() -> bool {
    let mut flags = USEROBJECTFLAGS::default();
    // SAFETY: the size of `flags` is passed with it, and the station's handle needs no closing.
    let read = unsafe {
        GetProcessWindowStation().and_then(|station| {
            let buffer = Some((&raw mut flags).cast());
            GetUserObjectInformationW(HANDLE(station.0), UOI_FLAGS, buffer, size::<USEROBJECTFLAGS>(), None)
        })
    };
    read.is_err() || flags.dwFlags & WSF_VISIBLE as u32 != 0
}

fn name_of(desktop: HDESK) -> Option<String> {
    let mut units = [0u16; 256];
    let (buffer, bytes) = (Some(units.as_mut_ptr().cast()), size_of_val(&units) as u32);
    // SAFETY: the buffer's size is passed with it.
    unsafe { GetUserObjectInformationW(HANDLE(desktop.0), UOI_NAME, buffer, bytes, None) }.ok()?;
    Some(text_of(&units).to_lowercase())
}

/// Tells whether this thread's desktop receives the input. The secure desktop cannot even be opened.
fn has_the_input() -> bool {
    // SAFETY: the input desktop is closed once, after its last use. The thread's own needs no closing.
    unsafe {
        let Ok(input) = OpenInputDesktop(DESKTOP_CONTROL_FLAGS(0), false, DESKTOP_READOBJECTS) else { return false };
        let name = name_of(input);
        let _ = CloseDesktop(input);
        name == GetThreadDesktop(GetCurrentThreadId()).ok().and_then(name_of)
    }
}

/// A session that no one is connected to counts as locked, since it has no screen either.
fn is_locked() -> bool {
    let (mut buffer, mut bytes) = (PWSTR::null(), 0);
    // SAFETY: the buffer is read only if it has the size and level of the structure, and is freed once.
    unsafe {
        if WTSQuerySessionInformationW(None, WTS_CURRENT_SESSION, WTSSessionInfoEx, &mut buffer, &mut bytes).is_err() {
            return false;
        }
        let info = (bytes >= size::<WTSINFOEXW>()).then(|| buffer.0.cast::<WTSINFOEXW>().read_unaligned());
        WTSFreeMemory(buffer.0.cast());
        let Some(info) = info.filter(|info| info.Level == 1).map(|info| info.Data.WTSInfoExLevel1) else {
            return false;
        };
        info.SessionFlags == WTS_SESSIONSTATE_LOCK as i32 || info.SessionState == WTSDisconnected
    }
}

fn is_remote() -> bool {
    let mut own = 0;
    // SAFETY: `own` outlives the call.
    unsafe { ProcessIdToSessionId(std::process::id(), &mut own).is_ok() && own != WTSGetActiveConsoleSessionId() }
}

pub fn state() -> Session {
    let locked = is_locked();
    Session { locked, secure_desktop: !locked && !has_the_input(), switched_away: false, remote: is_remote() }
}

/// Replaces `error` with a clearer one if a locked session or an elevation prompt has caused it.
pub fn explain(error: deskglove_model::Error) -> deskglove_model::Error {
    let session = state();
    if session.obstacle().is_none() {
        return error;
    }
    let reason = "the session is locked or shows an elevation prompt, and Windows lets no program see or operate that";
    deskglove_model::Error::new(deskglove_model::Code::SessionUnusable, reason)
        .with_session(session)
        .next(Advice::AskUserToUnlock)
        .or_dispatched(Dispatched::No)
}
