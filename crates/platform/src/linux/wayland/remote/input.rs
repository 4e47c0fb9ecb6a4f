//! Input through a remote-desktop session. The compositor finds each symbol's key in the user's layout.

use super::Remote;
use super::layout_symbols::LayoutSymbols;
use super::session::Event;
use crate::keysyms::keysym_of;
use crate::linux::wayland::pointer::{DOUBLE_CLICK_TIME, button_code};
use crate::linux::wayland::windows::WaylandWindows;
use crate::{Budget, FocusToken, Input, KeyUse, Keyboard, Windows};
use deskglove_model::health::Check;
use deskglove_model::keys::{Chord, Key, Modifier};
use deskglove_model::protocol::act::Button;
use deskglove_model::{Advice, Code, Dispatched, Error, Point, Result};
use std::time::Duration;
use tracing::warn;

pub struct RemoteInput {
    pub remote: Remote,
    pub windows: WaylandWindows,
}

impl Input for RemoteInput {
    fn move_pointer(&self, to: Point) -> Result<()> {
        self.remote.move_to(to)
    }

    fn set_button(&self, button: Button, down: bool) -> Result<()> {
        self.remote.send(Event::Button { code: button_code(button) as i32, down })
    }

    fn turn_wheel(&self, x: i32, y: i32) -> Result<()> {
        let mut turns = [(false, y.signum()), (true, x.signum())].into_iter().filter(|(_, steps)| *steps != 0);
        turns.try_for_each(|(is_horizontal, steps)| self.remote.send(Event::Wheel { is_horizontal, steps }))
    }

    fn keyboard(&self, _: KeyUse, _: &Budget) -> Result<Box<dyn Keyboard + '_>> {
        self.remote.session()?;
        let symbols = LayoutSymbols::of(&self.remote.compositor);
        if symbols.is_none() {
            warn!("the keyboard layout cannot be read, so a symbol that it lacks will be lost without an error");
        }
        Ok(Box::new(RemoteKeyboard { input: self, symbols, is_checked: false, down: Vec::new() }))
    }

    fn double_click_time(&self) -> Duration {
        DOUBLE_CLICK_TIME
    }

    fn diagnose(&self) -> Vec<Check> {
        vec![self.remote.diagnose_session("input")]
    }
}

struct RemoteKeyboard<'a> {
    input: &'a RemoteInput,
    /// This is `None` if the layout cannot be read.
    symbols: Option<LayoutSymbols>,
    is_checked: bool,
    down: Vec<u32>,
}

impl RemoteKeyboard<'_> {
    /// Refuses a symbol that the layout lacks, since the compositor would drop it and say nothing.
    fn keysym(&self, key: Key) -> Result<u32> {
        let found = self.symbols.as_ref().map_or(Some(keysym_of(key)), |symbols| symbols.find(key));
        found.ok_or_else(|| {
            Error::new(
                Code::Unsupported,
                "the keyboard layout lacks a character, and this compositor types only what it has",
            )
            .next(Advice::SetValueOrPaste)
            .or_dispatched(Dispatched::No)
        })
    }

    fn push(&mut self, keys: impl IntoIterator<Item = Key>) -> Result<()> {
        for key in keys {
            let keysym = self.keysym(key)?;
            self.input.remote.send(Event::Key { keysym, down: true })?;
            self.down.push(keysym);
        }
        Ok(())
    }

    fn release_all_but(&mut self, count: usize) -> Result<()> {
        let released =
            self.down.drain(count..).rev().map(|keysym| self.input.remote.send(Event::Key { keysym, down: false }));
        released.fold(Ok(()), Result::and)
    }
}

impl Keyboard for RemoteKeyboard<'_> {
    fn press(&mut self, chord: &Chord, upcoming: &[Chord], expected: Option<FocusToken>) -> Result<bool> {
        if !std::mem::replace(&mut self.is_checked, true) {
            std::iter::once(chord).chain(upcoming).try_for_each(|chord| self.keysym(chord.key).map(drop))?;
        }
        let held = self.down.len();
        let was_sent = self.press_down(chord, expected)?;
        self.release_all_but(held).map(|()| was_sent)
    }

    fn press_down(&mut self, chord: &Chord, expected: Option<FocusToken>) -> Result<bool> {
        self.keysym(chord.key)?;
        if expected.is_some() && expected != Some(self.input.windows.focus_token()?) {
            return Ok(false);
        }
        self.push(chord.modifiers.iter().copied().map(Key::Modifier).chain([chord.key])).map(|()| true)
    }

    fn hold(&mut self, modifiers: &[Modifier]) -> Result<()> {
        self.push(modifiers.iter().copied().map(Key::Modifier))
    }
}

impl Drop for RemoteKeyboard<'_> {
    fn drop(&mut self) {
        // This fails only when the session has ended, which releases every key.
        let _ = self.release_all_but(0);
    }
}
