//! Types any symbol under any layout.
//!
//! A symbol that the layout lacks is put on a spare key for a while. An app looks a key up when it handles
//! the event, not when the event is sent, so a spare key changes only after the app has caught up.
//!
//! An input method composes text from the keys and symbols of the ASCII characters. Switching it off would lose its mode.
//! So while one is active, every character goes on a spare key, those of ASCII as their Unicode symbols. Input methods
//! pass such keys on.

use super::keymap::{CORE_KEYBOARD, Keymap, Stroke};
use super::modifiers::{self, NUM_LOCK};
use super::{Display, OrFail, access_x};
use crate::keysyms::{is_character_beyond_ascii, keysym_of, unicode_keysym};
use crate::{Budget, FocusToken, Keyboard, Response};
use deskglove_model::keys::{Chord, Key, Modifier};
use deskglove_model::{Code, Error, Point, Result};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tracing::debug;
use x11rb::connection::Connection;
use x11rb::protocol::xkb::{ConnectionExt as _, GetStateReply};
use x11rb::protocol::xproto::{
    AtomEnum, ConnectionExt as _, KEY_PRESS_EVENT, KEY_RELEASE_EVENT, Keycode, ModMask, PropMode,
};
use x11rb::wrapper::ConnectionExt as _;

const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);
/// The time given to an app that cannot be asked whether it has caught up.
const BLIND_CATCH_UP: Duration = Duration::from_millis(100);
/// The longest wait for an app to draw a key that its input method has passed back.
const ECHO_TIMEOUT: Duration = Duration::from_millis(100);
const FIRST_KEYCODE: Keycode = 8;
const LOOKAHEAD: usize = 1000;

pub struct X11Keyboard<'a> {
    display: &'a Display,
    keymap: Keymap,
    state: GetStateReply,
    /// This is set while Caps Lock and the like are switched off for typing, and must come back on.
    suspended_locks: bool,
    avoids_input_method: bool,
    borrowed: Vec<(u32, Keycode)>,
    held: Vec<Keycode>,
    /// This tells the pointer that the modifiers which are down are ours.
    holds_modifiers: &'a AtomicBool,
}

/// Reads the layout once no modifier is held. It changes nothing, so the doctor can try it too.
pub fn read_keyboard(display: &Display, budget: &Budget) -> Result<(GetStateReply, Keymap)> {
    let state = modifiers::await_release(display, budget)?;
    let keymap = Keymap::read(display, state.group.into(), u16::from(state.locked_mods) & u16::from(NUM_LOCK))?;
    Ok((state, keymap))
}

impl<'a> X11Keyboard<'a> {
    pub fn open(
        display: &'a Display,
        avoids_input_method: bool,
        holds_modifiers: &'a AtomicBool,
        budget: &Budget,
    ) -> Result<Self> {
        // Each input device has its own layout, and the core keyboard takes that of the last one used.
        // Releasing a key that is up selects ours, and reaches no app.
        display.fake(KEY_RELEASE_EVENT, FIRST_KEYCODE, Point::default())?;
        return_borrowed_keys(display)?;

        let (state, mut keymap) = read_keyboard(display, budget)?;
        // Input methods count keys from the first, and some take the number 0 for no key at all.
        keymap.spare.retain(|keycode| !avoids_input_method || *keycode != FIRST_KEYCODE);
        let (borrowed, held) = (Vec::new(), Vec::new());
        let keyboard = Self {
            display,
            keymap,
            state,
            suspended_locks: false,
            avoids_input_method,
            borrowed,
            held,
            holds_modifiers,
        };
        access_x::suspend(display).map(|()| keyboard)
    }

    /// Caps Lock would change letters, and so would a modifier that sticky keys have locked. They are off while keys
    /// are sent.
    fn suspend_locks(&mut self, suspend: bool) -> Result<()> {
        let locks = ModMask::from(u16::from(self.state.locked_mods) & !u16::from(NUM_LOCK));
        let none = ModMask::from(0u16);
        if locks != none && suspend != self.suspended_locks {
            let locked = if suspend { none } else { locks };
            let connection = &self.display.connection;
            connection
                .xkb_latch_lock_state(CORE_KEYBOARD, locks, locked, false, self.state.group, none, false, 0)
                .x11()?;
            self.suspended_locks = suspend;
        }
        Ok(())
    }

