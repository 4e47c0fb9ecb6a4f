//! The calls that a sandbox needs and no safe wrapper offers.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

/// Opens the user namespace that owns `namespace`. A helper can configure `namespace` only from inside that one.
#[allow(unsafe_code)]
pub fn owning_user_namespace(namespace: BorrowedFd) -> io::Result<OwnedFd> {
    // SAFETY: this request takes no argument and touches no memory of ours, and the descriptor is open.
    let fd = unsafe { libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_USERNS) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the kernel has just created this descriptor, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// Has the kernel kill the child when the thread that starts it ends.
#[allow(unsafe_code)]
pub fn end_with_this_thread(command: &mut std::process::Command) {
    let ask = || Ok(rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?);
    // SAFETY: between fork and exec this makes one system call, and neither allocates nor takes a lock.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, ask) };
}

/// Keeps descriptors that this process inherited, beyond the standard three, from reaching its children.
#[allow(unsafe_code)]
pub fn withhold_inherited_descriptors() -> io::Result<()> {
    let names = std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    for fd in names.filter_map(|name| name.to_str()?.parse::<i32>().ok()).filter(|fd| *fd > 2) {
        // SAFETY: this only sets a flag, and fails harmlessly on a descriptor that has closed since.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    Ok(())
}
