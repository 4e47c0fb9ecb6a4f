//! Decides what a sandbox is given when a caller asks for folders of the host.

use super::bubblewrap::{is_reserved, is_root};
use crate::grants::Grants;
use crate::paths::Paths;
use deskglove_model::{Advice, Code, Error, Result};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

fn check(folder: &Path, is_isolated: bool) -> Result<()> {
    let metadata = folder.metadata().ok().filter(fs::Metadata::is_dir);
    let metadata =
        metadata.ok_or_else(|| Error::invalid("mounts", format_args!("has {folder:?}, which is no folder")))?;
    if is_reserved(folder) {
        let reason = format!("{folder:?} cannot be mounted, since a sandbox has that place for itself");
        return Err(Error::new(Code::NotAllowed, reason)
            .with_argument("mounts")
            .next("mount the project's own folder"));
    }
    if is_isolated && is_root() && metadata.mode() & 0o005 != 0o005 {
        let problem =
            format!("has {folder:?}, which the user `nobody` cannot read, and root's sandboxes run as `nobody`");
        return Err(Error::invalid("mounts", problem).next("ask the user to run `chmod o+rx` on that folder"));
    }
    Ok(())
}

/// The folders' links must be resolved already.
pub fn grant(folders: &[PathBuf], is_isolated: bool, paths: &Paths) -> Result<Grants> {
    folders.iter().try_for_each(|folder| check(folder, is_isolated))?;
    let mut grants = Grants { folders: folders.iter().cloned().collect(), ..Grants::default() };
    if is_isolated {
        grants.add_interpreters();
    }
    let configs =
        [&paths.config_file, &paths.usual_config_file].into_iter().filter_map(|file| file.canonicalize().ok());
    grants.hidden = configs.filter(|file| folders.iter().any(|folder| file.starts_with(folder))).collect();
    Ok(grants)
}

/// Fails unless a sandbox that runs with `had` has all that is wanted. Giving it more would take a restart, which ends
/// its apps.
pub fn check_had(wanted: &Grants, had: &Grants) -> Result<()> {
    let is_shown = |path: &&PathBuf| had.folders.iter().chain(&had.interpreters).any(|shown| path.starts_with(shown));
    let Some(missing) = wanted.folders.iter().chain(&wanted.interpreters).find(|path| !is_shown(path)) else {
        return Ok(());
    };
    let problem = format!("needs {missing:?}, and the sandbox already runs without it; turning it off keeps its home");
    Err(Error::invalid("mounts", problem).next(Advice::TurnOffAndStart))
}
