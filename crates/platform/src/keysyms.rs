//! The symbols by which X11, Wayland and VNC name keys.

use deskglove_model::keys::{Key, Modifier};
use xkeysym::{Keysym, key};

const UNICODE_BASE: u32 = 0x0100_0000;

pub fn unicode_keysym(c: char) -> u32 {
    UNICODE_BASE | c as u32
}

/// Whether this is the symbol of a character, and not one of the plain ASCII symbols.
pub fn is_character_beyond_ascii(keysym: u32) -> bool {
    (0xa0..=0xff).contains(&keysym) || keysym & 0xff00_0000 == UNICODE_BASE
}

pub fn keysym_of(key: Key) -> u32 {
    match key {
        // Unicode keysyms are understood everywhere; the old per-script ones are not.
        Key::Char(c) if c <= '\u{ff}' => c as u32,
        Key::Char(c) => unicode_keysym(c),
        Key::Modifier(Modifier::Ctrl) => key::Control_L,
        Key::Modifier(Modifier::Shift) => key::Shift_L,
        Key::Modifier(Modifier::Alt) => key::Alt_L,
        Key::Modifier(Modifier::Win) => key::Super_L,
        Key::Function(number) => key::F1 + u32::from(number.saturating_sub(1)),
        Key::Keypad(c) => key::KP_Space + c as u32,
        Key::KeypadEnter => key::KP_Enter,
        Key::Enter => key::Return,
        Key::Tab => key::Tab,
        Key::Escape => key::Escape,
        Key::Backspace => key::BackSpace,
        Key::Delete => key::Delete,
        Key::Insert => key::Insert,
        Key::Home => key::Home,
        Key::End => key::End,
        Key::PageUp => key::Prior,
        Key::PageDown => key::Next,
        Key::Left => key::Left,
        Key::Right => key::Right,
        Key::Up => key::Up,
        Key::Down => key::Down,
        Key::CapsLock => key::Caps_Lock,
        Key::NumLock => key::Num_Lock,
        Key::ScrollLock => key::Scroll_Lock,
        Key::PrintScreen => key::Print,
        Key::Pause => key::Pause,
        Key::Apps => key::Menu,
    }
}

/// Converts a layout's symbol to the form that `keysym_of` gives the same character.
pub fn canonical(keysym: u32) -> u32 {
    let is_script_keysym = (0x100..0xfd00).contains(&keysym);
    Keysym::new(keysym).key_char().filter(|_| is_script_keysym).map_or(keysym, |c| keysym_of(Key::Char(c)))
}
