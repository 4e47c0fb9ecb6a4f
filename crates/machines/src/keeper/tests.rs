use super::client::{Client, Exchanged};
use super::server::{self, Incoming};
use super::{Answer, Envelope, Reply, Request};
use crate::Power;
use crate::checkpoints::{CheckpointType, Tree};
use deskglove_log::Trace;
use deskglove_model::error::Cause;
use deskglove_model::protocol::frame;
use deskglove_model::{Dispatched, Error, Result};
use serde_json::json;
use std::io::{self, Read, Write};
use std::time::Duration;
use tokio::io::AsyncWriteExt;

const CLIENT: Client = Client { peer: "the keeper", timeout: Duration::from_millis(50) };

/// One side of a connection whose other side has already said all that it will.
struct Replay<'a> {
    input: &'a [u8],
    output: Vec<u8>,
}

impl Read for Replay<'_> {
    /// A few bytes at a time, so that every frame arrives in pieces.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(&mut buffer[..7])
    }
}

impl Write for Replay<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Write::write(&mut self.output, bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn ask_for_state(reply: &[u8]) -> Exchanged {
    CLIENT.exchange_blocking(Replay { input: reply, output: Vec::new() }, &Envelope::new(Some("a"), Request::State))
}

/// Sends `message` to a keeper that serves it with `handle`, and returns what the client makes of the reply.
fn round_trip(
    message: impl serde::Serialize,
    handle: impl FnOnce(Incoming<String>) -> Result<Answer>,
) -> Result<Answer> {
    let request = frame::encode(0, &message, b"program").unwrap();
    let mut connection = Replay { input: &request, output: Vec::new() };
    assert!(server::serve(&mut connection, || Error::failed("unknown"), handle));
    ask_for_state(&connection.output).unwrap()
}

#[test]
fn a_request_arrives_with_its_settings_and_payloads_go_both_ways() {
    let answer = round_trip(Envelope::new(Some("work"), Request::Screenshot), |incoming| {
        assert!(matches!(incoming.request, Request::Screenshot));
        assert_eq!((incoming.settings.as_deref(), &incoming.payload[..]), (Some("work"), &b"program"[..]));
        Ok(Answer { reply: Reply::Done, payload: b"picture".into() })
    });
    assert_eq!(answer.unwrap().payload, b"picture");
}

#[test]
fn each_reply_is_read_back_as_its_own_variant() {
    let tree = Tree { checkpoint_type: CheckpointType::Standard, current: None, checkpoints: Vec::new() };
    let diagnosis = Reply::Diagnosis { version: "1".into(), checks: Vec::new() };
    for reply in [Reply::Done, Reply::Vms(Vec::new()), Reply::State(Power::Saved.into()), Reply::Tree(tree), diagnosis]
    {
        let variant = std::mem::discriminant(&reply);
        let answer = round_trip("ListVms", |_| Ok(reply.into())).unwrap();
        assert_eq!(std::mem::discriminant(&answer.reply), variant);
    }
}

#[test]
fn an_envelope_has_the_fields_that_a_released_vm_keeper_reads() {
    let trace = Trace { call: Some("7".into()), ..Trace::default() };
    let envelope = Envelope { trace, settings: Some("a"), request: Request::State };
    assert_eq!(json!(envelope), json!({ "trace": { "call": "7" }, "settings": "a", "order": "Report" }));
}

#[test]
fn an_unknown_request_is_refused_and_not_carried_out() {
    let refusal = round_trip(json!({ "order": "Destroy" }), |_| panic!("it was carried out")).unwrap_err();
    assert_eq!((&*refusal.reason, refusal.cause), ("unknown", Some(Cause::BadMessage)));
}

#[test]
fn an_end_of_stream_and_a_bad_frame_are_told_apart() {
    let whole = frame::encode(0, &Ok::<_, Error>(Reply::Done), &[]).unwrap();
    let mut damaged = whole.clone();
    damaged[whole.len() / 2] ^= 0x40;
    let senseless = frame::encode(0, &"nonsense", &[]).unwrap();
    let cases = [
        (&[][..], Cause::EndOfStream, "closed the connection"),
        (&whole[..whole.len() - 3], Cause::EndOfStream, "closed the connection"),
        (&damaged, Cause::BadMessage, "cannot be read"),
        (&senseless, Cause::BadMessage, "cannot be read"),
    ];
    for (reply, cause, words) in cases {
        let error = ask_for_state(reply).unwrap_err();
        assert_eq!((error.cause, error.details.dispatched), (Some(cause), Some(Dispatched::Unknown)));
        assert!(error.reason.contains(words), "{}", error.reason);
    }
}

#[tokio::test]
async fn a_keeper_that_falls_silent_is_a_timeout() {
    let (mut ours, mut keepers) = tokio::io::duplex(4096);
    keepers.write_all(&[0, 1]).await.unwrap();
    let error = CLIENT.exchange(&mut ours, &Envelope::new(Some("a"), Request::Start), &[]).await.unwrap_err();
    assert_eq!((error.cause, &*error.reason), (Some(Cause::Timeout), "the keeper did not answer within 50ms"));
}
