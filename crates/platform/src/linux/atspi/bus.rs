//! The accessibility bus: finding it, the apps on it, and what they announce.

use super::app::App;
use deskglove_model::{Advice, Code, Error, Result};
use futures_util::StreamExt;
use futures_util::future::join_all;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use zbus::zvariant::{OwnedObjectPath, OwnedValue, Structure, Value};
use zbus::{Connection, MessageStream};

const REGISTRY: &str = "org.a11y.atspi.Registry";
const STATE_SIGNALS: &str = "type='signal',interface='org.a11y.atspi.Event.Object',member='StateChanged'";
const REMEMBERED_SHOWN: usize = 16;
const SIGNAL_QUEUE: usize = 256;

pub struct Bus {
    connection: Connection,
    address: String,
    follows_showing: AtomicBool,
    /// Both maps are keyed by bus name, which the bus never reuses.
    pids: Mutex<HashMap<String, u32>>,
    apps: Mutex<HashMap<String, Arc<App>>>,
}

pub fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Unsupported, format!("controls cannot be read: the accessibility bus does not answer ({cause})"))
        .next(Advice::DiagnoseOrUsePixels)
}

async fn connect_to(address: &str) -> zbus::Result<Connection> {
    zbus::connection::Builder::address(address)?.build().await
}

/// Asks apps to send an event, for as long as `connection` lasts. They send only those that someone has registered for.
pub async fn register(connection: &Connection, event: &str) -> zbus::Result<()> {
    // Given one app's name, at-spi 2.46 still tells them all, and from stale memory: the bus may then drop the registry.
    const ALL_APPS: &str = "";
    let (path, body) = ("/org/a11y/atspi/registry", (event, Vec::<String>::new(), ALL_APPS));
    connection.call_method(Some(REGISTRY), path, Some(REGISTRY), "RegisterEvent", &body).await.map(drop)
}

async fn address_from_session_bus() -> zbus::Result<String> {
    let session = Connection::session().await?;
    session
        .call_method(Some("org.a11y.Bus"), "/org/a11y/bus", Some("org.a11y.Bus"), "GetAddress", &())
        .await?
        .body()
        .deserialize()
}

/// Whether the desktop tells apps to switch accessibility on.
pub async fn announced_to_apps() -> Option<bool> {
    let (session, property) = (Connection::session().await.ok()?, ("org.a11y.Status", "IsEnabled"));
    let reply = session.call_method(
        Some("org.a11y.Bus"),
        "/org/a11y/bus",
        Some("org.freedesktop.DBus.Properties"),
        "Get",
        &property,
    );
    reply.await.ok()?.body().deserialize::<OwnedValue>().ok()?.try_into().ok()
}

impl Bus {
    /// Looks where apps look: the environment, the root window, then the session bus, which starts it if need be.
    pub async fn connect(from_display: Option<String>) -> Result<Arc<Self>> {
        let open = async |address: String| Ok::<_, zbus::Error>((connect_to(&address).await?, address));
        let mut connection = None;
        for address in std::env::var("AT_SPI_BUS_ADDRESS").into_iter().chain(from_display) {
            if connection.is_none() {
                connection = open(address).await.ok();
            }
        }
        let (connection, address) = match connection {
            Some(connection) => connection,
            None => open(address_from_session_bus().await.map_err(unavailable)?).await.map_err(unavailable)?,
        };
        let bus = Arc::new(Self {
            connection,
            address,
            follows_showing: false.into(),
            pids: Mutex::default(),
            apps: Mutex::default(),
        });
        bus.follow_states().await.map_err(unavailable)?;
        tracing::debug!("connected to the accessibility bus");
        Ok(bus)
    }

    async fn follow_states(self: &Arc<Self>) -> zbus::Result<()> {
        let mut signals = MessageStream::for_match_rule(STATE_SIGNALS, &self.connection, Some(SIGNAL_QUEUE)).await?;
        let weak = Arc::downgrade(self);
        tokio::spawn(async move {
            while let (Some(Ok(signal)), Some(bus)) = (signals.next().await, weak.upgrade()) {
                bus.note_state(&signal);
            }
        });
        // Registering for this one state makes Qt send all changes of state.
        register(&self.connection, "object:state-changed:focused").await
    }

