//! Serves the agent protocol on one byte stream, with a thread for each request.

use crate::system::Uploads;
use crate::{Call, Server};
use deskglove_model::protocol::frame::{self, Decoder};
use deskglove_model::protocol::{AgentInfo, GENERATION, MAX_IN_FLIGHT, ToAgent, ToHost};
use deskglove_model::{Code, Error, Result};
use deskglove_platform::Budget;
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

/// A backstop. Every request has a shorter limit of its own.
const LONGEST_REQUEST: Duration = Duration::from_secs(25 * 3600);

/// One host's turn on the stream.
struct Conversation<'a, W> {
    nonce: u64,
    output: &'a Mutex<W>,
    running: Mutex<HashMap<u64, Budget>>,
    uploads: Uploads,
}

impl<W: Write> Conversation<'_, W> {
    fn send(&self, message: &ToHost, payload: &[u8]) -> Result<()> {
        let bytes = frame::encode(self.nonce, message, payload)?;
        let mut output = self.output.lock();
        // A broken stream ends the read loop too, which cancels whatever is running.
        let _ = output.write_all(&bytes).and_then(|()| output.flush());
        Ok(())
    }

    fn refuse(&self, id: u64, error: Error) {
        let _ = self.send(&ToHost::Reply { id, result: Err(error) }, &[]);
    }

    fn cancel_all(&self) {
        self.running.lock().values().for_each(Budget::cancel);
    }

    fn answer(&self, server: &Server, id: u64, request: Value, payload: &[u8], budget: Budget) {
        let report_progress = |note| drop(self.send(&ToHost::Progress { id, note }, &[]));
        let work = || {
            let unknown =
                |error| Error::new(Code::AgentOutdated, format!("the agent does not understand the request: {error}"));
            server.handle(
                serde_json::from_value(request).map_err(unknown)?,
                &Call { budget, report_progress: &report_progress, payload, uploads: &self.uploads },
            )
        };
        let unknown = |error: Error| error.or_dispatched(None);
        let outcome =
            catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(unknown(Error::failed("the agent hit a bug"))));
        self.running.lock().remove(&id);
        let reply = |(reply, image): (Value, Vec<u8>)| self.send(&ToHost::Reply { id, result: Ok(reply) }, &image);
        if let Err(error) = outcome.and_then(|answer| reply(answer).map_err(unknown)) {
            self.refuse(id, error);
        }
    }
}

impl Server {
    /// Returns when `input` ends and all requests have stopped, so that no key is left down.
    pub fn serve(&self, mut input: impl Read, output: impl Write + Send) {
        let output = Mutex::new(output);
        std::thread::scope(|threads| {
            let (mut decoder, mut buffer) = (Decoder::default(), vec![0; 64 << 10]);
            let mut current: Option<Arc<Conversation<_>>> = None;
            let mut last_id = 0;
            loop {
                let count = match input.read(&mut buffer) {
                    Ok(count @ 1..) => count,
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    _ => break,
                };
                for frame in decoder.feed(&buffer[..count]) {
                    match (frame.message(), current.clone().filter(|open| open.nonce == frame.nonce)) {
                        (Ok(ToAgent::Hello), None) => {
                            let opened = Arc::new(Conversation {
                                nonce: frame.nonce,
                                output: &output,
                                running: Mutex::default(),
                                uploads: Uploads::default(),
                            });
                            let _ = opened.send(&ToHost::Welcome(own_info()), &[]);
                            current.replace(opened).inspect(|earlier| earlier.cancel_all());
                            last_id = 0;
                        }
                        (Ok(ToAgent::Request { id, request }), Some(open)) if id > last_id => {
                            last_id = id;
                            // The host keeps to half of this. The rest is for calls that were cancelled and still run.
                            if open.running.lock().len() >= 2 * MAX_IN_FLIGHT {
                                let reason = "too many calls are under way on this desktop";
                                open.refuse(id, Error::busy(reason));
                                continue;
                            }
                            let budget = Budget::new(LONGEST_REQUEST);
                            open.running.lock().insert(id, budget.clone());
                            threads.spawn(move || open.answer(self, id, request, &frame.payload, budget));
                        }
                        (Ok(ToAgent::Cancel { id }), Some(open)) => {
                            open.running.lock().get(&id).map_or((), Budget::cancel)
                        }
                        _ => {}
                    }
                }
            }
            current.inspect(|open| open.cancel_all());
        });
    }
}

fn own_info() -> AgentInfo {
    AgentInfo {
        protocol: GENERATION,
        version: env!("CARGO_PKG_VERSION").into(),
        os: std::env::consts::OS.into(),
        pid: std::process::id(),
    }
}
