//! Copies and moves files and folders with all their attributes, and compares the result with its source.

use deskglove_files::attributes::{carry_over, copy_special, hard_link_key, has_holes};
use deskglove_files::tree::{Item, walk};
use deskglove_files::{Folder, Hasher, Staged, hash_file, kind_of, open_regular, read_up_to, staging_path};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::files::Changed;
use deskglove_model::protocol::transfer::{CHUNK_BYTES, Kind, MAX_COPIED_ENTRIES, Mode, Remarks};
use deskglove_model::{Advice, Dispatched, Error, Result};
use deskglove_platform::Budget;
use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// A rename takes no time, so comparing more bytes than this would make a move slow.
const MAX_COMPARED_AFTER_A_RENAME: u64 = 256 << 20;
/// A new folder is closed to others until it is given the mode of its source.
const ONLY_OWNER: Mode = Mode(0o700);
/// These tags keep apart the hidden names that may lie beside one destination.
const SPECIAL_TAG: u64 = 1;
const TREE_TAG: u64 = 2;

fn look_at(path: &Path) -> Result<Metadata> {
    fs::symlink_metadata(path).doing(format_args!("cannot look at {path:?}"))
}

/// Lists `top` itself, and then everything below it.
fn items_of(top: &Path, budget: &Budget) -> Result<Vec<Item>> {
    let mut items = vec![Item { path: PathBuf::new(), metadata: Ok(look_at(top)?) }];
    if items[0].is_folder() {
        items.extend(walk(top, MAX_COPIED_ENTRIES, |_| true, &|| budget.check())?);
    }
    Ok(items)
}

fn check_unchanged(path: &Path, before: &Metadata) -> Result<()> {
    let version = |metadata: &Metadata| (kind_of(metadata), metadata.len(), metadata.modified().ok());
    match version(&look_at(path)?) == version(before) {
        true => Ok(()),
        false => Err(Error::changed_while_read(path)),
    }
}

struct Copier<'a> {
    is_move: bool,
    budget: &'a Budget,
    /// The first copy of each file that has several hard links. Its other names become links to that copy.
    first_names: HashMap<(u64, u64), PathBuf>,
    left_out: Remarks,
    not_kept: Remarks,
}

impl<'a> Copier<'a> {
    fn new(is_move: bool, budget: &'a Budget) -> Self {
        Self {
            is_move,
            budget,
            first_names: HashMap::new(),
            left_out: Remarks::default(),
            not_kept: Remarks::default(),
        }
    }

    fn copy_file(&self, source: &Path, metadata: &Metadata, copy: &Path) -> Result<()> {
        let (file, mut staged) = (open_regular(source)?, Staged::beside(copy)?.with_mode(Some(Mode(0o600))));
        // The limit stops the copy of a file that keeps growing. It allows one more chunk, because files in /proc
        // report a size of 0.
        while staged.length() <= metadata.len() + CHUNK_BYTES as u64 {
            self.budget.check()?;
            match read_up_to(&file, CHUNK_BYTES).doing(format_args!("cannot read {source:?}"))? {
                chunk if chunk.is_empty() => {
                    check_unchanged(source, metadata)?;
                    staged.compare_with_the_disk(&|| self.budget.check())?;
                    return staged.put_in_place();
                }
                chunk if has_holes(metadata) => staged.append_sparsely(&chunk)?,
                chunk => staged.append(&chunk)?,
            }
        }
        Err(Error::changed_while_read(source))
    }

    /// Calls `make` with a hidden name and then renames the result, so that a failure leaves the old file in place.
    fn replace_by(copy: &Path, make: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
        let staged = staging_path(copy.parent().unwrap_or(copy), copy, SPECIAL_TAG);
        let made = make(&staged).and_then(|()| fs::rename(&staged, copy));
        let _ = fs::remove_file(&staged);
        made.doing(format_args!("cannot make {copy:?}"))
    }

