//! Checkpoints as snapshots inside the overlay.

use super::disk::{DISK_NODE, Disk, DiskInfo};
use super::hypervisor::Qemu;
use super::process::{RUNNING, hardware_file};
use super::qmp::{RunState, SNAPSHOT_TIMEOUT};
use crate::checkpoints::ledger::Snapshots;
use crate::checkpoints::{Checkpoint, CheckpointType};
use crate::folder::check_room;
use crate::{Power, stored};
use deskglove_model::{Advice, Error, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use std::path::Path;

/// Even a snapshot without memory needs this much room, for its tables.
const LEAST_ROOM_MIB: u64 = 16;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct BlockNode {
    node_name: Option<String>,
    image: DiskInfo,
}

fn with_memory(id: &str) -> Value {
    json!({ "tag": id, "vmstate": DISK_NODE, "devices": [DISK_NODE] })
}

impl Qemu {
    /// The previous keeper may have left a job running.
    pub(super) fn await_jobs(&mut self) -> Result<()> {
        self.running()?.await_jobs()
    }

    fn take_with_memory(&mut self, id: &str) -> Result<()> {
        let hardware = self.hardware(RUNNING)?;
        // The room is checked first, since what a failed snapshot has written stays in the overlay and keeps the disk full.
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
        let nodes: Vec<BlockNode> = self.running()?.query("query-named-block-nodes", json!({ "flat": true }))?;
        let disk = nodes.into_iter().find(|node| node.node_name.as_deref() == Some(DISK_NODE));
        Ok(disk.ok_or_else(|| Error::failed("QEMU has lost its disk"))?.image.snapshots())
    }

    fn take(&mut self, id: &str, holds_memory: bool) -> Result<()> {
        check_room(&self.folder.path, LEAST_ROOM_MIB)?;
        match (self.status()?, holds_memory) {
            (Some(_), true) => self.take_with_memory(id),
            (Some(_), false) => {
                let arguments = json!({ "device": DISK_NODE, "name": id });
                self.running()?
                    .run_for::<IgnoredAny>("blockdev-snapshot-internal-sync", arguments, SNAPSHOT_TIMEOUT)
                    .map(drop)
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
        let is_fit =
            matches!(self.status()?, Some(RunState::Running | RunState::Paused)) && self.hardware(RUNNING)? == hardware;
        tracing::debug!(restarts_qemu = !is_fit, "loading a snapshot with memory");
        if !is_fit {
            self.quit().and_then(|()| self.launch(&hardware, None))?;
        }
        self.discard_saved()?;
        match self.running()?.job("snapshot-load", with_memory(id)) {
            Ok(()) => self.running()?.run("cont", json!({})),
            // After a failed load the guest's memory and its disk may be of different times, so it must not run on.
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
