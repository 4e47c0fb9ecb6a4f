//! On a Windows host, a service reaches Hyper-V, and each user's tray icon runs `deskglove serve`. Installing the service
//! takes one elevation.

mod preferences;
pub mod tray_icon;

use crate::output::say;
use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use deskglove_machines::kinds::hyperv;
use deskglove_machines::paths::Paths;
use deskglove_model::protocol::command::{Command, Shell};
use deskglove_model::protocol::system::Surroundings;
use deskglove_platform::Budget;
use deskglove_server::Address;
use deskglove_windows_base::own_process;
use deskglove_windows_host::{self as host, machine, user};
use deskglove_windows_tray as tray;
use preferences::Preferences;
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

const PROMPT_TIMEOUT: Duration = Duration::from_secs(180);
const WORK_TIMEOUT: Duration = Duration::from_secs(180);
const START_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_OUTPUT_BYTES: usize = 4096;

/// The part of an install that runs as administrator, who may be another user.
#[derive(Subcommand)]
pub enum MachinePart {
    Install {
        user: String,
        #[arg(long)]
        dev: bool,
    },
    Uninstall,
}

impl MachinePart {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Install { user, dev } => Ok(machine::install(&user, dev)?),
            Self::Uninstall => Ok(machine::uninstall()?),
        }
    }
}

pub fn program() -> Result<PathBuf> {
    Ok(host::program())
}

fn as_administrator(words: &str) -> Result<()> {
    let own = std::env::current_exe()?.to_string_lossy().into_owned();
    let surroundings =
        Surroundings { cwd: Some("%SystemRoot%".into()), env: [("DESKGLOVE_PROGRAM".into(), own)].into(), admin: true };
    let line = format!(r#""%DESKGLOVE_PROGRAM%" machine-part {words}"#);
    let command = Command {
        line,
        shell: Some(Shell::Cmd),
        surroundings,
        timeout_ms: WORK_TIMEOUT.as_millis() as u64,
        encoding: None,
    };
    let running = deskglove_platform::processes().start(&command, &Budget::new(PROMPT_TIMEOUT));
    let (running, mut printed) = (running.map_err(|error| anyhow::anyhow!(error.reason))?, Vec::new());
    let mut keep = |_, bytes: &[u8]| printed.extend(bytes.iter().take(MAX_OUTPUT_BYTES - printed.len()));
    let code = running.finish(&mut keep, &Budget::new(WORK_TIMEOUT))?;
    let code = code.with_context(|| format!("the administrator's part did not end within {WORK_TIMEOUT:?}"))?;
    let complaint = String::from_utf8_lossy(&printed);
    ensure!(
        code == 0,
        "the administrator's part ended with {code}: {}",
        complaint.trim().trim_start_matches("deskglove: ")
    );
    Ok(())
}

fn start_tray() -> Result<()> {
    let mut command = std::process::Command::new(host::program());
    command.arg("tray").current_dir(std::env::temp_dir()).creation_flags(own_process::DETACHED);
    let started = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    started.map(drop).context("cannot start the tray icon")
}

/// The tray icon keeps the program's file open, so it is stopped before `change`. It is started again if that fails.
fn without_the_tray(change: impl FnOnce() -> Result<()>) -> Result<()> {
    ensure!(
        std::env::var_os("PROCESSOR_ARCHITEW6432").is_none(),
        "this is the 32-bit build, and this Windows needs its 64-bit one"
    );
    let had_tray = tray::quit()?;
    change().inspect_err(|_| _ = had_tray.then(start_tray))
}

fn await_server(paths: &Paths, port: u16) -> Result<()> {
    let began = Instant::now();
    while began.elapsed() < START_TIMEOUT {
        if let Some(address) =
            Address::of_running_server(paths).filter(|address| address.mcp.contains(&format!(":{port}/")))
        {
            say(format_args!(
                "The tray icon serves {}, with the token in {}.",
                address.mcp,
                paths.state.join("token").display()
            ));
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    bail!(
        "the tray icon's server did not start: port {port} may be taken, or another `deskglove serve` may run. The icon's menu says more"
    )
}

/// Installs the server with these flags for `deskglove serve`, of which `port` is one, and starts it. With `dev`, this
/// user may replace the service's program from then on without a prompt.
pub fn install(flags: &[String], port: Option<u16>, dev: bool) -> Result<()> {
    let (paths, own) = (Paths::from_environment()?, deskglove_windows_base::security::own_sid()?);
    let mut preferences = Preferences::read(&paths)?;
    ensure!(port != Some(0), "the tray icon needs a port that stays the same");
    preferences.port = port.unwrap_or(preferences.port);
    // A developer's next build keeps the flags of the one before.
    if !dev || !flags.is_empty() {
        preferences.flags = flags.to_vec();
    }
    let is_new = !machine::users().contains(&own);
    without_the_tray(|| match dev {
        true if machine::developer().as_ref() == Some(&own) => Ok(machine::replace_program()?),
        true => as_administrator(&format!("install {own} --dev")),
        false => as_administrator(&format!("install {own}")),
    })?;
    is_new.then(|| user::set_start_at_logon(true)).transpose()?;
    user::set_on_path(true).and_then(|()| preferences.write(&paths))?;
    say(format_args!("Installed as {}, which new terminals find by its name.", host::program().display()));
    match hyperv::list_vms() {
        Ok(vms) => say(format_args!("The service runs. VMs in Hyper-V: {}.", vms.len())),
        Err(error) => say(format_args!("The service runs, but has no VMs to offer: {}.", error.reason)),
    }
    crate::browser::install(&host::program())?;
    start_tray()?;
    if own_process::is_elevated() {
        say("This terminal is an administrator's, and so is the tray icon's server until your next logon.");
    }
    await_server(&paths, preferences.port)
}

pub fn uninstall() -> Result<()> {
    // A folder that a process works in cannot be removed.
    std::env::set_current_dir(std::env::temp_dir())?;
    without_the_tray(|| if machine::is_installed() { as_administrator("uninstall") } else { Ok(()) })?;
    user::set_start_at_logon(false).and_then(|()| user::set_on_path(false))?;
    Ok(Preferences::forget(&Paths::from_environment()?)?)
}
