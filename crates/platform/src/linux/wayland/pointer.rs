//! What both ways of sending input know of the pointer.

use deskglove_model::protocol::act::Button;
use std::time::Duration;

/// Wayland has no setting for this time. GTK and Qt default to 400 ms, and Chromium to 500.
pub const DOUBLE_CLICK_TIME: Duration = Duration::from_millis(500);

/// Gives a button's code as the kernel numbers it.
pub fn button_code(button: Button) -> u32 {
    match button {
        Button::Left => 0x110,
        Button::Right => 0x111,
        Button::Middle => 0x112,
        Button::Back => 0x113,
        Button::Forward => 0x114,
    }
}
