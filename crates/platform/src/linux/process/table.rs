//! Questions about running processes, answered from `/proc`.

use deskglove_model::protocol::system;
use deskglove_model::text::prefix;
use procfs::process::{Process, Stat, all_processes};
use rustix::process::{Pid, Signal, kill_process};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use tracing::warn;

/// This variable is set for everything that a launch or command starts. Unlike the link to a parent, it survives a
/// daemon's double fork.
pub const MARK_VARIABLE: &str = "DESKGLOVE_ORIGIN";
const SESSION_VARIABLES: [&str; 8] = [
    "DISPLAY",
    "XAUTHORITY",
    "WAYLAND_DISPLAY",
    "SWAYSOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_CURRENT_DESKTOP",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_TYPE",
];
const MAX_COMMAND_CHARS: usize = 300;
const MAX_ANCESTORS: usize = 64;
/// Killing takes several rounds, since each must end what was forked during the one before.
const KILL_ROUNDS: usize = 20;
const FREEZE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(20);

fn stat_of(pid: u32) -> Option<Stat> {
    Process::new(pid as i32).and_then(|process| process.stat()).ok()
}

/// A process shows as a zombie once its first thread has ended, but it runs and keeps its files until its last has.
fn is_alive(stat: &Stat) -> bool {
    stat.state != 'Z' || stat.num_threads > 1
}

fn living() -> impl Iterator<Item = Stat> {
    all_processes().into_iter().flatten().filter_map(|process| process.ok()?.stat().ok()).filter(is_alive)
}

fn ancestry(pid: u32) -> impl Iterator<Item = Stat> {
    std::iter::successors(stat_of(pid), |stat| stat_of(stat.ppid as u32)).take(MAX_ANCESTORS)
}

pub(super) fn state_of(pid: u32) -> Option<char> {
    stat_of(pid).map(|stat| stat.state)
}

/// Tells whether a signal has stopped the process. A debugger's stops are not counted, since tracing makes short ones
/// all the time.
pub fn is_stopped(pid: u32) -> bool {
    state_of(pid) == Some('T')
}

/// Tells whether this process was started with SIGHUP ignored, as by `nohup`.
pub fn ignores_hang_up() -> bool {
    let status = Process::myself().and_then(|own| own.status());
    status.is_ok_and(|status| status.sigign & 1 << (Signal::HUP.as_raw() - 1) != 0)
}

/// The kernel keeps only 15 bytes of a name, so a longer one is completed from the command line.
fn full_name(stat: &Stat) -> String {
    let from_command_line = || {
        let words = Process::new(stat.pid).ok()?.cmdline().ok()?;
        let names = words.iter().take(2).filter_map(|word| word.rsplit('/').next());
        names.map(str::to_owned).find(|name| name.starts_with(&stat.comm))
    };
    (stat.comm.len() >= 15).then(from_command_line).flatten().unwrap_or_else(|| stat.comm.clone())
}

pub fn name_of(pid: u32) -> Option<String> {
    stat_of(pid).filter(is_alive).as_ref().map(full_name)
}

pub(super) fn named(name: &str) -> Vec<u32> {
    living().filter(|stat| full_name(stat).eq_ignore_ascii_case(name)).map(|stat| stat.pid as u32).collect()
}

/// Lists each process's program file, where this user may see it.
pub(super) fn programs() -> Vec<(u32, PathBuf)> {
    all_processes()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|process| Some((process.pid as u32, process.exe().ok()?)))
        .collect()
}

pub(super) fn command_line(pid: u32) -> Option<String> {
    Some(Process::new(pid as i32).ok()?.cmdline().ok()?.join(" "))
}

pub(super) fn list() -> Vec<system::Process> {
    let describe = |stat: Stat| system::Process {
        pid: stat.pid as u32,
        parent_pid: stat.ppid as u32,
        name: full_name(&stat),
        command: prefix(&command_line(stat.pid as u32).unwrap_or_default(), MAX_COMMAND_CHARS).into(),
        memory_bytes: stat.rss * procfs::page_size(),
        cpu_ms: (stat.utime + stat.stime) * 1000 / procfs::ticks_per_second(),
    };
    living().map(describe).collect()
}

/// Finds each display that this user's programs are on, with the environment variables that lead to it.
pub fn graphical_sessions() -> BTreeMap<OsString, Vec<(&'static str, OsString)>> {
    let user = rustix::process::geteuid().as_raw();
    let network = |pid: &str| std::fs::read_link(format!("/proc/{pid}/ns/net")).ok();
    let mut sessions = BTreeMap::<OsString, Vec<_>>::new();
    for process in all_processes().into_iter().flatten().flatten().filter(|process| process.uid().ok() == Some(user)) {
        let environment = process.environ().unwrap_or_default();
        // A display in a sandbox, or one forwarded from another machine, is not the user's screen.
        let x11 = environment.get(OsStr::new("DISPLAY")).filter(|name| name.as_encoded_bytes().starts_with(b":"));
        let display = x11.or(environment.get(OsStr::new("WAYLAND_DISPLAY")).filter(|name| !name.is_empty()));
        let Some(display) = display.filter(|_| network(&process.pid.to_string()) == network("self")) else { continue };
        let found: Vec<_> = SESSION_VARIABLES
            .into_iter()
            .filter_map(|name| Some((name, environment.get(OsStr::new(name))?.clone())))
            .collect();
        let known = sessions.entry(display.to_string_lossy().trim_end_matches(".0").into()).or_default();
        if found.len() > known.len() {
            *known = found;
        }
    }
    // Some programs of a Wayland session know its X11 display and some do not, so one session may be listed twice. The
    // entry with the X11 display is kept.
    for (display, variables) in sessions.clone() {
        for (_, compositor) in variables.iter().filter(|(name, value)| *name == "WAYLAND_DISPLAY" && *value != display)
        {
            sessions.remove(compositor);
        }
    }
    sessions
}

