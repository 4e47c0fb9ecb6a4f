//! Input through XTEST. The pointer's is sent here, and keys by a keyboard that is opened here.

use super::events::WINDOW_MANAGER_TIMEOUT;
use super::keyboard::{X11Keyboard, read_keyboard};
use super::{Display, OrFail, modifiers};
use crate::linux::input_method::InputMethods;
use crate::{Budget, Input, KeyUse, Keyboard};
use deskglove_model::health::Check;
use deskglove_model::protocol::act::Button;
use deskglove_model::{Code, Dispatched, Error, Point, Result, text};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use x11rb::protocol::xproto::{self, ConnectionExt as _};
use x11rb::protocol::xtest::ConnectionExt as _;

const DIAGNOSIS_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_SERVER_NAME_CHARS: usize = 60;

pub struct X11Input {
    display: Arc<Display>,
    input_methods: InputMethods,
    holds_modifiers: AtomicBool,
}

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
    pub fn new(display: Arc<Display>, input_methods: InputMethods) -> Self {
        Self { display, input_methods, holds_modifiers: AtomicBool::new(false) }
    }

    pub fn release_everything(&self) -> Result<()> {
        let down = self.display.connection.query_keymap().x11()?.reply().x11()?.keys;
        for keycode in (0..=u8::MAX).filter(|keycode| down[usize::from(keycode / 8)] & (1 << (keycode % 8)) != 0) {
            self.display.fake(xproto::KEY_RELEASE_EVENT, keycode, Point::default())?;
        }
        let release = |button| self.display.fake(xproto::BUTTON_RELEASE_EVENT, button, Point::default());
        [1, 2, 3, 8, 9].into_iter().try_for_each(release)?;
        self.display.input_focus().map(drop)
    }

    /// Finds the physical button to send, since XTEST's buttons pass through the pointer mapping, which a left-handed
    /// user has swapped.
    fn physical(&self, logical: u8) -> Result<u8> {
        let mapping = self.display.connection.get_pointer_mapping().x11()?.reply().x11()?.map;
        let position = mapping.iter().position(|mapped| *mapped == logical).ok_or_else(|| {
            Error::new(Code::Unsupported, format!("this desktop's pointer mapping has switched button {logical} off"))
                .next("ask the user to restore it, such as with `xmodmap -e 'pointer = default'`")
                .with_dispatched(Dispatched::No)
        })?;
        Ok(position as u8 + 1)
    }

    fn check_no_foreign_modifier(&self) -> Result<()> {
        if self.holds_modifiers.load(Ordering::Relaxed) {
            Ok(())
        } else {
            modifiers::check_none_in_effect(&self.display)
        }
    }

    /// Names a running input method that speaks XIM, as nearly all do.
    fn xim_server(&self) -> Option<String> {
        let Display { connection, root, atoms, .. } = &*self.display;
        // A server that has died stays in the list, but no longer owns its selection.
        let is_running = |atom: &u32| {
            connection
                .get_selection_owner(*atom)
                .is_ok_and(|asked| asked.reply().is_ok_and(|it| it.owner != x11rb::NONE))
        };
        let server = self.display.property(*root, atoms.XIM_SERVERS).ok()?.words().into_iter().find(is_running)?;
        let name = String::from_utf8(connection.get_atom_name(server).ok()?.reply().ok()?.name).ok()?;
        Some(format!("the XIM server {}", text::prefix(name.trim_start_matches("@server="), MAX_SERVER_NAME_CHARS)))
    }

    /// Goes through what a click and a key need, without sending either.
    fn check_ready(&self) -> Result<Check> {
        if !self.display.connection.xtest_get_version(2, 1).is_ok_and(|asked| asked.reply().is_ok()) {
            return Ok(Check::fail("input", "the X server has no XTEST", "start it with +extension XTEST"));
        }
        (1..=3).try_for_each(|button| self.physical(button).map(drop))?;
        if self.holds_modifiers.load(Ordering::Relaxed) {
            return Ok(Check::ok("input", "XTEST and XKB, in use by an action"));
        }
        self.check_no_foreign_modifier()?;
        let (_, keymap) = read_keyboard(&self.display, &Budget::new(DIAGNOSIS_TIMEOUT))?;
        Ok(match (keymap.spare.is_empty(), self.input_method()) {
            (false, None) => Check::ok("input", "XTEST and XKB"),
            (false, Some(method)) => Check::ok("input", format!("XTEST and XKB; typed text goes around {method}")),
            (true, _) => Check::warn(
                "input",
                "the layout has no spare key, so characters that it lacks cannot be typed",
                "choose a standard layout, such as with `setxkbmap us`",
            ),
        })
    }

    /// Sends a button and waits for the window manager, which holds each press back to look at it, and loses a second
    /// one that comes meanwhile.
    fn send_button(&self, logical: u8, down: bool) -> Result<()> {
        let event = if down { xproto::BUTTON_PRESS_EVENT } else { xproto::BUTTON_RELEASE_EVENT };
        self.display.fake(event, self.physical(logical)?, Point::default())?;
        self.display.sync_window_manager(&Budget::new(WINDOW_MANAGER_TIMEOUT)).map(drop)
    }
}

impl Input for X11Input {
    fn move_pointer(&self, to: Point) -> Result<()> {
        self.display.fake(xproto::MOTION_NOTIFY_EVENT, 0, to)?;
        self.display.input_focus().map(drop)
    }

    fn set_button(&self, button: Button, down: bool) -> Result<()> {
        let number = match button {
            Button::Left => 1,
            Button::Middle => 2,
            Button::Right => 3,
            Button::Back => 8,
            Button::Forward => 9,
        };
        if down {
            self.check_no_foreign_modifier()?;
        }
        self.send_button(number, down)
    }

    fn turn_wheel(&self, x: i32, y: i32) -> Result<()> {
        self.check_no_foreign_modifier()?;
        for (_, number) in [(y < 0, 4), (y > 0, 5), (x < 0, 6), (x > 0, 7)].into_iter().filter(|(wanted, _)| *wanted) {
            self.send_button(number, true)?;
            self.send_button(number, false)?;
        }
        Ok(())
    }

    fn keyboard(&self, key_use: KeyUse, budget: &Budget) -> Result<Box<dyn Keyboard + '_>> {
        let avoids_input_method = key_use == KeyUse::Text && self.input_method().is_some();
        Ok(Box::new(X11Keyboard::open(&self.display, avoids_input_method, &self.holds_modifiers, budget)?))
    }

    fn input_method(&self) -> Option<String> {
        self.input_methods.composing(|| self.xim_server())
    }

    fn diagnose(&self) -> Vec<Check> {
        vec![self.check_ready().unwrap_or_else(|error| Check::from_error("input", error))]
    }

    fn double_click_time(&self) -> Duration {
        // X has no setting for this time. GTK and Qt default to 400 ms, and Chromium to 500.
        Duration::from_millis(500)
    }
}
