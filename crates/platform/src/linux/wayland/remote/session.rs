//! What a remote-desktop session offers, whether it is Mutter's or a portal's.

use deskglove_model::{Advice, Code, Error, Rect, Result};
use futures_util::future::BoxFuture;
use std::os::fd::OwnedFd;
use std::time::Duration;

pub const CALL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy)]
pub enum Event {
    /// Moves the pointer within the stream that has this index. `x` and `y` are fractions of its width and height.
    Move {
        stream: usize,
        x: f64,
        y: f64,
    },
    Button {
        code: i32,
        down: bool,
    },
    Wheel {
        is_horizontal: bool,
        steps: i32,
    },
    Key {
        keysym: u32,
        down: bool,
    },
}

pub struct Stream {
    pub node: u32,
    /// The part of the screen that the stream shows, in the compositor's units.
    pub logical: Rect,
}

pub trait Session: Send + Sync {
    fn streams(&self) -> &[Stream];
    /// Opens a connection to PipeWire, or returns `None` if the user's own socket serves.
    fn open_pipewire(&self) -> BoxFuture<'_, Result<Option<OwnedFd>>>;
    fn send(&self, event: Event) -> BoxFuture<'_, Result<()>>;
    fn starts_again_unasked(&self) -> bool;
    /// Resolves when the compositor or the user ends the session.
    fn ended(&self) -> BoxFuture<'_, ()>;
    fn close(&self) -> BoxFuture<'_, ()>;
}

pub fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(Code::SessionUnusable, format!("the remote-desktop session failed: {error}")).next(Advice::Diagnose)
}