    /// Asks apps to announce what starts to show. Without X11, open menus are known in no other way.
    pub async fn follow_showing(&self) -> zbus::Result<()> {
        if self.follows_showing.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        register(&self.connection, "object:state-changed:showing").await
    }

    /// An id of this start of the bus. Each start numbers its apps anew.
    pub fn instance(&self) -> &str {
        self.connection.server_guid().as_str()
    }

    pub async fn connect_again(&self) -> zbus::Result<Connection> {
        connect_to(&self.address).await
    }

    fn note_state(&self, signal: &zbus::Message) -> Option<()> {
        let (header, body) = (signal.header(), signal.body());
        let body = body.deserialize::<Structure>().ok()?;
        let [Value::Str(state), Value::I32(1), ..] = body.fields() else { return None };
        let app = self.apps.lock().get(header.sender()?.as_str())?.clone();
        let object = app.root.sibling(header.path()?.to_owned());
        match state.as_str() {
            "focused" => *app.last_focus.lock() = Some(object),
            "showing" | "visible" if !app.quirks.context_menus_hang_nowhere => app.menus.note_shown(object),
            "showing" => {
                app.menus.note_shown(object.clone());
                let mut shown = app.last_shown.lock();
                shown.insert(0, object);
                shown.truncate(REMEMBERED_SHOWN);
            }
            _ => {}
        }
        Some(())
    }

    pub async fn is_alive(&self) -> bool {
        let daemon = Some("org.freedesktop.DBus");
        self.connection.call_method(daemon, "/org/freedesktop/DBus", daemon, "GetId", &()).await.is_ok()
    }

    /// Returns the bus names of all apps. Only the registry is asked, so a frozen app delays nothing.
    pub async fn app_names(&self) -> Result<Vec<String>> {
        let (root, interface) = (super::app::ROOT_PATH, Some("org.a11y.atspi.Accessible"));
        let reply = self
            .connection
            .call_method(Some(REGISTRY), root, interface, "GetChildren", &())
            .await
            .map_err(unavailable)?;
        let apps: Vec<(String, OwnedObjectPath)> = reply.body().deserialize().map_err(unavailable)?;
        let names: Vec<_> = apps.into_iter().map(|(name, _)| name).collect();
        self.pids.lock().retain(|name, _| names.contains(name));
        self.apps.lock().retain(|name, _| names.contains(name));
        Ok(names)
    }

    pub async fn pid_of(&self, name: &str) -> Option<u32> {
        if let Some(pid) = self.pids.lock().get(name) {
            return Some(*pid);
        }
        let (daemon, body) = (Some("org.freedesktop.DBus"), (name,));
        let reply =
            self.connection.call_method(daemon, "/org/freedesktop/DBus", daemon, "GetConnectionUnixProcessID", &body);
        let pid = reply.await.ok()?.body().deserialize().ok()?;
        self.pids.lock().insert(name.to_owned(), pid);
        Some(pid)
    }

    /// Whether the process has yet to answer for the first time, or may be busy preparing to answer more.
    pub fn is_new(&self, pid: u32, period: Duration) -> bool {
        let names: Vec<_> =
            self.pids.lock().iter().filter(|(_, own)| **own == pid).map(|(name, _)| name.clone()).collect();
        let apps = self.apps.lock();
        names
            .iter()
            .filter_map(|name| apps.get(name))
            .all(|app| app.quirks.is_slow_at_first && app.met_at.elapsed() < period)
    }

    /// Returns the apps of a process. One that mixes toolkits has an app for each.
    pub async fn apps_of(&self, pid: u32) -> Result<Vec<Arc<App>>> {
        let names = self.app_names().await?;
        let pids = join_all(names.iter().map(|name| self.pid_of(name))).await;
        let mut apps = Vec::new();
        for (name, _) in names.into_iter().zip(pids).filter(|(_, owner)| *owner == Some(pid)) {
            apps.push(self.app(name, pid).await);
        }
        Ok(apps)
    }

    pub async fn app(&self, name: String, pid: u32) -> Arc<App> {
        if let Some(known) = self.apps.lock().get(&name) {
            return known.clone();
        }
        let met = Arc::new(App::connect(self.connection.clone(), &name, pid).await);
        self.apps.lock().entry(name).or_insert(met).clone()
    }
}
