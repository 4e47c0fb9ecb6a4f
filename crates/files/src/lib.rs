//! File work that the host and the agent share. Every name that comes from the other side passes through [`Folder`].

pub mod attributes;
mod batch;
mod exclusions;
mod file_system;
mod folder;
mod ring;
mod staged;
pub mod tree;

pub use batch::stage_together;
pub use exclusions::Exclusions;
pub use folder::{Folder, Paths, is_special_on_windows, kind_of};
pub use ring::Ring;
pub use staged::{Staged, remove_leftover, staging_path};

use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use sha2::{Digest, Sha256};
use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// Long work calls this between its steps, and stops if it returns an error.
pub type MayGoOn<'a> = &'a dyn Fn() -> Result<()>;

#[derive(Default)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0.clone().finalize())
    }
}

pub fn hash_of(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Refuses what is not a regular file, since opening a pipe or reading a device may never end.
pub fn open_regular(path: &Path) -> Result<File> {
    let open = || {
        if std::fs::metadata(path)?.is_file() {
            File::open(path)
        } else {
            Err(std::io::Error::other("it is not a file"))
        }
    };
    open().doing(format_args!("cannot read {path:?}"))
}

/// Whether a living process holds the lock of that file.
pub fn is_locked(path: &Path) -> bool {
    open_regular(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Repeats `try_lock` for up to 2 s. It suits a lock that others hold only for a moment.
pub fn await_lock(try_lock: impl Fn() -> Result<(), TryLockError>) -> std::io::Result<()> {
    let began = Instant::now();
    while let Err(refusal) = try_lock() {
        if began.elapsed() > LOCK_TIMEOUT {
            return Err(refusal.into());
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    Ok(())
}

/// Reads up to `most` bytes. A shorter result means that the source has ended.
pub fn read_up_to(source: impl Read, most: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(most.min(1 << 20));
    source.take(most as u64).read_to_end(&mut bytes).map(|_| bytes)
}

/// The size and time of a file, which differ once it has been written to.
pub fn version_of(file: &File) -> Option<(u64, Option<SystemTime>)> {
    file.metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

/// Appends all of a file to `bytes`, and returns true. It appends nothing if the file has over `most` bytes, or if it
/// fails, as it does when the file changes meanwhile.
pub fn append_whole(path: &Path, most: usize, bytes: &mut Vec<u8>) -> Result<bool> {
    let (file, start) = (open_regular(path)?, bytes.len());
    let before = version_of(&file);
    let outcome = match (&file).take(most as u64 + 1).read_to_end(bytes).doing(format_args!("cannot read {path:?}")) {
        Ok(_) if version_of(&file) != before => Err(Error::changed_while_read(path)),
        read => read.map(|length| length <= most),
    };
    if !matches!(outcome, Ok(true)) {
        bytes.truncate(start);
    }
    outcome
}

pub fn hash_file(path: &Path, may_go_on: MayGoOn) -> Result<String> {
    // This reader does not clear its buffer, which would take longer than hashing a small file.
    let (mut reader, mut hasher) = (BufReader::with_capacity(128 << 10, open_regular(path)?), Hasher::default());
    loop {
        may_go_on()?;
        match reader.fill_buf().doing(format_args!("cannot read {path:?}"))? {
            [] => return Ok(hasher.hex()),
            bytes => hasher.add(bytes),
        }
        reader.consume(reader.buffer().len());
    }
}

/// The SHA-256 of the running program.
pub fn own_hash() -> Result<String> {
    // After an upgrade, only this link leads to the file that runs.
    let path = if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() };
    hash_file(&path.doing("cannot find this program's file")?, &|| Ok(()))
}
