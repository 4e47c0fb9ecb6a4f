//! The secrets of one desktop, and how they are taken out of a text.

mod cuts;
mod misread;
mod spelling;

pub use cuts::quoted_spans;

use deskglove_model::protocol::Secret;
use deskglove_model::text::truncate;
use parking_lot::Mutex;
use spelling::Spellings;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

pub const REDACTED: &str = "[redacted]";
/// A shorter secret that is all letters or all digits is also part of many harmless words and numbers.
const SHORTEST_UNMISTAKABLE_BYTES: usize = 8;

/// The ends of a text at which it may have been cut in the middle of a secret.
#[derive(Clone, Copy, Default)]
pub struct Edges {
    pub start: bool,
    pub end: bool,
}

/// What a text is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A caller works with the text, so a short plain secret is left where it is only part of a longer word.
    Result,
    /// The text is kept or shared, and nothing in it has to work as an argument again. So every occurrence is replaced.
    Record,
}

/// The secrets in the order in which they were learnt, the newest last.
type Known = VecDeque<Arc<Spellings>>;

#[derive(Default)]
pub struct Secrets {
    /// A search takes its own reference to the list, so that it does not hold the lock.
    known: Mutex<Arc<Known>>,
    revision: AtomicU64,
    has_marked_a_reading: AtomicBool,
    credentials: OnceLock<Box<Secrets>>,
}

impl Secrets {
    /// The texts that a caller has given to programs as credentials. The caller knows them, so only records lose them.
    pub fn credentials(&self) -> &Self {
        self.credentials.get_or_init(Box::default)
    }

    /// This number rises whenever a new secret becomes known.
    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::Relaxed)
    }

    pub fn is_empty(&self) -> bool {
        self.known.lock().is_empty()
    }

    fn insert(&self, new: Arc<Spellings>) {
        let mut known = self.known.lock();
        let known = Arc::make_mut(&mut known);
        if known.iter().all(|old| old.secret != new.secret) {
            self.revision.fetch_add(1, Ordering::Relaxed);
        }
        known.retain(|old| !new.secret.replaces(&old.secret));
        known.push_back(new);
        known.drain(..known.len().saturating_sub(Secret::MAX_REMEMBERED));
    }

    fn remember(&self, secret: Secret, is_from_an_agent: bool) {
        if Secret::is_long_enough(&secret.text) {
            self.insert(Spellings::of(secret, is_from_an_agent).into());
        }
    }

    pub fn add(&self, text: &str) {
        let parts = Secret::parts_of(text).chain([text]);
        parts.for_each(|part| self.remember(Secret { text: part.into(), is_unfinished: false }, false));
    }

    /// Adds the secrets that an agent has told. The agent is not trusted to keep to the limits.
    pub(crate) fn learn(&self, told: Vec<Secret>) {
        for mut secret in told.into_iter().take(Secret::MAX_REMEMBERED) {
            truncate(&mut secret.text, Secret::MAX_CHARS);
            self.remember(secret, true);
        }
    }

    /// Returns the secrets that agents have told. A new agent is given these, so that it can tell later servers.
    pub(crate) fn for_an_agent(&self) -> Vec<String> {
        self.known.lock().iter().filter(|known| known.is_from_an_agent).map(|known| known.secret.text.clone()).collect()
    }

    /// Takes over the secrets of the desktop that this one is a copy of, since both hold the same texts.
    pub fn inherit(&self, original: &Self) {
        let theirs = original.known.lock().clone();
        theirs.iter().for_each(|secret| self.insert(secret.clone()));
    }

    /// Returns whether it replaced anything, as the other `redact` methods do.
    pub fn redact(&self, text: &mut String, purpose: Purpose) -> bool {
        self.redact_where(text, purpose, |_| true)
    }

    /// Replaces only the stretches that `is_meant` accepts.
    pub fn redact_where(&self, text: &mut String, purpose: Purpose, is_meant: impl Fn(&Range<usize>) -> bool) -> bool {
        let mut known = self.known.lock().clone();
        if let Some(credentials) = self.credentials.get().filter(|all| purpose == Purpose::Record && !all.is_empty()) {
            Arc::make_mut(&mut known).extend(credentials.known.lock().iter().cloned());
        }
        if known.is_empty() {
            return false;
        }
        let whole = known.iter().flat_map(|secret| secret.find_in(text));
        let whole = whole.filter(|found| purpose == Purpose::Record || !is_part_of_a_word(text, found));
        let found = whole.chain(cuts::pieces_in(&known, text)).filter(is_meant).collect();
        replace(text, found)
    }

    /// Takes the pieces of secrets off the ends of one page of a longer text.
    pub fn redact_edges(&self, text: &mut String, edges: Edges) -> bool {
        let known = self.known.lock().clone();
        let start = edges.start.then(|| cuts::end_of_a_secret(&known, text, 0));
        let end = edges.end.then(|| cuts::start_of_a_secret(&known, text, text.len()));
        replace(text, start.into_iter().chain(end).flatten().collect())
    }
}

