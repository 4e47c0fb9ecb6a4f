//! Serves the agent protocol on one byte stream, with a thread for each request.

use crate::secrets::Secrets;
use crate::system::Uploads;
use crate::{RequestContext, Server};
use deskglove_model::image::{Bitmap, Placement, scaled_png};
use deskglove_model::ocr::Reading;
use deskglove_model::protocol::frame::{self, Decoder, Frame};
use deskglove_model::protocol::port::{self, FromPort, ToPort};
use deskglove_model::protocol::{AgentInfo, GENERATION, MAX_IN_FLIGHT, Request, ToAgent, ToHost};
use deskglove_model::{Code, Dispatched, Error, Recognize, Result};
use deskglove_platform::{Budget, guest};
use parking_lot::{Condvar, Mutex};
use serde::Serialize;
use serde_json::Value;
use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::Scope;
use std::time::{Duration, Instant};

/// This is only a backstop, since every request has a shorter limit of its own.
const LONGEST_REQUEST: Duration = Duration::from_secs(25 * 3600);
/// Conversations outlast a host's absence for this long, since a guest may learn that one host left only after the next has spoken.
const ABSENCE_LIMIT: Duration = Duration::from_secs(2);
/// The host gives up sooner by itself.
const RECOGNITION_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_CONVERSATIONS: usize = 256;

struct Output {
    writer: Mutex<Box<dyn Write + Send>>,
    /// While a VM's snapshot is taken, the agent writes nothing. This changes only under the writer's lock, and so between frames.
    is_quiesced: AtomicBool,
    released: Condvar,
}

/// A broken stream ends the read loop too, which cancels whatever is running.
fn write(writer: &mut impl Write, bytes: &[u8]) {
    let _ = writer.write_all(bytes).and_then(|()| writer.flush());
}

/// The log travels with replies and pongs, so that the agent never writes of its own accord.
fn unsent_log() -> Option<ToHost> {
    Some(deskglove_log::take_unsent()).filter(|lines| !lines.is_empty()).map(ToHost::Log)
}

impl Output {
    /// Writes even while quiesced. The read loop uses this, since it must not wait for a release that only it can read.
    fn say(&self, nonce: u64, message: &impl Serialize) {
        write(&mut *self.writer.lock(), &frame::encode(nonce, message, &[]).unwrap_or_default());
    }

    fn set_quiesced(&self, is_quiesced: bool) {
        let _between_frames = self.writer.lock();
        self.is_quiesced.store(is_quiesced, Ordering::SeqCst);
        self.released.notify_all();
    }
}

/// The exchange with one server. A VM's port carries several, each under its own nonce.
struct Conversation {
    nonce: u64,
    output: Arc<Output>,
    secrets: Arc<Secrets>,
    running: Mutex<HashMap<u64, Budget>>,
    has_ended: AtomicBool,
    uploads: Uploads,
    /// How many of the secrets this server has been told.
    told: Mutex<u64>,
    /// The requests that wait for this server to recognise text.
    asking: Mutex<HashMap<u64, SyncSender<Result<Reading>>>>,
}

impl Conversation {
    fn send(&self, message: &ToHost, payload: &[u8]) -> Result<()> {
        let (bytes, mut writer) = (frame::encode(self.nonce, message, payload)?, self.output.writer.lock());
        self.output.released.wait_while(&mut writer, |_| self.output.is_quiesced.load(Ordering::SeqCst));
        if !self.has_ended.load(Ordering::SeqCst) {
            write(&mut *writer, &bytes);
        }
        Ok(())
    }

    fn tell_secrets(&self) {
        // The lock is held until the secrets are written, so that no other reply overtakes them.
        let mut told = self.told.lock();
        let secrets = self.secrets.since(&mut told);
        if !secrets.is_empty() {
            let _ = self.send(&ToHost::Secrets(secrets), &[]);
        }
    }

    fn end(&self) {
        self.has_ended.store(true, Ordering::SeqCst);
        self.running.lock().values().for_each(Budget::cancel);
    }

