//! A VM's own disk: an overlay that holds all that the guest writes, and its snapshots. The image is only read.

use super::image::Image;
use super::qmp::SNAPSHOT_TIMEOUT;
use crate::programs::output_of;
use crate::stored;
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const DISK_FILE: &str = "disk.qcow2";
pub const DISK_NODE: &str = "disk";
const BASE_FILE: &str = "base.json";

/// The image that the overlay holds the differences from.
#[derive(Serialize, Deserialize)]
struct Base {
    disk: PathBuf,
    fingerprint: String,
}

pub struct Disk<'a>(&'a Path);

/// The description of a disk file, which qemu-img and a running QEMU give in the same form.
#[derive(Deserialize)]
pub struct DiskInfo {
    #[serde(default)]
    snapshots: Vec<SnapshotInfo>,
}

#[derive(Deserialize)]
struct SnapshotInfo {
    name: String,
    #[serde(rename = "vm-state-size")]
    memory_bytes: u64,
}

impl DiskInfo {
    /// The names of the snapshots, each with whether it holds memory.
    pub fn snapshots(self) -> Vec<(String, bool)> {
        self.snapshots.into_iter().map(|snapshot| (snapshot.name, snapshot.memory_bytes != 0)).collect()
    }
}

impl<'a> Disk<'a> {
    pub fn of(folder: &'a Path) -> Self {
        Self(folder)
    }

    fn tool(&self, args: &[&str]) -> Command {
        let mut tool = Command::new("qemu-img");
        tool.args(args).current_dir(self.0);
        tool
    }

    fn base(&self) -> Result<Option<Base>> {
        stored::read(&self.0.join(BASE_FILE))
    }

    /// Makes the overlay, or points it at an image that has moved. QEMU must not be running.
    pub fn attach_to(&self, image: &Image) -> Result<()> {
        let wanted = Base { disk: image.disk.clone(), fingerprint: image.fingerprint()? };
        let verb: &[_] = match self.base()?.filter(|_| self.0.join(DISK_FILE).exists()) {
            Some(base) if base.fingerprint != wanted.fingerprint => {
                let reason = format!(
                    "{} is not the image that this VM was made from, so its disk and checkpoints do not fit it",
                    wanted.disk.display()
                );
                return Err(Error::failed(reason).next(format!(
                    "ask the user to put the old image back, or to start afresh by deleting {}",
                    self.0.display()
                )));
            }
            Some(base) if base.disk == wanted.disk => return Ok(()),
            None if !self.0.join(DISK_FILE).exists() => &["create"],
            _ => &["rebase", "-u"],
        };
        output_of(
            self.tool(verb).args(["-f", "qcow2", "-F", "qcow2", "-b"]).arg(&wanted.disk).arg(DISK_FILE),
            SNAPSHOT_TIMEOUT,
        )?;
        stored::write(&self.0.join(BASE_FILE), &wanted)
    }

    pub fn snapshots(&self) -> Result<Vec<(String, bool)>> {
        if !self.0.join(DISK_FILE).exists() {
            return Ok(Vec::new());
        }
        let described =
            output_of(&mut self.tool(&["info", "--output=json", "-f", "qcow2", DISK_FILE]), SNAPSHOT_TIMEOUT)?;
        Ok(serde_json::from_str::<DiskInfo>(&described).doing("qemu-img's answer makes no sense")?.snapshots())
    }

    /// `verb` is `-c` to create, `-a` to apply or `-d` to delete.
    pub fn change_snapshot(&self, verb: &str, id: &str) -> Result<()> {
        output_of(&mut self.tool(&["snapshot", verb, id, DISK_FILE]), SNAPSHOT_TIMEOUT).map(drop)
    }

    /// Copies the disk's present content, without its snapshots. The guest must be standing still.
    pub fn copy_into(&self, folder: &Path) -> Result<()> {
        let Some(base) = self.base()? else { return Ok(()) };
        let mut convert = self.tool(&["convert", "--force-share", "-f", "qcow2", "-O", "qcow2", "-F", "qcow2", "-B"]);
        output_of(convert.arg(&base.disk).arg(DISK_FILE).arg(folder.join(DISK_FILE)), SNAPSHOT_TIMEOUT)?;
        stored::write(&folder.join(BASE_FILE), &base)
    }
}
