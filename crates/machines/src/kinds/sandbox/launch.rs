//! What a server sends to a sandbox's keeper beside each request, and how long it waits for the reply.

use super::settings::SandboxSettings;
use crate::grants::Grants;
use crate::keeper::Request;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

/// How long a keeper gives its desktop to start.
pub const START_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a request may take that copies a home folder.
pub const COPY_TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// All that a keeper needs to start the sandbox, which it also does after a restore.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    #[serde(flatten)]
    pub settings: SandboxSettings,
    /// The program to run inside. It is the server's, which may be newer than the keeper's own.
    pub program: PathBuf,
    /// Only a request to start sets these. A restore keeps those that the sandbox had.
    #[serde(default, skip_serializing_if = "Grants::is_empty")]
    pub grants: Grants,
}

pub fn reply_timeout(request: &Request) -> Duration {
    if matches!(request, Request::Checkpoints(_) | Request::CopyInto(_)) { COPY_TIMEOUT } else { 2 * START_TIMEOUT }
}
