//! Pieces of work. Everything that a caller accumulates belongs to a task, and ends with it.

use crate::Desktop;
use crate::journal::Journal;
use crate::mirror_plan::Plan;
use crate::observations::Observations;
use crate::ownership::cut_short;
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Error, Result};
use parking_lot::Mutex;
use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;
use tokio::sync::watch;

const MAX_NAMED_TASKS: usize = 1024;
const REMEMBERED_ENDINGS: usize = 4096;
const LISTED_IDLE_TASKS: usize = 10;
const DEFAULT_PREFIX: &str = "default-";
/// The task of `deskglove call`.
pub const CLI_TASK: &str = "cli";
/// The task of what a person changes in the viewer.
const VIEWER_TASK: &str = "viewer";

/// The id of a connection's own task. No two connections may pass the same `connection`.
pub fn default_id(connection: &str) -> String {
    format!("{DEFAULT_PREFIX}{}", &deskglove_files::hash_of(connection)[..12])
}

/// A caller who never chose a task id cannot be asked for a new one, so a default task starts afresh after it ends.
fn is_default(id: &str) -> bool {
    id == CLI_TASK || id == VIEWER_TASK || id.starts_with(DEFAULT_PREFIX)
}

/// A task's work on one desktop, until the task ends its turn there.
#[derive(Default)]
pub struct Turn {
    pub observations: Mutex<Observations>,
    pub(crate) plans: Mutex<VecDeque<Plan>>,
    /// The ids of the temporary checkpoints that the task made.
    pub checkpoints: Mutex<Vec<String>>,
    epoch: Mutex<u64>,
    /// How many of the desktop's actions were this turn's.
    actions: AtomicU64,
    /// Each wait under way holds a receiver of this, through which the end of the turn cancels it.
    ended: watch::Sender<bool>,
}

impl Turn {
    pub fn note_action(&self, desktop: &Desktop) {
        self.actions.fetch_add(1, Ordering::Relaxed);
        desktop.actions.fetch_add(1, Ordering::Relaxed);
    }

    /// Counts the changes that make this turn's screenshots stale: all but its own actions through the agent.
    pub fn foreign_changes(&self, desktop: &Desktop) -> u64 {
        let of_other_tasks = desktop.actions.load(Ordering::Relaxed).wrapping_sub(self.actions.load(Ordering::Relaxed));
        desktop.ownership.foreign_changes().wrapping_add(of_other_tasks)
    }

    /// Forgets what the task saw before the desktop was last stopped or restored, by whichever server.
    pub fn catch_up(&self, desktop: &Desktop) {
        let epoch = desktop.ownership.epoch();
        if std::mem::replace(&mut *self.epoch.lock(), epoch) != epoch {
            *self.observations.lock() = Observations::default();
            self.plans.lock().clear();
        }
    }

    pub fn check_not_ended(&self) -> Result<()> {
        if *self.ended.borrow() { Err(cut_short()) } else { Ok(()) }
    }

    /// Runs a wait, which the end of the turn cancels.
    pub async fn waiting<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        let mut ended = self.ended.subscribe();
        tokio::select! {
            outcome = wait => outcome,
            _ = ended.wait_for(|ended| *ended) => Err(cut_short()),
        }
    }
}

pub struct Task {
    pub id: String,
    /// Tells this task from an earlier one with the same id.
    pub(crate) serial: u64,
    pub journal: Journal,
    last_used: Mutex<Instant>,
    /// The key is the desktop's serial number.
    turns: Mutex<HashMap<usize, Arc<Turn>>>,
}

impl Task {
    /// A task that lasts for one call. Its serial follows from its id, so that a repeated `call_id` is recognised even after the task has ended.
    pub fn passing(id: &str) -> Self {
        Self { serial: BuildHasherDefault::<DefaultHasher>::new().hash_one(id), ..Self::new(id) }
    }

    fn new(id: &str) -> Self {
        let last_used = Mutex::new(Instant::now());
        Self {
            id: id.into(),
            serial: fastrand::u64(..),
            journal: Journal::default(),
            last_used,
            turns: Mutex::default(),
        }
    }

    pub fn turn(&self, desktop: &Desktop) -> Arc<Turn> {
        self.turns.lock().entry(desktop.serial).or_default().clone()
    }

    /// Returns how many waits were cancelled.
    pub(crate) fn end_turn(&self, desktop: &Desktop) -> usize {
        let Some(turn) = self.turns.lock().remove(&desktop.serial) else { return 0 };
        let waits = turn.ended.receiver_count();
        turn.ended.send_replace(true);
        waits
    }
}

#[derive(Default)]
struct Known {
    live: HashMap<String, Arc<Task>>,
    ended: VecDeque<String>,
}

#[derive(Default)]
pub struct Tasks(Mutex<Known>);

impl Tasks {
    /// The first use of an id starts its task.
    pub fn open(&self, id: &str) -> Result<Arc<Task>> {
        let mut known = self.0.lock();
        if let Some(task) = known.live.get(id) {
            *task.last_used.lock() = Instant::now();
            return Ok(task.clone());
        }
        if known.ended.iter().any(|ended| ended == id) {
            return Err(Error::new(Code::TaskEnded, format!("the task {} was ended", quoted(id))));
        }
        // There is room for each connection's own task beyond the limit.
        if known.live.len() >= MAX_NAMED_TASKS * (1 + usize::from(is_default(id))) {
            let mut idle: Vec<_> = known.live.values().map(|task| (*task.last_used.lock(), &task.id)).collect();
            idle.sort();
            return Err(Error::busy(format!("{MAX_NAMED_TASKS} tasks are open on this server"))
                .with_idle_tasks(idle.iter().take(LISTED_IDLE_TASKS).map(|(_, id)| id.to_string()).collect::<Vec<_>>())
                .next(Advice::EndIdleTask));
        }
        Ok(known.live.entry(id.into()).or_insert(Arc::new(Task::new(id))).clone())
    }

    /// Whether any task has calls that it could export.
    pub fn hold_journals(&self) -> bool {
        self.0.lock().live.values().any(|task| task.journal.holds_work())
    }

    pub fn get(&self, id: &str) -> Option<Arc<Task>> {
        self.0.lock().live.get(id).cloned()
    }

    pub(crate) fn remove(&self, id: &str) -> Option<Arc<Task>> {
        let mut known = self.0.lock();
        let task = known.live.remove(id)?;
        if !is_default(id) {
            known.ended.push_front(id.into());
            known.ended.truncate(REMEMBERED_ENDINGS);
        }
        Some(task)
    }
}
