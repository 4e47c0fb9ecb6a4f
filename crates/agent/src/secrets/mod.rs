//! Remembers what was entered as a password on this desktop. The agent keeps these secrets, so that every server learns
//! of them, even one whose call was cancelled or that connects later.

mod concealed;
mod entries;

pub use concealed::Concealed;
pub use entries::Edit;

use deskglove_model::protocol::Secret;
use deskglove_model::text::prefix;
use entries::Entries;
use parking_lot::Mutex;
use std::collections::VecDeque;

#[derive(Default)]
struct Known {
    /// The newest secret comes last. Each has a rising number, by which a connection knows what it has been told.
    secrets: VecDeque<(u64, Secret)>,
    last_number: u64,
    entries: Entries,
    /// A password control's own menu was opened, and nothing has been chosen in it.
    is_menu_open: bool,
}

impl Known {
    fn insert(&mut self, text: &str, is_unfinished: bool) {
        let characters: Vec<_> = text.chars().collect();
        let pieces = characters.chunks(Secret::MAX_CHARS).map(String::from_iter);
        for secret in pieces.filter(|text| Secret::is_long_enough(text)).map(|text| Secret { text, is_unfinished }) {
            self.secrets.retain(|(_, older)| !secret.replaces(older));
            self.last_number += 1;
            self.secrets.push_back((self.last_number, secret));
            self.secrets.drain(..self.secrets.len().saturating_sub(Secret::MAX_REMEMBERED));
        }
    }

    fn end_entry(&mut self) {
        self.entries.interrupt().iter().for_each(|text| self.insert(text, false));
    }
}

#[derive(Default)]
pub struct Secrets(Mutex<Known>);

impl Secrets {
    pub fn add(&self, text: &str) {
        let mut known = self.0.lock();
        let text = prefix(text, Secret::MAX_PARTS * Secret::MAX_CHARS);
        Secret::parts_of(text).for_each(|part| known.insert(part, false));
    }

    /// Follows one edit of a password control. A password may come in several calls or key by key, and may be corrected
    /// on the way.
    pub fn edit(&self, control: &str, edit: Edit) {
        let mut known = self.0.lock();
        if !known.entries.is_at(control) {
            known.end_entry();
        }
        known.entries.edit(control, edit).iter().for_each(|text| known.insert(text, true));
    }

    pub fn has_entries(&self) -> bool {
        !self.0.lock().entries.is_empty()
    }

    /// Records text that entered a password control in one piece. `held` is how many characters the control has
    /// afterwards, if that is known.
    pub fn enter(&self, control: &str, text: &str, held: Option<usize>) {
        // A control with a maximum length takes only the start of the text.
        let taken = held.filter(|held| *held > 0).map_or(text, |held| prefix(text, held));
        self.edit(control, Edit::Insert(taken));
        [taken, text].into_iter().for_each(|text| self.add(text));
    }

    /// Marks the password that is being entered as finished. Call it for input after which the next keys do not add to
    /// the same password.
    pub fn end_entry(&self) {
        self.0.lock().end_entry();
    }

    /// Records whether a password control's menu is open, and returns whether it was open before.
    pub fn set_menu_open(&self, is_open: bool) -> bool {
        std::mem::replace(&mut self.0.lock().is_menu_open, is_open)
    }

    /// Returns the secrets that are newer than the number `told`, and brings `told` up to date.
    pub fn since(&self, told: &mut u64) -> Vec<Secret> {
        let known = self.0.lock();
        let seen = std::mem::replace(told, known.last_number);
        known.secrets.iter().filter(|(number, _)| *number > seen).map(|(_, secret)| secret.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(secrets: &Secrets, told: &mut u64) -> Vec<String> {
        secrets.since(told).into_iter().map(|secret| secret.text).collect()
    }

    #[test]
    fn keys_in_a_row_make_one_password_and_each_host_is_told_once() {
        let (secrets, mut told) = (Secrets::default(), 0);
        "hun".split("").for_each(|key| secrets.edit("a", Edit::Insert(key)));
        secrets.edit("a", Edit::Backspace);
        "nter2".split("").for_each(|key| secrets.edit("a", Edit::Insert(key)));
        secrets.enter("b", "other", None);
        assert_eq!(texts(&secrets, &mut told), ["hunter2", "other"]);
        secrets.add("abc\tthird\n");
        assert_eq!(texts(&secrets, &mut told), ["third"]);
        assert_eq!(texts(&secrets, &mut 0), ["hunter2", "other", "third"]);
    }
}
