//! The first process inside a sandbox. It starts the display, the buses, the window manager and the
//! agent, restarts the last two, and ends everything when the display or its keeper is gone.
//!
//! Its standard input is the agent's listening socket, and its standard output a socket to the keeper.

use super::bubblewrap::NOBODY;
use super::handover::{self, Agent, spawn};
use super::sway;
use crate::own_program;
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use deskglove_platform::linux::{process, tray};
use parking_lot::Mutex;
use rustix::process::{Gid, Uid, WaitOptions};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) const READY: &str = "ready";
/// More restarts than this within the period mean that restarting does not help.
const MAX_RESTARTS: usize = 10;
const RESTART_PERIOD: Duration = Duration::from_secs(5);

/// Java's switch is left to each launch, since a JVM announces it on the standard error of every command.
pub(crate) const ENVIRONMENT: [(&str, &str); 15] = [
    ("LANG", "C.UTF-8"),
    ("SHELL", "/bin/sh"),
    ("XDG_SESSION_TYPE", "x11"),
    ("ACCESSIBILITY_ENABLED", "1"),
    ("GNOME_ACCESSIBILITY", "1"),
    ("GTK2_MODULES", "gail:atk-bridge"),
    ("QT_LINUX_ACCESSIBILITY_ALWAYS_ON", "1"),
    ("QT_QPA_PLATFORM", "xcb"),
    ("GDK_BACKEND", "x11"),
    ("GSK_RENDERER", "cairo"),
    ("GTK_OVERLAY_SCROLLING", "0"),
    ("GTK_USE_PORTAL", "0"),
    ("GIO_USE_VFS", "local"),
    ("GSETTINGS_BACKEND", "keyfile"),
    ("SAL_USE_VCLPLUGIN", "gtk3"),
];
pub(crate) const OPENBOX_CONFIG: &str = include_str!("openbox.xml");
const GTK_SETTINGS: &str = "[Settings]\ngtk-enable-animations=false\n";
/// Hosts smooth their text in different ways, which would make a picture of an app differ from one host to the next.
const FONT_SETTINGS: &str = r#"<fontconfig><match target="font">
  <edit name="antialias"><bool>true</bool></edit>
  <edit name="rgba"><const>none</const></edit>
  <edit name="hintstyle"><const>hintslight</const></edit>
</match></fontconfig>
"#;
/// Each of these files is written into the home only if it is missing, so the user's changes stay.
pub(crate) const HOME_DEFAULTS: [(&str, &str); 5] = [
    (".config/fontconfig/fonts.conf", FONT_SETTINGS),
    (".config/gtk-3.0/settings.ini", GTK_SETTINGS),
    (".config/gtk-4.0/settings.ini", GTK_SETTINGS),
    (
        ".config/glib-2.0/settings/keyfile",
        "[org/gnome/desktop/interface]\ntoolkit-accessibility=true\nenable-animations=false\n",
    ),
    (".config/chromium/First Run", ""),
];

struct Session {
    runtime_folder: PathBuf,
    environment: Vec<(&'static str, OsString)>,
    agent: Arc<Mutex<Option<Agent>>>,
}

/// With a `wayland_scale` the display is sway, which is its own window manager.
pub fn run(screen: (u16, u16), wayland_scale: Option<f64>, as_nobody: bool, ports: &[u16]) -> Result<()> {
    if as_nobody {
        // These calls change only the calling thread, which is enough because no other has been started yet.
        let (uid, gid) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
        rustix::thread::set_thread_groups(&[])
            .and_then(|()| rustix::thread::set_thread_res_gid(gid, gid, gid))
            .and_then(|()| rustix::thread::set_thread_res_uid(uid, uid, uid))
            .doing("cannot give up root")?;
    }
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).doing("cannot adopt orphans")?;
    let mut keeper = File::from(io::stdout().as_fd().try_clone_to_owned().doing("cannot reach the keeper")?);
    super::ports::listen_inside(ports, &keeper).doing("cannot listen on a granted port")?;
    let folder =
        tempfile::Builder::new().prefix("deskglove-").permissions(fs::Permissions::from_mode(0o700)).tempdir_in("/tmp");
    let runtime_folder = folder.doing("cannot create the runtime folder")?.keep();

