//! A Windows host's installation: its files, its service, and the pipe between that and the users' servers.

#![cfg(windows)]
#![allow(unsafe_code, reason = "the service manager has no complete safe interface")]

pub mod machine;
pub mod pipe;
pub mod service;
pub mod user;

use deskglove_windows_base::folders::program_files;
use std::path::PathBuf;

/// The name of the service, of its folder, and of each entry in the registry.
const NAME: &str = "deskglove";

pub fn folder() -> PathBuf {
    program_files().join(NAME)
}

pub fn program() -> PathBuf {
    folder().join("deskglove.exe")
}
