//! The host's programs: running them for a bounded time, and saying how to get them.

use deskglove_model::error::{Cause, IoContext};
use deskglove_model::health::{Check, Status};
use deskglove_model::{Advice, Code, Dispatched, Error, Result, text};
use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};
use tracing::{debug, warn};

const MAX_OUTPUT_BYTES: usize = 16 << 20;
const QUOTED_CHARS: usize = 1000;
const INSTALLERS: [(&str, &str); 3] =
    [("apt-get", "sudo apt-get install"), ("dnf", "sudo dnf install"), ("pacman", "sudo pacman -S")];

/// Whether something that is needed is installed, and the name of its package in Debian, Fedora and Arch.
pub type Need = (bool, [&'static str; 3]);

pub fn is_installed(program: &str) -> bool {
    which::which(program).is_ok()
}

pub fn check_packages(needs: &[Need], of: &str) -> Check {
    let installer = INSTALLERS.iter().position(|(program, _)| is_installed(program)).unwrap_or(0);
    let missing: Vec<_> =
        needs.iter().filter(|(present, _)| !present).map(|(_, packages)| packages[installer]).collect();
    if missing.is_empty() {
        return Check::ok("packages", format!("all that {of} needs are installed"));
    }
    let command = format!("run `{} {}`", INSTALLERS[installer].1, missing.join(" "));
    Check::fail("packages", format!("these packages are missing: {}", missing.join(", ")), command)
}

/// Turns the first failed check into an error. Its reason starts with `what`, such as "the VM cannot start".
pub fn require(checks: impl IntoIterator<Item = Check>, what: &str) -> Result<()> {
    let Some(unmet) = checks.into_iter().find(|check| check.status == Status::Fail) else { return Ok(()) };
    Err(Error::new(Code::Unsupported, format!("{what}: {}", unmet.detail)).next(match unmet.suggestion {
        Some(Advice::Plain(step)) => format!("ask the user to {step}").into(),
        other => other.unwrap_or(Advice::Diagnose),
    }))
}

fn read_in_background(source: Option<impl Read + Send + 'static>) -> Receiver<String> {
    let (sender, receiver) = sync_channel(1);
    std::thread::spawn(move || {
        let bytes = source.and_then(|source| deskglove_files::read_up_to(source, MAX_OUTPUT_BYTES).ok());
        sender.send(String::from_utf8_lossy(&bytes.unwrap_or_default()).into())
    });
    receiver
}

/// Runs a program, and returns what it prints if it succeeds. The program is killed when the time is up.
pub fn output_of(command: &mut Command, timeout: Duration) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let streams = command.env("LC_ALL", "C.UTF-8").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (began, mut child) = (Instant::now(), streams.spawn().doing(format_args!("cannot start {name}"))?);
    let (printed, complained) = (read_in_background(child.stdout.take()), read_in_background(child.stderr.take()));
    let Ok(printed) = printed.recv_timeout(timeout) else {
        warn!("{name} did not finish within {timeout:?}, so it is killed");
        let _ = child.kill().and_then(|()| child.wait());
        return Err(Error::failed(format!("{name} did not finish within {timeout:?}"))
            .because(Cause::Timeout)
            .or_dispatched(Dispatched::Unknown));
    };
    let status = child.wait().doing(format_args!("cannot wait for {name}"))?;
    debug!(%status, ms = began.elapsed().as_millis(), "ran {name}");
    if status.success() {
        return Ok(printed);
    }
    let complaint = complained.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
    Err(Error::failed(format!("{name} failed: {}", text::suffix(&complaint.trim().replace('\n', "; "), QUOTED_CHARS))))
}