    fn answer(self: &Arc<Self>, server: &Server, id: u64, request: Value, payload: &[u8], budget: Budget) {
        let (_at_work, began) = (server.at_work.read(), Instant::now());
        let report_progress = |note| drop(self.send(&ToHost::Progress { id, note }, &[]));
        let work = || {
            let unknown =
                |error| Error::new(Code::AgentOutdated, format!("the agent does not understand the request: {error}"));
            let request: Request = serde_json::from_value(request).map_err(unknown)?;
            tracing::debug!(id, request = request.name(), "request");
            let context = RequestContext::new(budget, &report_progress, payload, &self.uploads, &server.secrets);
            let recognizer = Some(Arc::new(AskTheHost { conversation: self.clone(), id }) as _);
            server.handle(request, &RequestContext { recognizer, ..context })
        };
        let unknown = |error: Error| error.or_dispatched(Dispatched::Unknown);
        let outcome =
            catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(unknown(Error::failed("the agent hit a bug"))));
        self.running.lock().remove(&id);
        match &outcome {
            Ok(_) => tracing::debug!(id, elapsed = ?began.elapsed(), "reply"),
            Err(error) => {
                tracing::debug!(id, elapsed = ?began.elapsed(), code = ?error.code, cause = error.cause.map(tracing::field::debug), "error")
            }
        }
        self.tell_secrets();
        unsent_log().map(|log| self.send(&log, &[]));
        let reply = |(reply, image): (_, Vec<u8>)| self.send(&ToHost::Reply { id, result: Ok(reply) }, &image);
        if let Err(error) = outcome.and_then(|answer| reply(answer).map_err(unknown)) {
            let _ = self.send(&ToHost::Reply { id, result: Err(error) }, &[]);
        }
        deskglove_platform::trim_heap_at_rest();
    }
}

/// Has the host recognise text for one of its requests.
struct AskTheHost {
    conversation: Arc<Conversation>,
    id: u64,
}

impl Recognize for AskTheHost {
    fn recognize(&self, image: &Bitmap, budget: &Budget) -> Result<Reading> {
        let (Self { conversation, id }, (asker, answers)) = (self, sync_channel(1));
        let png = scaled_png(image, &Placement::fit(image.rect(), Some(0), false))?;
        // The host takes the secrets out of what it reads, so it must know them first.
        conversation.tell_secrets();
        conversation.asking.lock().insert(*id, asker);
        let patience = budget.within(RECOGNITION_TIMEOUT);
        let answer = conversation.send(&ToHost::Recognize { id: *id }, &png).and_then(|()| {
            while !patience.expired() {
                patience.check()?;
                if let Ok(answer) = answers.recv_timeout(Budget::SLICE) {
                    return answer;
                }
            }
            Err(Error::failed("the host did not recognise the window's text in time"))
        });
        conversation.asking.lock().remove(id);
        answer
    }
}

/// Lets several threads write to a stream that is written to by reference.
struct Shared<P>(Arc<P>);

impl<P> Write for Shared<P>
where
    for<'a> &'a P: Write,
{
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        (&*self.0).write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        (&*self.0).flush()
    }
}

/// The read loop's state.
struct Listener<'a> {
    server: &'a Server,
    output: &'a Arc<Output>,
    /// The key is the nonce. Each conversation has the id of its last request beside it.
    open: HashMap<u64, (Arc<Conversation>, u64)>,
}

impl<'a> Listener<'a> {
    fn end_all(&mut self) {
        self.open.drain().for_each(|(_, (conversation, _))| conversation.end());
        self.output.set_quiesced(false);
    }

    fn obey(&mut self, order: ToPort) {
        match order {
            ToPort::Ping if self.output.is_quiesced.load(Ordering::SeqCst) => {}
            ToPort::Ping => self.output.say(port::NONCE, &FromPort::Pong),
            ToPort::Quiesce { mark, flush_disks } => {
                self.output.set_quiesced(true);
                flush_disks.then(guest::flush_disks);
                self.output.say(port::NONCE, &FromPort::Quiesced(mark));
            }
            ToPort::Resume => self.output.set_quiesced(false),
            ToPort::Reset { unix_ms } => {
                self.end_all();
                unix_ms.into_iter().for_each(guest::set_clock);
            }
            ToPort::Close(nonce) => self.open.remove(&nonce).map_or((), |(conversation, _)| conversation.end()),
        }
    }

