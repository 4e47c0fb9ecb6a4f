//! The agent's own program in a VM: putting it in place, and replacing it.

use deskglove_model::error::IoContext;
use deskglove_model::{Code, Error, Result, text};
use deskglove_platform::guest;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

const ID_FILE: &str = "installation";

/// The installed program and its id, as they were when this process started.
pub struct Installation {
    pub program: PathBuf,
    pub id: Option<String>,
}

impl Installation {
    pub fn own() -> Result<Self> {
        let program = std::env::current_exe().doing("cannot find this program's file")?;
        Ok(Self { id: fs::read_to_string(program.with_file_name(ID_FILE)).ok(), program })
    }
}

/// Replaces `program` by `content`, but only if the new program runs on this system.
pub fn put(content: &[u8], program: &Path, id: &str) -> Result<()> {
    let (new, old) = (program.with_extension("new.exe"), program.with_extension("old.exe"));
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
    let written = fs::create_dir_all(program.parent().unwrap_or(program))
        .and_then(|()| options.write(true).create(true).truncate(true).open(&new))
        .and_then(|mut file| file.write_all(content).and_then(|()| file.sync_all()))
        .doing(format_args!("cannot write {new:?}"));
    written.and_then(|()| check_it_runs(&new)).inspect_err(|_| _ = fs::remove_file(&new))?;
    if cfg!(windows) {
        // On Windows a running program can be renamed, but not replaced.
        let _ = fs::rename(program, old);
    }
    fs::rename(&new, program)
        .and_then(|()| fs::write(program.with_file_name(ID_FILE), id))
        .doing(format_args!("cannot replace {program:?}"))?;
    guest::flush_disks();
    Ok(())
}

fn check_it_runs(program: &Path) -> Result<()> {
    let cause = match std::process::Command::new(program).arg("--version").output() {
        Ok(output) if output.stdout.starts_with(b"deskglove ") => return Ok(()),
        Ok(output) => text::quoted(text::prefix(String::from_utf8_lossy(&output.stderr).trim(), 300)),
        Err(error) => error.to_string(),
    };
    Err(Error::new(
        Code::Unsupported,
        format!("the new agent does not run in that guest, so the old one stays: {cause}"),
    )
    .next("ask the user to name a build for that guest as `agent` in the config"))
}

/// Makes this program the agent of the VM that it runs in. `flag` tells it which port to serve.
pub fn install(id: Option<String>, flag: &str) -> Result<()> {
    let content = fs::read(Installation::own()?.program).doing("cannot read this program's file")?;
    let id = id.unwrap_or_else(|| format!("{:016x}", fastrand::u64(..)));
    put(&content, &guest::installed_program(), &id).and_then(|()| guest::start_at_boot(flag))
}
