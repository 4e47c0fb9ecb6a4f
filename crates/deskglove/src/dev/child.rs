//! The shell's end of one worker process. Dropping it closes the worker's input, which ends the worker.

use super::wire::{self, QUEUE, Request, ToShell, ToWorker};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use deskglove_machines::catalog::Family;
use deskglove_machines::link::Progress;
use deskglove_model::error::IoContext;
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

const KEPT_STDERR_CHARS: usize = 2000;
/// For a worker whose output has ended to say why, and to go.
const EXIT_GRACE: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Calls {
    last_id: u64,
    pending: HashMap<u64, (oneshot::Sender<Outcome>, Progress)>,
    has_ended: bool,
    last_words: String,
}

pub struct Worker {
    pub pid: Option<u32>,
    outgoing: mpsc::Sender<ToWorker>,
    calls: Arc<Mutex<Calls>>,
}

async fn pass_on_complaints(mut stderr: ChildStderr, calls: Arc<Mutex<Calls>>) {
    let mut buffer = vec![0; 4096];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        let text = String::from_utf8_lossy(&buffer[..count]);
        let _ = std::io::Write::write_all(&mut std::io::stderr(), text.as_bytes());
        let last_words = &mut calls.lock().last_words;
        *last_words = suffix(&format!("{last_words}{text}"), KEPT_STDERR_CHARS).into();
    }
}

async fn take_replies(stdout: ChildStdout, calls: &Mutex<Calls>) {
    let mut stdout = BufReader::new(stdout);
    while let Some(message) = wire::read(&mut stdout).await {
        match message {
            ToShell::Progress(id, note) => _ = calls.lock().pending.get(&id).map(|call| call.1.send_replace(note)),
            ToShell::Reply { id, json, images, is_error } => {
                let images = images.iter().filter_map(|image| BASE64_STANDARD.decode(image).ok()).collect();
                calls.lock().pending.remove(&id).map(|call| call.0.send(Outcome { json, images, is_error }));
            }
        }
    }
}

impl Worker {
    /// It reads the shell's own command line, and the config afresh.
    pub fn start(program: &Path, family: &Family) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(std::env::args_os().skip(1)).arg(format!("--worker-of={}", serde_json::json!(family)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().doing(format_args!("cannot start {}", program.display()))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.ok_or_else(|| Error::failed("the worker has no pipes"))?;
        let worker = Self { pid: child.id(), outgoing: wire::writer(stdin), calls: Arc::default() };
        let (calls, complaints) =
            (worker.calls.clone(), tokio::spawn(pass_on_complaints(stderr, worker.calls.clone())));
        tokio::spawn(async move {
            take_replies(stdout, &calls).await;
            calls.lock().has_ended = true;
            let _ = tokio::time::timeout(EXIT_GRACE, async { tokio::join!(complaints, child.wait()) }).await;
            calls.lock().pending.clear();
            child.kill().await
        });
        Ok(worker)
    }

    pub fn has_ended(&self) -> bool {
        self.calls.lock().has_ended
    }

    pub fn tell(&self, message: ToWorker) {
        let _ = self.outgoing.try_send(message);
    }

    fn ended(&self) -> Error {
        let last_words = self.calls.lock().last_words.trim().to_owned();
        Error::failed("the worker process ended")
            .with_log(last_words)
            .next("read log; the next call starts that worker again, and dev_server with mode \"reload\" a mended one")
    }

    /// Dropping the future cancels the request.
    pub async fn ask(&self, request: Request, progress: &Progress) -> Result<Outcome> {
        struct CancelOnDrop<'a>(&'a Worker, u64);
        impl Drop for CancelOnDrop<'_> {
            fn drop(&mut self) {
                if self.0.calls.lock().pending.remove(&self.1).is_some() {
                    self.0.tell(ToWorker::Cancel(self.1));
                }
            }
        }
        let (reply, replied) = oneshot::channel();
        let id = {
            let mut calls = self.calls.lock();
            if calls.pending.len() >= QUEUE / 2 {
                return Err(Error::busy(format!("{} calls are under way", QUEUE / 2)));
            }
            calls.last_id += 1;
            let id = calls.last_id;
            (!calls.has_ended).then(|| calls.pending.insert(id, (reply, progress.clone())));
            id
        };
        let _cancel = CancelOnDrop(self, id);
        let _ = self.outgoing.send(ToWorker::Request(id, request)).await;
        replied.await.map_err(|_| self.ended().or_dispatched(Dispatched::Unknown))
    }
}
