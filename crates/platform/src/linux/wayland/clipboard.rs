//! Whether a compositor shares its clipboard, and how.

use super::compositor::Compositor;
use deskglove_model::health::Check;

pub fn is_offered(compositor: &Compositor) -> bool {
    compositor.offers("ext_data_control_manager_v1") || compositor.offers("zwlr_data_control_manager_v1")
}

pub fn diagnose(compositor: &Compositor) -> Check {
    if is_offered(compositor) {
        Check::ok("clipboard", "data control")
    } else if std::env::var_os("DISPLAY").is_some() {
        Check::ok("clipboard", "through Xwayland")
    } else {
        let advice = "switch Xwayland on, and set DISPLAY and XAUTHORITY for the server";
        Check::warn("clipboard", "this compositor shares it only through Xwayland, and DISPLAY is not set", advice)
    }
}
