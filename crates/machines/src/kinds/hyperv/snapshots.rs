//! Checkpoints as Hyper-V's own, which its manager shows too.

use super::hypervisor::Hyperv;
use super::management::{HYPERV, JOB_TIMEOUT, POLL, run, select, service};
use crate::Power;
use crate::checkpoints::{Checkpoint, CheckpointType, Checkpoints, Tree};
use crate::hypervisor::{Hypervisor, Stop};
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use deskglove_wmi::{Fields, Object, Value};
use std::time::Instant;

const SNAPSHOT_SERVICE: &str = "Msvm_VirtualSystemSnapshotService";
const SNAPSHOT_PREFIX: &str = "Microsoft:Hyper-V:Snapshot:";
/// With this type of snapshot, the VM's own setting decides what a snapshot holds.
const FULL_SNAPSHOT: i32 = 2;
const MERGING_DISKS: i32 = 32772;
const MAX_NAME_UNITS: usize = 100;
/// The checkpoint type for each value of Hyper-V's `UserSnapshotType`.
const TYPES: [(u32, CheckpointType); 4] = [
    (2, CheckpointType::Disabled),
    (3, CheckpointType::Production),
    (4, CheckpointType::ProductionOnly),
    (5, CheckpointType::Standard),
];

/// The GUID in an `InstanceID`, or in a path that ends with one.
fn id_in(text: &str) -> Option<String> {
    Some(text.rsplit_once("Microsoft:")?.1.trim_end_matches('"').to_lowercase())
}

/// Reads a date of the form `yyyymmddHHMMSS.mmmmmm+UUU`, which ends with the minutes ahead of UTC.
fn unix_ms(date: &str) -> Option<i64> {
    let (local, offset) = date.split_at_checked(21)?;
    let as_if_utc = jiff::Timestamp::strptime("%Y%m%d%H%M%S.%f%z", format!("{local}+0000")).ok()?;
    Some(as_if_utc.as_millisecond() - offset.parse::<i64>().ok()? * 60_000)
}

fn check_name(name: &str) -> Result<()> {
    match name.encode_utf16().count().saturating_sub(MAX_NAME_UNITS) {
        0 => Ok(()),
        excess => Err(Error::invalid("label", format_args!("is too long for Hyper-V, by {excess} UTF-16 units"))),
    }
}

fn modify(doing: &str, settings: &Object, changes: Fields) -> Result<()> {
    let given = vec![("SystemSettings", HYPERV.changed(settings, changes)?)];
    run(doing, &service("Msvm_VirtualSystemManagementService")?, "ModifySystemSettings", given)
}

impl Hyperv {
    /// The settings of each of the VM's checkpoints, and those of the VM itself.
    fn all_settings(&self) -> Result<Vec<Object>> {
        let names = &["InstanceID", "VirtualSystemType", "ElementName", "Parent", "CreationTime", "IsSaved"];
        select(format_args!("Msvm_VirtualSystemSettingData WHERE VirtualSystemIdentifier = '{}'", self.id), names)
    }

    fn describe(&self, settings: &Object) -> Option<Checkpoint> {
        let (class, id) =
            (settings.text("VirtualSystemType").strip_prefix(SNAPSHOT_PREFIX)?, id_in(settings.text("InstanceID"))?);
        Some(Checkpoint {
            name: settings.text("ElementName").into(),
            parent: id_in(settings.text("Parent")),
            created_at_ms: unix_ms(settings.text("CreationTime")).unwrap_or(0),
            state: if settings.is("IsSaved") { Power::Saved } else { Power::Off },
            kind: (class != "Realized").then(|| class.to_lowercase()),
            alias: self.aliases.get(&id).cloned(),
            id,
        })
    }

    fn snapshot(&self, id: &str) -> Result<Object> {
        let is_it = |settings: &Object| self.describe(settings).is_some_and(|checkpoint| checkpoint.answers_to(id));
        self.all_settings()?
            .into_iter()
            .find(is_it)
            .ok_or_else(|| Error::new(Code::NoCheckpoint, "the checkpoint is gone"))
    }

    /// The disks of a deleted checkpoint are merged after its job has ended.
    fn await_merges(&self) -> Result<()> {
        let began = Instant::now();
        while matches!(self.system(&["OperationalStatus"])?.get("OperationalStatus"), Value::Numbers(all) if all.contains(&MERGING_DISKS))
        {
            if began.elapsed() > JOB_TIMEOUT {
                let reason =
                    format!("the checkpoint is deleted, but Hyper-V still merges its disks after {JOB_TIMEOUT:?}");
                return Err(Error::failed(reason).next(Advice::ListCheckpointsLater).or_dispatched(Dispatched::Yes));
            }
            std::thread::sleep(POLL);
        }
        Ok(())
    }
}

