//! Reading the one frame that a connection carries in each direction. The kind of an error tells an end of the stream
//! (`UnexpectedEof`) from a frame that is damaged or too large (`InvalidData`).

use deskglove_model::protocol::frame::{Decoder, Frame, MAX_FRAME_BYTES};
use std::io::{self, ErrorKind, Read};
use tokio::io::{AsyncRead, AsyncReadExt};

const MAX_BYTES: usize = 2 * MAX_FRAME_BYTES;
const BUFFER_BYTES: usize = 256 << 10;

#[derive(Default)]
struct Receiver {
    decoder: Decoder,
    received: usize,
    /// Whether anything has come but the zeros that stand between frames.
    has_begun: bool,
}

impl Receiver {
    fn feed(&mut self, bytes: &[u8]) -> io::Result<Option<Frame>> {
        if bytes.is_empty() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if let Some(frame) = self.decoder.feed(bytes).pop() {
            return Ok(Some(frame));
        }
        let start = if self.has_begun { Some(0) } else { bytes.iter().position(|byte| *byte != 0) };
        (self.has_begun, self.received) = (start.is_some(), self.received + bytes.len());
        // A zero ends the frame, and the decoder has dropped it.
        let is_damaged = start.is_some_and(|start| bytes[start..].contains(&0));
        if is_damaged || self.decoder.overflowed || self.received > MAX_BYTES {
            return Err(io::Error::new(ErrorKind::InvalidData, "the frame is damaged or too large"));
        }
        Ok(None)
    }
}

/// The stream's own timeout bounds each read.
pub fn read_blocking(mut source: impl Read) -> io::Result<Frame> {
    let (mut receiver, mut buffer) = (Receiver::default(), vec![0; BUFFER_BYTES]);
    loop {
        match source.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            count => {
                if let Some(frame) = receiver.feed(&buffer[..count?])? {
                    return Ok(frame);
                }
            }
        }
    }
}

pub async fn read(mut source: impl AsyncRead + Unpin) -> io::Result<Frame> {
    let (mut receiver, mut buffer) = (Receiver::default(), vec![0; BUFFER_BYTES]);
    loop {
        let count = source.read(&mut buffer).await?;
        if let Some(frame) = receiver.feed(&buffer[..count])? {
            return Ok(frame);
        }
    }
}
