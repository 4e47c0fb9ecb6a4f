//! File attributes on Windows, which has access lists and alternate data streams but no modes.

use super::ntfs;
use deskglove_model::protocol::transfer::Mode;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io;
use std::os::windows::fs::{FileTypeExt, symlink_dir, symlink_file};
use std::path::Path;

pub fn mode_of(_: &Metadata) -> Option<Mode> {
    None
}

pub fn apply_mode(_: &File, _: Mode) -> io::Result<()> {
    Ok(())
}

pub fn folder_builder(_: Option<Mode>) -> DirBuilder {
    DirBuilder::new()
}

/// Gives a new file the access list of the one that it replaces. With its folder's rights, it could show others what
/// the old file kept from them.
pub fn keep_rights((_, new): (&File, &Path), (_, old): (&Metadata, &Path)) -> io::Result<()> {
    ntfs::copy_access_list(old, new)
}

/// Copies the alternate data streams. One of those marks a file that came from the internet.
pub fn copy_streams(source: &Path, metadata: &Metadata, copy: &Path) -> io::Result<()> {
    if metadata.is_symlink() {
        return Ok(());
    }
    ntfs::alternate_streams(source)?.into_iter().try_for_each(|stream| {
        let [from, to] = [source, copy].map(|file| OsString::from_iter([file.as_os_str(), &stream]));
        io::copy(&mut File::open(from)?, &mut File::create(to)?).map(drop)
    })
}

pub fn has_holes(_: &Metadata) -> bool {
    false
}

pub fn hard_link_key(_: &Metadata) -> Option<(u64, u64)> {
    None
}

/// Makes a link like `source`, which takes a privilege or Developer Mode.
pub fn copy_special(source: &Path, metadata: &Metadata, copy: &Path) -> io::Result<()> {
    let target = fs::read_link(source)?;
    if metadata.file_type().is_symlink_dir() { symlink_dir(target, copy) } else { symlink_file(target, copy) }
}

pub fn carry_over(_: &Path, metadata: &Metadata, copy: &Path, _: bool) -> Vec<(&'static str, io::Result<()>)> {
    if metadata.is_symlink() {
        return Vec::new();
    }
    vec![("attributes", fs::set_permissions(copy, metadata.permissions()))]
}
