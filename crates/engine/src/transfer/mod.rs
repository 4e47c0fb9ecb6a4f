//! The host's end of pushes, pulls and mirrors. Files stream in chunks, and each replaces its destination by rename.

pub mod mirror;
mod pull;
mod push;
mod tally;

pub use pull::Pull;
pub use tally::Tally;

use crate::{Desktop, blocking};
use deskglove_files::{Hasher, is_special_on_windows, open_regular, read_up_to};
use deskglove_machines::link::{Link, Progress};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::AgentRequest;
use deskglove_model::protocol::transfer::{CHUNK_BYTES, EndTransfer, Entry, Kind, Upload};
use deskglove_model::{Error, Result};
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// Several files travel at once, so that small ones do not each wait for a round trip.
const FILES_AT_ONCE: usize = 4;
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

async fn for_each_file<T, F: Future<Output = Result<()>>>(files: Vec<T>, work: impl FnMut(T) -> F) -> Result<()> {
    futures_util::stream::iter(files).map(work).buffer_unordered(FILES_AT_ONCE).try_collect().await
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

    fn name_ends(&self, host: &Path, guest: &str) {
        let mut tally = self.tally.lock();
        (tally.host_path, tally.guest_path) = (host.to_string_lossy().into(), guest.into());
    }

    fn guest_is_windows(&self) -> bool {
        self.link.agent.os == "windows"
    }

    /// Does the work for one entry of a folder, and leaves the entry out if a failure concerns only that entry.
    async fn attempt(&self, entry: &Entry, work: impl Future<Output = Result<()>>) -> Result<()> {
        if self.tally.lock().passes_over(entry) {
            return Ok(());
        }
        let outcome = work.await;
        self.tally.lock().tolerate(entry, outcome)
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

    /// Sends `source` as `file`. If that has a hash, the content must still match it.
    async fn upload(&self, source: &Path, root: &str, file: &Entry, for_mirror: bool) -> Result<()> {
        let opened = Arc::new(open_regular(source)?);
        let version = || opened.metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
        let read = |mut hasher: Hasher| {
            let (opened, source) = (opened.clone(), source.to_owned());
            blocking(move |_| {
                let chunk = read_up_to(&*opened, CHUNK_BYTES).doing(format_args!("cannot read {source:?}"))?;
                hasher.add(&chunk);
                Ok((chunk, hasher))
            })
        };
        let (before, mut offset) = (version(), 0);
        let (mut chunk, mut hasher) = read(Hasher::default()).await?;
        let request = |offset, sha256| Upload {
            transfer: self.id,
            root: root.into(),
            name: file.name.clone(),
            offset,
            for_mirror,
            mode: file.mode,
            sha256,
        };
        while chunk.len() == CHUNK_BYTES {
            (_, (chunk, hasher)) = tokio::try_join!(self.send(request(offset, None), &chunk), read(hasher))?;
            offset += CHUNK_BYTES as u64;
            self.count_chunk(CHUNK_BYTES);
        }
        let sha256 = hasher.hex();
        if version() != before || file.sha256.as_ref().is_some_and(|planned| *planned != sha256) {
            return Err(Error::changed_while_read(source));
        }
        self.tally.lock().unanswered += 1;
        let sent = self.send(request(offset, Some(sha256)), &chunk).await;
        self.tally.lock().unanswered -= 1;
        sent?;
        self.count_chunk(chunk.len());
        self.count_copy(offset + chunk.len() as u64);
        Ok(())
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        self.link.tell(EndTransfer(self.id));
    }
}
