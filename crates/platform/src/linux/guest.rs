//! What the agent of a Linux VM needs: its port, its clock, and a service that keeps it running.

use deskglove_model::error::IoContext;
use deskglove_model::protocol::port::NAME;
use deskglove_model::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::Command;
use tracing::warn;

pub type Port = std::fs::File;

const SERVICE: &str = "deskglove-agent.service";
const UNIT_FILE: &str = "/etc/systemd/system/deskglove-agent.service";
const RULE_FILE: &str = "/etc/udev/rules.d/70-deskglove.rules";
const FOLDER: &str = "/opt/deskglove";

pub fn usual_port() -> PathBuf {
    Path::new("/dev/virtio-ports").join(NAME)
}

pub fn open_port(path: &Path) -> std::io::Result<Port> {
    Port::options().read(true).write(true).open(path)
}

/// Keeps the agent's right to set the clock from passing to its children.
pub fn prepare() {
    if let Err(error) = rustix::thread::clear_ambient_capability_set() {
        warn!(%error, "cannot clear the ambient capabilities");
    }
}

pub fn set_clock(unix_ms: i64) {
    let time =
        rustix::time::Timespec { tv_sec: unix_ms.div_euclid(1000), tv_nsec: unix_ms.rem_euclid(1000) * 1_000_000 };
    if let Err(error) = rustix::time::clock_settime(rustix::time::ClockId::Realtime, time) {
        warn!(%error, "cannot set the clock");
    }
}

pub fn flush_disks() {
    rustix::fs::sync();
}

/// Exits, after which systemd starts the program again.
pub fn restart(_program: &Path) -> ! {
    std::process::exit(0)
}

pub fn installed_program() -> PathBuf {
    Path::new(FOLDER).join("deskglove")
}

fn run(program: &str, args: &[&str]) -> Result<()> {
    let output = Command::new(program).args(args).output().doing(format_args!("cannot start {program}"))?;
    if output.status.success() {
        return Ok(());
    }
    Err(Error::failed(format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim())))
}

/// Returns the maker and the model that the firmware names.
pub fn hardware() -> [String; 2] {
    ["sys_vendor", "product_name"]
        .map(|name| std::fs::read_to_string(Path::new("/sys/class/dmi/id").join(name)).unwrap_or_default())
}

/// Tells whether systemd runs. It does not in an image that is being built.
fn is_booted() -> bool {
    Path::new("/run/systemd/system").exists()
}

/// Has the installed program run as the user who called sudo: whenever its virtio port is there, or else from boot on.
pub fn start_at_boot(flag: &str) -> Result<()> {
    let user = std::env::var("SUDO_USER").unwrap_or("root".into());
    // The user owns the folder, since the agent replaces its own file when it is updated.
    run("chown", &["-R", "--", &user, FOLDER])?;
    let service = include_str!("agent.service").replace("@USER@", &user);
    let service = service.replace("@COMMAND@", &format!("{} agent {flag}", installed_program().display()));
    let rule = format!(
        r#"SUBSYSTEM=="virtio-ports", ATTR{{name}}=="{NAME}", OWNER="{user}", TAG+="systemd", ENV{{SYSTEMD_WANTS}}="{SERVICE}""#
    );
    for (path, content) in [(UNIT_FILE, service), (RULE_FILE, rule + "\n")] {
        std::fs::write(path, content).doing(format_args!("cannot write {path}"))?;
    }
    if flag != "--port" {
        run("systemctl", &["enable", SERVICE])?;
    }
    if is_booted() {
        run("systemctl", &["daemon-reload"])?;
        run("systemctl", &["restart", SERVICE])?;
        // udev comes last, since its rule starts the service too. A restart after that would end an agent that is
        // already in use.
        run("udevadm", &["control", "--reload"])?;
        run("udevadm", &["trigger", "--subsystem-match=virtio-ports"])?;
    }
    Ok(())
}

pub fn uninstall() -> Result<()> {
    if Path::new(UNIT_FILE).exists() {
        run("systemctl", &[&["disable", SERVICE], is_booted().then_some("--now").as_slice()].concat())?;
    }
    for path in [UNIT_FILE, RULE_FILE, FOLDER].map(Path::new).into_iter().filter(|path| path.exists()) {
        let removed = if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) };
        removed.doing(format_args!("cannot remove {}", path.display()))?;
    }
    if is_booted() { run("systemctl", &["daemon-reload"]) } else { Ok(()) }
}
