//! The host's folder for a sandbox or a VM. Only a sandbox's `home` in it is visible from inside.

use crate::Identity;
use crate::checkpoints::ledger;
use crate::stored::UPGRADE_ADVICE;
use deskglove_model::error::IoContext;
use deskglove_model::health::Check;
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Error, Result};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use tracing::warn;

pub const KEEPER_SOCKET: &str = "keeper.sock";
pub const AGENT_SOCKET: &str = "agent.sock";
pub const LOG: &str = "desktop.log";
const FORMAT_FILE: &str = "format";
const FORMAT_VERSION: &str = "1";
const MAX_FORMAT_BYTES: usize = 64;

/// The state folder, which lies two levels above each desktop's folder.
pub fn state_folder(desktop: &Path) -> &Path {
    desktop.ancestors().nth(2).unwrap_or(desktop)
}

/// Refuses a folder that this program could misread. One that does not state its format yet passes.
pub fn check_format(folder: &Path) -> Result<()> {
    let path = folder.join(FORMAT_FILE);
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    let bytes = deskglove_files::read_up_to(deskglove_files::open_regular(&path)?, MAX_FORMAT_BYTES);
    match String::from_utf8_lossy(&bytes.doing(format_args!("cannot read {path:?}"))?).trim() {
        FORMAT_VERSION => Ok(()),
        newer if newer.parse::<u32>().is_ok() => {
            Err(Error::failed(format!("a newer deskglove made {folder:?} (format {newer})")).next(UPGRADE_ADVICE))
        }
        _ => Err(Error::failed(format!("{path:?} is damaged"))
            .next("ask the user to remove that file, unless a newer deskglove has used the desktop")),
    }
}

/// Checks the desktop's stored files and its name, for [`crate::Machine::faults`].
pub fn faults(folder: &Path, identity: &Identity) -> Vec<Check> {
    let found = [("folder", check_format(folder)), ("checkpoints", ledger::check(folder))];
    let failed = found.into_iter().filter_map(|(name, outcome)| Some(Check::from_error(name, outcome.err()?)));
    let renamed = identity.created_as.as_ref().map(|own| {
        let detail =
            format!("the config also names a desktop {}, so this one is listed under another name", quoted(own));
        Check::warn("name", detail, "rename the one in the config")
    });
    renamed.into_iter().chain(failed).collect()
}

pub struct Folder {
    pub path: PathBuf,
    handle: File,
}

impl Folder {
    /// Creates the folder closed to other users, which is all that protects the sockets in it.
    pub fn create(path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        if path.join(FORMAT_FILE).symlink_metadata().is_ok() {
            return check_format(path).map_err(|error| io::Error::other(error.reason));
        }
        let file = tempfile::NamedTempFile::new_in(path)?;
        fs::write(&file, FORMAT_VERSION)?;
        file.persist(path.join(FORMAT_FILE)).map(drop).map_err(|error| error.error)
    }

    /// Creates the desktop's folder if it is missing. That of a deleted desktop is not made again, since it would block the name.
    pub fn provide(path: &Path, identity: &Identity) -> Result<()> {
        if identity.is_created && !path.exists() {
            return Err(Error::invalid("vm", "has been deleted").next(Advice::ListDesktops));
        }
        check_format(path)?;
        Self::create(path).doing(format_args!("cannot create {}", path.display()))
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), handle: File::open(path)? })
    }

    /// Takes the lock that only one keeper can have, and returns whether this process got it.
    pub fn claim(&self) -> bool {
        self.handle.try_lock().is_ok()
    }

    /// Whether the folder has been moved or removed since it was opened.
    pub fn is_gone(&self) -> bool {
        let inode = |facts: io::Result<fs::Metadata>| facts.map(|facts| facts.ino()).ok();
        inode(self.handle.metadata()) != inode(self.path.metadata())
    }

    pub fn home(&self) -> PathBuf {
        self.path.join("home")
    }

    /// A socket's path may have only 107 bytes, so it is reached through the open folder.
    pub fn socket_path(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.handle.as_raw_fd()).into()
    }

    pub fn listen(&self, name: &str) -> io::Result<UnixListener> {
        let _ = fs::remove_file(self.path.join(name));
        UnixListener::bind(self.socket_path(name))
    }

    pub async fn connect(path: &Path, socket: &str) -> io::Result<tokio::net::UnixStream> {
        let folder = Self::open(path)?;
        tokio::net::UnixStream::connect(folder.socket_path(socket)).await
    }
}

pub fn remove_tree(path: &Path) {
    if fs::remove_dir_all(path).is_err_and(|error| error.kind() != io::ErrorKind::NotFound) {
        open_up(path);
        if let Err(error) = fs::remove_dir_all(path) {
            warn!(%error, "cannot remove a desktop's folder");
        }
    }
}

pub fn free_mib(folder: &Path) -> u64 {
    rustix::fs::statvfs(folder).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize) >> 20)
}

fn disk_full(folder: &Path, detail: impl std::fmt::Display) -> Error {
    Error::failed(format!("the host's disk is too full, at {}: {detail}", folder.display()))
        .with_os_code(rustix::io::Errno::NOSPC.raw_os_error())
        .next(Advice::FreeDiskSpace)
}

pub fn check_room(folder: &Path, needed_mib: u64) -> Result<()> {
    match free_mib(folder) {
        free if free < needed_mib => {
            Err(disk_full(folder, format_args!("{free} MiB are free, and this may take {needed_mib}")))
        }
        _ => Ok(()),
    }
}

/// Rewords the failure of a program that ran out of disk space, and leaves any other error as it is.
pub fn blame_a_full_disk(folder: &Path, error: Error) -> Error {
    let is_full = ["No space left", "quota exceeded"].iter().any(|sign| error.reason.contains(sign));
    if is_full { disk_full(folder, error.reason) } else { error }
}

/// Makes read-only folders removable. Links are not followed.
fn open_up(root: &Path) {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        folders.extend(
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
        );
    }
}
