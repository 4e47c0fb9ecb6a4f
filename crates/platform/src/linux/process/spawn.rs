//! What launching an app and running a command have in common.

use super::{elevation, table};
use deskglove_model::protocol::system::Surroundings;
use deskglove_model::{Advice, Error, Exit, Result};
use std::ffi::OsStr;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

/// A variable that is not set stays as it was written, since `$` is legal in a file name.
pub fn expand(path: &str) -> PathBuf {
    let variable = |name: &str| std::env::var(name).ok();
    shellexpand::full_with_context_no_errors(path, || variable("HOME"), variable).into_owned().into()
}

/// Returns the folder that the caller has named to work in, which must exist.
pub fn working_folder(surroundings: &Surroundings) -> Result<Option<PathBuf>> {
    let Some(cwd) = surroundings.cwd.as_deref().map(expand) else { return Ok(None) };
    if !cwd.is_dir() {
        let problem =
            format!("{cwd:?} is not a folder on that desktop; a sandbox has only the host's folders in its mounts");
        return Err(Error::invalid("cwd", problem).next(Advice::MountProject));
    }
    Ok(Some(std::path::absolute(&cwd).map_or(cwd, |full| full.components().collect())))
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
    if let Some(cwd) = working_folder(surroundings)? {
        command.current_dir(cwd);
    }
    Ok(command)
}

pub fn exit_of(status: ExitStatus) -> Exit {
    status.code().map_or_else(|| Exit::by_signal(status.signal().unwrap_or_default()), Exit::with_code)
}
