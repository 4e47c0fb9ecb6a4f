//! Creates a process that is in its job before it runs, and inherits only the handles meant for it.

use super::job::Job;
use deskglove_windows_base::os::{OsResult, own, raw, size};
use deskglove_windows_base::process::Process;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{BorrowedHandle, OwnedHandle};
use std::path::Path;
use tracing::{debug, warn};
use windows::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle, ERROR_ACCESS_DENIED, HANDLE};
use windows::Win32::System::Threading::*;
use windows::core::{HSTRING, PWSTR};

/// Quotes one argument so that the C runtime and `CommandLineToArgvW` read it back unchanged.
pub fn quoted(argument: &str) -> String {
    if !argument.is_empty() && !argument.contains([' ', '\t', '\n', '"']) {
        return argument.into();
    }
    let mut quoted = String::from('"');
    for (position, part) in argument.split('"').enumerate() {
        // Backslashes are special only before a quote.
        let trailing = &part[part.trim_end_matches('\\').len()..];
        quoted.extend([if position > 0 { "\\\"" } else { "" }, part, trailing]);
    }
    quoted + "\""
}

/// Joins this process's variables and `added`, sorted without regard to case as Windows wants them.
fn environment_block(added: &BTreeMap<String, String>) -> Vec<u16> {
    let added = added.iter().map(|(name, value)| (name.into(), value.into()));
    let by_name: BTreeMap<_, (OsString, OsString)> =
        std::env::vars_os().chain(added).map(|pair| (pair.0.to_string_lossy().to_uppercase(), pair)).collect();
    let parts = by_name.values().flat_map(|(name, value)| [name, OsStr::new("="), value, OsStr::new("\0")]);
    parts.flat_map(OsStrExt::encode_wide).chain([0, 0]).collect()
}

fn inheritable(handle: &BorrowedHandle) -> OsResult<OwnedHandle> {
    let mut copy = HANDLE::default();
    // SAFETY: the copy has no other owner.
    unsafe {
        let own_process = GetCurrentProcess();
        DuplicateHandle(own_process, raw(handle), own_process, &mut copy, 0, true, DUPLICATE_SAME_ACCESS)
            .map(|()| own(copy))
    }
}

/// Names the only handles that a child inherits, whatever other threads are starting meanwhile.
struct HandleList<'a> {
    buffer: Vec<usize>,
    _handles: &'a [HANDLE],
}

impl<'a> HandleList<'a> {
    fn new(handles: &'a [HANDLE]) -> OsResult<Self> {
        let mut bytes = 0;
        // SAFETY: the first call gives the size for the second. The list points to `handles`, which outlive it.
        unsafe {
            let _ = InitializeProcThreadAttributeList(None, 1, None, &mut bytes);
            let mut buffer = vec![0usize; bytes.div_ceil(size_of::<usize>())];
            InitializeProcThreadAttributeList(
                Some(LPPROC_THREAD_ATTRIBUTE_LIST(buffer.as_mut_ptr().cast())),
                1,
                None,
                &mut bytes,
            )?;
            let (mut list, attribute) =
                (Self { buffer, _handles: handles }, PROC_THREAD_ATTRIBUTE_HANDLE_LIST as usize);
            UpdateProcThreadAttribute(
                list.raw(),
                0,
                attribute,
                Some(handles.as_ptr().cast()),
                size_of_val(handles),
                None,
                None,
            )?;
            Ok(list)
        }
    }

    fn raw(&mut self) -> LPPROC_THREAD_ATTRIBUTE_LIST {
        LPPROC_THREAD_ATTRIBUTE_LIST(self.buffer.as_mut_ptr().cast())
    }
}