    fn keysym(&self, chord: &Chord) -> u32 {
        match chord.key {
            Key::Char(c) if self.avoids_input_method && c.is_ascii() && chord.modifiers.is_empty() => unicode_keysym(c),
            key => keysym_of(key),
        }
    }

    fn layout_stroke(&self, keysym: u32) -> Option<Stroke> {
        // Some input methods go by the key and not by its symbol, so even a character of the layout needs a spare key.
        self.keymap.stroke(keysym).filter(|_| !(self.avoids_input_method && is_character_beyond_ascii(keysym)))
    }

    fn known_stroke(&self, keysym: u32) -> Option<Stroke> {
        let borrowed = self.borrowed.iter().find(|(symbol, _)| *symbol == keysym);
        self.layout_stroke(keysym).or(borrowed.map(|(_, keycode)| Stroke { keycode: *keycode, level_mask: 0 }))
    }

    fn stroke(&mut self, chord: &Chord, upcoming: &[Chord]) -> Result<Stroke> {
        let keysym = self.keysym(chord);
        if self.known_stroke(keysym).is_none() {
            let upcoming: Vec<_> = upcoming.iter().take(LOOKAHEAD).map(|chord| self.keysym(chord)).collect();
            self.borrow(std::iter::once(keysym).chain(upcoming))?;
        }
        self.known_stroke(keysym).ok_or_else(|| {
            Error::new(Code::Unsupported, "the keyboard layout lacks a character, and has no spare key to put it on")
        })
    }

    /// Puts as many of the missing symbols on spare keys as fit, since every change makes all apps reload the layout.
    fn borrow(&mut self, keysyms: impl Iterator<Item = u32>) -> Result<()> {
        let mut missing = Vec::new();
        for keysym in keysyms.filter(|keysym| self.layout_stroke(*keysym).is_none()) {
            if missing.len() < self.keymap.spare.len() && !missing.contains(&keysym) {
                missing.push(keysym);
            }
        }
        debug!(spare = self.keymap.spare.len(), "putting symbols that the layout lacks on spare keys");
        self.wait_until_borrowed_keys_are_read();
        // The borrowed keys are noted on the root window, so that the next agent can return them if this one is killed.
        let (display, note) = (self.display, self.display.atoms._DESKGLOVE_BORROWED_KEYS);
        let used = self.keymap.spare.iter().rev().take(missing.len());
        let keycodes: Vec<u32> = used.clone().skip(self.borrowed.len()).map(|keycode| u32::from(*keycode)).collect();
        display
            .connection
            .change_property32(PropMode::APPEND, display.root, note, AtomEnum::CARDINAL, &keycodes)
            .x11()?;
        let mut borrowed: Vec<_> = missing.into_iter().zip(used.copied()).collect();
        for (keysym, keycode) in &borrowed {
            // The symbol goes on both levels, or X would treat a letter as a case pair and type the lower one.
            display.connection.change_keyboard_mapping(1, *keycode, 2, &[*keysym, *keysym]).x11()?;
        }
        borrowed.extend(self.borrowed.iter().skip(borrowed.len()));
        self.borrowed = borrowed;
        // Chromium asks for the new layout without waiting for it. The first answer shows that it has
        // asked, the second that it has been told.
        self.ping_focus();
        self.ping_focus();
        Ok(())
    }

    /// Waits for the app with the keyboard, and returns whether it can be pinged at all.
    fn ping_focus(&self) -> bool {
        // The call's budget is not used, since this must also run after a cancellation.
        let budget = Budget::new(CATCH_UP_TIMEOUT);
        let focus = self.display.input_focus().map(|focus| self.display.ancestry(focus)).unwrap_or_default();
        focus.into_iter().any(|xid| self.display.ping(xid, &budget).is_ok_and(|answer| answer != Response::Unknown))
    }

    fn wait_until_borrowed_keys_are_read(&self) {
        // An app answers a ping while its input method still has the key, and looks the key up again when it returns.
        if !self.borrowed.is_empty() && (!self.ping_focus() || self.avoids_input_method) {
            debug!("no ping shows that the borrowed keys were read, so the focused app gets a fixed time");
            std::thread::sleep(BLIND_CATCH_UP);
        }
    }

