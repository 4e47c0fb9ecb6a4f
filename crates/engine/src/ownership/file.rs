//! The file of a record that the servers on one host share.

use serde::Serialize;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

const MAX_BYTES: usize = 4096;

/// The file stays locked for as long as this value lives.
pub struct RecordFile {
    file: File,
    pub content: Vec<u8>,
}

impl RecordFile {
    /// Returns `None` if the file's folder does not exist.
    pub fn lock(path: &Path) -> io::Result<Option<Self>> {
        let file = match File::options().read(true).write(true).create(true).truncate(false).open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        // A server holds a record's lock for microseconds, unless it was stopped just then.
        deskglove_files::await_lock(|| file.try_lock())?;
        Ok(Some(Self { content: deskglove_files::read_up_to(&file, MAX_BYTES)?, file }))
    }

    pub fn write(mut self, record: &impl Serialize) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(record)?;
        let length = bytes.len();
        // Spaces cover the end of a longer record, so that a server which is killed before it shortens the file leaves JSON.
        bytes.resize(length.max(self.content.len()), b' ');
        self.file.rewind()?;
        self.file.write_all(&bytes)?;
        self.file.set_len(length as u64)
    }
}

impl Drop for RecordFile {
    fn drop(&mut self) {
        // A child that is being started may share the descriptor for a moment.
        let _ = self.file.unlock();
    }
}
