//! Starts a plugin, and ends it.

use crate::peer::{Holder, Peer};
use crate::remote::Remote;
use crate::{FindContext, Offer};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::inspect::Plugin;
use deskglove_model::text::{is_same_program, quoted, suffix};
use deskglove_model::{Error, Result};
use deskglove_platform::Activity;
use parking_lot::Mutex;
use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

const KEPT_ERROR_CHARS: usize = 500;
/// A process closes its streams a moment before it ends.
const ENDING_TIME: Duration = Duration::from_millis(50);

struct Running {
    child: Child,
    /// The last characters that the plugin wrote to its standard error.
    complaint: Arc<Mutex<String>>,
}

impl Holder for Running {
    fn why_it_ended(&mut self) -> String {
        std::thread::sleep(ENDING_TIME);
        let status = self.child.try_wait().ok().flatten();
        let ending = status.map_or("it closed its output".into(), |status| format!("it ended with {status}"));
        match self.complaint.lock().trim() {
            "" => format!("{ending} before it answered"),
            complaint => format!("{ending} before it answered, and said {}", quoted(complaint)),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn start(words: &[String], hints: Arc<Activity>) -> Result<Peer> {
    let (program, args) = words.split_first().ok_or_else(|| Error::failed("it has no command"))?;
    let processes = deskglove_platform::processes();
    let mut command = Command::new(processes.expand_path(program)?);
    for arg in args {
        command.arg(if arg.starts_with("~/") { processes.expand_path(arg)? } else { arg.into() });
    }
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(&mut command, deskglove_windows_base::own_process::DETACHED);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let child = child.doing(format_args!("cannot start {} on that desktop", quoted(program)))?;
    let mut running = Running { child, complaint: Arc::default() };
    let Child { stdin, stdout, stderr, .. } = &mut running.child;
    let (Some(stdin), Some(stdout), Some(mut stderr)) = (stdin.take(), stdout.take(), stderr.take()) else {
        return Err(Error::failed("it has no streams"));
    };
    let complaint = running.complaint.clone();
    let keep_the_end = move || {
        let mut bytes = [0; 4096];
        while let Ok(count @ 1..) = stderr.read(&mut bytes) {
            let mut kept = complaint.lock();
            *kept = suffix(&format!("{kept}{}", String::from_utf8_lossy(&bytes[..count])), KEPT_ERROR_CHARS).into();
        }
    };
    std::thread::Builder::new().spawn(keep_the_end).doing("cannot start a thread")?;
    Peer::new(stdout, stdin, running, hints)
}

/// Offers each plugin that is meant for the window's process.
pub fn find(FindContext { window, plugins, hints, .. }: &FindContext) -> Vec<Offer> {
    let is_meant = |plugin: &&Plugin| {
        plugin.processes.is_empty() || plugin.processes.iter().any(|name| is_same_program(name, &window.process))
    };
    let offer = |Plugin { name, command, .. }: &Plugin| {
        let (words, hints) = (command.clone(), Arc::clone(hints));
        Offer::new(name, command, Ok(Remote::new(name, move |_| start(&words, hints.clone()))))
    };
    plugins.iter().filter(is_meant).map(offer).collect()
}
