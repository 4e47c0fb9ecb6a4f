//! Shares a VM's one port to its agent among any number of servers, which are its clients. The nonce of each frame says
//! whose the frame is. The multiplexer always reads the port, so that the guest never backs up, and it trusts nothing
//! that it reads there.

use crate::duplex::Duplex;
use deskglove_model::protocol::frame::{self, Decoder, Frame, MAX_FRAME_BYTES};
use deskglove_model::protocol::port::{self, FromPort, ToPort};
use parking_lot::{Condvar, Mutex};
use std::collections::{HashMap, VecDeque};
use std::io::{Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tracing::{debug, warn};

const MAX_CLIENTS: usize = 128;
/// Clients wait while more than this is queued for the guest.
const MAX_QUEUED_BYTES: usize = 1 << 20;
/// A client that leaves more than this unread is dropped.
const MAX_UNREAD_BYTES: usize = 2 * MAX_FRAME_BYTES;
const PING_AFTER: Duration = Duration::from_secs(1);
const SILENCE_LIMIT: Duration = Duration::from_secs(20);
const QUIESCE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Queue {
    frames: VecDeque<Vec<u8>>,
    bytes: usize,
}

impl Queue {
    fn push(&mut self, frame: Vec<u8>) {
        self.bytes += frame.len();
        self.frames.push_back(frame);
    }

    fn pop(&mut self) -> Option<Vec<u8>> {
        self.frames.pop_front().inspect(|frame| self.bytes -= frame.len())
    }
}

struct Client {
    _closer: Box<dyn Send>,
    nonce: Option<u64>,
    replies: Queue,
    was_answered: bool,
}

/// One connection to the port. Its serial tells its threads from those of an earlier connection.
struct PortLink {
    serial: u64,
    _closer: Box<dyn Send>,
    requests: Queue,
    /// While the port is quiesced: the mark that was sent to the agent, and whether the agent has confirmed it.
    quiesced: Option<(u64, bool)>,
    heard_at: Instant,
    pinged_at: Instant,
}

#[derive(Default)]
struct Connections {
    link: Option<PortLink>,
    clients: HashMap<u64, Client>,
    last_serial: u64,
    is_silent: bool,
}

impl Connections {
    fn tell(&mut self, message: &ToPort) {
        if let Some(link) = self.link.as_mut().filter(|link| link.requests.bytes < MAX_UNREAD_BYTES) {
            link.requests.push(frame::encode(port::NONCE, message, &[]).unwrap_or_default());
        }
    }

    /// Drops every client, and whatever the clients have queued.
    fn start_afresh(&mut self) {
        self.clients.clear();
        self.is_silent = false;
        self.link
            .iter_mut()
            .for_each(|link| (link.requests, link.quiesced, link.heard_at) = (Queue::default(), None, Instant::now()));
    }

    fn link(&mut self, serial: u64) -> Option<&mut PortLink> {
        self.link.as_mut().filter(|link| link.serial == serial)
    }

    fn route(&mut self, frame: &Frame) {
        if frame.nonce != port::NONCE {
            return self.clients.retain(|_, client| {
                if client.nonce == Some(frame.nonce) {
                    client.was_answered = true;
                    client.replies.push(frame.encoded().unwrap_or_default());
                }
                let keeps_up = client.replies.bytes < MAX_UNREAD_BYTES;
                if !keeps_up {
                    warn!(unread_bytes = client.replies.bytes, "dropped a server that does not read its replies");
                }
                keeps_up
            });
        }
        match (frame.message(), self.link.as_mut().and_then(|link| link.quiesced.as_mut())) {
            // This message waits in the guest until a host is there. So a client that has had no answer yet may already be
            // talking to the new agent, and stays.
            (Ok(FromPort::Started), _) => {
                debug!("a new agent has started in the guest");
                self.clients.retain(|_, client| !client.was_answered);
            }
            (Ok(FromPort::Unknown(nonce)), _) => self.clients.retain(|_, client| client.nonce != Some(nonce)),
            (Ok(FromPort::Quiesced(mark)), Some((wanted, is_confirmed))) if mark == *wanted => *is_confirmed = true,
            _ => {}
        }
    }
}

#[derive(Default)]
pub struct Multiplexer {
    connections: Mutex<Connections>,
    changed: Condvar,
}

/// Hands on each frame until `take` refuses one or the stream ends. `None` stands for bytes that complete no frame.
fn read_frames(mut source: impl Read, mut take: impl FnMut(Option<Frame>) -> bool) {
    let (mut decoder, mut buffer) = (Decoder::default(), vec![0; 256 << 10]);
    while let Ok(count @ 1..) = source.read(&mut buffer) {
        let frames = decoder.feed(&buffer[..count]);
        if !(if frames.is_empty() { take(None) } else { frames.into_iter().map(Some).all(&mut take) }) {
            break;
        }
    }
}

impl Multiplexer {
    fn change<T>(&self, change: impl FnOnce(&mut Connections) -> T) -> T {
        let outcome = change(&mut self.connections.lock());
        self.changed.notify_all();
        outcome
    }

    /// Writes out the frames of a queue for as long as that exists.
    fn drain(&self, mut sink: impl Write, queue: impl Fn(&mut Connections) -> Option<&mut Queue>) {
        loop {
            let mut connections = self.connections.lock();
            self.changed.wait_while(&mut connections, |connections| {
                queue(connections).is_some_and(|queue| queue.frames.is_empty())
            });
            let Some(frame) = queue(&mut connections).and_then(Queue::pop) else { return };
            drop(connections);
            self.changed.notify_all();
            if sink.write_all(&frame).and_then(|()| sink.flush()).is_err() {
                return;
            }
        }
    }

    pub fn is_connected(&self) -> bool {
        self.connections.lock().link.is_some()
    }

    /// A silent agent keeps the multiplexer in use, since the next keeper would have to discover the silence all over again.
    pub fn is_in_use(&self) -> bool {
        let connections = self.connections.lock();
        !connections.clients.is_empty() || connections.is_silent
    }

    /// Starts reading and writing the port.
    pub fn connect(self: &Arc<Self>, Duplex { reader, writer, closer }: Duplex) {
        let serial = self.change(|connections| {
            connections.last_serial += 1;
            let (serial, now) = (connections.last_serial, Instant::now());
            connections.link = Some(PortLink {
                serial,
                _closer: closer,
                requests: Queue::default(),
                quiesced: None,
                heard_at: now,
                pinged_at: now,
            });
            // The guest may not have noticed that the keeper before this one is gone.
            connections.tell(&ToPort::Reset { unix_ms: None });
            serial
        });
        debug!(serial, "opened the agent's port");
        let (writing, reading) = (self.clone(), self.clone());
        std::thread::spawn(move || {
            writing.drain(writer, |connections| connections.link(serial).map(|link| &mut link.requests))
        });
        std::thread::spawn(move || {
            read_frames(reader, |frame| {
                reading.change(|connections| {
                    let is_current = connections.link(serial).map(|link| link.heard_at = Instant::now()).is_some();
                    connections.is_silent &= !is_current;
                    frame.filter(|_| is_current).inspect(|frame| connections.route(frame));
                    is_current
                })
            });
            debug!(serial, "the agent's port has closed");
            reading.change(|connections| {
                connections.link.take_if(|link| link.serial == serial).map(|_| connections.start_afresh())
            });
        });
    }

    /// Passes on the frames of one more server. Its stream is closed at once if there is no port, or too many clients.
    pub fn add_client(self: &Arc<Self>, Duplex { reader, writer, closer }: Duplex) {
        let admitted = self.change(|connections| {
            connections.last_serial += 1;
            let is_first = connections.clients.is_empty();
            let link = connections.link.as_mut().filter(|_| connections.clients.len() < MAX_CLIENTS)?;
            link.heard_at = if is_first { Instant::now() } else { link.heard_at };
            connections.clients.insert(
                connections.last_serial,
                Client { _closer: closer, nonce: None, replies: Queue::default(), was_answered: false },
            );
            Some(connections.last_serial)
        });
        let Some(serial) = admitted else { return debug!("turned a server away from the agent's port") };
        let (writing, reading) = (self.clone(), self.clone());
        std::thread::spawn(move || {
            writing.drain(writer, |connections| connections.clients.get_mut(&serial).map(|client| &mut client.replies))
        });
        std::thread::spawn(move || {
            let mut own_nonce = None;
            read_frames(reader, |frame| {
                frame.is_none_or(|frame| {
                    *own_nonce.get_or_insert(frame.nonce) == frame.nonce && reading.forward(serial, &frame)
                })
            });
            reading.change(|connections| {
                connections.clients.remove(&serial);
                own_nonce.inspect(|nonce| connections.tell(&ToPort::Close(*nonce)));
            });
        });
    }

    /// Queues a client's frame for the guest. Returns `false` if the client has been dropped meanwhile, or should be.
    fn forward(&self, serial: u64, frame: &Frame) -> bool {
        let (bytes, mut connections) = (frame.encoded().unwrap_or_default(), self.connections.lock());
        let is_closed = |link: &PortLink| link.quiesced.is_some() || link.requests.bytes > MAX_QUEUED_BYTES;
        self.changed.wait_while(&mut connections, |connections| {
            connections.clients.contains_key(&serial) && connections.link.as_ref().is_some_and(is_closed)
        });
        let Connections { link: Some(link), clients, .. } = &mut *connections else { return false };
        let Some(client) = clients.get_mut(&serial).filter(|_| frame.nonce != port::NONCE) else { return false };
        client.nonce = Some(frame.nonce);
        link.requests.push(bytes);
        self.changed.notify_all();
        true
    }

    /// Stops all traffic until `resume`, and returns whether the agent has confirmed that nothing is on its way. A
    /// snapshot that is taken while a reply is backed up would wedge the port each time it is loaded.
    pub fn quiesce(&self, flush_disks: bool) -> bool {
        let mark = fastrand::u64(..);
        self.change(|connections| {
            connections.link.iter_mut().for_each(|link| link.quiesced = Some((mark, false)));
            connections.tell(&ToPort::Quiesce { mark, flush_disks });
        });
        debug!(flush_disks, "asked the agent to go quiet");
        let (mut connections, progress) = (self.connections.lock(), |connections: &Connections| {
            connections.link.as_ref().and_then(|link| link.quiesced)
        });
        self.changed.wait_while_for(
            &mut connections,
            |connections| progress(connections) == Some((mark, false)),
            QUIESCE_TIMEOUT,
        );
        progress(&connections) == Some((mark, true))
    }

    pub fn resume(&self) {
        self.change(|connections| {
            if let Some(link) = connections.link.as_mut().filter(|link| link.quiesced.is_some()) {
                (link.quiesced, link.heard_at) = (None, Instant::now());
                connections.tell(&ToPort::Resume);
            }
        });
    }

    pub fn drop_clients(&self) {
        self.change(Connections::start_afresh);
    }

    /// Ends the conversations that the guest remembers, and sets its clock.
    pub fn reset(&self) {
        self.change(|connections| {
            connections.start_afresh();
            connections.tell(&ToPort::Reset { unix_ms: Some(jiff::Timestamp::now().as_millisecond()) });
        });
    }

    pub fn disconnect(&self) {
        self.change(|connections| {
            connections.start_afresh();
            connections.link = None;
        });
    }

    pub fn silence(&self) -> Option<String> {
        self.connections.lock().is_silent.then(|| format!("the agent has been silent for over {SILENCE_LIMIT:?}"))
    }

    /// Pings an agent that has clients and says nothing, and drops the clients if it stays silent. Returns `true` once for
    /// each ping that went unanswered.
    pub fn ping_if_quiet(&self) -> bool {
        let is_watched = self.is_in_use();
        self.change(|connections| {
            let is_due = |link: &&mut PortLink| {
                link.quiesced.is_none() && link.heard_at.max(link.pinged_at).elapsed() > PING_AFTER
            };
            let Some(link) = connections.link.as_mut().filter(is_due).filter(|_| is_watched) else { return false };
            let (was_unanswered, quiet_for) = (link.pinged_at > link.heard_at, link.heard_at.elapsed());
            link.pinged_at = Instant::now();
            if quiet_for > SILENCE_LIMIT {
                if !connections.is_silent {
                    warn!(clients = connections.clients.len(), "the agent has been silent for over {SILENCE_LIMIT:?}");
                }
                connections.clients.clear();
                connections.is_silent = true;
            } else {
                connections.tell(&ToPort::Ping);
            }
            was_unanswered
        })
    }
}
