//! The agent's rules over a bare screen and input, such as a VM's console.
//!
//! Acting, waiting and refusing a stale screenshot work as on any desktop. The screen is the only window, and the text in
//! its pixels gives the only controls.

mod absent;
mod window;

use crate::frames::Frames;
use crate::secrets::Secrets;
use crate::system::Uploads;
use crate::wait::AfterAction;
use crate::{Agent, RequestContext, Server, WithImage};
use absent::Absent;
use deskglove_model::image::{ScreenUpdate, Tiles};
use deskglove_model::protocol::Request;
use deskglove_model::protocol::act::{Act, Acted, Action, Method, Target};
use deskglove_model::protocol::observe::{FrameId, Observe, Observed};
use deskglove_model::protocol::viewer::{Steer, WatchScreen};
use deskglove_model::protocol::wait::{Condition, Wait, Waited};
use deskglove_model::window::{CONSOLE, WindowRef};
use deskglove_model::{Code, Error, Recognize, Result};
use deskglove_platform::{Budget, Desktop, Input, Screen};
use std::sync::Arc;
use window::WholeScreen;

/// The id of each screenshot of a console has this bit, and that of no other screenshot does.
const FRAME_MARK: FrameId = 1 << 63;
/// These screenshots take the memory of the server, which may look at many VMs.
const MAX_FRAMES: usize = 8;

pub struct ConsoleAgent {
    agent: Agent,
    /// It serves the requests that only look, in the same way as on any desktop.
    server: Server,
    recognizer: Option<Arc<dyn Recognize>>,
}

impl ConsoleAgent {
    pub fn new(devices: impl Screen + Input + Clone + 'static, recognizer: Option<Arc<dyn Recognize>>) -> Self {
        let desktop = Desktop {
            screen: Box::new(devices.clone()),
            input: Box::new(devices.clone()),
            windows: Box::new(WholeScreen(Box::new(devices))),
            accessibility: Arc::new(Absent),
            native_windows: Arc::new(Absent),
            services: Box::new(Absent),
            processes: Box::new(Absent),
        };
        let agent = Agent { frames: Arc::new(Frames::marked(FRAME_MARK, MAX_FRAMES)), ..Agent::new(desktop) };
        Self { server: Server::of(agent.clone(), Box::new(Absent)), agent, recognizer }
    }

    fn for_a_request(&self) -> Agent {
        self.agent.seeing_through(self.recognizer.clone())
    }

    /// Serves a request that only looks at the console's window.
    pub fn look(&self, request: Request, budget: &Budget) -> Result<WithImage<Box<serde_json::value::RawValue>>> {
        let (uploads, secrets, recognizer) = (Uploads::default(), Secrets::default(), self.recognizer.clone());
        let context = RequestContext::new(budget.clone(), &drop, &[], &uploads, &secrets);
        self.server.handle(request, &RequestContext { recognizer, ..context })
    }

    /// Whether that screenshot is of a console.
    pub fn took(frame: FrameId) -> bool {
        frame & FRAME_MARK != 0
    }

    /// Whether pixels and a clock are enough to tell when the condition holds.
    pub fn can_judge(condition: &Condition) -> bool {
        use Condition::*;
        match condition.window() {
            Some(window) => window == WindowRef::Handle(CONSOLE),
            None => matches!(condition, Sleep { .. } | ScreenStill { .. } | ScreenChanged { .. } | Control { .. }),
        }
    }

    /// Makes the screenshots so far stale. Call it before input reaches the same screen by another way.
    pub fn outdate_screenshots(&self) {
        self.agent.frames.outdated_by(|| ());
    }

    pub fn observe(&self, request: &Observe, budget: &Budget) -> Result<WithImage<Observed>> {
        self.for_a_request().observe(request, budget)
    }

    pub fn wait(&self, request: &Wait, budget: &Budget) -> Result<Waited> {
        self.for_a_request().wait(request, &AfterAction { window: Some(CONSOLE), ..AfterAction::default() }, budget)
    }

    pub fn watch_screen(
        &self,
        seen: Option<Tiles>,
        wait_ms: u64,
        budget: &Budget,
    ) -> Result<WithImage<Option<ScreenUpdate>>> {
        self.agent.watch_screen(&WatchScreen { seen, wait_ms }, budget)
    }

    pub fn steer(&self, request: &Steer, budget: &Budget) -> Result<()> {
        let (uploads, secrets) = (Uploads::default(), Secrets::default());
        self.agent.steer(request, &RequestContext::new(budget.clone(), &drop, &[], &uploads, &secrets))
    }

    /// `ask_the_guest` judges an `expect` that needs more than pixels.
    pub fn act(
        &self,
        mut request: Act,
        ask_the_guest: &dyn Fn(&Wait) -> Result<Waited>,
        budget: &Budget,
    ) -> Result<WithImage<Acted>> {
        let (uploads, secrets) = (Uploads::default(), Secrets::default());
        // Typed text is read back from the window that it went to.
        if matches!((&request.target, &request.action), (Target::Raw(None), Action::Type { .. })) {
            request.target = Target::Window(WindowRef::Handle(CONSOLE));
        }
        let request = &request;
        let needs_the_guest = request.expect.as_ref().is_some_and(|expect| !Self::can_judge(&expect.condition));
        let context = RequestContext {
            judge: needs_the_guest.then_some(ask_the_guest),
            ..RequestContext::new(budget.clone(), &drop, &[], &uploads, &secrets)
        };
        let error = match self.for_a_request().with_ocr(request.ocr).act(request, &context) {
            Ok(acted) => return Ok(acted),
            Err(error) => error,
        };
        if !context.has_performed.get() || needs_the_guest || error.code == Code::AssertionFailed {
            return Err(with_cautious_count(error));
        }
        // The keys may have been `poweroff`, so a screen that is gone afterwards is no failure in itself.
        let warning = format!("the screen could not be read afterwards: {}", error.reason);
        match request.expect.as_ref().map(|expect| self.wait(expect, budget)) {
            None => Ok((unseen(request, warning), Vec::new())),
            Some(Ok(waited)) if waited.satisfied => {
                Ok((Acted { verified: Some(true), expect: Some(waited), ..unseen(request, warning) }, Vec::new()))
            }
            Some(_) => Err(error),
        }
    }
}

/// A console takes keys in batches, and of a batch that failed, some keys may have arrived.
fn with_cautious_count(mut error: Error) -> Error {
    if error.code == Code::PartialInput {
        error.reason = error.reason.replacen("stopped after", "stopped after at least", 1);
    } else if error.may_have_run() {
        error.details.applied = None;
        error.details.applied_chars.iter_mut().for_each(|count| *count = None);
    }
    error
}

/// The result of an action that was sent, and of whose effect nothing could be seen.
fn unseen(request: &Act, warning: String) -> Acted {
    let uses_keys = matches!(request.action, Action::Type { .. } | Action::Keys { .. });
    Acted {
        point: request.target.point(),
        drop_point: if let Action::Drag { to, .. } = &request.action { to.point() } else { None },
        method: if uses_keys { Method::Keyboard } else { Method::Mouse },
        warning: Some(warning),
        ..Acted::default()
    }
}
