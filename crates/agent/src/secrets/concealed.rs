//! The controls whose values must not be shown.

use deskglove_model::Control;

use parking_lot::Mutex;
use std::collections::VecDeque;

const MAX_REMEMBERED: usize = 1000;

/// A bounded set of control ids, in which the newest comes last.
#[derive(Default)]
struct Ids(Mutex<VecDeque<String>>);

impl Ids {
    fn set(&self, id: &str, member: bool) {
        let mut ids = self.0.lock();
        ids.retain(|other| other != id);
        ids.extend(member.then(|| id.to_owned()));
        if ids.len() > MAX_REMEMBERED {
            ids.pop_front();
        }
    }

    fn has(&self, id: &str) -> bool {
        self.0.lock().iter().any(|other| other == id)
    }
}

#[derive(Default)]
pub struct Concealed {
    /// The controls that were ever seen as password controls. They stay hidden after a "show password" button reveals
    /// them.
    passwords: Ids,
    /// Ordinary controls that hold text which a caller has called a secret.
    given_a_secret: Ids,
}

impl Concealed {
    /// Takes a control as its source read it, notes whether it is a password's, and removes what must not be shown.
    pub fn apply(&self, control: &mut Control) {
        if control.password {
            self.passwords.set(&control.id, true);
        }
        if control.password || (control.value.is_some() && self.hides(&control.id)) {
            control.conceal();
        }
    }

    pub fn hides(&self, id: &str) -> bool {
        self.passwords.has(id) || self.given_a_secret.has(id)
    }

    pub fn set_holds_secret(&self, id: &str, holds: bool) {
        self.given_a_secret.set(id, holds);
    }

    /// Notes a field that masks its text without calling itself a password control.
    pub fn note_password(&self, id: &str) {
        self.passwords.set(id, true);
    }

    pub fn is_password(&self, id: &str) -> bool {
        self.passwords.has(id)
    }
}
