//! What a sandbox needs of the host, and how to get it.

use super::bubblewrap;
use super::settings::SandboxSettings;
use crate::programs;
use crate::settings::Display;
use deskglove_model::health::{Check, Status};
use std::path::Path;

fn has_program(name: &str) -> bool {
    which::which_in(name, Some(bubblewrap::PATH), "/").is_ok()
}

pub async fn check(name: &str, settings: &SandboxSettings, config_file: &Path, state: &Path) -> Vec<Check> {
    let has_a11y = Path::new("/usr/share/dbus-1/services/org.a11y.Bus.service").exists();
    let needs_slirp = settings.isolate && settings.network;
    let is_x11 = settings.display == Display::X11;
    let needs = [
        (!settings.isolate || which::which("bwrap").is_ok(), ["bubblewrap"; 3]),
        (!is_x11 || has_program("Xvfb"), ["xvfb", "xorg-x11-server-Xvfb", "xorg-server-xvfb"]),
        (!is_x11 || has_program("openbox"), ["openbox"; 3]),
        (is_x11 || has_program("sway"), ["sway"; 3]),
        (is_x11 || has_program("Xwayland"), ["xwayland", "xorg-x11-server-Xwayland", "xorg-xwayland"]),
        (has_program("dbus-daemon"), ["dbus", "dbus-daemon", "dbus"]),
        (has_a11y, ["at-spi2-core"; 3]),
        (!needs_slirp || which::which("slirp4netns").is_ok(), ["slirp4netns"; 3]),
    ];
    let mut checks = vec![programs::check_packages(&needs, "a sandbox")];
    if checks[0].status == Status::Fail {
        return checks;
    }
    checks.push(isolation(name, settings, config_file).await);
    if !is_x11 && !settings.isolate && bubblewrap::is_root() {
        let advice =
            format!("run deskglove as an ordinary user, or remove `isolate = false` from {}", config_file.display());
        checks.push(Check::fail("display", "sway does not run as root", advice));
    }
    checks.extend(settings.mounts.iter().filter_map(|mount| {
        let problem = match mount.canonicalize() {
            Err(_) => "does not exist",
            Ok(real) if state.canonicalize().is_ok_and(|state| real.starts_with(state)) => {
                "lies in deskglove's own state"
            }
            Ok(_) => return None,
        };
        let advice = format!("mend that path in `mounts` in {}", config_file.display());
        Some(Check::fail("mounts", format!("the mount {} {problem}", mount.display()), advice))
    }));
    checks
}

/// Checks whether the sandbox's temporary folders get a size limit. Its namespaces must be known to work.
pub async fn temporary_folders(settings: &SandboxSettings) -> Check {
    if tokio::task::spawn_blocking(bubblewrap::can_size_tmpfs).await.unwrap_or_default() {
        return Check::ok(
            "tmp",
            format!("/tmp, /var/tmp and /dev/shm each get {} MiB as the sandbox starts", settings.tmp_mb),
        );
    }
    let detail = "this bubblewrap cannot limit /tmp, /var/tmp and /dev/shm, so they lie on the disk, without a limit";
    Check::warn("tmp", detail, "install bubblewrap 0.7 or later, without setuid")
}

async fn isolation(name: &str, settings: &SandboxSettings, config_file: &Path) -> Check {
    if !settings.isolate {
        let detail = "switched off: this sandbox's apps can reach the user's files and network";
        return Check::warn("isolation", detail, format!("remove `isolate = false` from {}", config_file.display()));
    }
    let probe = tokio::process::Command::from(bubblewrap::probe()).kill_on_drop(true).output();
    let cause = match tokio::time::timeout(bubblewrap::PROBE_TIMEOUT, probe).await {
        Ok(Ok(output)) if output.status.success() => return Check::ok("isolation", "namespaces work"),
        Ok(Ok(output)) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "bubblewrap hangs".into(),
    };
    let advice = format!(
        "allow bubblewrap to make user namespaces, or to run without isolation by putting \
         `kind = \"sandbox\"` and `isolate = false` under `[vm.{name}]` in {}",
        config_file.display()
    );
    Check::fail("isolation", format!("this system forbids namespaces ({cause})"), advice)
}
