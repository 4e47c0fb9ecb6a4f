//! Loads a library of ours into a running Windows app, and connects to it by a pipe.
//!
//! The libraries are the crates in `libraries/`. The build script compiles them, and this crate embeds them.

#![cfg(windows)]
#![allow(unsafe_code, reason = "Win32 has no safe interface")]

mod app;
pub mod clr;
pub mod xaml;

pub use deskglove_windows_base::pipe::Connection;
