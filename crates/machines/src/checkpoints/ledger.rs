//! qcow2 snapshots and a sandbox's copies do not know their parents, so a file beside them, the ledger, keeps the tree.
//!
//! The snapshots that are really stored decide which checkpoints exist. A new checkpoint is entered in the ledger before
//! it is taken, and a restore is noted before it begins. So after a crash at any point, the next read finds a true tree.

use super::{Checkpoint, CheckpointType, Checkpoints, Tree};
use crate::{Power, stored};
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;
use tracing::{debug, warn};

const FILE: &str = "checkpoints.json";
/// The ledger as it will be after a restore. It is then renamed to `FILE`, which works on a full disk too.
const RESTORING_FILE: &str = "restoring.json";

pub trait Snapshots {
    const USUAL_TYPE: CheckpointType;
    fn folder(&self) -> &Path;
    /// The ids of the complete snapshots, each with whether it holds memory.
    fn stored(&mut self) -> Result<Vec<(String, bool)>>;
    fn take(&mut self, id: &str, with_memory: bool) -> Result<()>;
    /// Loading must be safe to repeat, since a restore that was interrupted is run again.
    fn load(&mut self, checkpoint: &Checkpoint) -> Result<()>;
    fn remove(&mut self, id: &str) -> Result<()>;
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub checkpoint_type: Option<CheckpointType>,
    /// While a checkpoint is being taken, this already names that checkpoint.
    current: Option<String>,
    checkpoints: Vec<Checkpoint>,
}

impl Ledger {
    pub fn read(folder: &Path) -> Result<Self> {
        read(&folder.join(FILE), "the checkpoints are then listed by their ids, without their labels and parents")
    }

    pub fn get(&self, id: &str) -> Option<&Checkpoint> {
        self.checkpoints.iter().find(|checkpoint| checkpoint.id == id)
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        stored::write(&folder.join(FILE), self)
    }

    fn agree_with(&mut self, stored: &[(String, bool)]) {
        let is_gone = |checkpoint: &Checkpoint| !stored.iter().any(|(id, _)| *id == checkpoint.id);
        while let Some(position) = self.checkpoints.iter().position(is_gone) {
            let gone = self.checkpoints.remove(position);
            let links = self.checkpoints.iter_mut().map(|checkpoint| &mut checkpoint.parent).chain([&mut self.current]);
            links.filter(|link| link.as_ref() == Some(&gone.id)).for_each(|link| link.clone_from(&gone.parent));
        }
        // A snapshot that the ledger lacks was made by other means, such as qemu-img.
        for (id, holds_memory) in stored {
            if !self.checkpoints.iter().any(|checkpoint| checkpoint.id == *id) {
                let state = if *holds_memory { Power::Running } else { Power::Off };
                self.checkpoints.push(Checkpoint {
                    id: id.clone(),
                    name: id.clone(),
                    parent: None,
                    created_at_ms: now_ms(),
                    state,
                    ..Checkpoint::default()
                });
            }
        }
    }
}

/// `if_moved` says what it costs to go on without a file that is damaged.
fn read(path: &Path, if_moved: &str) -> Result<Ledger> {
    let advise = |error: Error| match error.next {
        Some(_) => error,
        None => error.next(format!("ask the user to mend that file, or to move it away; {if_moved}")),
    };
    stored::read(path).map(Option::unwrap_or_default).map_err(advise)
}

fn intended_restore(folder: &Path) -> Result<Ledger> {
    read(&folder.join(RESTORING_FILE), "a restore that was interrupted is then left as far as it got")
}

/// Checks that the files of the ledger can be read.
pub fn check(folder: &Path) -> Result<()> {
    Ledger::read(folder).and_then(|_| intended_restore(folder)).map(drop)
}

fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn true_ledger(store: &mut impl Snapshots) -> Result<Ledger> {
    let written = Ledger::read(store.folder())?;
    let mut ledger = written.clone();
    ledger.agree_with(&store.stored()?);
    if ledger != written {
        debug!(checkpoints = ledger.checkpoints.len(), "corrected the ledger to match the stored snapshots");
        // If the write fails, as on a full disk, the next read comes to the same result.
        if let Err(error) = ledger.write(store.folder()) {
            warn!(os_code = error.details.os_code, "cannot write the corrected ledger");
        }
    }
    Ok(ledger)
}

pub fn is_restoring(folder: &Path) -> bool {
    folder.join(RESTORING_FILE).exists()
}

/// A desktop must not start or change until this has passed, or the restore would later undo that work.
pub fn finish_interrupted_restore(store: &mut impl Snapshots) -> Result<()> {
    let Ledger { current, checkpoints, .. } = intended_restore(store.folder())?;
    let Some(checkpoint) = checkpoints.iter().find(|own| Some(&own.id) == current.as_ref()) else { return Ok(()) };
    debug!("finishing a restore that was interrupted");
    store
        .restore(checkpoint)
        .inspect_err(|error| warn!(code = ?error.code, "an interrupted restore cannot be finished"))
}

