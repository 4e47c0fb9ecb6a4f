//! `deskglove tray`: an icon that keeps this user's `deskglove serve` running.

use super::preferences::Preferences;
use deskglove_machines::kinds::hyperv;
use deskglove_machines::password;
use deskglove_machines::paths::Paths;
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use deskglove_server::http::{Announcement, DEFAULT_PORT};
use deskglove_server::{ConfigFlag, Server};
use deskglove_windows_base::own_process::{DETACHED, leave_the_console};
use deskglove_windows_host::user;
use deskglove_windows_tray::{self as tray, Controller, Settings};
use parking_lot::Mutex;
use std::io::{BufRead, BufReader, Read};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};
use tracing::{debug, warn};

const START_TIMEOUT: Duration = Duration::from_secs(15);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_LINE_BYTES: u64 = 4096;

/// A running `deskglove serve`. Dropping it ends that process.
struct ServerProcess {
    process: Child,
    announced: Announcement,
}

impl ServerProcess {
    fn start(paths: &Paths) -> Result<Self> {
        let Preferences { port, flags } = Preferences::read(paths)?;
        let (output, input) = std::io::pipe().doing("cannot make a pipe")?;
        // The server starts in the root folder, so that it has no host dir but those that the flags name.
        let process = Command::new(std::env::current_exe().doing("cannot find this program's file")?)
            .arg("serve")
            .args(flags)
            .args(["--port", &port.to_string(), "--until-input-ends"])
            .current_dir(paths.state.ancestors().last().unwrap_or(&paths.state))
            .creation_flags(DETACHED)
            .stdin(Stdio::piped())
            .stdout(input.try_clone().doing("cannot make a pipe")?)
            .stderr(input)
            .spawn();
        let mut server =
            Self { process: process.doing("cannot start the server")?, announced: Announcement::default() };
        let (report, outcome) = sync_channel(1);
        std::thread::spawn(move || {
            let (mut output, mut complaint) = (BufReader::new(output), "it ended".to_owned());
            let mut lines = (&mut output).take(MAX_LINE_BYTES).lines().map_while(Result::ok);
            let announced =
                lines.find_map(|line| serde_json::from_str(&line).inspect_err(|_| complaint = line.clone()).ok());
            let _ = report.send(announced.ok_or(complaint));
            std::io::copy(&mut output, &mut std::io::sink())
        });
        let announced = outcome.recv_timeout(START_TIMEOUT).unwrap_or(Err("it does not start".into()));
        server.announced = announced.map_err(|complaint| Error::failed(complaint.trim_start_matches("deskglove: ")))?;
        debug!(pid = server.process.id(), port, "the tray icon started a server");
        Ok(server)
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let began = Instant::now();
        debug!(pid = self.process.id(), "the tray icon stops its server");
        self.process.stdin = None;
        while matches!(self.process.try_wait(), Ok(None)) && began.elapsed() < STOP_TIMEOUT {
            std::thread::sleep(Duration::from_millis(20));
        }
        let _ = self.process.kill();
    }
}

struct Tray {
    paths: Paths,
    server: Mutex<Result<ServerProcess>>,
}

impl Tray {
    fn stop(&self) {
        *self.server.lock() = Err(Error::failed("it was stopped"));
    }

    /// Returns a part of what the server announced, or else why no server runs.
    fn announced(&self, part: fn(&Announcement) -> &str) -> Result<String> {
        let mut server = self.server.lock();
        if let Ok(Ok(Some(status))) = server.as_mut().map(|server| server.process.try_wait()) {
            warn!(%status, "the tray icon's server has ended");
            *server = Err(Error::failed(format!("it ended with {status}")));
        }
        Ok(part(&server.as_ref().map_err(Error::clone)?.announced).into())
    }

    fn mcp_address(&self) -> Result<String> {
        self.announced(|announced| &announced.mcp)
    }
}

impl Controller for Tray {
    fn summary(&self) -> String {
        match self.mcp_address() {
            Ok(address) => format!("Serving {address}"),
            Err(error) => format!("Not serving: {}", error.reason),
        }
    }

    fn vms(&self) -> Result<Vec<(String, String)>> {
        let state = |vm: &hyperv::ListedVm| hyperv::power_of(vm).map_or("unknown".into(), |power| power.to_string());
        Ok(hyperv::list_vms()?.iter().map(|vm| (vm.name.clone(), state(vm))).collect())
    }

    fn viewer(&self) -> Option<String> {
        self.announced(|announced| &announced.viewer).ok()
    }

    fn restart(&self) {
        self.stop();
        *self.server.lock() = ServerProcess::start(&self.paths);
    }

    fn settings(&self) -> Settings {
        let port = Preferences::read(&self.paths).map_or(DEFAULT_PORT, |preferences| preferences.port);
        Settings { port: port.to_string(), starts_at_logon: user::starts_at_logon() }
    }

    /// If the server does not start on the new port, the old port is kept.
    fn apply(&self, settings: Settings) -> Result<String> {
        let port = settings.port.trim().parse().ok().filter(|port| *port != 0);
        let port = port.ok_or_else(|| Error::invalid("the port", "must be from 1 to 65535"))?;
        user::set_start_at_logon(settings.starts_at_logon)?;
        let old = Preferences::read(&self.paths)?;
        if port != old.port || self.mcp_address().is_err() {
            Preferences { port, flags: old.flags.clone() }.write(&self.paths)?;
            self.restart();
            if let Err(error) = self.mcp_address() {
                old.write(&self.paths)?;
                self.restart();
                return Err(error);
            }
        }
        Ok(self.summary())
    }

    fn set_password(&self, vm: &str, password: Option<String>) -> Result<String> {
        let name = ConfigFlag::default()
            .catalog()
            .and_then(|catalog| Server::new(catalog, false)?.name_of_vm(vm))
            .map_err(|error| Error::failed(error.to_string().lines().next().unwrap_or_default()));
        Ok(match password {
            Some(password) => password::set(&name?, password).map(|()| "Stored.")?,
            None if password::clear(&name.unwrap_or(vm.into()))? => "Removed.",
            None => "None was stored.",
        }
        .into())
    }
}

pub fn run() -> anyhow::Result<()> {
    if tray::show_settings()? {
        return Ok(());
    }
    leave_the_console();
    let paths = Paths::from_environment()?;
    let own = Box::leak(Box::new(Tray { server: Mutex::new(ServerProcess::start(&paths)), paths }));
    let outcome = tray::run(own);
    own.stop();
    Ok(outcome?)
}
