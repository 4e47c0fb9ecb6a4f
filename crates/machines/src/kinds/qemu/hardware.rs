//! What a VM is made of. Memory fits only the hardware that it was taken from, so each saved state keeps its own.

use super::disk::{DISK_FILE, DISK_NODE};
use super::image::Image;
use super::settings::{Firmware, QemuSettings};
use crate::programs::output_of;
use deskglove_model::protocol::port;
use deskglove_model::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::process::Command;

pub const PROGRAM: &str = "qemu-system-x86_64";
pub const MONITOR_SOCKET: &str = "qmp.sock";
pub const PORT_SOCKET: &str = "port.sock";
pub const PORT_LABEL: &str = "agent";
const UEFI_FILES: [&str; 4] = [
    "/usr/share/ovmf/OVMF.fd",
    "/usr/share/qemu/OVMF.fd",
    "/usr/share/edk2/x64/OVMF.4m.fd",
    "/usr/share/edk2/ovmf/OVMF.stateless.fd",
];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Hardware {
    /// QEMU's machine type with its version, which a later QEMU still offers.
    machine: String,
    pub kvm: bool,
    pub memory_mb: u32,
    cpus: u32,
    screen: (u16, u16),
    firmware: Firmware,
    has_network_card: bool,
}

pub fn uefi_file() -> Option<&'static str> {
    UEFI_FILES.into_iter().find(|file| Path::new(file).exists())
}

pub fn may_use_kvm() -> bool {
    cfg!(target_arch = "x86_64") && std::fs::File::options().read(true).write(true).open("/dev/kvm").is_ok()
}

impl Hardware {
    pub fn for_a_boot(settings: &QemuSettings) -> Result<Self> {
        let machines = output_of(Command::new(PROGRAM).args(["-machine", "help"]), super::qmp::USUAL_TIMEOUT)?;
        let newest =
            machines.lines().find(|line| line.starts_with("q35 ")).and_then(|line| line.split("(alias of ").nth(1));
        let &QemuSettings { memory_mb, cpus, screen, firmware, .. } = settings;
        let (machine, kvm) =
            (newest.unwrap_or("q35").trim_end_matches(')').into(), settings.kvm.unwrap_or_else(may_use_kvm));
        Ok(Self { machine, kvm, memory_mb, cpus, screen, firmware, has_network_card: settings.network })
    }

    /// The command must run in the VM's folder. The guest then stands still until it gets QMP's `cont`.
    pub fn command(&self, image: &Image, network: bool) -> Result<Command> {
        let (mut qemu, (width, height)) = (Command::new(PROGRAM), self.screen);
        let mut add = |option: &str, value: &str| _ = qemu.args([option, value]);
        add("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny");
        add("-machine", &format!("{},vmport=off", self.machine));
        add("-accel", if self.kvm { "kvm" } else { "tcg" });
        // Emulating newer instructions is slower than doing without them.
        add("-cpu", if self.kvm { "host" } else { "Nehalem" });
        add("-m", &self.memory_mb.to_string());
        add("-smp", &format!("cores={}", self.cpus));
        add("-display", "none");
        add("-qmp", &format!("unix:{MONITOR_SOCKET},server=on,wait=off"));
        add("-chardev", &format!("socket,id={PORT_LABEL},path={PORT_SOCKET},server=on,wait=off"));
        add(
            "-blockdev",
            &format!("driver=qcow2,node-name={DISK_NODE},discard=unmap,file.driver=file,file.filename={DISK_FILE}"),
        );
        // An image that boots by itself may have no virtio driver for its disk.
        add(
            "-device",
            &format!("{},drive={DISK_NODE}", if image.boot.is_some() { "virtio-blk-pci" } else { "ide-hd" }),
        );
        add(
            "-device",
            &format!(
                "VGA,xres={width},yres={height},vgamem_mb={}",
                ((u32::from(width) * u32::from(height)) >> 16).next_power_of_two().clamp(16, 512)
            ),
        );
        add("-device", "qemu-xhci");
        add("-device", "usb-tablet");
        add("-device", "virtio-rng-pci");
        add("-device", "virtio-serial-pci");
        add("-device", &format!("virtserialport,chardev={PORT_LABEL},name={}", port::NAME));
        if self.has_network_card {
            add("-nic", &format!("user,model=e1000e,restrict={}", if network { "off" } else { "on" }));
        }
        if self.firmware == Firmware::Uefi {
            add(
                "-bios",
                uefi_file().ok_or_else(|| Error::new(Code::Unsupported, "the UEFI firmware OVMF is not installed"))?,
            );
        }
        if let Some(boot) = &image.boot {
            qemu.arg("-kernel").arg(&boot.kernel).arg("-initrd").arg(&boot.initrd).args(["-append", &boot.arguments]);
        }
        qemu.args(["-nodefaults", "-no-user-config", "-S"]);
        Ok(qemu)
    }
}
