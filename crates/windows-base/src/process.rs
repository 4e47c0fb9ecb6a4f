//! A handle to one process, and what can be asked through it.

use crate::os::{OsResult, milliseconds, own, raw, size, text_of};
use deskglove_model::window::Integrity;
use std::os::windows::io::OwnedHandle;
use std::path::PathBuf;
use std::time::Duration;
use windows::Wdk::System::Threading::{NtQueryInformationProcess, ProcessCommandLineInformation};
use windows::Win32::Foundation::{FILETIME, HANDLE, UNICODE_STRING, WAIT_OBJECT_0};
use windows::Win32::Security::*;
use windows::Win32::Storage::Packaging::Appx::GetApplicationUserModelId;
use windows::Win32::System::ProcessStatus::{GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows::Win32::System::SystemInformation::IMAGE_FILE_MACHINE;
use windows::Win32::System::SystemServices::{
    SECURITY_MANDATORY_HIGH_RID, SECURITY_MANDATORY_MEDIUM_RID, SECURITY_MANDATORY_SYSTEM_RID,
};
use windows::Win32::System::Threading::*;
use windows::core::PWSTR;

/// `taskkill /F` gives a process the same exit code.
pub const KILLED_EXIT_CODE: u32 = 1;
const MAX_COMMAND_LINE_BYTES: usize = 1 << 16;

/// While this handle is open, Windows gives the process's id to no other process.
pub struct Process(pub OwnedHandle);

fn ticks(time: FILETIME) -> u64 {
    u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)
}

impl Process {
    pub fn open_for(pid: u32, rights: PROCESS_ACCESS_RIGHTS) -> OsResult<Self> {
        // SAFETY: a handle that was just opened has no other owner.
        unsafe { OpenProcess(rights | PROCESS_QUERY_LIMITED_INFORMATION, false, pid).map(|handle| Self(own(handle))) }
    }

    pub fn open(pid: u32) -> OsResult<Self> {
        Self::open_for(pid, PROCESS_SYNCHRONIZE).or_else(|_| Self::open_for(pid, PROCESS_ACCESS_RIGHTS(0)))
    }

    pub fn own() -> Option<Self> {
        Self::open(std::process::id()).ok()
    }

    pub fn terminate(pid: u32) -> OsResult<()> {
        let process = Self::open_for(pid, PROCESS_TERMINATE)?;
        // SAFETY: the call takes only a handle.
        unsafe { TerminateProcess(process.raw(), KILLED_EXIT_CODE) }
    }

    pub fn raw(&self) -> HANDLE {
        raw(&self.0)
    }

    pub fn pid(&self) -> u32 {
        // SAFETY: the call takes only a handle.
        unsafe { GetProcessId(self.raw()) }
    }

    /// Returns the creation, exit, kernel and user times, in units of 100 ns.
    fn times(&self) -> [u64; 4] {
        let mut times = [FILETIME::default(); 4];
        let [created, ended, kernel, user] = &mut times;
        // SAFETY: `times` outlives the call.
        let _ = unsafe { GetProcessTimes(self.raw(), created, ended, kernel, user) };
        times.map(ticks)
    }

    pub fn born(&self) -> u64 {
        self.times()[0]
    }

    pub fn cpu_ms(&self) -> u64 {
        self.times()[2..].iter().sum::<u64>() / 10_000
    }

    pub fn memory_bytes(&self) -> u64 {
        let mut counters = PROCESS_MEMORY_COUNTERS::default();
        // SAFETY: the size of `counters` is passed with it.
        let _ = unsafe { GetProcessMemoryInfo(self.raw(), &mut counters, size::<PROCESS_MEMORY_COUNTERS>()) };
        counters.WorkingSetSize as u64
    }

    pub fn path(&self) -> Option<PathBuf> {
        let mut units = vec![0; 4096];
        let mut length = units.len() as u32;
        // SAFETY: the buffer's length is passed with it.
        unsafe { QueryFullProcessImageNameW(self.raw(), PROCESS_NAME_WIN32, PWSTR(units.as_mut_ptr()), &mut length) }
            .ok()?;
        Some(text_of(&units).into())
    }

    pub fn name(&self) -> Option<String> {
        Some(self.path()?.file_name()?.to_string_lossy().into())
    }

    pub fn command_line(&self) -> Option<String> {
        // The buffer is made of words, so that the structure at its start is aligned.
        let mut buffer = vec![0usize; (MAX_COMMAND_LINE_BYTES + size_of::<UNICODE_STRING>()) / size_of::<usize>()];
        let (start, bytes) = (buffer.as_mut_ptr(), size_of_val(&buffer[..]) as u32);
        // SAFETY: on success the buffer starts with a string that points into the buffer itself.
        unsafe {
            NtQueryInformationProcess(self.raw(), ProcessCommandLineInformation, start.cast(), bytes, &mut 0)
                .ok()
                .ok()?;
            let line = Some(start.cast::<UNICODE_STRING>().read()).filter(|line| !line.Buffer.is_null())?;
            Some(text_of(std::slice::from_raw_parts(line.Buffer.0, usize::from(line.Length) / 2)))
        }
    }

