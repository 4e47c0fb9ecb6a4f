//! The connection to the X server, shared by windows, capture and input.

use super::events::Events;
use super::tray_menus::TrayMenu;
use deskglove_model::{Code, Error, Result};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::sync::Arc;
use tracing::debug;
use x11rb::connection::Connection;
use x11rb::cookie::Cookie;
use x11rb::protocol::damage::{self, ConnectionExt as _};
use x11rb::protocol::xkb::ConnectionExt as _;
use x11rb::protocol::xproto::{
    Atom, AtomEnum, ChangeWindowAttributesAux, ClientMessageEvent, ConnectionExt as _, CreateWindowAux, EventMask,
    GetPropertyReply, WindowClass,
};
use x11rb::rust_connection::RustConnection;

pub(super) type Xid = u32;

/// The longest property that is read, in 32-bit words.
const MAX_PROPERTY_WORDS: u32 = 4096;

x11rb::atom_manager! {
    pub Atoms: AtomsCookie {
        AT_SPI_BUS,
        WM_CHANGE_STATE,
        WM_PROTOCOLS,
        WM_STATE,
        WM_WINDOW_ROLE,
        XFree86_VT,
        XIM_SERVERS,
        _DESKGLOVE_BORROWED_KEYS,
        _DESKGLOVE_FENCE,
        _DESKGLOVE_SUSPENDED_ACCESS_X,
        _DESKGLOVE_TRAY_ICON,
        _GTK_APPLICATION_ID,
        _GTK_FRAME_EXTENTS,
        _NET_ACTIVE_WINDOW,
        _NET_CLIENT_LIST,
        _NET_CLIENT_LIST_STACKING,
        _NET_CLOSE_WINDOW,
        _NET_FRAME_EXTENTS,
        _NET_MOVERESIZE_WINDOW,
        _NET_SUPPORTING_WM_CHECK,
        _NET_WM_NAME,
        _NET_WM_PID,
        _NET_WM_PING,
        _NET_WM_STATE,
        _NET_WM_STATE_HIDDEN,
        _NET_WM_STATE_MAXIMIZED_HORZ,
        _NET_WM_STATE_MAXIMIZED_VERT,
        _NET_WM_STATE_MODAL,
        _NET_WM_WINDOW_TYPE,
        _NET_WM_WINDOW_TYPE_DESKTOP,
        _NET_WM_WINDOW_TYPE_DIALOG,
        _NET_WM_WINDOW_TYPE_DND,
        _NET_WM_WINDOW_TYPE_DOCK,
        _NET_WM_WINDOW_TYPE_SPLASH,
        _NET_WM_WINDOW_TYPE_TOOLTIP,
    }
}

/// Turns any of x11rb's errors into ours.
pub(super) trait OrFail<T> {
    fn x11(self) -> Result<T>;
}

impl<T, E: std::error::Error> OrFail<T> for Result<T, E> {
    fn x11(self) -> Result<T> {
        self.map_err(|error| Error::failed(format!("the X server failed a request: {error}")))
    }
}

/// A property that was asked for. A window that is gone reads as one without it.
pub(super) struct Property<'a>(Cookie<'a, RustConnection, GetPropertyReply>);

impl Property<'_> {
    pub(super) fn words(self) -> Vec<u32> {
        self.0.reply().ok().and_then(|reply| Some(reply.value32()?.collect())).unwrap_or_default()
    }

    pub(super) fn word(self) -> Option<u32> {
        self.words().first().copied()
    }

    pub(super) fn text(self) -> String {
        let Ok(reply) = self.0.reply() else { return String::new() };
        String::from_utf8(reply.value)
            .unwrap_or_else(|latin1| latin1.as_bytes().iter().copied().map(char::from).collect())
    }
}

pub struct Display {
    pub(super) connection: RustConnection,
    pub(super) root: Xid,
    pub(super) atoms: Atoms,
    /// An unmapped window of ours. Moving it shows when the window manager has caught up.
    pub(super) sync_window: Xid,
    pub(super) damage: Option<damage::Damage>,
    pub(super) events: Events,
    /// The frames that took a search to recognise. A frame stays one for as long as it exists.
    pub(super) known_frames: Mutex<HashSet<Xid>>,
    pub(super) tray_menu: Mutex<Option<TrayMenu>>,
}

