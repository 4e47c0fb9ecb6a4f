//! Follows the keyboard while keys are sent, to learn which of them reach a password control.
//!
//! Asking an app for its focus takes many times as long as sending a key. So the app is asked only at both ends of each
//! run, which is a stretch of characters with no other key between them.

use crate::Agent;
use crate::secrets::{Edit, Secrets};
use deskglove_model::keys::{Chord, Key, Modifier};
use deskglove_model::{Code, Control, ControlType, Result, Window};
use deskglove_platform::Budget;
use std::time::Duration;

const LOOK_TIMEOUT: Duration = Duration::from_secs(10);
/// A web page lives in another process, and reports its focus and text some time after its browser has taken the keys.
const PAGE_FIELD_DELAY: Duration = Duration::from_secs(2);
/// A page reports nothing while keys are still queued for it, so each key that was sent adds to its delay.
const PAGE_DELAY_PER_KEY: Duration = Duration::from_millis(100);
const LONGEST_PAGE_DELAY: Duration = Duration::from_secs(8);
/// Keys that go to no field may change nothing in the page, so the wait after them is short.
const PAGE_DELAY: Duration = Duration::from_millis(300);
/// This much of a value is enough to tell that a field has taken keys.
const VALUE_CHARS: usize = 100_000;
/// If the focus moved by itself within a run, each start or end of the run of up to this length may be the password.
const LONGEST_GUESS: usize = 64;
/// The characters that fields show in place of a password. The asterisk is left out, because a field may well hold it
/// as text.
const MASKS: &str = "•●∙";
const LOCK_SCREEN: &str = "the lock screen";

struct Run {
    /// The whole text of the run, including what has not been sent yet.
    text: Vec<char>,
    sent: usize,
    /// The control that had the keyboard when the run began.
    start: Option<Control>,
    /// The focus was moving as the run began, so `start` may be the control that it was leaving.
    follows_a_move: bool,
}

pub struct KeyWatch<'a> {
    agent: &'a Agent,
    secrets: &'a Secrets,
    /// The window that the keys are aimed at. With `None`, the watch follows the foreground window.
    window: Option<&'a Window>,
    /// The control that had the keyboard at the last look.
    focus: Option<Control>,
    /// The keys since the last look that may have moved the focus.
    other_keys: Vec<Key>,
    run: Option<Run>,
    has_looked: bool,
    is_aimed_at_page: bool,
    waits_for_pages: bool,
    /// The app cannot tell its focus, or has stopped answering.
    is_blind: bool,
    is_locked: bool,
    /// The caller has called the text a secret.
    pub conceals: bool,
    pub reached_a_password: bool,
}

/// Whether `text` is what a field that draws its own mask shows in place of its content.
pub fn is_all_masks(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| MASKS.contains(c))
}

fn is_one_line(control: &Control) -> bool {
    control.takes_text() && !control.internal.multiline
}

/// Whether the field `now` has had the last key of `typed`, which began in `start`. The field may reformat its text.
fn has_the_end_of(typed: &str, start: Option<&Control>, now: &Control) -> bool {
    let length = |field: &Control| field.value.as_deref().map_or(0, |value| value.chars().count());
    let has_grown =
        start.is_some_and(|start| start.id == now.id && length(now) >= length(start) + typed.chars().count());
    has_grown || now.value.as_deref().is_some_and(|value| typed.ends_with(value) && !typed.starts_with(value))
}

fn opens_the_menu(chord: &Chord) -> bool {
    chord.key == Key::Apps || (chord.key == Key::Function(10) && chord.modifiers == [Modifier::Shift])
}

impl<'a> KeyWatch<'a> {
    /// `target` is the control that the keys are aimed at, if any is.
    pub(crate) fn new(
        agent: &'a Agent,
        secrets: &'a Secrets,
        window: Option<&'a Window>,
        target: Option<&Control>,
    ) -> Self {
        let is_locked = window.is_none() && agent.desktop.windows.session().is_ok_and(|session| session.locked);
        // A text field that is the target has the keyboard before any key is sent. Any other control may pass it on to
        // a part of itself.
        let focus = target.filter(|target| target.takes_text() && target.control_type != ControlType::ComboBox);
        Self {
            agent,
            secrets,
            window,
            focus: focus.cloned(),
            is_aimed_at_page: target.is_some_and(|target| target.internal.in_page),
            other_keys: Vec::new(),
            has_looked: false,
            run: None,
            waits_for_pages: true,
            is_blind: is_locked,
            is_locked,
            conceals: false,
            reached_a_password: false,
        }
    }

