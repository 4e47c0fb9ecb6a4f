//! Windows: Win32 for windows, pixels and input; UI Automation and window messages for controls.

pub mod browser_socket;
mod controls;
pub mod guest;
mod missing_tree;
mod native;
mod place;
pub mod process;
mod registry;
mod services;
#[cfg(test)]
mod test_window;
mod uia;
mod win32;

use crate::Desktop;
use deskglove_model::Result;
use deskglove_windows_base::{bounded, os};
use std::sync::Arc;

pub fn open() -> Result<Desktop> {
    let station = win32::Station::open()?;
    Ok(Desktop {
        windows: Box::new(win32::Win32Windows { station: station.clone(), focus_by_accessibility: uia::focus_window }),
        screen: Box::new(win32::Win32Screen(station.clone())),
        input: Box::new(win32::Win32Input::new(station.clone())),
        native_windows: Arc::new(native::Native(station.clone())),
        accessibility: Arc::new(controls::WindowsControls::new(station)),
        services: Box::new(services::WindowsServices),
        processes: Box::new(process::WindowsProcesses),
    })
}
