//! Listens for changes in one app. Each listener has a connection of its own, so that apps stop sending events once it
//! closes.

use super::app::{ACCESSIBLE, App, Object, ROOT_PATH};
use super::bus::{Bus, register};
use crate::Activity;
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use std::collections::HashSet;
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use zbus::{Connection, MessageStream};

const SIGNALS: &str = "type='signal',interface='org.a11y.atspi.Event.Object'";
const SIGNAL_QUEUE: usize = 256;
const MAX_ANNOUNCED: usize = 4096;
const EVENTS: [&str; 8] = [
    "object:bounds-changed",
    "object:children-changed",
    "object:model-changed",
    "object:property-change",
    "object:selection-changed",
    "object:state-changed",
    "object:text-changed",
    "object:visible-data-changed",
];

pub struct Watch(JoinHandle<()>);

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn listen<F>(
    connection: &Connection,
    sender: Option<&str>,
    hear: impl FnOnce(MessageStream) -> F,
) -> zbus::Result<Watch>
where
    F: Future<Output = ()> + Send + 'static,
{
    let rule = sender.map_or(SIGNALS.into(), |sender| format!("{SIGNALS},sender='{sender}'"));
    let signals = MessageStream::for_match_rule(rule.as_str(), connection, Some(SIGNAL_QUEUE)).await?;
    // The listener starts before the registration, since a full queue of signals would hold up the replies to that.
    let watch = Watch(tokio::spawn(hear(signals)));
    try_join_all(EVENTS.map(|event| register(connection, event))).await.map(|_| watch)
}

pub async fn start(bus: Arc<Bus>, pid: u32, hints: Arc<Activity>) -> zbus::Result<Watch> {
    let connection = bus.connect_again().await?;
    let hear = async move |mut signals: MessageStream| {
        while let Some(Ok(signal)) = signals.next().await {
            let sender = signal.header().sender().map(ToString::to_string).unwrap_or_default();
            if bus.pid_of(&sender).await == Some(pid) {
                hints.note();
            }
        }
    };
    listen(&connection, None, hear).await
}

/// The objects that an app's events have named.
pub struct Announcements {
    connection: Connection,
    root: Object,
    callers: mpsc::Sender<oneshot::Sender<HashSet<Object>>>,
    _watch: Watch,
}

impl Announcements {
    pub async fn of(bus: &Bus, app: &App) -> zbus::Result<Self> {
        let (connection, root) = (bus.connect_again().await?, app.root.clone());
        let (callers, mut waiting) = mpsc::channel::<oneshot::Sender<_>>(1);
        let hear = async move |mut signals: MessageStream| {
            let mut named = HashSet::new();
            loop {
                tokio::select! {
                    // Signals come first, so that a caller of `take` gets all that arrived before it.
                    biased;
                    signal = signals.next() => {
                        let Some(Ok(signal)) = signal else { return };
                        let header = signal.header();
                        let path = header.path().filter(|_| named.len() < MAX_ANNOUNCED);
                        named.extend(path.map(|path| root.sibling(path.to_owned())));
                    }
                    Some(caller) = waiting.recv() => drop(caller.send(std::mem::take(&mut named))),
                }
            }
        };
        let _watch = listen(&connection, Some(app.root.bus()), hear).await?;
        Ok(Self { connection, root: app.root.clone(), callers, _watch })
    }

    /// Returns the objects that were named since the last call, up to this moment, or `None` if some may be missing.
    pub async fn take(&self) -> Option<HashSet<Object>> {
        // The app's reply comes after every event that it has sent so far.
        self.connection.call_method(Some(self.root.bus()), ROOT_PATH, Some(ACCESSIBLE), "GetRole", &()).await.ok()?;
        let (caller, taken) = oneshot::channel();
        self.callers.send(caller).await.ok()?;
        taken.await.ok().filter(|named| named.len() < MAX_ANNOUNCED)
    }
}
