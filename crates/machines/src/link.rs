//! The host's end of the agent protocol. It trusts nothing that the agent sends.

use crate::Stream;
use crate::piped::Carrier;
use deskglove_model::error::Cause;
use deskglove_model::image::Bitmap;
use deskglove_model::protocol::frame::{self, Decoder};
use deskglove_model::protocol::{AgentInfo, AgentRequest, GENERATION, MAX_IN_FLIGHT, Request, Secret, ToAgent, ToHost};
use deskglove_model::{Budget, Code, Dispatched, Error, Recognize, Result};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::task::AbortHandle;

/// This is long enough for a remote login.
const WELCOME_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_NOTE_CHARS: usize = 200;
/// Further lines are dropped, so that an agent cannot keep the server busy with writing them.
const MAX_LOG_LINES_PER_SECOND: usize = 2000;

/// Carries the newest note on how a call is getting on.
pub type Progress = watch::Sender<String>;

/// Takes the secrets that the agent tells, even where no call waits for a reply.
pub type SecretSink = Box<dyn Fn(Vec<Secret>) + Send>;

struct Pending {
    reply: oneshot::Sender<Result<(Box<RawValue>, Vec<u8>)>>,
    progress: Progress,
    /// It is cancelled with the call, which stops any recognition of text for it.
    budget: Budget,
    is_recognizing: bool,
}

impl Pending {
    fn new(reply: oneshot::Sender<Result<(Box<RawValue>, Vec<u8>)>>, progress: Progress, timeout: Duration) -> Self {
        Self { reply, progress, budget: Budget::new(timeout), is_recognizing: false }
    }
}

/// What the host does for the agent.
pub struct Services {
    pub secrets: SecretSink,
    pub recognizer: Arc<dyn Recognize>,
}

/// Answers the agent's questions for the text in an image. It takes one for each call that is under way.
struct Recognition {
    recognizer: Arc<dyn Recognize>,
    /// Only one image is decoded at a time, which bounds their memory.
    turn: Arc<Semaphore>,
    outgoing: mpsc::WeakSender<Vec<u8>>,
}

impl Recognition {
    fn answer(&self, calls: &Arc<Mutex<Calls>>, nonce: u64, id: u64, png: Vec<u8>) {
        let budget = match calls.lock().pending.get_mut(&id) {
            Some(call) if !call.is_recognizing => {
                call.is_recognizing = true;
                call.budget.clone()
            }
            _ => return,
        };
        let (calls, recognizer) = (calls.clone(), self.recognizer.clone());
        let (turn, outgoing) = (self.turn.clone(), self.outgoing.clone());
        tokio::spawn(async move {
            // A call that has ended must not keep its image waiting.
            let _turn = loop {
                match tokio::time::timeout(Budget::SLICE, turn.acquire()).await {
                    Ok(turn) => break turn,
                    Err(_) if budget.check().is_err() => return,
                    Err(_) => {}
                }
            };
            let read = move || budget.check().and_then(|()| recognizer.recognize(&Bitmap::decode(&png)?, &budget));
            let result = tokio::task::spawn_blocking(read).await;
            let result = result.unwrap_or_else(|_| Err(Error::failed("text recognition hit a bug")));
            calls.lock().pending.get_mut(&id).into_iter().for_each(|call| call.is_recognizing = false);
            if let (Some(outgoing), Ok(frame)) =
                (outgoing.upgrade(), frame::encode(nonce, &ToAgent::Recognized { id, result }, &[]))
            {
                let _ = outgoing.try_send(frame);
            }
        });
    }
}

#[derive(Default)]
struct Calls {
    last_id: u64,
    /// Rises whenever the agent has sent anything.
    heard: u64,
    pending: HashMap<u64, Pending>,
    /// Why the link is closed, if it is.
    closed: Option<Error>,
}

pub struct Link {
    pub agent: AgentInfo,
    nonce: u64,
    calls: Arc<Mutex<Calls>>,
    /// The queue has room for each pending call, its ping, its cancellation and the text that it has asked for.
    outgoing: mpsc::Sender<Vec<u8>>,
    reader: AbortHandle,
    _carrier: Option<Carrier>,
}

fn lost(cause: Cause, reason: &str) -> Error {
    Error::new(Code::AgentRequired, reason).because(cause)
}

fn ended() -> Error {
    lost(Cause::EndOfStream, "the agent stopped")
}

