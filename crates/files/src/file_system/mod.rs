//! Flushes a whole file system, where that is as good as flushing each of its files.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod system;

pub use system::{device_of, flush};
