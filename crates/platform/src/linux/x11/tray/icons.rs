//! The docked icons. Each is embedded, by the XEmbed protocol, in a window of ours that is called its socket.
//!
//! An icon may vanish at any moment, so a request about one that fails is never an error of the tray.

use crate::linux::x11::Xid;
use x11rb::CURRENT_TIME;
use x11rb::connection::Connection;
use x11rb::errors::ReplyOrIdError;
use x11rb::protocol::Event;
use x11rb::protocol::xfixes::{ConnectionExt as _, SaveSetMapping, SaveSetMode, SaveSetTarget};
use x11rb::protocol::xproto::{
    AtomEnum, CONFIGURE_NOTIFY_EVENT, ChangeWindowAttributesAux, ClientMessageEvent, ConfigureNotifyEvent,
    ConfigureWindowAux, ConnectionExt as _, CreateWindowAux, EventMask, PropMode, Screen, StackMode, WindowClass,
};
use x11rb::rust_connection::RustConnection;
use x11rb::wrapper::ConnectionExt as _;

/// An icon beyond this many is not docked.
pub const MAX_ICONS: usize = 32;
const SIDE: u16 = 24;
/// Both light and dark icons show on this grey.
const BACKGROUND: u32 = 0x90_90_90;
const XEMBED_EMBEDDED_NOTIFY: u32 = 0;
const XEMBED_MAPPED: u32 = 1;

pub type Outcome<T> = Result<T, ReplyOrIdError>;

x11rb::atom_manager! {
    pub Atoms: AtomsCookie {
        MANAGER,
        _DESKGLOVE_TRAY_ICON,
        _NET_SUPPORTING_WM_CHECK,
        _NET_SYSTEM_TRAY_OPCODE,
        _NET_SYSTEM_TRAY_ORIENTATION,
        _NET_SYSTEM_TRAY_S0,
        _XEMBED,
        _XEMBED_INFO,
    }
}

#[derive(Clone, Copy)]
struct Docked {
    icon: Xid,
    socket: Xid,
    /// The app may have changed its mind about whether the icon shows.
    has_new_info: bool,
    /// The app has asked for another size or place, or has taken one.
    is_misplaced: bool,
}

pub struct Icons<'a> {
    connection: &'a RustConnection,
    atoms: &'a Atoms,
    screen: &'a Screen,
    /// An icon keeps its slot when others go, so that it never moves away from under a click.
    slots: [Option<Docked>; MAX_ICONS],
}

impl<'a> Icons<'a> {
    pub fn new(connection: &'a RustConnection, atoms: &'a Atoms, screen: &'a Screen) -> Self {
        Self { connection, atoms, screen, slots: [None; MAX_ICONS] }
    }

    /// Slots run leftwards from the bottom right corner, and then in further rows above.
    fn corner_of(&self, slot: usize) -> (i16, i16) {
        let (width, height) = (self.screen.width_in_pixels, self.screen.height_in_pixels);
        let per_row = (width / SIDE).max(1);
        let back = |length: u16, steps: u16| length.saturating_sub((steps + 1) * SIDE) as i16;
        (back(width, slot as u16 % per_row), back(height, slot as u16 / per_row))
    }

    fn find(&mut self, icon: Xid) -> Option<&mut Docked> {
        self.slots.iter_mut().flatten().find(|docked| docked.icon == icon)
    }

    pub fn dock(&mut self, icon: Xid) -> Outcome<()> {
        let Self { connection, atoms, screen, .. } = *self;
        let is_ours = icon & !connection.setup().resource_id_mask == connection.setup().resource_id_base;
        let free = self.slots.iter().position(Option::is_none);
        let Some(slot) = free.filter(|_| !is_ours && icon != screen.root && self.find(icon).is_none()) else {
            return Ok(());
        };
        // The window manager leaves such a window alone, so it gets no frame and never the focus.
        let (socket, (x, y)) = (connection.generate_id()?, self.corner_of(slot));
        let aux = CreateWindowAux::new()
            .override_redirect(1)
            .background_pixel(BACKGROUND)
            .event_mask(EventMask::SUBSTRUCTURE_NOTIFY | EventMask::SUBSTRUCTURE_REDIRECT);
        connection.create_window(0, socket, screen.root, x, y, SIDE, SIDE, 0, WindowClass::INPUT_OUTPUT, 0, &aux)?;
        connection.change_property32(
            PropMode::REPLACE,
            socket,
            atoms._DESKGLOVE_TRAY_ICON,
            AtomEnum::WINDOW,
            &[icon],
        )?;
        if connection.reparent_window(icon, socket, 0, 0)?.check().is_err() {
            connection.destroy_window(socket)?;
            return Ok(());
        }
        // Without this, the end of the tray would destroy the icon, which toolkits do not expect.
        connection.xfixes_change_save_set(SaveSetMode::INSERT, SaveSetTarget::ROOT, SaveSetMapping::UNMAP, icon)?;
        connection
            .change_window_attributes(icon, &ChangeWindowAttributesAux::new().event_mask(EventMask::PROPERTY_CHANGE))?;
        let embedded =
            ClientMessageEvent::new(32, icon, atoms._XEMBED, [CURRENT_TIME, XEMBED_EMBEDDED_NOTIFY, 0, socket, 0]);
        connection.send_event(false, icon, EventMask::NO_EVENT, embedded)?;
        self.slots[slot] = Some(Docked { icon, socket, has_new_info: true, is_misplaced: true });
        Ok(())
    }

