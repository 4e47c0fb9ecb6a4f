//! Shows the screen to a person in the viewer, and passes on that person's input.

use crate::password_watch::KeyWatch;
use crate::{Agent, InputState, RequestContext, WithImage};
use deskglove_model::Result;
use deskglove_model::image::ScreenUpdate;
use deskglove_model::protocol::viewer::{Gesture, Steer, WatchScreen};
use deskglove_platform::{Budget, KeyUse};
use std::time::{Duration, Instant};

/// The screen is compared this often where the system does not report drawing.
const POLL: Duration = Duration::from_millis(100);
/// Two looks are at least this far apart, so that drawing which changes no pixel cannot keep a processor busy.
const LEAST_PAUSE: Duration = Duration::from_millis(15);

impl Agent {
    pub(crate) fn watch_screen(
        &self,
        request: &WatchScreen,
        budget: &Budget,
    ) -> Result<WithImage<Option<ScreenUpdate>>> {
        let (screen, patience) = (&self.desktop.screen, budget.within(Duration::from_millis(request.wait_ms)));
        loop {
            let (mark, began) = (screen.activity_mark(), Instant::now());
            if let Some((update, pngs)) = screen.capture(screen.bounds()?)?.update_since(request.seen.as_ref())? {
                return Ok((Some(update), pngs));
            }
            patience.sleep(began.elapsed().max(LEAST_PAUSE))?;
            screen.wait_for_activity(
                mark,
                &if screen.reports_drawing() { patience.clone() } else { patience.within(POLL) },
            )?;
            if patience.expired() {
                return Ok((None, Vec::new()));
            }
        }
    }

    pub(crate) fn steer(&self, Steer(gestures): &Steer, context: &RequestContext) -> Result<()> {
        let mut turn = self.await_input(&context.budget)?;
        self.frames.outdated_by(|| {
            let made = gestures.iter().try_for_each(|gesture| self.make(gesture, &mut turn, context));
            self.flush_after(made)
        })
    }

    fn make(&self, gesture: &Gesture, state: &mut InputState, context: &RequestContext) -> Result<()> {
        let (input, budget) = (&*self.desktop.input, &context.budget);
        let key_use = match gesture {
            Gesture::Move { to } => {
                state.steered_to = Some(*to);
                return input.move_pointer(*to);
            }
            Gesture::Button { button, down, modifiers } => {
                down.then(|| self.before_click(context.secrets, *button, state.steered_to, budget));
                self.hold_modifiers(modifiers, budget).and_then(|_held| input.set_button(*button, *down))?;
                context.secrets.end_entry();
                state.steered_buttons.retain(|other| other != button);
                state.steered_buttons.extend(down.then_some(*button));
                return Ok(());
            }
            Gesture::Wheel { x, y, modifiers } => {
                return self.hold_modifiers(modifiers, budget).and_then(|_held| input.turn_wheel(*x, *y));
            }
            Gesture::Keys { .. } => KeyUse::Keys,
            Gesture::Text { .. } => KeyUse::Text,
        };
        let (chords, mut keyboard) = (gesture.chords()?, input.keyboard(key_use, budget)?);
        let mut watch = KeyWatch::for_a_person(self, context.secrets);
        let sent = chords.iter().enumerate().try_for_each(|(position, chord)| {
            budget.check()?;
            watch.before(&chords[position..]);
            keyboard.press(chord, &chords[position + 1..], None).map(drop)
        });
        watch.end_run();
        sent
    }
}
