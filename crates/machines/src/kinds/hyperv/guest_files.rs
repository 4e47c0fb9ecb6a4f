//! Copies a file into a guest through Hyper-V's guest services, which are switched on only for that.

use super::hypervisor::{DISABLED, ENABLED, Hyperv};
use super::management::{HYPERV, related, run, service};
use crate::hypervisor::GuestSystem;
use deskglove_model::error::IoContext;
use deskglove_model::{Advice, Result};
use deskglove_wmi::{Object, Value};
use std::time::{Duration, Instant};

const SETTINGS: &str = "Msvm_GuestServiceInterfaceComponentSettingData";
/// The guest's side of the service starts a moment after the host's.
const START_TIMEOUT: Duration = Duration::from_secs(20);
const RETRY_PAUSE: Duration = Duration::from_secs(2);

fn text(value: Value) -> Value {
    Value::Texts(if let Value::Text(text) = value { vec![text] } else { Vec::new() })
}

/// Switches the guest services on or off. Microsoft's reference names the first method and public clients use the second,
/// so both are tried.
fn switch(settings: &Object, state: u32) -> Result<()> {
    let changed = HYPERV.changed(settings, vec![("EnabledState", Value::Number(state as i32))])?;
    let manager = service("Msvm_VirtualSystemManagementService")?;
    let modify = |method, name| run("switch the guest services", &manager, method, vec![(name, text(changed.clone()))]);
    modify("ModifyResourceSettings", "ResourceSettings")
        .or_else(|_| modify("ModifyGuestServiceSettings", "GuestServiceSettings"))
}

fn send(vm: &Hyperv, source: &str, destination: &str) -> Result<()> {
    let component = vm.device("Msvm_GuestServiceInterfaceComponent", "guest services")?;
    let files = related(&component, "Msvm_RegisteredGuestService", "Msvm_GuestFileService", &[])?;
    let fields = vec![
        ("SourcePath", Value::Text(source.into())),
        ("DestinationPath", Value::Text(destination.into())),
        ("OverwriteExisting", Value::Flag(true)),
        ("CreateFullPath", Value::Flag(true)),
    ];
    let copy = HYPERV.instance("Msvm_CopyFileToGuestSettingData", fields)?;
    run("copy the agent into the guest", &files, "CopyFilesToGuest", vec![("CopyFileToGuestSettings", text(copy))])
}

/// Returns the file's path in the guest, which is in a folder where only an administrator can replace it.
pub fn copy(vm: &Hyperv, system: GuestSystem, name: &str, content: &[u8]) -> Result<String> {
    let folder = tempfile::tempdir().doing("cannot make a folder for the agent")?;
    let source = folder.path().join(name);
    std::fs::write(&source, content).doing("cannot write the agent")?;
    // A Linux guest takes a folder, and adds the name by itself.
    let (destination, path) = match system {
        GuestSystem::Linux => ("/opt".into(), format!("/opt/{name}")),
        GuestSystem::Windows => [0; 2].map(|_| format!(r"C:\Program Files\{name}")).into(),
    };

    let settings = related(&vm.settings(&[])?, "Msvm_VirtualSystemSettingDataComponent", SETTINGS, &["EnabledState"])?;
    let (was_off, began) = (settings.number("EnabledState") != Some(ENABLED), Instant::now());
    tracing::debug!(was_off, bytes = content.len(), "copying a file through the guest services");
    was_off.then(|| switch(&settings, ENABLED)).transpose()?;
    let sent = loop {
        match send(vm, &source.to_string_lossy(), &destination) {
            Err(_) if was_off && began.elapsed() < START_TIMEOUT => std::thread::sleep(RETRY_PAUSE),
            sent => break sent,
        }
    };
    let switched_back = was_off.then(|| switch(&settings, DISABLED)).transpose();
    let advice = Advice::CheckFileCopyService;
    sent.map_err(|error| error.next(advice)).and(switched_back).map(|_| path)
}
