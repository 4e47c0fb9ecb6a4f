//! The owner of the tray's selection, which takes the apps' requests to dock.

use super::icons::{Atoms, Icons, MAX_ICONS, Outcome};
use crate::linux::x11::Xid;
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xfixes::ConnectionExt as _;
use x11rb::protocol::xproto::{
    AtomEnum, ChangeWindowAttributesAux, ClientMessageEvent, ConnectionExt as _, CreateWindowAux, EventMask, PropMode,
    WindowClass,
};
use x11rb::rust_connection::RustConnection;
use x11rb::wrapper::ConnectionExt as _;
use x11rb::{CURRENT_TIME, NONE};

const SYSTEM_TRAY_REQUEST_DOCK: u32 = 0;
const ORIENTATION_HORIZONTAL: u32 = 0;
/// Requests beyond this many are dropped until the waiting ones have been served.
const MAX_WAITING: usize = 4 * MAX_ICONS;

pub struct TrayManager {
    connection: RustConnection,
    atoms: Atoms,
}

impl TrayManager {
    /// Becomes the display's tray. Returns `None` if it has one already.
    pub fn claim(connection: RustConnection) -> Outcome<Option<Self>> {
        let atoms = Atoms::new(&connection)?.reply()?;
        let (selection, Some(screen)) = (atoms._NET_SYSTEM_TRAY_S0, connection.setup().roots.first()) else {
            return Ok(None);
        };
        if connection.get_selection_owner(selection)?.reply()?.owner != NONE {
            return Ok(None);
        }
        connection.xfixes_query_version(1, 0)?.reply()?;
        let (root, owner) = (screen.root, connection.generate_id()?);
        let unmanaged = CreateWindowAux::new().override_redirect(1);
        connection.create_window(0, owner, root, -1, -1, 1, 1, 0, WindowClass::INPUT_ONLY, 0, &unmanaged)?;
        let orientation = atoms._NET_SYSTEM_TRAY_ORIENTATION;
        connection.change_property32(
            PropMode::REPLACE,
            owner,
            orientation,
            AtomEnum::CARDINAL,
            &[ORIENTATION_HORIZONTAL],
        )?;
        connection
            .change_window_attributes(root, &ChangeWindowAttributesAux::new().event_mask(EventMask::PROPERTY_CHANGE))?;
        connection.set_selection_owner(owner, selection, CURRENT_TIME)?;
        // Apps that run already dock their icons when they hear this.
        let announcement = ClientMessageEvent::new(32, root, atoms.MANAGER, [CURRENT_TIME, selection, owner, 0, 0]);
        connection.send_event(false, root, EventMask::STRUCTURE_NOTIFY, announcement)?.check()?;
        Ok(Some(Self { connection, atoms }))
    }

    /// Returns when another tray has taken over, or the connection has ended. The icons then go back to their apps.
    pub fn serve(self) -> Outcome<()> {
        let Self { connection, atoms } = &self;
        let Some(screen) = connection.setup().roots.first() else { return Ok(()) };
        let mut icons = Icons::new(connection, atoms, screen);
        loop {
            // Whatever needs an answer of the X server waits until the events are drained. So an app that floods the
            // tray cannot make them pile up.
            let mut waiting: Vec<Xid> = Vec::new();
            let mut next = Some(connection.wait_for_event()?);
            while let Some(event) = next {
                match event {
                    Event::ClientMessage(message) if message.type_ == atoms._NET_SYSTEM_TRAY_OPCODE => {
                        let [_, opcode, icon, ..] = message.data.as_data32();
                        if opcode == SYSTEM_TRAY_REQUEST_DOCK && waiting.len() < MAX_WAITING {
                            waiting.push(icon);
                        }
                    }
                    // Any app can make up an event, so only the X server's own are believed.
                    _ if event.sent_event() => {}
                    Event::SelectionClear(_) => return Ok(()),
                    _ => icons.note(&event)?,
                }
                next = connection.poll_for_event()?;
            }
            waiting.into_iter().try_for_each(|icon| icons.dock(icon))?;
            icons.update()?;
            connection.flush()?;
        }
    }
}