    /// Copies one entry, and returns whether it made something new. A folder that already existed keeps its own
    /// attributes.
    fn copy_one(&mut self, source: &Path, metadata: &Metadata, copy: &Path) -> Result<bool> {
        let key = hard_link_key(metadata);
        match (kind_of(metadata), key.and_then(|key| self.first_names.get(&key))) {
            (Kind::Directory, _) if look_at(copy).is_ok_and(|there| there.is_dir()) => return Ok(false),
            (Kind::Directory, _) => Folder::make_one(copy, Some(ONLY_OWNER))?,
            (Kind::File, Some(first)) if Self::replace_by(copy, |staged| fs::hard_link(first, staged)).is_ok() => {}
            (Kind::File, first) => {
                let has_lost_its_link = first.is_some();
                self.copy_file(source, metadata, copy)?;
                if has_lost_its_link {
                    self.not_kept.add(&source.to_string_lossy(), "its hard link: it is a file of its own");
                }
                self.first_names.extend(key.map(|key| (key, copy.into())));
            }
            (Kind::Link | Kind::Other, _) => Self::replace_by(copy, |staged| copy_special(source, metadata, staged))?,
        }
        Ok(true)
    }

    fn keep_attributes(&mut self, source: &Path, metadata: &Metadata, copy: &Path) {
        for what in carry_over(source, metadata, copy, self.is_move) {
            self.not_kept.add(&source.to_string_lossy(), &what);
        }
    }

    /// Copies all items. An item below the top that cannot be copied is left out, with everything in it.
    fn copy_all(&mut self, items: &[Item], from: &Path, to: &Path) -> Result<()> {
        let (mut new_folders, mut failed) = (Vec::new(), HashSet::new());
        for item in items {
            self.budget.check()?;
            if item.path.ancestors().any(|folder| failed.contains(folder)) {
                continue;
            }
            let (source, copy, metadata) =
                (item.under(from), item.under(to), item.metadata.as_ref().map_err(Error::clone));
            let outcome =
                metadata.and_then(|metadata| Ok(self.copy_one(&source, metadata, &copy)?.then_some(metadata)));
            match outcome {
                Ok(Some(metadata)) if metadata.is_dir() => new_folders.push((item, metadata)),
                Ok(Some(metadata)) => self.keep_attributes(&source, metadata, &copy),
                Ok(None) => {}
                Err(error) if item.path.as_os_str().is_empty() => return Err(error),
                Err(error) if error.is_about_one_file() => {
                    self.left_out.add(&item.name(), &error.reason);
                    failed.insert(item.path.as_path());
                }
                Err(error) => {
                    return Err(error.or_dispatched(if self.is_move { Dispatched::No } else { Dispatched::Yes }));
                }
            }
        }
        if self.is_move && self.left_out.count > 0 {
            return Err(Error::failed("not all of it can be copied to the other file system, so nothing was moved")
                .with_left_out(self.left_out.first())
                .with_left_out_count(self.left_out.count)
                .next(Advice::CopyTheRest)
                .or_dispatched(Dispatched::No));
        }
        // A folder gets its attributes after its content, because filling it changes its time, and its mode may forbid
        // filling it.
        for (item, metadata) in new_folders.into_iter().rev() {
            self.keep_attributes(&item.under(from), metadata, &item.under(to));
        }
        Ok(())
    }

    fn into_changed(self) -> Changed {
        let Self { left_out, not_kept, .. } = self;
        Changed { verified: Some(left_out.count == 0), left_out, not_kept, ..Changed::default() }
    }
}

/// If `from` is itself a link, what it leads to is copied, as with `cp`.
pub fn copy(from: &Path, to: &Path, budget: &Budget) -> Result<Changed> {
    let from = &from.canonicalize().doing(format_args!("cannot read {from:?}"))?;
    let to = &if from.is_dir() { to.canonicalize().unwrap_or(to.into()) } else { to.into() };
    if !from.is_dir() {
        open_regular(from)?;
    }
    let mut copier = Copier::new(false, budget);
    copier.copy_all(&items_of(from, budget)?, from, to)?;
    Ok(copier.into_changed())
}

