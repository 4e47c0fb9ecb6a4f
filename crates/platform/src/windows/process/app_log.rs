//! What a launched app prints on one stream. It goes to a file and not to a pipe, so that the app survives the agent.

use deskglove_model::Result;
use deskglove_model::error::IoContext;
use parking_lot::Mutex;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::windows::fs::OpenOptionsExt;
use windows::Win32::Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE;

const MAX_BYTES: u64 = 1 << 20;

pub struct AppLog {
    /// All writers share this handle's position.
    pub file: File,
    /// The reader has a position of its own.
    reader: Mutex<File>,
}

impl AppLog {
    pub fn new() -> Result<Self> {
        let path = std::env::temp_dir().join(format!("deskglove-{:016x}.log", fastrand::u64(..)));
        let open = || {
            // The file is not opened for appending, which would take away the right to shorten it.
            let file =
                File::options().write(true).create_new(true).custom_flags(FILE_FLAG_DELETE_ON_CLOSE.0).open(&path)?;
            std::io::Result::Ok(Self { file, reader: File::open(&path)?.into() })
        };
        open().doing("cannot create the app's log")
    }

    /// Returns what was written since the last call. A file that has grown past its limit is emptied, and of all that an
    /// app has printed that fast, only the end is returned.
    pub fn read(&self) -> Vec<u8> {
        let (mut reader, mut bytes) = (self.reader.lock(), Vec::new());
        let length = self.file.metadata().map_or(0, |metadata| metadata.len());
        if reader.stream_position().is_ok_and(|position| position + MAX_BYTES < length) {
            let _ = reader.seek(std::io::SeekFrom::Start(length - MAX_BYTES));
        }
        let _ = (&*reader).take(2 * MAX_BYTES).read_to_end(&mut bytes);
        if length > MAX_BYTES {
            let _ = self.file.set_len(0).and_then(|()| (&self.file).rewind()).and_then(|()| reader.rewind());
        }
        bytes
    }
}