    /// A watch that never waits for a web page. A person types slowly enough for a page to keep up, and would feel each
    /// wait.
    pub(crate) fn for_a_person(agent: &'a Agent, secrets: &'a Secrets) -> Self {
        Self { waits_for_pages: false, ..Self::new(agent, secrets, None, None) }
    }

    fn read_focus(&self, budget: &Budget) -> Result<Option<Control>> {
        let (agent, list) = (self.agent, self.agent.desktop.windows.list()?);
        let window = self.window.map_or(list.foreground(), |window| list.get(window.handle));
        let Some(window) = window else { return Ok(None) };
        agent.check_responding(window, budget)?;
        let view = agent.view(&list, window)?;
        agent.sources.wake(&view, budget)?;
        agent.focused(&view, VALUE_CHARS, budget)
    }

    /// Reads the focused control. In a web page it looks again until `is_current` accepts what it sees, or the page's
    /// delay is over. `keys` is how many characters the page may still have to work through.
    fn look(&mut self, keys: usize, is_current: impl Fn(&Control) -> bool) -> Option<Control> {
        let is_awaited = |focus: &&Control| self.waits_for_pages && (focus.internal.in_page || self.is_aimed_at_page);
        let delay = match self.focus.as_ref().filter(is_awaited) {
            Some(field) if is_one_line(field) => {
                LONGEST_PAGE_DELAY.min(PAGE_FIELD_DELAY + PAGE_DELAY_PER_KEY.saturating_mul(keys as u32))
            }
            Some(field) if field.takes_text() => PAGE_FIELD_DELAY,
            Some(_) => PAGE_DELAY,
            None => Duration::ZERO,
        };
        // Keys that were sent must be accounted for even if the request was cancelled, so the look has a budget of its
        // own.
        let budget = Budget::new(LOOK_TIMEOUT);
        let is_done =
            |sight: &Result<Option<Control>>| sight.as_ref().map_or(true, |now| now.as_ref().is_some_and(&is_current));
        let look = || self.agent.poll(delay, &budget, || self.read_focus(&budget), is_done)?;
        match if self.is_blind { Ok(None) } else { look() } {
            Ok(focus) => self.focus = focus,
            Err(error) => {
                tracing::debug!(code = ?error.code, "the focused control could not be read");
                let is_lasting = error.code == Code::Unsupported && self.window.is_some();
                (self.focus, self.is_blind) = (None, is_lasting || error.code == Code::TargetNotResponding);
            }
        }
        (self.other_keys, self.has_looked) = (Vec::new(), true);
        self.focus.clone()
    }

    /// The control that the next key will reach.
    fn receiver(&mut self) -> Option<Control> {
        match &self.focus {
            known if self.other_keys.is_empty() && (known.is_some() || self.has_looked) => known.clone(),
            known => {
                let left =
                    known.as_ref().filter(|known| !known.internal.multiline && self.other_keys.contains(&Key::Tab));
                let left = left.map(|left| left.id.clone());
                self.look(0, |now| Some(&now.id) != left.as_ref())
            }
        }
    }