    /// Handles an event without waiting for the X server. What takes longer is left to `update`.
    pub fn note(&mut self, event: &Event) -> Outcome<()> {
        let Self { connection, atoms, .. } = *self;
        match event {
            Event::DestroyNotify(gone) => self.release(gone.event, gone.window)?,
            Event::ReparentNotify(moved) if moved.parent != moved.event => self.release(moved.event, moved.window)?,
            Event::MapRequest(asked) => drop(connection.map_window(asked.window)?),
            // A socket shows only while its icon does.
            Event::MapNotify(shown) if self.find(shown.window).is_some() => {
                connection.configure_window(shown.event, &on_top())?;
                connection.map_window(shown.event)?;
            }
            Event::UnmapNotify(hidden) if self.find(hidden.window).is_some() => {
                drop(connection.unmap_window(hidden.event)?)
            }
            Event::ConfigureRequest(asked) => self.find(asked.window).into_iter().for_each(|it| it.is_misplaced = true),
            Event::ConfigureNotify(now) if (now.x, now.y, now.width, now.height) != (0, 0, SIDE, SIDE) => {
                self.find(now.window).into_iter().for_each(|it| it.is_misplaced = true);
            }
            Event::PropertyNotify(changed) if changed.atom == atoms._XEMBED_INFO => {
                self.find(changed.window).into_iter().for_each(|it| it.has_new_info = true);
            }
            // A window manager that has just started stacks its windows above all that was there before.
            Event::PropertyNotify(changed) if changed.atom == atoms._NET_SUPPORTING_WM_CHECK => {
                for docked in self.slots.iter().flatten() {
                    connection.configure_window(docked.socket, &on_top())?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn release(&mut self, socket: Xid, icon: Xid) -> Outcome<()> {
        let is_it = |docked: &mut Docked| (docked.socket, docked.icon) == (socket, icon);
        if self.slots.iter_mut().any(|slot| slot.take_if(is_it).is_some()) {
            let (target, mapping) = (SaveSetTarget::ROOT, SaveSetMapping::UNMAP);
            self.connection.xfixes_change_save_set(SaveSetMode::DELETE, target, mapping, icon)?;
            self.connection.destroy_window(socket)?;
        }
        Ok(())
    }

    /// Gives each icon its size, and shows or hides it as its app wants.
    pub fn update(&mut self) -> Outcome<()> {
        for slot in 0..MAX_ICONS {
            let Some(docked) = self.slots[slot] else { continue };
            self.slots[slot] = Some(Docked { has_new_info: false, is_misplaced: false, ..docked });
            if docked.is_misplaced {
                self.fit(docked.icon, self.corner_of(slot))?;
            }
            if docked.has_new_info {
                self.show_or_hide(docked.icon)?;
            }
        }
        Ok(())
    }

    fn fit(&self, icon: Xid, (x, y): (i16, i16)) -> Outcome<()> {
        let whole = ConfigureWindowAux::new().x(0).y(0).width(u32::from(SIDE)).height(u32::from(SIDE)).border_width(0);
        self.connection.configure_window(icon, &whole)?;
        // A toolkit waits for an answer even if nothing has changed, and learns its place on the screen from it.
        let answer = ConfigureNotifyEvent {
            response_type: CONFIGURE_NOTIFY_EVENT,
            event: icon,
            window: icon,
            x,
            y,
            width: SIDE,
            height: SIDE,
            ..ConfigureNotifyEvent::default()
        };
        self.connection.send_event(false, icon, EventMask::STRUCTURE_NOTIFY, answer)?;
        Ok(())
    }

    /// An icon that says nothing is shown.
    fn show_or_hide(&self, icon: Xid) -> Outcome<()> {
        let info = self.connection.get_property(false, icon, self.atoms._XEMBED_INFO, AtomEnum::ANY, 0, 2)?.reply();
        let flags = info.ok().and_then(|info| info.value32()?.nth(1));
        match flags.is_none_or(|flags| flags & XEMBED_MAPPED != 0) {
            true => self.connection.map_window(icon)?,
            false => self.connection.unmap_window(icon)?,
        };
        Ok(())
    }
}

fn on_top() -> ConfigureWindowAux {
    ConfigureWindowAux::new().stack_mode(StackMode::ABOVE)
}
