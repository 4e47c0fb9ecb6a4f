//! X11: windows through EWMH, capture through MIT-SHM, and input through XTEST.

pub mod access_x;
mod diagnosis;
mod display;
mod drawing;
mod events;
mod input;
mod keyboard;
mod keymap;
mod manager;
mod modifiers;
mod native_windows;
mod pixel_format;
mod screen;
#[allow(unsafe_code, reason = "captured pixels are mapped, not copied")]
mod segment;
pub mod tray;
mod tray_menus;
mod window_list;
mod windows;

pub use display::Display;
use display::{OrFail, Xid};
pub use drawing::Drawing;
pub use input::X11Input;
pub use native_windows::X11NativeWindows;
pub use screen::X11Screen;
pub use window_list::xid_of;
pub use windows::X11Windows;
