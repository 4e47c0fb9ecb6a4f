//! The agent's port in a Hyper-V guest. Saving or restoring a VM breaks its sockets, so the host connects again and
//! again, and its newest connection is the port.

use crate::Budget;
#[cfg(target_os = "linux")]
use crate::linux::hyperv_socket;
#[cfg(windows)]
use deskglove_windows_base::hyperv_socket;
use parking_lot::{Condvar, Mutex};
use socket2::Socket;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;
use tracing::{debug, warn};

const RELISTEN_PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct HypervPort {
    newest: Mutex<Option<Arc<Socket>>>,
    arrived: Condvar,
}

impl HypervPort {
    pub fn open() -> io::Result<Arc<Self>> {
        Self::over(hyperv_socket::listen, hyperv_socket::is_the_host)
    }

    fn over(
        listen: impl Fn() -> io::Result<Socket> + Send + 'static,
        is_the_host: fn(&socket2::SockAddr) -> bool,
    ) -> io::Result<Arc<Self>> {
        let (mut listener, port) = (listen(), Arc::<Self>::default());
        if let Err(error) = listener {
            return Err(error);
        }
        let own = port.clone();
        std::thread::spawn(move || {
            loop {
                while let Ok(Ok((connection, peer))) = listener.as_ref().map(Socket::accept) {
                    match is_the_host(&peer) {
                        true => own.take_up(connection),
                        false => warn!("turned away a connection that does not come from the host"),
                    }
                }
                // A restore may have broken the listener too.
                debug!("the listener on the Hyper-V socket has failed, and is made anew");
                drop(listener);
                std::thread::sleep(RELISTEN_PAUSE);
                listener = listen();
            }
        });
        Ok(port)
    }

    fn take_up(&self, connection: Socket) {
        debug!("the host has connected");
        self.newest.lock().replace(Arc::new(connection)).inspect(|older| hyperv_socket::hang_up(older));
        self.arrived.notify_all();
    }
}

/// Like a virtio port, this port reads as empty while the host is away.
impl Read for &HypervPort {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut newest = self.newest.lock();
        self.arrived.wait_while_for(&mut newest, |newest| newest.is_none(), Budget::SLICE);
        let Some(connection) = newest.clone() else { return Ok(0) };
        drop(newest);
        match (&*connection).read(buffer) {
            Ok(count @ 1..) => Ok(count),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Err(error),
            ended => {
                debug!(error = ?ended.err(), "the host's connection has ended");
                self.newest.lock().take_if(|newest| Arc::ptr_eq(newest, &connection));
                Ok(0)
            }
        }
    }
}

impl Write for &HypervPort {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let connection = self.newest.lock().clone().ok_or(io::ErrorKind::NotConnected)?;
        (&*connection).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::{TcpListener, TcpStream};

    fn next_byte(mut port: &HypervPort) -> Option<u8> {
        let mut byte = [0];
        (0..200).find_map(|_| (port.read(&mut byte).unwrap() == 1).then_some(byte[0]))
    }

    /// TCP on loopback stands in for the Hyper-V socket here.
    #[test]
    fn a_new_connection_takes_over_from_one_that_is_silent_or_gone() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let port = HypervPort::over(move || listener.try_clone().map(Socket::from), |_| true).unwrap();
        let host_saying = |byte| TcpStream::connect(address).and_then(|mut host| host.write(&[byte]).and(Ok(host)));
        assert!((&*port).write(b"unheard").is_err());

        let _silent = host_saying(1).unwrap();
        assert_eq!(next_byte(&port), Some(1));
        let mut second = std::thread::scope(|threads| {
            let waiting = threads.spawn(|| next_byte(&port));
            std::thread::sleep(Duration::from_millis(50));
            let second = host_saying(2).unwrap();
            assert_eq!(waiting.join().unwrap(), Some(2));
            second
        });
        let mut answer = [0; 2];
        (&*port).write_all(b"ok").and_then(|()| second.read_exact(&mut answer)).unwrap();
        assert_eq!(&answer, b"ok");
        drop(second);
        assert_eq!((&*port).read(&mut answer).unwrap(), 0);
        let _third = host_saying(3).unwrap();
        assert_eq!(next_byte(&port), Some(3));
    }
}
