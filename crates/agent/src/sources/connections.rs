//! Keeps the frameworks' sources of a window between requests, and leaves one that has failed alone for a while.

use deskglove_model::control::{SourceId, Tree};
use deskglove_model::{Error, Handle, Result};
use deskglove_platform::{Activity, Budget, ControlSource, TreeOptions, View};
use deskglove_providers::Offer;
use parking_lot::Mutex;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const MAX_CONNECTIONS: usize = 64;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);

struct Failure {
    error: Error,
    retry_at: Instant,
    backoff: Duration,
}

/// One framework's source for one window.
pub struct Connection {
    id: SourceId,
    identity: u64,
    pub source: Arc<dyn ControlSource>,
    failure: Mutex<Option<Failure>>,
}

impl Connection {
    /// Reads the tree. After a failure it repeats that error without trying, for a time that doubles up to `max_backoff`.
    pub fn tree(&self, view: &View, options: TreeOptions, max_backoff: Duration, budget: &Budget) -> Result<Tree> {
        let mut failure = self.failure.lock();
        if let Some(recent) = failure.as_ref().filter(|failure| Instant::now() < failure.retry_at) {
            return Err(recent.error.clone());
        }
        let began = Instant::now();
        let outcome = self.source.tree(view, options, budget);
        budget.check()?;
        // A source that hangs holds up the whole tree, so a slow failure earns a longer pause.
        let doubled = failure.as_ref().map_or(FIRST_BACKOFF, |last| last.backoff * 2);
        let backoff = doubled.max(began.elapsed() * 4).min(max_backoff);
        *failure = outcome.as_ref().err().map(|error| {
            tracing::debug!(code = ?error.code, cause = ?error.cause, ?backoff, "a framework's tree could not be read");
            Failure { error: error.clone(), retry_at: Instant::now() + backoff, backoff }
        });
        outcome
    }
}

/// The connections of one window. They close when the last holder drops this.
#[derive(Default)]
pub struct Connections {
    /// Every source notifies this when the window's trees may have changed.
    pub hints: Arc<Activity>,
    newest_first: Mutex<VecDeque<Arc<Connection>>>,
}

impl Connections {
    /// Returns the connection that an earlier offer of the same identity made, or else keeps this one.
    pub(super) fn accept(&self, Offer { name, identity, source }: Offer) -> Result<Arc<Connection>> {
        let (source, mut kept) = (source?, self.newest_first.lock());
        if let Some(connection) = kept.iter().find(|connection| connection.identity == identity) {
            return Ok(connection.clone());
        }
        let connection = Arc::new(Connection { id: SourceId::Named(name), identity, source, failure: None.into() });
        kept.truncate(MAX_CONNECTIONS - 1);
        kept.push_front(connection.clone());
        Ok(connection)
    }

    pub(super) fn get(&self, id: &SourceId) -> Option<Arc<Connection>> {
        self.newest_first.lock().iter().find(|connection| connection.id == *id).cloned()
    }
}

/// Finds a window's connections, without keeping them open.
#[derive(Default)]
pub struct ConnectionsByWindow(Mutex<HashMap<Handle, Weak<Connections>>>);

impl ConnectionsByWindow {
    pub fn of(&self, window: Handle) -> Arc<Connections> {
        let mut all = self.0.lock();
        all.retain(|_, connections| connections.strong_count() > 0);
        let connections = all.get(&window).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(window, Arc::downgrade(&connections));
        connections
    }
}
