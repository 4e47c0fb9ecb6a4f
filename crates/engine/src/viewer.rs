//! A desktop's screen and input for a person: through its agent, or a VM's console where the agent cannot serve.

use crate::Desktop;
use crate::console::needs_a_real_keyboard;
use deskglove_machines::link::Progress;
use deskglove_model::image::{ScreenUpdate, Tiles};
use deskglove_model::protocol::act::Button;
use deskglove_model::protocol::viewer::{Gesture, Steer, WatchScreen};
use deskglove_model::{Code, Error, Result};
use std::time::Duration;

/// After this, a VM is asked again whether its agent still has the screen.
const WATCH_MS: u64 = 1000;
const CONSOLE_POLL: Duration = Duration::from_millis(250);
const CALL_TIMEOUT: Duration = Duration::from_secs(120);

pub struct ScreenChange {
    /// The tiles that changed, and their PNGs.
    pub update: Option<(ScreenUpdate, Vec<u8>)>,
    /// Why the console stands in for the agent, if it does.
    pub console: Option<String>,
}

/// One person's mouse and keyboard on a desktop.
#[derive(Default)]
pub struct Hand {
    pressed: Vec<Button>,
    /// A button must come up on the mouse that it went down on.
    uses_console: bool,
}

impl Desktop {
    /// Waits a little for the screen to differ from `seen`.
    pub async fn watch_screen(&self, seen: Option<&Tiles>) -> Result<ScreenChange> {
        if let Some(console) = self.console_if_needed().await {
            tokio::time::sleep(CONSOLE_POLL).await;
            let update = console.screen_update(seen.cloned()).await?;
            return Ok(ScreenChange { update, console: Some(console.because) });
        }
        let request = WatchScreen { seen: seen.cloned(), wait_ms: WATCH_MS };
        let (update, pngs) = self.call(request, &[], CALL_TIMEOUT, &Progress::default()).await?;
        Ok(ScreenChange { update: update.map(|update| (update, pngs)), console: None })
    }

    async fn steer(&self, gestures: Vec<Gesture>, uses_console: bool) -> Result<()> {
        match self.console("a person uses it").filter(|_| uses_console) {
            Some(console) => console.steer(gestures).await,
            None => self.call(Steer(gestures), &[], CALL_TIMEOUT, &Progress::default()).await.map(drop),
        }
    }
}

impl Hand {
    /// Sends the gestures, provided that a person holds the desktop.
    pub async fn steer(&mut self, desktop: &Desktop, gestures: Vec<Gesture>) -> Result<()> {
        if !desktop.ownership.is_held()? {
            self.let_go(desktop).await;
            return Err(Error::new(Code::NotAllowed, "input needs the desktop to be taken over"));
        }
        for part in gestures.split_inclusive(|gesture| matches!(gesture, Gesture::Button { down: false, .. })) {
            self.make(desktop, part.into()).await?;
        }
        Ok(())
    }

    async fn make(&mut self, desktop: &Desktop, gestures: Vec<Gesture>) -> Result<()> {
        let chords = gestures.iter().map(Gesture::chords).collect::<Result<Vec<_>>>()?.concat();
        if self.pressed.is_empty() {
            self.uses_console = chords.iter().any(needs_a_real_keyboard) || desktop.console_if_needed().await.is_some();
        }
        let buttons = gestures.iter().filter_map(|gesture| match gesture {
            Gesture::Button { button, down, .. } => Some((*button, *down)),
            _ => None,
        });
        // Until the gestures are confirmed, any of their buttons may be down.
        let buttons: Vec<_> = buttons.collect();
        self.pressed.extend(buttons.iter().map(|(button, _)| button));
        if let Err(error) = desktop.steer(gestures, self.uses_console).await {
            self.let_go(desktop).await;
            return Err(error);
        }
        for (button, down) in buttons {
            self.pressed.retain(|pressed| *pressed != button);
            self.pressed.extend(down.then_some(button));
        }
        Ok(())
    }

    pub async fn let_go(&mut self, desktop: &Desktop) {
        let release = |button| Gesture::Button { button, down: false, modifiers: Vec::new() };
        if !self.pressed.is_empty() {
            let _ = desktop.steer(self.pressed.drain(..).map(release).collect(), self.uses_console).await;
        }
    }
}