pub fn children_of(parent: u32) -> Vec<u32> {
    living().filter(|stat| stat.ppid as u32 == parent).map(|stat| stat.pid as u32).collect()
}

fn end_all(victims: impl Fn() -> Vec<u32>) {
    for pids in std::iter::repeat_with(victims).take(KILL_ROUNDS).take_while(|pids| !pids.is_empty()) {
        for pid in pids.into_iter().filter_map(|pid| Pid::from_raw(pid as i32)) {
            let _ = kill_process(pid, Signal::KILL);
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

/// Kills everything below this process.
pub fn end_descendants() {
    let own = std::process::id() as i32;
    let is_below = |pid: &u32| ancestry(*pid).any(|stat| stat.ppid == own);
    end_all(|| living().map(|stat| stat.pid as u32).filter(is_below).collect());
}

/// Processes that stand still until this is dropped.
pub struct Frozen(Vec<Pid>);

impl Frozen {
    /// Stops all descendants of this process, but for the `spared` generations nearest to it. Returns `None` if one
    /// does not stop in time.
    pub fn descendants(spared: usize) -> Option<Self> {
        let (own, mut frozen, patience) =
            (std::process::id() as i32, Self(Vec::new()), crate::Budget::new(FREEZE_TIMEOUT));
        while !patience.expired() {
            let depth = |pid| ancestry(pid).position(|stat| stat.ppid == own).filter(|depth| *depth >= spared);
            let mut moving: Vec<_> = living()
                .filter_map(|stat| Some((depth(stat.pid as u32)?, stat.pid)))
                .filter(|(_, pid)| is_moving(*pid))
                .collect();
            if moving.is_empty() {
                return Some(frozen);
            }
            // Parents stop first and go on last, so that no shell sees its job stop.
            moving.sort();
            for pid in moving.into_iter().filter_map(|(_, pid)| Pid::from_raw(pid)) {
                if kill_process(pid, Signal::STOP).is_ok() && !frozen.0.contains(&pid) {
                    frozen.0.push(pid);
                }
            }
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        warn!(stopped = frozen.0.len(), "a process did not stop in time");
        None
    }
}

/// Tells whether any thread of a process may still run. A parent that waits in `vfork` for its stopped child does not
/// count: it cannot stop, but does nothing either.
fn is_moving(pid: i32) -> bool {
    let is_in_vfork = |tid| {
        std::fs::read_to_string(format!("/proc/{pid}/task/{tid}/wchan"))
            .is_ok_and(|place| place.contains("clone") || place.contains("fork"))
    };
    let mut threads = Process::new(pid).and_then(|process| process.tasks()).into_iter().flatten().flatten();
    threads.any(|thread| {
        thread.stat().is_ok_and(|stat| !("TtZX".contains(stat.state) || (stat.state == 'D' && is_in_vfork(thread.tid))))
    })
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.0.iter().rev().for_each(|pid| _ = kill_process(*pid, Signal::CONT));
    }
}

/// A process that we started, and everything that came of it.
#[derive(Clone)]
pub(super) struct ProcessTree {
    pub leader: u32,
    pub mark: String,
    /// The tree runs as root while this process does not, so ending it takes sudo.
    pub elevated: bool,
}

impl ProcessTree {
    pub fn new_mark() -> String {
        format!("{:016x}", fastrand::u64(..))
    }

    pub fn includes(&self, pid: u32) -> bool {
        let is_marked = |pid| {
            let environment = Process::new(pid).and_then(|process| process.environ()).unwrap_or_default();
            environment.get(OsStr::new(MARK_VARIABLE)).is_some_and(|mark| *mark == *self.mark)
        };
        let own = std::process::id() as i32;
        ancestry(pid)
            .take_while(|stat| stat.pid != own)
            .any(|stat| stat.pgrp as u32 == self.leader || is_marked(stat.pid))
    }

    pub fn members(&self) -> Vec<u32> {
        living().map(|stat| stat.pid as u32).filter(|pid| self.includes(*pid)).collect()
    }

    pub fn end(&self) {
        if self.elevated {
            for pids in std::iter::repeat_with(|| self.members()).take(KILL_ROUNDS).take_while(|pids| !pids.is_empty())
            {
                let kill = ["sh", "-c", "kill -KILL \"$@\"", "sh"].map(String::from).into_iter();
                if super::elevation::run(&kill.chain(pids.iter().map(u32::to_string)).collect::<Vec<_>>()).is_err() {
                    warn!(?pids, "sudo could not kill all of these processes");
                }
            }
        }
        end_all(|| self.members());
    }
}
