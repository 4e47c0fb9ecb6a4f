//! What runs in a pod: a sandbox's keeper as its first process, and the commands by which a server reaches that.
//! The pod is the isolation, so the sandbox has none of its own.

use super::manifest::FOLDER;
use crate::folder::{AGENT_SOCKET, KEEPER_SOCKET};
use crate::programs::output_of;
use crate::sandbox::keeper::{self, Lifetime, Order};
use crate::sandbox::{COPY_REPLY_TIMEOUT, MAX_MESSAGE_BYTES, handover};
use crate::transient::Staging;
use crate::{Power, State};
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use tokio::signal::unix::{SignalKind, signal};

/// Each command but the first writes this to its standard error, to show that its stream still works.
pub(super) const HEARTBEAT: &str = "\0";
pub(super) const HEARTBEAT_PERIOD: Duration = Duration::from_secs(3);
pub(super) const AGENT_JOB: &str = "agent";
/// What comes after this long a silence was held up on the way. The server waits longer before it gives a call up as lost.
const STALE_AFTER: Duration = Duration::from_secs(10);
/// As a shell reports it. After a 0, Kubernetes would not record an eviction.
pub(super) const TOLD_TO_STOP: i32 = 143;
/// A pod counts as running a moment before its keeper listens.
const KEEPER_START_TIMEOUT: Duration = Duration::from_secs(10);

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

fn connect(socket: &str) -> Result<UnixStream> {
    let began = Instant::now();
    loop {
        match UnixStream::connect(Path::new(FOLDER).join(socket)) {
            Err(_) if socket == KEEPER_SOCKET && began.elapsed() < KEEPER_START_TIMEOUT => {
                std::thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome.doing(format_args!("cannot connect to {socket}")),
        }
    }
}

fn unbuffered(stream: impl AsFd) -> Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from).doing("cannot use a standard stream")
}

fn relay_to_agent() -> Result<()> {
    let agent = connect(AGENT_SOCKET)?;
    let (mut requests, mut input) = (agent.try_clone().doing("cannot share the socket")?, unbuffered(io::stdin())?);
    std::thread::spawn(move || {
        let _ = pass_on(&mut input, &mut requests, STALE_AFTER);
        requests.shutdown(Shutdown::Both)
    });
    pass_on(&mut &agent, &mut unbuffered(io::stdout())?, Duration::MAX).doing("cannot pass on the agent's replies")
}

/// `io::copy` would splice, which holds a pipe's lock while it waits, and so stalls the pipe's other end.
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

fn tell_keeper<T: serde::de::DeserializeOwned>(order: &[u8]) -> Result<T> {
    let mut keeper = connect(KEEPER_SOCKET)?;
    keeper.write_all(order).and_then(|()| keeper.shutdown(Shutdown::Write)).doing("cannot reach the keeper")?;
    serde_json::from_reader::<_, Result<T>>(io::BufReader::new(keeper)).doing("cannot read the keeper's answer")?
}

fn order(order: &Order) -> Result<State> {
    tell_keeper(&serde_json::to_vec(order).doing("cannot encode the order")?)
}

fn relay_order() -> Result<serde_json::Value> {
    let mut line = Vec::new();
    io::stdin().lock().take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line).doing("cannot read the order")?;
    tell_keeper(&line)
}

fn receive_into(folder: &Path) -> Result<PathBuf> {
    handover::receive(&mut unbuffered(io::stdin())?, folder).unwrap_or(Err(Error::failed("the stream ended early")))
}

fn tar(mode: &str, archive: &Path, folder: &Path) -> Result<()> {
    let mut tar = Command::new("tar");
    tar.args([mode, "--preserve-permissions", "--sparse", "--file"]).arg(archive).arg("--directory").arg(folder);
    output_of(tar.arg("."), COPY_REPLY_TIMEOUT).map(drop)
}

fn in_scratch_folder<T>(work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let staging = Staging::new(Path::new(FOLDER).join(format!(".unfinished-{:016x}", fastrand::u64(..))))?;
    let outcome = work(&staging.path);
    staging.discard();
    outcome
}

fn send_home(scratch: &Path) -> Result<()> {
    let archive = scratch.join("home.tar");
    order(&Order::CopyInto(scratch.into()))?;
    tar("--create", &archive, &scratch.join("home"))?;
    handover::send(&archive, unbuffered(io::stdout())?).doing("cannot send the home folder")
}

fn receive_home(scratch: &Path) -> Result<State> {
    // Once the keeper answers, the home exists.
    order(&Order::Report)?;
    tar("--extract", &receive_into(scratch)?, &Path::new(FOLDER).join("home")).map(|()| Power::Off.into())
}

fn answer(outcome: Result<impl serde::Serialize>) -> Result<()> {
    writeln!(io::stdout(), "{}", serde_json::json!(outcome)).doing("cannot answer")
}

/// A pod outlasts the server that made it, so later servers rely on these names and formats.
pub fn run(job: &str) -> Result<()> {
    if job == "keep" {
        return keep();
    }
    std::thread::spawn(|| {
        while io::stderr().write_all(HEARTBEAT.as_bytes()).is_ok() {
            std::thread::sleep(HEARTBEAT_PERIOD);
        }
        std::process::exit(1)
    });
    match job {
        AGENT_JOB => relay_to_agent(),
        "order" => answer(relay_order()),
        "send-home" => in_scratch_folder(send_home),
        "receive-home" => answer(in_scratch_folder(receive_home)),
        "replace-agent" => answer(in_scratch_folder(|scratch| order(&Order::ReplaceAgent(receive_into(scratch)?)))),
        _ => Err(Error::failed(format!("this image's deskglove is too old for {job:?}"))),
    }
}
