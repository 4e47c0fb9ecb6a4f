//! A job object: a process with everything that it starts, even after the parents in between have ended.

use crate::Budget;
use deskglove_windows_base::os::{OsResult, own, raw, size};
use deskglove_windows_base::process::{KILLED_EXIT_CODE, Process};
use std::os::windows::io::OwnedHandle;
use std::time::Duration;
use tracing::warn;
use windows::Win32::System::JobObjects::*;
use windows::core::BOOL;

const END_TIMEOUT: Duration = Duration::from_secs(5);

/// Dropping a job leaves its processes running.
pub struct Job {
    handle: OwnedHandle,
    pub is_closed: bool,
}

impl Job {
    /// Makes a job that no process can leave.
    pub fn closed() -> OsResult<Self> {
        // SAFETY: a handle that was just made has no other owner.
        unsafe { CreateJobObjectW(None, None).map(|handle| Self { handle: own(handle), is_closed: true }) }
    }

    /// Makes a job that a process can leave if it asks to, as updaters and browsers do.
    pub fn open_ended() -> OsResult<Self> {
        let (job, mut limits) = (Self::closed()?, JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default());
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let bytes = size::<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>();
        // SAFETY: the size of `limits` is passed with it.
        unsafe {
            SetInformationJobObject(
                raw(&job.handle),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                bytes,
            )
        }?;
        Ok(Self { is_closed: false, ..job })
    }

    pub fn add(&self, process: &Process) -> OsResult<()> {
        // SAFETY: the call takes only handles.
        unsafe { AssignProcessToJobObject(raw(&self.handle), process.raw()) }
    }

    pub fn holds(&self, process: &Process) -> bool {
        let mut holds = BOOL::default();
        // SAFETY: `holds` outlives the call.
        unsafe { IsProcessInJob(process.raw(), Some(raw(&self.handle)), &mut holds) }.is_ok() && holds.as_bool()
    }

    pub fn is_empty(&self) -> bool {
        let (mut counts, bytes) =
            (JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default(), size::<JOBOBJECT_BASIC_ACCOUNTING_INFORMATION>());
        // SAFETY: the size of `counts` is passed with it.
        let _ = unsafe {
            QueryInformationJobObject(
                Some(raw(&self.handle)),
                JobObjectBasicAccountingInformation,
                (&raw mut counts).cast(),
                bytes,
                None,
            )
        };
        counts.ActiveProcesses == 0
    }

    /// Kills the job's processes, and waits for them to go.
    pub fn end(&self) {
        // SAFETY: the call takes only a handle.
        let _ = unsafe { TerminateJobObject(raw(&self.handle), KILLED_EXIT_CODE) };
        let patience = Budget::new(END_TIMEOUT);
        while !self.is_empty() && !patience.expired() {
            std::thread::sleep(Duration::from_millis(2));
        }
        if !self.is_empty() {
            warn!("the processes of a job did not end in time");
        }
    }
}
