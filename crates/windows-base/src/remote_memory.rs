//! Memory in another process, for window messages whose data Windows does not copy, and for the argument of a function
//! that is called there.

use crate::os::{OsContext, last_error};
use crate::process::Process;
use deskglove_model::{Code, Dispatched, Error, Result};
use parking_lot::Mutex;
use windows::Win32::System::Diagnostics::Debug::{ReadProcessMemory, WriteProcessMemory};
use windows::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAllocEx, VirtualFreeEx,
};
use windows::Win32::System::Threading::{PROCESS_SYNCHRONIZE, PROCESS_VM_OPERATION, PROCESS_VM_READ, PROCESS_VM_WRITE};

/// This is larger than any structure that is sent, in any version of the controls.
pub const STRUCTURE_BYTES: usize = 256;
/// A status bar writes its text without asking how much room there is, and has at most 65,535 units.
const TEXT_BYTES: usize = 2 << 16;
const PAGE_BYTES: u64 = 4096;
const MAX_RETIRED_IN_ONE_PROCESS: usize = 8;
const MAX_RETIRED: usize = 256;

/// These buffers belong to messages that timed out. The app may yet use them, so they stay until it ends.
static RETIRED: Mutex<Vec<Buffer>> = Mutex::new(Vec::new());

/// A buffer holds one structure, followed by room for a text.
pub struct Buffer {
    process: Process,
    address: usize,
    pub pointer_size: usize,
}

impl Buffer {
    pub fn in_process(pid: u32) -> Result<Self> {
        let mut retired = RETIRED.lock();
        retired.retain(|buffer| !buffer.process.has_ended());
        let own = retired.iter().filter(|buffer| buffer.process.pid() == pid).count();
        if own >= MAX_RETIRED_IN_ONE_PROCESS || retired.len() >= MAX_RETIRED {
            return Err(Error::new(
                Code::LimitExceeded,
                "too many earlier messages timed out, and their buffers must stay",
            )
            .next("restart the app, or act on pixels"));
        }
        drop(retired);
        let rights = PROCESS_VM_OPERATION | PROCESS_VM_READ | PROCESS_VM_WRITE | PROCESS_SYNCHRONIZE;
        let process = Process::open_for(pid, rights).or_fail("the app's memory is closed to this process")?;
        let pointer_size = process.pointer_size().or_fail("cannot tell the app's architecture")?;
        if pointer_size > size_of::<usize>() {
            return Err(Error::new(Code::Unsupported, "the items of a 64-bit app need the 64-bit deskglove"));
        }
        // SAFETY: this takes memory in the other process, which nothing there knows of.
        let address = unsafe {
            VirtualAllocEx(process.raw(), None, STRUCTURE_BYTES + TEXT_BYTES, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE)
        };
        let address = Some(address as usize)
            .filter(|address| *address != 0)
            .ok_or_else(last_error)
            .or_fail("cannot make a buffer in the app")?;
        Ok(Self { process, address, pointer_size })
    }

    pub fn retire(self) {
        RETIRED.lock().push(self);
    }

    pub fn address(&self) -> u64 {
        self.address as u64
    }

    pub fn text_address(&self) -> u64 {
        (self.address + STRUCTURE_BYTES) as u64
    }

    /// Writes the structure, and empties the text.
    pub fn write(&self, structure: &Structure) -> Result<()> {
        let mut bytes = structure.bytes.clone();
        bytes.resize(STRUCTURE_BYTES + 2, 0);
        self.put(self.address(), &bytes)
    }

    /// Puts a text at `text_address`. Call this after `write`, which would empty the text.
    pub fn write_text(&self, text: &str) -> Result<()> {
        let bytes: Vec<u8> = text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes).collect();
        if bytes.len() > TEXT_BYTES {
            return Err(Error::invalid("value", "is too long for the control").or_dispatched(Dispatched::No));
        }
        self.put(self.text_address(), &bytes)
    }

    fn put(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let (process, address) = (self.process.raw(), address as usize);
        // SAFETY: both callers keep the bytes within the buffer, which is ours.
        unsafe { WriteProcessMemory(process, address as _, bytes.as_ptr().cast(), bytes.len(), None) }
            .or_fail("cannot write the buffer in the app")
    }

    fn read(&self, address: u64, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0u8; count];
        // SAFETY: the length of `bytes` is passed with it, and Windows checks the other side.
        unsafe { ReadProcessMemory(self.process.raw(), address as usize as _, bytes.as_mut_ptr().cast(), count, None) }
            .or_fail("cannot read the buffer in the app")?;
        Ok(bytes)
    }

    pub fn read_structure(&self) -> Result<Structure> {
        Ok(Structure { bytes: self.read(self.address(), STRUCTURE_BYTES)?, pointer_size: self.pointer_size })
    }

    /// Reads a text anywhere in the process, since a control may point to one of its own. It is read a page at a time,
    /// because the next page may not exist.
    pub fn text_at(&self, mut address: u64, max_units: usize) -> Result<String> {
        let mut bytes = Vec::new();
        while address != 0 && bytes.len() < 2 * max_units && !bytes.chunks_exact(2).any(|unit| unit == [0, 0]) {
            let count = ((PAGE_BYTES - address % PAGE_BYTES) as usize).min(2 * max_units - bytes.len());
            bytes.extend(self.read(address, count)?);
            address = address.wrapping_add(count as u64);
        }
        let units: Vec<_> = bytes.chunks_exact(2).map(|pair| u16::from_le_bytes([pair[0], pair[1]])).collect();
        Ok(crate::os::text_of(&units))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: every message that named the buffer was answered, or its process has ended.
        let _ = unsafe { VirtualFreeEx(self.process.raw(), self.address as _, 0, MEM_RELEASE) };
    }
}

/// A C structure, laid out for the other process's architecture. Adding a field returns its offset.
pub struct Structure {
    bytes: Vec<u8>,
    pointer_size: usize,
}

impl Structure {
    pub fn new(pointer_size: usize) -> Self {
        Self { bytes: Vec::new(), pointer_size }
    }

    fn add(&mut self, value: u64, size: usize) -> usize {
        let offset = self.bytes.len().next_multiple_of(size);
        self.bytes.resize(offset, 0);
        self.bytes.extend(&value.to_le_bytes()[..size]);
        offset
    }

    pub fn numbers<const COUNT: usize>(&mut self, values: [u32; COUNT]) -> [usize; COUNT] {
        values.map(|value| self.add(value.into(), 4))
    }

    pub fn pointer(&mut self, value: u64) -> usize {
        self.add(value, self.pointer_size)
    }

    fn get(&self, offset: usize, size: usize) -> u64 {
        self.bytes.iter().skip(offset).take(size).rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
    }

    pub fn number_at(&self, offset: usize) -> u32 {
        self.get(offset, 4) as u32
    }

    pub fn pointer_at(&self, offset: usize) -> u64 {
        self.get(offset, self.pointer_size)
    }
}
