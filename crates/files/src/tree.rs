//! Lists what lies below a folder, whatever its names are. No link is followed.

use crate::MayGoOn;
use deskglove_model::error::IoContext;
use deskglove_model::protocol::transfer::MAX_COPIED_ENTRIES;
use deskglove_model::{Code, Error, Result};
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub struct Item {
    /// The path is relative to the root.
    pub path: PathBuf,
    /// This is an error for an item that cannot be looked at, and after a [`walk`] also for a folder that cannot be
    /// listed.
    pub metadata: Result<Metadata>,
}

impl Item {
    /// The path as text, with `/` between its parts and U+FFFD for whatever is not Unicode.
    pub fn name(&self) -> String {
        self.path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
    }

    pub fn is_folder(&self) -> bool {
        self.metadata.as_ref().is_ok_and(Metadata::is_dir)
    }

    /// The item's full path in a tree whose top is `root`.
    pub fn under(&self, root: &Path) -> PathBuf {
        // Joining an empty path would add a slash, which only a folder's path may end with.
        if self.path.as_os_str().is_empty() { root.into() } else { root.join(&self.path) }
    }
}

/// Lists at most `limit` of the items directly in `folder`, sorted by name. `folder` is relative to `root`.
pub fn children(root: &Path, folder: &Path, limit: usize) -> Result<Vec<Item>> {
    let (path, mut items) = (root.join(folder), Vec::new());
    for child in fs::read_dir(&path).doing(format_args!("cannot list {path:?}"))?.take(limit) {
        let child = child.doing(format_args!("cannot list {path:?}"))?;
        let metadata = match child.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            metadata => metadata.doing(format_args!("cannot look at {:?}", child.path())),
        };
        items.push(Item { path: folder.join(child.file_name()), metadata });
    }
    items.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(items)
}

/// Lists everything below `root` that `counts` accepts, each folder before its content. More than `limit` items are an
/// error.
pub fn walk(root: &Path, limit: usize, counts: impl Fn(&Item) -> bool, may_go_on: MayGoOn) -> Result<Vec<Item>> {
    let too_many = || {
        Error::new(Code::LimitExceeded, format!("{root:?} holds over {limit} entries"))
            .next("take its subfolders one by one, or an archive of it")
    };
    let (mut items, mut position) = (Vec::new(), 0);
    let mut found = children(root, Path::new(""), MAX_COPIED_ENTRIES + 1)?;
    loop {
        may_go_on()?;
        let was_cut = found.len() > MAX_COPIED_ENTRIES;
        items.extend(found.drain(..).filter(&counts));
        if was_cut || items.len() > limit {
            return Err(too_many());
        }
        let Some(item) = items.get_mut(position) else { return Ok(items) };
        if item.is_folder() {
            match children(root, &item.path, MAX_COPIED_ENTRIES + 1) {
                Ok(inside) => found = inside,
                Err(error) => item.metadata = Err(error),
            }
        }
        position += 1;
    }
}
