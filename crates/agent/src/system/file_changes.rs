//! Writes, copies, moves and deletes files, and describes the result.

use super::{describe, resolve};
use deskglove_files::{Folder, Staged, open_regular, read_up_to};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::files::{ChangeFile, FileInfo};
use deskglove_model::protocol::transfer::{CHUNK_BYTES, Kind};
use deskglove_model::{Code, Error, Result};
use deskglove_platform::{Budget, Processes};
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

pub fn change_file(
    processes: &dyn Processes,
    change: &ChangeFile,
    content: &[u8],
    budget: &Budget,
) -> Result<FileInfo> {
    let changed = match change {
        ChangeFile::Write { path, append } => write(&resolve(processes, path)?, content, *append).map(|()| path)?,
        ChangeFile::Copy { path, to, overwrite } => {
            let (from, target) = source_and_target(processes, path, to, *overwrite)?;
            copy(&from, &target, budget).map(|()| to)?
        }
        ChangeFile::Move { path, to, overwrite } => {
            let (from, target) = source_and_target(processes, path, to, *overwrite)?;
            check_removable(processes, &from)?;
            match fs::rename(&from, &target) {
                Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                    copy(&from, &target, budget)?;
                    remove(&from, true).map_err(|error| error.with("dispatched", true))?;
                }
                renamed => renamed.doing(format_args!("cannot move {from:?}"))?,
            }
            to
        }
        ChangeFile::Delete { path, recursive } => {
            let doomed = existing(processes, path)?;
            check_removable(processes, &doomed)?;
            remove(&doomed, *recursive).map(|()| path)?
        }
    };
    Ok(describe(processes, changed, budget))
}

fn existing(processes: &dyn Processes, path: &str) -> Result<PathBuf> {
    let path = resolve(processes, path)?;
    fs::symlink_metadata(&path)
        .map_err(|error| Error::invalid("path", format_args!("{path:?} cannot be found: {error}")))?;
    Ok(path)
}

fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all).doing(format_args!("cannot make the folder of {path:?}"))
}

fn source_and_target(processes: &dyn Processes, from: &str, to: &str, overwrite: bool) -> Result<(PathBuf, PathBuf)> {
    let (from, to) = (existing(processes, from)?, resolve(processes, to)?);
    if fs::symlink_metadata(&to).is_ok() && !overwrite {
        return Err(
            Error::invalid("to", format_args!("{to:?} exists")).next("name the new path in full, or pass overwrite")
        );
    }
    let nearest = to.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
    if nearest.zip(from.canonicalize().ok()).is_some_and(|(to, from)| to.starts_with(from)) {
        return Err(Error::invalid("to", "is the source itself, or lies in it"));
    }
    make_parent(&to).map(|()| (from, to))
}

fn check_removable(processes: &dyn Processes, path: &Path) -> Result<()> {
    let home = processes.expand_path("~")?.canonicalize().ok();
    let real = path.canonicalize().ok().filter(|_| !path.is_symlink());
    if real.is_some_and(|real| real.parent().is_none() || home.is_some_and(|home| home.starts_with(real))) {
        return Err(
            Error::new(Code::NotAllowed, format!("{path:?} is or holds the home folder")).next("name what lies in it")
        );
    }
    Ok(())
}

fn write(path: &Path, content: &[u8], append: bool) -> Result<()> {
    let path = &path.canonicalize().unwrap_or(path.into());
    if path.exists() && !path.is_file() {
        return Err(Error::invalid("path", format_args!("{path:?} is not a file")));
    }
    make_parent(path)?;
    if append {
        let mut file =
            fs::File::options().append(true).create(true).open(path).doing(format_args!("cannot write {path:?}"))?;
        return file
            .write_all(content)
            .doing(format_args!("cannot write {path:?}"))
            .map_err(|error| error.or_dispatched(None));
    }
    let mut staged = Staged::beside(path)?;
    staged.append(content)?;
    staged.put_in_place()
}

fn copy_file(from: &Path, to: &Path, budget: &Budget) -> Result<()> {
    let (source, mut staged) = (open_regular(from)?, Staged::beside(to)?);
    if let Ok(metadata) = source.metadata() {
        let _ = staged.file()?.set_permissions(metadata.permissions());
    }
    loop {
        budget.check()?;
        match read_up_to(&source, CHUNK_BYTES).doing(format_args!("cannot read {from:?}"))? {
            chunk if chunk.is_empty() => return staged.put_in_place(),
            chunk => staged.append(&chunk)?,
        }
    }
}

#[cfg(unix)]
fn copy_link(from: &Path, to: &Path, _: &Budget) -> Result<()> {
    let _ = fs::remove_file(to);
    fs::read_link(from)
        .and_then(|target| std::os::unix::fs::symlink(target, to))
        .doing(format_args!("cannot copy {from:?}"))
}

/// Making a link takes a privilege there.
#[cfg(not(unix))]
use copy_file as copy_link;

fn copy(from: &Path, to: &Path, budget: &Budget) -> Result<()> {
    if !from.is_dir() {
        return copy_file(from, to, budget);
    }
    let (entries, target) = (Folder(from.into()).list(&|| budget.check())?, Folder(to.into()));
    target.make_folder("")?;
    let copied = entries.iter().try_for_each(|entry| match entry.kind {
        Kind::Directory => target.make_folder(&entry.name),
        Kind::Link => copy_link(&from.join(&entry.name), &target.path_of(&entry.name)?, budget),
        Kind::File | Kind::Other => copy_file(&from.join(&entry.name), &target.path_of(&entry.name)?, budget),
    });
    copied.map_err(|error| error.or_dispatched(Some(true)))
}

fn remove(path: &Path, recursive: bool) -> Result<()> {
    let doing = format!("cannot delete {path:?}");
    match (path.is_dir() && !path.is_symlink(), recursive) {
        (false, _) => fs::remove_file(path).doing(doing),
        (true, false) => fs::remove_dir(path)
            .doing(doing)
            .map_err(|error| error.next("pass recursive to delete a folder with its content")),
        (true, true) => fs::remove_dir_all(path).doing(doing).map_err(|error| error.or_dispatched(None)),
    }
}
