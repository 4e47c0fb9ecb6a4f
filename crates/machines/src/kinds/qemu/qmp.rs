//! QEMU's monitor protocol: one JSON object a line.

use deskglove_model::error::{Cause, IoContext};
use deskglove_model::{Advice, Dispatched, Error, Result};
use rustix::process::Pid;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use tracing::{debug, warn};

pub const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
/// QEMU answers nothing while it writes or reads a snapshot.
pub const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const MAX_LINE_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
struct Response {
    id: u64,
    #[serde(default, rename = "return")]
    result: Value,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
struct Refusal {
    desc: String,
}

/// The result of `query-status`.
#[derive(Deserialize)]
pub struct Status {
    pub status: RunState,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunState {
    Running,
    Paused,
    Suspended,
    IoError,
    InternalError,
    GuestPanicked,
    /// QEMU is loading the guest's memory.
    Inmigrate,
    /// QEMU has sent the guest's memory away.
    Postmigrate,
    #[serde(other)]
    Other,
}

#[derive(Serialize)]
struct JobArguments<'a> {
    #[serde(rename = "job-id")]
    id: &'a str,
    #[serde(flatten)]
    others: Value,
}

#[derive(Deserialize)]
struct Job {
    id: String,
    status: String,
    error: Option<String>,
}

impl Job {
    fn has_concluded(&self) -> bool {
        self.status == "concluded"
    }
}

pub struct Qmp {
    stream: BufReader<UnixStream>,
    last_id: u64,
    is_negotiated: bool,
    pub has_ended: bool,
}

impl Qmp {
    pub fn new(stream: UnixStream) -> Self {
        Self { stream: BufReader::new(stream), last_id: 0, is_negotiated: false, has_ended: false }
    }

    pub fn pid(&self) -> Option<Pid> {
        rustix::net::sockopt::socket_peercred(self.stream.get_ref()).ok().map(|peer| peer.pid)
    }

    fn exchange(&mut self, command: &str, arguments: Value, timeout: Duration) -> io::Result<Response> {
        self.last_id += 1;
        let mut stream = self.stream.get_ref();
        stream.set_read_timeout(Some(timeout)).and(stream.set_write_timeout(Some(timeout)))?;
        stream.write_all(
            format!("{}\n", json!({ "execute": command, "arguments": arguments, "id": self.last_id })).as_bytes(),
        )?;
        // The greeting, events, and replies that came too late are passed over.
        loop {
            let mut line = String::new();
            if (&mut self.stream).take(MAX_LINE_BYTES).read_line(&mut line)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if let Some(reply) = serde_json::from_str::<Response>(&line).ok().filter(|reply| reply.id == self.last_id) {
                return Ok(reply);
            }
        }
    }

    pub fn run_for<R: DeserializeOwned>(&mut self, command: &str, arguments: Value, timeout: Duration) -> Result<R> {
        if !std::mem::replace(&mut self.is_negotiated, true) {
            // This gets the command's own timeout, since the previous keeper may have died while QEMU took a snapshot.
            self.run_for::<IgnoredAny>("qmp_capabilities", json!({}), timeout)?;
        }
        let reply = self.exchange(command, arguments, timeout).inspect_err(|error| {
            self.has_ended = error.kind() != io::ErrorKind::WouldBlock;
            match Cause::from(error) {
                Cause::EndOfStream => debug!(command, "QEMU has closed its monitor"),
                cause => warn!(command, ?cause, %error, "QEMU does not answer"),
            }
        });
        let reply = reply.doing("QEMU does not answer").map_err(|error| error.next(Advice::CheckStatusOrTurnOff))?;
        if let Some(Refusal { desc }) = reply.error {
            return Err(Error::failed(format!("QEMU refused {command}: {desc}")));
        }
        serde_json::from_value(reply.result).doing(format_args!("QEMU's answer to {command} makes no sense"))
    }

    pub fn query<R: DeserializeOwned>(&mut self, command: &str, arguments: Value) -> Result<R> {
        self.run_for(command, arguments, USUAL_TIMEOUT)
    }

    /// Runs a command whose result is of no interest.
    pub fn run(&mut self, command: &str, arguments: Value) -> Result<()> {
        self.query::<IgnoredAny>(command, arguments).map(drop)
    }

    /// Repeats a query until `judge` returns a verdict on its result.
    pub fn poll<R: DeserializeOwned, T>(&mut self, query: &str, judge: impl Fn(R) -> Option<T>) -> Result<T> {
        let began = Instant::now();
        while began.elapsed() < SNAPSHOT_TIMEOUT {
            if let Some(verdict) = judge(self.run_for(query, json!({}), SNAPSHOT_TIMEOUT)?) {
                return Ok(verdict);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Err(Error::failed(format!("QEMU did not finish within {SNAPSHOT_TIMEOUT:?}"))
            .because(Cause::Timeout)
            .or_dispatched(Dispatched::Unknown))
    }

    /// Waits until no job runs.
    pub fn await_jobs(&mut self) -> Result<()> {
        self.poll("query-jobs", |jobs: Vec<Job>| jobs.iter().all(Job::has_concluded).then_some(()))
    }

    /// Runs a command that starts a job, and waits until the job has ended.
    pub fn job(&mut self, command: &str, arguments: Value) -> Result<()> {
        let (id, began) = (format!("job-{:x}", fastrand::u64(..)), Instant::now());
        self.run_for::<IgnoredAny>(command, json!(JobArguments { id: &id, others: arguments }), SNAPSHOT_TIMEOUT)?;
        let concluded = |jobs: Vec<Job>| jobs.into_iter().find(|job| job.id == id && job.has_concluded());
        let job = self.poll("query-jobs", concluded)?;
        debug!(command, has_failed = job.error.is_some(), ms = began.elapsed().as_millis(), "a job of QEMU has ended");
        self.run("job-dismiss", json!({ "id": id }))?;
        job.error.map_or(Ok(()), |cause| Err(Error::failed(format!("QEMU's {command} failed: {cause}"))))
    }
}