impl Display {
    pub fn open(on_lost: fn()) -> Result<Arc<Self>> {
        let (connection, screen) = RustConnection::connect(None).map_err(|error| {
            let is_set = std::env::var_os("DISPLAY").is_some_and(|display| !display.is_empty());
            let cause = if is_set { error.to_string() } else { "DISPLAY is not set".into() };
            Error::new(Code::SessionUnusable, format!("cannot open the X display: {cause}"))
                .next("ask the user to set DISPLAY and XAUTHORITY for the server, or in this desktop's command")
        })?;
        let root = connection.setup().roots.get(screen).ok_or_else(|| Error::failed("the display has no screen"))?.root;
        let atoms = Atoms::new(&connection).x11()?.reply().x11()?;
        connection.xkb_use_extension(1, 0).x11()?.reply().x11()?;

        // Qt's answers to pings arrive through the first mask, and those of other toolkits through the second.
        let watched = EventMask::STRUCTURE_NOTIFY | EventMask::SUBSTRUCTURE_NOTIFY | EventMask::PROPERTY_CHANGE;
        connection.change_window_attributes(root, &ChangeWindowAttributesAux::new().event_mask(watched)).x11()?;
        let sync_window = connection.generate_id().x11()?;
        let aux = CreateWindowAux::new();
        connection.create_window(0, sync_window, root, -1, -1, 1, 1, 0, WindowClass::INPUT_OUTPUT, 0, &aux).x11()?;

        let has_damage = connection.damage_query_version(1, 1).is_ok_and(|version| version.reply().is_ok());
        let damage = has_damage.then(|| connection.generate_id()).transpose().x11()?;
        debug!(waits_follow_drawing = has_damage, "connected to the X server");
        if let Some(damage) = damage {
            connection.damage_create(damage, root, damage::ReportLevel::NON_EMPTY).x11()?;
        }
        connection.flush().x11()?;

        let display = Arc::new(Self {
            connection,
            root,
            atoms,
            sync_window,
            damage,
            events: Events::default(),
            known_frames: Mutex::default(),
            tray_menu: Mutex::default(),
        });
        let listener = display.clone();
        std::thread::spawn(move || {
            listener.listen();
            on_lost();
        });
        Ok(display)
    }

    pub fn accessibility_bus_address(&self) -> Option<String> {
        Some(self.property(self.root, self.atoms.AT_SPI_BUS).ok()?.text()).filter(|address| !address.is_empty())
    }

    pub(super) fn property(&self, window: Xid, name: impl Into<Atom>) -> Result<Property<'_>> {
        self.connection
            .get_property(false, window, name.into(), AtomEnum::ANY, 0, MAX_PROPERTY_WORDS)
            .map(Property)
            .x11()
    }

    pub(super) fn tell_window_manager(&self, window: Xid, message: Atom, data: [u32; 5]) -> Result<()> {
        let mask = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
        self.connection.send_event(false, self.root, mask, ClientMessageEvent::new(32, window, message, data)).x11()?;
        self.connection.flush().x11()
    }

    /// Asks for the focus. This is also a round trip, so everything sent before has been carried out when it returns.
    pub(super) fn input_focus(&self) -> Result<Xid> {
        Ok(self.connection.get_input_focus().x11()?.reply().x11()?.focus)
    }

    /// Lists `window` and its ancestors below the root, innermost first.
    pub(super) fn ancestry(&self, window: Xid) -> Vec<Xid> {
        const MAX_DEPTH: usize = 32;
        let parent = |child: &Xid| Some(self.connection.query_tree(*child).ok()?.reply().ok()?.parent);
        // Focus values 0 and 1 are None and PointerRoot.
        std::iter::successors(Some(window), parent)
            .take_while(|xid| *xid > 1 && *xid != self.root)
            .take(MAX_DEPTH)
            .collect()
    }
}
