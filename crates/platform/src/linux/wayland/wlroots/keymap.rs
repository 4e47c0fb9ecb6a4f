//! The virtual keyboard's own layout: US, with whatever else is to be typed on the third and fourth levels.
//! It uses only keys that real keyboards have, since Chromium drops any other.

use deskglove_model::keys::{Key, Modifier};
use std::fmt::Write;

pub const SHIFT: u32 = 1;
pub const NUM_LOCK: u32 = 1 << 4;
const THIRD_LEVEL: u32 = 1 << 7;

/// The kernel's code for a row's first key, and the row without and with Shift.
const ROWS: [(u32, &str, &str); 4] = [
    (2, "1234567890-=", "!@#$%^&*()_+"),
    (16, "qwertyuiop[]", "QWERTYUIOP{}"),
    (30, "asdfghjkl;'`", "ASDFGHJKL:\"~"),
    (43, "\\zxcvbnm,./", "|ZXCVBNM<>?"),
];
/// The keypad's keys in the order of their codes, from 71 on.
const KEYPAD: &str = "789-456+1230.";

/// A key's code, and the modifier bits that select the symbol on it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stroke(pub u32, pub u32);

fn printing_keys() -> impl Iterator<Item = (u32, char, char)> {
    let keys =
        |(first, plain, shifted): (u32, &'static str, &'static str)| (first..).zip(plain.chars().zip(shifted.chars()));
    ROWS.into_iter().flat_map(keys).map(|(code, (plain, shifted))| (code, plain, shifted))
}

/// Returns a modifier's key, with the bit that it sets.
pub fn modifier_key(modifier: Modifier) -> Stroke {
    match modifier {
        Modifier::Shift => Stroke(42, SHIFT),
        Modifier::Ctrl => Stroke(29, 1 << 2),
        Modifier::Alt => Stroke(56, 1 << 3),
        Modifier::Win => Stroke(125, 1 << 6),
    }
}

fn us_stroke(key: Key) -> Option<Stroke> {
    let code = match key {
        Key::Char(' ') => 57,
        Key::Char(wanted) => {
            let (code, plain, _) =
                printing_keys().find(|(_, plain, shifted)| wanted == *plain || wanted == *shifted)?;
            return Some(Stroke(code, if wanted == plain { 0 } else { SHIFT }));
        }
        Key::Modifier(modifier) => modifier_key(modifier).0,
        Key::Function(number @ ..=10) => 58 + u32::from(number),
        Key::Function(number @ ..=12) => 76 + u32::from(number),
        Key::Function(number) => 170 + u32::from(number),
        Key::Keypad('*') => 55,
        Key::Keypad('/') => 98,
        Key::Keypad(wanted) => return Some(Stroke(71 + KEYPAD.find(wanted)? as u32, NUM_LOCK)),
        Key::KeypadEnter => 96,
        Key::Enter => 28,
        Key::Tab => 15,
        Key::Escape => 1,
        Key::Backspace => 14,
        Key::Delete => 111,
        Key::Insert => 110,
        Key::Home => 102,
        Key::End => 107,
        Key::PageUp => 104,
        Key::PageDown => 109,
        Key::Left => 105,
        Key::Right => 106,
        Key::Up => 103,
        Key::Down => 108,
        Key::CapsLock => 58,
        Key::NumLock => 69,
        Key::ScrollLock => 70,
        Key::PrintScreen => 99,
        Key::Pause => 119,
        Key::Apps => 127,
    };
    Some(Stroke(code, 0))
}

#[derive(Default)]
pub struct Keymap {
    /// The symbols that the US layout lacks. Each printing key carries two of them.
    extras: Vec<Key>,
}

impl Keymap {
    /// Makes a layout with as many of `keys` as fit, since every change makes all apps load the layout again.
    pub fn for_keys(keys: impl Iterator<Item = Key>) -> Self {
        let (mut extras, room) = (Vec::new(), 2 * printing_keys().count());
        for key in keys.filter(|key| us_stroke(*key).is_none()) {
            if extras.len() < room && !extras.contains(&key) {
                extras.push(key);
            }
        }
        Self { extras }
    }

    pub fn stroke(&self, key: Key) -> Option<Stroke> {
        us_stroke(key).or_else(|| {
            let position = self.extras.iter().position(|extra| *extra == key)?;
            Some(Stroke(printing_keys().nth(position / 2)?.0, THIRD_LEVEL | if position % 2 == 1 { SHIFT } else { 0 }))
        })
    }

    /// Writes the layout in XKB's language.
    pub fn text(&self) -> String {
        use crate::keysyms::keysym_of;
        let (mut names, mut symbols) = (String::new(), String::new());
        let mut define = |code: u32, kind: &str, keys: &[Key]| {
            let keysyms: Vec<_> = keys.iter().map(|key| format!("{:#x}", keysym_of(*key))).collect();
            let _ = write!(names, "<K{code}> = {}; ", code + 8);
            let _ = writeln!(symbols, "key <K{code}> {{ type = \"{kind}\", [ {} ] }};", keysyms.join(", "));
        };
        let mut extras = self.extras.chunks(2);
        for (code, plain, shifted) in printing_keys() {
            let own = [Key::Char(plain), Key::Char(shifted)];
            match extras.next() {
                Some(extras) => define(code, "FOUR_LEVEL", &[&own, extras].concat()),
                None => define(code, "TWO_LEVEL", &own),
            }
        }
        for key in (13..=24).map(Key::Function) {
            define(us_stroke(key).map_or(0, |stroke| stroke.0), "ONE_LEVEL", &[key]);
        }
        format!(
            "xkb_keymap {{
xkb_keycodes {{ include \"evdev\" {names} }};
xkb_types {{ include \"complete\" }};
xkb_compat {{ include \"complete\" }};
xkb_symbols {{ include \"pc\" name[Group1] = \"deskglove\";
{symbols}}};
}};\n\0"
        )
    }
}
