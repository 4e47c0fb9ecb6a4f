//! An agent that speaks on the standard streams of a child process.

use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result, text};
use std::process::Stdio;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{oneshot, watch};
use tracing::{debug, warn};

/// An agent ends when its input closes, but first releases any key that is down. It gets this long for that.
const EXIT_GRACE: Duration = Duration::from_secs(3);
/// A child's standard error may arrive a moment after its output has closed.
const STDERR_DELAY: Duration = Duration::from_millis(100);
const CHECK_THE_COMMAND: &str = "ask the user to check that `command` in the config runs the agent without a prompt";
const KEPT_STDERR_CHARS: usize = 1000;
#[cfg(windows)]
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// The child process that carries a stream. Dropping this ends the process.
pub struct Carrier {
    stderr: watch::Receiver<String>,
    _in_use: oneshot::Sender<()>,
}

impl Carrier {
    fn new(mut child: Child) -> Self {
        let ((in_use, unused), (said, stderr)) = (oneshot::channel(), watch::channel(String::new()));
        tokio::spawn(keep_end_of_stderr(child.stderr.take(), said));
        tokio::spawn(async move {
            let pid = child.id();
            let abandoned = async {
                let _ = unused.await;
                tokio::time::sleep(EXIT_GRACE).await;
            };
            tokio::select! {
                status = child.wait() => debug!(pid, ?status, "the agent's process ended"),
                () = abandoned => {
                    warn!(pid, "the agent's process did not end with its input, so it is killed");
                    let _ = child.kill().await;
                }
            }
        });
        Self { stderr, _in_use: in_use }
    }

    /// Adds what the process last wrote on its standard error to the reason why it could not be reached.
    pub(crate) async fn explain(self, error: Error) -> Error {
        tokio::time::sleep(STDERR_DELAY).await;
        let said = self.stderr.borrow().trim().to_owned();
        let reason = if said.is_empty() { error.reason } else { format!("{}: {}", error.reason, text::quoted(&said)) };
        Error { cause: error.cause, ..Error::new(error.code, reason).next(CHECK_THE_COMMAND) }
    }
}

async fn keep_end_of_stderr(stderr: Option<ChildStderr>, said: watch::Sender<String>) {
    let (Some(mut stderr), mut buffer) = (stderr, vec![0; 4096]) else { return };
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        said.send_modify(|said| {
            *said =
                text::suffix(&format!("{said}{}", String::from_utf8_lossy(&buffer[..count])), KEPT_STDERR_CHARS).into()
        });
    }
}

pub fn spawn(mut command: Command) -> Result<((ChildStdout, ChildStdin), Carrier)> {
    command.env_remove("DESKGLOVE_TOKEN").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // In the server's process group, a Ctrl+C meant for the server would kill the agent with a key down.
    #[cfg(unix)]
    command.process_group(0);
    // On Windows a console of its own keeps Ctrl+C from the agent, and this flag gives it one without a window.
    #[cfg(windows)]
    command.creation_flags(CREATE_NO_WINDOW);
    let mut agent = command
        .spawn()
        .doing(format_args!("cannot start {:?}", command.as_std().get_program()))
        .map_err(|error| error.next(CHECK_THE_COMMAND))?;
    debug!(pid = agent.id(), "started a process for the agent");
    let pipes = agent.stdout.take().zip(agent.stdin.take()).ok_or_else(|| Error::failed("the agent has no pipes"))?;
    Ok((pipes, Carrier::new(agent)))
}
