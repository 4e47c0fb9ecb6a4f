//! The TCP stream to a VNC server. It bounds the time and the bytes of each exchange, whatever the server sends.

use super::address::Address;
use deskglove_model::error::Cause;
use deskglove_model::{Error, Result};
use std::io::ErrorKind;
use std::ops::Range;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

/// The longest wait for a connection, for a write, and for the server's next byte.
const PATIENCE: Duration = Duration::from_secs(5);
/// An exchange gets one second more than [`PATIENCE`] for this many bytes. So a slow link works, and a trickle does not.
const MIN_BYTES_PER_SECOND: u64 = 16 << 10;
const LONGEST_EXCHANGE: Duration = Duration::from_secs(60);
/// This is three of the largest screens without compression.
const MAX_EXCHANGE_BYTES: u64 = 192 << 20;
const BUFFER_BYTES: usize = 64 << 10;

const CHECK_THE_SERVER: &str = "ask the user to check that the VNC server runs, and that the config has its address";
const CONNECT_AGAIN: &str =
    "repeat the call, which connects again; if that fails too, ask the user to check the VNC server";

/// The error for a server that breaks the protocol or a limit. `what` completes "the VNC server sent".
pub fn bad_message(what: impl std::fmt::Display) -> Error {
    Error::failed(format!("the VNC server sent {what}")).because(Cause::BadMessage).next(CONNECT_AGAIN)
}

fn timed_out(reason: String) -> Error {
    Error::failed(reason).because(Cause::Timeout).next(CONNECT_AGAIN)
}

fn broken(error: std::io::Error) -> Error {
    Error::io("the connection to the VNC server broke", &error).next(CONNECT_AGAIN)
}

pub struct Wire {
    stream: TcpStream,
    buffer: Box<[u8]>,
    unread: Range<usize>,
    began: Instant,
    /// The bytes that have come since the exchange began.
    received: u64,
}

impl Wire {
    pub async fn connect(address: &Address) -> Result<Self> {
        let stream = match timeout(PATIENCE, TcpStream::connect((address.host.as_str(), address.port))).await {
            Ok(Ok(stream)) => Ok(stream),
            Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => {
                Err(Error::failed(format!("{address} refused the connection, so no VNC server listens there"))
                    .because(Cause::System))
            }
            Ok(Err(error)) => Err(Error::io(format_args!("cannot connect to {address}"), &error)),
            Err(_) => Err(timed_out(format!("{address} could not be reached within {PATIENCE:?}"))),
        };
        let stream = stream.map_err(|error| error.next(CHECK_THE_SERVER))?;
        // The pauses between input events must reach the server as they were made.
        stream.set_nodelay(true).map_err(broken)?;
        Ok(Self { stream, buffer: vec![0; BUFFER_BYTES].into(), unread: 0..0, began: Instant::now(), received: 0 })
    }

    /// Starts the limits of time and bytes anew.
    pub fn begin_exchange(&mut self) {
        (self.began, self.received) = (Instant::now(), 0);
    }

    /// Returns whether there is something to read, or something comes within `wait`.
    pub async fn has_data(&mut self, wait: Duration) -> Result<bool> {
        if !self.unread.is_empty() {
            return Ok(true);
        }
        let Ok(read) = timeout(wait, self.stream.read(&mut self.buffer)).await else { return Ok(false) };
        self.unread = 0..read.map_err(broken)?;
        self.received += self.unread.len() as u64;
        if self.unread.is_empty() {
            let closed = Error::failed("the VNC server closed the connection");
            return Err(closed.because(Cause::EndOfStream).next(CONNECT_AGAIN));
        }
        if self.received > MAX_EXCHANGE_BYTES {
            return Err(bad_message(format_args!("more than {} MiB for one request", MAX_EXCHANGE_BYTES >> 20)));
        }
        Ok(true)
    }

    async fn fill(&mut self) -> Result<()> {
        let allowed = LONGEST_EXCHANGE.min(PATIENCE + Duration::from_secs(self.received / MIN_BYTES_PER_SECOND));
        let left = allowed.saturating_sub(self.began.elapsed());
        if !left.is_zero() && self.has_data(left.min(PATIENCE)).await? {
            return Ok(());
        }
        Err(timed_out(match self.received == 0 || left > PATIENCE {
            true => format!("the VNC server was silent for {PATIENCE:?}"),
            false => format!("the VNC server did not finish its answer within {allowed:?}"),
        }))
    }

    /// Reads at least one byte, and at most `most`.
    pub async fn read_some(&mut self, most: usize) -> Result<&[u8]> {
        if self.unread.is_empty() {
            self.fill().await?;
        }
        let start = self.unread.start;
        self.unread.start += most.min(self.unread.len());
        Ok(&self.buffer[start..self.unread.start])
    }

    pub async fn read_exact(&mut self, mut into: &mut [u8]) -> Result<()> {
        while !into.is_empty() {
            let piece = self.read_some(into.len()).await?;
            let (filled, rest) = into.split_at_mut(piece.len());
            filled.copy_from_slice(piece);
            into = rest;
        }
        Ok(())
    }

    pub async fn read_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).await?;
        Ok(bytes)
    }

    pub async fn read_u16(&mut self) -> Result<u16> {
        self.read_array().await.map(u16::from_be_bytes)
    }

    pub async fn read_u32(&mut self) -> Result<u32> {
        self.read_array().await.map(u32::from_be_bytes)
    }

    /// Reads the length that precedes some data. `what` names the data in the error.
    pub async fn read_length(&mut self, what: &str, limit: usize) -> Result<usize> {
        match self.read_u32().await? as usize {
            length if length > limit => {
                Err(bad_message(format_args!("{what} of {length} bytes; the limit is {limit}")))
            }
            length => Ok(length),
        }
    }

    pub async fn skip(&mut self, mut count: usize) -> Result<()> {
        while count > 0 {
            count -= self.read_some(count).await?.len();
        }
        Ok(())
    }

    /// Success only means that this host has queued the bytes.
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match timeout(PATIENCE, self.stream.write_all(bytes)).await {
            Ok(written) => written.map_err(broken),
            Err(_) => Err(timed_out(format!("the VNC server read nothing for {PATIENCE:?}"))),
        }
    }
}