    fn password_id<'c>(&self, control: Option<&'c Control>) -> Option<&'c str> {
        let id = control.map(|control| &*control.id).filter(|id| self.agent.concealed.is_password(id));
        id.or(self.is_locked.then_some(LOCK_SCREEN))
    }

    /// Takes note of the first of `chords`. Call it just before that key is sent.
    pub fn before(&mut self, chords: &[Chord]) {
        let Some(chord) = chords.first() else { return };
        if let Some(run) = self.run.as_mut().filter(|run| run.sent < run.text.len()) {
            run.sent += 1;
            return;
        }
        self.end_run();
        if chord.character().is_some() || matches!(chord.key, Key::Enter | Key::KeypadEnter) {
            self.agent.before_choosing(self.secrets);
        }
        if chord.character().is_some() {
            return self.begin_run(chords);
        }
        if let Some(edit) = Edit::of(chord) {
            // These keys leave the keyboard in its field, and matter only where a password has been typed.
            let password = self.secrets.has_entries().then(|| self.receiving_password()).flatten();
            return password.map_or((), |password| self.secrets.edit(&password, edit));
        }
        if let Some(paste) = self.paste_by(chord)
            && let Some(password) = self.receiving_password()
        {
            self.reached_a_password = true;
            return paste().ok().flatten().map_or((), |text| self.secrets.enter(&password, &text, None));
        }
        if opens_the_menu(chord) || chord.key == Key::Escape {
            let is_open = chord.key != Key::Escape && self.receiving_password().is_some();
            self.secrets.set_menu_open(is_open);
        }
        if !matches!(chord.key, Key::Modifier(_) | Key::CapsLock) {
            self.secrets.end_entry();
        }
        if !self.other_keys.contains(&chord.key) {
            self.other_keys.push(chord.key);
        }
    }

    /// If `chord` pastes, returns a function that reads the text which it pastes.
    fn paste_by(&self, Chord { modifiers, key }: &Chord) -> Option<impl FnOnce() -> Result<Option<String>> + use<'a>> {
        let (services, ctrl) = (&self.agent.desktop.services, modifiers.contains(&Modifier::Ctrl));
        let is_insert = *key == Key::Insert && modifiers.contains(&Modifier::Shift);
        let read = move || if is_insert && ctrl { services.primary_selection() } else { services.clipboard() };
        (is_insert || (*key == Key::Char('v') && ctrl)).then_some(read)
    }

    fn receiving_password(&mut self) -> Option<String> {
        let receiver = self.receiver();
        self.password_id(receiver.as_ref()).map(str::to_owned)
    }

    fn begin_run(&mut self, chords: &[Chord]) {
        let follows_a_move = self.focus.is_none() || !self.other_keys.is_empty();
        let start = self.receiver();
        // In a text of several lines, Enter is one more character.
        let takes_lines = start.as_ref().is_some_and(|start| start.internal.multiline && start.takes_text());
        let character = |chord: &Chord| chord.character().or((takes_lines && chord.key == Key::Enter).then_some('\n'));
        self.run = Some(Run { text: chords.iter().map_while(character).collect(), sent: 1, start, follows_a_move });
    }

    /// Stops asking for the focus. Call it when the app has stopped answering, since each look would only wait for it
    /// again.
    pub fn stop_looking(&mut self) {
        self.is_blind = true;
    }

    /// Works out which control the run of characters went to. Call it after the last key, however the sending ended.
    pub fn end_run(&mut self) {
        let Some(Run { text, sent, start, follows_a_move }) = self.run.take() else { return };
        let typed = String::from_iter(&text[..sent]);
        let came_from_a_field =
            |now: &Control| start.as_ref().is_some_and(|start| start.id != now.id && start.takes_text());
        let has_taken_it = |now: &Control| {
            let is_same = start.as_ref().is_some_and(|start| start.id == now.id);
            let has_changed = start.as_ref().is_some_and(|start| start.value != now.value);
            // After a Tab, another control may be only one of those that the keyboard has passed through.
            let has_moved = !is_same && !follows_a_move;
            let shows_it = now.value.as_ref().is_some_and(|value| now.value_truncated || value.contains(typed.trim()));
            // A field that has taken only some of the keys may be about to pass the keyboard on to a password control.
            let is_midway = sent > 1 && is_one_line(now) && !has_the_end_of(&typed, start.as_ref(), now);
            let has_reacted = has_moved || (is_same && has_changed);
            match now.password {
                true => came_from_a_field(now) || now.internal.password_chars.is_none_or(|held| held >= sent),
                false => typed.trim().is_empty() || shows_it || (has_reacted && !is_midway),
            }
        };
        let end = self.look(sent, has_taken_it);
        if let Some(field) = end
            .as_ref()
            .filter(|end| end.takes_text() && end.value.as_deref().is_some_and(is_all_masks) && !is_all_masks(&typed))
        {
            self.agent.concealed.note_password(&field.id);
        }
        if let Some(field) = end.as_ref().filter(|end| self.conceals && end.takes_text()) {
            self.agent.concealed.set_holds_secret(&field.id, true);
        }
        let (first, last) = (self.password_id(start.as_ref()), self.password_id(end.as_ref()));
        let Some(password) = last.or(first) else { return self.secrets.end_entry() };
        self.reached_a_password = true;
        let held = end
            .as_ref()
            .filter(|end| last.is_some() && !came_from_a_field(end))
            .and_then(|end| end.internal.password_chars);
        self.secrets.enter(password, &typed, held);
        self.secrets.add(&String::from_iter(&text));

        // A field that is full may pass the keyboard on, and nothing tells at which character it did. So every possible
        // piece becomes a secret.
        if end.as_ref().is_some_and(|end| came_from_a_field(end) && end.takes_text()) {
            for length in 1..sent.min(LONGEST_GUESS) {
                let pieces = [first.map(|_| &text[..length]), last.map(|_| &text[sent - length..sent])];
                pieces.into_iter().flatten().for_each(|piece| self.secrets.add(&String::from_iter(piece)));
            }
        }
    }
}
