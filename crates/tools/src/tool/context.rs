//! Who makes a call, and what a running tool may use.

use super::{Offer, Table};
use deskglove_engine::feed::Mark;
use deskglove_engine::observations::{Observation, Observations};
use deskglove_engine::ownership::Claimant;
use deskglove_engine::tasks::{Task, Turn};
use deskglove_engine::{Desktop, Engine, HostDirs};
use deskglove_machines::link::Progress;
use deskglove_model::protocol::AgentRequest;
use deskglove_model::{Code, Error, Result};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// This covers the agent's own bounded waits: its queue for input, and its reads of a tree.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(120);

/// Who makes a call, and what they may use.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub engine: &'a Engine,
    pub offer: &'a Offer,
    pub host_dirs: &'a HostDirs,
    /// The task of a call that names none. It is the connection's own, if the transport has connections.
    pub default_task: Option<&'a str>,
    pub progress: &'a Progress,
    /// The caller is the viewer, whose calls go on when a person has taken over. Only a transport can say so, never an
    /// argument.
    pub is_person: bool,
    /// The caller is the scenario runner, which compares real values and itself takes secrets out of what it reports.
    pub sees_secrets: bool,
}

impl Caller<'_> {
    pub(crate) fn claimant<'t>(&self, task: &'t Task) -> Claimant<'t> {
        if self.is_person { Claimant::Person } else { Claimant::Task(&task.id) }
    }
}

pub fn task_required() -> Error {
    Error::new(Code::TaskRequired, "this call holds state, and a connection without a session has no default task")
}

/// What a `ServerTool` runs with.
pub struct ServerContext<'a> {
    pub(crate) caller: Caller<'a>,
    pub(crate) table: Table,
    pub(crate) task: &'a Task,
}

/// What a `DesktopTool` runs with.
pub struct Context<'a> {
    pub(crate) caller: Caller<'a>,
    pub(crate) table: Table,
    pub(crate) desktop: &'a Desktop,
    pub(crate) task: &'a Arc<Task>,
    pub(crate) turn: Arc<Turn>,
    /// The number of this call in the task's journal.
    pub(crate) number: u64,
    /// An action notes here where it landed, for the viewer to draw.
    pub(crate) mark: &'a OnceLock<Mark>,
    /// How often the console, another task or another server had changed the desktop when this call began. The call's own input on
    /// the console moves it on.
    pub(crate) foreign_changes: AtomicU64,
    /// The call is a step of a batch.
    pub(crate) is_step: bool,
    /// The PNGs that go out with the output.
    pub(crate) images: Mutex<Vec<Vec<u8>>>,
    /// The tool has itself taken a secret out of a text, as it must before it cuts one.
    pub(crate) has_redacted: AtomicBool,
}

impl Context<'_> {
    /// Sends a request to the desktop's agent. `waits_ms` is how long the request itself asks to wait.
    pub(crate) async fn ask<C: AgentRequest>(&self, request: C, waits_ms: u64) -> Result<(C::Reply, Vec<u8>)> {
        let wait = Duration::from_millis(waits_ms);
        tokio::select! {
            biased;
            answer = self.desktop.call(request, &[], CALL_TIMEOUT + wait, self.caller.progress) => answer,
            error = self.desktop.stall(wait) => Err(error),
        }
    }

    /// Gives the controls that an ambiguous selector matches their indexes, so that the next call can name one.
    pub(crate) fn with_indexes(&self, mut error: Error) -> Error {
        let Some(candidates) = error.details.candidates.take() else { return error };
        self.seen(|seen| {
            let indexes = Vec::from_iter(candidates.iter().map(|(window, control)| seen.index_of(*window, control)));
            for (line, index) in error.details.matches.iter_mut().flatten().zip(&indexes) {
                *line = format!("[{index}] {line}");
            }
            let windows = candidates.iter().map(|(window, _)| *window).collect();
            error.with_indexes(indexes).with_observation_id(seen.add(Observation { windows, ..Observation::default() }))
        })
    }

    pub(crate) fn attach_image(&self, png: Vec<u8>) {
        self.images.lock().push(png);
    }

    /// Makes the output say `redacted` if `was_redacted`.
    pub(crate) fn note_redacted(&self, was_redacted: bool) {
        self.has_redacted.fetch_or(was_redacted, Ordering::Relaxed);
    }

    pub(crate) fn foreign_changes(&self) -> u64 {
        self.foreign_changes.load(Ordering::Relaxed)
    }

    /// Gives access to what this task has observed on this desktop.
    pub(crate) fn seen<T>(&self, with: impl FnOnce(&mut Observations) -> T) -> T {
        with(&mut self.turn.observations.lock())
    }
}
