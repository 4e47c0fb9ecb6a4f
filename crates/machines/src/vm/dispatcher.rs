//! Takes the requests of any number of servers for one VM, one at a time.

use super::controller::Controller;
use super::multiplexer::Multiplexer;
use crate::State;
use crate::checkpoints::Change;
use crate::hypervisor::Hypervisor;
use crate::keeper::{Answer, Reply, Request};
use deskglove_model::{Error, Result};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tracing::debug;

/// How often a keeper should call [`Dispatcher::check_quiet_agent`].
pub const TICK: Duration = Duration::from_millis(100);
const TURN_TIMEOUT: Duration = Duration::from_secs(20 * 60);
/// Input waits only this long for its turn. So does a request for the state, which then gets the last known one.
const URGENT_TURN_TIMEOUT: Duration = Duration::from_secs(2);

/// `S` is the VM's settings. When a request brings different ones, the hypervisor is opened anew.
pub struct Dispatcher<S> {
    pub multiplexer: Arc<Multiplexer>,
    controller: Mutex<Option<(S, Controller)>>,
    last_state: Mutex<Option<State>>,
}

impl<S: PartialEq> Dispatcher<S> {
    pub fn new() -> Self {
        Self { multiplexer: Arc::default(), controller: Mutex::default(), last_state: Mutex::default() }
    }

    /// Waits for the request's turn, and carries it out unless its server `has_left` by then.
    pub fn dispatch(
        &self,
        settings: S,
        open: impl FnOnce(&S) -> Result<Box<dyn Hypervisor>>,
        (request, payload): (Request, Vec<u8>),
        has_left: impl FnOnce() -> bool,
    ) -> Result<Answer> {
        let known = self.last_state.lock().clone().filter(|_| matches!(request, Request::State));
        // Input that came late would land on another screen than the caller saw.
        let is_urgent = known.is_some() || matches!(request, Request::Input(_));
        let timeout = if is_urgent { URGENT_TURN_TIMEOUT } else { TURN_TIMEOUT };
        let Some(mut slot) = self.controller.try_lock_for(timeout) else {
            debug!(has_known_state = known.is_some(), "the request did not get its turn within {timeout:?}");
            return known
                .map(|state| Reply::State(state).into())
                .ok_or_else(|| Error::busy("the VM is busy with another operation"));
        };
        if has_left() {
            return Err(Error::failed("the order was withdrawn before its turn"));
        }
        if matches!(request, Request::Start | Request::Stop(_) | Request::Checkpoints(Change::Restore { .. })) {
            *self.last_state.lock() = None;
        }
        slot.take_if(|(earlier, _)| *earlier != settings);
        let (_, controller) = match &mut *slot {
            Some(filled) => filled,
            empty => {
                debug!("opening the hypervisor");
                let controller = Controller::new(open(&settings)?, self.multiplexer.clone());
                empty.insert((settings, controller))
            }
        };
        self.carry_out(controller, request, payload)
    }

    fn carry_out(&self, controller: &mut Controller, request: Request, payload: Vec<u8>) -> Result<Answer> {
        let done = |()| Reply::Done;
        let reply = match request {
            Request::State => {
                controller.state().map(|state| Reply::State(self.last_state.lock().insert(state).clone()))
            }
            Request::Start => controller.start().map(done),
            Request::Stop(how) => controller.stop(how).map(done),
            Request::OpenPort => controller.open_port().map(done),
            Request::Screenshot => return Ok(Answer { reply: Reply::Done, payload: controller.screenshot()? }),
            Request::Input(inputs) => controller.send_input(&inputs).map(done),
            Request::Checkpoints(change) => controller.checkpoints(&change).map(Reply::Tree),
            Request::CopyInto(folder) => controller.copy_into(&folder).map(done),
            Request::DeliverAgent(install) => controller.deliver_agent(&install, payload).map(done),
            Request::ReplaceAgent(_) | Request::ListVms | Request::Diagnose => Err(request.not_served()),
        };
        reply.map(Answer::from)
    }

    /// Asks the hypervisor about an agent that misses a ping, since the port may show nothing when the agent or the VM ends.
    pub fn check_quiet_agent(&self) {
        if self.multiplexer.ping_if_quiet()
            && let Some(Some((_, controller))) = self.controller.try_lock().as_deref_mut()
            && let Err(error) = controller.state()
        {
            debug!(code = ?error.code, cause = ?error.cause, "the hypervisor cannot say why the agent is quiet");
        }
    }
}
