//! Sends a request to the agent, or to a VM's console where the agent cannot serve it.

use crate::prelude::*;
use deskglove_engine::console::{Console, is_console_frame, needs_a_real_keyboard};
use deskglove_model::protocol::act::{Act, Acted, Action, Target};
use deskglove_model::protocol::observe::{Observe, Observed, Scope};
use deskglove_model::protocol::wait::{Condition, Wait, Waited};
use std::sync::atomic::Ordering;

const OBSERVED_THERE: &str = "the observation is one of the console";

/// A reply, its PNG, and the console if that gave them.
type Answer<'a, T> = (T, Vec<u8>, Option<Console<'a>>);

/// How a call went through a VM's console.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConsoleUse {
    /// Present if a [VM's console](vms.md#the-console) was used, and says why.
    pub console: String,
    /// This is `offline` if the console was used because the agent does not answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<OwnText>,
}

impl ConsoleUse {
    pub(crate) fn of(console: &Console) -> Self {
        Self { console: console.because.clone(), agent: console.agent_is_offline.then(|| "offline".into()) }
    }
}

impl<'a> Context<'a> {
    pub(crate) async fn observe(&self, request: Observe) -> Result<Answer<'a, Observed>> {
        let named = self.desktop.console_named(request.scope.as_ref().map(Scope::window)).await;
        let is_for_the_console = named.is_some() || request.scope.is_none();
        match if named.is_some() { named } else { self.desktop.console_if_needed().await } {
            Some(console) if is_for_the_console => {
                let (observed, png) = console.observe(request).await?;
                Ok((observed, png, Some(console)))
            }
            console => {
                let (mut observed, png) = self.ask(request, 0).await?;
                if let Some(console) = console {
                    observed.stale_risk = Some(format!("the window is not what the screen shows: {}", console.because));
                    observed.next = Some("call vm_observe without a handle".into());
                }
                Ok((observed, png, None))
            }
        }
    }

    pub(crate) async fn act(&self, request: Act, waits_ms: u64) -> Result<Answer<'a, Acted>> {
        let console = match (&request.target, &request.action) {
            (Target::Pixel { frame, .. }, _) if is_console_frame(*frame) => self.desktop.console(OBSERVED_THERE),
            (Target::Raw(_), Action::Keys { chords, .. }) if chords.iter().any(needs_a_real_keyboard) => {
                self.desktop.console("only the VM's own keyboard can send these keys")
            }
            (Target::Raw(_), _) => self.desktop.console_if_needed().await,
            (target, _) => self.desktop.console_named(target.window()).await,
        };
        self.turn.note_action(self.desktop);
        let (acted, png) = match &console {
            Some(console) => {
                let answer = console.act(request).await;
                self.foreign_changes.store(self.turn.foreign_changes(self.desktop), Ordering::Relaxed);
                answer?
            }
            None => {
                self.desktop.outdate_console_shots();
                self.ask(request, waits_ms).await?
            }
        };
        Ok((acted, png, console))
    }

    pub(crate) async fn wait(&self, request: Wait, waits_ms: u64) -> Result<Waited> {
        let console = match request.condition {
            Condition::ScreenChanged { since: Some(frame), .. } => {
                self.desktop.console(OBSERVED_THERE).filter(|_| is_console_frame(frame))
            }
            _ if Console::can_judge(&request.condition) && request.condition.window().is_none() => {
                self.desktop.console_if_needed().await
            }
            _ => None,
        };
        match console {
            Some(console) => console.wait(request).await,
            None => Ok(self.ask(request, waits_ms).await?.0),
        }
    }
}
