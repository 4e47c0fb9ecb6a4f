//! The few traits that a desktop implements, and their implementations.
//!
//! Every method blocks, and is bounded by a [`Budget`] or by a constant beside it. Nothing here decides
//! whether an action is safe: the agent does, once for all platforms.

#[cfg(not(any(target_os = "linux", windows)))]
compile_error!("deskglove runs on Linux and Windows");

mod activity;
mod heap;
mod hyperv_port;
pub mod keysyms;
#[cfg(target_os = "linux")]
pub mod linux;
mod page_layout;
mod source;
mod traits;
#[cfg(windows)]
#[allow(unsafe_code, reason = "Win32 and COM have no safe interface")]
pub mod windows;

pub use activity::Activity;
pub use deskglove_model::Budget;
pub use heap::{free_large_blocks_at_once, trim_heap_at_rest};
pub use hyperv_port::HypervPort;
#[cfg(target_os = "linux")]
pub use linux::{browser_socket, guest};
pub use page_layout::{PageLayout, PageNode, PageNodeKind};
pub use source::*;
pub use traits::*;
#[cfg(windows)]
pub use windows::{browser_socket, guest};

use deskglove_model::Result;
use std::sync::Arc;

pub struct Desktop {
    pub windows: Box<dyn Windows>,
    pub screen: Box<dyn Screen>,
    pub input: Box<dyn Input>,
    pub accessibility: Arc<dyn ControlSource>,
    pub native_windows: Arc<dyn ControlSource>,
    pub services: Box<dyn Services>,
    pub processes: Box<dyn Processes>,
}

#[derive(Clone, Copy)]
pub struct Options {
    /// No person shares this desktop, so keys that are down were left by an agent that died.
    pub private: bool,
    /// Called from a background thread if the display goes away.
    pub on_display_lost: fn(),
    /// Where what must outlast this process is kept.
    pub state_folder: fn() -> Option<std::path::PathBuf>,
}

/// Opens the desktop that this process runs on.
#[cfg(target_os = "linux")]
pub fn open(options: Options) -> Result<Desktop> {
    linux::open(options)
}

#[cfg(windows)]
pub fn open(_: Options) -> Result<Desktop> {
    windows::open()
}

/// These need no display.
#[cfg(target_os = "linux")]
pub fn processes() -> Box<dyn Processes> {
    Box::new(linux::process::LinuxProcesses)
}

#[cfg(windows)]
pub fn processes() -> Box<dyn Processes> {
    Box::new(windows::process::WindowsProcesses)
}
