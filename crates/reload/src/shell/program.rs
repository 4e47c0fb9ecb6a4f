//! Each worker runs a copy of its program, since the next build replaces the original.

use deskglove_machines::paths::{Paths, make_private_folder};
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const LOCK: &str = "lock";

/// A copy of a program in a folder of its own, which is locked while in use and removed afterwards.
pub struct Program {
    pub path: PathBuf,
    _lock: File,
    _folder: TempDir,
}

impl Program {
    pub fn copy_of(original: &Path, paths: &Paths) -> Result<Self> {
        let workers_folder = paths.state.join("workers");
        make_private_folder(&workers_folder)?;
        let folders = fs::read_dir(&workers_folder).into_iter().flatten().flatten().map(|entry| entry.path());
        // Remove the copies that killed shells left. A live shell locks its folder before it puts a second file there.
        let is_abandoned = |folder: &PathBuf| {
            fs::read_dir(folder).is_ok_and(|files| files.count() > 1) && !deskglove_files::is_locked(&folder.join(LOCK))
        };
        folders.filter(is_abandoned).for_each(|folder| _ = fs::remove_dir_all(folder));
        let copy = || {
            let folder = TempDir::new_in(&workers_folder)?;
            let lock = File::create(folder.path().join(LOCK))?;
            lock.lock()?;
            let path = folder.path().join("deskglove").with_extension(std::env::consts::EXE_EXTENSION);
            fs::copy(original, &path)?;
            std::io::Result::Ok(Self { path, _lock: lock, _folder: folder })
        };
        copy().doing(format_args!("cannot copy {}", original.display()))
    }
}
