//! A folder whose content is named by someone else. No name leads out of it, and no link in it is followed.

use crate::attributes::{folder_builder, mode_of};
use crate::staged::is_staging_name;
use crate::tree::{self, Item};
use crate::{Exclusions, MayGoOn, hash_file};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::transfer::{Entry, Kind, MAX_COPIED_ENTRIES, MAX_MIRRORED_ENTRIES, Mode};
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Advice, Code, Error, Result};
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const MAX_NAME_BYTES: usize = 4096;
const MAX_MANIFEST_BYTES: usize = 1 << 20;
/// What an entry adds to a manifest besides its name.
const MANIFEST_ENTRY_BYTES: usize = 128;

#[derive(Clone)]
pub struct Folder(pub PathBuf);

/// Gives the paths of one batch of names. A run of names in one subfolder has that checked for links only once.
pub struct Paths<'a> {
    top: &'a Folder,
    /// The subfolder of the last name that was accepted, and its path.
    checked: Option<(String, PathBuf)>,
}

impl Paths<'_> {
    pub fn of(&mut self, name: &str) -> Result<PathBuf> {
        let (folder, last_part) = name.rsplit_once('/').unwrap_or(("", name));
        if let Some((_, path)) = self.checked.as_ref().filter(|(checked, _)| checked == folder) {
            return Folder::check_name(name).map(|()| path.join(last_part));
        }
        let path = self.top.path_of(name)?;
        self.checked = path.parent().map(|parent| (folder.into(), parent.into()));
        Ok(path)
    }

    /// Describes what has that name, if anything has. A file is hashed only if its size is `hash_if_size`.
    pub fn probe(&mut self, name: &str, hash_if_size: Option<u64>, may_go_on: MayGoOn) -> Result<Option<Entry>> {
        let path = self.of(name)?;
        let mut found = match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            metadata => entry(name.into(), &metadata.doing(format_args!("cannot look at {path:?}"))?),
        };
        if found.kind == Kind::File && hash_if_size == Some(found.size) {
            found.sha256 = Some(hash_file(&path, may_go_on)?);
        }
        Ok(Some(found))
    }
}

pub fn kind_of(metadata: &Metadata) -> Kind {
    match metadata {
        _ if metadata.is_symlink() => Kind::Link,
        _ if metadata.is_dir() => Kind::Directory,
        _ if metadata.is_file() => Kind::File,
        _ => Kind::Other,
    }
}

fn entry(name: String, metadata: &Metadata) -> Entry {
    let size = if metadata.is_file() { metadata.len() } else { 0 };
    Entry { name, kind: kind_of(metadata), size, mode: mode_of(metadata), sha256: None, problem: None }
}

fn is_unfinished(item: &Item) -> bool {
    !item.is_folder() && item.path.file_name().is_some_and(is_staging_name)
}

fn entry_of(item: &Item) -> Entry {
    let problem = match &item.metadata {
        _ if item.path.to_str().is_none() => "its name is not Unicode",
        _ if is_unfinished(item) => "it is the part of a transfer that has not finished",
        Err(error) => &error.reason,
        Ok(metadata) => return entry(item.name(), metadata),
    };
    Entry { name: item.name(), kind: Kind::Other, size: 0, mode: None, sha256: None, problem: Some(problem.into()) }
}

/// Whether Windows would take this part of a path for a drive, a stream, a device, or another file.
pub fn is_special_on_windows(part: &str) -> bool {
    let stem = part.split('.').next().unwrap_or(part).trim_end().to_uppercase();
    let is_port = (stem.starts_with("COM") || stem.starts_with("LPT"))
        && stem.chars().count() == 4
        && stem.ends_with(char::is_numeric);
    part.contains(['\\', ':'])
        || part.ends_with(['.', ' '])
        || is_port
        || ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str())
}

impl Folder {
    pub fn check_name(name: &str) -> Result<()> {
        let is_plain = |part: &str| {
            !(matches!(part, "" | "." | "..") || part.contains('\0') || (cfg!(windows) && is_special_on_windows(part)))
        };
        if name.len() <= MAX_NAME_BYTES && name.split('/').all(is_plain) {
            return Ok(());
        }
        Err(Error::new(Code::NotAllowed, format!("{} is no plain name within the folder", quoted(prefix(name, 200))))
            .next("leave that file out; if no such file exists, do not trust this desktop"))
    }

    pub fn path_of(&self, name: &str) -> Result<PathBuf> {
        Self::check_name(name)?;
        let mut path = self.0.clone();
        for (depth, part) in name.split('/').enumerate() {
            if depth > 0 && path.is_symlink() {
                return Err(Error::new(
                    Code::NotAllowed,
                    format!("{path:?} is a link, which a transfer does not follow"),
                )
                .next("name the folder that it leads to, or remove the link"));
            }
            path.push(part);
        }
        Ok(path)
    }

