//! When a VM's console stands in for its agent. The agent's own rules then run in this process, on the console's devices.

use crate::Desktop;
use crate::console_devices::ConsoleDevices;
use deskglove_agent::ConsoleAgent;
use deskglove_machines::link::Progress;
use deskglove_machines::{AgentSource, Power};
use deskglove_model::image::{ScreenUpdate, Tiles};
use deskglove_model::keys::{Chord, Key, Modifier, keys_for_text};
use deskglove_model::protocol::Request;
use deskglove_model::protocol::act::{Act, Acted, Action, Target};
use deskglove_model::protocol::observe::{FrameId, Observe, Observed};
use deskglove_model::protocol::system::DesktopStatus;
use deskglove_model::protocol::viewer::{Gesture, Steer};
use deskglove_model::protocol::wait::{Condition, Wait, Waited};
use deskglove_model::window::{CONSOLE, WindowRef};
use deskglove_model::{Advice, Code, Error, Result};
use deskglove_platform::Budget;
use serde::de::DeserializeOwned;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};

/// This is only a backstop, since every request has a shorter limit of its own.
const LONGEST_REQUEST: Duration = Duration::from_secs(25 * 3600);
/// How much longer than its own timeout the guest's agent may take to judge an `expect`.
const GUEST_PATIENCE: Duration = Duration::from_secs(60);

const NAMED: &str = "the call names the console's window";
const MAY_BE_DROPPED: &str = "a VNC server may drop characters that its keyboard layout lacks";

pub struct Console<'a> {
    desktop: &'a Desktop,
    /// Why the console stands in for the agent.
    pub because: String,
    pub agent_is_offline: bool,
    /// A lock screen has the keyboard, so what is typed is a password.
    is_locked: bool,
}

pub fn is_console_frame(frame: FrameId) -> bool {
    ConsoleAgent::took(frame)
}

/// A system takes Ctrl+Alt with Delete or a function key only from its own keyboard.
pub fn needs_a_real_keyboard(Chord { modifiers, key }: &Chord) -> bool {
    modifiers.contains(&Modifier::Ctrl)
        && modifiers.contains(&Modifier::Alt)
        && matches!(key, Key::Delete | Key::Function(_))
}

impl Desktop {
    /// Whether this desktop is only a console, and never has an agent.
    pub fn is_only_a_console(&self) -> bool {
        self.identity().capabilities.agent == AgentSource::None
    }

    /// Returns `None` if this desktop has no console.
    pub fn console(&self, because: &str) -> Option<Console<'_>> {
        self.machine.as_console()?;
        Some(Console { desktop: self, because: because.into(), agent_is_offline: false, is_locked: false })
    }

    /// Returns `None` where the agent can do the work, or there is no console either.
    pub async fn console_if_needed(&self) -> Option<Console<'_>> {
        self.machine.as_console()?;
        if self.is_only_a_console() {
            return self.console("this kind of desktop has no agent");
        }
        match self.status().await {
            Ok(DesktopStatus::Ready { session, .. }) => {
                let is_locked = session.locked && !session.switched_away;
                self.console(session.obstacle()?).map(|console| Console { is_locked, ..console })
            }
            Ok(DesktopStatus::NoDisplay(_)) => self.console("no one is signed in"),
            Err(error) if error.code == Code::VmNotRunning && error.details.state != Some(Power::Paused) => None,
            Err(error) => self.console(&error.reason).map(|console| Console { agent_is_offline: true, ..console }),
        }
    }

    /// Returns the console if the caller has named its window, whether or not the agent could serve.
    pub async fn console_named(&self, window: Option<WindowRef>) -> Option<Console<'_>> {
        window.filter(|window| *window == WindowRef::Handle(CONSOLE))?;
        self.console_if_needed().await.or_else(|| self.console(NAMED))
    }

    /// Returns the console if the request is one that only looks, and looks there.
    pub(crate) fn console_looked_at(&self, request: &Request) -> Option<Console<'_>> {
        let lists_it = matches!(request, Request::ListWindows(_)) && self.is_only_a_console();
        self.console(NAMED).filter(|_| lists_it || request.window_looked_at() == Some(WindowRef::Handle(CONSOLE)))
    }

    /// Call this before the guest's agent sends input, which the console cannot know of.
    pub fn outdate_console_shots(&self) {
        if let Some(agent) = self.console_agent.get() {
            agent.outdate_screenshots();
        }
    }
}

