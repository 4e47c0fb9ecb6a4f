//! The host's end of pushes, pulls and mirrors. Each file replaces its destination by rename.

mod batches;
mod download;
pub mod mirror;
mod pull;
mod push;
mod tally;
mod upload;

pub use pull::Pull;
pub use tally::Tally;

use crate::Desktop;
use deskglove_files::is_special_on_windows;
use deskglove_machines::link::{Link, Progress};
use deskglove_model::protocol::AgentRequest;
use deskglove_model::protocol::transfer::{EndTransfer, Entry, Kind, MakeFolders, Mode, Probe, ProbeFiles};
use deskglove_model::{Dispatched, Error, Result};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// This bounds one request, which may have to hash or flush a large file.
const STEP_TIMEOUT: Duration = Duration::from_secs(900);

pub struct Transfer<'a> {
    desktop: &'a Desktop,
    progress: &'a Progress,
    /// Through this link the agent is told that the transfer is over, however the call ends.
    link: Arc<Link>,
    id: u64,
    tally: Mutex<Tally>,
}

fn names_a_folder(path: &str) -> bool {
    path.ends_with(['/', '\\'])
}

/// Why a file cannot take the place of something that is no file.
fn clash(there: Kind) -> Option<&'static str> {
    match there {
        Kind::File => None,
        Kind::Directory => Some("the destination has a folder of that name"),
        Kind::Link => Some("the destination has a link of that name, which a transfer neither follows nor replaces"),
        Kind::Other => Some("the destination has a pipe, socket or device of that name"),
    }
}

/// Finds the names that Windows cannot store as they are.
#[derive(Default)]
struct WindowsNames(HashSet<String>);

impl WindowsNames {
    /// Pass each folder before its content.
    fn problem_with(&mut self, name: &str) -> Option<&'static str> {
        if is_special_on_windows(name.rsplit('/').next().unwrap_or(name)) {
            return Some("Windows allows no such name");
        }
        (!self.0.insert(name.to_lowercase())).then_some("Windows takes it for a name that differs only in case")
    }
}

/// Checks that the desktop has answered for each of `count` entries.
fn one_for_each<T>(answers: Vec<T>, count: usize) -> Result<Vec<T>> {
    if answers.len() == count {
        return Ok(answers);
    }
    let reason = format!("the desktop gave {} answers for {count} entries", answers.len());
    Err(Error::failed(reason).or_dispatched(Dispatched::Unknown))
}

/// The outcome of a batch of one.
fn only<T>(outcomes: Vec<Result<T>>) -> Result<T> {
    outcomes.into_iter().next().unwrap_or_else(|| Err(Error::failed("a batch had no outcome")))
}

impl<'a> Transfer<'a> {
    pub async fn begin(desktop: &'a Desktop, progress: &'a Progress) -> Result<Self> {
        Ok(Self { desktop, progress, link: desktop.link().await?, id: fastrand::u64(..), tally: Mutex::default() })
    }

    async fn send<C: AgentRequest>(&self, request: C, payload: &[u8]) -> Result<(C::Reply, Vec<u8>)> {
        self.desktop.call(request, payload, STEP_TIMEOUT, self.progress).await
    }

    async fn ask<C: AgentRequest>(&self, request: C) -> Result<C::Reply> {
        Ok(self.send(request, &[]).await?.0)
    }

    async fn probe(
        &self,
        root: &str,
        probes: Vec<Probe>,
        removes_leftovers: bool,
    ) -> Result<Vec<Result<Option<Entry>>>> {
        match probes.len() {
            0 => Ok(Vec::new()),
            count => one_for_each(self.ask(ProbeFiles { root: root.into(), probes, removes_leftovers }).await?, count),
        }
    }

    async fn make_folders(&self, root: &str, folders: Vec<(String, Option<Mode>)>) -> Result<Vec<Result<()>>> {
        let count = folders.len();
        one_for_each(self.ask(MakeFolders { root: root.into(), folders }).await?, count)
    }

    async fn make_root(&self, root: &str, mode: Option<Mode>) -> Result<()> {
        only(self.make_folders(root, vec![(String::new(), mode)]).await?)
    }

    fn name_ends(&self, host: &Path, guest: &str) {
        let mut tally = self.tally.lock();
        (tally.host_path, tally.guest_path) = (host.to_string_lossy().into(), guest.into());
    }

    fn guest_is_windows(&self) -> bool {
        self.link.agent.os == "windows"
    }

    fn count_chunk(&self, length: usize) {
        let mut tally = self.tally.lock();
        tally.bytes_so_far += length as u64;
        self.progress.send_replace(format!(
            "{} files and {} MiB done",
            tally.copied + tally.skipped,
            tally.bytes_so_far >> 20
        ));
    }

    fn count_copy(&self, size: u64) {
        let mut tally = self.tally.lock();
        (tally.copied, tally.bytes) = (tally.copied + 1, tally.bytes + size);
    }

    fn conclude(&self, outcome: Result<()>) -> Result<Tally> {
        std::mem::take(&mut *self.tally.lock()).conclude(outcome)
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        self.link.tell(EndTransfer(self.id));
    }
}
