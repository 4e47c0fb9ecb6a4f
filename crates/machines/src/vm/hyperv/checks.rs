//! What a doctor checks on a Hyper-V host.

use super::management::{self, select};
use super::route::{Request, ask};
use deskglove_model::Result;
use deskglove_model::health::Check;
use deskglove_windows_host::machine;
use deskglove_windows_host::service::INSTALL_ADVICE;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// In the service.
pub(super) fn with_rights() -> Result<(&'static str, Vec<Check>)> {
    management::service("Msvm_VirtualSystemManagementService")?;
    let settings = select("Msvm_VirtualSystemManagementServiceSettingData", &["EnhancedSessionModeEnabled"])?;
    let enhanced = match settings.iter().any(|host| host.is("EnhancedSessionModeEnabled")) {
        true => Check::warn(
            "enhanced session mode",
            "allowed; a window that connects in this mode takes the guest's user off the console, which then shows a lock screen",
            "untick View, Enhanced Session in that window, or run `Set-VMHost -EnableEnhancedSessionMode $false`",
        ),
        false => Check::ok("enhanced session mode", "not allowed"),
    };
    Ok((VERSION, vec![Check::ok("Hyper-V", format!("answers; VMs: {}", management::vms()?.len())), enhanced]))
}

/// An error if Hyper-V is not enabled, or the service cannot use it.
pub fn host_checks() -> Result<Vec<Check>> {
    let (version, more): (String, Vec<Check>) = ask(&Request::Diagnose)?;
    let service = match version == VERSION {
        true => Check::ok("service", format!("version {version} answers on its pipe")),
        false => Check::warn("service", format!("has version {version}, and this server {VERSION}"), INSTALL_ADVICE),
    };
    let socket = match machine::is_socket_registered() {
        true => Check::ok("socket", "registered"),
        false => Check::fail("socket", "not registered, so no agent can be reached", INSTALL_ADVICE),
    };
    Ok([vec![service, socket], more].concat())
}
