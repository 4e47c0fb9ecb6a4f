//! Who may change a desktop: one task at a time, and none while a person holds it.
//!
//! Servers on one host share a desktop's record through a file. Servers on different hosts share a pod's through a lease.

mod file;
mod leased;

use deskglove_files::is_locked;
use deskglove_machines::Machine;
use deskglove_machines::catalog::Catalog;
use deskglove_machines::paths::make_private_folder;
use deskglove_model::error::IoContext;
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use file::RecordFile;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fs, io};
use tempfile::NamedTempFile;
use tokio::sync::Notify;

const SERVER_SUFFIX: &str = ".server";
/// How soon a call hears of a hold that was taken through another server.
const HOLD_POLL: Duration = Duration::from_millis(100);
const LEASED_HOLD_POLL: Duration = Duration::from_secs(1);

/// The folder of records. Each server locks a file there while it lives, so a dead one owns nothing.
pub struct Registry {
    folder: PathBuf,
    server: String,
    sign_of_life: Mutex<Option<NamedTempFile>>,
}

impl Registry {
    pub fn of(catalog: &Catalog) -> Self {
        let tag = catalog.family.as_ref().map_or_else(|| fastrand::u64(..), |family| family.owner);
        let (folder, server) = (catalog.paths().state.join("owners"), format!("{tag:016x}{SERVER_SUFFIX}"));
        Self { folder, server, sign_of_life: Mutex::default() }
    }

    /// Shows other servers that this one is alive. With `--dev`, the shell joins first, and its lock stands for all its workers.
    pub fn join(&self) -> Result<()> {
        let mut sign = self.sign_of_life.lock();
        if sign.is_some() || is_locked(&self.folder.join(&self.server)) {
            return Ok(());
        }
        make_private_folder(&self.folder)?;
        let others = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let dead = others.filter(|path| path.to_string_lossy().ends_with(SERVER_SUFFIX) && !is_locked(path));
        dead.for_each(|path| _ = fs::remove_file(path));
        // The file is locked before it gets its name, or another server could take it for a dead server's.
        let announce = || -> io::Result<_> {
            let (file, path) = (NamedTempFile::new_in(&self.folder)?, self.folder.join(&self.server));
            file.as_file().lock()?;
            Ok(NamedTempFile::from_parts(file.persist(&path)?, tempfile::TempPath::try_from_path(path)?))
        };
        *sign = Some(announce().doing(format_args!("cannot write in {}", self.folder.display()))?);
        Ok(())
    }

