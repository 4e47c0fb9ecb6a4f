//! The state that all requests to one desktop share. The other modules add their methods to [`Agent`].

use crate::frames::Frames;
use crate::secrets::Concealed;
use crate::sight::Sight;
use crate::sources::Sources;
use crate::system::Jobs;
use deskglove_model::Point;
use deskglove_model::Recognize;
use deskglove_model::protocol::act::Button;
use deskglove_model::protocol::observe::Ocr;
use deskglove_platform::Desktop;
use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::Instant;

/// Serves the requests that need a display. It knows its desktop only through the platform's traits.
///
/// A clone shares all state but its `sources`, of which each request may have its own.
#[derive(Clone)]
pub struct Agent {
    pub desktop: Arc<Desktop>,
    pub sources: Sources,
    /// An action holds this lock from its checks to its read-back, so that no two actions interleave.
    pub input: Arc<Mutex<InputState>>,
    /// The threads that wait for `input`, in the order in which they came.
    pub input_queue: Arc<Mutex<VecDeque<ThreadId>>>,
    pub queue_moved: Arc<Condvar>,
    pub frames: Arc<Frames>,
    pub concealed: Arc<Concealed>,
    pub jobs: Arc<Jobs>,
}

/// What the next action must know about earlier input.
#[derive(Default)]
pub struct InputState {
    pub last_click: Option<(Point, Instant)>,
    /// The buttons that a person in the viewer holds down. That person's server may end before they are released.
    pub steered_buttons: Vec<Button>,
    /// Where a person in the viewer last moved the pointer.
    pub steered_to: Option<Point>,
}

impl Agent {
    pub fn new(desktop: Desktop) -> Self {
        let desktop = Arc::new(desktop);
        Self {
            sources: Sources::new(&desktop),
            desktop,
            input: Arc::default(),
            input_queue: Arc::default(),
            queue_moved: Arc::default(),
            frames: Arc::new(Frames::new()),
            concealed: Arc::default(),
            jobs: Arc::default(),
        }
    }

    /// The agent for one request, whose host recognises text through `recognizer`.
    pub fn seeing_through(&self, recognizer: Option<Arc<dyn Recognize>>) -> Self {
        let mut agent = self.clone();
        agent.sources.sight = Arc::new(Sight::new(self.desktop.clone(), recognizer));
        agent
    }

    /// The same agent, but it reads pixels as `ocr` says, unless that says nothing.
    pub fn with_ocr(&self, ocr: Ocr) -> Self {
        let mut agent = self.clone();
        agent.sources.ocr = ocr.or(self.sources.ocr);
        agent
    }
}
