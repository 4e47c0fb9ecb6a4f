//! How a sandbox runs sway: with no screen or graphics card, and with windows that float as they do elsewhere.

use deskglove_model::Result;
use deskglove_model::error::IoContext;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// An app that cannot speak Wayland gets Xwayland.
pub const ENVIRONMENT: [(&str, &str); 3] =
    [("XDG_SESSION_TYPE", "wayland"), ("QT_QPA_PLATFORM", "wayland;xcb"), ("GDK_BACKEND", "wayland,x11")];
/// Sway prints the values of these variables on one line once it is ready.
pub const ANNOUNCED: [&str; 3] = ["WAYLAND_DISPLAY", "SWAYSOCK", "DISPLAY"];

/// Sway's config. It binds no key, so that every key reaches the app.
pub fn config((width, height): (u16, u16), scale: f64) -> String {
    let announced = ANNOUNCED.map(|name| format!("${name}")).join(" ");
    format!(
        "swaybg_command -
swaynag_command -
output * mode {width}x{height} scale {scale}
focus_follows_mouse no
focus_on_window_activation focus
mouse_warping none
floating_minimum_size 1 x 1
for_window [shell=\".*\"] floating enable
exec echo {announced}
"
    )
}

pub fn configure(sway: &mut Command, config: &Path) {
    // Sway refuses to start beside some of the host's graphics drivers, though here it uses none.
    sway.arg("--unsupported-gpu").arg("--config").arg(config);
    sway.envs([("WLR_BACKENDS", "headless"), ("WLR_RENDERER", "pixman"), ("WLR_LIBINPUT_NO_DEVICES", "1")]);
}

const CURSOR_NAMES: &str = "alias all-scroll arrow bottom_left_corner bottom_right_corner bottom_side cell col-resize \
    context-menu copy cross crosshair default dnd-ask dnd-copy dnd-link dnd-move dnd-none e-resize ew-resize fleur grab \
    grabbing hand1 hand2 help ibeam left_ptr left_ptr_watch left_side move n-resize ne-resize nesw-resize no-drop \
    not-allowed ns-resize nw-resize nwse-resize pointer pointing_hand progress right_side row-resize s-resize \
    sb_h_double_arrow sb_v_double_arrow se-resize sw-resize text top_left_corner top_right_corner top_side \
    vertical-text w-resize wait watch xterm zoom-in zoom-out";

/// An Xcursor file with one transparent image, whose side every whole scale divides.
fn blank_cursor() -> Vec<u8> {
    const IMAGE: u32 = 0xfffd_0002;
    const SIDE: u32 = 24;
    let file_header = [u32::from_le_bytes(*b"Xcur"), 16, 0x1_0000, 1];
    let (contents, image_header) = ([IMAGE, SIDE, 28], [36, IMAGE, SIDE, 1, SIDE, SIDE, 0, 0, 0]);
    let words = [&file_header[..], &contents, &image_header, &[0; (SIDE * SIDE) as usize]].concat();
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// With no graphics card sway draws the pointer into every screenshot, where a mere move would pass for an effect.
/// Returns the value for `XCURSOR_PATH`.
pub fn write_blank_cursors(runtime_folder: &Path) -> Result<PathBuf> {
    let (themes, blank) = (runtime_folder.join("icons"), runtime_folder.join("blank-cursor"));
    let write = || {
        fs::write(&blank, blank_cursor())?;
        for folder in ["default", "Adwaita"].map(|theme| themes.join(theme).join("cursors")) {
            fs::create_dir_all(&folder)?;
            CURSOR_NAMES.split_whitespace().try_for_each(|name| fs::hard_link(&blank, folder.join(name)))?;
        }
        Ok::<_, std::io::Error>(())
    };
    write().doing("cannot write the cursors").map(|()| themes)
}
