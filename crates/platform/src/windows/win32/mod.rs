//! Top-level windows, pixels and input.

pub mod activation;
mod events;
mod fence;
mod hwnd;
mod input;
mod keyboard;
mod manager;
mod screen;
mod session;
mod station;
mod window_list;
mod wine;

pub use events::pump_messages_for;
pub use fence::Fences;
pub use hwnd::{Hwnd, Unanswered};
pub use input::Win32Input;
pub use manager::Win32Windows;
pub use screen::Win32Screen;
pub use station::Station;
