//! Runs a shell command to its end, keeping a bounded part of its output.

use super::table::Family;
use crate::Budget;
use deskglove_model::error::IoContext;
use deskglove_model::protocol::system::{Exec, Executed, Output, Shell};
use deskglove_model::{Code, Error, Result, text};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

/// How long output is still read after the shell has ended, when a background child keeps the pipe open.
const LINGER: Duration = Duration::from_millis(100);
const MAX_BYTES_PER_CHAR: usize = 4;

/// The start and the end of a stream.
struct Capture {
    pipe: Option<File>,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// The most bytes kept in each of the two.
    capacity: usize,
    total: u64,
}

impl Capture {
    fn new(pipe: Option<impl Into<OwnedFd>>, max_chars: usize) -> Self {
        let pipe = pipe.map(|pipe| File::from(pipe.into()));
        Self {
            pipe,
            head: Vec::new(),
            tail: VecDeque::new(),
            capacity: max_chars * MAX_BYTES_PER_CHAR / 2 + 8,
            total: 0,
        }
    }

    fn read_once(&mut self, buffer: &mut [u8]) {
        let Some(Ok(count @ 1..)) = self.pipe.as_mut().map(|pipe| pipe.read(buffer)) else {
            self.pipe = None;
            return;
        };
        let (for_head, for_tail) = buffer[..count].split_at(count.min(self.capacity - self.head.len()));
        self.head.extend(for_head);
        self.tail.extend(for_tail);
        self.tail.drain(..self.tail.len().saturating_sub(self.capacity));
        self.total += count as u64;
    }

    fn kept(&self) -> String {
        String::from_utf8_lossy(&self.head.iter().chain(&self.tail).copied().collect::<Vec<_>>()).into_owned()
    }

    fn output(&self, max_chars: usize) -> Output {
        const GAP: &str = "\n[…]\n";
        let kept = self.kept();
        let truncated = kept.chars().count() > max_chars;
        let half = max_chars.saturating_sub(GAP.chars().count()) / 2;
        let text = if truncated { [text::prefix(&kept, half), GAP, text::suffix(&kept, half)].concat() } else { kept };
        Output { text, total_bytes: self.total, truncated }
    }
}

pub fn run(exec: &Exec, budget: &Budget) -> Result<Executed> {
    let (shell, flags): (_, &[_]) = match exec.shell.unwrap_or(Shell::Sh) {
        Shell::Sh => ("sh", &["-c"]),
        Shell::Bash => ("bash", &["-c"]),
        Shell::Powershell => ("pwsh", &["-NoProfile", "-NonInteractive", "-Command"]),
        Shell::Cmd => {
            return Err(
                Error::new(Code::Unsupported, "cmd exists only on Windows").next("call vm_exec with shell \"sh\"")
            );
        }
    };
    let (started, mark) = (Instant::now(), Family::new_mark());
    let mut command = super::command(shell, &exec.surroundings, &mark)?;
    command.args(flags).arg(&exec.command).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().doing(format_args!("cannot start {shell}"))?;
    let mut streams =
        [Capture::new(child.stdout.take(), exec.max_chars), Capture::new(child.stderr.take(), exec.max_chars)];

    let exit_code = collect(&mut child, &mut streams, &budget.within(Duration::from_millis(exec.timeout_ms)));
    if !matches!(exit_code, Ok(Some(_))) {
        Family { leader: child.id(), mark }.end();
        // Not awaited here: a process that gained privileges may not be ours to kill.
        std::thread::spawn(move || child.wait());
    }
    let exit_code = exit_code.map_err(|error| error.or_dispatched(Some(true)))?;

    // Each stream gets half of the limit, and whatever the other leaves unused.
    let share = |other: &Capture| exec.max_chars - other.kept().chars().count().min(exec.max_chars / 2);
    let (stdout, stderr) = (streams[0].output(share(&streams[1])), streams[1].output(share(&streams[0])));
    for mut pipe in streams.into_iter().filter_map(|stream| stream.pipe) {
        // A closed pipe would kill a background child at its next write.
        std::thread::spawn(move || std::io::copy(&mut pipe, &mut std::io::sink()));
    }
    Ok(Executed { exit_code, stdout, stderr, elapsed_ms: started.elapsed().as_millis() as u64 })
}

/// Reads until the shell ends, and returns its exit code, or `None` when time runs out.
fn collect(child: &mut Child, streams: &mut [Capture; 2], budget: &Budget) -> Result<Option<i32>> {
    let mut buffer = vec![0; 64 << 10];
    let mut ended: Option<(i32, Instant)> = None;
    loop {
        budget.check()?;
        if ended.is_none() {
            let status = child.try_wait().doing("cannot wait for the command")?;
            ended = status.map(|status| (super::exit_code(status), Instant::now()));
        }
        let mut open: Vec<_> = streams.iter_mut().filter(|stream| stream.pipe.is_some()).collect();
        match ended {
            Some((code, at)) if open.is_empty() || at.elapsed() > LINGER => return Ok(Some(code)),
            None if budget.expired() => return Ok(None),
            _ => {}
        }
        let mut polled: Vec<_> =
            open.iter().flat_map(|stream| &stream.pipe).map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        // With both pipes closed the exit is normally a moment away.
        let pause = if polled.is_empty() { Duration::from_millis(2) } else { Budget::SLICE };
        let _ = poll(&mut polled, Timespec::try_from(pause).ok().as_ref());
        let ready: Vec<_> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();
        open.iter_mut().zip(ready).filter(|(_, ready)| *ready).for_each(|(stream, _)| stream.read_once(&mut buffer));
    }
}
