//! Checkpoints as snapshots inside the overlay.

use super::Qemu;
use super::disk::{DISK_NODE, Disk, snapshots_in};
use super::process::{RUNNING, hardware_file};
use super::qmp::SNAPSHOT_TIMEOUT;
use crate::checkpoints::ledger::Snapshots;
use crate::checkpoints::{Checkpoint, CheckpointType};
use crate::folder::check_room;
use crate::{Power, stored};
use deskglove_model::{Advice, Error, Result};
use serde_json::{Value, json};
use std::path::Path;

/// For the snapshot's own tables.
const LEAST_ROOM_MIB: u64 = 16;

fn with_memory(id: &str) -> Value {
    json!({ "tag": id, "vmstate": DISK_NODE, "devices": [DISK_NODE] })
}

impl Qemu {
    /// The keeper before this one may have left one running.
    pub(super) fn await_jobs(&mut self) -> Result<()> {
        let are_over = |jobs: &Value| jobs.as_array()?.iter().all(|job| job["status"] == "concluded").then_some(());
        self.running()?.poll("query-jobs", are_over)
    }

    fn take_with_memory(&mut self, id: &str) -> Result<()> {
        let hardware = self.hardware(RUNNING)?;
        // What a failed snapshot has written stays in the overlay, and would keep the disk full.
        check_room(&self.folder.path, LEAST_ROOM_MIB + u64::from(hardware.memory_mb))?;
        stored::write(&hardware_file(&self.folder.path, id), &hardware)?;
        self.wake_disk()?;
        self.running()?.job("snapshot-save", with_memory(id))
    }
}

impl Snapshots for Qemu {
    const USUAL_TYPE: CheckpointType = CheckpointType::Standard;

    fn folder(&self) -> &Path {
        &self.folder.path
    }

    fn stored(&mut self) -> Result<Vec<(String, bool)>> {
        if self.status()?.is_none() {
            return Disk::of(&self.folder.path).snapshots();
        }
        self.await_jobs()?;
        let nodes = self.running()?.run("query-named-block-nodes", json!({ "flat": true }))?;
        let disk = nodes.as_array().into_iter().flatten().find(|node| node["node-name"] == DISK_NODE);
        Ok(snapshots_in(&disk.ok_or_else(|| Error::failed("QEMU has lost its disk"))?["image"]))
    }

    fn take(&mut self, id: &str, holds_memory: bool) -> Result<()> {
        check_room(&self.folder.path, LEAST_ROOM_MIB)?;
        match (self.status()?, holds_memory) {
            (Some(_), true) => self.take_with_memory(id),
            (Some(_), false) => {
                let arguments = json!({ "device": DISK_NODE, "name": id });
                self.running()?.run_for("blockdev-snapshot-internal-sync", arguments, SNAPSHOT_TIMEOUT).map(drop)
            }
            (None, true) => {
                self.launch_from_saved()?;
                self.take_with_memory(id).and(self.quit())
            }
            (None, false) => self.image().and_then(|_| Disk::of(&self.folder.path).change_snapshot("-c", id)),
        }
    }

    fn load(&mut self, Checkpoint { id, state, .. }: &Checkpoint) -> Result<()> {
        check_room(&self.folder.path, LEAST_ROOM_MIB)?;
        if *state == Power::Off {
            self.quit().and_then(|()| self.image()).and_then(|_| self.discard_saved())?;
            return Disk::of(&self.folder.path).change_snapshot("-a", id);
        }
        let hardware = self.hardware(id)?;
        let is_fit = self.status()?.is_some_and(|status| ["running", "paused"].contains(&&*status))
            && self.hardware(RUNNING)? == hardware;
        if !is_fit {
            self.quit().and_then(|()| self.launch(&hardware, None))?;
        }
        self.discard_saved()?;
        match self.running()?.job("snapshot-load", with_memory(id)) {
            Ok(()) => self.running()?.run("cont", json!({})).map(drop),
            // Its memory and its disk may be of different times now.
            Err(error) => self.quit().and(Err(error.next(Advice::RestoreAnotherOrStart))),
        }
    }

    fn remove(&mut self, id: &str) -> Result<()> {
        if self.status()?.is_some() {
            self.wake_disk()?;
            self.running()?.job("snapshot-delete", json!({ "tag": id, "devices": [DISK_NODE] }))?;
        } else {
            self.image().and_then(|_| Disk::of(&self.folder.path).change_snapshot("-d", id))?;
        }
        let _ = std::fs::remove_file(hardware_file(&self.folder.path, id));
        Ok(())
    }
}
