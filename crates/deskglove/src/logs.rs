//! `deskglove logs`, and the start of each process's own log.

use crate::cli::Command;
use anyhow::{Context, Result};
use clap::Args;
use deskglove_log::{LogLine, Reader, Role};
use deskglove_machines::paths::Paths;
use std::io::{ErrorKind, Write};
use std::time::Duration;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct LogsArgs {
    /// Only the lines about this desktop
    #[arg(long, value_name = "NAME")]
    vm: Option<String>,
    /// Keep printing new lines until interrupted
    #[arg(long, short)]
    follow: bool,
}

impl LogsArgs {
    fn shows(&self, line: &LogLine) -> bool {
        self.vm.as_ref().is_none_or(|vm| line.vm.as_ref().is_some_and(|own| own.to_lowercase() == vm.to_lowercase()))
    }

    pub fn run(&self) -> Result<()> {
        let folder = deskglove_log::folder_in(&Paths::from_environment()?.state);
        let unreadable = || format!("cannot read the logs in {}", folder.display());
        let (mut reader, mut lines) = Reader::open(&folder).with_context(unreadable)?;
        if !lines.iter().any(|line| self.shows(line)) {
            let about = self.vm.as_ref().map(|vm| format!(" about {vm:?}")).unwrap_or_default();
            eprintln!(
                "deskglove: the logs in {} have no line{about}. Only warnings are logged, unless the server is started with DESKGLOVE_LOG=debug.",
                folder.display()
            );
        }
        loop {
            let mut shown = lines.iter().filter(|line| self.shows(line)).map(deskglove_log::printed);
            match shown.try_for_each(|line| writeln!(std::io::stdout(), "{line}")) {
                // A reader such as `head` has seen enough.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
                written => written?,
            }
            if !self.follow {
                return Ok(());
            }
            std::thread::sleep(FOLLOW_INTERVAL);
            lines = reader.new_lines().with_context(unreadable)?;
        }
    }
}

/// Starts the log of this process, under the role that `command` gives it.
pub fn start(command: &Command) -> Result<()> {
    let mut state = Paths::from_environment().ok().map(|paths| paths.state);
    let (role, is_remote) = match command {
        Command::Logs(_) => return Ok(()),
        Command::Agent(args) => {
            // A sandbox's home is the user's data, and goes into its checkpoints, so no log is put there.
            if args.is_in_a_sandbox() {
                state = std::env::var_os("XDG_RUNTIME_DIR").map(Into::into);
            }
            (Role::Agent, true)
        }
        #[cfg(target_os = "linux")]
        Command::Session { .. } => return Ok(()),
        #[cfg(target_os = "linux")]
        Command::Keeper { .. } | Command::VmKeeper { .. } | Command::Sweeper { .. } => (Role::Keeper, false),
        #[cfg(target_os = "linux")]
        Command::Pod { .. } => (Role::Keeper, true),
        #[cfg(windows)]
        Command::Service => (Role::Service, true),
        _ => deskglove_log::check_filter().map(|()| (Role::Server, false))?,
    };
    deskglove_log::start(role, state.as_deref().map(deskglove_log::folder_in), is_remote);
    Ok(())
}
