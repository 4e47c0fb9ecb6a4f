//! What runs in a pod: a sandbox's keeper as its first process, and the commands by which a server reaches that.
//! The pod is the isolation, so the sandbox has none of its own.

use super::jobs::{self, HEARTBEAT, HEARTBEAT_PERIOD, TOLD_TO_STOP};
use super::manifest::FOLDER;
use crate::folder::{AGENT_SOCKET, KEEPER_SOCKET};
use crate::keeper::client::Client;
use crate::keeper::process::START_TIMEOUT;
use crate::keeper::{Envelope, Reply, Request};
use crate::kinds::sandbox::handover;
use crate::kinds::sandbox::keeper::{self, Lifetime};
use crate::kinds::sandbox::launch::{COPY_TIMEOUT, Launch, reply_timeout};
use crate::programs::output_of;
use crate::transient::Staging;
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use tokio::signal::unix::{SignalKind, signal};

/// A server sends heartbeats to the agent, so bytes that come after this long a silence were held up on the way, and are
/// dropped. The server waits longer than this before it reports a call as lost.
const STALE_AFTER: Duration = Duration::from_secs(10);

fn end_on_sigterm() -> io::Result<()> {
    // The kernel gives a first process only the signals that it handles.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut told = runtime.block_on(async { signal(SignalKind::terminate()) })?;
    std::thread::spawn(move || {
        runtime.block_on(told.recv());
        std::process::exit(TOLD_TO_STOP)
    });
    Ok(())
}

fn keep() -> Result<()> {
    end_on_sigterm().doing("cannot handle signals")?;
    let _ = std::fs::create_dir("/tmp/.X11-unix");
    keeper::run(FOLDER.as_ref(), Lifetime::Pod)
}

/// A pod counts as running a moment before its keeper listens, so this waits for the keeper's socket.
fn connect(socket: &str) -> Result<UnixStream> {
    let began = Instant::now();
    loop {
        match UnixStream::connect(Path::new(FOLDER).join(socket)) {
            Err(_) if socket == KEEPER_SOCKET && began.elapsed() < START_TIMEOUT => {
                std::thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome.doing(format_args!("cannot connect to {socket}")),
        }
    }
}

fn unbuffered(stream: impl AsFd) -> Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from).doing("cannot use a standard stream")
}

/// Joins the standard streams to a socket, until either side ends.
fn relay(socket: &str, longest_silence: Duration) -> Result<()> {
    let peer = connect(socket)?;
    let (mut requests, mut input) = (peer.try_clone().doing("cannot share the socket")?, unbuffered(io::stdin())?);
    std::thread::spawn(move || {
        let _ = pass_on(&mut input, &mut requests, longest_silence);
        requests.shutdown(Shutdown::Both)
    });
    pass_on(&mut &peer, &mut unbuffered(io::stdout())?, Duration::MAX).doing("cannot pass on the replies")
}

/// This does not use `io::copy`, which would splice. Splicing holds a pipe's lock while it waits, and so stalls the pipe's other end.
fn pass_on(from: &mut dyn Read, to: &mut dyn Write, longest_silence: Duration) -> io::Result<()> {
    let (mut buffer, mut quiet_since) = (vec![0; 64 << 10], Instant::now());
    while let count @ 1.. = from.read(&mut buffer)?
        && quiet_since.elapsed() < longest_silence
    {
        to.write_all(&buffer[..count])?;
        quiet_since = Instant::now();
    }
    Ok(())
}

fn ask_keeper(request: Request) -> Result<Reply> {
    let (keeper, client) = (connect(KEEPER_SOCKET)?, Client { peer: "the keeper", timeout: reply_timeout(&request) });
    keeper.set_read_timeout(Some(client.timeout)).doing("cannot reach the keeper")?;
    Ok(client.exchange_blocking(keeper, &Envelope::<Launch>::new(None, request))??.reply)
}

fn receive_into(folder: &Path) -> Result<PathBuf> {
    handover::receive(&mut unbuffered(io::stdin())?, folder).unwrap_or(Err(Error::failed("the stream ended early")))
}

fn tar(mode: &str, archive: &Path, folder: &Path) -> Result<()> {
    let mut tar = Command::new("tar");
    tar.args([mode, "--preserve-permissions", "--sparse", "--file"]).arg(archive).arg("--directory").arg(folder);
    output_of(tar.arg("."), COPY_TIMEOUT).map(drop)
}

fn in_scratch_folder<T>(work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let staging = Staging::new(Path::new(FOLDER).join(format!(".unfinished-{:016x}", fastrand::u64(..))))?;
    let outcome = work(&staging.path);
    staging.discard();
    outcome
}

fn send_home(scratch: &Path) -> Result<()> {
    let archive = scratch.join("home.tar");
    ask_keeper(Request::CopyInto(scratch.into()))?;
    tar("--create", &archive, &scratch.join("home"))?;
    handover::send(&archive, unbuffered(io::stdout())?).doing("cannot send the home folder")
}

fn receive_home(scratch: &Path) -> Result<Reply> {
    // Once the keeper answers, the home exists.
    ask_keeper(Request::State)?;
    tar("--extract", &receive_into(scratch)?, &Path::new(FOLDER).join("home")).map(|()| Reply::Done)
}

fn answer(outcome: Result<Reply>) -> Result<()> {
    writeln!(io::stdout(), "{}", serde_json::json!(outcome)).doing("cannot answer")
}

pub fn run(job: &str) -> Result<()> {
    if job == jobs::KEEP {
        return keep();
    }
    std::thread::spawn(|| {
        while io::stderr().write_all(HEARTBEAT.as_bytes()).is_ok() {
            std::thread::sleep(HEARTBEAT_PERIOD);
        }
        std::process::exit(1)
    });
    match job {
        jobs::AGENT => relay(AGENT_SOCKET, STALE_AFTER),
        // A server is silent until a busy keeper greets it, and the keeper itself bounds the wait after that.
        jobs::KEEPER => relay(KEEPER_SOCKET, Duration::MAX),
        jobs::SEND_HOME => in_scratch_folder(send_home),
        jobs::RECEIVE_HOME => answer(in_scratch_folder(receive_home)),
        jobs::REPLACE_AGENT => {
            answer(in_scratch_folder(|scratch| ask_keeper(Request::ReplaceAgent(receive_into(scratch)?))))
        }
        _ => Err(Error::failed(format!("{} for {job:?}", jobs::TOO_OLD))),
    }
}
