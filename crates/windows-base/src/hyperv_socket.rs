//! Both ends of a Hyper-V socket.

use deskglove_model::protocol::port::HYPERV_PORT;
use socket2::{Domain, SockAddr, SockAddrStorage, Socket, Type};
use std::io;
use std::os::windows::io::AsRawSocket;
use std::time::Duration;
use tracing::debug;
use windows::Win32::Foundation::HANDLE;
use windows::Win32::Networking::WinSock::{ADDRESS_FAMILY, AF_HYPERV, SOCKET, setsockopt};
use windows::Win32::System::Hypervisor::{
    HV_GUID_PARENT, HV_PROTOCOL_RAW, HVSOCKET_CONNECT_TIMEOUT, HVSOCKET_CONNECTED_SUSPEND, SOCKADDR_HV,
};
use windows::Win32::System::IO::CancelIoEx;
use windows::core::GUID;

/// Only an id of this form reaches a Linux guest, where its first part is the vsock port.
pub const SERVICE_ID: GUID = GUID { data1: HYPERV_PORT, ..GUID::from_u128(0x00000000_facb_11e6_bd58_64006a7986d3) };

fn set_option(socket: &Socket, name: u32, value: u32) -> io::Result<()> {
    let own = SOCKET(socket.as_raw_socket() as usize);
    // SAFETY: the socket is open, and the option's length is passed with it.
    let status = unsafe { setsockopt(own, HV_PROTOCOL_RAW as i32, name as i32, Some(&value.to_ne_bytes())) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn new_socket() -> io::Result<Socket> {
    let socket = Socket::new(Domain::from(i32::from(AF_HYPERV)), Type::STREAM, Some((HV_PROTOCOL_RAW as i32).into()))?;
    // Without this option, the socket would break whenever a checkpoint pauses the VM. An older Windows lacks it.
    if let Err(error) = set_option(&socket, HVSOCKET_CONNECTED_SUSPEND, 1) {
        debug!(%error, "the socket will not outlast a pause of the VM");
    }
    Ok(socket)
}

fn address(machine: GUID) -> SockAddr {
    let (own, mut storage) = (
        SOCKADDR_HV { Family: ADDRESS_FAMILY(AF_HYPERV), Reserved: 0, VmId: machine, ServiceId: SERVICE_ID },
        SockAddrStorage::zeroed(),
    );
    // SAFETY: the storage has room for any address, and the length is that of the one put into it.
    unsafe {
        *storage.view_as() = own;
        SockAddr::new(storage, size_of::<SOCKADDR_HV>() as _)
    }
}

/// Connects from the host to a guest. A guest that does not listen may say nothing at all until `timeout`.
pub fn connect(machine_id: &str, timeout: Duration) -> io::Result<Socket> {
    let (machine, socket) = (GUID::try_from(machine_id)?, new_socket()?);
    set_option(&socket, HVSOCKET_CONNECT_TIMEOUT, crate::os::milliseconds(timeout))?;
    socket.connect(&address(machine)).map(|()| socket)
}

/// Listens inside a guest for connections from the host.
pub fn listen() -> io::Result<Socket> {
    let socket = new_socket()?;
    socket.bind(&address(HV_GUID_PARENT))?;
    socket.listen(4).map(|()| socket)
}

/// Every peer is the host, since no one else can reach a socket that is bound to the parent partition.
pub fn is_the_host(_: &SockAddr) -> bool {
    true
}

/// Closes the connection and cancels its transfers, since a shutdown alone would not wake a waiting read.
pub fn hang_up(socket: &Socket) {
    let _ = socket.shutdown(std::net::Shutdown::Both);
    // SAFETY: the socket is open.
    let _ = unsafe { CancelIoEx(HANDLE(socket.as_raw_socket() as _), None) };
}
