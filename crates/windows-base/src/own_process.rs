//! This process's console, standard handles and exit, and the flag that starts a child without a console.

use crate::os::raw;
use crate::process::Process;
use windows::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, HANDLE_FLAGS, SetHandleInformation};
use windows::Win32::System::Console::{
    FreeConsole, STD_ERROR_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
};
use windows::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};

/// The flag that starts a process without a console.
pub const DETACHED: u32 = windows::Win32::System::Threading::DETACHED_PROCESS.0;

/// Closes the console window that a program gets when it is started at logon.
pub fn leave_the_console() {
    // SAFETY: the call takes nothing.
    let _ = unsafe { FreeConsole() };
    // The standard handles are stale now, and a child that inherited them would not start.
    for stream in [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE] {
        // SAFETY: a process may have no such streams.
        let _ = unsafe { SetStdHandle(stream, HANDLE::default()) };
    }
}

/// Keeps children from inheriting the standard handles. A child that held them would keep this process's caller waiting
/// for the end of its output.
pub fn withhold_standard_handles() {
    for handle in [raw(&std::io::stdin()), raw(&std::io::stdout()), raw(&std::io::stderr())] {
        // SAFETY: the call takes only a handle.
        let _ = unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT.0, HANDLE_FLAGS(0)) };
    }
}

/// Ends this process without unloading its libraries. An ordinary exit kills the other threads and then unloads the
/// libraries, which can wait for ever on a lock that one of those threads held.
pub fn exit_at_once(code: u8) -> ! {
    let _ = std::io::Write::flush(&mut std::io::stdout());
    // SAFETY: the handle stands for this process, and needs no closing.
    let _ = unsafe { TerminateProcess(GetCurrentProcess(), code.into()) };
    std::process::exit(code.into())
}

pub fn is_elevated() -> bool {
    Process::own().is_some_and(|own| own.is_elevated())
}
