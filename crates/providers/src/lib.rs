//! Frameworks' own trees: Chromium's DOM, those of .NET and XAML, and whatever plugins read.
//!
//! Each is a `ControlSource`, with a `find` function that says whether a window has it. A source keeps its
//! connection between calls, and makes a new one after that has broken.

pub mod chromium;
#[cfg(windows)]
pub mod in_app;
mod offer;
mod peer;
pub mod plugin;
mod receive;
mod remote;

pub use offer::{FindContext, Finder, Offer};
