//! Pointer input through XTEST.

use super::events::WINDOW_MANAGER_TIMEOUT;
use super::keyboard::X11Keyboard;
use super::{Display, OrFail};
use crate::{Budget, Input, KeyUse, Keyboard};
use deskglove_model::protocol::act::Button;
use deskglove_model::{Point, Result};
use std::sync::Arc;
use std::time::Duration;
use x11rb::protocol::xproto::{self, ConnectionExt as _};
use x11rb::protocol::xtest::ConnectionExt as _;

pub struct X11Input(pub Arc<Display>);

impl Display {
    /// Queues one event. Only a round trip after it shows that it was delivered.
    pub(super) fn fake(&self, event: u8, detail: u8, at: Point) -> Result<()> {
        self.connection
            .xtest_fake_input(event, detail, x11rb::CURRENT_TIME, self.root, at.x as i16, at.y as i16, 0)
            .x11()?;
        Ok(())
    }
}

impl X11Input {
    pub fn release_everything(&self) -> Result<()> {
        let down = self.0.connection.query_keymap().x11()?.reply().x11()?.keys;
        for keycode in (0..=u8::MAX).filter(|keycode| down[usize::from(keycode / 8)] & (1 << (keycode % 8)) != 0) {
            self.0.fake(xproto::KEY_RELEASE_EVENT, keycode, Point::default())?;
        }
        (1..=3).try_for_each(|button| self.0.fake(xproto::BUTTON_RELEASE_EVENT, button, Point::default()))?;
        self.0.input_focus().map(drop)
    }

    /// Finds the physical button to send, since XTEST's buttons pass through the pointer mapping, which a left-handed
    /// user has swapped.
    fn physical(&self, logical: u8) -> Result<u8> {
        let mapping = self.0.connection.get_pointer_mapping().x11()?.reply().x11()?.map;
        Ok(mapping.iter().position(|mapped| *mapped == logical).map_or(logical, |position| position as u8 + 1))
    }

    /// Sends a button and waits for the window manager, which holds each press back to look at it, and loses a second
    /// one that comes meanwhile.
    fn send_button(&self, logical: u8, down: bool) -> Result<()> {
        let event = if down { xproto::BUTTON_PRESS_EVENT } else { xproto::BUTTON_RELEASE_EVENT };
        self.0.fake(event, self.physical(logical)?, Point::default())?;
        self.0.sync_window_manager(&Budget::new(WINDOW_MANAGER_TIMEOUT)).map(drop)
    }
}

impl Input for X11Input {
    fn move_pointer(&self, to: Point) -> Result<()> {
        self.0.fake(xproto::MOTION_NOTIFY_EVENT, 0, to)?;
        self.0.input_focus().map(drop)
    }

    fn set_button(&self, button: Button, down: bool) -> Result<()> {
        let number = match button {
            Button::Left => 1,
            Button::Middle => 2,
            Button::Right => 3,
        };
        self.send_button(number, down)
    }

    fn turn_wheel(&self, x: i32, y: i32) -> Result<()> {
        for (_, number) in [(y < 0, 4), (y > 0, 5), (x < 0, 6), (x > 0, 7)].into_iter().filter(|(wanted, _)| *wanted) {
            self.send_button(number, true)?;
            self.send_button(number, false)?;
        }
        Ok(())
    }

    fn keyboard(&self, _: KeyUse, budget: &Budget) -> Result<Box<dyn Keyboard + '_>> {
        Ok(Box::new(X11Keyboard::open(&self.0, budget)?))
    }

    fn double_click_time(&self) -> Duration {
        // X has no setting for this time. GTK and Qt default to 400 ms, and Chromium to 500.
        Duration::from_millis(500)
    }
}
