//! The checks of a Hyper-V host that only the service has the rights for.

use super::management::{self, select};
use crate::keeper::Reply;
use deskglove_model::Result;
use deskglove_model::health::Check;

pub fn diagnose() -> Result<Reply> {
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
    let answers = Check::ok("Hyper-V", format!("answers; VMs: {}", management::vms()?.len()));
    Ok(Reply::Diagnosis { version: env!("CARGO_PKG_VERSION").into(), checks: vec![answers, enhanced] })
}
