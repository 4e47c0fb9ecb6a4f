//! What a QEMU VM needs of the host.

use super::hardware;
use super::image::Image;
use super::settings::{Firmware, QemuSettings};
use crate::programs::{check_packages, is_installed};
use deskglove_model::health::Check;

pub fn check(settings: &QemuSettings) -> Vec<Check> {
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
