//! The window manager: whether one runs, and which windows are its own furniture.

use super::{Display, Xid};
use deskglove_model::Result;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{EventMask, GetWindowAttributesReply};

#[derive(Clone, Copy)]
pub struct Manager {
    /// The window by which the manager announces itself.
    pub window: Xid,
    /// The bits of an id that are the same for all windows of one client.
    client_bits: u32,
}

impl Manager {
    pub fn find(display: &Display) -> Result<Option<Self>> {
        let window = display.property(display.root, display.atoms._NET_SUPPORTING_WM_CHECK)?.word();
        Ok(window.map(|window| Self { window, client_bits: !display.connection.setup().resource_id_mask }))
    }

    pub fn name(&self, display: &Display) -> Result<String> {
        Ok(display.property(self.window, display.atoms._NET_WM_NAME)?.text())
    }

    pub fn owns(&self, window: Xid) -> bool {
        window & self.client_bits == self.window & self.client_bits
    }

    /// Tells a frame or a row of tabs from a menu. Some managers mark both as override-redirect, but only a frame takes
    /// the requests of the windows inside it.
    pub fn is_frame(&self, window: Xid, attributes: &GetWindowAttributesReply) -> bool {
        self.owns(window) && attributes.all_event_masks.contains(EventMask::SUBSTRUCTURE_REDIRECT)
    }
}
