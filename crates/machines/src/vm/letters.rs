//! One frame each way, between a server and whichever process attends to its VM.

use deskglove_model::protocol::frame::{self, Decoder, Frame, MAX_FRAME_BYTES};
use deskglove_model::{Dispatched, Error, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::io::{self, Read, Write};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// For each read and write of the side that answers.
pub const LETTER_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than any order takes, with its wait for the one before.
const REPLY_TIMEOUT: Duration = Duration::from_secs(40 * 60);
const MAX_BYTES: u64 = 2 * MAX_FRAME_BYTES as u64;
const BUFFER_BYTES: usize = 256 << 10;

pub fn read(source: impl Read) -> Option<Frame> {
    let (mut decoder, mut buffer, mut source) = (Decoder::default(), vec![0; BUFFER_BYTES], source.take(MAX_BYTES));
    loop {
        let count = source.read(&mut buffer).ok().filter(|count| *count > 0)?;
        if let Some(frame) = decoder.feed(&buffer[..count]).pop() {
            return Some(frame);
        }
    }
}

pub fn answer(mut sink: impl Write, outcome: Result<(Value, Vec<u8>)>) -> io::Result<()> {
    let reply = outcome
        .and_then(|(reply, payload)| frame::encode(0, &Ok::<_, Error>(reply), &payload))
        .or_else(|error| frame::encode(0, &Err::<(), _>(error), &[]));
    sink.write_all(&reply.unwrap_or_default())
}

pub fn open_reply<T: DeserializeOwned>(reply: Option<Frame>, from: &str) -> Result<(T, Vec<u8>)> {
    let lost = || Error::failed(format!("{from} gave no answer")).or_dispatched(Dispatched::Unknown);
    let frame = reply.ok_or_else(lost)?;
    Ok((frame.message::<Result<T>>().map_err(|_| lost())??, frame.payload))
}

pub async fn exchange(stream: &mut (impl AsyncRead + AsyncWrite + Unpin), letter: &[u8]) -> Option<Frame> {
    let talk = async {
        stream.write_all(letter).await.ok()?;
        let (mut decoder, mut buffer, mut source) = (Decoder::default(), vec![0; BUFFER_BYTES], stream.take(MAX_BYTES));
        loop {
            let count = source.read(&mut buffer).await.ok().filter(|count| *count > 0)?;
            if let Some(frame) = decoder.feed(&buffer[..count]).pop() {
                return Some(frame);
            }
        }
    };
    tokio::time::timeout(REPLY_TIMEOUT, talk).await.ok()?
}
