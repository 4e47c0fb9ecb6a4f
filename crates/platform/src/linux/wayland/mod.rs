//! Wayland. No one protocol serves every compositor, so each part takes the best way that this one offers.
//!
//! | | Pixels and input | Windows |
//! |---|---|---|
//! | sway | `wlroots` | Its IPC, with positions |
//! | Other wlroots compositors | `wlroots` | Their toplevel list, without |
//! | GNOME, KDE | `remote` | What the apps say, without |

pub mod clipboard;
mod compositor;
mod inspection;
mod layout;
mod pixels;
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
use deskglove_model::protocol::act::Button;
use screen::{Camera, WaylandScreen};
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::Runtime;
use windows::WaylandWindows;

/// Wayland has no setting for it. GTK and Qt default to 400 ms, Chromium to 500.
const DOUBLE_CLICK_TIME: Duration = Duration::from_millis(500);

/// An X11 session may have inherited the variable from a Wayland one.
pub fn is_the_session() -> bool {
    std::env::var_os("WAYLAND_DISPLAY").is_some_and(|name| !name.is_empty())
        && std::env::var("XDG_SESSION_TYPE").as_deref() != Ok("x11")
}

/// As the kernel numbers them.
fn button_code(button: Button) -> u32 {
    match button {
        Button::Left => 0x110,
        Button::Right => 0x111,
        Button::Middle => 0x112,
    }
}

pub fn open(options: Options, runtime: Arc<Runtime>, screen_lock: Option<ScreenLock>) -> Result<Desktop> {
    let compositor = Compositor::open(options.on_display_lost)?;
    let atspi = Atspi::new(runtime.clone(), || None, |_| None);
    let windows = WaylandWindows::new(compositor.clone(), WindowLister::new(atspi.clone()), screen_lock);
    let remote = remote::Remote::new(compositor.clone(), runtime.clone(), (options.state_folder)());
    let camera: Box<dyn Camera> = match wlroots::Screencopy::new(&compositor) {
        Some(screencopy) => Box::new(screencopy),
        None => Box::new(remote.clone()),
    };
    let input: Box<dyn Input> = match wlroots::VirtualInput::new(&compositor, &windows)? {
        Some(devices) => Box::new(devices),
        None => Box::new(remote::RemoteInput { remote, windows: windows.clone() }),
    };
    let route = if clipboard::is_offered(&compositor) { Clipboard::DataControl } else { Clipboard::X11 };
    Ok(Desktop {
        windows: Box::new(windows),
        inspection: Box::new(inspection::WaylandInspection(compositor.clone())),
        screen: Box::new(WaylandScreen { compositor, camera }),
        input,
        services: Box::new(LinuxServices::new(runtime, route)),
        controls: Box::new(atspi),
        processes: Box::new(LinuxProcesses),
    })
}
