//! Copies what a file has besides its content, and the things that only some systems have: modes, owners, times, links
//! and pipes.

#[cfg(windows)]
mod ntfs;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use system::{apply_mode, folder_builder, keep_rights};
pub use system::{copy_special, hard_link_key, has_holes, mode_of};

use filetime::FileTime;
use std::fs::Metadata;
use std::path::Path;

/// Gives `copy` the attributes of `source`, and describes each that could not be given. `metadata` must be from before
/// the source was read, since reading changes its access time.
pub fn carry_over(source: &Path, metadata: &Metadata, copy: &Path, with_owner: bool) -> Vec<String> {
    let (accessed, modified) =
        (FileTime::from_last_access_time(metadata), FileTime::from_last_modification_time(metadata));
    // The streams come first, because writing one changes the file's time.
    let mut outcomes = vec![("alternate data streams", system::copy_streams(source, metadata, copy))];
    outcomes.push(("times", filetime::set_symlink_file_times(copy, accessed, modified)));
    outcomes.extend(system::carry_over(source, metadata, copy, with_owner));
    outcomes.into_iter().filter_map(|(what, outcome)| Some(format!("its {what}: {}", outcome.err()?))).collect()
}
