//! A command in a pod, with its standard streams as one byte stream.

use super::cluster::{self, Cluster, REQUEST_TIMEOUT};
use super::jobs::{self, HEARTBEAT, HEARTBEAT_PERIOD};
use super::manifest::{CONTAINER, PROGRAM};
use deskglove_model::error::Cause;
use deskglove_model::{Dispatched, Error, Result, text};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, AttachParams, AttachedProcess};
use parking_lot::Mutex;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, copy, duplex, split};
use tracing::{debug, warn};

const BUFFER_BYTES: usize = 256 << 10;
const KEPT_CHARS: usize = 1000;
/// A connection that a network has dropped shows no end, only this silence.
const SILENCE_TIMEOUT: Duration = HEARTBEAT_PERIOD.saturating_mul(5);

pub struct Exec {
    /// Dropping the stream ends the command.
    pub stream: DuplexStream,
    /// The end of the command's standard error, and whatever else tells why the stream ended.
    last_words: Arc<Mutex<String>>,
}

fn note(last_words: &Mutex<String>, more: &str) {
    let mut words = last_words.lock();
    *words = text::suffix(&format!("{words}{more}"), KEPT_CHARS).into();
}

/// Collects the command's standard error, and returns only if the heartbeats there stop.
async fn listen(mut stderr: impl AsyncRead + Unpin, last_words: &Mutex<String>) {
    let mut buffer = vec![0; 4096];
    loop {
        match tokio::time::timeout(SILENCE_TIMEOUT, stderr.read(&mut buffer)).await {
            Ok(Ok(count @ 1..)) => note(last_words, &String::from_utf8_lossy(&buffer[..count]).replace(HEARTBEAT, "")),
            Ok(_) => pending().await,
            Err(_) => {
                warn!("an exec stream has had no heartbeat for {SILENCE_TIMEOUT:?}");
                return note(last_words, &format!("nothing came for {SILENCE_TIMEOUT:?}"));
            }
        }
    }
}

/// Copies a stream to the command. With `shows_life` it adds heartbeats while the stream is quiet, which the agent ignores
/// because they are zeros between its frames.
async fn send(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    shows_life: bool,
) -> std::io::Result<()> {
    let (mut buffer, mut is_between_frames) = (vec![0; BUFFER_BYTES], true);
    loop {
        match tokio::time::timeout(HEARTBEAT_PERIOD, from.read(&mut buffer)).await.ok().transpose()? {
            Some(0) => return Ok(()),
            Some(count) => {
                to.write_all(&buffer[..count]).await?;
                is_between_frames = buffer[count - 1] == 0;
            }
            None if shows_life && is_between_frames => to.write_all(HEARTBEAT.as_bytes()).await?,
            None => {}
        }
    }
}

/// kube leaves a command's streams open when its connection breaks, so they are passed through one that closes.
async fn relay(
    mut process: AttachedProcess,
    ours: DuplexStream,
    last_words: Arc<Mutex<String>>,
    shows_life: bool,
    _open: Arc<()>,
) {
    let (Some(stdin), Some(mut stdout), Some(stderr), Some(status)) =
        (process.stdin(), process.stdout(), process.stderr(), process.take_status())
    else {
        return;
    };
    let broken = async {
        match status.await {
            Some(status) => note(&last_words, &status.message.unwrap_or_default()),
            None => {
                warn!("an exec stream broke");
                return note(&last_words, "the exec stream broke");
            }
        }
        // The command has ended, but what it printed is still to be passed on.
        pending().await
    };
    let (from_us, mut to_us) = split(ours);
    tokio::select! {
        biased;
        () = listen(stderr, &last_words) => {}
        () = broken => {}
        _ = copy(&mut stdout, &mut to_us) => {}
        _ = send(from_us, stdin, shows_life) => {}
    }
}

impl Exec {
    /// Runs `deskglove pod JOB`. `open` is kept for as long as the stream works.
    pub async fn start(cluster: &Cluster, pod: &str, job: &str, open: Arc<()>) -> Result<Self> {
        let pods = Api::<Pod>::default_namespaced(cluster.client().await?.clone());
        let streams = AttachParams::default().container(CONTAINER).stdin(true);
        let streams = streams.max_stdin_buf_size(BUFFER_BYTES).max_stdout_buf_size(BUFFER_BYTES);
        let attach = async {
            let _turn = cluster.turns.acquire().await;
            pods.exec(pod, [PROGRAM, "pod", job], &streams).await.map_err(cluster::explain)
        };
        let late = |_| {
            cluster::unreachable(&format!("it opened no exec stream within {REQUEST_TIMEOUT:?}"))
                .because(Cause::Timeout)
        };
        let process = tokio::time::timeout(REQUEST_TIMEOUT, attach).await.map_err(late)??;
        debug!(job, "opened an exec stream to a pod");
        let ((stream, ours), last_words) = (duplex(BUFFER_BYTES), Arc::<Mutex<String>>::default());
        tokio::spawn(relay(process, ours, last_words.clone(), job == jobs::AGENT, open));
        Ok(Self { stream, last_words })
    }

    /// Whether the command has ended because the image's program does not know the job.
    pub fn is_image_too_old(&self) -> bool {
        self.last_words.lock().contains(jobs::TOO_OLD)
    }

    /// Adds the command's last words to the failure of a stream that has ended. Other failures say enough as they are.
    pub fn explain(&self, lost: Error) -> Error {
        if lost.cause == Some(Cause::EndOfStream) { self.failure() } else { lost }
    }

    /// The error for a command that ended before its work was done.
    pub fn failure(&self) -> Error {
        Error::failed(format!("the pod did not answer: {}", text::quoted(self.last_words.lock().trim())))
            .because(Cause::EndOfStream)
            .or_dispatched(Dispatched::Unknown)
    }
}
