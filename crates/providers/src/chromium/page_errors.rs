//! Collects what a browser's pages throw and do not catch, and the pages and scripts that it cannot load, over a DevTools
//! connection of its own.

use super::devtools::{DevTools, PendingReply};
use super::load_failures::{Frame, Frames, LogEntry};
use super::replies::{Attached, Incoming, Processes};
use deskglove_model::text::without_middle;
use deskglove_model::{Error, Result};
use deskglove_platform::Budget;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Weak};
use std::time::Duration;

const MAX_ERRORS: usize = 10;
const MAX_ERROR_CHARS: usize = 600;
const MAX_SESSIONS: usize = 256;
/// A browser gets this long after its launch to serve the protocol.
const CONNECTING_TIME: Duration = Duration::from_secs(60);
const CONNECTING_PAUSE: Duration = Duration::from_millis(50);
/// A page that takes longer to answer is busy or shows a dialog. Its errors then come with a later call.
const CATCH_UP_TIME: Duration = Duration::from_millis(500);
const WATCHED_KINDS: [&str; 3] = ["page", "iframe", "webview"];
const WORKER: &str = "worker";
/// What the browser's own pages and its extensions throw is no fault of the app.
const BROWSERS_OWN: [&str; 3] = ["chrome:", "chrome-", "devtools:"];

