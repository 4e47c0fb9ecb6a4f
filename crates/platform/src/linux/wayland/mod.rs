//! Wayland. No one protocol serves every compositor, so each part takes the best way that this one offers.
//!
//! | | Pixels and input | Windows |
//! |---|---|---|
//! | sway | `wlroots` | Its IPC, with positions |
//! | Other wlroots compositors | `wlroots` | Their toplevel list, without |
//! | GNOME, KDE | `remote` | What the apps say, without |

mod clipboard;
mod compositor;
mod layout;
mod native_windows;
mod pixels;
mod pointer;
mod remote;
mod screen;
mod toplevels;
mod windows;
mod wlroots;

use super::atspi::{Atspi, WindowLister};
use super::process::LinuxProcesses;
use super::screen_lock::ScreenLock;
use super::services::{Clipboard, LinuxServices};
use crate::{Desktop, Input, Options};
use compositor::Compositor;
use deskglove_model::Result;
use screen::{Capture, WaylandScreen};
use std::sync::Arc;
use tokio::runtime::Runtime;
use tracing::debug;
use windows::WaylandWindows;

/// Tells whether this is a Wayland session. WAYLAND_DISPLAY alone does not show that, since an X11 session may have
/// inherited it.
pub fn is_the_session() -> bool {
    std::env::var_os("WAYLAND_DISPLAY").is_some_and(|name| !name.is_empty())
        && std::env::var("XDG_SESSION_TYPE").as_deref() != Ok("x11")
}

pub fn open(options: Options, runtime: Arc<Runtime>, screen_lock: Option<ScreenLock>) -> Result<Desktop> {
    let compositor = Compositor::open(options.on_display_lost)?;
    let atspi = Atspi::new(runtime.clone(), || None, |_| None);
    let windows = WaylandWindows::new(compositor.clone(), WindowLister::new(atspi.clone()), screen_lock);
    let remote = remote::Remote::new(compositor.clone(), runtime.clone(), (options.state_folder)());
    let capture: Box<dyn Capture> = match wlroots::Screencopy::new(&compositor) {
        Some(screencopy) => {
            debug!("capturing through screencopy, which the compositor offers");
            Box::new(screencopy)
        }
        None => {
            debug!("capturing through a remote-desktop session, since the compositor offers no screencopy");
            Box::new(remote.clone())
        }
    };
    let input: Box<dyn Input> = match wlroots::VirtualInput::new(&compositor, &windows)? {
        Some(devices) => {
            debug!("sending input through a virtual pointer and keyboard, which the compositor offers");
            Box::new(devices)
        }
        None => {
            debug!("sending input through a remote-desktop session, since the compositor offers no virtual devices");
            Box::new(remote::RemoteInput { remote, windows: windows.clone() })
        }
    };
    let route = if clipboard::is_offered(&compositor) { Clipboard::DataControl } else { Clipboard::X11 };
    debug!(?route, "using data control for the clipboard if the compositor offers it, else Xwayland");
    Ok(Desktop {
        windows: Box::new(windows),
        native_windows: Arc::new(native_windows::WaylandSurfaces(compositor.clone())),
        screen: Box::new(WaylandScreen { compositor, capture }),
        input,
        services: Box::new(LinuxServices::new(runtime, route)),
        accessibility: Arc::new(atspi),
        processes: Box::new(LinuxProcesses),
    })
}
