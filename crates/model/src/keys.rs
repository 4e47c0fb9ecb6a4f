//! Keys and key combinations, named apart from any layout.

use crate::text::{did_you_mean, quoted, with_unix_line_ends};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Modifier {
    Ctrl,
    Shift,
    Alt,
    Win,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Key {
    Char(char),
    Modifier(Modifier),
    /// F1 to F24.
    Function(u8),
    /// A digit or one of `.+-*/` on the numeric keypad.
    Keypad(char),
    KeypadEnter,
    Enter,
    Tab,
    Escape,
    Backspace,
    Delete,
    Insert,
    Home,
    End,
    PageUp,
    PageDown,
    Left,
    Right,
    Up,
    Down,
    CapsLock,
    NumLock,
    ScrollLock,
    PrintScreen,
    Pause,
    Apps,
}

/// Each key's names, in lower case and without underscores.
const NAMES: &[(Key, &[&str])] = &[
    (Key::Modifier(Modifier::Ctrl), &["ctrl", "control", "controll", "controlr"]),
    (Key::Modifier(Modifier::Shift), &["shift", "shiftl", "shiftr"]),
    (Key::Modifier(Modifier::Alt), &["alt", "altl", "altr"]),
    (Key::Modifier(Modifier::Win), &["win", "super", "superl", "superr", "meta", "cmd"]),
    (Key::Enter, &["enter", "return"]),
    (Key::Tab, &["tab"]),
    (Key::Escape, &["esc", "escape"]),
    (Key::Backspace, &["backspace"]),
    (Key::Delete, &["delete", "del"]),
    (Key::Insert, &["insert", "ins"]),
    (Key::Home, &["home"]),
    (Key::End, &["end"]),
    (Key::PageUp, &["pageup", "pgup", "prior"]),
    (Key::PageDown, &["pagedown", "pgdn", "next"]),
    (Key::Left, &["left", "arrowleft"]),
    (Key::Right, &["right", "arrowright"]),
    (Key::Up, &["up", "arrowup"]),
    (Key::Down, &["down", "arrowdown"]),
    (Key::CapsLock, &["capslock"]),
    (Key::NumLock, &["numlock"]),
    (Key::ScrollLock, &["scrolllock"]),
    (Key::PrintScreen, &["printscreen", "print"]),
    (Key::Pause, &["pause"]),
    (Key::Apps, &["apps", "menu"]),
    (Key::KeypadEnter, &["numenter", "kpenter"]),
    (Key::Keypad('.'), &["numdot", "kpdecimal"]),
    (Key::Keypad('+'), &["numplus", "kpadd"]),
    (Key::Keypad('-'), &["numminus", "kpsubtract"]),
    (Key::Keypad('*'), &["nummul", "kpmultiply"]),
    (Key::Keypad('/'), &["numdiv", "kpdivide"]),
    (Key::Char(' '), &["space"]),
    (Key::Char('+'), &["plus"]),
    (Key::Char('-'), &["minus"]),
    (Key::Char('='), &["equal"]),
    (Key::Char('.'), &["period"]),
    (Key::Char(','), &["comma"]),
    (Key::Char('/'), &["slash"]),
    (Key::Char('\\'), &["backslash"]),
    (Key::Char(';'), &["semicolon"]),
];

impl Key {
    fn parse(name: &str) -> Result<Self, String> {
        let mut chars = name.chars();
        if let (Some(only), None) = (chars.next(), chars.next())
            && !only.is_control()
        {
            return Ok(Self::Char(only.to_ascii_lowercase()));
        }
        let plain = name.to_lowercase().replace(['_', ' '], "");
        let number_after = |start: &str| plain.strip_prefix(start).and_then(|digits| digits.parse::<u8>().ok());
        if let Some((key, _)) = NAMES.iter().find(|(_, names)| names.contains(&plain.as_str())) {
            Ok(*key)
        } else if let Some(number @ 1..=24) = number_after("f") {
            Ok(Self::Function(number))
        } else if let Some(digit @ 0..=9) = number_after("num").or(number_after("kp")) {
            Ok(Self::Keypad(char::from(b'0' + digit)))
        } else {
            let known = NAMES.iter().flat_map(|(_, names)| names.iter().copied());
            Err(format!("has the unknown key {}{}", quoted(name), did_you_mean(&plain, known)))
        }
    }
}

/// Stands for what Shift makes of a digit or a symbol, which depends on the layout. No text holds this code point.
pub const SOME_SYMBOL: char = '\u{ffff}';

/// One key, pressed while the modifiers are held.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chord {
    pub modifiers: Vec<Modifier>,
    pub key: Key,
}

