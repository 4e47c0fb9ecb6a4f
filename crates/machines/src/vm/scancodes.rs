//! Keys as a PC keyboard with the US layout sends them, in scan code set 1.

use deskglove_model::keys::{Chord, Key, Modifier};
use deskglove_model::{Error, Result};
use std::time::Duration;

/// The keyboard holds 16 bytes, and drops what the guest does not read in time.
pub const KEY_PAUSE: Duration = Duration::from_millis(35);
/// This bit of a code stands for the prefix byte E0.
pub const EXTENDED: u8 = 0x80;
pub const PAUSE_KEY: u8 = EXTENDED | 0x46;
/// Each row has keys with consecutive codes: the first key's code, their characters, and their characters with Shift.
const ROWS: [(u8, &str, &str); 5] = [
    (0x02, "1234567890-=", "!@#$%^&*()_+"),
    (0x10, "qwertyuiop[]", "QWERTYUIOP{}"),
    (0x1e, "asdfghjkl;'`", "ASDFGHJKL:\"~"),
    (0x2b, "\\zxcvbnm,./", "|ZXCVBNM<>?"),
    (0x39, " ", ""),
];
const KEYPAD: (u8, &str) = (0x47, "789-456+1230.");

pub struct Stroke {
    pub code: u8,
    pub down: bool,
}

fn modifier_code(modifier: &Modifier) -> u8 {
    match modifier {
        Modifier::Ctrl => 0x1d,
        Modifier::Shift => 0x2a,
        Modifier::Alt => 0x38,
        Modifier::Win => EXTENDED | 0x5b,
    }
}

/// Returns the key's code, and whether the key needs Shift.
fn key_code(key: Key) -> Option<(u8, bool)> {
    let code = match key {
        Key::Char(character) => {
            return ROWS.iter().find_map(|(first, plain, shifted)| {
                Some((first + plain.find(character).or(shifted.find(character))? as u8, shifted.contains(character)))
            });
        }
        Key::Function(number @ 1..=10) => 0x3a + number,
        Key::Function(number @ 11..=12) => 0x4c + number,
        Key::Function(_) => return None,
        Key::Keypad('*') => 0x37,
        Key::Keypad('/') => EXTENDED | 0x35,
        Key::Keypad(character) => KEYPAD.0 + KEYPAD.1.find(character)? as u8,
        Key::KeypadEnter => EXTENDED | 0x1c,
        Key::Modifier(modifier) => modifier_code(&modifier),
        Key::Escape => 0x01,
        Key::Backspace => 0x0e,
        Key::Tab => 0x0f,
        Key::Enter => 0x1c,
        Key::CapsLock => 0x3a,
        Key::NumLock => 0x45,
        Key::ScrollLock => 0x46,
        Key::PrintScreen => EXTENDED | 0x37,
        Key::Pause => PAUSE_KEY,
        Key::Home => EXTENDED | 0x47,
        Key::Up => EXTENDED | 0x48,
        Key::PageUp => EXTENDED | 0x49,
        Key::Left => EXTENDED | 0x4b,
        Key::Right => EXTENDED | 0x4d,
        Key::End => EXTENDED | 0x4f,
        Key::Down => EXTENDED | 0x50,
        Key::PageDown => EXTENDED | 0x51,
        Key::Insert => EXTENDED | 0x52,
        Key::Delete => EXTENDED | 0x53,
        Key::Apps => EXTENDED | 0x5d,
    };
    Some((code, false))
}

pub fn press(chord: &Chord) -> Result<Vec<Stroke>> {
    let (code, is_shifted) =
        key_code(chord.key).ok_or_else(|| Error::invalid("keys", "has a key that the VM's own US keyboard lacks"))?;
    let added = (is_shifted && !chord.modifiers.contains(&Modifier::Shift)).then_some(&Modifier::Shift);
    let codes = chord.modifiers.iter().chain(added).map(modifier_code).chain([code]);
    let stroke = |down| move |code| Stroke { code, down };
    Ok(codes.clone().map(stroke(true)).chain(codes.rev().map(stroke(false))).collect())
}

pub fn set_modifiers(modifiers: &[Modifier], down: bool) -> Vec<Stroke> {
    modifiers.iter().map(|modifier| Stroke { code: modifier_code(modifier), down }).collect()
}