    let (mut lifeline, to_remove) = (keeper.try_clone().doing("cannot reach the keeper")?, runtime_folder.clone());
    let environment = ENVIRONMENT.map(|(name, value)| (name, value.into())).into();
    let mut session = Session { runtime_folder, environment, agent: Arc::default() };
    let agent = session.agent.clone();
    std::thread::spawn(move || {
        while let Some(received) = handover::receive(&mut lifeline, &to_remove) {
            let replaced =
                received.and_then(|program| agent.lock().as_mut().map_or(Ok(()), |own| own.replace(program)));
            let _ = writeln!(lifeline, "{}", replaced.map_or_else(|error| error.reason, |()| READY.into()));
        }
        end(&to_remove)
    });
    let Err(cause) = session.supervise(screen, wayland_scale, &mut keeper);
    let _ = writeln!(keeper, "{}", cause.reason);
    end(&session.runtime_folder)
}

fn end(runtime_folder: &Path) -> ! {
    // When the first process of a namespace ends, the kernel ends all the others.
    if std::process::id() != 1 {
        process::end_descendants();
        let _ = fs::remove_dir_all(runtime_folder);
    }
    std::process::exit(0)
}

impl Session {
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .envs(self.environment.iter().map(|(name, value)| (name, value)))
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        command
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.runtime_folder.join(name);
        fs::write(&path, content).doing(format_args!("cannot write {name}")).map(|()| path)
    }

    fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.environment.retain(|(known, _)| *known != name);
        self.environment.push((name, value.into()));
    }

    /// Returns the compositor's process id.
    fn start_sway(&mut self, screen: (u16, u16), scale: f64) -> Result<u32> {
        sway::ENVIRONMENT.into_iter().for_each(|(name, value)| self.set(name, value));
        self.set("XCURSOR_PATH", sway::write_blank_cursors(&self.runtime_folder)?);
        let mut command = self.command("sway");
        sway::configure(&mut command, &self.write("sway.conf", sway::config(screen, scale))?);
        let (pid, line) = start_and_read_line(command)?;
        sway::ANNOUNCED.into_iter().zip(line.split(' ')).for_each(|(name, value)| self.set(name, value));
        Ok(pid)
    }

    /// Starts the X server with its tray, and returns the server's process id.
    fn start_xvfb(&mut self, (width, height): (u16, u16)) -> Result<u32> {
        let mut cookie = [0; 16];
        File::open("/dev/urandom")
            .and_then(|mut random| random.read_exact(&mut cookie))
            .doing("cannot make a cookie")?;
        // The X server accepts the cookie of any entry. Clients look for the entry of their display, so the file is written
        // again once the display's number is known.
        let authority = self.write("Xauthority", authority_entry("", &cookie))?;
        let mut xvfb = self.command("Xvfb");
        xvfb.args(["-displayfd", "1", "-screen", "0", &format!("{width}x{height}x24"), "-dpi", "96", "-s", "0"]);
        xvfb.args(["-noreset", "-nolisten", "tcp", "-auth"]).arg(&authority);
        self.set("XAUTHORITY", authority);
        let (pid, number) = start_and_read_line(xvfb)?;
        self.write("Xauthority", authority_entry(&number, &cookie))?;
        self.set("DISPLAY", format!(":{number}"));
        tray::start(format!(":{number}"), cookie)?;
        Ok(pid)
    }

    /// Starts the desktop and restarts its parts. It returns only with the reason why the desktop has ended.
    fn supervise(
        &mut self,
        screen: (u16, u16),
        wayland_scale: Option<f64>,
        keeper: &mut File,
    ) -> Result<std::convert::Infallible> {
        std::env::set_current_dir(std::env::home_dir().unwrap_or_default()).doing("cannot enter the home folder")?;
        for (path, content) in HOME_DEFAULTS.map(|(path, content)| (Path::new(path), content)) {
            let _ = path.parent().map(fs::create_dir_all);
            let _ = File::create_new(path).and_then(|mut file| file.write_all(content.as_bytes()));
        }
        self.set("XDG_RUNTIME_DIR", self.runtime_folder.clone());
        let (display, display_name) = match wayland_scale {
            Some(scale) => (self.start_sway(screen, scale)?, "compositor"),
            None => (self.start_xvfb(screen)?, "X server"),
        };

        let mut dbus = self.command("dbus-daemon");
        dbus.args(["--session", "--nofork", "--nosyslog", "--print-address"]);
        dbus.arg(format!("--address=unix:path={}/bus", self.runtime_folder.display()));
        let (bus, address) = start_and_read_line(dbus)?;
        self.set("DBUS_SESSION_BUS_ADDRESS", address);

        let mut openbox = self.command("openbox");
        openbox.args(["--sm-disable", "--config-file"]).arg(self.write("openbox.xml", OPENBOX_CONFIG)?);
        // Openbox reads the compose table again at every change of layout, which typing makes often.
        openbox.env("XCOMPOSEFILE", "/dev/null");
        let mut window_manager = wayland_scale.is_none().then(|| spawn(&mut openbox)).transpose()?;
        *self.agent.lock() = Some(Agent::start(own_program()?, self.environment.clone())?);
        writeln!(keeper, "{READY}").doing("cannot reach the keeper")?;

        let mut restarts: Vec<Instant> = Vec::new();
        loop {
            let Some((ended, _)) = rustix::process::wait(WaitOptions::empty()).doing("cannot wait for processes")?
            else {
                continue;
            };
            let ended = ended.as_raw_nonzero().get() as u32;
            if ended == display || ended == bus {
                let name = if ended == display { display_name } else { "session bus" };
                return Err(Error::failed(format!("its {name} ended")));
            }
            let mut agent = self.agent.lock();
            let mut agent = agent.as_mut().filter(|agent| agent.pid == ended);
            if agent.is_none() && Some(ended) != window_manager {
                continue;
            }
            restarts.retain(|at| at.elapsed() < RESTART_PERIOD);
            restarts.push(Instant::now());
            if restarts.len() > MAX_RESTARTS {
                let name = if agent.is_some() { "its agent" } else { "its window manager" };
                if !agent.as_mut().is_some_and(|agent| agent.fall_back()) {
                    return Err(Error::failed(format!("{name} keeps ending")));
                }
                restarts.clear();
            }
            std::thread::sleep(Duration::from_millis(20));
            match agent {
                Some(agent) => agent.restart()?,
                None => window_manager = Some(spawn(&mut openbox)?),
            }
        }
    }
}

