//! A keeper on Linux: a process that a server starts on demand, and that listens on a socket in its desktop's folder.

use super::protocol::Answer;
use super::server::{self, IO_TIMEOUT, Incoming};
use crate::folder::{Folder, blame_a_full_disk};
use crate::own_program;
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use deskglove_platform::linux::namespace;
use serde::de::DeserializeOwned;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use tokio::process::{Child, Command};
use tracing::{debug, warn};

pub const START_TIMEOUT: Duration = Duration::from_secs(10);

/// Starts keepers for one request of a server, until one of them answers.
pub struct Starter {
    began: Instant,
    child: Option<Child>,
}

impl Starter {
    pub fn begin() -> Self {
        Self { began: Instant::now(), child: None }
    }

    pub fn is_overdue(&self) -> bool {
        self.began.elapsed() > START_TIMEOUT
    }

    /// Whether to start another keeper. One that finds another keeper in place ends at once, and that other keeper may
    /// itself be on its way out.
    pub fn needs_another(&mut self) -> bool {
        self.child.as_mut().is_none_or(|child| !matches!(child.try_wait(), Ok(None)))
    }

    /// Runs this program as `SUBCOMMAND FOLDER`, with whatever `adjust` adds.
    pub fn spawn(
        &mut self,
        peer: &str,
        subcommand: &str,
        folder: &Path,
        adjust: impl FnOnce(&mut Command),
    ) -> Result<&mut Child> {
        let mut command = Command::new(own_program()?);
        command.arg(subcommand).arg(folder).current_dir("/").env_remove("DESKGLOVE_TOKEN");
        adjust(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()));
        let child = command.spawn().doing(format_args!("cannot start {peer}"))?;
        debug!(pid = child.id(), "started {peer}");
        Ok(self.child.insert(child))
    }
}

fn take_over(path: &Path) -> Result<Option<Folder>> {
    // The keeper leaves the server's session, so that a signal for the server's process group cannot cut its work short.
    let _ = rustix::process::setsid();
    namespace::withhold_inherited_descriptors().doing("cannot list open files")?;
    let folder = Folder::open(path).doing(format_args!("cannot open {}", path.display()))?;
    Ok(folder.claim().then_some(folder))
}

/// Makes this process the only keeper of the folder, and runs `keep`. It returns at once if the folder has a keeper.
pub fn run(path: &Path, keep: impl FnOnce(Folder) -> Result<()>) -> Result<()> {
    let outcome = take_over(path).and_then(|folder| folder.map_or(Ok(()), keep));
    // No one reads a keeper's standard error.
    outcome.inspect_err(|error| warn!(cause = ?error.cause, os_code = error.details.os_code, "the keeper cannot start"))
}

fn of_another_version() -> Error {
    Error::failed("another version of deskglove holds this VM").next("ask the user to end its other servers")
}

/// Greets a server that has connected, and serves its request for the desktop in `folder`.
pub fn serve<S: DeserializeOwned>(
    mut stream: &UnixStream,
    folder: &Path,
    handle: impl FnOnce(Incoming<S>) -> Result<Answer>,
) {
    if let Err(error) = stream.set_read_timeout(Some(IO_TIMEOUT)).and(stream.set_write_timeout(Some(IO_TIMEOUT))) {
        return warn!(%error, "cannot bound the waits on a connection");
    }
    if stream.write_all(&[0]).is_ok() {
        let handle = |incoming| handle(incoming).map_err(|error| blame_a_full_disk(folder, error));
        server::serve(stream, of_another_version, handle);
    }
}
