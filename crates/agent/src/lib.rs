//! The server inside a desktop. It checks, acts and reads back in one request, written once above the
//! platform traits. It does not know which machine it is in.

mod act;
mod arrange;
mod checks;
mod dispatch;
mod effect;
mod frames;
mod inspect;
mod installation;
mod launch;
mod look;
mod observe;
mod pages;
mod read;
mod search;
mod secrets;
mod server;
mod system;
mod viewer;
mod wait;

use deskglove_model::health::Check;
use deskglove_model::protocol::system::DesktopStatus;
use deskglove_model::{Dispatched, Error, Point, Result};
pub use deskglove_platform::Options;
use deskglove_platform::{Budget, Desktop};
pub use deskglove_providers::chromium::bridge;
pub use dispatch::Server;
pub use installation::install;
use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

const WARM_UP_TIMEOUT: Duration = Duration::from_secs(8);

/// The part that needs a display.
struct Agent {
    desktop: Desktop,
    /// Held from an action's last check to its read-back, so that no two actions interleave.
    input: Mutex<InputState>,
    /// The actions that wait for it, first come first.
    input_queue: Mutex<VecDeque<ThreadId>>,
    queue_moved: Condvar,
    frames: frames::Frames,
    concealed: secrets::Concealed,
    sessions: inspect::Sessions,
}

#[derive(Default)]
struct InputState {
    last_click: Option<(Point, Instant)>,
    /// Those that a person holds down. Their server may end before it has let go.
    steered_buttons: Vec<deskglove_model::protocol::act::Button>,
    /// Where a person last moved the pointer.
    steered_to: Option<Point>,
}

/// One request under way.
struct Call<'a> {
    budget: Budget,
    report_progress: &'a dyn Fn(String),
    payload: &'a [u8],
    /// Those of this connection.
    uploads: &'a system::Uploads,
    secrets: &'a secrets::Secrets,
}

/// A reply, and the PNG that goes with it, if any.
type WithImage<T> = (T, Vec<u8>);

impl Agent {
    fn new(options: Options) -> Result<Self> {
        let desktop = deskglove_platform::open(options)?;
        Ok(Self {
            desktop,
            input: Mutex::default(),
            input_queue: Mutex::default(),
            queue_moved: Condvar::new(),
            frames: frames::Frames::new(),
            concealed: Default::default(),
            sessions: Default::default(),
        })
    }

    /// Waits for a new desktop's window manager and starts its accessibility bus, so that the first app finds both.
    fn warm_up(&self) -> Result<()> {
        let budget = Budget::new(WARM_UP_TIMEOUT);
        self.desktop.controls.diagnose(&budget);
        self.poll(WARM_UP_TIMEOUT, &budget, || self.desktop.windows.is_managed(), |managed| *managed).map(drop)
    }

    fn status(&self) -> Result<DesktopStatus> {
        let Desktop { windows, screen, .. } = &self.desktop;
        Ok(DesktopStatus::Ready {
            session: windows.session()?,
            screen: screen.bounds()?,
            displays: screen.displays()?,
            unix_ms: jiff::Timestamp::now().as_millisecond(),
        })
    }

    fn diagnose(&self, budget: &Budget) -> Vec<Check> {
        let session = self
            .check_session()
            .map_or_else(|error| Check::from_error("session", error), |()| Check::ok("session", "unlocked"));
        let Desktop { windows, screen, input, controls, .. } = &self.desktop;
        [vec![session], windows.diagnose(), input.diagnose(), screen.diagnose(), controls.diagnose(budget)].concat()
    }
}

fn not_dispatched(error: Error) -> Error {
    error.or_dispatched(Dispatched::No)
}
