//! Checks a change of files before it is made, and describes the result.

use super::{describe, file_copies, file_writes, resolve};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::files::{ChangeFile, Changed};
use deskglove_model::{Code, Dispatched, Error, Result};
use deskglove_platform::{Budget, Processes};
use std::fs;
use std::path::{Path, PathBuf};

pub fn change_file(processes: &dyn Processes, change: &ChangeFile, content: &[u8], budget: &Budget) -> Result<Changed> {
    let (path, mut changed) = match change {
        ChangeFile::Write { path, append, form } => {
            (path, file_writes::write(&resolve(processes, path)?, content, *form, *append, budget)?)
        }
        ChangeFile::Copy { path, to, overwrite } => {
            let (from, target) = source_and_target(processes, path, to, *overwrite)?;
            (to, file_copies::copy(&from, &target, budget)?)
        }
        ChangeFile::Move { path, to, overwrite } => {
            let (from, target) = source_and_target(processes, path, to, *overwrite)?;
            check_removable(processes, &from)?;
            (to, file_copies::move_path(&from, &target, budget)?)
        }
        ChangeFile::Delete { path, recursive } => {
            let doomed = existing(processes, path)?;
            check_removable(processes, &doomed)?;
            remove(&doomed, *recursive).map(|()| (path, Changed::default()))?
        }
    };
    changed.file = describe(processes, path, budget);
    if matches!(change, ChangeFile::Delete { .. }) {
        changed.verified = changed.file.exists.map(|exists| !exists);
    }
    Ok(changed)
}

fn existing(processes: &dyn Processes, path: &str) -> Result<PathBuf> {
    let path = resolve(processes, path)?;
    fs::symlink_metadata(&path)
        .map_err(|error| Error::invalid("path", format_args!("{path:?} cannot be found: {error}")))?;
    Ok(path)
}

pub fn make_parent(path: &Path) -> Result<()> {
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

fn remove(path: &Path, recursive: bool) -> Result<()> {
    let doing = format!("cannot delete {path:?}");
    match (path.is_dir() && !path.is_symlink(), recursive) {
        (false, _) => fs::remove_file(path).doing(doing),
        (true, false) => fs::remove_dir(path)
            .doing(doing)
            .map_err(|error| error.next("pass recursive to delete a folder with its content")),
        (true, true) => fs::remove_dir_all(path).doing(doing).map_err(|error| error.or_dispatched(Dispatched::Unknown)),
    }
}