fn authority_entry(display_number: &str, cookie: &[u8]) -> Vec<u8> {
    const FAMILY_LOCAL: u16 = 256;
    let system = rustix::system::uname();
    let fields = [system.nodename().to_bytes(), display_number.as_bytes(), b"MIT-MAGIC-COOKIE-1", cookie];
    let with_lengths = fields.into_iter().flat_map(|field| [&(field.len() as u16).to_be_bytes(), field].concat());
    FAMILY_LOCAL.to_be_bytes().into_iter().chain(with_lengths).collect()
}

/// Starts a server that prints one line when it is ready. The keeper bounds the wait.
fn start_and_read_line(mut command: Command) -> Result<(u32, String)> {
    let (reader, writer) = io::pipe().doing("cannot make a pipe")?;
    let (pid, program) = (spawn(command.stdout(writer))?, command.get_program().to_owned());
    drop(command);
    let (mut reader, mut line) = (BufReader::new(reader), String::new());
    if reader.read_line(&mut line).unwrap_or(0) == 0 {
        return Err(Error::failed(format!("{program:?} ended at once")));
    }
    // The services that D-Bus starts later inherit this pipe, and writing to a closed pipe would kill them.
    std::thread::spawn(move || io::copy(&mut reader, &mut io::sink()));
    Ok((pid, line.trim().to_owned()))
}
