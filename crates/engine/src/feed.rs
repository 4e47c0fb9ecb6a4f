//! The newest calls of all tasks, as they begin and end, for a person who watches.

use crate::Secrets;
use crate::journal::{CallRecord, Entry};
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
    /// Where a drag ended.
    pub to: Option<Point>,
    /// The rectangle of the action's control, or else of its window.
    pub rect: Option<Rect>,
}

#[derive(Clone)]
pub enum Stage {
    /// The record's arguments are still as they were given, secrets and all.
    Running(Arc<CallRecord>),
    Ended(Entry),
}

#[derive(Clone)]
pub struct FeedItem {
    /// The ids rise in the order in which calls started.
    pub id: u64,
    /// This keeps the task's journal in reach after the task has ended, for as long as one of its calls is in the feed.
    pub task: Arc<Task>,
    /// The serial and name of the call's desktop.
    pub desktop: Option<(usize, String)>,
    /// The secrets of that desktop, which may be deleted before this call is forgotten.
    pub secrets: Arc<Secrets>,
    pub stage: Stage,
    pub mark: Option<Mark>,
}

#[derive(Default)]
pub struct Feed {
    last_id: AtomicU64,
    /// Each item is kept with the revision at which it was posted, in rising order.
    items: Mutex<VecDeque<(u64, FeedItem)>>,
    revision: watch::Sender<u64>,
}

impl Feed {
    pub fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn last_id(&self) -> u64 {
        self.last_id.load(Ordering::Relaxed)
    }

    /// Adds an item, which replaces an earlier one with the same id.
    pub fn post(&self, item: FeedItem) {
        let mut items = self.items.lock();
        let earlier = items.iter().rposition(|(_, other)| other.id == item.id);
        earlier.or((items.len() >= MAX_CALLS).then_some(0)).map(|position| items.remove(position));
        let revision = *self.revision.borrow() + 1;
        items.push_back((revision, item));
        self.revision.send_replace(revision);
    }

    pub fn get(&self, id: u64) -> Option<FeedItem> {
        self.items.lock().iter().rfind(|(_, item)| item.id == id).map(|(_, item)| item.clone())
    }

    /// Waits for items newer than the revision `seen`, and moves `seen` on to the last one returned. A slow reader misses the oldest.
    pub async fn after(&self, seen: &mut u64, most: usize) -> Vec<FeedItem> {
        let _ = self.revision.subscribe().wait_for(|revision| *revision > *seen).await;
        let items = self.items.lock();
        let newer = items.range(items.partition_point(|(revision, _)| *revision <= *seen)..).take(most);
        newer.inspect(|(revision, _)| *seen = *revision).map(|(_, item)| item.clone()).collect()
    }
}
