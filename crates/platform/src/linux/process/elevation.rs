//! Running as root through `sudo`, which is told never to ask.

use crate::Budget;
use deskglove_model::protocol::system::Surroundings;
use deskglove_model::{Code, Error, Result, text};
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Duration;
use tracing::warn;

const SUDO_TIMEOUT: Duration = Duration::from_secs(10);

pub fn is_needed(surroundings: &Surroundings) -> bool {
    surroundings.admin && !rustix::process::geteuid().is_root()
}

pub fn sudo() -> Command {
    let mut sudo = Command::new("sudo");
    sudo.args(["--non-interactive", "--"]).stdin(Stdio::null());
    sudo
}

/// Runs a short command as root. The error is a text that says what went wrong.
pub fn run(words: &[String]) -> Result<(), String> {
    let mut child = sudo()
        .args(words)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| format!("sudo: {error}"))?;
    let patience = Budget::new(SUDO_TIMEOUT);
    while !patience.expired() {
        if let Ok(Some(status)) = child.try_wait() {
            let mut complaint = String::new();
            let _ = child.stderr.take().map(|pipe| pipe.take(4096).read_to_string(&mut complaint));
            return if status.success() { Ok(()) } else { Err(text::prefix(complaint.trim(), 300).into()) };
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    warn!(pid = child.id(), "sudo did not end in time, and is killed");
    let _ = child.kill();
    std::thread::spawn(move || child.wait());
    Err("sudo does not answer".into())
}

/// Tries sudo before the real command, so that its refusal cannot pass for the command's own failure.
pub fn check_possible() -> Result<()> {
    run(&["env".into(), "true".into()]).map_err(|cause| {
        Error::new(Code::Unsupported, format!("admin needs sudo without a password, so nothing ran ({cause})")).next(
            "repeat the call without admin; a sandbox never has it, and elsewhere the user can allow it in sudoers",
        )
    })
}