impl Drop for HandleList<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` initialised the list.
        unsafe { DeleteProcThreadAttributeList(self.raw()) }
    }
}

pub struct Spawn<'a> {
    pub program: &'a Path,
    /// The arguments must be quoted already.
    pub arguments: &'a str,
    pub folder: &'a Path,
    pub env: &'a BTreeMap<String, String>,
    /// Standard input, output and error. With `None`, the child uses its own console.
    pub streams: Option<[BorrowedHandle<'a>; 3]>,
    pub flags: PROCESS_CREATION_FLAGS,
}

impl Spawn<'_> {
    /// Starts the process in `job`. If Windows refuses to nest jobs, the process runs only if it would be free to leave
    /// that job anyway.
    pub fn in_job(&self, job: &Job) -> OsResult<Process> {
        // MCP clients keep their servers in a job that ends with them, and an app should outlive that where it may.
        let (process, thread) = match self.suspended(CREATE_BREAKAWAY_FROM_JOB) {
            Err(error) if error.code() == ERROR_ACCESS_DENIED.to_hresult() => {
                debug!("this process's job lets no child leave, so the child stays in it");
                self.suspended(PROCESS_CREATION_FLAGS(0))
            }
            created => created,
        }?;
        // SAFETY: the calls take only handles.
        unsafe {
            if let Err(error) = job.add(&process) {
                if job.is_closed {
                    let _ = TerminateProcess(process.raw(), 1);
                    return Err(error);
                }
                warn!(%error, pid = process.pid(), "the process runs outside its job");
            }
            ResumeThread(raw(&thread));
        }
        Ok(process)
    }

    fn suspended(&self, more_flags: PROCESS_CREATION_FLAGS) -> OsResult<(Process, OwnedHandle)> {
        let streams = self.streams.iter().flatten().map(inheritable).collect::<OsResult<Vec<_>>>()?;
        let handles: Vec<_> = streams.iter().map(raw).collect();
        let (mut startup, mut list) = (STARTUPINFOEXW::default(), None);
        startup.StartupInfo.cb = size::<STARTUPINFOEXW>();
        if let [input, output, error] = handles[..] {
            let info = &mut startup.StartupInfo;
            (info.dwFlags, info.hStdInput, info.hStdOutput, info.hStdError) =
                (STARTF_USESTDHANDLES, input, output, error);
            startup.lpAttributeList = list.insert(HandleList::new(&handles)?).raw();
        }
        let line = format!("\"{}\" {}", self.program.display(), self.arguments);
        let mut line: Vec<_> = line.trim_end().encode_utf16().chain([0]).collect();
        let flags =
            self.flags | more_flags | CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
        let (environment, mut created) = (environment_block(self.env), PROCESS_INFORMATION::default());
        // SAFETY: every buffer ends in NUL and outlives the call, and the two new handles have no other owner.
        unsafe {
            CreateProcessW(
                &HSTRING::from(self.program),
                Some(PWSTR(line.as_mut_ptr())),
                None,
                None,
                list.is_some(),
                flags,
                Some(environment.as_ptr().cast()),
                &HSTRING::from(self.folder),
                (&raw const startup).cast(),
                &mut created,
            )?;
            Ok((Process(own(created.hProcess)), own(created.hThread)))
        }
    }
}

/// Splits a command line that holds no program name into its arguments.
pub fn words_of(line: &str) -> Vec<String> {
    use windows::Win32::Foundation::{HLOCAL, LocalFree};
    let mut count = 0;
    // SAFETY: the call returns `count` strings in one block, which is freed after they are copied.
    unsafe {
        let words =
            windows::Win32::UI::Shell::CommandLineToArgvW(&HSTRING::from(format!("program {line}")), &mut count);
        if words.is_null() {
            return Vec::new();
        }
        let copies = (1..count as usize).map(|index| String::from_utf16_lossy((*words.add(index)).as_wide())).collect();
        LocalFree(Some(HLOCAL(words.cast())));
        copies
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_reads_back_any_argument() {
        let (mut random, letters) = (fastrand::Rng::with_seed(1), ['a', ' ', '"', '\\', '\t', '🙂']);
        for _ in 0..2000 {
            let mut word =
                || (0..random.usize(..6)).map(|_| letters[random.usize(..letters.len())]).collect::<String>();
            let words = [word(), word(), word()];
            assert_eq!(words_of(&words.each_ref().map(|word| quoted(word)).join(" ")), words);
        }
    }
}
