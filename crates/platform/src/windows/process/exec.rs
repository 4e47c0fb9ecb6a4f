//! Runs a shell command in a job object, and hands on its output as it comes.

use super::job::Job;
use super::lookup::{folder_for_cmd, working_folder};
use super::shell::{self, Invocation};
use super::spawn::Spawn;
use crate::{Budget, OutputSink, RunningCommand};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::command::{Command, Shell};
use deskglove_model::{Advice, Dispatched, Error, Result};
use deskglove_windows_base::os::OsContext;
use deskglove_windows_base::process::Process;
use std::io::{PipeReader, Read};
use std::os::windows::io::AsHandle;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};
use tracing::debug;
use windows::Win32::System::Threading::CREATE_NO_WINDOW;

/// How long output is still read after the shell has ended, when a background child keeps the pipe open.
const LINGER: Duration = Duration::from_millis(100);
const QUEUED_CHUNKS: usize = 16;

pub struct Running {
    process: Process,
    job: Job,
    output: Receiver<(usize, Vec<u8>)>,
    invocation: Invocation,
}

/// Forwards a stream's output. It reads on when no one listens any more, since a closed pipe would make a background
/// child's writes fail.
fn forward(stream: usize, mut pipe: PipeReader, output: SyncSender<(usize, Vec<u8>)>) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = pipe.read(&mut buffer) {
        let _ = output.send((stream, buffer[..count].into()));
    }
}

pub fn start(command: &Command) -> Result<Running> {
    let mut folder = working_folder(&command.surroundings)?;
    if command.shell == Some(Shell::Cmd) {
        folder = folder_for_cmd(folder, &command.surroundings)?;
    }
    let (invocation, mut env) = (shell::invocation(command, &folder)?, command.surroundings.env.clone());
    env.extend(invocation.value.clone().map(|value| (shell::VARIABLE.into(), value)));
    if !env.keys().any(|name| name.eq_ignore_ascii_case("TERM")) {
        // PowerShell colours its errors otherwise, even into a pipe.
        env.insert("TERM".into(), "dumb".into());
    }
    let pipe = || std::io::pipe().doing("cannot make a pipe");
    let (nothing, (out, out_end), (error, error_end)) =
        (std::fs::File::open("NUL").doing("cannot open NUL")?, pipe()?, pipe()?);
    let job = Job::closed().or_fail("cannot make a job object")?;
    let spawn = Spawn {
        program: &invocation.program,
        arguments: &invocation.arguments,
        folder: &folder,
        env: &env,
        streams: Some([nothing.as_handle(), out_end.as_handle(), error_end.as_handle()]),
        flags: CREATE_NO_WINDOW,
    };
    let process = spawn.in_job(&job).or_fail(format_args!("cannot start {:?}", invocation.program))?;
    debug!(shell = ?command.shell, pid = process.pid(), "started a command");
    let (sender, output) = sync_channel(QUEUED_CHUNKS);
    for (stream, pipe) in [out, error].into_iter().enumerate() {
        let sender = sender.clone();
        std::thread::spawn(move || forward(stream, pipe, sender));
    }
    Ok(Running { process, job, output, invocation })
}

impl Running {
    fn collect(&self, mut sink: impl FnMut(usize, &[u8]), budget: &Budget) -> Result<Option<i32>> {
        let mut ended: Option<(i32, Instant)> = None;
        loop {
            budget.check()?;
            let received = self.output.recv_timeout(Budget::SLICE);
            let is_closed = received == Err(RecvTimeoutError::Disconnected);
            received.into_iter().for_each(|(stream, bytes)| sink(stream, &bytes));
            let pause = if is_closed { Budget::SLICE } else { Duration::ZERO };
            ended = ended.or_else(|| Some((self.process.exit_code(pause)?, Instant::now())));
            match ended {
                Some((code, at)) if is_closed || at.elapsed() > LINGER => return Ok(Some(code)),
                None if budget.expired() => return Ok(None),
                _ => {}
            }
        }
    }
}

impl RunningCommand for Running {
    fn pid(&self) -> u32 {
        self.process.pid()
    }

    fn finish(self: Box<Self>, sink: OutputSink, budget: &Budget) -> Result<Option<i32>> {
        let exit_code = self.collect(&mut *sink, budget);
        if !matches!(exit_code, Ok(Some(_))) {
            debug!(pid = self.process.pid(), "ending a command that was cancelled or ran out of time");
            self.job.end();
        }
        self.output.try_iter().take(QUEUED_CHUNKS + 2).for_each(|(stream, bytes)| sink(stream, &bytes));
        let Invocation { program, script, takes_script, .. } = &self.invocation;
        if exit_code == Ok(Some(0)) && *takes_script && script.as_ref().is_some_and(|script| script.exists()) {
            return Err(Error::failed(format!("{program:?} ended without running the command"))
                .next(Advice::UseCmd)
                .or_dispatched(Dispatched::No));
        }
        exit_code
    }
}
