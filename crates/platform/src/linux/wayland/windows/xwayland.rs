//! The X server inside a compositor. It knows more of its windows than the compositor tells, and comes and goes.

use crate::linux::x11::{Display, X11Windows};
use crate::{Budget, Response, Windows};
use deskglove_model::{Result, Window, WindowList};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};
use tracing::debug;

/// Connecting may start the server. If that takes longer, its windows join a later list.
const CONNECT_PATIENCE: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
enum Link {
    #[default]
    Untried,
    Opening(Receiver<Arc<Display>>),
    Open(Arc<X11Windows>),
    Failed(Instant),
}

#[derive(Default)]
pub struct Xwayland(Mutex<Link>);

impl Xwayland {
    /// Returns the connection to Xwayland, and opens it if need be.
    pub fn connect(&self) -> Option<Arc<X11Windows>> {
        let (mut link, mut patience) = (self.0.lock(), Duration::ZERO);
        if matches!(*link, Link::Untried) || matches!(*link, Link::Failed(at) if at.elapsed() > RETRY_PAUSE) {
            let (opened, opening) = sync_channel(1);
            std::thread::spawn(move || Display::open(|| ()).map(|display| opened.send(display)));
            (*link, patience) = (Link::Opening(opening), CONNECT_PATIENCE);
        }
        if let Link::Opening(opening) = &*link {
            match opening.recv_timeout(patience) {
                Ok(display) => {
                    debug!("connected to Xwayland");
                    *link = Link::Open(Arc::new(X11Windows { display, screen_lock: None }));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    debug!("Xwayland cannot be reached, so no X11 windows are listed");
                    *link = Link::Failed(Instant::now());
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        if let Link::Open(x11) = &*link { Some(x11.clone()) } else { None }
    }

    pub fn is_connected(&self) -> bool {
        matches!(*self.0.lock(), Link::Open(_))
    }

    /// Lists Xwayland's windows, in the compositor's units.
    pub fn list(&self) -> WindowList {
        let listed = self.connect().map(|x11| x11.list()).transpose();
        if listed.is_err() {
            debug!("Xwayland has gone, and will be connected anew");
            *self.0.lock() = Link::Untried;
        }
        listed.ok().flatten().unwrap_or_default()
    }

    pub fn catch_up(&self, window: &Window, budget: &Budget) -> Result<Response> {
        self.connect().map_or(Ok(Response::Unknown), |x11| x11.catch_up(window, budget))
    }
}
