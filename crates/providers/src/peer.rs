//! The plugin protocol: one line of JSON for each message, on a pair of streams. Nothing that comes in is trusted.

use crate::receive::receive;
use deskglove_model::Rect;
use deskglove_model::error::Cause;
use deskglove_model::error::IoContext;
use deskglove_model::json_shape::Shape;
use deskglove_model::live::Property;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Code, Error, Result};
use deskglove_platform::{Activity, Budget};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

const PROTOCOL: u32 = 1;
const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_VALUES: usize = 1_000_000;
const MAX_NESTING: usize = 16;
const REPLY_TIMEOUT: Duration = Duration::from_secs(8);
/// The listener pauses this long after each notice of a change, so that a flood of them cannot occupy a core.
const NOTICE_PAUSE: Duration = Duration::from_millis(1);

#[derive(Serialize)]
#[serde(tag = "method", rename_all = "snake_case")]
pub enum Method<'a> {
    Tree { fast: bool },
    Properties { node: &'a str },
    Set { node: &'a str, property: &'a str, value: &'a Value },
    Clear { node: &'a str, property: &'a str },
}

/// The window that a request is about.
#[derive(Serialize)]
pub struct WindowInfo<'a> {
    pub natives: &'a [u64],
    pub pid: Option<u32>,
    pub process: &'a str,
    pub class: &'a str,
    pub title: &'a str,
    pub rect: Rect,
    pub content: Rect,
}

#[derive(Serialize)]
struct Request<'a> {
    protocol: u32,
    id: u64,
    #[serde(flatten)]
    method: Method<'a>,
    window: WindowInfo<'a>,
}

#[derive(Deserialize)]
pub struct Failure {
    pub code: Option<String>,
    pub reason: String,
}

#[derive(Deserialize)]
pub struct Message {
    id: Option<u64>,
    event: Option<String>,
    #[serde(default)]
    pub persistent: bool,
    pub error: Option<Failure>,
    pub nodes: Option<Vec<Map<String, Value>>>,
    pub properties: Option<Vec<Property>>,
    pub verified: Option<bool>,
}

pub fn broken(problem: impl std::fmt::Display) -> Error {
    Error::failed(format!("it broke the protocol: {}", prefix(&problem.to_string(), 300))).because(Cause::BadMessage)
}

fn parse(line: &[u8]) -> Result<Message> {
    #[derive(Deserialize)]
    struct Versioned {
        protocol: u32,
    }
    let shape = Shape::of(line);
    if line.len() as u64 > MAX_LINE_BYTES || shape.values > MAX_VALUES || shape.deepest > MAX_NESTING {
        return Err(broken(format_args!("a line is over 16 MiB, {MAX_VALUES} values or {MAX_NESTING} levels")));
    }
    let start = || quoted(&String::from_utf8_lossy(&line[..line.len().min(60)]));
    match serde_json::from_slice(line).map_err(|error| broken(format_args!("{error}, in {}", start())))? {
        Versioned { protocol: PROTOCOL } => serde_json::from_slice(line).map_err(broken),
        Versioned { protocol } => Err(broken(format_args!("it speaks version {protocol}, not {PROTOCOL}"))),
    }
}

fn listen(input: impl Read, replies: SyncSender<Result<Message>>, hints: &Activity) {
    let (mut input, mut line) = (BufReader::new(input), Vec::new());
    while (&mut input).take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
        match parse(&std::mem::take(&mut line)) {
            Ok(Message { event: Some(_), .. }) => {
                hints.note();
                std::thread::sleep(NOTICE_PAUSE);
            }
            message => {
                let is_garbage = message.is_err();
                if replies.send(message).is_err() || is_garbage {
                    return;
                }
            }
        }
    }
}

/// The process or pipe at the other end. Dropping it ends both streams.
pub trait Holder: Send {
    /// Explains why the other end has stopped talking.
    fn why_it_ended(&mut self) -> String;
}

pub struct Peer {
    requests: SyncSender<String>,
    replies: Receiver<Result<Message>>,
    last_id: u64,
    holder: Box<dyn Holder>,
}

impl Peer {
    pub fn new(
        input: impl Read + Send + 'static,
        mut output: impl Write + Send + 'static,
        holder: impl Holder + 'static,
        hints: Arc<Activity>,
    ) -> Result<Self> {
        let ((requests, unsent), (heard, replies)) = (sync_channel::<String>(1), sync_channel(1));
        // Writing has a thread of its own, since the other end may never read.
        let write = move || unsent.iter().try_for_each(|line| output.write_all(line.as_bytes()));
        std::thread::Builder::new().spawn(write).doing("cannot start a thread")?;
        std::thread::Builder::new().spawn(move || listen(input, heard, &hints)).doing("cannot start a thread")?;
        Ok(Self { requests, replies, last_id: 0, holder: Box::new(holder) })
    }

    /// Sends a request and waits for its reply. After an error, this peer is of no more use.
    pub fn ask(&mut self, method: Method, window: WindowInfo, budget: &Budget) -> Result<Message> {
        self.last_id += 1;
        let request = serde_json::to_string(&Request { protocol: PROTOCOL, id: self.last_id, method, window })
            .doing("cannot write a request")?;
        // If the other end has gone, waiting for the reply reports that.
        let _ = self.requests.try_send(format!("{request}\n"));
        match receive(&self.replies, "it", REPLY_TIMEOUT, budget)?.transpose()? {
            Some(reply) if reply.id == Some(self.last_id) => Ok(reply),
            Some(_) => Err(broken("a reply does not have its request's id")),
            None => Err(Error::new(Code::Failed, self.holder.why_it_ended()).because(Cause::EndOfStream)),
        }
    }
}
