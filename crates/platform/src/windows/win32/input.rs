//! The mouse, through SendInput.

use super::keyboard::Win32Keyboard;
use super::{Station, screen, session, wine};
use crate::{Budget, Input, KeyUse, Keyboard};
use deskglove_model::protocol::act::Button;
use deskglove_model::{Dispatched, Error, Point, Rect, Result};
use deskglove_windows_base::os::{failure, last_error};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tracing::debug;
use windows::Win32::Foundation::POINT;
use windows::Win32::UI::Input::KeyboardAndMouse::*;
use windows::Win32::UI::WindowsAndMessaging::{
    GetCursorPos, GetSystemMetrics, SM_SWAPBUTTON, SetCursorPos, WHEEL_DELTA, XBUTTON1, XBUTTON2,
};

/// Absolute positions run from 0 to just below this, across all monitors.
const NORMALIZED_SPAN: i64 = 65_536;
const PLACING_TRIES: u32 = 10;
const PLACING_PAUSE: Duration = Duration::from_millis(25);

pub struct Win32Input {
    station: Arc<Station>,
    /// Where the pointer was last sent.
    aimed_at: Mutex<Option<Point>>,
}

/// Sends events. Windows lets no other input come between the events of one call.
pub(super) fn send(events: &[INPUT]) -> Result<()> {
    // SAFETY: the number of events and the size of one are passed with them.
    match unsafe { SendInput(events, size_of::<INPUT>() as i32) } as usize {
        sent if sent == events.len() => Ok(()),
        0 => Err(session::explain(failure("Windows refused the input", &last_error()).or_dispatched(Dispatched::No))),
        _ => Err(failure("Windows took only a part of the input", &last_error()).or_dispatched(Dispatched::Yes)),
    }
}

