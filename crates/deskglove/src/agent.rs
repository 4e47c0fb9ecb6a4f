//! `deskglove agent`: runs the agent on the byte stream that the flags name.

use anyhow::Result;
use clap::{ArgGroup, Args};
use deskglove_agent::{Options, Server};
use deskglove_machines::paths::Paths;
use deskglove_platform::{HypervPort, guest};
use std::fmt::Display;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The previous agent may need a moment to release the port, so opening it is tried for this long.
const PORT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Args)]
#[command(group(ArgGroup::new("job").required(true)))]
pub struct AgentArgs {
    /// Talk to one server on standard input and output
    #[arg(long, group = "job")]
    stdio: bool,
    /// In a VM: talk to the host on its virtio-serial port
    #[arg(long, group = "job", value_name = "DEVICE")]
    port: Option<Option<PathBuf>>,
    /// In a Hyper-V guest: talk to the host on a Hyper-V socket
    #[arg(long, group = "job")]
    hyperv: bool,
    /// Standard input is a sandbox's listening socket
    #[cfg(unix)]
    #[arg(long, group = "job", hide = true)]
    inherited_socket: bool,
}

impl AgentArgs {
    pub fn is_in_a_sandbox(&self) -> bool {
        #[cfg(unix)]
        return self.inherited_socket;
        #[cfg(not(unix))]
        false
    }
}

/// The agent exits when it loses its display. The host then sees the stream end, and whoever started this agent starts
/// another.
fn options(private: bool) -> Options {
    let state_folder = || Paths::from_environment().ok().map(|paths| paths.state);
    Options { private, on_display_lost: || std::process::exit(1), state_folder }
}

pub fn run(job: AgentArgs) -> Result<()> {
    #[cfg(unix)]
    if job.inherited_socket {
        return serve_sandbox(&Server::new(options(true)));
    }
    #[cfg(target_os = "linux")]
    join_the_users_session()?;
    // As in a sandbox, a relative path starts at the home folder.
    let _ = std::env::home_dir().map(std::env::set_current_dir);
    match job.port {
        Some(path) => {
            let path = path.unwrap_or_else(guest::usual_port);
            serve_vm(&path.display(), || guest::open_port(&path).map(Arc::new))?
        }
        None if job.hyperv => serve_vm(&"the Hyper-V socket", HypervPort::open)?,
        None => Server::new(options(false)).serve(std::io::stdin(), std::io::stdout()),
    }
    Ok(())
}

fn serve_vm<P: Send + Sync + 'static>(name: &dyn Display, open: impl Fn() -> std::io::Result<Arc<P>>) -> Result<()>
where
    for<'a> &'a P: Read + Write,
{
    guest::prepare();
    let (server, began) = (Server::for_a_vm(options(false))?, Instant::now());
    if let Err(error) = server.warm_up() {
        tracing::debug!(code = ?error.code, "no display is ready yet");
    }
    let port = loop {
        match open() {
            Ok(port) => break port,
            Err(error) if began.elapsed() > PORT_TIMEOUT => anyhow::bail!("cannot open {name}: {error}"),
            Err(_) => std::thread::sleep(Duration::from_millis(100)),
        }
    };
    std::thread::scope(|_threads| {
        #[cfg(target_os = "linux")]
        _threads.spawn(|| {
            while !names_a_display() {
                std::thread::sleep(Duration::from_millis(500));
                if deskglove_platform::linux::process::graphical_sessions().len() == 1 {
                    server.restart_if_idle();
                }
            }
        });
        server.serve_port(port)
    });
    Ok(())
}

/// A variable that is set but empty counts too, so that an agent can be kept off every display.
#[cfg(target_os = "linux")]
fn names_a_display() -> bool {
    ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some())
}

/// A login over ssh has no display, nor has a service. If the user's programs all run on one display, this process
/// executes itself again on that display.
#[cfg(target_os = "linux")]
fn join_the_users_session() -> Result<()> {
    use std::os::unix::process::CommandExt;
    if names_a_display() {
        return Ok(());
    }
    let mut sessions = deskglove_platform::linux::process::graphical_sessions().into_values();
    let (Some(variables), None) = (sessions.next(), sessions.next()) else { return Ok(()) };
    Err(std::process::Command::new(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .envs(variables)
        .exec()
        .into())
}

/// Accepts connections on the listening socket that is standard input. Standard output is a socket to the sandbox's
/// session, which shuts it down to say that another agent takes the new connections.
#[cfg(unix)]
fn serve_sandbox(server: &Server) -> Result<()> {
    use rustix::event::{PollFd, PollFlags, poll};
    use std::os::fd::AsFd;
    let listener = std::os::unix::net::UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    server.warm_up()?;
    std::thread::scope(|threads| {
        let session = std::io::stdout();
        loop {
            let mut watched = [session.as_fd(), listener.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
            if !watched[0].revents().is_empty() {
                return Ok(rustix::net::shutdown(&session, rustix::net::Shutdown::Both)?);
            }
            let (stream, _) = listener.accept()?;
            let output = stream.try_clone()?;
            threads.spawn(move || server.serve(stream, output));
        }
    })
}
