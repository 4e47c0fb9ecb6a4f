//! The plan of a mirror, which a task keeps between the call that makes it and the call that applies it.

use jiff::Timestamp;
use std::path::PathBuf;

/// The two folders of a mirror.
#[derive(Clone, PartialEq)]
pub struct Ends {
    pub host: PathBuf,
    pub guest: String,
    pub(crate) force: bool,
    pub(crate) exclude: Vec<String>,
}

#[derive(Clone)]
pub struct Plan {
    pub id: String,
    pub expires_at: Timestamp,
    pub ends: Ends,
    /// A hash of what both folders held. The plan is stale once it differs.
    pub(crate) fingerprint: String,
}
