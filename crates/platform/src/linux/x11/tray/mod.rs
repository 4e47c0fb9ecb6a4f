//! A system tray for a display that has none, by the freedesktop System Tray Protocol.
//!
//! The tray has no panel. Each icon gets a small window of its own in a corner of the screen, so an empty tray shows
//! nothing.

mod icons;
mod manager;

use super::OrFail;
use deskglove_model::{Error, Result};
use manager::TrayManager;
use std::time::Duration;
use x11rb::reexports::x11rb_protocol::parse_display::parse_display;
use x11rb::rust_connection::{DefaultStream, RustConnection};

/// How long the tray waits before it tries again to take its place.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// Serves as the tray of `display` for as long as this process lives. Apps find the tray as soon as this returns.
pub fn start(display: String, cookie: [u8; 16]) -> Result<()> {
    let open = move || TrayManager::claim(connect(&display, &cookie)?).x11();
    let mut manager = open()?;
    std::thread::spawn(move || {
        loop {
            // Serving ends when another tray takes over, or when a client has the X server cut this connection.
            let _ = manager.map(TrayManager::serve);
            std::thread::sleep(RETRY_INTERVAL);
            manager = open().unwrap_or_default();
        }
    });
    Ok(())
}

/// The display and its cookie are passed in, since the process that started the X server has neither in its environment.
fn connect(display: &str, cookie: &[u8]) -> Result<RustConnection> {
    let parsed = parse_display(Some(display)).x11()?;
    let reached = parsed.connect_instruction().find_map(|address| DefaultStream::connect(&address).ok());
    let (stream, _) = reached.ok_or_else(|| Error::failed("the tray cannot reach the X server"))?;
    RustConnection::connect_to_stream_with_auth_info(stream, 0, b"MIT-MAGIC-COOKIE-1".into(), cookie.into()).x11()
}
