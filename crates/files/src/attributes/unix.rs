//! File attributes on Unix: modes, owners, extended attributes, links and special files.

use deskglove_model::protocol::transfer::Mode;
use rustix::fs::{CWD, FileType, mknodat};
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown, lchown, symlink};
use std::path::Path;

const SET_ID_BITS: u32 = 0o6000;

pub fn mode_of(metadata: &Metadata) -> Option<Mode> {
    Some(Mode(metadata.mode() & 0o777))
}

/// The owner gets the source's rights. Others get none that the source, or the file so far, denies them.
pub fn apply_mode(file: &File, Mode(source): Mode) -> io::Result<()> {
    let so_far = file.metadata()?.mode() & 0o7777;
    let for_others = so_far & source & 0o066;
    let may_run = source & ((for_others & 0o044) >> 2);
    let wanted = source & 0o700 | 0o400 | for_others | may_run;
    if wanted == so_far { Ok(()) } else { file.set_permissions(Permissions::from_mode(wanted)) }
}

/// A builder for folders with `mode`, except that the owner can always fill them.
pub fn folder_builder(mode: Option<Mode>) -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(mode.map_or(0o777, |Mode(bits)| bits & 0o777 | 0o700));
    builder
}

/// Gives a new file the owner of the one that it is to replace. Its mode is set apart from this.
pub fn keep_rights((file, _): (&File, &Path), (old, _): (&Metadata, &Path)) -> io::Result<()> {
    // An ordinary user may give a file to a group of theirs, though not to another user.
    fchown(file, None, Some(old.gid())).and(fchown(file, Some(old.uid()), None))
}

/// Only Windows has alternate data streams.
pub fn copy_streams(_: &Path, _: &Metadata, _: &Path) -> io::Result<()> {
    Ok(())
}

pub fn has_holes(metadata: &Metadata) -> bool {
    // The system counts blocks of 512 bytes, whatever the file system's own size.
    metadata.blocks().saturating_mul(512) < metadata.len()
}

/// A key that all names of one file share. It is `None` for a file with a single name.
pub fn hard_link_key(metadata: &Metadata) -> Option<(u64, u64)> {
    (metadata.is_file() && metadata.nlink() > 1).then(|| (metadata.dev(), metadata.ino()))
}

/// Makes a link, pipe, socket or device like `source`.
pub fn copy_special(source: &Path, metadata: &Metadata, copy: &Path) -> io::Result<()> {
    if metadata.is_symlink() {
        return symlink(fs::read_link(source)?, copy);
    }
    let (kind, only_owner) =
        (FileType::from_raw_mode(metadata.mode()), rustix::fs::Mode::RUSR | rustix::fs::Mode::WUSR);
    Ok(mknodat(CWD, copy, kind, only_owner, metadata.rdev())?)
}

fn copy_extended_attributes(source: &Path, copy: &Path) -> io::Result<()> {
    let names = match xattr::list(source) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => return Ok(()),
        names => names?,
    };
    // The SELinux label is left out, because the system labels a file by the place where it is made.
    let copy_one = |name| xattr::set(copy, &name, &xattr::get(source, &name)?.unwrap_or_default());
    let outcomes: Vec<_> = names.filter(|name| name != "security.selinux").map(copy_one).collect();
    outcomes.into_iter().collect()
}

fn copy_mode(source: &Metadata, copy: &Path) -> io::Result<()> {
    let made = fs::symlink_metadata(copy)?;
    // Under another owner the set-id bits are dropped, so that a program does not come to run with the rights of
    // whoever copied it.
    let has_other_owner = source.is_file() && (made.uid(), made.gid()) != (source.uid(), source.gid());
    let wanted = source.mode() & 0o7777;
    fs::set_permissions(copy, Permissions::from_mode(if has_other_owner { wanted & !SET_ID_BITS } else { wanted }))?;
    match fs::symlink_metadata(copy)?.mode() & 0o7777 {
        got if got == wanted => Ok(()),
        got => Err(io::Error::other(format!("{wanted:o} became {got:o}"))),
    }
}

pub fn carry_over(
    source: &Path,
    metadata: &Metadata,
    copy: &Path,
    with_owner: bool,
) -> Vec<(&'static str, io::Result<()>)> {
    let mut outcomes = Vec::new();
    // The order matters: a change of owner clears some bits of the mode, and a mode can forbid setting attributes.
    if with_owner {
        let (group, user) = (lchown(copy, None, Some(metadata.gid())), lchown(copy, Some(metadata.uid()), None));
        outcomes.push(("owner or group", group.and(user)));
    }
    if !metadata.is_symlink() {
        outcomes.push(("extended attributes", copy_extended_attributes(source, copy)));
        outcomes.push(("mode", copy_mode(metadata, copy)));
    }
    outcomes
}
