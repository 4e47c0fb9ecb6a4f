//! On a Linux host, `deskglove serve` runs as a systemd unit of this user.

use crate::output::say;
use anyhow::{Context, Result, bail, ensure};
use deskglove_machines::paths::Paths;
use deskglove_server::Address;
use directories::BaseDirs;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const UNIT: &str = "deskglove.service";
const START_TIMEOUT: Duration = Duration::from_secs(15);

struct Locations {
    unit: PathBuf,
    /// The link that `systemctl enable` would make.
    at_login: PathBuf,
    /// A program that is not on PATH may not stay where it is, so it is copied here.
    copy: PathBuf,
    link_to_copy: PathBuf,
}

fn locations() -> Result<Locations> {
    let folders = BaseDirs::new().context("this user has no home folder")?;
    let (units, local) = (folders.config_dir().join("systemd/user"), folders.home_dir().join(".local"));
    Ok(Locations {
        unit: units.join(UNIT),
        at_login: units.join("default.target.wants").join(UNIT),
        copy: local.join("lib/deskglove/deskglove"),
        link_to_copy: local.join("bin/deskglove"),
    })
}

fn is_on_path(own: &Path) -> bool {
    which::which_all("deskglove")
        .into_iter()
        .flatten()
        .any(|found| fs::canonicalize(found).is_ok_and(|real| real == own))
}

/// Returns the path of the copy that `install` makes.
pub fn program() -> Result<PathBuf> {
    Ok(locations()?.copy)
}

fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display())).map(|()| parent)
}

fn link(path: &Path, to: &Path) -> Result<()> {
    match make_parent(path).map(|_| path.symlink_metadata())? {
        Ok(_) => Ok(()),
        Err(_) => symlink(to, path).with_context(|| format!("cannot make {}", path.display())),
    }
}

fn put_program(locations: &Locations) -> Result<PathBuf> {
    let own = std::env::current_exe()?;
    if is_on_path(&own) {
        return Ok(own);
    }
    let new = tempfile::NamedTempFile::new_in(make_parent(&locations.copy)?)?.into_temp_path();
    fs::copy(&own, &new).and_then(|_| fs::set_permissions(&new, PermissionsExt::from_mode(0o755)))?;
    new.persist(&locations.copy).with_context(|| format!("cannot write {}", locations.copy.display()))?;
    link(&locations.link_to_copy, &locations.copy).map(|()| locations.copy.clone())
}

/// Quotes a text so that a unit file takes it as one word.
fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%").replace('\n', r"\n"))
}

fn unit(program: &Path, flags: &[String]) -> Result<String> {
    let flags: String = flags.iter().map(|flag| format!(" {}", quoted(&flag.replace('$', "$$")))).collect();
    let home =
        std::env::var("DESKGLOVE_HOME").ok().filter(|home| !home.is_empty()).map(std::path::absolute).transpose()?;
    let home = home.map(|home| format!("Environment={}\n", quoted(&format!("DESKGLOVE_HOME={}", home.display()))));
    Ok(format!(
        "[Unit]\nDescription=deskglove, over HTTP\n\n\
         [Service]\nExecStart={} serve{flags}\n{}Restart=on-failure\n\
         # It prints its token.\nStandardOutput=null\nStandardError=journal\n\
         # Named sandboxes and VMs outlive it.\nKillMode=process\n\n\
         [Install]\nWantedBy=default.target\n",
        quoted(program.to_str().context("this program's path is not Unicode")?),
        home.unwrap_or_default()
    ))
}

/// This needs no timeout, since systemctl bounds its own waits.
fn systemctl(args: &[&str]) -> Result<String> {
    let output = Command::new("systemctl").arg("--user").args(args).stdin(Stdio::null()).output();
    let output = output.context("cannot start systemctl")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn await_server() -> Result<()> {
    let (paths, began) = (Paths::from_environment()?, Instant::now());
    while began.elapsed() < START_TIMEOUT {
        std::thread::sleep(Duration::from_millis(200));
        let pid = systemctl(&["show", "--property=MainPID", "--value", UNIT])?;
        if let Some(address) = Address::of_running_server(&paths).filter(|address| address.pid.to_string() == pid) {
            say(format_args!("It serves {}, with the token in {}.", address.mcp, paths.state.join("token").display()));
            return Ok(());
        }
    }
    bail!(
        "it did not start: its port may be taken, or another `deskglove serve` may run. See `journalctl --user -u {UNIT}`"
    )
}

/// Installs the server with these flags for `deskglove serve`, and starts it.
pub fn install(flags: &[String]) -> Result<()> {
    let locations = locations()?;
    let program = put_program(&locations)?;
    make_parent(&locations.unit)?;
    fs::write(&locations.unit, unit(&program, flags)?)
        .with_context(|| format!("cannot write {}", locations.unit.display()))?;
    link(&locations.at_login, &locations.unit)?;
    say(format_args!("{} starts {} at each login.", locations.unit.display(), program.display()));
    crate::browser::install(&program)?;
    systemctl(&["daemon-reload"]).context("it was not started now, since no systemd runs for this user")?;
    let _ = systemctl(&["reset-failed", UNIT]);
    systemctl(&["restart", UNIT]).context("it did not start").and_then(|_| await_server())
}

pub fn uninstall() -> Result<()> {
    let Locations { unit, at_login, copy, link_to_copy } = locations()?;
    let has_systemd = unit.exists() && systemctl(&["daemon-reload"]).is_ok();
    has_systemd.then(|| systemctl(&["stop", UNIT])).transpose().context("cannot stop the server")?;
    let own_link = fs::read_link(&link_to_copy).is_ok_and(|target| target == copy).then_some(link_to_copy);
    for path in [at_login, unit, copy].into_iter().chain(own_link).filter(|path| path.symlink_metadata().is_ok()) {
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    let _ = program()?.parent().map(fs::remove_dir);
    has_systemd.then(|| systemctl(&["daemon-reload"])).transpose().map(drop)
}
