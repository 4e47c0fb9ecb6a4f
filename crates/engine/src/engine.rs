//! All that one server keeps between calls.

use crate::{Desktop, Desktops, feed, journal, replays, tasks};
use deskglove_machines::Machine;
use deskglove_machines::catalog::Catalog;
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Error, Result};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub struct Engine {
    /// Names this server process in results and errors.
    pub run_id: String,
    pub desktops: Desktops,
    /// Whether any result has held a redaction marker. From then on, a caller may send a copy of that marker back.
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

impl Engine {
    pub fn new(machines: Vec<Arc<dyn Machine>>, catalog: Catalog, allow_input: bool) -> Self {
        let run_id = format!("run-{}-{:04x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M"), fastrand::u16(..));
        let paths = catalog.paths().clone();
        Self {
            run_id,
            desktops: Desktops::new(machines, catalog),
            has_redacted: AtomicBool::new(false),
            tasks: tasks::Tasks::default(),
            journals: journal::Store::new(&paths.state),
            feed: feed::Feed::default(),
            replays: replays::Replays::new(&paths.state),
            allow_input,
        }
    }

    /// Ends a task's turn on `desktop`, even if the task belongs to another server. Without a desktop, ends the task itself.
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

    /// Like `end_turn`, but returns only once servers on other hosts can see that the desktops are free.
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

    /// Like `desktop`, but asks the clusters first, since another server may have made a pod of that name.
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

    /// Every call that does more than read the user interface must pass this check.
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