struct CancelOnDrop(Budget);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Console<'_> {
    /// Whether a console can tell when the condition holds.
    pub fn can_judge(condition: &Condition) -> bool {
        ConsoleAgent::can_judge(condition)
    }

    /// Runs `work` off the async threads. Dropping the future cancels it.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ConsoleAgent, &Budget) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let agent = self.desktop.console_agent.get_or_init(|| {
            let devices = ConsoleDevices::of(self.desktop.machine.clone());
            Arc::new(ConsoleAgent::new(devices, Some(self.desktop.sight.clone())))
        });
        let (agent, budget) = (agent.clone(), Budget::new(LONGEST_REQUEST));
        let _cancel = CancelOnDrop(budget.clone());
        crate::blocking(move |_| work(&agent, &budget)).await
    }

    pub(crate) async fn look<T: DeserializeOwned>(&self, request: Request) -> Result<(T, Vec<u8>)> {
        let (reply, png) = self.run(move |agent, budget| agent.look(request, budget)).await?;
        Ok((
            serde_json::from_str(reply.get())
                .map_err(|error| Error::failed(format!("cannot read a reply: {error}")))?,
            png,
        ))
    }

    pub async fn observe(&self, request: Observe) -> Result<(Observed, Vec<u8>)> {
        self.run(move |agent, budget| agent.observe(&request, budget)).await
    }

    pub async fn wait(&self, request: Wait) -> Result<Waited> {
        self.run(move |agent, budget| agent.wait(&request, budget)).await
    }

    /// Looks once, and returns how the screen differs from `seen`.
    pub(crate) async fn screen_update(&self, seen: Option<Tiles>) -> Result<Option<(ScreenUpdate, Vec<u8>)>> {
        let (update, pngs) = self.run(move |agent, budget| agent.watch_screen(seen, 0, budget)).await?;
        Ok(update.map(|update| (update, pngs)))
    }

    pub(crate) async fn steer(&self, mut gestures: Vec<Gesture>) -> Result<()> {
        if gestures.iter().any(|gesture| matches!(gesture, Gesture::Text { text } if !self.can_type(text))) {
            return Err(Error::new(Code::Unsupported, "the VM's own keyboard has only ASCII characters"));
        }
        // A VM's tablet has one wheel, and a touchpad's drift to the side is no reason to refuse.
        gestures.retain_mut(|gesture| match gesture {
            Gesture::Wheel { x, y, .. } if self.desktop.machine.as_vm().is_some() => {
                *x = 0;
                *y != 0
            }
            _ => true,
        });
        self.run(move |agent, budget| agent.steer(&Steer(gestures), budget)).await
    }

    fn can_type(&self, text: &str) -> bool {
        text.is_ascii() || self.desktop.machine.as_console().is_some_and(|console| console.takes_any_character())
    }

    /// Refuses what a console cannot do, and returns the keys that the action will press.
    fn keys_of(&self, request: &Act) -> Result<Vec<Chord>> {
        let lack = if self.agent_is_offline { Code::AgentRequired } else { Code::SessionUnusable };
        if request.expect.as_ref().is_some_and(|expect| !Self::can_judge(&expect.condition))
            && self.desktop.is_only_a_console()
        {
            return Err(Error::invalid("expect", "needs an agent; a console can tell only of its screen and its text"));
        }
        match &request.action {
            Action::Type { text, .. } | Action::SetValue { value: text, .. } if !self.can_type(text) => {
                let reason = format!("the console takes only ASCII text; it is used because {}", self.because);
                Err(Error::new(lack, reason).next(Advice::TypeAsciiOnly))
            }
            // The keys that select all of a field mean something else at a prompt.
            Action::Type { clear: true, .. } if !matches!(request.target, Target::Control(_)) => {
                let reason =
                    format!("the console can clear only a field that is named; it is used because {}", self.because);
                let code = if self.desktop.is_only_a_console() { Code::Unsupported } else { lack };
                Err(Error::new(code, reason).next("name the field's label, or erase its text with keys first"))
            }
            Action::Type { text, .. } | Action::SetValue { value: text, .. } => {
                keys_for_text(text).map_err(|problem| Error::invalid("text", problem))
            }
            Action::Keys { chords, .. } => Ok(chords.clone()),
            Action::Fill(form) if form.fields.iter().any(|(_, value)| !self.can_type(value)) => {
                let reason = format!("the console takes only ASCII text; it is used because {}", self.because);
                Err(Error::new(lack, reason).next(Advice::TypeAsciiOnly))
            }
            Action::Drag { to, .. } if to.point().is_none() && to.window() != Some(WindowRef::Handle(CONSOLE)) => {
                Err(Error::invalid("to", "must be a pixel or a text of the console while that is in use"))
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The target must be raw, a pixel of a console's screenshot, or in the console's window.
    pub async fn act(&self, request: Act) -> Result<(Acted, Vec<u8>)> {
        let keys = self.keys_of(&request)?;
        let is_ascii = keys.iter().filter_map(Chord::character).all(|character| character.is_ascii());
        let typed: String = keys.iter().map(|chord| chord.character().unwrap_or('\n')).collect();
        let values = match &request.action {
            Action::Fill(form) => form.fields.iter().map(|(_, value)| value.clone()).collect(),
            _ => Vec::new(),
        };
        let is_password = self.is_locked && !(keys.is_empty() && values.is_empty());
        if is_password {
            values.iter().chain([&typed]).for_each(|text| self.desktop.secrets.add(text));
        }
        self.desktop.ownership.note_console_input();
        let (asker, mut questions) = mpsc::channel::<(Wait, oneshot::Sender<Result<Waited>>)>(1);
        let acting = self.run(move |agent, budget| {
            let ask_the_guest = |expect: &Wait| {
                let (answer, answered) = oneshot::channel();
                let _ = asker.blocking_send((expect.clone(), answer));
                answered.blocking_recv().unwrap_or_else(|_| Err(Error::failed("the call was cancelled")))
            };
            agent.act(request, &ask_the_guest, budget)
        });
        // The link to the guest's agent is async, so the action's thread hands its question over to this task.
        let answering = async {
            if let Some((expect, answer)) = questions.recv().await {
                let timeout = Duration::from_millis(expect.timeout_ms) + GUEST_PATIENCE;
                let waited = self.desktop.call(expect, &[], timeout, &Progress::default()).await;
                let _ = answer.send(waited.map(|(waited, _)| waited));
            }
        };
        let (mut acted, png) = tokio::join!(acting, answering).0?;
        // The console's agent keeps no secrets of its own.
        if acted.reached_a_password {
            self.desktop.secrets.add(&typed);
        }
        acted.reached_a_password |= is_password;
        // A value that was not seen in its field may be a password.
        let unseen = values.iter().zip(&acted.filled).filter(|(_, field)| !field.is_shown && acted.reached_a_password);
        unseen.for_each(|(value, _)| self.desktop.secrets.add(value));
        if !is_ascii && acted.control.as_ref().is_none_or(|seen| seen.value.is_none()) {
            acted.warning =
                Some(acted.warning.map_or(MAY_BE_DROPPED.into(), |other| format!("{other}; {MAY_BE_DROPPED}")));
        }
        Ok((acted, png))
    }
}
