//! Safe wrappers of the parts of Win32 that several crates need. On other systems this crate is empty.

#![cfg(windows)]
#![allow(unsafe_code, reason = "Win32 and COM have no safe interface")]

pub mod bounded;
pub mod folders;
pub mod hyperv_socket;
pub mod os;
pub mod overlapped;
pub mod own_process;
pub mod pipe;
pub mod process;
pub mod process_table;
pub mod remote_memory;
pub mod security;
pub mod shell;
pub mod version;
