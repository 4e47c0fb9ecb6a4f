//! The path of this program, which starts itself again as an agent, a keeper or a sweeper.

use deskglove_model::Result;
use deskglove_model::error::IoContext;
use std::path::PathBuf;

/// On Linux the path stays valid after an upgrade has replaced the file, and then leads to the new version.
pub fn own_program() -> Result<PathBuf> {
    let path = std::env::current_exe().doing("cannot find this program's file")?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(Into::into).unwrap_or(path))
}
