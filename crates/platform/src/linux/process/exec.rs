//! Runs a shell command, and hands on its output as it comes.

use super::table::ProcessTree;
use super::{elevation, spawn};
use crate::{Budget, OutputSink, RunningCommand};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::command::{Command, Shell};
use deskglove_model::{Advice, Code, Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use tracing::debug;

/// How long output is still read after the shell has ended, when a background child keeps the pipe open.
const LINGER: Duration = Duration::from_millis(100);

pub struct Running {
    child: Child,
    tree: ProcessTree,
    pipes: [Option<File>; 2],
}

/// Names the variable to set so that the command speaks UTF-8. A service or an ssh session often has no locale at all.
fn locale_variable(command: &Command) -> Option<&'static str> {
    const BY_PRECEDENCE: [&str; 3] = ["LC_ALL", "LC_CTYPE", "LANG"];
    if command.encoding.is_some() || BY_PRECEDENCE.iter().any(|name| command.surroundings.env.contains_key(*name)) {
        return None;
    }
    let set = |name| Some((name, std::env::var(name).ok().filter(|locale| !locale.is_empty())?));
    match BY_PRECEDENCE.into_iter().find_map(set) {
        Some((_, locale)) if locale.to_lowercase().replace('-', "").contains("utf8") => None,
        Some(("LC_ALL", _)) => Some("LC_ALL"),
        _ => Some("LC_CTYPE"),
    }
}

pub fn start(command: &Command) -> Result<Running> {
    let (shell, flags): (_, &[_]) = match command.shell.unwrap_or(Shell::Sh) {
        Shell::Sh => ("sh", &["-c", "--"]),
        Shell::Bash => ("bash", &["-c", "--"]),
        Shell::Powershell => ("pwsh", &["-NoProfile", "-NonInteractive", "-Command"]),
        Shell::Cmd => {
            return Err(Error::new(Code::Unsupported, "cmd exists only on Windows").next(Advice::UseSh));
        }
    };
    let mark = ProcessTree::new_mark();
    let mut process = spawn::prepare(shell, &command.surroundings, &mark)?;
    process.envs(locale_variable(command).map(|name| (name, "C.UTF-8")));
    process.args(flags).arg(&command.line).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = process.spawn().doing(format_args!("cannot start {shell}"))?;
    debug!(shell, pid = child.id(), "started a command");
    let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
    let tree = ProcessTree { leader: child.id(), mark, elevated: elevation::is_needed(&command.surroundings) };
    Ok(Running { child, tree, pipes: pipes.map(|pipe| pipe.map(File::from)) })
}

impl RunningCommand for Running {
    fn pid(&self) -> u32 {
        self.child.id()
    }

    fn finish(mut self: Box<Self>, sink: OutputSink, budget: &Budget) -> Result<Option<i32>> {
        let exit_code = self.collect(sink, budget);
        let Self { mut child, tree, pipes } = *self;
        if !matches!(exit_code, Ok(Some(_))) {
            debug!(pid = tree.leader, "ending a command that was cancelled or ran out of time");
            tree.end();
            // The child is awaited on another thread, since a process that gained privileges may not be ours to kill.
            std::thread::spawn(move || child.wait());
        }
        for mut pipe in pipes.into_iter().flatten() {
            // The pipe is drained and not closed, since a closed pipe would kill a background child at its next write.
            std::thread::spawn(move || std::io::copy(&mut pipe, &mut std::io::sink()));
        }
        exit_code
    }
}

impl Running {
    fn collect(&mut self, sink: OutputSink, budget: &Budget) -> Result<Option<i32>> {
        let mut buffer = vec![0; 64 << 10];
        let mut ended: Option<(i32, Instant)> = None;
        loop {
            budget.check()?;
            if ended.is_none() {
                let status = self.child.try_wait().doing("cannot wait for the command")?;
                ended = status.and_then(|status| spawn::exit_of(status).exit_code).map(|code| (code, Instant::now()));
            }
            let mut polled: Vec<_> = self.pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
            match ended {
                Some((code, _)) if polled.is_empty() => return Ok(Some(code)),
                None if budget.expired() => return Ok(None),
                _ => {}
            }
            // With both pipes closed the exit is normally a moment away.
            let pause = if polled.is_empty() { Duration::from_millis(2) } else { Budget::SLICE };
            let _ = poll(&mut polled, Timespec::try_from(pause).ok().as_ref());
            let ready: Vec<_> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();
            let open = self.pipes.iter_mut().enumerate().filter(|(_, pipe)| pipe.is_some());
            for ((stream, pipe), _) in open.zip(ready).filter(|(_, ready)| *ready) {
                match pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
                    Some(Ok(count @ 1..)) => sink(stream, &buffer[..count]),
                    _ => *pipe = None,
                }
            }
            // The time is checked only after a read, so that a pause of this thread loses none of the shell's last
            // output.
            if let Some((code, _)) = ended.filter(|(_, at)| at.elapsed() > LINGER) {
                return Ok(Some(code));
            }
        }
    }
}
