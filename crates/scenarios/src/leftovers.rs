//! What a run has started on a desktop that cannot be reset, and so must end by itself.

use deskglove_model::protocol::system::{FoundBy, Process};
use deskglove_tools::types::{Exec, ExecOutput, Job, Launch, OwnText, ProcessAction, Processes, ProcessesOutput};
use deskglove_tools::{Caller, Definition, Failure, Outcome, call_typed, read_outcome};

/// Something that a step started, and that must be ended afterwards.
enum Leftover {
    /// The process as it was listed at its start, since its pid may pass to another process.
    Process(Process),
    Job(OwnText),
}

pub struct Leftovers<'a> {
    caller: Caller<'a>,
    vm: &'a str,
    started: Vec<Leftover>,
}

impl<'a> Leftovers<'a> {
    pub fn new(caller: Caller<'a>, vm: &'a str) -> Self {
        Self { caller, vm, started: Vec::new() }
    }

    async fn call<T: Definition>(&self, arguments: T) -> Result<T::Output, Failure> {
        call_typed(self.caller, self.vm, arguments).await
    }

    pub async fn note(&mut self, tool: &str, outcome: &Outcome) {
        let started = self.leftover_of(tool, outcome).await;
        self.started.extend(started);
    }

    async fn process(&self, pid: u32) -> Option<Process> {
        match self.call(Processes { pid: Some(pid), ..Default::default() }).await.ok()? {
            ProcessesOutput::Listed { processes, .. } => processes.into_iter().next(),
            ProcessesOutput::Killed { .. } => None,
        }
    }

    /// Returns what a step has started, if anything.
    async fn leftover_of(&self, tool: &str, outcome: &Outcome) -> Option<Leftover> {
        match tool {
            Launch::NAME => {
                let pid = match read_outcome::<Launch>(outcome) {
                    // A window that a launcher handed over may belong to a program that ran before, which must stay.
                    Ok(launched) => launched
                        .window
                        .is_none_or(|window| matches!(window.found_by, FoundBy::Ancestry))
                        .then_some(launched.pid),
                    // A program that showed no window in time may still run.
                    Err(error) => error.details.pid.flatten(),
                };
                self.process(pid?).await.map(Leftover::Process)
            }
            Exec::NAME => match read_outcome::<Exec>(outcome).ok()? {
                ExecOutput::Started(job) => Some(Leftover::Job(job.job_id)),
                ExecOutput::Finished(_) => None,
            },
            _ => None,
        }
    }

    /// Errors are ignored here, since a leftover may have ended by itself.
    pub async fn end(&self) {
        for leftover in self.started.iter().rev() {
            match leftover {
                Leftover::Job(id) => {
                    let _ = self.call(Job { job_id: Some(id.clone()), cancel: true, ..Default::default() }).await;
                }
                Leftover::Process(then) => {
                    let now = self.process(then.pid).await;
                    if now.is_some_and(|now| now.name == then.name && now.parent_pid == then.parent_pid) {
                        let (action, pid) = (Some(ProcessAction::Kill), Some(then.pid));
                        let _ = self.call(Processes { action, pid, force: true, ..Default::default() }).await;
                    }
                }
            }
        }
    }
}
