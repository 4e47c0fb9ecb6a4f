//! What a launched app prints. It goes through a pipe to `tail`, which holds only the end of it. That process lives
//! for as long as the app does, so the app neither dies with the agent nor fills the memory after it.

use deskglove_model::Result;
use deskglove_model::error::IoContext;
use parking_lot::{Condvar, Mutex};
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;
use tracing::warn;

const REPORTED_BYTES: u64 = 2000;
/// The wait for the output is bounded: `tail` prints once the last writer has gone, which may be a daemon that the app
/// has left behind.
const PATIENCE: Duration = Duration::from_millis(500);
/// A closed pipe would kill the app, so a signal that is meant for another `tail` must not end this one.
const SCRIPT: &str = r#"trap '' HUP INT TERM; exec "$0" -c "$1""#;

#[derive(Default)]
pub struct AppLog {
    end: Mutex<Option<String>>,
    has_ended: Condvar,
}

impl AppLog {
    /// Returns the log, and where the app is to write. On a system without `tail`, the output is dropped.
    pub fn start() -> Result<(Arc<Self>, OwnedFd)> {
        let log = Arc::new(Self::default());
        let (Ok(shell), Ok(tail)) = (which::which("sh"), which::which("tail")) else {
            warn!("sh or tail is missing, so the output of launched apps is dropped");
            log.finish(&[]);
            return Ok((log, File::create("/dev/null").doing("cannot open /dev/null")?.into()));
        };
        let (reader, writer) = std::io::pipe().doing("cannot make a pipe")?;
        let mut command = Command::new(shell);
        command.args(["-c", SCRIPT]).arg(tail).arg(REPORTED_BYTES.to_string());
        command.env_clear().current_dir("/").process_group(0);
        command.stdin(reader).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut tail, shared) = (command.spawn().doing("cannot start the reader of the app's output")?, log.clone());
        let collect = move || {
            let mut bytes = Vec::new();
            let _ = tail.stdout.take().map(|printed| printed.take(REPORTED_BYTES).read_to_end(&mut bytes));
            shared.finish(&bytes);
            tail.wait()
        };
        std::thread::Builder::new().spawn(collect).doing("cannot start a thread")?;
        Ok((log, writer.into()))
    }

    fn finish(&self, bytes: &[u8]) {
        *self.end.lock() = Some(String::from_utf8_lossy(bytes).trim().to_owned());
        self.has_ended.notify_all();
    }

    /// Returns the end of the output of an app that has ended.
    pub fn end(&self) -> String {
        let mut end = self.end.lock();
        self.has_ended.wait_while_for(&mut end, |end| end.is_none(), PATIENCE);
        end.get_or_insert_default().clone()
    }
}
