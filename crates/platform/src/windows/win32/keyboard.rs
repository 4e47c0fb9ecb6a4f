//! Text goes as Unicode key events, which no layout, lock key or input method changes. Other keys go by their codes.

use super::manager::{drain_input, focus_token};
use super::{Hwnd, Station, input};
use crate::{Budget, FocusToken, KeyUse, Keyboard};
use deskglove_model::control::toolkits::{self, Clues};
use deskglove_model::keys::{Chord, Key, Modifier};
use deskglove_model::{Dispatched, Error, Result};
use std::time::Duration;
use tracing::warn;
use windows::Win32::UI::Input::KeyboardAndMouse::*;

/// An app's queue is finite, so unchecked keys pause this often to let it read them.
const UNCHECKED_BURST: usize = 64;
const BURST_PATIENCE: Duration = Duration::from_millis(500);
const MODIFIER_KEYS: [VIRTUAL_KEY; 8] =
    [VK_LSHIFT, VK_RSHIFT, VK_LCONTROL, VK_RCONTROL, VK_LMENU, VK_RMENU, VK_LWIN, VK_RWIN];

#[derive(Clone, Copy, PartialEq)]
struct Stroke {
    code: VIRTUAL_KEY,
    /// This flag tells the arrow block from the keypad, and a right modifier from a left one.
    extended: bool,
}

fn plain(code: VIRTUAL_KEY) -> Stroke {
    Stroke { code, extended: false }
}

fn extended(code: VIRTUAL_KEY) -> Stroke {
    Stroke { code, extended: true }
}

fn modifier_stroke(modifier: Modifier) -> Stroke {
    match modifier {
        Modifier::Ctrl => plain(VK_LCONTROL),
        Modifier::Shift => plain(VK_LSHIFT),
        Modifier::Alt => plain(VK_LMENU),
        Modifier::Win => extended(VK_LWIN),
    }
}

/// Finds the key that gives `character` in `layout`, and the modifiers that it needs.
fn character_stroke(character: char, layout: HKL) -> Option<(Stroke, Vec<Modifier>)> {
    // SAFETY: the call takes only a number and a handle.
    let found = u16::try_from(character).ok().map(|unit| unsafe { VkKeyScanExW(unit, layout) }.to_le_bytes());
    match found {
        Some([code, held @ 0..8]) if code != 0xff => {
            let modifiers = [(1, Modifier::Shift), (2, Modifier::Ctrl), (4, Modifier::Alt)].into_iter();
            Some((
                plain(VIRTUAL_KEY(code.into())),
                modifiers.filter(|(bit, _)| held & bit != 0).map(|pair| pair.1).collect(),
            ))
        }
        // Shortcuts keep their Latin keys in a Cyrillic or Greek layout.
        _ => character
            .is_ascii_alphanumeric()
            .then(|| (plain(VIRTUAL_KEY(character.to_ascii_uppercase() as u16)), Vec::new())),
    }
}

fn stroke(key: Key, layout: HKL) -> Option<(Stroke, Vec<Modifier>)> {
    let stroke = match key {
        Key::Char(character) => return character_stroke(character, layout),
        Key::Modifier(modifier) => modifier_stroke(modifier),
        Key::Function(number) => plain(VIRTUAL_KEY(VK_F1.0 + u16::from(number) - 1)),
        Key::Keypad('.') => plain(VK_DECIMAL),
        Key::Keypad('+') => plain(VK_ADD),
        Key::Keypad('-') => plain(VK_SUBTRACT),
        Key::Keypad('*') => plain(VK_MULTIPLY),
        Key::Keypad('/') => extended(VK_DIVIDE),
        Key::Keypad(digit) => plain(VIRTUAL_KEY(VK_NUMPAD0.0 + digit.to_digit(10)? as u16)),
        Key::KeypadEnter => extended(VK_RETURN),
        Key::Enter => plain(VK_RETURN),
        Key::Tab => plain(VK_TAB),
        Key::Escape => plain(VK_ESCAPE),
        Key::Backspace => plain(VK_BACK),
        Key::Delete => extended(VK_DELETE),
        Key::Insert => extended(VK_INSERT),
        Key::Home => extended(VK_HOME),
        Key::End => extended(VK_END),
        Key::PageUp => extended(VK_PRIOR),
        Key::PageDown => extended(VK_NEXT),
        Key::Left => extended(VK_LEFT),
        Key::Right => extended(VK_RIGHT),
        Key::Up => extended(VK_UP),
        Key::Down => extended(VK_DOWN),
        Key::CapsLock => plain(VK_CAPITAL),
        Key::NumLock => extended(VK_NUMLOCK),
        Key::ScrollLock => plain(VK_SCROLL),
        Key::PrintScreen => extended(VK_SNAPSHOT),
        Key::Pause => plain(VK_PAUSE),
        Key::Apps => extended(VK_APPS),
    };
    Some((stroke, Vec::new()))
}

fn event(code: VIRTUAL_KEY, scan: u16, mut flags: KEYBD_EVENT_FLAGS, down: bool) -> INPUT {
    if !down {
        flags |= KEYEVENTF_KEYUP;
    }
    let ki = KEYBDINPUT { wVk: code, wScan: scan, dwFlags: flags, ..Default::default() };
    INPUT { r#type: INPUT_KEYBOARD, Anonymous: INPUT_0 { ki } }
}

/// Makes the events for a whole character, so that both halves of a surrogate pair are sent in one call.
fn unicode_events(character: char) -> Vec<INPUT> {
    let events = |unit: &u16| [true, false].map(|down| event(VIRTUAL_KEY(0), *unit, KEYEVENTF_UNICODE, down));
    character.encode_utf16(&mut [0; 2]).iter().flat_map(events).collect()
}

fn no_such_key() -> Error {
    Error::invalid("keys", "has a character that no key of this keyboard layout gives").or_dispatched(Dispatched::No)
}

fn pause_after_a_character() -> Duration {
    let class = Hwnd::foreground().and_then(Hwnd::focus).map(Hwnd::class).unwrap_or_default();
    toolkits::recognize(Clues { window_class: &class, ..Clues::default() }).pause_after_unicode_key
}

pub struct Win32Keyboard<'a> {
    station: &'a Station,
    key_use: KeyUse,
    layout: HKL,
    down: Vec<Stroke>,
    unchecked: usize,
}

