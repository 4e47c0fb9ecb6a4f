//! The running processes, and who started whom.

use crate::os::{OsResult, own, raw, size, text_of};
use crate::process::Process;
use deskglove_model::protocol::system;
use deskglove_model::text;
use std::path::PathBuf;
use windows::Win32::System::Diagnostics::ToolHelp::*;

const MAX_COMMAND_CHARS: usize = 500;
const MAX_GENERATIONS: usize = 32;

pub struct Entry {
    pub pid: u32,
    pub parent_pid: u32,
    pub name: String,
}

pub fn running() -> impl Iterator<Item = Entry> {
    // SAFETY: a handle that was just opened has no other owner.
    let snapshot = unsafe { CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0).map(|handle| own(handle)) }.ok();
    let mut is_first = true;
    let entries = std::iter::from_fn(move || {
        let mut entry = PROCESSENTRY32W { dwSize: size::<PROCESSENTRY32W>(), ..Default::default() };
        let read = if std::mem::take(&mut is_first) { Process32FirstW } else { Process32NextW };
        // SAFETY: `entry` states its own size.
        unsafe { read(raw(snapshot.as_ref()?), &mut entry) }.ok()?;
        Some(Entry { pid: entry.th32ProcessID, parent_pid: entry.th32ParentProcessID, name: text_of(&entry.szExeFile) })
    });
    // Process 0 is no program: it stands for idle time.
    entries.filter(|entry| entry.pid != 0)
}

/// Lists the path and address of each library in a process, which must have the same architecture as this one.
pub fn modules(pid: u32) -> OsResult<Vec<(PathBuf, usize)>> {
    // SAFETY: a handle that was just opened has no other owner.
    let take = || unsafe { CreateToolhelp32Snapshot(TH32CS_SNAPMODULE, pid).map(|handle| own(handle)) };
    // The snapshot fails while the process is loading a library, so it is tried three times.
    let snapshot = take().or_else(|_| take()).or_else(|_| take())?;
    let mut is_first = true;
    let entries = std::iter::from_fn(|| {
        let mut entry = MODULEENTRY32W { dwSize: size::<MODULEENTRY32W>(), ..Default::default() };
        let read = if std::mem::take(&mut is_first) { Module32FirstW } else { Module32NextW };
        // SAFETY: `entry` states its own size.
        unsafe { read(raw(&snapshot), &mut entry) }.ok()?;
        Some((text_of(&entry.szExePath).into(), entry.modBaseAddr as usize))
    });
    Ok(entries.collect())
}

pub fn list() -> Vec<system::Process> {
    let describe = |Entry { pid, parent_pid, name }| {
        let process = Process::open(pid).ok();
        let process = process.as_ref();
        let command =
            process.and_then(|process| process.command_line().or(Some(process.path()?.to_string_lossy().into())));
        system::Process {
            pid,
            parent_pid,
            name,
            command: text::prefix(&command.unwrap_or_default(), MAX_COMMAND_CHARS).into(),
            memory_bytes: process.map_or(0, Process::memory_bytes),
            cpu_ms: process.map_or(0, Process::cpu_ms),
        }
    };
    running().map(describe).collect()
}

/// Lists the living processes that `ancestor` started, directly or through others that still live.
pub fn descendants(ancestor: &Process) -> Vec<u32> {
    let (entries, born) = (running().collect::<Vec<_>>(), ancestor.born());
    let (mut found, mut parents) = (Vec::new(), vec![ancestor.pid()]);
    for _ in 0..MAX_GENERATIONS {
        // A process that is older than the ancestor is the child of an earlier owner of that id.
        let is_child = |entry: &&Entry| {
            parents.contains(&entry.parent_pid) && Process::open(entry.pid).is_ok_and(|child| child.born() >= born)
        };
        parents = entries.iter().filter(is_child).map(|entry| entry.pid).collect();
        found.extend(&parents);
    }
    found
}