#[derive(Deserialize)]
#[serde(tag = "method", content = "params", rename_all_fields = "camelCase")]
enum Event {
    #[serde(rename = "Target.targetCreated")]
    Created { target_info: TargetInfo },
    #[serde(rename = "Target.attachedToTarget")]
    Attached { session_id: String, target_info: TargetInfo },
    #[serde(rename = "Target.detachedFromTarget")]
    Detached { session_id: String },
    #[serde(rename = "Runtime.exceptionThrown")]
    Thrown { timestamp: f64, exception_details: Thrown },
    /// A rejected promise has got a handler after all.
    #[serde(rename = "Runtime.exceptionRevoked")]
    Revoked { exception_id: i64 },
    #[serde(rename = "Inspector.targetCrashed")]
    Crashed {},
    #[serde(rename = "Page.frameNavigated")]
    Navigated { frame: Frame },
    #[serde(rename = "Log.entryAdded")]
    Logged { entry: LogEntry },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TargetInfo {
    target_id: String,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Thrown {
    exception_id: i64,
    /// Words such as "Uncaught (in promise)".
    text: String,
    url: String,
    line_number: u32,
    exception: ThrownValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ThrownValue {
    /// For an `Error`, this is its message and its stack.
    description: Option<String>,
    value: Option<Value>,
}

impl Thrown {
    fn describe(&self) -> String {
        let what = self.exception.description.clone().or(self.exception.value.as_ref().map(Value::to_string));
        let mut text = format!("{} {}", self.text, what.unwrap_or_default()).trim_end().to_owned();
        if !self.url.is_empty() && !text.contains(&self.url) {
            text += &format!("\n    at {}:{}", self.url, self.line_number.saturating_add(1));
        }
        without_middle(&text, MAX_ERROR_CHARS)
    }
}

#[derive(Clone, PartialEq)]
struct PageError {
    session: String,
    id: i64,
    timestamp: f64,
    text: String,
}

impl PageError {
    /// An error that no script has thrown. The browser tries a page again by itself, so it counts only once.
    fn of_loading(text: String) -> Self {
        Self { session: String::new(), id: -1, timestamp: 0.0, text: without_middle(&text, MAX_ERROR_CHARS) }
    }
}

#[derive(Default)]
struct Errors {
    first: Vec<PageError>,
    /// The first of those that no action has reported yet.
    new: Vec<PageError>,
}

impl Errors {
    fn add(&mut self, error: PageError) {
        // A page that comes back from the browser's cache tells its errors again.
        if self.first.iter().any(|known| known.timestamp == error.timestamp && known.text == error.text) {
            return;
        }
        for list in [&mut self.first, &mut self.new].into_iter().filter(|list| list.len() < MAX_ERRORS) {
            list.push(error.clone());
        }
    }
}

/// A page, a frame or a worker.
struct Session {
    /// The method that it is asked in order to catch up with it.
    question: &'static str,
    pending: Option<PendingReply>,
}

struct Connection {
    devtools: DevTools,
    sessions: HashMap<String, Session>,
}

#[derive(Default)]
struct Shared {
    connection: Mutex<Option<Connection>>,
    errors: Mutex<Errors>,
    launched_with: Vec<String>,
}

/// Dropping this closes the connection.
pub struct PageErrors(Arc<Shared>);

/// Errors are noted at once, so that they are known before any later reply. Changes of targets call for requests, and so
/// go to another thread.
fn on_event(message: Incoming, shared: &Weak<Shared>, targets: &SyncSender<Event>) -> Option<()> {
    let event = serde_json::from_value(json!({ "method": message.method, "params": message.params })).ok()?;
    let (shared, session) = (shared.upgrade()?, message.session_id);
    let mut errors = shared.errors.lock();
    match event {
        Event::Thrown { exception_details: thrown, .. }
            if BROWSERS_OWN.iter().any(|own| thrown.url.starts_with(own)) => {}
        Event::Thrown { timestamp, exception_details: thrown } => {
            errors.add(PageError { session, id: thrown.exception_id, timestamp, text: thrown.describe() })
        }
        Event::Crashed {} => {
            errors.add(PageError { session, id: -1, timestamp: f64::NAN, text: "The page's process crashed".into() })
        }
        Event::Navigated { frame } => errors.add(PageError::of_loading(frame.failure(&shared.launched_with)?)),
        Event::Logged { entry } => errors.add(PageError::of_loading(entry.failure()?)),
        Event::Revoked { exception_id } => {
            let Errors { first, new } = &mut *errors;
            for list in [first, new] {
                list.retain(|error| (&error.session, error.id) != (&session, exception_id));
            }
        }
        Event::Created { .. } | Event::Attached { .. } | Event::Detached { .. } => targets.try_send(event).ok()?,
    }
    Some(())
}

impl Connection {
    fn attach(&mut self, target: &str) -> Result<()> {
        let (params, budget) = (json!({ "targetId": target, "flatten": true }), Budget::new(CONNECTING_TIME));
        let Attached { session_id } = self.devtools.call("", "Target.attachToTarget", params, &budget)?;
        // A page's workers are found only through the page.
        let workers = json!({ "autoAttach": true, "waitForDebuggerOnStart": false, "flatten": true, "filter": [{ "type": WORKER }] });
        self.devtools.send(&session_id, "Target.setAutoAttach", workers, false)?;
        self.devtools.send(&session_id, "Page.enable", json!({}), false)?;
        self.devtools.send(&session_id, "Log.enable", json!({}), false)?;
        // The browser may send no event for a navigation that is under way now, so a page is always asked what it shows.
        self.listen_to(session_id, "Page.getFrameTree")
    }

    /// This also has the target tell what it threw before now.
    fn listen_to(&mut self, session: String, question: &'static str) -> Result<()> {
        self.devtools.send(&session, "Runtime.enable", json!({}), false)?;
        self.sessions.insert(session, Session { question, pending: None });
        Ok(())
    }

    fn follow(&mut self, event: Event) {
        match event {
            Event::Created { target_info: TargetInfo { target_id, kind } }
                if WATCHED_KINDS.contains(&kind.as_str()) && self.sessions.len() < MAX_SESSIONS =>
            {
                // A target may be gone again by now.
                let _ = self.attach(&target_id);
            }
            Event::Attached { session_id, target_info }
                if target_info.kind == WORKER && self.sessions.len() < MAX_SESSIONS =>
            {
                let _ = self.listen_to(session_id, "Runtime.getIsolateId");
            }
            Event::Detached { session_id } => _ = self.sessions.remove(&session_id),
            _ => {}
        }
    }

    /// Returns the frames that the pages show. A page answers in order, so its earlier errors have arrived by then.
    fn catch_up(&mut self, budget: &Budget) -> Vec<Frames> {
        let mut asked = Vec::new();
        for (id, Session { question, pending }) in &mut self.sessions {
            if pending.as_ref().is_none_or(|pending| !pending.is_open()) {
                *pending = self.devtools.send(id, question, json!({}), false).ok();
                asked.extend(pending.as_ref());
            }
        }
        asked.into_iter().filter_map(|pending| pending.result_within(budget)).collect()
    }
}

fn connect(port: u16, is_ours: &dyn Fn(u32) -> bool, shared: &Weak<Shared>) -> Result<(Connection, Receiver<Event>)> {
    let (budget, (sender, targets), listeners) =
        (Budget::new(CONNECTING_TIME), sync_channel(MAX_SESSIONS), shared.clone());
    let mut devtools = DevTools::connect(port, move |event: Option<Incoming>| {
        event.and_then(|event| on_event(event, &listeners, &sender));
    })?;
    let listed: Processes = devtools.call("", "SystemInfo.getProcessInfo", json!({}), &budget)?;
    let mut browsers = listed.process_info.iter().filter(|process| process.kind == "browser");
    if !browsers.any(|browser| u32::try_from(browser.id).is_ok_and(is_ours)) {
        return Err(Error::failed("the port belongs to another browser"));
    }
    let mut connection = Connection { devtools, sessions: HashMap::new() };
    // Pages are not attached to automatically, since the browser would then hold each new popup up for us.
    let discover = json!({ "discover": true });
    connection.devtools.call::<IgnoredAny>("", "Target.setDiscoverTargets", discover, &budget)?;
    targets.try_iter().for_each(|event| connection.follow(event));
    Ok((connection, targets))
}

fn watch(port: u16, is_ours: &dyn Fn(u32) -> bool, shared: &Weak<Shared>) -> Option<()> {
    let patience = Budget::new(CONNECTING_TIME);
    let (connection, targets) = loop {
        match connect(port, is_ours, shared) {
            Ok(connected) => break connected,
            Err(_) if patience.expired() || shared.strong_count() == 0 => return None,
            Err(_) => std::thread::sleep(CONNECTING_PAUSE),
        }
    };
    tracing::debug!(port, "collecting the errors of a browser's pages");
    *shared.upgrade()?.connection.lock() = Some(connection);
    for event in targets {
        shared.upgrade()?.connection.lock().as_mut()?.follow(event);
    }
    *shared.upgrade()?.connection.lock() = None;
    Some(())
}

impl PageErrors {
    /// Connects in the background, as soon as a browser whose process `is_ours` accepts serves the port.
    pub fn watch(port: u16, launched_with: &[String], is_ours: impl Fn(u32) -> bool + Send + 'static) -> Self {
        let shared = Arc::new(Shared { launched_with: launched_with.into(), ..Shared::default() });
        let weak = Arc::downgrade(&shared);
        std::thread::spawn(move || watch(port, &is_ours, &weak));
        Self(shared)
    }

    pub fn is_connected(&self) -> bool {
        self.0.connection.lock().is_some()
    }

    fn caught_up(&self, budget: &Budget) -> parking_lot::MutexGuard<'_, Errors> {
        let budget = budget.within(CATCH_UP_TIME);
        let shown =
            self.0.connection.lock().as_mut().map(|connection| connection.catch_up(&budget)).unwrap_or_default();
        let mut errors = self.0.errors.lock();
        for failure in shown.iter().filter_map(|shown| shown.frame_tree.frame.failure(&self.0.launched_with)) {
            errors.add(PageError::of_loading(failure));
        }
        errors
    }

    /// The first errors since the browser's launch.
    pub fn first(&self, budget: &Budget) -> Vec<String> {
        self.caught_up(budget).first.iter().map(|error| error.text.clone()).collect()
    }

    /// The first errors since the last call of this method.
    pub fn take_new(&self, budget: &Budget) -> Vec<String> {
        self.caught_up(budget).new.drain(..).map(|error| error.text).collect()
    }
}