/// A hash of all names, contents and link targets. It is `None` if there is too much to hash, or not all of it can be
/// read.
fn digest(top: &Path, budget: &Budget) -> Option<String> {
    let (items, mut hasher) = (items_of(top, budget).ok()?, Hasher::default());
    let mut sizes = items.iter().map(|item| Some(item.metadata.as_ref().ok()?.len()));
    sizes.try_fold(MAX_COMPARED_AFTER_A_RENAME, |room, size| room.checked_sub(size?))?;
    for item in &items {
        let (path, kind) = (item.under(top), kind_of(item.metadata.as_ref().ok()?));
        let content = match kind {
            Kind::File => hash_file(&path, &|| budget.check()).ok()?.into(),
            Kind::Link => fs::read_link(&path).ok()?,
            Kind::Directory | Kind::Other => PathBuf::new(),
        };
        hasher.add(format!("{:?}", (&item.path, kind, content)).as_bytes());
    }
    Some(hasher.hex())
}

pub fn move_path(from: &Path, to: &Path, budget: &Budget) -> Result<Changed> {
    let before = digest(from, budget);
    budget.check()?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => return move_across(from, to, budget),
        renamed => renamed.doing(format_args!("cannot move {from:?}"))?,
    }
    // A rename between two hard links of one file does nothing, and reports success.
    let verified = before.and_then(|before| Some(digest(to, budget)? == before && look_at(from).is_err()));
    Ok(Changed { verified, ..Changed::default() })
}

/// Refuses, before any copying, a destination that the final rename would refuse.
fn check_replaceable(to: &Path, by_a_folder: bool) -> Result<()> {
    let problem = match look_at(to).ok().map(|there| there.is_dir()) {
        Some(false) if by_a_folder => "is no folder, and a folder cannot replace it",
        Some(true) if !by_a_folder => "is a folder, and only a folder can replace it",
        Some(true) if fs::read_dir(to).is_ok_and(|mut inside| inside.next().is_some()) => {
            "is a folder that is not empty"
        }
        _ => return Ok(()),
    };
    Err(Error::invalid("to", format_args!("{to:?} {problem}")).next("name the new path in full"))
}

/// Moves to another file system. The whole copy is made under a hidden name, compared and renamed, and only then is the
/// source removed.
fn move_across(from: &Path, to: &Path, budget: &Budget) -> Result<Changed> {
    let items = items_of(from, budget)?;
    check_replaceable(to, items[0].is_folder())?;
    // While this lock is held no other move is under way, so anything under the hidden name was left by a move that was
    // killed.
    let _lock = Staged::beside(to)?;
    let hidden = staging_path(to.parent().unwrap_or(to), to, TREE_TAG);
    let discard = || _ = if hidden.is_dir() { fs::remove_dir_all(&hidden) } else { fs::remove_file(&hidden) };
    discard();
    let mut copier = Copier::new(true, budget);
    let arrived = copier.copy_all(&items, from, &hidden);
    arrived
        .and_then(|()| fs::rename(&hidden, to).doing(format_args!("cannot replace {to:?}")))
        .inspect_err(|_| discard())?;

    // Only what was copied is removed, so a file that was made or changed meanwhile stays.
    let removals = items.iter().rev().map(|item| {
        let (path, metadata) = (item.under(from), item.metadata.as_ref().map_err(Error::clone)?);
        let removed = match metadata.is_dir() {
            true => fs::remove_dir(&path),
            false => check_unchanged(&path, metadata).map(|()| fs::remove_file(&path))?,
        };
        removed.doing(format_args!("cannot remove {path:?}"))
    });
    let failures: Vec<Error> = removals.filter_map(Result::err).collect();
    failures.into_iter().next().map_or(Ok(()), Err).map_err(|error| {
        Error { reason: format!("it was copied whole, but some of the source stays: {}", error.reason), ..error }
            .with_dispatched(Dispatched::Yes)
            .next(Advice::ListWhatStays)
    })?;
    Ok(copier.into_changed())
}
