//! What launching an app and running a command have in common.

use super::{elevation, table};
use deskglove_model::protocol::system::Surroundings;
use deskglove_model::{Error, Exit, Result};
use std::ffi::OsStr;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

/// A variable that is not set stays as it was written, since `$` is legal in a file name.
pub fn expand(path: &str) -> PathBuf {
    let variable = |name: &str| std::env::var(name).ok();
    shellexpand::full_with_context_no_errors(path, || variable("HOME"), variable).into_owned().into()
}

/// Prepares a command that runs in a process group of its own, with the mark by which its descendants are known.
pub fn prepare(program: impl AsRef<OsStr>, surroundings: &Surroundings, mark: &str) -> Result<Command> {
    let mut command = Command::new(&program);
    if elevation::is_needed(surroundings) {
        elevation::check_possible()?;
        // The variables are passed through `env`, since sudo clears the environment.
        let variables = surroundings.env.iter().map(|(name, value)| format!("{name}={value}"));
        command = elevation::sudo();
        command.args(["env", "--"]).args(variables).arg(program);
    } else {
        command.envs(&surroundings.env);
    }
    command.env(table::MARK_VARIABLE, mark).stdin(Stdio::null()).process_group(0);
    if let Some(cwd) = surroundings.cwd.as_deref().map(expand) {
        if !cwd.is_dir() {
            return Err(Error::invalid("cwd", format_args!("{cwd:?} is not a folder on that desktop")));
        }
        command.current_dir(cwd);
    }
    Ok(command)
}

pub fn exit_of(status: ExitStatus) -> Exit {
    status.code().map_or_else(|| Exit::by_signal(status.signal().unwrap_or_default()), Exit::with_code)
}