impl Link {
    pub async fn open(vm: &str, stream: Stream, Services { secrets, recognizer }: Services) -> Result<Self> {
        let (nonce, calls) = (fastrand::u64(..), Arc::<Mutex<Calls>>::default());
        let (outgoing, queue) = mpsc::channel(4 * MAX_IN_FLIGHT);
        let (welcomed, welcome) = oneshot::channel();
        let _ = outgoing.try_send(frame::encode(nonce, &ToAgent::Hello, &[])?);
        let writer = tokio::spawn(write_frames(stream.writer, queue));
        let recognition = Recognition { recognizer, turn: Semaphore::new(1).into(), outgoing: outgoing.downgrade() };
        let reading = read_frames(vm.to_owned(), stream.reader, nonce, calls.clone(), welcomed, secrets, recognition);
        // A dead link lets go at once: on Windows its handle would keep the next service from making the pipe.
        let reader = tokio::spawn(async move {
            reading.await;
            writer.abort();
        })
        .abort_handle();
        let agent = match tokio::time::timeout(WELCOME_TIMEOUT, welcome).await {
            Ok(Ok(agent)) => Ok(agent),
            Ok(Err(_)) => Err(calls.lock().closed.clone().unwrap_or_else(ended)),
            Err(_) => Err(lost(Cause::Timeout, &format!("the agent did not answer within {WELCOME_TIMEOUT:?}"))),
        };
        match (agent, stream.carrier) {
            (Ok(agent), carrier) => {
                tracing::debug!(vm, protocol = agent.protocol, pid = agent.pid, "connected to the agent");
                Ok(Self { agent, nonce, calls, outgoing, reader, _carrier: carrier })
            }
            (Err(error), carrier) => {
                reader.abort();
                tracing::debug!(vm, cause = ?error.cause, "cannot connect to the agent");
                let error = Error { reason: format!("{} while connecting", error.reason), ..error };
                Err(if let Some(carrier) = carrier { carrier.explain(error).await } else { error })
            }
        }
    }

    pub fn is_open(&self) -> bool {
        self.calls.lock().closed.is_none()
    }

    pub fn check_generation(&self) -> Result<()> {
        if self.agent.protocol == GENERATION {
            return Ok(());
        }
        Err(Error::new(Code::AgentOutdated, format!("the desktop runs the agent of deskglove {}", self.agent.version))
            .with_agent_protocol(self.agent.protocol)
            .with_host_protocol(GENERATION))
    }

    /// Sends `request` once. Dropping the future cancels it in the agent.
    pub async fn call<C: AgentRequest>(
        &self,
        request: Request,
        payload: &[u8],
        timeout: Duration,
        progress: &Progress,
    ) -> Result<(C::Reply, Vec<u8>)> {
        let (reply, replied) = oneshot::channel();
        let id = self.send(request, payload, Pending::new(reply, progress.clone(), timeout))?;
        let _cancel = CancelOnDrop(self, id);
        let unknown = |error: Error| {
            tracing::warn!(id, cause = ?error.cause, "a request to the agent got no usable reply");
            error.or_dispatched(Dispatched::Unknown)
        };
        let (value, payload) = match tokio::time::timeout(timeout, replied).await {
            Ok(Ok(reply)) => reply?,
            Ok(Err(_)) => {
                let closed = self.calls.lock().closed.clone().unwrap_or_else(ended);
                return Err(unknown(Error {
                    reason: format!("{} in the middle of the call", closed.reason),
                    ..closed
                }));
            }
            Err(_) => {
                return Err(unknown(lost(Cause::Timeout, &format!("the agent did not answer within {timeout:?}"))));
            }
        };
        Ok((
            serde_json::from_str(value.get()).map_err(|error| {
                unknown(lost(Cause::BadMessage, &format!("the agent's reply makes no sense: {error}")))
            })?,
            payload,
        ))
    }

    pub fn hand_over(&self, secrets: Vec<String>) {
        if !secrets.is_empty() {
            let _ =
                frame::encode(self.nonce, &ToAgent::Secrets(secrets), &[]).map(|frame| self.outgoing.try_send(frame));
        }
    }

    /// Pings, and returns whether the agent then sent nothing for all of `span`. An agent that is only busy still answers.
    pub async fn is_silent_for(&self, span: Duration) -> bool {
        let heard = self.calls.lock().heard;
        let _ = frame::encode(self.nonce, &ToAgent::Ping, &[]).map(|ping| self.outgoing.try_send(ping));
        tokio::time::sleep(span).await;
        self.calls.lock().heard == heard
    }

    /// Sends `request` even while the most calls are under way, and awaits no reply.
    pub fn tell(&self, request: impl AgentRequest) {
        let reply = oneshot::channel().0;
        let sent = self.send(request.into(), &[], Pending::new(reply, Progress::default(), Duration::ZERO));
        let _ = sent.map(|id| self.calls.lock().pending.remove(&id));
    }

