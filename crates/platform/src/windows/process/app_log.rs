//! What a launched app prints. It goes to a file and not to a pipe, so that the app survives the agent.

use deskglove_model::Result;
use deskglove_model::error::IoContext;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

const MAX_BYTES: u64 = 1 << 20;
const REPORTED_BYTES: u64 = 2000;

#[derive(Clone)]
pub struct AppLog(Arc<File>);

impl AppLog {
    pub fn new() -> Result<Self> {
        // The file is not opened for appending, which would take away the right to shorten it. All writers share one
        // position anyway.
        Ok(Self(Arc::new(tempfile::tempfile().doing("cannot create the app's log")?)))
    }

    pub fn file(&self) -> &File {
        &self.0
    }

    fn length(&self) -> u64 {
        self.0.metadata().map_or(0, |metadata| metadata.len())
    }

    pub fn keep_bounded(&self) {
        if self.length() > MAX_BYTES {
            let _ = self.0.set_len(0).and_then(|()| self.file().rewind());
        }
    }

    /// Returns the end of the output of an app that has ended.
    pub fn end(&self) -> String {
        let mut bytes = Vec::new();
        let start = self.file().seek(SeekFrom::Start(self.length().saturating_sub(REPORTED_BYTES)));
        let _ = start.and_then(|_| self.file().take(REPORTED_BYTES).read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).trim().to_owned()
    }
}
