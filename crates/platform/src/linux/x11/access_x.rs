//! Suspends the keyboard's accessibility features, which XKB calls AccessX, while keys are sent.
//!
//! Slow keys and bounce keys would drop our keys, mouse keys would take the keypad's, and sticky keys would keep our
//! modifiers down. Our keys could also switch these features on or off for good, as five presses of Shift do.

use super::keymap::CORE_KEYBOARD;
use super::{Display, OrFail};
use deskglove_model::Result;
use tracing::debug;
use x11rb::connection::RequestConnection;
use x11rb::protocol::xkb::{BoolCtrl, ConnectionExt as _, Control, SetControlsRequest};
use x11rb::protocol::xproto::{AtomEnum, ConnectionExt as _, ModMask, PropMode};
use x11rb::wrapper::ConnectionExt as _;

const ALL_MODIFIERS: u16 = 0xff;

pub fn suspend(display: &Display) -> Result<()> {
    let connection = &display.connection;
    let altering = BoolCtrl::SLOW_KEYS
        | BoolCtrl::BOUNCE_KEYS
        | BoolCtrl::STICKY_KEYS
        | BoolCtrl::MOUSE_KEYS
        | BoolCtrl::ACCESS_X_KEYS;
    let enabled = connection.xkb_get_controls(CORE_KEYBOARD).x11()?.reply().x11()?.enabled_controls;
    let features = u32::from(enabled) & u32::from(altering);
    if features == 0 {
        return Ok(());
    }
    debug!(features, "suspending AccessX");
    // They are noted on the root window, so that the next agent can resume them if this one is killed.
    let note = display.atoms._DESKGLOVE_SUSPENDED_ACCESS_X;
    connection.change_property32(PropMode::APPEND, display.root, note, AtomEnum::CARDINAL, &[features]).x11()?;
    let state = connection.xkb_get_state(CORE_KEYBOARD).x11()?.reply().x11()?;
    switch(display, features, false)?;
    // Switching sticky keys off clears all locks, even Num Lock and the layout's group.
    let (all, none) = (ModMask::from(ALL_MODIFIERS), ModMask::from(0u16));
    connection
        .xkb_latch_lock_state(CORE_KEYBOARD, all, state.locked_mods, true, state.locked_group, none, false, 0)
        .x11()
        .map(drop)
}

pub fn resume(display: &Display) -> Result<()> {
    let note = display.atoms._DESKGLOVE_SUSPENDED_ACCESS_X;
    let noted = display.property(display.root, note)?.words();
    let Some(features) = noted.into_iter().reduce(|all, more| all | more) else { return Ok(()) };
    switch(display, features, true)?;
    display.connection.delete_property(display.root, note).x11().map(drop)
}

fn switch(display: &Display, features: u32, on: bool) -> Result<()> {
    let request = SetControlsRequest {
        device_spec: CORE_KEYBOARD,
        affect_internal_real_mods: Default::default(),
        internal_real_mods: Default::default(),
        affect_ignore_lock_real_mods: Default::default(),
        ignore_lock_real_mods: Default::default(),
        affect_internal_virtual_mods: Default::default(),
        internal_virtual_mods: Default::default(),
        affect_ignore_lock_virtual_mods: Default::default(),
        ignore_lock_virtual_mods: Default::default(),
        mouse_keys_dflt_btn: 0,
        groups_wrap: 0,
        access_x_options: Default::default(),
        affect_enabled_controls: features.into(),
        enabled_controls: if on { features } else { 0 }.into(),
        change_controls: Control::CONTROLS_ENABLED,
        repeat_delay: 0,
        repeat_interval: 0,
        slow_keys_delay: 0,
        debounce_delay: 0,
        mouse_keys_delay: 0,
        mouse_keys_interval: 0,
        mouse_keys_time_to_max: 0,
        mouse_keys_max_speed: 0,
        mouse_keys_curve: 0,
        access_x_timeout: 0,
        access_x_timeout_mask: Default::default(),
        access_x_timeout_values: Default::default(),
        access_x_timeout_options_mask: Default::default(),
        access_x_timeout_options_values: Default::default(),
        per_key_repeat: std::borrow::Cow::Owned([0; 32]),
    };
    display.connection.send_trait_request_without_reply(request).x11()?.check().x11()
}
