//! The newest calls of all tasks, as they begin and end, for a person who watches.

use crate::Secrets;
use crate::journal::{Entry, Record};
use crate::tasks::Task;
use deskglove_model::{Point, Rect};
use parking_lot::Mutex;
use serde::Serialize;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use tokio::sync::watch;

const MAX_CALLS: usize = 1000;

/// Where an action landed.
#[derive(Clone, Copy, Serialize)]
pub struct Mark {
    pub point: Option<Point>,
    /// A drag's end.
    pub to: Option<Point>,
    /// Of its control, or else its window.
    pub rect: Option<Rect>,
}

#[derive(Clone)]
pub enum Stage {
    /// Its arguments are as they were given, secrets and all.
    Running(Arc<Record>),
    Ended(Entry),
}

#[derive(Clone)]
pub struct Item {
    /// Rises in the order in which calls started.
    pub id: u64,
    /// Its journal stays in reach after the task has ended, for as long as one of its calls is here.
    pub task: Arc<Task>,
    /// The serial and name of its desktop.
    pub desktop: Option<(usize, String)>,
    /// Those of its desktop, which may be deleted before this call is forgotten.
    pub secrets: Arc<Secrets>,
    pub stage: Stage,
    pub mark: Option<Mark>,
}

#[derive(Default)]
pub struct Feed {
    last_id: AtomicU64,
    /// Each with the revision that it brought, which rises.
    items: Mutex<VecDeque<(u64, Item)>>,
    revision: watch::Sender<u64>,
}

impl Feed {
    pub fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn last_id(&self) -> u64 {
        self.last_id.load(Ordering::Relaxed)
    }

    /// Takes the place of the item with the same id.
    pub fn post(&self, item: Item) {
        let mut items = self.items.lock();
        let earlier = items.iter().rposition(|(_, other)| other.id == item.id);
        earlier.or((items.len() >= MAX_CALLS).then_some(0)).map(|position| items.remove(position));
        let revision = *self.revision.borrow() + 1;
        items.push_back((revision, item));
        self.revision.send_replace(revision);
    }

    pub fn get(&self, id: u64) -> Option<Item> {
        self.items.lock().iter().rfind(|(_, item)| item.id == id).map(|(_, item)| item.clone())
    }

    /// Waits for items newer than the revision `seen`, and moves that on. A slow reader misses the oldest.
    pub async fn after(&self, seen: &mut u64, most: usize) -> Vec<Item> {
        let _ = self.revision.subscribe().wait_for(|revision| *revision > *seen).await;
        let items = self.items.lock();
        let newer = items.range(items.partition_point(|(revision, _)| *revision <= *seen)..).take(most);
        newer.inspect(|(revision, _)| *seen = *revision).map(|(_, item)| item.clone()).collect()
    }
}
