//! Tells which menus and tooltips were opened from a tray icon. Apps name no owner for them, or else their main window,
//! which may be minimized or lie behind another app.

use super::{Display, OrFail};
use deskglove_model::{Handle, Point, Result, Window, WindowKind};
use x11rb::protocol::xproto::ConnectionExt as _;

/// An icon's menu or tooltip opens no further from it than this.
const REACH: i32 = 32;

/// This is remembered while the menu is open, since the pointer leaves the icon on its way to an item.
#[derive(Clone, Copy)]
pub(super) struct TrayMenu {
    icon: Handle,
    menu: Handle,
}

impl Display {
    /// A popup is an icon's if it was seen beside that icon while the pointer was on it. So are the popups that the same
    /// app opens on top of that one. `windows` has the topmost first.
    pub(super) fn give_icons_their_menus(&self, windows: &mut [Window]) -> Result<()> {
        let mut remembered = self.tray_menu.lock();
        let position = |handle| windows.iter().position(|window| window.handle == handle);
        remembered.take_if(|known| position(known.icon).and(position(known.menu)).is_none());
        if !windows.iter().any(Window::is_tray_icon) || !windows.iter().any(Window::is_transient) {
            return Ok(());
        }
        let pointer = self.connection.query_pointer(self.root).x11()?.reply().x11()?;
        let pointer = Point { x: pointer.root_x.into(), y: pointer.root_y.into() };
        let pointed = windows.iter().find(|icon| icon.is_tray_icon() && icon.rect.contains(pointer)).cloned();
        if let Some(icon) = pointed {
            let near = icon.rect.inflate(REACH, REACH);
            let is_beside = |popup: &Window| {
                popup.is_transient() && popup.same_process(&icon) && popup.rect.intersect(&near).is_some()
            };
            for popup in windows.iter_mut().rev().filter(|popup| is_beside(popup)) {
                popup.owner = Some(icon.handle);
                if popup.kind == WindowKind::Popup {
                    remembered.get_or_insert(TrayMenu { icon: icon.handle, menu: popup.handle });
                }
            }
        }
        let Some(TrayMenu { icon, menu }) = *remembered else { return Ok(()) };
        let mut from_menu_up = windows.iter_mut().rev().skip_while(|window| window.handle != menu).peekable();
        let pid = from_menu_up.peek().and_then(|menu| menu.pid);
        for popup in from_menu_up.filter(|window| window.is_transient() && window.pid == pid) {
            popup.owner = Some(icon);
        }
        Ok(())
    }
}
