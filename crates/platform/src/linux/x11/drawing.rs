//! Tracks which parts of one window are redrawn, through the DAMAGE extension.

use super::window_list::xid_of;
use super::{Display, Xid};
use deskglove_model::{Rect, Window};
use std::sync::Arc;
use x11rb::connection::Connection;
use x11rb::protocol::damage::{ConnectionExt as _, Damage, ReportLevel};
use x11rb::protocol::xfixes::{ConnectionExt as _, Region};
use x11rb::protocol::xproto::ConnectionExt as _;

pub struct Drawing {
    display: Arc<Display>,
    window: Xid,
    damage: Damage,
    region: Region,
}

impl Drawing {
    /// Returns `None` if the server does not report drawing.
    pub fn follow(display: &Arc<Display>, window: &Window) -> Option<Self> {
        let (connection, window) = (&display.connection, xid_of(window.handle));
        display.damage?;
        connection.xfixes_query_version(2, 0).ok()?.reply().ok()?;
        let (damage, region) = (connection.generate_id().ok()?, connection.generate_id().ok()?);
        connection.xfixes_create_region(region, &[]).ok()?;
        let drawing = Self { display: display.clone(), window, damage, region };
        connection.damage_create(damage, window, ReportLevel::NON_EMPTY).ok()?.check().ok().map(|()| drawing)
    }

    /// Returns the parts that were drawn since the last call, in screen pixels.
    pub fn take(&self) -> Option<Vec<Rect>> {
        let Display { connection, root, .. } = &*self.display;
        let moved = connection.damage_subtract(self.damage, x11rb::NONE, self.region).ok()?;
        let parts = connection.xfixes_fetch_region(self.region).ok()?;
        let origin = connection.translate_coordinates(self.window, *root, 0, 0).ok()?.reply().ok()?;
        moved.check().ok()?;
        let (x, y) = (i32::from(origin.dst_x), i32::from(origin.dst_y));
        let parts = parts.reply().ok()?.rectangles.into_iter();
        Some(
            parts
                .map(|part| {
                    Rect::at(x + i32::from(part.x), y + i32::from(part.y), part.width.into(), part.height.into())
                })
                .collect(),
        )
    }
}

impl Drop for Drawing {
    fn drop(&mut self) {
        let connection = &self.display.connection;
        // The damage is gone already if the window is.
        let _ = connection.damage_destroy(self.damage).map(|cookie| cookie.ignore_error());
        let _ = connection.xfixes_destroy_region(self.region);
        let _ = connection.flush();
    }
}
