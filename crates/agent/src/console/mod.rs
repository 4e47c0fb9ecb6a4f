//! The agent's rules over a bare screen and input, such as a VM's console.
//!
//! Acting, waiting and refusing a stale screenshot work as on any desktop. Only the windows and controls are missing.

mod absent;

use crate::frames::Frames;
use crate::secrets::Secrets;
use crate::system::Uploads;
use crate::wait::AfterAction;
use crate::{Agent, RequestContext, WithImage};
use absent::Absent;
use deskglove_model::image::{ScreenUpdate, Tiles};
use deskglove_model::protocol::act::{Act, Acted, Action, Effect, Method};
use deskglove_model::protocol::observe::{FrameId, Observe, Observed};
use deskglove_model::protocol::viewer::{Steer, WatchScreen};
use deskglove_model::protocol::wait::{Condition, Wait, Waited};
use deskglove_model::{Code, Dispatched, Error, Result};
use deskglove_platform::{Budget, Desktop, Input, Screen};
use std::sync::Arc;

/// The id of each screenshot of a console has this bit, and that of no other screenshot does.
const FRAME_MARK: FrameId = 1 << 63;
/// These screenshots take the memory of the server, which may look at many VMs.
const MAX_FRAMES: usize = 8;

pub struct ConsoleAgent(Agent);

impl ConsoleAgent {
    pub fn new(screen: Box<dyn Screen>, input: Box<dyn Input>) -> Self {
        let desktop = Desktop {
            screen,
            input,
            windows: Box::new(Absent),
            accessibility: Arc::new(Absent),
            native_windows: Arc::new(Absent),
            services: Box::new(Absent),
            processes: Box::new(Absent),
        };
        Self(Agent { frames: Frames::marked(FRAME_MARK, MAX_FRAMES), ..Agent::new(desktop) })
    }

    /// Whether that screenshot is of a console.
    pub fn took(frame: FrameId) -> bool {
        frame & FRAME_MARK != 0
    }

    /// Whether pixels and a clock are enough to tell when the condition holds.
    pub fn can_judge(condition: &Condition) -> bool {
        matches!(
            condition,
            Condition::Sleep { .. }
                | Condition::ScreenStill { window: None, .. }
                | Condition::ScreenChanged { window: None, .. }
        )
    }

    /// Makes the screenshots so far stale. Call it before input reaches the same screen by another way.
    pub fn outdate_screenshots(&self) {
        self.0.frames.outdated_by(|| ());
    }

    pub fn observe(&self, request: &Observe, budget: &Budget) -> Result<WithImage<Observed>> {
        self.0.observe(request, budget)
    }

    pub fn wait(&self, request: &Wait, budget: &Budget) -> Result<Waited> {
        self.0.wait(request, &AfterAction::default(), budget)
    }

    pub fn watch_screen(
        &self,
        seen: Option<Tiles>,
        wait_ms: u64,
        budget: &Budget,
    ) -> Result<WithImage<Option<ScreenUpdate>>> {
        self.0.watch_screen(&WatchScreen { seen, wait_ms }, budget)
    }

    pub fn steer(&self, request: &Steer, budget: &Budget) -> Result<()> {
        let (uploads, secrets) = (Uploads::default(), Secrets::default());
        self.0.steer(request, &RequestContext::new(budget.clone(), &drop, &[], &uploads, &secrets))
    }

    /// `ask_the_guest` judges an `expect` that needs more than pixels.
    pub fn act(
        &self,
        request: &Act,
        ask_the_guest: &dyn Fn(&Wait) -> Result<Waited>,
        budget: &Budget,
    ) -> Result<WithImage<Acted>> {
        let (uploads, secrets) = (Uploads::default(), Secrets::default());
        let needs_the_guest = request.expect.as_ref().is_some_and(|expect| !Self::can_judge(&expect.condition));
        let context = RequestContext {
            judge: needs_the_guest.then_some(ask_the_guest),
            ..RequestContext::new(budget.clone(), &drop, &[], &uploads, &secrets)
        };
        let error = match self.0.act(request, &context) {
            Ok(acted) => return Ok(acted),
            Err(error) => error,
        };
        let was_sent = error.details.dispatched == Some(Dispatched::Yes);
        if !was_sent || needs_the_guest || matches!(error.code, Code::PartialInput | Code::AssertionFailed) {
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
    let uses_keys = matches!(request.action, Action::Type { .. } | Action::Keys(_));
    Acted {
        window: None,
        point: request.target.point(),
        drop_point: if let Action::Drag { to, .. } = &request.action { to.point() } else { None },
        control: None,
        method: if uses_keys { Method::Keyboard } else { Method::Mouse },
        performed: None,
        effect: Effect { changed: false, opened: Vec::new(), closed: Vec::new(), foreground: None },
        verified: None,
        expected: None,
        reached_a_password: false,
        expect: None,
        after: None,
        warning: Some(warning),
    }
}
