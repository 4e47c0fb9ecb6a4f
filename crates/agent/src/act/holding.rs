//! Holds keys down for a time. A key that is down repeats, so it is let go as soon as its window loses the keyboard.

use crate::password_watch::KeyWatch;
use crate::{Agent, RequestContext, not_dispatched};
use deskglove_model::error::ActionCheck::{AppResponding, WindowInForeground};
use deskglove_model::keys::Chord;
use deskglove_model::{Code, Dispatched, Error, Result, Window};
use deskglove_platform::KeyUse;
use std::time::{Duration, Instant};

/// The focus is looked at this often, which is more often than keys repeat.
const FOCUS_POLL: Duration = Duration::from_millis(10);

impl Agent {
    /// `pressed` rises as soon as the key is down.
    fn hold_key(
        &self,
        target: Option<&Window>,
        chord: &Chord,
        time: Duration,
        pressed: &mut usize,
        context: &RequestContext,
    ) -> Result<()> {
        let RequestContext { budget, checks, .. } = context;
        let confirm = || target.map(|target| checks.record(WindowInForeground, self.confirm_focus(target))).transpose();
        target.map(|target| checks.record(AppResponding, self.check_responding(target, budget))).transpose()?;
        let (mut keyboard, mut focus) = (self.desktop.input.keyboard(KeyUse::Keys, budget)?, confirm()?);
        if !keyboard.press_down(chord, focus).map_err(|error| error.or_dispatched(Dispatched::Unknown))? {
            return Err(
                checks.fail(WindowInForeground, Error::new(Code::ActivateFailed, "the keyboard focus has moved"))
            );
        }
        *pressed += 1;
        let since = Instant::now();
        while let Some(left) = time.checked_sub(since.elapsed()) {
            budget.sleep(left.min(FOCUS_POLL))?;
            if focus.is_some() && focus != Some(self.desktop.windows.focus_token()?) {
                let early = |error: Error| {
                    format!("the key was let go after {} ms: {}", since.elapsed().as_millis(), error.reason)
                };
                focus = confirm().map_err(|error| Error { reason: early(error.clone()), ..error })?;
            }
        }
        Ok(())
    }

    pub(super) fn hold_keys(
        &self,
        target: Option<&Window>,
        chords: &[Chord],
        time: Duration,
        watch: &mut KeyWatch,
        context: &RequestContext,
    ) -> Result<()> {
        let mut pressed = 0;
        let held = chords.iter().enumerate().try_for_each(|(position, chord)| {
            watch.before(&chords[position..]);
            self.hold_key(target, chord, time, &mut pressed, context)
        });
        watch.end_run();
        held.map_err(|error| match pressed {
            0 => not_dispatched(error),
            _ => Error { code: Code::PartialInput, next: None, ..error }.with_dispatched(Dispatched::Yes),
        })
        .map_err(|error| error.with_applied(pressed).with_total(chords.len()))
    }
}