    /// An app hands each key to its input method and answers pings meanwhile, and keys that pile up there may come back
    /// in another order. The only sign that a key is back is that the app draws it.
    fn await_echo(&self, mark: u64) -> Result<()> {
        self.ping_focus();
        self.display.wait_for_activity(mark, &Budget::new(ECHO_TIMEOUT))
    }

    fn modifier_keys(&self, modifiers: &[Modifier]) -> Result<Vec<Keycode>> {
        let keycode = |modifier: &Modifier| {
            let stroke = self.keymap.stroke(keysym_of(Key::Modifier(*modifier)));
            let missing = || Error::new(Code::Unsupported, format!("the keyboard layout has no {modifier:?} key"));
            stroke.map(|stroke| stroke.keycode).ok_or_else(missing)
        };
        modifiers.iter().map(keycode).collect()
    }

    fn send<'k>(&self, event: u8, keycodes: impl IntoIterator<Item = &'k Keycode>) -> Result<()> {
        keycodes.into_iter().try_for_each(|keycode| self.display.fake(event, *keycode, Point::default()))
    }

    fn restore(&mut self) -> Result<()> {
        self.send(KEY_RELEASE_EVENT, self.held.iter().rev())?;
        self.holds_modifiers.store(false, Ordering::Relaxed);
        self.suspend_locks(false)?;
        access_x::resume(self.display)?;
        self.wait_until_borrowed_keys_are_read();
        return_borrowed_keys(self.display)?;
        self.display.input_focus().map(drop)
    }
}

fn return_borrowed_keys(display: &Display) -> Result<()> {
    let note = display.atoms._DESKGLOVE_BORROWED_KEYS;
    for keycode in display.property(display.root, note)?.words() {
        display.connection.change_keyboard_mapping(1, keycode as Keycode, 1, &[0]).x11()?;
    }
    display.connection.delete_property(display.root, note).x11().map(drop)
}

impl X11Keyboard<'_> {
    fn push(&mut self, chord: &Chord, upcoming: &[Chord], expected: Option<FocusToken>, stays: bool) -> Result<bool> {
        let stroke = self.stroke(chord, upcoming)?;
        let mut keycodes = self.modifier_keys(&chord.modifiers)?;
        let for_level: Vec<_> =
            self.keymap.keys_holding(stroke.level_mask).filter(|key| !keycodes.contains(key)).collect();
        keycodes.extend(for_level.into_iter().chain([stroke.keycode]));
        self.suspend_locks(chord.key != Key::CapsLock)?;

        let mark = self.avoids_input_method.then(|| self.display.activity_mark());

        // While the server is grabbed, no other client can move the focus between the check and the key.
        let connection = &self.display.connection;
        connection.grab_server().x11()?;
        let sent = self.display.focus_token().and_then(|focus| {
            let unmoved = expected.is_none_or(|expected| expected == focus);
            if unmoved {
                self.send(KEY_PRESS_EVENT, &keycodes)?;
                match stays {
                    true => self.held.extend(&keycodes),
                    false => self.send(KEY_RELEASE_EVENT, keycodes.iter().rev())?,
                }
            }
            Ok(unmoved)
        });
        connection.ungrab_server().x11()?;
        connection.flush().x11()?;
        if let (Some(mark), Ok(true)) = (mark, &sent) {
            self.await_echo(mark)?;
        }
        if chord.key == Key::CapsLock {
            self.state = connection.xkb_get_state(CORE_KEYBOARD).x11()?.reply().x11()?;
        }
        sent
    }
}

impl Keyboard for X11Keyboard<'_> {
    fn press(&mut self, chord: &Chord, upcoming: &[Chord], expected: Option<FocusToken>) -> Result<bool> {
        self.push(chord, upcoming, expected, false)
    }

    fn press_down(&mut self, chord: &Chord, expected: Option<FocusToken>) -> Result<bool> {
        self.push(chord, &[], expected, true)
    }

    fn hold(&mut self, modifiers: &[Modifier]) -> Result<()> {
        let keycodes = self.modifier_keys(modifiers)?;
        self.suspend_locks(true)?;
        self.holds_modifiers.store(true, Ordering::Relaxed);
        self.held.extend(&keycodes);
        self.send(KEY_PRESS_EVENT, &keycodes)
    }
}

impl Drop for X11Keyboard<'_> {
    fn drop(&mut self) {
        // This fails only when the display is gone, and then there is nothing to restore.
        let _ = self.restore();
    }
}