pub(super) fn mouse(flags: MOUSE_EVENT_FLAGS, dx: i32, dy: i32, data: i32) -> INPUT {
    let mi = MOUSEINPUT { dx, dy, mouseData: data as u32, dwFlags: flags, ..Default::default() };
    INPUT { r#type: INPUT_MOUSE, Anonymous: INPUT_0 { mi } }
}

/// Aims at the middle of the pixel, so that rounding either way stays within it.
fn normalized(point: Point, screen: Rect) -> (i32, i32) {
    let along = |at: i32, start: i32, length: i32| {
        let position = (2 * (i64::from(at) - i64::from(start)) + 1) * NORMALIZED_SPAN / (2 * i64::from(length.max(1)));
        position.clamp(0, NORMALIZED_SPAN - 1) as i32
    };
    (along(point.x, screen.left, screen.width()), along(point.y, screen.top, screen.height()))
}

/// Makes a single event for the move and for what `also` names, so that this happens at that very point.
fn move_to(point: Point, also: MOUSE_EVENT_FLAGS, data: i32) -> INPUT {
    let (x, y) = normalized(point, screen::bounds());
    mouse(MOUSEEVENTF_MOVE | MOUSEEVENTF_ABSOLUTE | MOUSEEVENTF_VIRTUALDESK | also, x, y, data)
}

fn pointer() -> Point {
    let mut point = POINT::default();
    // SAFETY: `point` outlives the call.
    let _ = unsafe { GetCursorPos(&mut point) };
    Point { x: point.x, y: point.y }
}

impl Win32Input {
    pub fn new(station: Arc<Station>) -> Self {
        Self { station, aimed_at: Mutex::default() }
    }

    fn send(&self, events: &[INPUT]) -> Result<()> {
        let sent = send(events);
        self.station.note_input();
        sent
    }
}

impl Input for Win32Input {
    fn move_pointer(&self, to: Point) -> Result<()> {
        *self.aimed_at.lock() = Some(to);
        // An earlier move that was still on its way can put the pointer back for a moment.
        for attempt in 0..PLACING_TRIES {
            // Across monitors of different density, a move event alone can miss the point, so the pointer is placed
            // first. Placing does not count as input, so the event is still needed. The pointer is placed only if it is
            // elsewhere, since Wine then reads the modifiers from X anew and forgets those that are held.
            if pointer() != to {
                // SAFETY: the call takes only numbers.
                let _ = unsafe { SetCursorPos(to.x, to.y) };
            }
            self.send(&[move_to(to, Default::default(), 0)])?;
            wine::await_pointer_echo();
            if Rect::around(to, 1).contains(pointer()) {
                return Ok(());
            }
            debug!(attempt, "the pointer did not arrive");
            // Wine's echo undoes the first try. That echo has been awaited already, so the second try needs no pause.
            if attempt > 0 {
                std::thread::sleep(PLACING_PAUSE);
            }
        }
        let Point { x, y } = pointer();
        Err(Error::failed(format!(
            "the pointer stopped at ({x}, {y}), not ({}, {}): no monitor is there, or an app or a person holds it",
            to.x, to.y
        )))
    }

    fn set_button(&self, button: Button, down: bool) -> Result<()> {
        // SendInput names the physical buttons, and a caller means the main one by "left".
        // SAFETY: the call takes only a constant.
        let swapped = unsafe { GetSystemMetrics(SM_SWAPBUTTON) } != 0;
        let (press, release) = match (button, swapped) {
            (Button::Left, false) | (Button::Right, true) => (MOUSEEVENTF_LEFTDOWN, MOUSEEVENTF_LEFTUP),
            (Button::Right, false) | (Button::Left, true) => (MOUSEEVENTF_RIGHTDOWN, MOUSEEVENTF_RIGHTUP),
            (Button::Middle, _) => (MOUSEEVENTF_MIDDLEDOWN, MOUSEEVENTF_MIDDLEUP),
            (Button::Back | Button::Forward, _) => (MOUSEEVENTF_XDOWN, MOUSEEVENTF_XUP),
        };
        let which = match button {
            Button::Back => XBUTTON1.into(),
            Button::Forward => XBUTTON2.into(),
            _ => 0,
        };
        // The press names the point again, since a person may have nudged the mouse after it was aimed.
        let (aimed_at, change) = (*self.aimed_at.lock(), if down { press } else { release });
        self.send(&[aimed_at.map_or(mouse(change, 0, 0, which), |point| move_to(point, change, which))])
    }

    fn turn_wheel(&self, x: i32, y: i32) -> Result<()> {
        // For Windows, a turn away from the user is positive, and scrolls up.
        let turns = [(MOUSEEVENTF_HWHEEL, x.signum()), (MOUSEEVENTF_WHEEL, -y.signum())];
        let turns = turns.into_iter().filter(|turn| turn.1 != 0);
        self.send(&turns.map(|(wheel, sign)| mouse(wheel, 0, 0, sign * WHEEL_DELTA as i32)).collect::<Vec<_>>())
    }

    fn keyboard(&self, key_use: KeyUse, _: &Budget) -> Result<Box<dyn Keyboard + '_>> {
        Ok(Box::new(Win32Keyboard::new(&self.station, key_use)?))
    }

    fn double_click_time(&self) -> Duration {
        // SAFETY: the call takes no arguments.
        Duration::from_millis(unsafe { GetDoubleClickTime() }.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pixel_of_three_monitors_around_the_origin_is_reached() {
        let screen = Rect { left: -2560, top: -360, right: 5760, bottom: 2160 };
        let back =
            |at: i32, start: i32, length: i32| start + (i64::from(at) * i64::from(length) / NORMALIZED_SPAN) as i32;
        for point in (screen.left..screen.right).zip((screen.top..screen.bottom).cycle()).map(|(x, y)| Point { x, y }) {
            let (x, y) = normalized(point, screen);
            assert_eq!(
                Point { x: back(x, screen.left, screen.width()), y: back(y, screen.top, screen.height()) },
                point
            );
        }
    }
}
