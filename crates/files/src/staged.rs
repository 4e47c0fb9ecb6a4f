//! A file that replaces its destination whole or not at all.

use crate::attributes::{apply_mode, keep_rights};
use crate::{Hasher, MayGoOn, hash_file, hash_of};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::transfer::Mode;
use deskglove_model::{Error, Result};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

const PREFIX: &str = ".deskglove-";
const SUFFIX: &str = ".part";
const KEY_DIGITS: usize = 16;
const HOLE_BYTES: usize = 64 << 10;

/// The name holds a checksum of the key, so that no file of a user's is mistaken for a staged one.
fn staging_name(key: &str) -> String {
    format!("{PREFIX}{key}{}{SUFFIX}", &hash_of(key)[..8])
}

pub(crate) fn is_staging_name(name: &OsStr) -> bool {
    let key = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.get(..KEY_DIGITS));
    key.is_some_and(|key| name == OsStr::new(&staging_name(key)))
}

/// A hidden path in `folder` for the file that is to become `destination`. Each `tag` gives a different path.
pub fn staging_path(folder: &Path, destination: &Path, tag: u64) -> PathBuf {
    let key = hash_of([destination.as_os_str().as_encoded_bytes(), &tag.to_le_bytes()].concat());
    folder.join(staging_name(&key[..KEY_DIGITS]))
}

/// Removes what a killed transfer left of the file that was to become `destination`.
pub fn remove_leftover(destination: &Path) {
    let path = staging_path(destination.parent().unwrap_or(destination), destination, 0);
    if path.is_file() && !crate::is_locked(&path) {
        let _ = fs::remove_file(path);
    }
}

/// A file that is being written under a hidden name. Dropping this value before it is put in place removes the file.
pub struct Staged {
    /// The hidden path, which is `None` once the file has been put in place.
    path: Option<PathBuf>,
    destination: PathBuf,
    /// The file is locked while it is open, which tells it from one that a killed process left.
    file: Option<File>,
    hasher: Hasher,
    length: u64,
    is_flushed: bool,
}

impl Staged {
    /// Stages a file next to its destination. The hidden name follows from the destination's, so the next transfer
    /// removes what a killed one left.
    pub fn beside(destination: &Path) -> Result<Self> {
        Self::within(destination.parent().unwrap_or(destination), destination, 0)
    }

    /// Stages a file in `folder`. A complete file that waits to be put in place holds no lock, so it needs a `tag` that
    /// no other transfer has.
    pub fn within(folder: &Path, destination: &Path, tag: u64) -> Result<Self> {
        let path = staging_path(folder, destination, tag);
        let made = match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if crate::is_locked(&path) {
                    return Err(Error::busy(format!("another transfer is writing {destination:?}")));
                }
                let _ = fs::remove_file(&path);
                File::create_new(&path)
            }
            made => made,
        };
        let file = made.doing(format_args!("cannot write in {folder:?}"))?;
        let _ = file.try_lock();
        if let Some(old) = fs::symlink_metadata(destination).ok().filter(|old| old.is_file()) {
            let _ = keep_rights((&file, &path), (&old, destination));
            let _ = file.set_permissions(old.permissions());
        }
        let (path, file) = (Some(path), Some(file));
        Ok(Self {
            path,
            destination: destination.into(),
            file,
            hasher: Hasher::default(),
            length: 0,
            is_flushed: false,
        })
    }

    pub fn with_mode(self, mode: Option<Mode>) -> Self {
        // Some file systems have no modes, and the content is worth having without one.
        let _ = self.file.as_ref().zip(mode).map(|(file, mode)| apply_mode(file, mode));
        self
    }

    /// Gives direct access to the file. What is written through it is neither counted nor hashed.
    pub fn file(&mut self) -> Result<&mut File> {
        self.is_flushed = false;
        self.file.as_mut().ok_or_else(|| Error::failed("the file is already complete"))
    }

    pub fn destination(&self) -> &Path {
        &self.destination
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn sha256(&self) -> String {
        self.hasher.hex()
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.hasher.add(bytes);
        self.length += bytes.len() as u64;
        self.file()?.write_all(bytes).doing(format_args!("cannot write {:?}", self.destination))
    }

    /// Like `append`, but blocks of zeros become holes that take no room on the disk.
    pub fn append_sparsely(&mut self, bytes: &[u8]) -> Result<()> {
        bytes.chunks(HOLE_BYTES).try_for_each(|block| {
            if block != &[0; HOLE_BYTES][..block.len()] {
                return self.append(block);
            }
            self.hasher.add(block);
            self.length += block.len() as u64;
            let (length, file) = (self.length, self.file()?);
            let skipped = file.set_len(length).and_then(|()| file.seek(SeekFrom::Start(length)));
            skipped.map(drop).doing(format_args!("cannot write {:?}", self.destination))
        })
    }

    /// Flushes the file to the disk, so that a power cut after the rename cannot leave it empty.
    pub(crate) fn flush(&mut self) -> Result<()> {
        if let Some(file) = self.file.as_ref().filter(|_| !self.is_flushed) {
            file.sync_data().doing(format_args!("cannot write {:?}", self.destination))?;
        }
        self.count_as_flushed();
        Ok(())
    }

    pub(crate) fn count_as_flushed(&mut self) {
        self.is_flushed = true;
    }

    /// Flushes the file, and closes it.
    pub fn complete(&mut self) -> Result<()> {
        let flushed = self.flush();
        self.file = None;
        flushed
    }

    /// Reads the file back, and fails unless it is what was appended.
    pub fn compare_with_the_disk(&mut self, may_go_on: MayGoOn) -> Result<()> {
        self.complete()?;
        match self.path.as_ref().map(|path| hash_file(path, may_go_on)).transpose()? == Some(self.sha256()) {
            true => Ok(()),
            false => Err(Error::failed(format!("{:?} does not read back as it was written", self.destination))),
        }
    }

    /// Like `put_in_place`, but fails if the destination exists, even if it appeared only a moment ago.
    pub fn put_in_free_place(mut self) -> Result<()> {
        self.complete()?;
        let Some(path) = self.path.take() else { return Ok(()) };
        tempfile::TempPath::try_from_path(path)
            .and_then(|path| Ok(path.persist_noclobber(&self.destination)?))
            .doing(format_args!("cannot make {:?}", self.destination))
    }

    pub fn put_in_place(mut self) -> Result<()> {
        self.complete()?;
        if let Some(path) = &self.path {
            fs::rename(path, &self.destination).doing(format_args!("cannot replace {:?}", self.destination))?;
        }
        self.path = None;
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.file = None;
        let _ = self.path.as_ref().map(fs::remove_file);
    }
}
