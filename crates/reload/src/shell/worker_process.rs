//! The shell's end of one worker process. Dropping it closes the worker's input, which ends the worker.

use crate::protocol::{self, QUEUE_LENGTH, Request, ToShell, ToWorker};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use deskglove_machines::catalog::Family;
use deskglove_machines::link::Progress;
use deskglove_model::error::{Cause, IoContext};
use deskglove_model::text::suffix;
use deskglove_model::{Dispatched, Error, Result};
use deskglove_tools::Outcome;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};
use tracing::{debug, warn};

const KEPT_STDERR_CHARS: usize = 2000;
const MAX_PENDING: usize = QUEUE_LENGTH / 2;
/// Once its output has ended, a worker gets this long to write its reason to standard error and to exit.
const EXIT_GRACE: Duration = Duration::from_secs(3);

/// What the tasks that read the worker's pipes share with its callers.
#[derive(Default)]
struct State {
    last_id: u64,
    pending: HashMap<u64, (oneshot::Sender<Outcome>, Progress)>,
    has_ended: bool,
    stderr_tail: String,
}

pub struct WorkerProcess {
    pub pid: Option<u32>,
    outgoing: mpsc::Sender<ToWorker>,
    state: Arc<Mutex<State>>,
}

async fn forward_stderr(mut stderr: ChildStderr, state: Arc<Mutex<State>>) {
    let mut buffer = vec![0; 4096];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        let text = String::from_utf8_lossy(&buffer[..count]);
        let _ = std::io::Write::write_all(&mut std::io::stderr(), text.as_bytes());
        let stderr_tail = &mut state.lock().stderr_tail;
        *stderr_tail = suffix(&format!("{stderr_tail}{text}"), KEPT_STDERR_CHARS).into();
    }
}

async fn read_replies(stdout: ChildStdout, state: &Mutex<State>) {
    let mut stdout = BufReader::new(stdout);
    while let Some(message) = protocol::read(&mut stdout).await {
        match message {
            ToShell::Progress(id, note) => _ = state.lock().pending.get(&id).map(|call| call.1.send_replace(note)),
            ToShell::Reply { id, json, images, is_error } => {
                let images = images.iter().filter_map(|image| BASE64_STANDARD.decode(image).ok()).collect();
                state.lock().pending.remove(&id).map(|call| call.0.send(Outcome { json, images, is_error }));
            }
        }
    }
}

impl WorkerProcess {
    /// Starts a worker with the shell's own command line. The worker reads the config afresh.
    pub fn start(program: &Path, family: &Family) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(std::env::args_os().skip(1)).arg(format!("--worker-of={}", serde_json::json!(family)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().doing(format_args!("cannot start {}", program.display()))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.ok_or_else(|| Error::failed("the worker has no pipes"))?;
        let worker = Self { pid: child.id(), outgoing: protocol::writer(stdin), state: Arc::default() };
        let pid = worker.pid;
        debug!(pid, "started a worker");
        let (state, forwarding) = (worker.state.clone(), tokio::spawn(forward_stderr(stderr, worker.state.clone())));
        tokio::spawn(async move {
            read_replies(stdout, &state).await;
            state.lock().has_ended = true;
            match tokio::time::timeout(EXIT_GRACE, async { tokio::join!(forwarding, child.wait()).1 }).await {
                Ok(Ok(status)) => debug!(pid, %status, "a worker ended"),
                Ok(Err(error)) => warn!(pid, %error, "cannot wait for a worker"),
                Err(_) => warn!(pid, timeout = ?EXIT_GRACE, "a worker did not end in time, and is killed"),
            }
            state.lock().pending.clear();
            child.kill().await
        });
        Ok(worker)
    }

    pub fn has_ended(&self) -> bool {
        self.state.lock().has_ended
    }

    /// Sends a message that has no reply.
    pub fn tell(&self, message: ToWorker) {
        let _ = self.outgoing.try_send(message);
    }

    fn ended(&self) -> Error {
        let stderr_tail = self.state.lock().stderr_tail.trim().to_owned();
        Error::failed("the worker process ended")
            .because(Cause::EndOfStream)
            .with_log(stderr_tail)
            .next("read log; the next call starts that worker again, and dev_server with mode \"reload\" a mended one")
    }

    /// Dropping the future cancels the request.
    pub async fn ask(&self, request: Request, progress: &Progress) -> Result<Outcome> {
        struct CancelOnDrop<'a>(&'a WorkerProcess, u64);
        impl Drop for CancelOnDrop<'_> {
            fn drop(&mut self) {
                if self.0.state.lock().pending.remove(&self.1).is_some() {
                    self.0.tell(ToWorker::Cancel(self.1));
                }
            }
        }
        let (reply, replied) = oneshot::channel();
        let id = {
            let mut state = self.state.lock();
            if state.pending.len() >= MAX_PENDING {
                return Err(Error::busy(format!("{MAX_PENDING} calls are under way")));
            }
            state.last_id += 1;
            let id = state.last_id;
            (!state.has_ended).then(|| state.pending.insert(id, (reply, progress.clone())));
            id
        };
        let _cancel = CancelOnDrop(self, id);
        let _ = self.outgoing.send(ToWorker::Request(id, request)).await;
        replied.await.map_err(|_| self.ended().or_dispatched(Dispatched::Unknown))
    }
}
