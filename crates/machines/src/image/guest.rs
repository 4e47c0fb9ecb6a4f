//! The image of a VM: a Debian desktop that signs in by itself, with the agent.

use super::build::{Script, Source};
use crate::kinds::qemu::image::{MANIFEST_FILE, Manifest};
use crate::kinds::sandbox::session::{ENVIRONMENT, HOME_DEFAULTS, OPENBOX_CONFIG};
use crate::{own_program, stored};
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use std::fs;
use std::path::Path;

const PACKAGES: &str = "linux-image-amd64 initramfs-tools zstd systemd-sysv udev dbus login passwd sudo procps iproute2 ca-certificates \
    xserver-xorg-core xserver-xorg-input-evdev xinit openbox at-spi2-core i3lock xterm mousepad fonts-dejavu-core";
const KERNEL_ARGUMENTS: &str = "root=/dev/vda rw quiet fsck.mode=skip mitigations=off init_on_alloc=0";
const USUAL_PACKAGE_COUNT: usize = 320;

/// Writes the files that the script copies into the guest.
fn write_files(work: &Path) -> std::io::Result<()> {
    let environment: String = ENVIRONMENT.iter().map(|(name, value)| format!("{name}={value}\n")).collect();
    let own = [
        ("etc/environment", &*environment),
        ("etc/skel/.config/openbox/rc.xml", OPENBOX_CONFIG),
        ("set-up.sh", include_str!("set-up.sh")),
    ];
    let in_home = HOME_DEFAULTS.map(|(path, content)| (Path::new("etc/skel").join(path), content));
    for (path, content) in own.map(|(path, content)| (path.into(), content)).into_iter().chain(in_home) {
        let path = work.join("files").join(path);
        fs::create_dir_all(path.parent().unwrap_or(work)).and_then(|()| fs::write(path, content))?;
    }
    Ok(())
}

/// Fills the folder `image` in `work`.
pub fn make(source: &Source, disk_gb: u32, work: &Path, report: impl FnMut(f64, &str)) -> Result<()> {
    write_files(work).doing(format_args!("cannot write in {}", work.display()))?;
    fs::copy(own_program()?, work.join("files/agent")).doing("cannot copy the agent")?;
    let setting = ("DISK_GB", &*disk_gb.to_string());
    Script { text: include_str!("guest.sh"), packages: PACKAGES, package_count: USUAL_PACKAGE_COUNT, setting }
        .run(source, work, report)?;
    stored::write(&work.join("image").join(MANIFEST_FILE), &Manifest { kernel_arguments: KERNEL_ARGUMENTS.into() })
}
