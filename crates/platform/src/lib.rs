//! The few traits that a desktop implements, and their implementations.
//!
//! Every method blocks, and is bounded by a [`Budget`] or by a constant beside it. Nothing here decides
//! whether an action is safe: the agent does, once for all platforms.

mod budget;
#[cfg(target_os = "linux")]
pub mod linux;
mod traits;

pub use budget::Budget;
pub use traits::*;

use deskglove_model::Result;

pub struct Desktop {
    pub windows: Box<dyn Windows>,
    pub screen: Box<dyn Screen>,
    pub input: Box<dyn Input>,
    pub controls: Box<dyn Controls>,
    pub services: Box<dyn Services>,
    pub processes: Box<dyn Processes>,
}

#[derive(Clone, Copy)]
pub struct Options {
    /// No person shares this desktop, so keys that are down were left by an agent that died.
    pub private: bool,
    /// Called from a background thread if the display goes away.
    pub on_display_lost: fn(),
}

/// Opens the desktop that this process runs on.
#[cfg(target_os = "linux")]
pub fn open(options: Options) -> Result<Desktop> {
    linux::open(options)
}

/// These need no display.
#[cfg(target_os = "linux")]
pub fn processes() -> Result<Box<dyn Processes>> {
    Ok(Box::new(linux::process::LinuxProcesses))
}

#[cfg(not(target_os = "linux"))]
pub fn open(_: Options) -> Result<Desktop> {
    Err(linux_only())
}

#[cfg(not(target_os = "linux"))]
pub fn processes() -> Result<Box<dyn Processes>> {
    Err(linux_only())
}

#[cfg(not(target_os = "linux"))]
fn linux_only() -> deskglove_model::Error {
    deskglove_model::Error::new(deskglove_model::Code::Unsupported, "this version operates Linux desktops only")
}
