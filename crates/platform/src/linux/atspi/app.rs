//! Calls to one app. Many may be in flight at once, which is what makes tree reads fast.

use super::menus::Menus;
use super::reply_cache::{self, CallKey};
use super::window_cache::WindowCache;
use crate::control_is_gone;
use crate::linux::process;
use atspi_common::{Role, State};
use deskglove_model::control::toolkits::{self, Clues, Quirks};
use deskglove_model::{Code, Error, Handle, Rect, Result, text};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;
use tokio::sync::Semaphore;
use zbus::Connection;
use zbus::export::serde::{Serialize, de::DeserializeOwned};
use zbus::zvariant::{DynamicType, ObjectPath, OwnedObjectPath, OwnedValue, Type, Value};

pub const ROOT_PATH: &str = "/org/a11y/atspi/accessible/root";
const NULL_PATH: &str = "/org/a11y/atspi/null";
const MAX_IN_FLIGHT: usize = 256;
const MAX_REMEMBERED_WINDOWS: usize = 1000;

pub const ACCESSIBLE: &str = "org.a11y.atspi.Accessible";
pub const ACTION: &str = "org.a11y.atspi.Action";
const APPLICATION: &str = "org.a11y.atspi.Application";
pub const COMPONENT: &str = "org.a11y.atspi.Component";
pub const EDITABLE_TEXT: &str = "org.a11y.atspi.EditableText";
pub const HYPERLINK: &str = "org.a11y.atspi.Hyperlink";
const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
pub const SELECTION: &str = "org.a11y.atspi.Selection";
pub const TABLE: &str = "org.a11y.atspi.Table";
pub const TEXT: &str = "org.a11y.atspi.Text";
pub const VALUE: &str = "org.a11y.atspi.Value";

tokio::task_local! {
    /// Counts the replies that the current operation has received. If the count stands still, the app is stuck.
    pub static REPLIES: Arc<AtomicU64>;
}

pub type Reference = (String, OwnedObjectPath);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Object {
    bus: String,
    path: OwnedObjectPath,
}

impl From<Reference> for Object {
    fn from((bus, path): Reference) -> Self {
        Self { bus, path }
    }
}

impl Object {
    pub fn unless_null(reference: Reference) -> Option<Self> {
        (reference.1.as_str() != NULL_PATH && !reference.0.is_empty()).then(|| reference.into())
    }

    /// Returns another object of the same app.
    pub fn sibling(&self, path: ObjectPath<'static>) -> Self {
        Self { bus: self.bus.clone(), path: path.into() }
    }

    pub fn bus(&self) -> &str {
        &self.bus
    }

    pub fn id(&self) -> String {
        format!("{}{}", self.bus, self.path.as_str())
    }

