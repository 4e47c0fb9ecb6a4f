//! The host's folder for a sandbox or a VM. Only a sandbox's `home` in it is visible from inside.

use crate::Identity;
use crate::checkpoints::ledger;
use crate::stored::UPGRADE_ADVICE;
use deskglove_model::error::IoContext;
use deskglove_model::health::Check;
use deskglove_model::{Advice, Error, Result};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

pub const KEEPER_SOCKET: &str = "keeper.sock";
pub const AGENT_SOCKET: &str = "agent.sock";
pub const LOG: &str = "desktop.log";
/// The fact that gives a created desktop's own name, where the config has taken that.
pub const CREATED_AS: &str = "created_as";
const FORMAT_FILE: &str = "format";
const FORMAT_VERSION: &str = "1";
const MAX_FORMAT_BYTES: usize = 64;

/// The folder that holds every desktop's.
pub fn state_folder(sandbox: &Path) -> &Path {
    sandbox.ancestors().nth(2).unwrap_or(sandbox)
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

/// For [`crate::Machine::faults`].
pub fn faults(folder: &Path, identity: &Identity) -> Vec<Check> {
    let found = [("folder", check_format(folder)), ("checkpoints", ledger::check(folder))];
    let failed = found.into_iter().filter_map(|(name, outcome)| Some(Check::from_error(name, outcome.err()?)));
    let renamed = identity.facts.get(CREATED_AS).map(|own| {
        let detail = format!("the config also names a desktop {own}, so this one is listed under another name");
        Check::warn("name", detail, "rename the one in the config")
    });
    renamed.into_iter().chain(failed).collect()
}

pub struct Folder {
    pub path: PathBuf,
    handle: File,
}

impl Folder {
    /// Closed to other users, which is what protects the sockets.
    pub fn create(path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        if path.join(FORMAT_FILE).symlink_metadata().is_ok() {
            return check_format(path).map_err(|error| io::Error::other(error.reason));
        }
        let file = tempfile::NamedTempFile::new_in(path)?;
        fs::write(&file, FORMAT_VERSION)?;
        file.persist(path.join(FORMAT_FILE)).map(drop).map_err(|error| error.error)
    }

    /// The folder of a created desktop is never made again, since that would block its name.
    pub fn provide(path: &Path, identity: &Identity) -> Result<()> {
        if identity.facts.contains_key("created") && !path.exists() {
            return Err(Error::invalid("vm", "has been deleted").next(Advice::ListDesktops));
        }
        check_format(path)?;
        Self::create(path).doing(format_args!("cannot create {}", path.display()))
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), handle: File::open(path)? })
    }

    /// Whether this process is now the folder's only keeper.
    pub fn claim(&self) -> bool {
        self.handle.try_lock().is_ok()
    }

    /// Whether its path leads elsewhere now.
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
        let _ = fs::remove_dir_all(path);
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

/// Says so if a program failed for lack of room.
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
