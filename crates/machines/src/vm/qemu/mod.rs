//! A VM that deskglove runs itself, in QEMU.

mod disk;
mod hardware;
mod process;
mod qmp;
mod saved;
mod snapshots;

use super::qmp_input;
use crate::checkpoints::ledger;
use crate::config::{Firmware, QemuSettings};
use crate::folder::Folder;
use crate::hypervisor::{Hypervisor, Input, LiveDisks, Stop, Wire};
use crate::image::Image;
use crate::programs::{check_packages, is_installed};
use crate::{Power, State, transient};
use deskglove_model::error::IoContext;
use deskglove_model::health::Check;
use deskglove_model::protocol::frame::MAX_FRAME_BYTES;
use deskglove_model::{Advice, Result};
use disk::Disk;
use hardware::{Hardware, PORT_LABEL, PORT_SOCKET};
use qmp::Qmp;
use serde_json::json;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

pub const PORT_IS_CLOSED: &str = "no agent runs in the guest";

pub struct Qemu {
    settings: QemuSettings,
    folder: Folder,
    qmp: Option<Qmp>,
}

pub fn has_disk(folder: &Path) -> bool {
    folder.join(disk::DISK_FILE).exists()
}

pub fn requirements(settings: &QemuSettings) -> Vec<Check> {
    let needs = [
        (is_installed(hardware::PROGRAM), ["qemu-system-x86"; 3]),
        (is_installed("qemu-img"), ["qemu-utils", "qemu-img", "qemu-img"]),
        (settings.firmware == Firmware::Bios || hardware::uefi_file().is_some(), ["ovmf", "edk2-ovmf", "edk2-ovmf"]),
    ];
    let image = match Image::open(&settings.image) {
        Ok(image) => Check::ok("image", image.disk.to_string_lossy()),
        Err(error) => {
            Check::fail("image", error.reason, "mend `image` in the config, or make one with `deskglove image build`")
        }
    };
    let speed = match (settings.kvm, hardware::may_use_kvm()) {
        (Some(false), _) => Check::ok("kvm", "switched off, so the guest is emulated"),
        (_, true) => Check::ok("kvm", "/dev/kvm can be opened"),
        (Some(true), false) => {
            Check::fail("kvm", "/dev/kvm cannot be opened", "join the group kvm, or remove `kvm = true`")
        }
        (None, false) => Check::warn(
            "kvm",
            "/dev/kvm cannot be opened, so the guest is emulated, and slow",
            "switch virtualisation on, and join the group kvm",
        ),
    };
    vec![check_packages(&needs, "a VM"), image, speed]
}

impl Qemu {
    pub fn new(settings: QemuSettings, folder: &Path) -> Result<Self> {
        let mut qemu = Self { settings, folder: Folder::open(folder).doing("cannot open the VM's folder")?, qmp: None };
        qemu.discard_partly_saved();
        // A VM whose record cannot be read has no image here, and is opened only to be turned off.
        if ledger::is_restoring(folder) && !qemu.settings.image.as_os_str().is_empty() {
            let _ = qemu.await_jobs();
            // What goes wrong shows in the state and the tree.
            let _ = ledger::finish_interrupted_restore(&mut qemu);
        }
        Ok(qemu)
    }

    fn boot(&mut self) -> Result<()> {
        let mut hardware = Hardware::for_a_boot(&self.settings)?;
        match self.launch(&hardware, None) {
            // The device can be there and not work, as in some containers.
            Err(_) if hardware.kvm && self.settings.kvm.is_none() => {
                hardware.kvm = false;
                self.launch(&hardware, None)
            }
            launched => launched,
        }
    }

    fn ask(&mut self, command: &str) -> Result<()> {
        self.running()?.run(command, json!({})).map(drop)
    }
}

impl Hypervisor for Qemu {
    fn state(&mut self) -> Result<State> {
        let stopped = |cause: &str| State { cause: Some(cause.into()), ..Power::Paused.into() };
        Ok(match self.status()?.as_deref() {
            None => if self.is_saved() { Power::Saved } else { Power::Off }.into(),
            Some("running") => {
                let devices = self.running()?.run("query-chardev", json!({})).unwrap_or_default();
                let is_open = devices
                    .as_array()
                    .into_iter()
                    .flatten()
                    .any(|device| device["label"] == PORT_LABEL && device["frontend-open"] == true);
                State { no_agent: (!is_open).then(|| PORT_IS_CLOSED.into()), ..Power::Running.into() }
            }
            Some("io-error") => stopped("its disk cannot be written; the host's disk may be full"),
            Some("suspended") => stopped("the guest went to sleep"),
            Some("internal-error" | "guest-panicked") => stopped("the guest has crashed"),
            Some(_) => Power::Paused.into(),
        })
    }

    fn start(&mut self) -> Result<()> {
        ledger::finish_interrupted_restore(self)?;
        match self.status()?.as_deref() {
            Some("suspended") => return self.ask("system_wakeup"),
            Some(_) => {}
            None if self.is_saved() => {
                self.launch_from_saved().map_err(|error| error.next(Advice::DiscardSavedMemory))?
            }
            None => self.boot()?,
        }
        self.discard_saved().and_then(|()| self.ask("cont"))
    }

    fn stop(&mut self, how: Stop) -> Result<()> {
        match how {
            Stop::AskToShutDown => self.ask("system_powerdown"),
            Stop::Pause => self.ask("stop"),
            Stop::TurnOff => self.quit().and_then(|()| self.discard_saved()),
            Stop::Save => {
                let was_running = self.state()?.power == Power::Running;
                self.save_into(&self.folder.path.clone()).inspect_err(|_| _ = was_running.then(|| self.ask("cont")))?;
                self.quit()
            }
        }
    }

    fn screenshot(&mut self) -> Result<Vec<u8>> {
        // In memory, so that a full disk can still be looked at.
        let file = File::from(
            rustix::fs::memfd_create("screen", rustix::fs::MemfdFlags::CLOEXEC).doing("cannot make a buffer")?,
        );
        self.running()?.run(
            "screendump",
            json!({ "filename": format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()) }),
        )?;
        deskglove_files::read_up_to(file, MAX_FRAME_BYTES).doing("cannot read the screenshot")
    }

    fn send_input(&mut self, inputs: &[Input]) -> Result<()> {
        let qmp = self.running()?;
        qmp_input::play(inputs, |commands| {
            commands.into_iter().map(|(command, arguments)| Ok(qmp.run(command, arguments)?.to_string())).collect()
        })
    }

    fn open_port(&mut self) -> Result<Wire> {
        UnixStream::connect(self.folder.socket_path(PORT_SOCKET))
            .map(Wire::over_unix)
            .doing("cannot open the agent's port")
    }

    fn live_disks(&self) -> LiveDisks {
        LiveDisks::WithTheAgent
    }

    fn copy_into(&mut self, folder: &Path) -> Result<()> {
        let _in_use = transient::join(folder).doing("cannot use the folder for the copy")?;
        let power = self.state()?.power;
        if matches!(power, Power::Off | Power::Saved) {
            self.image()?;
        }
        let memory = match power {
            Power::Off => Ok(()),
            Power::Saved => self.share_saved(folder),
            Power::Running | Power::Paused => self.save_into(folder),
        };
        let copied = memory.and_then(|()| Disk::of(&self.folder.path).copy_into(folder));
        copied.and(if power == Power::Running { self.ask("cont") } else { Ok(()) })
    }
}
