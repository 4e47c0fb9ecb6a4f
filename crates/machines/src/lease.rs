//! A small record that servers on different hosts share, for a desktop that all of them reach.

use async_trait::async_trait;
use deskglove_model::Result;
use std::time::Duration;

/// A holder that has not written for this long counts as dead.
pub const DURATION: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Reading {
    /// What the holder wrote. It is empty if no one has written anything.
    pub terms: String,
    /// The time since the last write.
    pub age: Duration,
    /// The version changes with each write.
    pub version: Option<String>,
}

#[async_trait]
pub trait Lease: Send + Sync {
    async fn read(&self) -> Result<Reading>;
    /// Returns `false`, and writes nothing, if another server has written since `seen` was read.
    async fn write(&self, seen: &Reading, holder: Option<&str>, terms: &str) -> Result<bool>;
    /// How to remove a lease whose terms are damaged. The text completes the sentence "ask the user".
    fn how_to_remove(&self) -> String;
}

/// An id that two processes share only if they see the same folder through the same kernel. Only then do they see each
/// other's file locks.
pub fn place_of(_folder: &std::path::Path) -> Option<String> {
    #[cfg(target_os = "linux")]
    {
        use std::os::unix::fs::MetadataExt;
        let (boot, facts) =
            (std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?, _folder.metadata().ok()?);
        Some(deskglove_files::hash_of(format!("{boot} {} {}", facts.dev(), facts.ino()))[..16].into())
    }
    #[cfg(not(target_os = "linux"))]
    None
}