    pub fn paths(&self) -> Paths<'_> {
        Paths { top: self, checked: None }
    }

    /// Makes a folder whose parent exists. Nobody whom `mode` keeps out can open it at any time.
    pub fn make_one(path: &Path, mode: Option<Mode>) -> Result<()> {
        folder_builder(mode).create(path).doing(format_args!("cannot make the folder {path:?}"))
    }

    pub fn make_folder(&self, name: &str) -> Result<()> {
        self.make_folder_like(name, None)
    }

    /// Makes a folder with `mode`, and any missing parents. A folder that exists keeps its own mode. An empty name
    /// means the root.
    pub fn make_folder_like(&self, name: &str, mode: Option<Mode>) -> Result<()> {
        // `path_of` checks every part but the last, so asking for a name inside the folder proves that the folder is no
        // link.
        let inside = self.path_of(&if name.is_empty() { "x".into() } else { format!("{name}/x") })?;
        let path = inside.parent().unwrap_or(&self.0);
        let above = path.parent().map_or(Ok(()), fs::create_dir_all);
        above
            .and_then(|()| folder_builder(mode).recursive(true).create(path))
            .doing(format_args!("cannot make the folder {path:?}"))
    }

    fn walk(&self, limit: usize, counts: impl Fn(&Item) -> bool, may_go_on: MayGoOn) -> Result<Vec<Item>> {
        match self.0.try_exists().doing(format_args!("cannot look at {:?}", self.0))? {
            true => tree::walk(&self.0, limit, counts, may_go_on),
            false => Ok(Vec::new()),
        }
    }

    /// Lists everything below the root, each folder before its content. A folder that does not exist counts as empty.
    pub fn list(&self, excluded: &Exclusions, may_go_on: MayGoOn) -> Result<Vec<Entry>> {
        // A folder whose name is not Unicode is listed once, in place of all that it holds.
        let has_a_named_folder = |item: &Item| item.path.parent().and_then(Path::to_str).is_some();
        let counts = |item: &Item| has_a_named_folder(item) && !excluded.has(&item.path);
        Ok(self.walk(MAX_COPIED_ENTRIES, counts, may_go_on)?.iter().map(entry_of).collect())
    }

    /// Like `list`, but with hashes, and it fails unless the folder can be mirrored. The unfinished files of a mirror
    /// wait in the folder, and are left out. What is excluded comes last and only by its name, so that a mirror knows
    /// which folders it cannot remove.
    pub fn manifest(&self, excluded: &Exclusions, may_go_on: MayGoOn) -> Result<Vec<Entry>> {
        let counts =
            |item: &Item| !is_unfinished(item) && !item.path.parent().is_some_and(|folder| excluded.has(folder));
        let items = self.walk(MAX_MIRRORED_ENTRIES, counts, may_go_on)?;
        let (passed_over, items): (Vec<_>, Vec<_>) = items.into_iter().partition(|item| excluded.has(&item.path));
        items.iter().try_for_each(|item| item.metadata.as_ref().map(drop).map_err(Error::clone))?;
        let mut entries: Vec<_> = items.iter().map(entry_of).collect();
        if entries.iter().map(|entry| entry.name.len() + MANIFEST_ENTRY_BYTES).sum::<usize>() > MAX_MANIFEST_BYTES {
            return Err(Error::new(Code::LimitExceeded, format!("the manifest of {:?} is over 1 MiB", self.0)));
        }
        if let Some(odd) = entries.iter().find(|entry| matches!(entry.kind, Kind::Link | Kind::Other)) {
            let why = odd.problem.as_deref().unwrap_or("it is neither a file nor a folder");
            let problem = format!("mirror cannot take {:?}: {why}", self.0.join(&odd.name));
            return Err(Error::invalid("mode", problem).next(Advice::RemoveOrPushWithoutMode));
        }
        for file in entries.iter_mut().filter(|entry| entry.kind == Kind::File) {
            file.sha256 = Some(hash_file(&self.0.join(&file.name), may_go_on)?);
        }
        let by_name = |item: &Item| Entry {
            name: item.name(),
            kind: Kind::Other,
            size: 0,
            mode: None,
            sha256: None,
            problem: None,
        };
        Ok(entries.into_iter().chain(passed_over.iter().map(by_name)).collect())
    }

    /// Removes the unfinished files that killed transfers left directly in one folder.
    pub fn sweep(&self, name: &str) {
        for child in fs::read_dir(self.0.join(name)).into_iter().flatten().flatten() {
            if is_staging_name(&child.file_name()) && !crate::is_locked(&child.path()) {
                let _ = fs::remove_file(child.path());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out() {
        let folder = Folder("/top".into());
        for name in ["", "..", "../x", "a/../../x", "/etc/x", "a//b", "a/.", "a\0"] {
            assert!(folder.path_of(name).is_err(), "{name}");
            for earlier in ["x", "a/x"] {
                let mut paths = folder.paths();
                assert!(paths.of(earlier).is_ok() && paths.of(name).is_err(), "{name} after {earlier}");
            }
        }
        assert_eq!(folder.path_of("a b/-rf").unwrap(), PathBuf::from("/top").join("a b").join("-rf"));
        assert!(["..\\x", "C:x", "nul.txt", "COM1", ".git."].into_iter().all(is_special_on_windows));
        assert!(!["console", "com10", ".gitignore"].into_iter().any(is_special_on_windows));
    }
}
