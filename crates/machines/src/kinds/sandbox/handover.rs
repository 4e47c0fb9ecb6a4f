//! A sandbox's agent, and how a new one takes over while its apps run on. The keeper sends the program to the
//! session, since the sandbox sees no file of the host's that it was not started with.

use deskglove_model::Result;
use deskglove_model::error::IoContext;
use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const RETIREMENT_TIMEOUT: Duration = Duration::from_secs(5);

pub fn send(program: &Path, mut session: impl Write) -> io::Result<()> {
    let mut file = File::open(program)?;
    session.write_all(&file.metadata()?.len().to_le_bytes())?;
    io::copy(&mut file, &mut session).map(drop)
}

/// Stores the file that [`send`] wrote to the stream. Returns `None` if the stream ends first.
pub fn receive(keeper: &mut File, folder: &Path) -> Option<Result<PathBuf>> {
    let (mut length, path) = ([0; 8], folder.join("deskglove"));
    keeper.read_exact(&mut length).ok()?;
    let mut program = keeper.take(u64::from_le_bytes(length));
    let mut store = || {
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempfile_in(folder)?;
        io::copy(&mut program, &mut file)?;
        io::Result::Ok(file.into_temp_path().persist(&path)?)
    };
    let stored = store().doing("cannot store the program");
    io::copy(&mut program, &mut io::sink()).ok().filter(|_| program.limit() == 0)?;
    Some(stored.map(|()| path))
}

/// The session's loop reaps every child, so only the process id is kept.
pub(super) fn spawn(command: &mut Command) -> Result<u32> {
    command.spawn().map(|child| child.id()).doing(format_args!("cannot start {:?}", command.get_program()))
}

pub struct Agent {
    pub pid: u32,
    first_program: PathBuf,
    program: PathBuf,
    environment: Vec<(&'static str, OsString)>,
    /// Once this socket is shut down, the agent takes no more connections, and ends with its last one.
    lifeline: Option<UnixStream>,
}

impl Agent {
    pub fn start(program: PathBuf, environment: Vec<(&'static str, OsString)>) -> Result<Self> {
        let mut agent = Self { pid: 0, first_program: program.clone(), program, environment, lifeline: None };
        agent.restart().map(|()| agent)
    }

    /// Starts the agent, which inherits the listening socket as its standard input.
    pub fn restart(&mut self) -> Result<()> {
        let (ours, theirs) = UnixStream::pair().doing("cannot make a socket")?;
        let mut command = Command::new(&self.program);
        command.args(["agent", "--inherited-socket"]).envs(self.environment.clone()).stdout(OwnedFd::from(theirs));
        (self.pid, self.lifeline) = (spawn(&mut command)?, Some(ours));
        Ok(())
    }

    /// Goes back to the program that the sandbox started with. Returns `false` if that is already the agent.
    pub fn fall_back(&mut self) -> bool {
        std::mem::replace(&mut self.program, self.first_program.clone()) != self.first_program
    }

    pub fn replace(&mut self, program: PathBuf) -> Result<()> {
        if let Some(mut lifeline) = self.lifeline.take() {
            let _ = (lifeline.set_read_timeout(Some(RETIREMENT_TIMEOUT)), lifeline.shutdown(Shutdown::Write));
            let _ = lifeline.read(&mut [0]);
        }
        self.program = program;
        self.restart().inspect_err(|_| _ = self.fall_back().then(|| self.restart()))
    }
}
