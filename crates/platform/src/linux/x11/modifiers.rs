//! The modifiers that a person holds down or has locked, which would change what our keys and clicks mean.

use super::keymap::CORE_KEYBOARD;
use super::{Display, OrFail};
use crate::Budget;
use deskglove_model::{Code, Dispatched, Error, Result};
use std::time::Duration;
use x11rb::protocol::xkb::{ConnectionExt as _, GetStateReply};
use x11rb::protocol::xproto::ModMask;

const HELD_MODIFIER_TIMEOUT: Duration = Duration::from_secs(1);
pub const NUM_LOCK: ModMask = ModMask::M2;

fn refusal(reason: &str, next: &str) -> Error {
    Error::new(Code::SessionUnusable, reason).next(next).with_dispatched(Dispatched::No)
}

/// Waits a moment for a person to let go of the modifier keys, and returns the keyboard's state then.
pub fn await_release(display: &Display, budget: &Budget) -> Result<GetStateReply> {
    let patience = budget.within(HELD_MODIFIER_TIMEOUT);
    loop {
        let state = display.connection.xkb_get_state(CORE_KEYBOARD).x11()?.reply().x11()?;
        match (u16::from(state.base_mods), u16::from(state.latched_mods)) {
            (0, 0) => return Ok(state),
            _ if !patience.expired() => patience.sleep(Budget::SLICE)?,
            (0, _) => {
                let reason = "sticky keys have latched a modifier on this desktop";
                return Err(refusal(reason, "ask the user to press that key until it is off, then repeat the call"));
            }
            _ => {
                let reason = "a modifier key is being held down on this desktop";
                return Err(refusal(reason, "release it, then repeat the call"));
            }
        }
    }
}

/// Checks that a click would be a plain one. Apps ignore Caps Lock and Num Lock in a click.
pub fn check_none_in_effect(display: &Display) -> Result<()> {
    let state = await_release(display, &Budget::new(HELD_MODIFIER_TIMEOUT * 2))?;
    if state.locked_mods.intersects(ModMask::SHIFT | ModMask::CONTROL | ModMask::M1 | ModMask::M4) {
        let reason = "Shift, Ctrl, Alt or Super is locked on this desktop, and would change what a click means";
        return Err(refusal(reason, "ask the user to unlock that key, then repeat the call"));
    }
    Ok(())
}
