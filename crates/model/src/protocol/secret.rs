//! Secrets, which an agent tells every host so that each can keep them out of its results.

use crate::keys::SOME_SYMBOL;
use serde::{Deserialize, Serialize};

/// Text that reached a password control, or that a caller has called a secret.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Secret {
    pub text: String,
    /// The secret is still being entered key by key, so the text that it grows or shrinks into replaces it.
    pub is_unfinished: bool,
}

impl Secret {
    /// A shorter secret would match all over, so it is not redacted. The control that it was typed into is still
    /// hidden.
    pub const MIN_CHARS: usize = 4;
    /// An agent tells a longer secret in pieces.
    pub const MAX_CHARS: usize = 1024;
    /// How many secrets are remembered for each desktop.
    pub const MAX_REMEMBERED: usize = 1000;
    /// This limit keeps one long text from pushing out all other secrets.
    pub const MAX_PARTS: usize = 100;

    /// Enter and Tab spread one text over several fields, so each part is a secret of its own.
    pub fn parts_of(text: &str) -> impl Iterator<Item = &str> {
        text.split(['\n', '\r', '\t']).take(Self::MAX_PARTS)
    }

    pub fn is_long_enough(text: &str) -> bool {
        text.trim().chars().filter(|c| *c != SOME_SYMBOL).nth(Self::MIN_CHARS - 1).is_some()
    }

    pub fn replaces(&self, older: &Self) -> bool {
        match older.is_unfinished {
            true => self.text.starts_with(&older.text) || (self.is_unfinished && older.text.starts_with(&self.text)),
            false => self == older,
        }
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret")
    }
}
