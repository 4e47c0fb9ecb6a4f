//! A transient folder is removed once no process uses it, however those processes end. It holds a temporary sandbox, or a
//! copy that is being made or deleted.
//!
//! Each process that uses the folder has a shared lock on a file in it, which the kernel releases even after SIGKILL.

use crate::folder::{Folder, KEEPER_SOCKET, remove_tree};
use crate::own_program;
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use tracing::{debug, warn};

const LOCK_FILE: &str = "in-use.lock";
/// A younger folder without a lock file may be about to get one.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// Keeps the folder for as long as the result is open. Returns `None` for a folder that is not transient.
pub fn join(folder: &Path) -> io::Result<Option<File>> {
    let file = match File::open(folder.join(LOCK_FILE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    // A process that only asks whether the folder is in use has the lock for a moment.
    deskglove_files::await_lock(|| file.try_lock_shared())?;
    Ok(Some(file))
}

/// Makes the folder transient if it is not yet, and then does what [`join`] does.
pub fn make_and_join(folder: &Path) -> io::Result<File> {
    if let Some(file) = join(folder)? {
        return Ok(file);
    }
    // The file is locked before it gets its name, so that the folder never looks abandoned.
    let file = tempfile::NamedTempFile::new_in(folder)?;
    file.as_file().lock_shared()?;
    match file.persist_noclobber(folder.join(LOCK_FILE)) {
        Ok(file) => Ok(file),
        Err(refusal) => join(folder)?.ok_or(refusal.error),
    }
}

/// Ends the transience of a folder that has been moved to where it stays.
pub fn make_lasting(folder: &Path) {
    let _ = fs::remove_file(folder.join(LOCK_FILE));
}

/// Waits until no process uses the folder, and returns a lock that keeps new ones out. Returns `None` if the folder has
/// gone by then.
pub fn await_disuse(folder: &Path) -> Option<File> {
    let path = folder.join(LOCK_FILE);
    let file = File::open(&path).ok()?;
    file.lock().ok()?;
    (file.metadata().ok()?.ino() == path.metadata().ok()?.ino()).then_some(file)
}

/// Claims and returns the folder, if no process uses it and it has no keeper.
pub fn abandoned(path: &Path) -> Option<Folder> {
    let is_old = || Some(path.metadata().ok()?.modified().ok()?.elapsed().ok()? > ABANDONED_AFTER);
    let is_unused = match File::open(path.join(LOCK_FILE)) {
        Ok(file) => file.try_lock().is_ok(),
        Err(error) => {
            error.kind() == io::ErrorKind::NotFound && (path.join(KEEPER_SOCKET).exists() || is_old() == Some(true))
        }
    };
    is_unused.then(|| Folder::open(path).ok()).flatten().filter(|folder| folder.claim() && !folder.is_gone())
}

/// The lock file goes last, so that a removal which is cut short leaves a folder that is known to be abandoned.
pub fn remove(folder: &Path) {
    // What a link leads to is not ours to remove.
    let entries = fs::read_dir(folder).into_iter().filter(|_| !folder.is_symlink()).flatten().flatten();
    let subfolders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    subfolders.for_each(|entry| remove_tree(&entry.path()));
    remove_tree(folder);
}

/// Frees the path for new work. Returns `false` if a process uses what is there.
pub fn take_back(path: &Path) -> bool {
    let is_in_use = File::open(path.join(LOCK_FILE)).is_ok_and(|file| file.try_lock().is_err());
    if !is_in_use {
        remove(path);
    }
    !is_in_use
}

pub fn remove_in_background(folder: Folder) {
    debug!("removing an abandoned folder");
    let _ = std::thread::Builder::new().spawn(move || {
        remove(&folder.path);
        drop(folder);
    });
}

fn start_sweeper(folder: &Path) -> Result<Child> {
    let mut command = Command::new(own_program()?);
    // In a process group of its own, the sweeper outlives a signal that is meant for the group of this process.
    command.arg("sweeper").arg(folder).current_dir("/").env_remove("DESKGLOVE_TOKEN").process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().doing("cannot start the sweeper process")
}

/// Runs the sweeper process that each [`Staging`] starts. It removes the folder once no process uses it.
pub fn run_sweeper(folder: &Path) {
    if let Some(_alone) = await_disuse(folder) {
        remove(folder);
    }
}

/// A folder for work that is not whole yet. If this is dropped or its process is killed, a sweeper process removes the
/// folder as soon as those who have joined it are done.
pub struct Staging {
    pub path: PathBuf,
    _in_use: Option<File>,
    sweeper: Option<Child>,
}

impl Staging {
    pub fn new(path: PathBuf) -> Result<Self> {
        let prepare = || {
            let in_use = Folder::create(&path).and_then(|()| make_and_join(&path));
            Ok((in_use.doing(format_args!("cannot create {}", path.display()))?, start_sweeper(&path)?))
        };
        let (in_use, sweeper) = prepare().inspect_err(|_| remove(&path))?;
        Ok(Self { path, _in_use: Some(in_use), sweeper: Some(sweeper) })
    }

    /// Moves a folder that is to be removed to `path`. Only the move must work, so that a full disk can be cleared.
    pub fn adopt(folder: &Path, path: PathBuf) -> io::Result<Self> {
        let in_use = make_and_join(folder).ok();
        fs::rename(folder, &path)?;
        let sweeper = start_sweeper(&path).inspect_err(|error| warn!(cause = ?error.cause, "cannot start a sweeper"));
        Ok(Self { sweeper: sweeper.ok(), path, _in_use: in_use })
    }

    /// Removes the folder before it returns.
    pub fn discard(mut self) {
        remove(&self.path);
        // The sweeper stays if the folder is still there, as it may be while another process writes to it.
        if let Some(mut sweeper) = self.sweeper.take_if(|_| !self.path.exists()) {
            let _ = sweeper.kill().and_then(|()| sweeper.wait());
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if let Some(mut sweeper) = self.sweeper.take() {
            let _ = std::thread::Builder::new().spawn(move || sweeper.wait());
        }
    }
}
