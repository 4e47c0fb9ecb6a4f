//! What needs no display: commands, jobs, processes, files and the web.

mod exec;
mod fetch;
mod file_changes;
mod file_reads;
mod jobs;
mod programs;
mod transfer;

pub use exec::exec;
pub use fetch::fetch;
pub use file_changes::change_file;
pub use file_reads::{describe, find_files, read_file};
pub use jobs::Jobs;
pub use programs::{apps, kill, wait};
pub use transfer::{Uploads, download, folder, list_tree, locate};

use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use deskglove_platform::Processes;
use std::path::PathBuf;

const MAX_BYTES_PER_CHAR: usize = 4;

fn resolve(processes: &dyn Processes, path: &str) -> Result<PathBuf> {
    if path.trim().is_empty() || path.contains('\0') {
        return Err(Error::invalid("path", "is empty or holds a NUL character"));
    }
    Ok(std::path::absolute(processes.expand_path(path)?).doing("cannot resolve the path")?.components().collect())
}
