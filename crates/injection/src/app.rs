//! Loads a library of ours into a running app, and calls its function `start` there.

use deskglove_model::error::IoContext;
use deskglove_model::live::digest;
use deskglove_model::{Budget, Code, Error, Result};
use deskglove_windows_base::folders::expand;
use deskglove_windows_base::os::{OsContext, milliseconds, own, raw};
use deskglove_windows_base::pipe::new_private_instance;
use deskglove_windows_base::process::Process;
use deskglove_windows_base::process_table::modules;
use deskglove_windows_base::remote_memory::Buffer;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tracing::debug;
use windows::Win32::Foundation::{FreeLibrary, HMODULE, WAIT_OBJECT_0};
use windows::Win32::Storage::FileSystem::FILE_FLAG_FIRST_PIPE_INSTANCE;
use windows::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress, LoadLibraryW};
use windows::Win32::System::Threading::*;
use windows::core::{HSTRING, PCSTR, s, w};

/// The time limit for each step: loading, starting and connecting.
pub const STEP_TIMEOUT: Duration = Duration::from_secs(10);

pub fn unsupported(reason: String) -> Error {
    Error::new(Code::Unsupported, reason).next("use the accessibility view")
}

/// Writes a library to disk. Its folder is named after its content, since an app keeps what it has loaded locked.
pub fn unpacked(name: &str, content: &[u8]) -> Result<PathBuf> {
    let folder = expand(r"%LOCALAPPDATA%\deskglove\helpers");
    let path = folder.join(format!("{:016x}", digest(content))).join(name);
    let is_there = || std::fs::read(&path).is_ok_and(|present| present == content);
    let write = || {
        let folder = path.parent().unwrap_or(&folder);
        let mut file = std::fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder))?;
        file.write_all(content).and_then(|()| Ok(file.persist(&path).map(drop)?))
    };
    match is_there() {
        true => Ok(()),
        // Another agent may have written the same file meanwhile.
        false => write().or_else(|error| if is_there() { Ok(()) } else { Err(error) }),
    }
    .doing(format_args!("cannot write {}", path.display()))
    .map(|()| path.clone())
}

fn address_of(module: HMODULE, function: PCSTR) -> Result<usize> {
    // SAFETY: the name is a constant, and the address is not called in this process.
    let address = unsafe { GetProcAddress(module, function) };
    address.map(|address| address as usize).ok_or_else(|| Error::failed("a library lacks its function"))
}

/// Finds the offset of a library's `start` function, by loading the library into this process.
fn entry_offset(library: &Path) -> Result<usize> {
    // SAFETY: the library is ours, and does nothing when it is loaded.
    let module = unsafe { LoadLibraryW(&HSTRING::from(library)) }.or_fail("cannot load the helper's library")?;
    let offset = address_of(module, s!("start")).map(|address| address - module.0 as usize);
    // SAFETY: nothing of it is used afterwards.
    let _ = unsafe { FreeLibrary(module) };
    offset
}

/// Calls a function that takes one text, on a new thread of the app, and returns its result.
///
/// # Safety
/// In that process, `function` must be the address of such a function.
unsafe fn call_in(process: &Process, function: usize, text: &str, budget: &Budget) -> Result<u32> {
    let buffer = Buffer::in_process(process.pid())?;
    budget.check().and_then(|()| buffer.write_text(text))?;
    let (argument, mut result) = (buffer.text_address() as usize as *const _, 0);
    // SAFETY: the caller vouches for the address, which is not called here. The buffer outlives the thread.
    unsafe {
        let start = std::mem::transmute::<usize, LPTHREAD_START_ROUTINE>(function);
        let thread = CreateRemoteThread(process.raw(), None, 0, start, Some(argument), 0, None);
        let thread = own(thread.or_fail("cannot start a thread in the app")?);
        if WaitForSingleObject(raw(&thread), milliseconds(STEP_TIMEOUT)) != WAIT_OBJECT_0 {
            buffer.retire();
            return Err(Error::new(Code::TargetNotResponding, "the app does not let the helper start"));
        }
        GetExitCodeThread(raw(&thread), &mut result).or_fail("cannot tell whether the helper started")?;
    }
    Ok(result)
}

/// Makes a pipe with a random name, which only this user can open. Returns it with that name.
pub fn private_pipe() -> Result<(File, String)> {
    let name = format!("deskglove-helper-{:x}", fastrand::u128(..));
    Ok((new_private_instance(&format!(r"\\.\pipe\{name}"), FILE_FLAG_FIRST_PIPE_INSTANCE)?, name))
}

pub struct App {
    pub process: Process,
    libraries: Vec<(PathBuf, usize)>,
}

/// The address of a library's `start` in the app that has loaded it.
pub struct Entry(usize);

impl App {
    pub fn open(pid: u32) -> Result<Self> {
        let memory = PROCESS_VM_OPERATION | PROCESS_VM_READ | PROCESS_VM_WRITE;
        let rights = PROCESS_CREATE_THREAD | PROCESS_DUP_HANDLE | PROCESS_QUERY_INFORMATION | memory;
        let process = Process::open_for(pid, rights).or_fail("the app is closed to this process")?;
        if !process.has_own_architecture().or_fail("cannot tell the app's architecture")? {
            let reason =
                format!("the app has another architecture than this deskglove, which is {}", std::env::consts::ARCH);
            return Err(unsupported(reason).next("ask the user to run the deskglove of the app's architecture"));
        }
        Ok(Self { process, libraries: modules(pid).or_fail("cannot list the app's libraries")? })
    }

    /// Finds a library's path and address among those that the app had loaded when it was opened.
    pub fn library(&self, name: &str) -> Option<&(PathBuf, usize)> {
        self.libraries.iter().find(|(path, _)| path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name)))
    }

    /// Has the app load a library, unless it has already. Before that, `prepare` is called with the library's folder.
    pub fn load(
        &self,
        stem: &str,
        content: &[u8],
        prepare: impl FnOnce(&Path) -> Result<()>,
        budget: &Budget,
    ) -> Result<Entry> {
        // The name tells the libraries of two builds apart, whatever form the system gives their paths.
        let name = format!("deskglove-{stem}-{:016x}.dll", digest(content));
        let (path, mut base) = (unpacked(&name, content)?, self.library(&name).map(|(_, base)| *base));
        debug!(pid = self.process.pid(), library = stem, is_loaded = base.is_some(), "injecting a library");
        if base.is_none() {
            prepare(path.parent().unwrap_or(&path))?;
            // SAFETY: the name is a constant. Every process of one architecture has that library at the same address.
            unsafe {
                let system = GetModuleHandleW(w!("kernel32.dll")).or_fail("cannot find kernel32")?;
                call_in(&self.process, address_of(system, s!("LoadLibraryW"))?, &path.to_string_lossy(), budget)?;
            }
            base = Self::open(self.process.pid())?.library(&name).map(|(_, base)| *base);
        }
        let base = base.ok_or_else(|| unsupported("the app does not let the helper's library in".into()))?;
        Ok(Entry(base + entry_offset(&path)?))
    }

    /// Calls the library's `start` function in the app, and returns its result.
    pub fn start(&self, entry: &Entry, argument: &str, budget: &Budget) -> Result<u32> {
        // SAFETY: the app has that library loaded, and never unloads it.
        unsafe { call_in(&self.process, entry.0, argument, budget) }
    }
}