impl From<Key> for Chord {
    fn from(key: Key) -> Self {
        Self { modifiers: Vec::new(), key }
    }
}

impl Chord {
    pub fn ctrl(key: Key) -> Self {
        Self { modifiers: vec![Modifier::Ctrl], key }
    }

    /// The character that this combination types, if it types one.
    pub fn character(&self) -> Option<char> {
        match (&self.modifiers[..], self.key) {
            ([], Key::Char(character) | Key::Keypad(character)) => Some(character),
            ([Modifier::Shift], Key::Char(letter)) if letter.is_alphabetic() => letter.to_uppercase().next(),
            ([Modifier::Shift], Key::Char(' ')) => Some(' '),
            ([Modifier::Shift], Key::Char(_)) => Some(SOME_SYMBOL),
            _ => None,
        }
    }

    /// Reads `ctrl+shift+s`. The error completes a sentence that starts with the argument's name.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = if text == " " { "space" } else { text.trim() };
        let (held, last) = match text.strip_suffix('+') {
            Some("") => ("", "+"),
            Some(rest) => (rest.trim_end().strip_suffix('+').ok_or("ends with + but no key")?, "+"),
            None => text.rsplit_once('+').unwrap_or(("", text)),
        };
        let mut modifiers = Vec::new();
        for name in held.split('+').filter(|_| !held.is_empty()) {
            match Key::parse(name.trim())? {
                Key::Modifier(modifier) if modifiers.contains(&modifier) => {}
                Key::Modifier(modifier) => modifiers.push(modifier),
                _ => return Err(format!("holds {}, which is not a modifier", quoted(name))),
            }
        }
        Ok(Self { modifiers, key: Key::parse(last.trim())? })
    }
}

/// The keys that type `text`, with one Enter for each line end. The error never repeats the text.
pub fn keys_for_text(text: &str) -> Result<Vec<Chord>, String> {
    let key = |c| match c {
        '\n' => Ok(Key::Enter),
        '\t' => Ok(Key::Tab),
        c if char::is_control(c) => Err(format!("holds the control character U+{:04X}, which no key types", c as u32)),
        c => Ok(Key::Char(c)),
    };
    with_unix_line_ends(text).chars().map(|c| key(c).map(Chord::from)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_aliases_agree() {
        for (a, b) in [("Control_L+S", "ctrl + s"), ("KP_7", "num7"), ("Prior", "Page_Up"), ("ctrl++", "ctrl+plus")] {
            assert_eq!(Chord::parse(a).unwrap(), Chord::parse(b).unwrap());
        }
        assert_eq!(Chord::parse("ctrl+F20").unwrap(), Chord::ctrl(Key::Function(20)));
    }

    #[test]
    fn mistakes_are_named() {
        assert!(Chord::parse("ctrl+entr").unwrap_err().contains("`enter`"));
        for bad in ["", "ctrl+", "a+b", "f25", "ctrl++s"] {
            assert!(Chord::parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn each_line_end_is_one_enter() {
        let keys: Vec<_> = keys_for_text("a\r\n\n\r\t").unwrap().into_iter().map(|chord| chord.key).collect();
        assert_eq!(keys, [Key::Char('a'), Key::Enter, Key::Enter, Key::Enter, Key::Tab]);
    }
}

#[cfg(test)]
mod properties {
    use super::*;
    use proptest::prelude::*;
    use proptest::sample::{select, subsequence};
    use proptest::test_runner::RngSeed;

    const MODIFIERS: [(&str, Modifier); 4] =
        [("ctrl", Modifier::Ctrl), ("shift", Modifier::Shift), ("alt", Modifier::Alt), ("win", Modifier::Win)];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_combination_is_read_in_any_letter_case(
            held in subsequence(&MODIFIERS[..], 0..=4), (key, names) in select(&NAMES[4..]), upper: bool,
        ) {
            let text = held.iter().map(|held| held.0).chain([names[0]]).collect::<Vec<_>>().join("+");
            let chord = Chord::parse(&if upper { text.to_uppercase() } else { text }).unwrap();
            prop_assert_eq!((chord.key, chord.modifiers), (key, held.iter().map(|held| held.1).collect()));
        }

        #[test]
        fn any_text_is_refused_or_holds_no_control_character(text in "(ctrl|f1|num|[+ _]|\\PC|\\pC){0,6}") {
            let key = Chord::parse(&text).ok().map(|chord| chord.key);
            prop_assert!(!matches!(key, Some(Key::Char(c)) if c.is_control()));
        }
    }
}
