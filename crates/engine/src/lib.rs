//! What spans calls: desktops and their agent connections, tasks, ownership, journals, transfers and secrets.
//! It knows neither MCP, nor a platform, nor a kind of machine.

pub mod checkpoints;
pub mod console;
mod desktop;
pub mod feed;
mod guest_agent;
mod host_dirs;
pub mod journal;
pub mod observations;
pub mod ownership;
mod power;
pub mod replays;
mod roster;
mod secrets;
mod spool;
pub mod tasks;
pub mod transfer;
pub mod viewer;

pub use desktop::Desktop;
pub use host_dirs::HostDirs;
pub use roster::Roster;
pub use secrets::{Edges, Purpose, REDACTED, Secrets, quoted_spans};

use deskglove_machines::Machine;
use deskglove_machines::catalog::Catalog;
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Error, Result};
use serde_json::Value;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// What a call returns.
pub struct Outcome {
    pub json: Value,
    /// PNGs.
    pub images: Vec<Vec<u8>>,
    pub is_error: bool,
}

impl From<Value> for Outcome {
    fn from(json: Value) -> Self {
        Self { json, images: Vec::new(), is_error: false }
    }
}

pub struct Engine {
    /// Names this server process in results and errors.
    pub run_id: String,
    pub desktops: Roster,
    /// A result has held a redaction marker, which its caller may since have copied.
    pub has_redacted: AtomicBool,
    pub tasks: tasks::Tasks,
    pub journals: journal::Store,
    pub feed: feed::Feed,
    pub replays: replays::Replays,
    allow_input: bool,
}

/// What ending a task, or its turn on one desktop, did.
#[derive(Default)]
pub struct Ending {
    pub cancelled_waits: usize,
    pub released: Vec<String>,
    pub errors: Vec<String>,
}

/// Runs file work off the async threads. Dropping the future stops it at its next check.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce(deskglove_files::MayGoOn) -> Result<T> + Send + 'static,
) -> Result<T> {
    let awaited = Arc::new(());
    let watcher = Arc::downgrade(&awaited);
    let may_go_on =
        move || if watcher.strong_count() > 0 { Ok(()) } else { Err(Error::failed("the call was cancelled")) };
    let outcome = tokio::task::spawn_blocking(move || work(&may_go_on)).await;
    drop(awaited);
    outcome.map_err(|error| Error::failed(format!("the server hit a bug: {error}")))?
}

impl Engine {
    pub fn new(machines: Vec<Arc<dyn Machine>>, catalog: Catalog, allow_input: bool) -> Self {
        let run_id = format!("run-{}-{:04x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M"), fastrand::u16(..));
        let paths = catalog.paths().clone();
        Self {
            run_id,
            desktops: Roster::new(machines, catalog),
            has_redacted: AtomicBool::new(false),
            tasks: tasks::Tasks::default(),
            journals: journal::Store::new(&paths.state),
            feed: feed::Feed::default(),
            replays: replays::Replays::new(&paths.state),
            allow_input,
        }
    }

    /// Without a desktop, the task itself ends. With one, its owner may also be a task of another server.
    pub fn end_turn(&self, task_id: &str, desktop: Option<&Desktop>) -> Ending {
        let task = if desktop.is_some() { self.tasks.get(task_id) } else { self.tasks.remove(task_id) };
        let mut ending = Ending::default();
        for ended in self.desktops.all().iter().filter(|other| desktop.is_none_or(|named| named.name() == other.name()))
        {
            ending.cancelled_waits += task.as_ref().map_or(0, |task| task.end_turn(ended));
            match ended.ownership.release(task_id, desktop.is_some()) {
                Ok(released) => ending.released.extend(released.then(|| ended.name().to_owned())),
                Err(error) => ending.errors.push(error.reason),
            }
        }
        ending
    }

    /// Returns only once servers on other hosts can know of it.
    pub async fn end_turn_everywhere(&self, task_id: &str, desktop: Option<&Desktop>) -> Ending {
        let unread = match desktop {
            Some(desktop) => desktop.ownership.refresh().await.err(),
            None => None,
        };
        let mut ending = self.end_turn(task_id, desktop);
        ending.errors.extend(unread.map(|error| error.reason));
        for released in self.desktops.all().iter().filter(|own| ending.released.iter().any(|name| name == own.name())) {
            ending.errors.extend(released.ownership.tell_of_release(task_id).await.err().map(|error| error.reason));
        }
        ending
    }

    /// Also one that only a cluster knows of so far.
    pub async fn find_desktop(&self, name: &str) -> Result<Arc<Desktop>> {
        self.desktops.look_up(name).await;
        self.desktop(Some(name))
    }

    pub fn desktop(&self, name: Option<&str>) -> Result<Arc<Desktop>> {
        self.desktops.get(name)
    }

    pub fn may_operate(&self, desktop: &Desktop) -> bool {
        self.allow_input || !desktop.identity().is_users_own
    }

    /// Guards everything beyond reading the user interface.
    pub fn check_may_operate(&self, desktop: &Desktop) -> Result<()> {
        if self.may_operate(desktop) {
            return Ok(());
        }
        Err(Error::new(
            Code::NotAllowed,
            format!("{} is the user's own desktop, and this server may only look at it", quoted(desktop.name())),
        )
        .next(Advice::AllowInputOrUseSandbox))
    }
}