impl<S: Snapshots> Checkpoints for S {
    fn tree(&mut self) -> Result<Tree> {
        let Ledger { checkpoint_type, current, checkpoints, .. } = true_ledger(self)?;
        Ok(Tree { checkpoint_type: checkpoint_type.unwrap_or(S::USUAL_TYPE), current, checkpoints })
    }

    fn set_type(&mut self, checkpoint_type: CheckpointType) -> Result<()> {
        Ledger { checkpoint_type: Some(checkpoint_type), ..true_ledger(self)? }.write(self.folder())
    }

    fn create(&mut self, id: &str, name: &str, state: Power) -> Result<()> {
        let mut ledger = true_ledger(self)?;
        let parent = ledger.current.replace(id.into());
        ledger.checkpoints.push(Checkpoint {
            id: id.into(),
            name: name.into(),
            parent,
            created_at_ms: now_ms(),
            state,
            ..Checkpoint::default()
        });
        ledger.write(self.folder())?;
        self.take(id, state != Power::Off)
    }

    fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let (ledger, intent) = (Ledger::read(self.folder())?, self.folder().join(RESTORING_FILE));
        stored::write(&intent, &Ledger { current: Some(checkpoint.id.clone()), ..ledger })?;
        self.load(checkpoint).inspect_err(|_| _ = std::fs::remove_file(&intent))?;
        std::fs::rename(intent, self.folder().join(FILE)).doing("cannot note the restore")
    }

    fn rename(&mut self, id: &str, name: &str) -> Result<()> {
        let mut ledger = true_ledger(self)?;
        ledger
            .checkpoints
            .iter_mut()
            .filter(|checkpoint| checkpoint.id == id)
            .for_each(|checkpoint| checkpoint.name = name.into());
        ledger.write(self.folder())
    }

    fn delete(&mut self, id: &str) -> Result<()> {
        self.remove(id)?;
        // QEMU reports success even when it has deleted nothing.
        if self.stored()?.iter().any(|(stored, _)| stored == id) {
            return Err(Error::failed("the checkpoint is still there after it was deleted"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::Change;
    use super::*;
    use std::collections::BTreeMap;
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    /// Each snapshot, and the machine itself, is the list of checkpoints that led to it.
    struct Machine {
        folder: tempfile::TempDir,
        snapshots: BTreeMap<String, Vec<String>>,
        history: Vec<String>,
        random: fastrand::Rng,
    }

    impl Machine {
        fn crashing_around(&mut self, work: impl FnOnce(&mut Self)) -> Result<()> {
            let moment = self.random.u8(..8);
            (moment != 0).then(|| work(self));
            if moment < 2 { resume_unwind(Box::new(())) } else { Ok(()) }
        }
    }

    impl Snapshots for Machine {
        const USUAL_TYPE: CheckpointType = CheckpointType::Standard;

        fn folder(&self) -> &Path {
            self.folder.path()
        }

        fn stored(&mut self) -> Result<Vec<(String, bool)>> {
            Ok(self.snapshots.keys().map(|id| (id.clone(), true)).collect())
        }

        fn take(&mut self, id: &str, _: bool) -> Result<()> {
            self.crashing_around(|machine| {
                machine.snapshots.insert(id.into(), machine.history.clone());
                machine.history.push(id.into());
            })
        }

        fn load(&mut self, Checkpoint { id, .. }: &Checkpoint) -> Result<()> {
            self.crashing_around(|machine| machine.history = [machine.snapshots[id].clone(), vec![id.clone()]].concat())
        }

        fn remove(&mut self, id: &str) -> Result<()> {
            self.crashing_around(|machine| _ = machine.snapshots.remove(id))
        }
    }

    #[test]
    fn the_tree_is_true_after_a_crash_at_any_point() {
        let (folder, random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let mut machine = Machine { folder, snapshots: BTreeMap::new(), history: Vec::new(), random };
        for step in 0..300 {
            let tree = machine.tree().unwrap();
            let nearest = |history: &[String]| history.iter().rfind(|id| machine.snapshots.contains_key(*id)).cloned();
            assert_eq!((tree.checkpoints.len(), &tree.current), (machine.snapshots.len(), &nearest(&machine.history)));
            for checkpoint in &tree.checkpoints {
                assert_eq!(
                    (&*checkpoint.name, &checkpoint.parent),
                    ("name", &nearest(&machine.snapshots[&checkpoint.id]))
                );
            }
            let change = match (
                machine.random.u8(..6),
                machine.random.choice(&tree.checkpoints).map(|chosen| chosen.id.clone()),
            ) {
                (0..2, Some(id)) => Change::Restore { id },
                (2, Some(id)) => Change::Delete { id, subtree: step % 3 == 0 },
                _ => Change::Create { id: step.to_string(), name: "name".into() },
            };
            let _ = catch_unwind(AssertUnwindSafe(|| tree.apply(&change, Power::Running, &mut machine).unwrap()));
            while catch_unwind(AssertUnwindSafe(|| finish_interrupted_restore(&mut machine).unwrap())).is_err() {}
        }
    }
}