    fn take<'s>(&mut self, frame: Frame, threads: &'s Scope<'s, '_>)
    where
        'a: 's,
    {
        let (server, output, nonce) = (self.server, self.output, frame.nonce);
        if nonce == port::NONCE && server.installation.is_some() {
            return frame.message().map_or((), |order| self.obey(order));
        }
        // Every snapshot is taken while the agent is quiesced, so a restored agent wakes in that state.
        // Whatever arrives then was meant for the agent as it was before the restore.
        if output.is_quiesced.load(Ordering::SeqCst) {
            return;
        }
        match (frame.message(), self.open.get_mut(&nonce)) {
            (Ok(ToAgent::Hello), None) => {
                if server.installation.is_none() {
                    self.end_all();
                }
                if self.open.len() < MAX_CONVERSATIONS {
                    let (running, has_ended, uploads, told, asking) = Default::default();
                    let (output, secrets) = (output.clone(), server.secrets.clone());
                    let new = Conversation { nonce, output, secrets, running, has_ended, uploads, told, asking };
                    self.open.insert(nonce, (Arc::new(new), 0));
                    self.output.say(nonce, &ToHost::Welcome(server.info()));
                }
            }
            (Ok(ToAgent::Request { id, request, trace }), Some((open, last_id))) if id > *last_id => {
                *last_id = id;
                // The host keeps to half of this. The rest is for calls that were cancelled and still run.
                if open.running.lock().len() >= 2 * MAX_IN_FLIGHT {
                    let result = Err(Error::busy("too many calls are under way on this desktop"));
                    return output.say(nonce, &ToHost::Reply { id, result });
                }
                let (open, budget) = (open.clone(), Budget::new(LONGEST_REQUEST));
                open.running.lock().insert(id, budget.clone());
                threads.spawn(move || {
                    let _call = deskglove_log::span_for(&trace).entered();
                    open.answer(server, id, request, &frame.payload, budget)
                });
            }
            (Ok(ToAgent::Request { .. }), None) if server.installation.is_some() => {
                output.say(port::NONCE, &FromPort::Unknown(nonce))
            }
            (Ok(ToAgent::Cancel { id }), Some((open, _))) => open.running.lock().get(&id).map_or((), Budget::cancel),
            (Ok(ToAgent::Secrets(secrets)), Some(_)) => secrets.iter().for_each(|text| server.secrets.add(text)),
            (Ok(ToAgent::Recognized { id, result }), Some((open, _))) => {
                open.asking.lock().remove(&id).map(|asker| asker.try_send(result));
            }
            (Ok(ToAgent::Ping), Some(_)) => {
                unsent_log().into_iter().chain([ToHost::Pong]).for_each(|message| output.say(nonce, &message))
            }
            (Err(_), _) => tracing::warn!(nonce, "ignored a message that cannot be read"),
            _ => tracing::debug!(nonce, "ignored a message that is a replay, or of no open conversation"),
        }
    }
}

impl Server {
    /// Returns when `input` ends and all requests have stopped, so that no key is left down.
    pub fn serve(&self, mut input: impl Read, output: impl Write + Send + 'static) {
        let writer = Mutex::new(Box::new(output) as _);
        let output = Arc::new(Output { writer, is_quiesced: AtomicBool::new(false), released: Condvar::new() });
        let mut listener = Listener { server: self, output: &output, open: HashMap::new() };
        std::thread::scope(|threads| {
            let (mut decoder, mut buffer) = (Decoder::default(), vec![0; 64 << 10]);
            let mut away_since = None;
            loop {
                match input.read(&mut buffer) {
                    Ok(count @ 1..) => {
                        away_since = None;
                        decoder.feed(&buffer[..count]).into_iter().for_each(|frame| listener.take(frame, threads))
                    }
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    // A port has no end. It only reads as empty while the host is away.
                    _ if self.installation.is_some() => {
                        if away_since.get_or_insert_with(Instant::now).elapsed() > ABSENCE_LIMIT {
                            listener.end_all();
                        }
                        std::thread::sleep(Budget::SLICE);
                    }
                    _ => break listener.end_all(),
                }
            }
        });
    }

    pub fn serve_port<P: Send + Sync + 'static>(&self, port: Arc<P>)
    where
        for<'a> &'a P: Read + Write,
    {
        write(&mut &*port, &frame::encode(port::NONCE, &FromPort::Started, &[]).unwrap_or_default());
        self.serve(&*port, Shared(port.clone()));
    }

    fn info(&self) -> AgentInfo {
        AgentInfo {
            protocol: GENERATION,
            version: env!("CARGO_PKG_VERSION").into(),
            os: std::env::consts::OS.into(),
            pid: std::process::id(),
            installation: self.installation.as_ref().and_then(|own| own.id.clone()),
        }
    }
}
