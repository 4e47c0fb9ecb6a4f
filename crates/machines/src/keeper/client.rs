//! A server's end of a connection to a keeper, over any byte stream.

use super::framing;
use super::protocol::{Answer, Envelope, ReplyEnvelope};
use deskglove_model::error::Cause;
use deskglove_model::protocol::frame::{self, Frame};
use deskglove_model::{Dispatched, Error, Result};
use serde::Serialize;
use std::io::{self, Read, Write};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tracing::{debug, warn};

/// The outer error says that no answer came, and its cause says why. The inner error is the keeper's own refusal.
pub type Exchanged = Result<Result<Answer>>;

#[derive(Clone, Copy)]
pub struct Client {
    /// What an error calls the keeper.
    pub peer: &'static str,
    pub timeout: Duration,
}

impl Client {
    /// Words a failure of the connection. The keeper may have carried out the request all the same.
    pub fn failure(self, error: &io::Error) -> Error {
        let (Self { peer, timeout }, cause) = (self, Cause::from(error));
        let failure = match cause {
            Cause::Timeout => Error::failed(format!("{peer} did not answer within {timeout:?}")),
            Cause::EndOfStream => Error::failed(format!("{peer} closed the connection before it answered")),
            Cause::BadMessage => Error::failed(format!("{peer} sent an answer that cannot be read")),
            Cause::System => Error::io(format_args!("the connection to {peer} failed"), error),
        };
        warn!(?cause, os_code = error.raw_os_error(), "no answer came from {peer}");
        failure.because(cause).or_dispatched(Dispatched::Unknown)
    }

    /// Bounds some work on the connection by the timeout.
    pub async fn within_timeout<T>(self, work: impl Future<Output = io::Result<T>>) -> Result<T> {
        let outcome = tokio::time::timeout(self.timeout, work).await;
        outcome.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())).map_err(|error| self.failure(&error))
    }

    /// Waits until a keeper on Linux is sure to stay for a request, so that none is sent to a keeper on its way out.
    /// Returns `false` if the stream ends instead.
    ///
    /// The zero that this sends means nothing between frames. It makes a sandbox's keeper of release 0.1.0, which never
    /// greets, hang up at once.
    #[cfg(target_os = "linux")]
    pub async fn await_greeting(self, stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> Result<bool> {
        use tokio::io::AsyncReadExt;
        self.within_timeout(async { Ok(stream.write_all(&[0]).await.is_ok() && stream.read_u8().await.is_ok()) }).await
    }

    fn encode(self, envelope: &Envelope<impl Serialize>, payload: &[u8]) -> Result<Vec<u8>> {
        debug!(request = envelope.request.name(), "asking {}", self.peer);
        frame::encode(0, envelope, payload)
    }

    fn decode(self, frame: Frame) -> Exchanged {
        let ReplyEnvelope { outcome, log } =
            frame.message().map_err(|_| self.failure(&io::ErrorKind::InvalidData.into()))?;
        deskglove_log::store_from_keeper(log);
        Ok(outcome.map(|reply| Answer { reply, payload: frame.payload }))
    }

    /// Sends the request once, and waits for its reply.
    pub async fn exchange(
        self,
        stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
        envelope: &Envelope<impl Serialize>,
        payload: &[u8],
    ) -> Exchanged {
        let request = self.encode(envelope, payload)?;
        let talk = async {
            stream.write_all(&request).await?;
            framing::read(stream).await
        };
        self.decode(self.within_timeout(talk).await?)
    }

    /// Reads a reply that is one line of JSON and no frame. A pod's commands answer so, as do keepers of release 0.1.0.
    #[cfg(target_os = "linux")]
    pub async fn read_plain_reply(self, stream: impl AsyncRead + Unpin) -> Exchanged {
        use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
        const MAX_LINE_BYTES: u64 = 1 << 20;
        let read = async {
            let mut line = Vec::new();
            BufReader::new(stream.take(MAX_LINE_BYTES)).read_until(b'\n', &mut line).await?;
            // A newer keeper greets with a zero and then hangs up, which counts as an end of the stream.
            Ok(serde_json::from_slice::<Result<super::Reply>>(line.strip_prefix(&[0]).unwrap_or(&line))?)
        };
        Ok(self.within_timeout(read).await?.map(Answer::from))
    }

    /// Does what [`Self::exchange`] does, but without a runtime. The caller sets the timeout on the stream itself.
    pub fn exchange_blocking(self, mut stream: impl Read + Write, envelope: &Envelope<impl Serialize>) -> Exchanged {
        let reply = stream.write_all(&self.encode(envelope, &[])?).and_then(|()| framing::read_blocking(stream));
        self.decode(reply.map_err(|error| self.failure(&error))?)
    }
}
