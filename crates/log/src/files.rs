//! The log files. All processes of one role append to one file, so the number of files is bounded like their size.

use deskglove_model::protocol::log::{LogLine, Role};
use deskglove_model::text::prefix;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// A file that reaches this size takes the place of the one before it, so each log has at most twice as much.
pub const MAX_BYTES: u64 = 2 << 20;
const MAX_MESSAGE_CHARS: usize = 2000;
const MAX_NAME_CHARS: usize = 100;

/// The lines that agents, pods and the service have sent to this machine's servers.
pub const RECEIVED: &str = "received";
/// The copies that agents sent come first, since those name their desktop.
pub const ALL: [&str; 5] =
    [RECEIVED, name_for(Role::Server), name_for(Role::Keeper), name_for(Role::Service), name_for(Role::Agent)];

pub const fn name_for(role: Role) -> &'static str {
    match role {
        Role::Server => "server",
        Role::Keeper => "keeper",
        Role::Service => "service",
        Role::Agent => "agent",
    }
}

pub fn current(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.log"))
}

pub fn previous(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.old.log"))
}

/// A log that cannot be written must not stop the work, and there is nowhere left to report it.
pub fn append(folder: &Path, name: &str, line: &LogLine) {
    let _ = try_append(folder, name, &shortened(line));
}

fn shortened(line: &LogLine) -> LogLine {
    let name = |text: &str| prefix(text, MAX_NAME_CHARS).to_owned();
    LogLine {
        vm: line.vm.as_deref().map(name),
        call: line.call.as_deref().map(name),
        target: name(&line.target),
        message: prefix(&line.message, MAX_MESSAGE_CHARS).into(),
        ..*line
    }
}

fn try_append(folder: &Path, name: &str, line: &LogLine) -> io::Result<()> {
    let path = current(folder, name);
    // The file is opened for each line, because another process may have renamed it since the last.
    let open = || File::options().read(true).append(true).create(true).open(&path);
    let mut file = match open() {
        Err(error) if error.kind() == ErrorKind::NotFound => make_folder(folder, line.role).and_then(|()| open())?,
        file => file?,
    };
    // One write for the whole line keeps the lines of different processes apart.
    file.write_all((serde_json::to_string(line)? + "\n").as_bytes())?;
    // Of several writers that find it full, only the first still finds it full under that name.
    if file.metadata()?.len() >= MAX_BYTES && file.try_lock().is_ok() && fs::metadata(&path)?.len() >= MAX_BYTES {
        fs::rename(&path, previous(folder, name))?;
    }
    Ok(())
}

fn make_folder(folder: &Path, role: Role) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    // A keeper may outlive a state folder that the user has removed, and must not bring it back.
    match builder.recursive(role != Role::Keeper).create(folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}