    pub fn from_id(id: &str) -> Result<Self> {
        let parse = || {
            let (bus, path) = id.split_at(id.find('/')?);
            Some(Self { bus: bus.into(), path: path.try_into().ok()? })
        };
        parse().ok_or_else(control_is_gone)
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct States(u64);

impl States {
    pub fn from_words(words: &[u32]) -> Self {
        Self(words.iter().take(2).rev().fold(0, |bits, word| bits << 32 | u64::from(*word)))
    }

    pub fn of(states: &[State]) -> Self {
        Self(states.iter().fold(0, |bits, state| bits | *state as u64))
    }

    pub fn with(self, state: State) -> Self {
        Self(self.0 | state as u64)
    }

    pub fn has(self, state: State) -> bool {
        self.0 & state as u64 != 0
    }
}

pub struct App {
    pub root: Object,
    pub quirks: &'static Quirks,
    bus: Connection,
    /// The app's own socket, which spares each message a trip through the bus daemon.
    direct: Option<Connection>,
    in_flight: Semaphore,
    disconnected: AtomicBool,
    pub met_at: Instant,
    pub woken: AtomicBool,
    pub last_focus: Mutex<Option<Object>>,
    /// The objects that were last announced as showing, newest first. Some toolkits' context menus can be found in no
    /// other way.
    pub last_shown: Mutex<Vec<Object>>,
    pub menus: Menus,
    pub window_roots: Mutex<HashMap<Handle, Object>>,
    pub window_cache: tokio::sync::Mutex<Option<WindowCache>>,
}

impl App {
    pub async fn connect(bus: Connection, name: &str, pid: u32) -> Self {
        let mut app = Self {
            root: Object { bus: name.into(), path: ObjectPath::from_static_str_unchecked(ROOT_PATH).into() },
            quirks: &Quirks::DEFAULT,
            bus,
            direct: None,
            in_flight: Semaphore::new(MAX_IN_FLIGHT),
            disconnected: AtomicBool::new(false),
            met_at: Instant::now(),
            woken: AtomicBool::new(false),
            last_focus: Mutex::default(),
            last_shown: Mutex::default(),
            menus: Menus::default(),
            window_roots: Mutex::default(),
            window_cache: Default::default(),
        };
        let (toolkit, version, address) = tokio::join!(
            app.property::<String>(&app.root, APPLICATION, "ToolkitName"),
            app.property::<String>(&app.root, APPLICATION, "Version"),
            app.call::<String>(&app.root, APPLICATION, "GetApplicationBusAddress", ()),
        );
        app.quirks = toolkits::recognize(Clues {
            process: &process::name_of(pid).unwrap_or_default(),
            atspi_name: &toolkit.unwrap_or_default(),
            atspi_version: &version.unwrap_or_default(),
            ..Clues::default()
        });
        // Only a local socket is accepted, since other kinds of D-Bus address can name a host or a program to run.
        if let Some(address) = address.filter(|address| address.starts_with("unix:") && !address.contains(';'))
            && let Ok(builder) = zbus::connection::Builder::address(address.as_str())
        {
            app.direct = builder.p2p().build().await.ok();
        }
        let (is_known_toolkit, has_own_socket) = (*app.quirks != Quirks::DEFAULT, app.direct.is_some());
        tracing::debug!(pid, toolkit = app.quirks.label, is_known_toolkit, has_own_socket, "connected to an app");
        app
    }

    pub fn remember_root(&self, window: Handle, root: Object) {
        let mut remembered = self.window_roots.lock();
        if remembered.len() >= MAX_REMEMBERED_WINDOWS {
            remembered.clear();
        }
        remembered.insert(window, root);
    }

    /// Fails if the app went away, since missing replies would then look like missing controls.
    pub fn ensure_connected(&self) -> Result<()> {
        if self.disconnected.load(Ordering::Relaxed) {
            return Err(Error::new(Code::NoWindow, "the app closed while its controls were being read"));
        }
        Ok(())
    }

    /// Sends one call, bypassing the cache. Returns `None` if the app answers with an error, as it does for an
    /// interface that the object lacks.
    pub async fn send<R: DeserializeOwned + Type>(
        &self,
        object: &Object,
        interface: &str,
        method: &str,
        body: impl Serialize + DynamicType,
    ) -> Option<R> {
        let _slot = self.in_flight.acquire().await.ok()?;
        let is_own = object.bus == self.root.bus;
        let (connection, destination) = match &self.direct {
            Some(direct) if is_own => (direct, None),
            _ => (&self.bus, Some(object.bus.as_str())),
        };
        let reply = connection.call_method(destination, &object.path, Some(interface), method, &body).await;
        let _ = REPLIES.try_with(|replies| replies.fetch_add(1, Ordering::Relaxed));
        let lost = match &reply {
            Err(zbus::Error::MethodError(name, ..)) => name.ends_with(".ServiceUnknown") || name.ends_with(".NoReply"),
            Err(zbus::Error::InputOutput(_)) => true,
            _ => false,
        };
        self.disconnected.fetch_or(lost && is_own, Ordering::Relaxed);
        reply.ok()?.body().deserialize().ok()
    }

    /// Calls a method. During a tree read, the reply may come from the reply cache.
    pub async fn call<R: DeserializeOwned + Type + Clone + Send + Sync + 'static>(
        &self,
        object: &Object,
        interface: &str,
        method: &str,
        body: impl Serialize + DynamicType + Hash,
    ) -> Option<R> {
        reply_cache::or_ask(object, CallKey::new(method, &body), || self.send(object, interface, method, body)).await
    }

    async fn ask_property<R: TryFrom<OwnedValue>>(&self, object: &Object, interface: &str, name: &str) -> Option<R> {
        self.send::<OwnedValue>(object, PROPERTIES, "Get", (interface, name)).await?.try_into().ok()
    }

    pub async fn property<R>(&self, object: &Object, interface: &str, name: &str) -> Option<R>
    where
        R: TryFrom<OwnedValue> + Clone + Send + Sync + 'static,
    {
        reply_cache::or_ask(object, CallKey::new(name, ()), || self.ask_property(object, interface, name)).await
    }

    pub async fn set_number(&self, object: &Object, number: f64) -> Option<()> {
        self.send(object, PROPERTIES, "Set", (VALUE, "CurrentValue", Value::F64(number))).await
    }

    pub async fn related(
        &self,
        object: &Object,
        interface: &str,
        method: &str,
        body: impl Serialize + DynamicType + Hash,
    ) -> Option<Object> {
        Object::unless_null(self.call(object, interface, method, body).await?)
    }

    pub async fn parent(&self, object: &Object) -> Option<Object> {
        let fields = self.ask_property::<zbus::zvariant::Structure>(object, ACCESSIBLE, "Parent").await?;
        let [Value::Str(bus), Value::ObjectPath(path)] = fields.fields() else { return None };
        Object::unless_null((bus.to_string(), path.to_owned().into()))
    }

    pub async fn children(&self, object: &Object) -> Vec<Object> {
        let children: Vec<Reference> = self.call(object, ACCESSIBLE, "GetChildren", ()).await.unwrap_or_default();
        children.into_iter().filter_map(Object::unless_null).collect()
    }

    pub async fn child(&self, object: &Object, index: i32) -> Option<Object> {
        self.related(object, ACCESSIBLE, "GetChildAtIndex", (index,)).await
    }

    pub async fn child_count(&self, object: &Object) -> i32 {
        self.property(object, ACCESSIBLE, "ChildCount").await.unwrap_or_default()
    }

    pub async fn index_in_parent(&self, object: &Object) -> Option<i32> {
        self.call(object, ACCESSIBLE, "GetIndexInParent", ()).await.filter(|index| *index >= 0)
    }

    pub async fn name(&self, object: &Object) -> String {
        self.property(object, ACCESSIBLE, "Name").await.unwrap_or_default()
    }

    pub async fn role(&self, object: &Object) -> Role {
        role_from(self.call(object, ACCESSIBLE, "GetRole", ()).await.unwrap_or_default())
    }

    /// Returns `None` for an object that no longer exists.
    pub async fn states(&self, object: &Object) -> Option<States> {
        let words: Vec<u32> = self.call(object, ACCESSIBLE, "GetState", ()).await?;
        Some(States::from_words(&words)).filter(|states| !states.has(State::Defunct))
    }

    pub async fn attributes(&self, object: &Object) -> HashMap<String, String> {
        self.call(object, ACCESSIBLE, "GetAttributes", ()).await.unwrap_or_default()
    }

    /// The coordinates in which the app is asked for positions: 0 is the screen's, and 1 the window's.
    pub fn coordinate_type(&self) -> u32 {
        u32::from(self.quirks.knows_no_screen_position)
    }

    /// Returns the object's rectangle in the app's own coordinates.
    pub async fn extents(&self, object: &Object) -> Option<Rect> {
        let (x, y, width, height) = self.call(object, COMPONENT, "GetExtents", (self.coordinate_type(),)).await?;
        // GTK 3 puts what has no position at the lowest integer.
        Some(if x == i32::MIN || y == i32::MIN { Rect::default() } else { Rect::at(x, y, width, height) })
    }

    pub async fn extents_in_parent(&self, object: &Object) -> Option<Rect> {
        const IN_PARENT: u32 = 2;
        let (x, y, width, height) = self.call(object, COMPONENT, "GetExtents", (IN_PARENT,)).await?;
        Some(Rect::at(x, y, width, height))
    }

    /// Returns at most `max_chars` of the object's text, and whether there is more.
    pub async fn text(&self, object: &Object, max_chars: usize) -> Option<(String, bool)> {
        let length: i32 = self.property(object, TEXT, "CharacterCount").await?;
        if length <= 0 {
            return Some(Default::default());
        }
        // Qt counts UTF-16 units, so twice as many are fetched and the cut is made here.
        let wanted = i32::try_from(max_chars.saturating_mul(2).saturating_add(2)).unwrap_or(i32::MAX);
        // A bridge answers with nothing for a text that it cannot encode, which must not pass for an empty one.
        let text = self.call::<String>(object, TEXT, "GetText", (0, length.min(wanted))).await;
        let mut text = text.filter(|text| !text.is_empty())?;
        if self.quirks.pads_wide_characters {
            let mut follows_wide = false;
            text.retain(|c| !std::mem::replace(&mut follows_wide, c.len_utf16() == 2) || c != '\u{feff}');
        }
        let truncated = text::truncate(&mut text, max_chars);
        Some((text, truncated))
    }
}

pub fn role_from(number: u32) -> Role {
    // at-spi 2.56 added a role for switches.
    const SWITCH: u32 = 130;
    Role::try_from(number).unwrap_or(if number == SWITCH { Role::CheckBox } else { Role::Unknown })
}
