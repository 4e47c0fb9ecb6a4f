//! What a launched app prints. It goes through two pipes, which the agent reads. A closed pipe would kill the app, and a
//! full one would block it. So a small shell holds both open too, and empties them once the agent has let go of them.

use crate::OutputSink;
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::io::{PipeReader, PipeWriter, Read, pipe};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

/// The shell's standard input closes when the agent lets go. Its other two streams are the pipes. A signal that is meant
/// for another `sh` or `cat` must not end these.
const SCRIPT: &str = r#"trap '' HUP INT TERM; exec 3<&1 4<&2 >/dev/null 2>&1; read -r _; "$0" <&3 & "$0" <&4; wait"#;
const READ_BYTES: usize = 64 << 10;
/// This many reads empty the largest pipe that an app may ask for.
const MAX_READS: usize = 16;
/// With both pipes closed there is nothing to wait on, and the app's exit is usually a moment away.
const PAUSE_WHEN_CLOSED: Duration = Duration::from_millis(100);

pub struct AppLog {
    /// A pipe is dropped once all its writers have closed it.
    pipes: Mutex<[Option<Arc<PipeReader>>; 2]>,
    lifeline: Mutex<Option<PipeWriter>>,
}

fn await_readable<'a>(pipes: impl Iterator<Item = &'a PipeReader>, time: Duration) -> bool {
    let mut polled: Vec<_> = pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    let time = if polled.is_empty() { time.min(PAUSE_WHEN_CLOSED) } else { time };
    poll(&mut polled, Timespec::try_from(time).ok().as_ref()).is_ok_and(|ready| ready > 0)
}

impl AppLog {
    /// Returns the log, and where the app is to write its standard output and its standard error.
    pub fn start() -> Result<(Self, [PipeWriter; 2])> {
        let start = || {
            let ((out, apps_out), (err, apps_err), (released, lifeline)) = (pipe()?, pipe()?, pipe()?);
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", SCRIPT]).arg(which::which("cat").unwrap_or("/bin/cat".into()));
            shell.env_clear().current_dir("/").process_group(0);
            let mut shell = shell.stdin(released).stdout(out.try_clone()?).stderr(err.try_clone()?).spawn()?;
            std::thread::Builder::new().spawn(move || shell.wait())?;
            let pipes = [out, err].map(|pipe| Some(Arc::new(pipe))).into();
            std::io::Result::Ok((Self { pipes, lifeline: Some(lifeline).into() }, [apps_out, apps_err]))
        };
        start().doing("cannot prepare the pipes for the app's output")
    }

    pub fn read(&self, sink: OutputSink) {
        let mut buffer = vec![0; READ_BYTES];
        for (stream, slot) in self.pipes.lock().iter_mut().enumerate() {
            for _ in 0..MAX_READS {
                let ready = slot.as_deref().filter(|pipe| await_readable([*pipe].into_iter(), Duration::ZERO));
                match ready.map(|mut pipe| pipe.read(&mut buffer)) {
                    Some(Ok(count @ 1..)) => sink(stream, &buffer[..count]),
                    Some(_) => *slot = None,
                    None => break,
                }
            }
        }
    }

    pub fn wait(&self, time: Duration) {
        let pipes = self.pipes.lock().clone();
        await_readable(pipes.iter().flatten().map(Arc::as_ref), time);
    }

    /// Leaves the pipes to the shell, which ends with their last writer.
    pub fn release(&self) {
        (*self.pipes.lock(), *self.lifeline.lock()) = Default::default();
    }
}