    fn send(&self, request: Request, payload: &[u8], pending: Pending) -> Result<u64> {
        if !matches!(request, Request::ReplaceAgent(_)) {
            self.check_generation()?;
        }
        let request = serde_json::to_value(request)
            .map_err(|error| Error::failed(format!("cannot encode the request: {error}")))?;
        // The lock is held until the frame is queued, because ids must reach the agent in rising order.
        let mut calls = self.calls.lock();
        if let Some(closed) = &calls.closed {
            return Err(closed.clone());
        }
        if calls.pending.len() >= MAX_IN_FLIGHT && !pending.reply.is_closed() {
            return Err(Error::busy(format!("{MAX_IN_FLIGHT} calls are already under way on this desktop")));
        }
        calls.last_id += 1;
        let id = calls.last_id;
        let frame = frame::encode(
            self.nonce,
            &ToAgent::Request { id, request, trace: deskglove_log::current_trace() },
            payload,
        )?;
        self.outgoing.try_send(frame).map_err(|_| lost(Cause::Timeout, "the agent does not read its requests"))?;
        calls.pending.insert(id, pending);
        Ok(id)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

struct CancelOnDrop<'a>(&'a Link, u64);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let Self(link, id) = *self;
        if link.calls.lock().pending.remove(&id).map(|call| call.budget.cancel()).is_some()
            && let Ok(frame) = frame::encode(link.nonce, &ToAgent::Cancel { id }, &[])
        {
            let _ = link.outgoing.try_send(frame);
        }
    }
}

async fn write_frames(mut writer: impl AsyncWrite + Unpin, mut queue: mpsc::Receiver<Vec<u8>>) -> std::io::Result<()> {
    while let Some(frame) = queue.recv().await {
        writer.write_all(&frame).await?;
        writer.flush().await?;
    }
    Ok(())
}

async fn read_frames(
    vm: String,
    mut reader: impl AsyncRead + Unpin,
    nonce: u64,
    calls: Arc<Mutex<Calls>>,
    welcomed: oneshot::Sender<AgentInfo>,
    secrets: SecretSink,
    recognition: Recognition,
) {
    let (mut decoder, mut buffer, mut welcomed) = (Decoder::default(), vec![0; 256 << 10], Some(welcomed));
    let (mut log_second, mut log_room) = (Instant::now(), MAX_LOG_LINES_PER_SECOND);
    let closed = 'reading: loop {
        let Ok(count @ 1..) = reader.read(&mut buffer).await else { break ended() };
        calls.lock().heard += 1;
        for frame in decoder.feed(&buffer[..count]).into_iter().filter(|frame| frame.nonce == nonce) {
            match frame.message() {
                Ok(ToHost::Welcome(agent)) => _ = welcomed.take().map(|welcomed| welcomed.send(agent)),
                Ok(ToHost::Reply { id, result }) => {
                    let pending = calls.lock().pending.remove(&id);
                    pending.iter().for_each(|pending| pending.budget.cancel());
                    pending.map(|pending| pending.reply.send(result.map(|value| (value, frame.payload))));
                }
                Ok(ToHost::Progress { id, note }) => {
                    let note = deskglove_model::text::prefix(&note, MAX_NOTE_CHARS).to_owned();
                    calls.lock().pending.get(&id).map(|pending| pending.progress.send_replace(note));
                }
                Ok(ToHost::Recognize { id }) => recognition.answer(&calls, nonce, id, frame.payload),
                Ok(ToHost::Secrets(told)) => secrets(told),
                Ok(ToHost::Log(mut lines)) => {
                    if log_second.elapsed() > Duration::from_secs(1) {
                        (log_second, log_room) = (Instant::now(), MAX_LOG_LINES_PER_SECOND);
                    }
                    lines.truncate(log_room);
                    log_room -= lines.len();
                    deskglove_log::store_from_agent(&vm, lines);
                }
                Ok(ToHost::Pong) => {}
                Err(_) => {
                    break 'reading lost(
                        Cause::BadMessage,
                        "the agent sent a message that is malformed or too complex",
                    );
                }
            }
        }
        if decoder.overflowed {
            break lost(Cause::BadMessage, "the agent sent a frame that is too large");
        }
    };
    match closed.cause {
        Some(Cause::BadMessage) => tracing::warn!(vm, "closing the link: {}", closed.reason),
        _ => tracing::debug!(vm, "the agent's stream has ended"),
    }
    let mut calls = calls.lock();
    calls.closed = Some(closed);
    calls.pending.clear();
}
