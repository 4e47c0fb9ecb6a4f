//! Loads the XAML library into a running app, and hands it one end of a pipe.

use crate::app::{App, private_pipe, unsupported};
use deskglove_model::error::IoContext;
use deskglove_model::{Budget, Error, Result};
use deskglove_windows_base::os::{OsContext, raw};
use deskglove_windows_base::pipe::Connection;
use deskglove_windows_base::security::Descriptor;
use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;
use windows::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle, HANDLE, HWND};
use windows::Win32::Storage::FileSystem::FILE_FLAG_OVERLAPPED;
use windows::Win32::System::Threading::GetCurrentProcess;
use windows::Win32::UI::WindowsAndMessaging::GetWindowThreadProcessId;

/// The build script makes this from `libraries/xaml`.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/deskglove_xaml.dll"));
/// An app in a container reads only what is open to all packaged apps, the restricted ones among them.
const FOR_PACKAGED_APPS: &str = "D:(A;OICI;GRGX;;;S-1-15-2-1)(A;OICI;GRGX;;;S-1-15-2-2)";

#[derive(Clone, Copy, PartialEq)]
pub struct Runtime {
    pub name: &'static str,
    /// The library that exports the runtime's diagnostics.
    library: &'static str,
    /// The classes of the windows that the runtime draws in.
    pub classes: &'static [&'static str],
}

pub const RUNTIMES: [Runtime; 2] = [
    Runtime {
        name: "xaml",
        library: "Windows.UI.Xaml.dll",
        classes: &["Windows.UI.Core.CoreWindow", "Windows.UI.Composition.DesktopWindowContentBridge"],
    },
    Runtime {
        name: "winui3",
        library: "Microsoft.Internal.FrameworkUdk.dll",
        classes: &["Microsoft.UI.Content.DesktopChildSiteBridge"],
    },
];

/// Finds the process that owns a native window. For a UWP app, that is another process than the one that owns its
/// frame.
pub fn process_of(window: u64) -> Option<u32> {
    let mut pid = 0;
    // SAFETY: `pid` outlives the call.
    unsafe { GetWindowThreadProcessId(HWND(window as _), Some(&mut pid)) };
    (pid != 0).then_some(pid)
}

/// Connects to the XAML library in an app. The library is loaded once, and stays until the app ends.
pub fn attach(pid: u32, runtime: Runtime, budget: &Budget) -> Result<Connection> {
    let app = App::open(pid)?;
    app.library(runtime.library).ok_or_else(|| unsupported(format!("the app has not loaded {}", runtime.library)))?;
    let library =
        app.load("xaml", LIBRARY, |folder| Descriptor::parse(FOR_PACKAGED_APPS)?.add_to_folder(folder), budget)?;
    // The app is given a handle and not a name: a handle works in a container too, and no other process can take the
    // app's place.
    let ((file, name), mut handed) = (private_pipe()?, HANDLE::default());
    let theirs =
        File::options().read(true).write(true).custom_flags(FILE_FLAG_OVERLAPPED.0).open(format!(r"\\.\pipe\{name}"));
    let theirs = theirs.doing("cannot open the library's pipe")?;
    // SAFETY: `handed` outlives the call, and is not used as a handle here.
    unsafe {
        DuplicateHandle(
            GetCurrentProcess(),
            raw(&theirs),
            app.process.raw(),
            &mut handed,
            0,
            false,
            DUPLICATE_SAME_ACCESS,
        )
    }
    .or_fail("cannot hand the app its pipe")?;
    match app.start(&library, &format!("{} {}", runtime.name, handed.0 as usize), budget)? {
        0 => Ok(Connection { file, timeout: None }),
        code => Err(Error::failed(format!("the library did not start in the app, with error {code:#010x}"))),
    }
}
