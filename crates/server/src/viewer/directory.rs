//! A folder that lists the running viewers. A person never sees the output of a server that an MCP client started, so
//! `deskglove viewer` prints the addresses from here.

use anyhow::{Context, Result, ensure};
use deskglove_files::{is_locked, read_up_to};
use deskglove_machines::paths::{Paths, make_private_folder};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const FOLDER: &str = "viewers";
const MAX_ENTRY_BYTES: usize = 16 << 10;

/// An entry counts only while its lock is held, since anyone may listen on a dead server's port. Windows lets nobody
/// else read a locked file, so the address is in a second file.
pub struct Entry {
    _address: NamedTempFile,
    _lock: NamedTempFile,
}

fn is_alive(file: &Path) -> bool {
    is_locked(&file.with_extension("lock"))
}

fn files(paths: &Paths) -> impl Iterator<Item = PathBuf> {
    let all = fs::read_dir(paths.state.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path());
    all.filter(|file| file.extension().is_some_and(|extension| extension == "address"))
}

/// Lists a viewer until the entry is dropped, and removes the entries of dead servers.
pub fn register(paths: &Paths, address: &str) -> Result<Entry> {
    for dead in files(paths).filter(|file| !is_alive(file)) {
        let _ = (fs::remove_file(dead.with_extension("lock")), fs::remove_file(dead));
    }
    let folder = paths.state.join(FOLDER);
    make_private_folder(&folder)?;
    let write = || {
        let lock = tempfile::Builder::new().prefix("server").suffix(".lock").tempfile_in(&folder)?;
        lock.as_file().lock()?;
        let name = lock.path().with_extension("address");
        let mut file =
            tempfile::Builder::new().prefix(name.file_name().unwrap_or_default()).rand_bytes(0).tempfile_in(&folder)?;
        writeln!(file, "{address}")?;
        std::io::Result::Ok(Entry { _address: file, _lock: lock })
    };
    write().with_context(|| format!("cannot write in {}", folder.display()))
}

/// Prints the address of each running viewer, the newest last.
pub fn print(paths: &Paths) -> Result<()> {
    let read = |path| {
        let file = File::open(path).ok()?;
        Some((file.metadata().ok()?.modified().ok()?, read_up_to(file, MAX_ENTRY_BYTES).ok()?))
    };
    let mut entries: Vec<_> = files(paths).filter(|file| is_alive(file)).filter_map(read).collect();
    ensure!(
        !entries.is_empty(),
        "no server with a viewer runs: start `deskglove serve`, or add --viewer to `deskglove mcp`"
    );
    entries.sort();
    Ok(entries.iter().try_for_each(|(_, line)| std::io::stdout().write_all(line))?)
}
