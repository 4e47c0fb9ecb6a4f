//! Plain data and pure logic. Nothing here does I/O or knows a platform.

mod budget;
pub mod cells;
pub mod control;
pub mod document;
mod effect;
pub mod encoding;
pub mod error;
mod exit;
mod file_report;
pub mod geometry;
pub mod health;
pub mod image;
pub mod json_shape;
pub mod keys;
mod last_look;
pub mod live;
pub mod ocr;
pub mod outline;
pub mod power;
pub mod protocol;
pub mod quantity;
mod recognize;
pub mod selector;
mod session;
pub mod text;
pub mod window;
pub mod window_list;

pub use budget::Budget;
pub use control::{Control, ControlAction, ControlType};
pub use error::{Advice, Code, Dispatched, Error, Result};
pub use exit::Exit;
pub use geometry::{Point, Rect};
pub use power::Power;
pub use recognize::Recognize;
pub use window::{Handle, Window, WindowKind};
pub use window_list::WindowList;
