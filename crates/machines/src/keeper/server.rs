//! A keeper's end of one connection.

use super::framing;
use super::protocol::{Answer, Envelope, ReplyEnvelope, Request};
use deskglove_log::Trace;
use deskglove_model::error::Cause;
use deskglove_model::protocol::frame::{self, Frame};
use deskglove_model::{Error, Result};
use serde::de::DeserializeOwned;
use std::io::{Read, Write};
use std::time::{Duration, Instant};
use tracing::{debug, warn};

/// Each read and write of a keeper gets this long, so that a stuck server cannot block it.
pub const IO_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Incoming<S> {
    pub settings: Option<S>,
    pub request: Request,
    pub payload: Vec<u8>,
}

fn open<S: DeserializeOwned>(frame: &Frame) -> Option<Envelope<S>> {
    let bare = |request| Envelope { trace: Trace::default(), settings: None, request };
    frame.message().or_else(|_| frame.message().map(bare)).ok()
}

/// Returns whether the whole reply was written.
fn reply(mut stream: impl Write, outcome: Result<Answer>) -> bool {
    let encode = |outcome, payload: &[u8]| {
        frame::encode(0, &ReplyEnvelope { outcome, log: deskglove_log::take_unsent() }, payload)
    };
    let encoded =
        outcome.and_then(|answer| encode(Ok(answer.reply), &answer.payload)).or_else(|error| encode(Err(error), &[]));
    let written = stream.write_all(&encoded.unwrap_or_default());
    written.inspect_err(|error| debug!(%error, "the server did not take its reply")).is_ok()
}

/// Reads one request, has `handle` carry it out under the request's trace, and writes the reply. A request that this
/// version does not know is refused with the error from `unknown`. Returns whether the server got a reply.
pub fn serve<S: DeserializeOwned>(
    mut stream: impl Read + Write,
    unknown: fn() -> Error,
    handle: impl FnOnce(Incoming<S>) -> Result<Answer>,
) -> bool {
    let frame = match framing::read_blocking(&mut stream) {
        Ok(frame) => frame,
        Err(error) => {
            match Cause::from(&error) {
                // A server whose call is cancelled just leaves.
                Cause::EndOfStream => debug!("a server left before it had sent its request"),
                cause => warn!(?cause, %error, "no request came on a connection"),
            }
            return false;
        }
    };
    let Some(Envelope { trace, settings, request }) = open(&frame) else {
        warn!("a request is not one of this version's");
        return reply(stream, Err(unknown().because(Cause::BadMessage)));
    };
    let _span = deskglove_log::span_for(&trace).entered();
    let (name, began) = (request.name(), Instant::now());
    let outcome = handle(Incoming { settings, request, payload: frame.payload });
    let ms = began.elapsed().as_millis();
    match &outcome {
        Ok(_) => debug!(request = name, ms, "served a request"),
        Err(error) => debug!(request = name, ms, code = ?error.code, cause = ?error.cause, "a request failed"),
    }
    reply(stream, outcome)
}
