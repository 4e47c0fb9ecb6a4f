//! Linux: X11 or Wayland for windows, pixels and input, AT-SPI for controls.

mod accessibility;
mod atspi;
pub mod browser_socket;
mod data_control;
pub mod guest;
pub(crate) mod hyperv_socket;
mod input_method;
pub mod namespace;
pub mod process;
mod screen_lock;
mod services;
mod wayland;
mod x11;

pub use x11::tray;

use crate::{Desktop, Options};
use deskglove_model::error::IoContext;
use deskglove_model::{Result, Window};
use std::sync::Arc;
use tracing::debug;

/// The stack is large, since polling a tree's walk passes through every level of the tree. Only the part that is used
/// takes memory.
const WALK_STACK_BYTES: usize = 32 << 20;

pub fn open(options: Options) -> Result<Desktop> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_stack_size(WALK_STACK_BYTES)
        .enable_all()
        .build();
    let runtime = Arc::new(runtime.doing("cannot start the D-Bus thread")?);
    let screen_lock = (!options.private).then(|| screen_lock::ScreenLock::new(runtime.clone()));
    let is_wayland = wayland::is_the_session();
    debug!(is_wayland, private = options.private, "opening the desktop");
    if is_wayland {
        return wayland::open(options, runtime, screen_lock);
    }
    let display = x11::Display::open(options.on_display_lost)?;
    let input = x11::X11Input::new(display.clone(), input_method::InputMethods::new(runtime.clone()));
    if options.private {
        input.release_everything()?;
    }
    // An agent that was killed as it typed has left the user's keyboard features off.
    x11::access_x::resume(&display)?;
    let drawn_on = display.clone();
    let follow_drawing = move |window: &Window| {
        x11::Drawing::follow(&drawn_on, window).map(|drawing| Box::new(move || drawing.take()) as atspi::Drawn)
    };
    Ok(Desktop {
        windows: Box::new(x11::X11Windows { display: display.clone(), screen_lock }),
        screen: Box::new(x11::X11Screen::new(display.clone())),
        input: Box::new(input),
        services: Box::new(services::LinuxServices::new(runtime.clone(), services::Clipboard::X11)),
        native_windows: Arc::new(x11::X11NativeWindows(display.clone())),
        accessibility: Arc::new(atspi::Atspi::new(
            runtime,
            move || display.accessibility_bus_address(),
            follow_drawing,
        )),
        processes: Box::new(process::LinuxProcesses),
    })
}
