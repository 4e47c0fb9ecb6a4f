//! Live trees and properties. A session holds what is known of one window, and its connections.

mod control_properties;
mod properties;
mod slots;
mod stream;
mod trees;

use crate::Agent;
use deskglove_model::live::{Lens, digest};
use deskglove_model::protocol::inspect::{AwaitChange, Changes, Subject, TreeChanges};
use deskglove_model::window::WindowRef;
use deskglove_model::{Code, Handle, Result};
use deskglove_platform::{Activity, Budget, View};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};
use stream::{State, Stream};

const MAX_SESSIONS: usize = 16;
const MAX_STREAMS: usize = 16;
/// Then a window's connections are closed, and its cursors lead to a snapshot.
const IDLE_LIMIT: Duration = Duration::from_secs(10 * 60);
/// How long a waiting stream may take to notice a cancellation, or what another caller's read found.
const DOZE: Duration = Duration::from_millis(250);

struct Session {
    hints: Arc<Activity>,
    _watch: Option<Box<dyn Send + Sync>>,
    providers: slots::Slots,
    /// Each with a digest of its lens and of what may be done to read it.
    streams: Mutex<VecDeque<(u64, Arc<Stream>)>>,
}

/// The one that was used last comes last.
type Open = Mutex<VecDeque<(Handle, Instant, Arc<Session>)>>;

pub struct Sessions {
    open: Arc<Open>,
    tidying: Once,
}

impl Default for Sessions {
    fn default() -> Self {
        Self { open: Arc::default(), tidying: Once::new() }
    }
}

fn close_idle_ones(open: Weak<Open>) {
    while let Some(open) = open.upgrade() {
        open.lock().retain(|(_, used, _)| used.elapsed() < IDLE_LIMIT);
        drop(open);
        std::thread::sleep(IDLE_LIMIT / 10);
    }
}

impl Session {
    fn stream(&self, subject: &Subject, lens: Lens) -> Arc<Stream> {
        let plugins: Vec<_> = subject.plugins.iter().map(|plugin| (&plugin.name, &plugin.command)).collect();
        let (id, mut streams) = (digest((lens.plain(), subject.may_run_code, plugins)), self.streams.lock());
        if let Some((_, stream)) = streams.iter().find(|(own, _)| *own == id) {
            return stream.clone();
        }
        let stream = Arc::new(Stream::new(lens.plain()));
        streams.truncate(MAX_STREAMS - 1);
        streams.push_front((id, stream.clone()));
        stream
    }
}

/// One request's way to its window.
struct Inspector<'a> {
    agent: &'a Agent,
    sessions: &'a Sessions,
    session: Arc<Session>,
    subject: &'a Subject,
    budget: &'a Budget,
}

impl Agent {
    fn inspected_view(&self, sessions: &Sessions, handle: Handle) -> Result<View> {
        let list = self.desktop.windows.list()?;
        sessions.open.lock().retain(|(own, ..)| list.get(*own).is_some());
        self.view(&list, list.resolve(WindowRef::Handle(handle))?)
    }

    fn inspector<'a>(
        &'a self,
        sessions: &'a Sessions,
        subject: &'a Subject,
        budget: &'a Budget,
    ) -> Result<Inspector<'a>> {
        let Sessions { open, tidying } = sessions;
        let used = |new: Option<Arc<Session>>| {
            let mut open = open.lock();
            let known =
                open.iter().position(|(handle, ..)| *handle == subject.handle).and_then(|place| open.remove(place));
            let session = known.map(|(.., session)| session).or(new)?;
            open.push_back((subject.handle, Instant::now(), session.clone()));
            (open.len() > MAX_SESSIONS).then(|| open.pop_front());
            Some(session)
        };
        let session = match used(None) {
            Some(session) => session,
            None => {
                let (window, hints) =
                    (self.inspected_view(sessions, subject.handle)?.window, Arc::<Activity>::default());
                self.desktop.inspection.watch(&window, &hints);
                let _watch = window.pid.and_then(|pid| self.desktop.controls.watch(pid, &hints));
                let new = Arc::new(Session { hints, _watch, providers: Default::default(), streams: Mutex::default() });
                let weak = Arc::downgrade(open);
                tidying.call_once(|| _ = std::thread::spawn(|| close_idle_ones(weak)));
                used(Some(new.clone())).unwrap_or(new)
            }
        };
        Ok(Inspector { agent: self, sessions, session, subject, budget })
    }

    pub(crate) fn tree_changes(&self, sessions: &Sessions, request: &TreeChanges, budget: &Budget) -> Result<Changes> {
        let (inspector, began) = (self.inspector(sessions, &request.subject, budget)?, Instant::now());
        let (stream, cursor) = (inspector.session.stream(&request.subject, request.lens), request.cursor.as_deref());
        if let Some(rest) = cursor.and_then(|cursor| stream.state().rest_after(cursor, request.max_chars)) {
            return Ok(rest);
        }
        if !(request.after_notice && stream.state().was_just_announced()) {
            inspector.refresh(&stream, began)?;
        }
        let patience = budget.within(Duration::from_millis(request.wait_ms));
        inspector.follow(&stream, &patience, |state| !state.is_at(cursor))?;
        Ok(stream.state().changes_since(cursor, request.max_chars))
    }

    pub(crate) fn await_change(&self, sessions: &Sessions, request: &AwaitChange, budget: &Budget) -> Result<u64> {
        let inspector = self.inspector(sessions, &request.subject, budget)?;
        let stream = inspector.session.stream(&request.subject, request.lens);
        let Some(seen) = request.seen else {
            // Not afresh: what has changed since the subscriber's own read is still news to it.
            if stream.state().latest.is_none() {
                inspector.refresh(&stream, Instant::now())?;
            }
            return Ok(stream.state().version);
        };
        let patience = budget.within(Duration::from_millis(request.wait_ms));
        // An app that is stuck may come back.
        while let Err(error) = inspector.follow(&stream, &patience, |state| state.version != seen) {
            if error.code == Code::NoWindow {
                return Err(error);
            }
            budget.check()?;
        }
        Ok(stream.state().announce(seen))
    }
}

impl Inspector<'_> {
    fn view(&self) -> Result<View> {
        let view = self.agent.inspected_view(self.sessions, self.subject.handle)?;
        self.agent.check_responding(&view.window, self.budget).map(|()| view)
    }

    /// A read that another caller began after `since` serves this one too.
    fn refresh(&self, stream: &Stream, since: Instant) -> Result<()> {
        stream.refresh(since, &self.session.hints, |before| self.read(stream.lens, before))
    }

    /// Reads at each hint, and now and then without one, until there is news or `patience` ends.
    fn follow(&self, stream: &Stream, patience: &Budget, is_news: impl Fn(&State) -> bool) -> Result<()> {
        let hints = &self.session.hints;
        loop {
            let pace = match stream.state() {
                state if is_news(&state) || patience.expired() => return Ok(()),
                state => state.pace,
            };
            let until = |time: Instant| time.saturating_duration_since(Instant::now());
            hints.doze_past(pace.mark, DOZE, &patience.within(until(pace.due).min(DOZE)))?;
            if hints.mark() != pace.mark || until(pace.due).is_zero() {
                let woken = Instant::now();
                patience.sleep(until(pace.rested))?;
                self.refresh(stream, woken)?;
            }
        }
    }
}
