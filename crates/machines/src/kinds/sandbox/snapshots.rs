//! A sandbox's checkpoints: copies of its home, each of which appears and goes by a rename.

use super::keeper::Keeper;
use crate::Power;
use crate::checkpoints::ledger::Snapshots;
use crate::checkpoints::{Checkpoint, CheckpointType};
use crate::folder::remove_tree;
use crate::programs::output_of;
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use deskglove_platform::linux::namespace;
use deskglove_platform::linux::process::Frozen;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

const COPIES_FOLDER: &str = "checkpoints";
const COPY_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Copies a folder with its links, modes, holes and owners, and shares blocks where the file system can. `is_exposed`
/// says that a running sandbox can write to `from`, so that the copy must be confined.
fn copy(from: &Path, to: &Path, is_exposed: bool) -> Result<()> {
    remove_tree(to);
    fs::create_dir(to).doing(format_args!("cannot create {}", to.display()))?;
    let (mut copy, ends) = match is_exposed {
        true => (super::bubblewrap::confined_copy(from, to), ["/from", "/to"].map(Path::new)),
        false => (Command::new("cp"), [from, to]),
    };
    copy.args(["--archive", "--reflink=auto", "--no-target-directory", "--"]).args(ends);
    // If a killed keeper left `cp` running, it would write into the copy that the next keeper makes.
    namespace::end_with_this_thread(&mut copy);
    output_of(&mut copy, COPY_TIMEOUT).map(drop).inspect_err(|_| remove_tree(to))
}

/// The ids of the checkpoints in a sandbox's folder.
pub(super) fn stored_in(folder: &Path) -> io::Result<Vec<String>> {
    match fs::read_dir(folder.join(COPIES_FOLDER)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect(),
    }
}

impl Keeper {
    fn copies(&self) -> PathBuf {
        self.folder.path.join(COPIES_FOLDER)
    }

    /// The folder for a copy that is being made or deleted.
    fn scratch(&self) -> PathBuf {
        self.folder.path.join("scratch")
    }

    /// A keeper that was killed may have left half a copy.
    pub(super) fn discard_partial_copy(&self) {
        remove_tree(&self.scratch());
    }

    pub(super) fn copy_home(&self, to: &Path) -> Result<()> {
        // The keeper's direct children are not frozen. They write nothing to the home, and must notice if the keeper dies.
        let _frozen = Frozen::descendants(1)
            .ok_or_else(|| Error::failed("a program in the sandbox cannot be stopped for the copy"))?;
        copy(&self.folder.home(), to, self.runs_isolated())
    }
}

impl Snapshots for Keeper {
    const USUAL_TYPE: CheckpointType = CheckpointType::Production;

    fn folder(&self) -> &Path {
        &self.folder.path
    }

    fn stored(&mut self) -> Result<Vec<(String, bool)>> {
        let ids = fs::create_dir_all(self.copies()).and_then(|()| stored_in(&self.folder.path));
        Ok(ids.doing("cannot list the checkpoints")?.into_iter().map(|id| (id, false)).collect())
    }

    fn take(&mut self, id: &str, _: bool) -> Result<()> {
        self.copy_home(&self.scratch())?;
        fs::rename(self.scratch(), self.copies().join(id)).doing("cannot keep the copy")
    }

    fn load(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        // The copy is made before anything is stopped, so that a full disk leaves the sandbox as it is.
        copy(&self.copies().join(&checkpoint.id), &self.scratch(), false)?;
        self.was_stopped_to_restore = self.state().power == Power::Running;
        self.stop();
        let swapped = renameat_with(CWD, self.scratch(), CWD, self.folder.home(), RenameFlags::EXCHANGE);
        tracing::debug!(
            was_running = self.was_stopped_to_restore,
            is_swapped = swapped.is_ok(),
            "restored the home folder"
        );
        remove_tree(&self.scratch());
        swapped.doing("cannot swap the home folder")
    }

    fn remove(&mut self, id: &str) -> Result<()> {
        remove_tree(&self.scratch());
        fs::rename(self.copies().join(id), self.scratch()).doing("cannot remove the checkpoint")?;
        remove_tree(&self.scratch());
        Ok(())
    }
}
