//! Saves the screenshots of a call, and keeps those in the temporary folder from piling up.

use anyhow::Result;
use std::fs::{self, Metadata};
use std::io::Write;
use std::path::{Path, PathBuf};

/// The Python client uses the same name and bound.
const TEMPORARY_PREFIX: &str = "deskglove-recent-";
const KEPT_TEMPORARY: usize = 20;
const LASTING_PREFIX: &str = "deskglove-";
const SUFFIX: &str = ".png";

fn save_in(folder: &Path, prefix: &str, pngs: &[Vec<u8>]) -> Result<Vec<PathBuf>> {
    let save = |png: &Vec<u8>| {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().prefix(prefix).suffix(SUFFIX).tempfile_in(folder)?;
        file.write_all(png)?;
        Ok(file.keep()?.1)
    };
    pngs.iter().map(save).collect()
}

#[cfg(unix)]
fn owner(file: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::uid(file)
}

/// On Windows each user has their own temporary folder, so owners need not be told apart.
#[cfg(not(unix))]
fn owner(_: &Metadata) -> u32 {
    0
}

/// Removes this user's oldest screenshots. Those of this call always stay, and other users' are not touched.
fn remove_old(folder: &Path, new: &[PathBuf]) -> Option<()> {
    let user = owner(&new.first()?.metadata().ok()?);
    let dated = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        name.strip_prefix(TEMPORARY_PREFIX)?.strip_suffix(SUFFIX)?;
        let file = entry.metadata().ok().filter(|file| owner(file) == user && !new.contains(&entry.path()))?;
        Some((file.modified().ok()?, entry.path()))
    };
    let mut older: Vec<_> = fs::read_dir(folder).ok()?.flatten().filter_map(dated).collect();
    older.sort();
    for (_, path) in older.iter().rev().skip(KEPT_TEMPORARY.saturating_sub(new.len())) {
        // Another call may have removed the file already.
        let _ = fs::remove_file(path);
    }
    Some(())
}

/// Nothing is ever removed from a folder that the user chose.
pub fn save(pngs: &[Vec<u8>], chosen: Option<&Path>) -> Result<Vec<String>> {
    let temporary = std::env::temp_dir();
    let paths = match chosen {
        Some(folder) => save_in(folder, LASTING_PREFIX, pngs),
        None => save_in(&temporary, TEMPORARY_PREFIX, pngs).inspect(|new| _ = remove_old(&temporary, new)),
    };
    let failed = |error| anyhow::anyhow!("cannot save in {}: {error}", chosen.unwrap_or(&temporary).display());
    Ok(paths.map_err(failed)?.iter().map(|path| path.to_string_lossy().into()).collect())
}
