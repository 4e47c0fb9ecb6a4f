//! Learns how a process ends that is not our child.

use super::spawn::exit_of;
use crate::WatchedProcess;
use deskglove_model::Exit;
use procfs::process::{Process, Stat, StatFlags};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

pub struct Watched {
    pid: Pid,
    pidfd: OwnedFd,
}

impl Watched {
    pub fn open(pid: u32) -> Option<Self> {
        let pid = Pid::from_raw(i32::try_from(pid).ok()?)?;
        Some(Self { pid, pidfd: pidfd_open(pid, PidfdFlags::empty()).ok()? })
    }

    /// Since Linux 6.15, a pidfd keeps the status of a process that its parent has collected.
    #[allow(unsafe_code)]
    fn collected_status(&self) -> Option<i32> {
        // SAFETY: the structure holds only numbers, for which zero is valid.
        let mut info: libc::pidfd_info = unsafe { std::mem::zeroed() };
        info.mask = libc::PIDFD_INFO_EXIT.into();
        // SAFETY: the request states the size of `info`, which outlives the call, and the descriptor is open.
        let answered = unsafe { libc::ioctl(self.pidfd.as_raw_fd(), libc::PIDFD_GET_INFO, &raw mut info) } == 0;
        (answered && info.mask & u64::from(libc::PIDFD_INFO_EXIT) != 0).then_some(info.exit_code)
    }

    /// The kernel shows 0 to those who may not know the status, so only another value counts.
    fn zombies_status(&self) -> Option<i32> {
        let stat = Process::new(self.pid.as_raw_pid()).and_then(|process| process.stat()).ok()?;
        stat.exit_code.filter(|status| stat.state == 'Z' && *status != 0)
    }
}

impl WatchedProcess for Watched {
    fn exit(&self) -> Option<Exit> {
        let ready = poll(&mut [PollFd::new(&self.pidfd, PollFlags::IN)], Some(&Timespec::default()));
        ready.ok().filter(|ready| *ready > 0)?;
        let status = self.zombies_status().or_else(|| self.collected_status());
        Some(status.map(ExitStatus::from_raw).map(exit_of).unwrap_or_default())
    }

    /// A process whose first thread has ended by itself is a zombie with that flag, and yet may run on for long.
    fn is_dying(&self) -> bool {
        let Ok(process) = Process::new(self.pid.as_raw_pid()) else { return false };
        let has = |stat: &Stat, flag: StatFlags| stat.flags & flag.bits() != 0;
        let is_ending =
            |stat: Stat| has(&stat, StatFlags::PF_SIGNALED) || (has(&stat, StatFlags::PF_EXITING) && stat.state != 'Z');
        process.stat().is_ok_and(is_ending) || process.status().is_ok_and(|status| status.core_dumping == Some(true))
    }
}
