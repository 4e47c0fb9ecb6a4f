//! QEMU's monitor protocol: one JSON object a line.

use deskglove_model::error::IoContext;
use deskglove_model::{Advice, Dispatched, Error, Result};
use rustix::process::Pid;
use serde_json::{Value, json};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

pub const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
/// QEMU answers nothing while it writes or reads a snapshot.
pub const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const MAX_LINE_BYTES: u64 = 16 << 20;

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

    fn exchange(&mut self, command: &str, arguments: Value, timeout: Duration) -> io::Result<Value> {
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
            if let Some(reply) = serde_json::from_str::<Value>(&line).ok().filter(|reply| reply["id"] == self.last_id) {
                return Ok(reply);
            }
        }
    }

    pub fn run_for(&mut self, command: &str, arguments: Value, timeout: Duration) -> Result<Value> {
        if !std::mem::replace(&mut self.is_negotiated, true) {
            // The keeper before this one may have died while QEMU took a snapshot.
            self.run_for("qmp_capabilities", json!({}), timeout)?;
        }
        let reply = self
            .exchange(command, arguments, timeout)
            .inspect_err(|error| self.has_ended = error.kind() != io::ErrorKind::WouldBlock);
        let mut reply =
            reply.doing("QEMU does not answer").map_err(|error| error.next(Advice::CheckStatusOrTurnOff))?;
        match reply["error"]["desc"].as_str() {
            Some(cause) => Err(Error::failed(format!("QEMU refused {command}: {cause}"))),
            None => Ok(reply["return"].take()),
        }
    }

    pub fn run(&mut self, command: &str, arguments: Value) -> Result<Value> {
        self.run_for(command, arguments, USUAL_TIMEOUT)
    }

    /// Asks until `judge` has seen enough.
    pub fn poll<T>(&mut self, query: &str, judge: impl Fn(&Value) -> Option<T>) -> Result<T> {
        let began = std::time::Instant::now();
        while began.elapsed() < SNAPSHOT_TIMEOUT {
            if let Some(verdict) = judge(&self.run_for(query, json!({}), SNAPSHOT_TIMEOUT)?) {
                return Ok(verdict);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Err(Error::failed(format!("QEMU did not finish within {SNAPSHOT_TIMEOUT:?}"))
            .or_dispatched(Dispatched::Unknown))
    }

    /// Runs a command that starts a job, to its end.
    pub fn job(&mut self, command: &str, mut arguments: Value) -> Result<()> {
        let id = format!("job-{:x}", fastrand::u64(..));
        arguments["job-id"] = id.as_str().into();
        self.run_for(command, arguments, SNAPSHOT_TIMEOUT)?;
        let concluded =
            |jobs: &Value| jobs.as_array()?.iter().find(|job| job["id"] == id && job["status"] == "concluded").cloned();
        let job = self.poll("query-jobs", concluded)?;
        self.run("job-dismiss", json!({ "id": id }))?;
        job["error"].as_str().map_or(Ok(()), |cause| Err(Error::failed(format!("QEMU's {command} failed: {cause}"))))
    }
}
