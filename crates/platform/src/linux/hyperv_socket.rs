//! A Linux guest's end of a Hyper-V socket, which is a vsock there.

use deskglove_model::protocol::port::HYPERV_PORT;
use socket2::{Domain, SockAddr, Socket, Type};
use std::io;

pub fn listen() -> io::Result<Socket> {
    let socket = Socket::new(Domain::VSOCK, Type::STREAM, None)?;
    socket.bind(&SockAddr::vsock(libc::VMADDR_CID_ANY, HYPERV_PORT))?;
    socket.listen(4).map(|()| socket)
}

/// The peer is checked, since the guest's other users could connect too, over vsock's loopback.
pub fn is_the_host(peer: &SockAddr) -> bool {
    peer.as_vsock_address().is_some_and(|(machine, _)| machine == libc::VMADDR_CID_HOST)
}

pub fn hang_up(socket: &Socket) {
    let _ = socket.shutdown(std::net::Shutdown::Both);
}