    /// Returns the process's app id, if it belongs to a packaged app.
    pub fn app_id(&self) -> Option<String> {
        let mut units = [0; 256];
        // SAFETY: the buffer's length is passed with it.
        let read = unsafe {
            GetApplicationUserModelId(self.raw(), &mut (units.len() as u32), Some(PWSTR(units.as_mut_ptr())))
        };
        read.is_ok().then(|| text_of(&units))
    }

    /// Tells whether that process runs the same kind of machine code as this one.
    pub fn has_own_architecture(&self) -> OsResult<bool> {
        // On ARM64, only this query tells an x64 program from a native one. Windows 10 lacks the query, but it cannot
        // run such programs either.
        let machine = |process: &Self| {
            let (mut info, bytes) = (PROCESS_MACHINE_INFORMATION::default(), size::<PROCESS_MACHINE_INFORMATION>());
            // SAFETY: the size of `info` is passed with it.
            let read =
                unsafe { GetProcessInformation(process.raw(), ProcessMachineTypeInfo, (&raw mut info).cast(), bytes) };
            read.ok().map(|()| info.ProcessMachine)
        };
        Ok(self.pointer_size()? == size_of::<usize>() && machine(self) == Self::own().as_ref().and_then(machine))
    }

    /// Returns the size of that process's pointers in bytes, which decides how it lays out its structures.
    pub fn pointer_size(&self) -> OsResult<usize> {
        let (mut emulated, mut native) = (IMAGE_FILE_MACHINE::default(), IMAGE_FILE_MACHINE::default());
        // SAFETY: both results outlive the call.
        unsafe { IsWow64Process2(self.raw(), &mut emulated, Some(&mut native)) }?;
        let is_32_bit = emulated.0 != 0 || native == windows::Win32::System::SystemInformation::IMAGE_FILE_MACHINE_I386;
        Ok(if is_32_bit { 4 } else { 8 })
    }

    /// Reads one class of information from the process's token, and hands `read` an aligned pointer to it.
    pub(crate) fn ask_token<T>(&self, class: TOKEN_INFORMATION_CLASS, read: impl FnOnce(*const u64) -> T) -> Option<T> {
        let (mut token, mut buffer) = (HANDLE::default(), [0u64; 16]);
        let (start, bytes) = (buffer.as_mut_ptr(), size_of_val(&buffer) as u32);
        // SAFETY: the token was just opened, and the buffer's size is passed with it.
        unsafe {
            OpenProcessToken(self.raw(), TOKEN_QUERY, &mut token).ok()?;
            let token = own(token);
            GetTokenInformation(raw(&token), class, Some(start.cast()), bytes, &mut 0).ok()?;
        }
        Some(read(start))
    }

    pub fn is_elevated(&self) -> bool {
        // SAFETY: this class gives a TOKEN_ELEVATION.
        self.ask_token(TokenElevation, |start| unsafe { *start.cast::<TOKEN_ELEVATION>() }.TokenIsElevated != 0)
            == Some(true)
    }

    pub fn integrity(&self) -> Option<Integrity> {
        // SAFETY: this class gives a label, whose SID lies in the same buffer and ends in the level.
        let level = self.ask_token(TokenIntegrityLevel, |start| unsafe {
            let sid = (*start.cast::<TOKEN_MANDATORY_LABEL>()).Label.Sid;
            (*GetSidSubAuthorityCount(sid)).checked_sub(1).map(|last| *GetSidSubAuthority(sid, last.into()))
        })??;
        Some(match level as i32 {
            ..SECURITY_MANDATORY_MEDIUM_RID => Integrity::Low,
            SECURITY_MANDATORY_MEDIUM_RID..SECURITY_MANDATORY_HIGH_RID => Integrity::Medium,
            SECURITY_MANDATORY_HIGH_RID..SECURITY_MANDATORY_SYSTEM_RID => Integrity::High,
            _ => Integrity::System,
        })
    }

    /// Waits at most `time` for the process to end, and returns `None` if it still runs.
    pub fn exit_code(&self, time: Duration) -> Option<i32> {
        let (mut code, wait) = (0, if time.is_zero() { 0 } else { milliseconds(time) });
        // SAFETY: `code` outlives the call.
        unsafe {
            (WaitForSingleObject(self.raw(), wait) == WAIT_OBJECT_0).then(|| GetExitCodeProcess(self.raw(), &mut code))
        }?
        .ok()?;
        Some(code as i32)
    }

    pub fn has_ended(&self) -> bool {
        self.exit_code(Duration::ZERO).is_some()
    }
}
