//! The window manager: whether one runs, and which windows are its frames.

use super::{Display, Xid};
use deskglove_model::Result;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt as _, EventMask, GetWindowAttributesReply};

const MAX_FRAME_DEPTH: usize = 3;
const MAX_FRAME_PARTS: usize = 200;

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

    fn owns(&self, window: Xid) -> bool {
        window & self.client_bits == self.window & self.client_bits
    }

    /// Tells a frame, a row of tabs or a task bar from a menu, since some managers mark them all as override-redirect. A
    /// frame either takes the requests of the windows inside it, or holds a managed window further down.
    pub fn is_frame(&self, display: &Display, window: Xid, attributes: &GetWindowAttributesReply) -> bool {
        if !attributes.override_redirect || !self.owns(window) {
            return false;
        }
        if attributes.all_event_masks.contains(EventMask::SUBSTRUCTURE_REDIRECT) {
            return true;
        }
        let is_frame = display.known_frames.lock().contains(&window) || holds_managed_window(display, window);
        if is_frame {
            display.known_frames.lock().insert(window);
        }
        is_frame
    }
}

/// Looks for `WM_STATE`, which a manager puts on each window that it has taken on.
fn holds_managed_window(display: &Display, frame: Xid) -> bool {
    let mut level = vec![frame];
    for _ in 0..MAX_FRAME_DEPTH {
        let asked: Vec<_> = level.iter().filter_map(|xid| display.connection.query_tree(*xid).ok()).collect();
        let children = asked.into_iter().filter_map(|family| family.reply().ok()).flat_map(|family| family.children);
        level = children.take(MAX_FRAME_PARTS).collect();
        let states: Vec<_> =
            level.iter().filter_map(|xid| display.property(*xid, display.atoms.WM_STATE).ok()).collect();
        if states.into_iter().any(|state| state.word().is_some()) {
            return true;
        }
    }
    false
}