impl<'a> Win32Keyboard<'a> {
    /// Lifts any modifier that is down, since it would turn text into shortcuts.
    pub fn new(station: &'a Station, key_use: KeyUse) -> Result<Self> {
        // SAFETY: the calls take only numbers.
        let layout = unsafe { GetKeyboardLayout(Hwnd::foreground().map_or(0, Hwnd::thread)) };
        // SAFETY: the call takes only a number.
        let held = MODIFIER_KEYS.into_iter().filter(|code| unsafe { GetAsyncKeyState(code.0.into()) } < 0);
        let down =
            held.map(|code| Stroke { code, extended: [VK_RCONTROL, VK_RMENU, VK_LWIN, VK_RWIN].contains(&code) });
        let mut keyboard = Self { station, key_use, layout, down: down.collect(), unchecked: 0 };
        keyboard.release().map(|()| keyboard)
    }

    /// The event carries the scan code too, since browsers and games read it.
    fn key_event(&self, stroke: Stroke, down: bool) -> INPUT {
        // SAFETY: the call takes only numbers and a handle.
        let scan = unsafe { MapVirtualKeyExW(stroke.code.0.into(), MAPVK_VK_TO_VSC, Some(self.layout)) };
        event(
            stroke.code,
            scan as u16,
            if stroke.extended { KEYEVENTF_EXTENDEDKEY } else { KEYBD_EVENT_FLAGS(0) },
            down,
        )
    }

    fn send(&self, events: &[INPUT]) -> Result<()> {
        let sent = input::send(events);
        self.station.note_input();
        sent
    }

    fn release(&mut self) -> Result<()> {
        let events: Vec<_> =
            std::mem::take(&mut self.down).into_iter().rev().map(|stroke| self.key_event(stroke, false)).collect();
        if events.is_empty() { Ok(()) } else { self.send(&events) }
    }

    /// Returns the keys of a combination that are not down yet.
    fn strokes(&self, modifiers: impl Iterator<Item = Modifier>, key: Stroke) -> Vec<Stroke> {
        let mut strokes = Vec::new();
        for stroke in modifiers.map(modifier_stroke).chain([key]) {
            if !strokes.contains(&stroke) && !self.down.contains(&stroke) {
                strokes.push(stroke);
            }
        }
        strokes
    }

    fn press_keys(&mut self, modifiers: impl Iterator<Item = Modifier>, key: Stroke) -> Result<()> {
        let strokes = self.strokes(modifiers, key);
        let presses = strokes.iter().map(|stroke| self.key_event(*stroke, true));
        let releases = strokes.iter().rev().map(|stroke| self.key_event(*stroke, false));
        // If Windows took only some of the events, these keys may still be down, and must be released later.
        self.send(&presses.chain(releases).collect::<Vec<_>>()).inspect_err(|_| self.down.extend(strokes))
    }
}

impl Keyboard for Win32Keyboard<'_> {
    fn press(&mut self, chord: &Chord, _: &[Chord], expected: Option<FocusToken>) -> Result<bool> {
        if expected.is_some_and(|expected| expected != focus_token()) {
            return Ok(false);
        }
        self.unchecked += usize::from(expected.is_none());
        if let (UNCHECKED_BURST.., Some(window)) = (self.unchecked, Hwnd::foreground()) {
            let _ = drain_input(window, &Budget::new(BURST_PATIENCE));
            self.unchecked = 0;
        }
        let is_text = self.key_use == KeyUse::Text;
        match (chord.key, stroke(chord.key, self.layout)) {
            (Key::Char(character), stroke) if chord.modifiers.is_empty() && (is_text || stroke.is_none()) => {
                self.send(&unicode_events(character)).map(|()| std::thread::sleep(pause_after_a_character()))
            }
            (_, Some((stroke, needed))) => self.press_keys(chord.modifiers.iter().copied().chain(needed), stroke),
            (_, None) => Err(no_such_key()),
        }
        .map(|()| true)
    }

    fn press_down(&mut self, chord: &Chord, expected: Option<FocusToken>) -> Result<bool> {
        let (stroke, needed) = stroke(chord.key, self.layout).ok_or_else(no_such_key)?;
        if expected.is_some_and(|expected| expected != focus_token()) {
            return Ok(false);
        }
        let strokes = self.strokes(chord.modifiers.iter().copied().chain(needed), stroke);
        let presses: Vec<_> = strokes.iter().map(|stroke| self.key_event(*stroke, true)).collect();
        self.down.extend(strokes);
        self.send(&presses).map(|()| true)
    }

    fn hold(&mut self, modifiers: &[Modifier]) -> Result<()> {
        self.down = modifiers.iter().copied().map(modifier_stroke).collect();
        self.send(&self.down.iter().map(|stroke| self.key_event(*stroke, true)).collect::<Vec<_>>())
    }
}

impl Drop for Win32Keyboard<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.release() {
            warn!(os_code = error.details.os_code, "cannot release the keys that are down");
        }
    }
}
