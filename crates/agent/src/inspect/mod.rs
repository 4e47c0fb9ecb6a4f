//! Live trees and properties. A *session* holds what is known of one window, and keeps its sources connected. It has a
//! *stream* for each of the window's trees that callers follow.

mod control_properties;
mod keys;
mod properties;
mod snapshot;
mod stream;
mod trees;

use crate::Agent;
use crate::sources::Connections;
use deskglove_model::live::{LiveTreeSpec, digest};
use deskglove_model::protocol::inspect::{AwaitChange, Changes, Subject, TreeChanges};
use deskglove_model::window::WindowRef;
use deskglove_model::{Code, Handle, Result};
use deskglove_platform::{Budget, View, WatchGuard};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};
use stream::{Stream, StreamState};

const MAX_SESSIONS: usize = 16;
const MAX_STREAMS: usize = 16;
/// After this long without a request, a window's connections are closed, and its cursors lead to a snapshot.
const IDLE_LIMIT: Duration = Duration::from_secs(10 * 60);
/// How long a waiting stream may take to notice a cancellation, or what another caller's read found.
const WAKE_INTERVAL: Duration = Duration::from_millis(250);

struct Session {
    connections: Arc<Connections>,
    _watches: Vec<WatchGuard>,
    /// The streams, each with a digest of its options and of what may be run to read it.
    streams: Mutex<VecDeque<(u64, Arc<Stream>)>>,
}

/// The open sessions, each with the time of its last use. The most recent one comes last.
type Open = Mutex<VecDeque<(Handle, Instant, Arc<Session>)>>;

pub struct Sessions {
    open: Arc<Open>,
    start_sweeper: Once,
}

impl Default for Sessions {
    fn default() -> Self {
        Self { open: Arc::default(), start_sweeper: Once::new() }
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
    fn stream(&self, subject: &Subject, spec: LiveTreeSpec) -> Arc<Stream> {
        let plugins: Vec<_> = subject.plugins.iter().map(|plugin| (&plugin.name, &plugin.command)).collect();
        let (id, mut streams) = (digest((spec.plain(), subject.may_run_code, plugins)), self.streams.lock());
        if let Some((_, stream)) = streams.iter().find(|(own, _)| *own == id) {
            return stream.clone();
        }
        let stream = Arc::new(Stream::new(spec.plain()));
        streams.truncate(MAX_STREAMS - 1);
        streams.push_front((id, stream.clone()));
        stream
    }
}

/// Serves one request about one window.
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
        let Sessions { open, start_sweeper } = sessions;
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
                let window = self.inspected_view(sessions, subject.handle)?.window;
                tracing::debug!(window = subject.handle, "starting to follow a window's trees");
                let connections = self.sources.connections.of(subject.handle);
                let _watches = self.sources.watch(&window, &connections.hints);
                let new = Arc::new(Session { connections, _watches, streams: Mutex::default() });
                let weak = Arc::downgrade(open);
                start_sweeper.call_once(|| _ = std::thread::spawn(|| close_idle_ones(weak)));
                used(Some(new.clone())).unwrap_or(new)
            }
        };
        Ok(Inspector { agent: self, sessions, session, subject, budget })
    }

    pub(crate) fn tree_changes(&self, sessions: &Sessions, request: &TreeChanges, budget: &Budget) -> Result<Changes> {
        let (inspector, began) = (self.inspector(sessions, &request.subject, budget)?, Instant::now());
        let (stream, cursor) = (inspector.session.stream(&request.subject, request.spec), request.cursor.as_deref());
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
        let stream = inspector.session.stream(&request.subject, request.spec);
        let Some(seen) = request.seen else {
            // An existing tree is not read again, since what has changed after the subscriber's own read is still news
            // to it.
            if stream.state().latest.is_none() {
                inspector.refresh(&stream, Instant::now())?;
            }
            return Ok(stream.state().version);
        };
        let patience = budget.within(Duration::from_millis(request.wait_ms));
        // Other errors are waited out, since an app that is stuck may come back.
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

    /// Reads the stream's tree, unless another caller has begun a read after `since`.
    fn refresh(&self, stream: &Stream, since: Instant) -> Result<()> {
        stream.refresh(since, &self.session.connections.hints, |before| self.read(stream.spec, before))
    }

    /// Reads at each hint, and now and then without one, until there is news or `patience` ends.
    fn follow(&self, stream: &Stream, patience: &Budget, is_news: impl Fn(&StreamState) -> bool) -> Result<()> {
        let hints = &self.session.connections.hints;
        loop {
            let schedule = match stream.state() {
                state if is_news(&state) || patience.expired() => return Ok(()),
                state => state.schedule,
            };
            let until = |time: Instant| time.saturating_duration_since(Instant::now());
            hints.doze_past(schedule.mark, WAKE_INTERVAL, &patience.within(until(schedule.due).min(WAKE_INTERVAL)))?;
            if hints.mark() != schedule.mark || until(schedule.due).is_zero() {
                let woken = Instant::now();
                patience.sleep(until(schedule.not_before))?;
                self.refresh(stream, woken)?;
            }
        }
    }
}
