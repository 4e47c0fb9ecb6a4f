//! The kinds of desktop. A new kind is a folder here with a [`Kind`] named `KIND`, and an entry in [`ALL`].

pub mod command;
pub mod hyperv;
pub mod kubernetes;
pub mod libvirt;
pub mod local;
pub mod qemu;
pub mod sandbox;
pub mod vnc;

use crate::driver::{Driver, Kind};

/// Every kind, whether or not this system has it. Messages that list kinds keep this order.
pub static ALL: &[&Kind] = &[
    &sandbox::KIND,
    &local::KIND,
    &command::KIND,
    &qemu::KIND,
    &libvirt::KIND,
    &hyperv::KIND,
    &kubernetes::KIND,
    &vnc::KIND,
];

/// Finds a kind by the name that a config, a stored file or a caller gives.
pub fn named(name: &str) -> Option<&'static Kind> {
    ALL.iter().copied().find(|kind| kind.name == name)
}

/// The kinds that this system has, each with its driver.
pub(crate) fn available() -> impl Iterator<Item = (&'static Kind, &'static dyn Driver)> {
    ALL.iter().filter_map(|kind| Some((*kind, kind.driver.ok()?)))
}

/// Runs this process as the keeper of the VM in `folder`. The settings in each request say which kind of VM that is.
#[cfg(target_os = "linux")]
pub fn run_vm_keeper(folder: &std::path::Path) -> deskglove_model::Result<()> {
    crate::vm::keeper::run(folder, |settings, folder| {
        let driver = named(&settings.kind).and_then(|kind| kind.driver.ok());
        driver.ok_or_else(|| deskglove_model::Error::failed("that desktop is no VM"))?.open_hypervisor(settings, folder)
    })
}
