//! A small record that servers on different hosts share, for a desktop that all of them reach.

use async_trait::async_trait;
use deskglove_model::Result;
use std::time::Duration;

/// A holder that has not written for this long counts as dead.
pub const DURATION: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Reading {
    /// Empty if no one has written any.
    pub terms: String,
    /// Since the last write.
    pub age: Duration,
    /// Changes with each write.
    pub version: Option<String>,
}

#[async_trait]
pub trait Lease: Send + Sync {
    async fn read(&self) -> Result<Reading>;
    /// Returns `false`, and writes nothing, if another has written since `seen`.
    async fn write(&self, seen: &Reading, holder: Option<&str>, terms: &str) -> Result<bool>;
    /// Completes "ask the user", for a lease whose terms are damaged.
    fn how_to_remove(&self) -> String;
}

/// The same for two processes only if they see one folder through one kernel, and so see each other's file locks.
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