    fn is_alive(&self, server: &str) -> bool {
        server == self.server || is_locked(&self.folder.join(server))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub task_id: String,
    server: String,
    pub in_flight: u32,
    active_at_ms: i64,
    /// The task was released, and stays the owner only until its running calls have ended.
    leaving: bool,
    /// Where the owner's server keeps its state. Only a lease has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    place: Option<String>,
}

impl Owner {
    pub fn idle_ms(&self) -> i64 {
        if self.in_flight > 0 { 0 } else { (now_ms() - self.active_at_ms).max(0) }
    }
}

/// The error of a call whose task lost its turn while the call ran.
pub(crate) fn cut_short() -> Error {
    Error::new(Code::TaskEnded, "the task's turn was ended while this call was under way")
        .next(Advice::StopUnlessNewWork)
}

fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct OwnerRecord {
    owner: Option<Owner>,
    /// Rises as each changing call starts and ends.
    changes: u64,
    /// Rises around each stop and restore of the desktop. Observations from an earlier epoch are no longer valid.
    #[serde(default, rename = "era")]
    epoch: u64,
    /// A person has taken over. The hold belongs to no server, so that restarting one does not let an AI agent go on.
    #[serde(default)]
    held: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum IfDamaged {
    Refuse,
    Replace,
}

impl OwnerRecord {
    /// A record is empty until it is first written.
    fn parse(bytes: &[u8]) -> serde_json::Result<Self> {
        if bytes.is_empty() { Ok(Self::default()) } else { serde_json::from_slice(bytes) }
    }

    /// Replaces a damaged record. The old counts are unknown, so the new ones are chosen to make every observation stale.
    fn unlike_any_before() -> Self {
        let count = now_ms().unsigned_abs();
        Self { changes: count, epoch: count, ..Self::default() }
    }

    fn set_held(&mut self, held: bool) {
        (self.changes, self.held) = (self.changes + u64::from(self.held != held), held);
    }

    fn let_go(&mut self) {
        self.owner.take_if(|owner| owner.leaving && owner.in_flight == 0);
    }

    /// Releases the owner if `is_meant` accepts it, and returns whether it did.
    fn release(&mut self, is_meant: impl Fn(&Owner) -> bool) -> bool {
        let was_owner = self.owner.as_mut().filter(|owner| is_meant(owner)).map(|owner| owner.leaving = true).is_some();
        self.let_go();
        was_owner
    }
}

#[derive(Default)]
struct Local {
    /// The record itself, for a desktop that has no file.
    record: OwnerRecord,
    own_changes: u64,
    /// What the desktop's lease held when this server last read or wrote it.
    agreed: OwnerRecord,
    is_renewed: bool,
}

pub struct Ownership {
    this: Weak<Self>,
    machine: Arc<dyn Machine>,
    registry: Arc<Registry>,
    file: Option<PathBuf>,
    local: Mutex<Local>,
    taken_over: Notify,
    exchanging: tokio::sync::Mutex<()>,
    renewal_is_due: Arc<Notify>,
}

/// Who wants to change a desktop.
#[derive(Clone, Copy, PartialEq)]
pub enum Claimant<'a> {
    Task(&'a str),
    /// A person in the viewer never becomes the owner. While they hold the desktop, they may change it whoever owns it.
    Person,
}

/// A changing call under way.
pub struct Claim<'a> {
    ownership: &'a Ownership,
    is_persons: bool,
}

impl Ownership {
    pub(crate) fn new(machine: Arc<dyn Machine>, registry: Arc<Registry>) -> Arc<Self> {
        let file_name = |key| format!("{}.json", &deskglove_files::hash_of(key)[..16]);
        let file = machine.identity().shared_as.as_ref().map(|key| registry.folder.join(file_name(key)));
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            machine,
            registry,
            file,
            local: Mutex::default(),
            taken_over: Notify::new(),
            exchanging: Default::default(),
            renewal_is_due: Arc::default(),
        })
    }

    fn desktop(&self) -> &str {
        &self.machine.identity().name
    }

    /// Hands `change` the record, and how many of its changes this server made.
    fn update<T>(&self, change: impl FnOnce(&mut OwnerRecord, &mut u64) -> T) -> Result<T> {
        self.update_or(IfDamaged::Refuse, change)
    }

    fn update_or<T>(&self, if_damaged: IfDamaged, change: impl FnOnce(&mut OwnerRecord, &mut u64) -> T) -> Result<T> {
        let Local { record, own_changes, .. } = &mut *self.local.lock();
        let Some(path) = &self.file else { return Ok(change(record, own_changes)) };
        let unusable = |error| Error::io(format_args!("cannot use {}", path.display()), &error);
        let Some(file) = RecordFile::lock(path).map_err(unusable)? else {
            // No server has claimed anything yet.
            return Ok(change(&mut OwnerRecord::default(), &mut 0));
        };
        let stored = OwnerRecord::parse(&file.content);
        let mut record = match &stored {
            Ok(record) => record.clone(),
            Err(_) if if_damaged == IfDamaged::Replace => OwnerRecord::unlike_any_before(),
            Err(error) => return Err(self.damaged(&format!("{path:?}"), error, "to remove that file")),
        };
        record.owner.take_if(|owner| !self.registry.is_alive(&owner.server));
        let outcome = change(&mut record, own_changes);
        if stored.ok().as_ref() != Some(&record) {
            file.write(&record).map_err(unusable)?;
        }
        Ok(outcome)
    }

    /// The record may have held a person's hold, so only a person may replace it.
    fn damaged(&self, place: &str, error: &serde_json::Error, other_way_out: &str) -> Error {
        let vm = quoted(self.desktop());
        Error::failed(format!("who owns {vm} is unknown, since the record in {place} is damaged: {error}"))
            .with_vm(self.desktop())
            .next(format!(
                "stop, since a person or another task may be using it; ask the user to take it over and hand it back \
                 in deskglove's viewer, or {other_way_out}"
            ))
    }

    pub fn is_task(&self, owner: &Owner, task_id: &str) -> bool {
        owner.task_id == task_id && owner.server == self.registry.server
    }

    pub fn owner(&self) -> Result<Option<Owner>> {
        self.update(|record, _| record.owner.clone())
    }

    /// Counts the changes that this server's agent cannot know of: those of other servers, and input on the console.
    pub fn foreign_changes(&self) -> u64 {
        self.update(|record, own| record.changes.wrapping_sub(*own)).unwrap_or_default()
    }

    /// Makes earlier screenshots stale after input that went past the desktop's agent.
    pub(crate) fn note_console_input(&self) {
        let _ = self.update(|record, _| record.changes += 1);
    }

    pub fn epoch(&self) -> u64 {
        self.update(|record, _| record.epoch).unwrap_or_default()
    }

    pub(crate) fn next_epoch(&self) {
        let _ = self.update(|record, _| record.epoch += 1);
    }

    pub fn is_held(&self) -> Result<bool> {
        self.update(|record, _| record.held)
    }

    /// Only the viewer's own route calls this. Pixels that were seen before go stale, and a damaged record is replaced.
    pub async fn set_held(&self, held: bool) -> Result<()> {
        self.file.as_ref().map(|_| self.registry.join()).transpose()?;
        let hold = |record: &mut OwnerRecord| {
            record.set_held(held);
            Ok(())
        };
        let _turn = self.exchange(IfDamaged::Replace, hold).await?;
        self.update_or(IfDamaged::Replace, |record, _| record.set_held(held))?;
        self.taken_over.notify_waiters();
        Ok(())
    }

    /// Runs a task's changing call, and stops it if a person takes over.
    pub async fn unless_taken_over<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let period = if self.machine.lease().is_some() { LEASED_HOLD_POLL } else { HOLD_POLL };
        let taken_over = async {
            loop {
                let _ = tokio::time::timeout(period, self.taken_over.notified()).await;
                let _ = self.refresh().await;
                if self.is_held() == Ok(true) {
                    return self.held(", which stopped this call part of the way").or_dispatched(Dispatched::Unknown);
                }
            }
        };
        tokio::select! {
            biased;
            outcome = call => outcome,
            error = taken_over => Err(error),
        }
    }

    fn admit(&self, record: &OwnerRecord, claimant: Claimant) -> Result<()> {
        match (claimant, &record.owner) {
            (Claimant::Person, _) if record.held => Ok(()),
            _ if record.held => Err(self.held(", which others may only look at")),
            (Claimant::Task(id), Some(owner)) if self.is_task(owner, id) => Ok(()),
            (_, owner) => owner.as_ref().map_or(Ok(()), |owner| Err(self.busy(owner))),
        }
    }

    /// Refuses as a claim would, without making one.
    pub async fn check_open_to(&self, claimant: Claimant<'_>) -> Result<()> {
        self.refresh().await?;
        self.update(|record, _| self.admit(record, claimant))?
    }

    /// A task that is admitted becomes the owner.
    fn take(&self, record: &mut OwnerRecord, claimant: Claimant) -> Result<()> {
        self.admit(record, claimant)?;
        if let Claimant::Task(id) = claimant {
            let (task_id, server) = (id.into(), self.registry.server.clone());
            let new = Owner { task_id, server, in_flight: 0, active_at_ms: now_ms(), leaving: false, place: None };
            record.owner.get_or_insert(new).leaving = false;
        }
        Ok(())
    }

    pub async fn claim(&self, claimant: Claimant<'_>) -> Result<Claim<'_>> {
        self.file.as_ref().map(|_| self.registry.join()).transpose()?;
        let _turn = self.exchange(IfDamaged::Refuse, |record| self.take(record, claimant)).await?;
        self.update(|record, own| {
            self.take(record, claimant)?;
            record.owner.iter_mut().filter(|_| claimant != Claimant::Person).for_each(|owner| owner.in_flight += 1);
            (record.changes, *own) = (record.changes + 1, *own + 1);
            Result::<()>::Ok(())
        })??;
        // The claim is made outside `update`, because dropping a claim locks the record too.
        Ok(Claim { ownership: self, is_persons: claimant == Claimant::Person })
    }

    fn held(&self, consequence: &str) -> Error {
        Error::new(Code::HeldByUser, format!("a person has taken over {}{consequence}", quoted(self.desktop())))
            .with_vm(self.desktop())
            .next(Advice::WaitForHandBack)
    }

    fn busy(&self, owner: &Owner) -> Error {
        let (task, vm) = (quoted(&owner.task_id), quoted(self.desktop()));
        let whose = if owner.server == self.registry.server { "" } else { " of another server" };
        Error::new(Code::VmBusy, format!("the task {task}{whose} owns {vm}, which others may only look at"))
            .with_vm(self.desktop())
            .with_owner_task_id(&owner.task_id)
            .with_owner_idle_ms(owner.idle_ms())
            .with_owner_in_flight(owner.in_flight)
            .next(Advice::WaitForOwner { task, vm })
    }

    /// Returns whether that task was the owner.
    pub(crate) fn release(&self, task_id: &str, of_any_server: bool) -> Result<bool> {
        let is_meant = |owner: &Owner| self.is_task(owner, task_id) || (of_any_server && owner.task_id == task_id);
        self.update(|record, _| record.release(is_meant)).inspect(|_| self.tell_soon())
    }
}

impl Claim<'_> {
    /// Call this before each further change under the claim. It fails once any server has released the task, or a person has taken over.
    pub fn renew(&self) -> Result<()> {
        self.ownership.update(|record, own| {
            (record.changes, *own) = (record.changes + 1, *own + 1);
            match &record.owner {
                _ if self.is_persons => self.ownership.admit(record, Claimant::Person),
                Some(owner) if !owner.leaving => self.ownership.admit(record, Claimant::Task(&owner.task_id)),
                _ => Err(cut_short()),
            }
        })?
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let _ = self.ownership.update(|record, own| {
            (record.changes, *own) = (record.changes + 1, *own + 1);
            let is_own = |owner: &&mut Owner| !self.is_persons && owner.server == self.ownership.registry.server;
            if let Some(owner) = record.owner.as_mut().filter(is_own) {
                (owner.in_flight, owner.active_at_ms) = (owner.in_flight.saturating_sub(1), now_ms());
            }
            record.let_go();
        });
        self.ownership.tell_soon();
    }
}
