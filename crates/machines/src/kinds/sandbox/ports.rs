//! Makes ports of the host's loopback interface appear in a sandbox.
//!
//! The session listens inside, before any app runs, and hands the listening sockets to the keeper. The keeper accepts on
//! them, and connects to the same ports outside. So the sandbox never gets to name an address.

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use std::collections::BTreeSet;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, oneshot};

/// Further connections wait until one of these has closed.
const MAX_CONNECTIONS: usize = 256;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_A_FAILURE: Duration = Duration::from_millis(100);
const ROOM_FOR_TWO_SOCKETS: usize = rustix::cmsg_space!(ScmRights(2));

/// A dev server that listens on "localhost" may have taken either address.
fn loopback(port: u16) -> [SocketAddr; 2] {
    [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}

/// This runs inside the sandbox, and sends one message for each port.
pub fn listen_inside(ports: &[u16], keeper: impl AsFd) -> io::Result<()> {
    for [v4, v6] in ports.iter().copied().map(loopback) {
        // A system may have IPv6 switched off.
        let listeners = [Some(TcpListener::bind(v4)?), TcpListener::bind(v6).ok()];
        let sockets: Vec<_> = listeners.iter().flatten().map(AsFd::as_fd).collect();
        let mut room = [MaybeUninit::uninit(); ROOM_FOR_TWO_SOCKETS];
        let mut control = SendAncillaryBuffer::new(&mut room);
        control.push(SendAncillaryMessage::ScmRights(&sockets));
        sendmsg(&keeper, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    }
    Ok(())
}

fn receive_listeners(session: impl AsFd) -> io::Result<Vec<TcpListener>> {
    let mut room = [MaybeUninit::uninit(); ROOM_FOR_TWO_SOCKETS];
    let mut control = RecvAncillaryBuffer::new(&mut room);
    recvmsg(session, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(sockets)) => Ok(sockets.map(TcpListener::from).collect()),
        _ => Err(io::Error::other("the sandbox could not listen on a port")),
    }
}

async fn relay(mut inside: TcpStream, port: u16) -> io::Result<()> {
    let mut outside = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(&loopback(port)[..])).await??;
    inside.set_nodelay(true).and(outside.set_nodelay(true))?;
    tokio::io::copy_bidirectional(&mut inside, &mut outside).await.map(drop)
}

async fn accept(listener: tokio::net::TcpListener, port: u16, room: Arc<Semaphore>) {
    loop {
        let Ok((inside, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_A_FAILURE).await;
            continue;
        };
        let Ok(place) = room.clone().acquire_owned().await else { return };
        tokio::spawn(async move {
            if let Err(error) = relay(inside, port).await {
                tracing::debug!(port, kind = ?error.kind(), "a connection to a granted port has failed");
            }
            drop(place);
        });
    }
}

/// Dropping this closes the ports and their connections.
pub struct Relay {
    _stop: oneshot::Sender<()>,
}

impl Relay {
    /// `session` is the stream on which [`listen_inside`] was called with these ports.
    pub fn start(ports: &BTreeSet<u16>, session: impl AsFd) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (room, (_stop, stopped)) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), oneshot::channel());
        for &port in ports {
            let _inside_the_runtime = runtime.enter();
            for listener in receive_listeners(&session)? {
                listener.set_nonblocking(true)?;
                runtime.spawn(accept(tokio::net::TcpListener::from_std(listener)?, port, room.clone()));
            }
        }
        std::thread::Builder::new().spawn(move || runtime.block_on(stopped))?;
        Ok(Self { _stop })
    }
}
