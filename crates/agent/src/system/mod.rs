//! The requests that need no display: commands, jobs, processes, files and the web.

mod exec;
mod fetch;
mod file_changes;
mod file_copies;
mod file_reads;
mod file_search;
mod file_writes;
mod jobs;
mod programs;
mod transfer;

pub use exec::exec;
pub use fetch::{fetch, page_as_markdown, web_client};
pub use file_changes::change_file;
pub use file_reads::{describe, read_file};
pub use file_search::find_files;
pub use jobs::{App, COLLECTING_TIME, Entry, Jobs, SHOWN_OUTPUT_CHARS, STDERR};
pub use programs::{apps, kill, wait};
pub use transfer::{Uploads, download, download_files, list_tree, locate, make_folders, probe_files};

use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use deskglove_platform::{Budget, Processes};
use std::path::PathBuf;
use std::time::Duration;

/// Windows withdraws a prompt after two minutes, and the host waits that long for any call.
const LONGEST_PROMPT: Duration = Duration::from_secs(100);

/// The budget for answering an elevation prompt, in a request that was given `timeout_ms`.
pub fn consent(budget: &Budget, timeout_ms: u64) -> Budget {
    budget.within(LONGEST_PROMPT.min(Duration::from_millis(timeout_ms)))
}

fn resolve(processes: &dyn Processes, path: &str) -> Result<PathBuf> {
    if path.trim().is_empty() || path.contains('\0') {
        return Err(Error::invalid("path", "is empty or holds a NUL character"));
    }
    Ok(std::path::absolute(processes.expand_path(path)?).doing("cannot resolve the path")?.components().collect())
}
