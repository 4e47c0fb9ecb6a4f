//! The socket between agents and a browser's native messaging host. It has no file, so each end checks the other.

use rustix::net::sockopt::socket_peercred;
use std::io::{self, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;
use tracing::debug;

const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Socket(UnixStream);

impl Socket {
    /// Returns the socket with its peer's process id, or `None` if that process is another user's.
    fn checked(stream: UnixStream) -> Option<(Self, u32)> {
        let peer = socket_peercred(&stream).ok().filter(|peer| peer.uid == rustix::process::geteuid())?;
        stream.set_write_timeout(Some(WRITE_TIMEOUT)).ok().map(|()| (Self(stream), peer.pid.as_raw_pid() as u32))
    }

    /// Ends the connection, and with it the reads of other threads.
    pub fn hang_up(&self) {
        let _ = self.0.shutdown(std::net::Shutdown::Both);
    }
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer)
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn name(browser: u32, profile: u8) -> String {
    format!("deskglove-browser-{browser}-{profile}")
}

/// Finds the browser that started a native messaging host.
pub fn browser_of(host: u32) -> Option<u32> {
    procfs::process::Process::new(host as i32).and_then(|process| process.stat()).ok().map(|stat| stat.ppid as u32)
}

pub fn connect(browser: u32, profile: u8) -> io::Result<Socket> {
    let (socket, address) = (
        socket2::Socket::new(socket2::Domain::UNIX, socket2::Type::STREAM, None)?,
        format!("\0{}", name(browser, profile)),
    );
    // This bounds the wait for a host that has stopped accepting.
    socket.set_write_timeout(Some(Duration::from_millis(100)))?;
    socket.connect(&socket2::SockAddr::unix(address)?)?;
    let checked = Socket::checked(socket.into()).filter(|(_, host)| browser_of(*host) == Some(browser));
    checked.map(|(socket, _)| socket).ok_or(io::ErrorKind::PermissionDenied.into())
}

pub struct Listener(UnixListener);

impl Listener {
    /// Fails if another host already listens for that browser and profile.
    pub fn bind(browser: u32, profile: u8) -> io::Result<Self> {
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name(browser, profile))?).map(Self)
    }

    /// Returns `None` for a caller that is turned away, or that has already left.
    pub fn accept(&mut self) -> io::Result<Option<Socket>> {
        let socket = Socket::checked(self.0.accept()?.0).map(|(socket, _)| socket);
        if socket.is_none() {
            debug!("a caller of the browser's socket has left, or was another user's process");
        }
        Ok(socket)
    }
}