/// Whether a short secret is only part of a longer word or number, as "test" is of "tests" and "1234" of "912345".
fn is_part_of_a_word(text: &str, found: &Range<usize>) -> bool {
    let (before, secret, after) =
        (&text.as_bytes()[..found.start], &text.as_bytes()[found.clone()], &text.as_bytes()[found.end..]);
    // The last character of an escape, such as \n or %20, ends a word.
    let previous = before.last().filter(|_| !matches!(before, [.., b'\\', _] | [.., b'%', _, _]));
    let is_within =
        |kind: fn(&u8) -> bool| secret.iter().all(kind) && previous.into_iter().chain(after.first()).any(kind);
    secret.len() < SHORTEST_UNMISTAKABLE_BYTES && (is_within(u8::is_ascii_lowercase) || is_within(u8::is_ascii_digit))
}

/// A text is searched more than once, and a secret such as "acted" must not break up a marker.
fn is_part_of_a_marker(text: &str, found: &Range<usize>) -> bool {
    let mut starts = found.end.saturating_sub(REDACTED.len())..=found.start;
    starts.any(|start| text.as_bytes()[start..].starts_with(REDACTED.as_bytes()))
}

/// Puts a marker in place of each stretch. Stretches that overlap become one marker.
fn replace(text: &mut String, mut found: Vec<Range<usize>>) -> bool {
    found.retain(|stretch| !is_part_of_a_marker(text, stretch));
    if found.is_empty() {
        return false;
    }
    found.sort_by_key(|stretch| stretch.start);
    let (mut clean, mut done) = (String::new(), 0);
    for stretch in found {
        if stretch.start >= done {
            clean.extend([&text[done..stretch.start], REDACTED]);
        }
        done = done.max(stretch.end);
    }
    *text = clean + &text[done..];
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn knowing(secret: &str) -> Secrets {
        let secrets = Secrets::default();
        secrets.add(secret);
        secrets
    }

    fn shown(secrets: &Secrets, text: &str, purpose: Purpose) -> String {
        let mut text = text.to_owned();
        secrets.redact(&mut text, purpose);
        text
    }

    #[test]
    fn a_plain_short_password_spares_longer_words_except_in_records() {
        let secrets = knowing("test");
        assert_eq!(
            shown(&secrets, "tests test=1 \\ntest %2ftest", Purpose::Result),
            "tests [redacted]=1 \\n[redacted] %2f[redacted]"
        );
        assert_eq!(shown(&secrets, "tests", Purpose::Record), "[redacted]s");
    }

    #[test]
    fn what_a_cut_left_of_a_secret_is_removed() {
        let (secrets, long) = (knowing("hunter2-pw"), "x".repeat(80));
        for (text, expected) in [
            ("value=\"a hunter\"… b".into(), "value=\"a [redacted]\"… b".to_owned()),
            ("hunte\n[…]\ner2-pw.".into(), "[redacted]\n[…]\n[redacted].".into()),
            (format!("{long}hunter2"), format!("{long}[redacted]")),
            (format!("Text \"{long}hunter2\" is disabled"), format!("Text \"{long}[redacted]\" is disabled")),
            ("hunter".into(), "hunter".into()),
        ] {
            assert_eq!(shown(&secrets, &text, Purpose::Result), expected);
        }
    }

    #[test]
    fn a_secret_is_removed_however_it_is_escaped() {
        let secrets = knowing("user\tp\"a_s &ß%1\n");
        let forms = [
            "p\"a_s &ß%1",
            r#"p\"a_s &ß%1"#,
            "p%22a_s+%26%C3%9F%251",
            "p%22a_s%20&%c3%9f%1",
            "p&quot;a_s &amp;ß%1",
            r#"p"a\_s &ß%1"#,
            r#"p"a_s &\xc3\x9f%1"#,
            r#"p"a_s &\xdf%1"#,
            r#"p"a_s &\303\237%1"#,
            r"p\u0022a_s \u0026\u00DF%1",
            r#"p\\\"a_s &\\u00df%1"#,
        ];
        for form in forms {
            assert_eq!(shown(&secrets, &format!("<{form}>"), Purpose::Result), "<[redacted]>", "{form}");
        }
    }

    #[test]
    fn a_marker_stays_whole() {
        assert_eq!(shown(&knowing("acted"), "[redacted] acted", Purpose::Record), "[redacted] [redacted]");
    }

    #[test]
    fn of_a_password_that_came_key_by_key_only_the_whole_is_a_secret() {
        let secrets = knowing("pass");
        let told = ["pass", "passi", "passio", "passion"].map(|text| Secret { text: text.into(), is_unfinished: true });
        secrets.learn(told.into());
        assert_eq!(shown(&secrets, "passion, passive", Purpose::Record), "[redacted], [redacted]ive");
    }
}