impl Checkpoints for Hyperv {
    fn tree(&mut self) -> Result<Tree> {
        let own = self.settings(&["Parent", "UserSnapshotType"])?;
        let known = TYPES.into_iter().find(|(number, _)| own.number("UserSnapshotType") == Some(*number));
        let mut checkpoints: Vec<_> =
            self.all_settings()?.iter().filter_map(|settings| self.describe(settings)).collect();
        checkpoints.sort_by_key(|checkpoint| checkpoint.created_at_ms);
        self.aliases.retain(|id, _| checkpoints.iter().any(|checkpoint| checkpoint.id == *id));
        let checkpoint_type = known.map_or(CheckpointType::Standard, |(_, known)| known);
        Ok(Tree { checkpoint_type, current: id_in(own.text("Parent")), checkpoints })
    }

    fn set_type(&mut self, wanted: CheckpointType) -> Result<()> {
        let change = TYPES.iter().filter(|(_, known)| *known == wanted);
        let change = change.map(|(number, _)| ("UserSnapshotType", Value::Number(*number as i32)));
        modify("set the checkpoint type", &self.settings(&[])?, change.collect())
    }

    /// Hyper-V picks the id and a first name. The new one is found as the VM's new parent, since a job returns nothing.
    fn create(&mut self, id: &str, name: &str, _: Power) -> Result<()> {
        check_name(name)?;
        let before = self.tree()?;
        let given = vec![
            ("AffectedSystem", self.system(&[])?.reference()),
            ("SnapshotSettings", Value::Text(String::new())),
            ("SnapshotType", Value::Number(FULL_SNAPSHOT)),
        ];
        run("take a checkpoint", &service(SNAPSHOT_SERVICE)?, "CreateSnapshot", given)?;
        let made = self.tree()?.current.filter(|current| before.get(current).is_err());
        let made = made.ok_or_else(|| {
            Error::failed("Hyper-V reports success, but shows no new checkpoint").or_dispatched(Dispatched::Unknown)
        })?;
        self.aliases.insert(made.clone(), id.into());
        self.rename(&made, name).map_err(|error| {
            Error::failed(format!("the checkpoint was taken, but has Hyper-V's own name: {}", error.reason))
                .with_id(made)
                .next(Advice::UseCheckpointById)
                .or_dispatched(Dispatched::Yes)
        })
    }

    fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let (snapshot, checkpoint_type) = (self.snapshot(&checkpoint.id)?, self.tree()?.checkpoint_type);
        if matches!(self.state()?.power, Power::Running | Power::Paused) {
            // Hyper-V deletes an automatic checkpoint when the VM goes off, so the VM is saved instead. Versions from before
            // 2017 have no such checkpoints, and fail this query.
            let facts = HYPERV.get(&snapshot.path, &["IsAutomaticSnapshot"]);
            self.stop(if facts.is_ok_and(|facts| facts.is("IsAutomaticSnapshot")) {
                Stop::Save
            } else {
                Stop::TurnOff
            })?;
        }
        run(
            "apply the checkpoint",
            &service(SNAPSHOT_SERVICE)?,
            "ApplySnapshot",
            vec![("Snapshot", snapshot.reference())],
        )
        .map_err(|error| error.next(Advice::RepeatRestoreOrStart))?;
        // A checkpoint brings back the VM's settings too.
        if self.tree()?.checkpoint_type != checkpoint_type {
            self.set_type(checkpoint_type)?;
        }
        if checkpoint.state == Power::Off { Ok(()) } else { self.start() }
    }

    fn rename(&mut self, id: &str, name: &str) -> Result<()> {
        check_name(name)?;
        modify("rename the checkpoint", &self.snapshot(id)?, vec![("ElementName", Value::Text(name.into()))])
    }

    fn delete(&mut self, id: &str) -> Result<()> {
        let given = vec![("AffectedSnapshot", self.snapshot(id)?.reference())];
        run("delete the checkpoint", &service(SNAPSHOT_SERVICE)?, "DestroySnapshot", given)?;
        self.await_merges()
    }
}

#[cfg(test)]
mod tests {
    use super::unix_ms;

    #[test]
    fn a_date_is_read_with_its_offset() {
        assert_eq!(unix_ms("20010909014640.250000-000"), Some(1_000_000_000_250));
        assert_eq!(unix_ms("20010909034640.000000+120"), Some(1_000_000_000_000));
        assert_eq!(unix_ms("2001**********.******+000"), None);
    }
}
