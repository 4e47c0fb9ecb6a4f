//! Types any symbol. The virtual keyboard has a layout and locks of its own, so the user's neither matter nor change.

use super::keymap::{Keymap, NUM_LOCK, Stroke, modifier_key};
use super::{shared_memory, timestamp};
use crate::linux::wayland::compositor::Compositor;
use crate::linux::wayland::windows::WaylandWindows;
use crate::{FocusToken, Keyboard, Windows};
use deskglove_model::error::IoContext;
use deskglove_model::keys::{Chord, Key, Modifier};
use deskglove_model::{Code, Error, Result};
use parking_lot::Mutex;
use std::io::Write;
use std::os::fd::AsFd;
use tracing::debug;
use wayland_client::protocol::wl_keyboard::KeymapFormat;
use wayland_protocols_misc::zwp_virtual_keyboard_v1::client::zwp_virtual_keyboard_v1::ZwpVirtualKeyboardV1;

const LOOKAHEAD: usize = 1000;

pub struct Device {
    proxy: ZwpVirtualKeyboardV1,
    keymap: Keymap,
    /// The modifier keys that are down.
    held: Vec<Modifier>,
}

impl Device {
    pub fn new(proxy: ZwpVirtualKeyboardV1) -> Result<Self> {
        let mut device = Self { proxy, keymap: Keymap::default(), held: Vec::new() };
        device.load(Keymap::default()).map(|()| device)
    }

    fn load(&mut self, keymap: Keymap) -> Result<()> {
        let (mut memory, text) = (shared_memory()?, keymap.text());
        memory.write_all(text.as_bytes()).doing("cannot write the keymap")?;
        self.proxy.keymap(KeymapFormat::XkbV1.into(), memory.as_fd(), text.len() as u32);
        self.keymap = keymap;
        Ok(())
    }

    /// Sends the state of the modifiers, which the compositor does not derive from the keys.
    fn tell_modifiers(&self, more: u32) {
        let bits = self.held.iter().fold(more, |bits, held| bits | modifier_key(*held).1);
        self.proxy.modifiers(bits & !NUM_LOCK, 0, bits & NUM_LOCK, 0);
    }

    fn hold(&mut self, modifiers: &[Modifier]) {
        for modifier in modifiers {
            if !self.held.contains(modifier) {
                self.proxy.key(timestamp(), modifier_key(*modifier).0, 1);
                self.held.push(*modifier);
                self.tell_modifiers(0);
            }
        }
    }

    fn release_all_but(&mut self, count: usize) {
        while self.held.len() > count
            && let Some(modifier) = self.held.pop()
        {
            self.proxy.key(timestamp(), modifier_key(modifier).0, 0);
            self.tell_modifiers(0);
        }
    }

    fn push(&self, Stroke(code, level): Stroke) {
        (level != 0).then(|| self.tell_modifiers(level));
        self.proxy.key(timestamp(), code, 1);
    }

    fn lift(&self, Stroke(code, level): Stroke) {
        self.proxy.key(timestamp(), code, 0);
        (level != 0).then(|| self.tell_modifiers(0));
    }
}

pub struct VirtualKeyboard<'a> {
    compositor: &'a Compositor,
    windows: &'a WaylandWindows,
    device: &'a Mutex<Device>,
    held_before: usize,
    /// The key that `press_down` has left down.
    down: Option<Stroke>,
}

impl<'a> VirtualKeyboard<'a> {
    pub fn new(compositor: &'a Compositor, windows: &'a WaylandWindows, device: &'a Mutex<Device>) -> Self {
        Self { compositor, windows, device, held_before: device.lock().held.len(), down: None }
    }

    /// Types a character by its code point: Ctrl+Shift+U starts the number, and a space ends it.
    fn press_by_number(&mut self, character: char, expected: Option<FocusToken>) -> Result<bool> {
        let start = Chord { modifiers: vec![Modifier::Ctrl, Modifier::Shift], key: Key::Char('u') };
        if !self.press(&start, &[], expected)? {
            return Ok(false);
        }
        let number = format!("{:x} ", u32::from(character));
        number.chars().try_for_each(|digit| self.press(&Key::Char(digit).into(), &[], None).map(drop)).map(|()| true)
    }

    fn push(&mut self, chord: &Chord, upcoming: &[Chord], expected: Option<FocusToken>, stays: bool) -> Result<bool> {
        let mut device = self.device.lock();
        if device.keymap.stroke(chord.key).is_none() {
            debug!("loading a layout with symbols that the virtual keyboard lacks");
            self.windows.let_x11_catch_up();
            device.load(Keymap::for_keys(
                std::iter::once(chord).chain(upcoming).take(LOOKAHEAD).map(|chord| chord.key),
            ))?;
            self.compositor.sync()?;
        }
        let stroke = device
            .keymap
            .stroke(chord.key)
            .ok_or_else(|| Error::new(Code::Unsupported, "no key gives that character"))?;
        if expected.is_some() && expected != Some(self.windows.focus_token()?) {
            return Ok(false);
        }
        let held = device.held.len();
        device.hold(&chord.modifiers);
        match chord.key {
            Key::Modifier(modifier) => device.hold(&[modifier]),
            _ => {
                device.push(stroke);
                self.down = Some(stroke);
            }
        }
        if !stays {
            self.down.take().into_iter().for_each(|stroke| device.lift(stroke));
            device.release_all_but(held);
        }
        self.compositor.sync().map(|()| true)
    }
}

impl Keyboard for VirtualKeyboard<'_> {
    fn press(&mut self, chord: &Chord, upcoming: &[Chord], expected: Option<FocusToken>) -> Result<bool> {
        if let Key::Char(wide @ '\u{10000}'..) = chord.key
            && self.windows.foreground_cuts_characters()?
        {
            return self.press_by_number(wide, expected);
        }
        self.push(chord, upcoming, expected, false)
    }

    fn press_down(&mut self, chord: &Chord, expected: Option<FocusToken>) -> Result<bool> {
        self.push(chord, &[], expected, true)
    }

    fn hold(&mut self, modifiers: &[Modifier]) -> Result<()> {
        self.device.lock().hold(modifiers);
        self.compositor.sync()
    }
}

impl Drop for VirtualKeyboard<'_> {
    fn drop(&mut self) {
        self.down.take().into_iter().for_each(|stroke| self.device.lock().lift(stroke));
        self.device.lock().release_all_but(self.held_before);
        // This fails only when the compositor is gone, and then no key is down.
        let _ = self.compositor.sync();
    }
}
