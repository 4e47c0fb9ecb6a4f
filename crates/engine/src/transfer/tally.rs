//! What a push or pull did, and what it did not.

use deskglove_model::protocol::transfer::{Entry, FIRST_LISTED, Kind, Remark};
use deskglove_model::{Dispatched, Error, Result};
use std::collections::HashSet;

/// Why an entry was left out. The list is sorted in this order, so that cutting it short keeps the failures.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    Failure,
    Rule,
    /// It lies in a folder that is listed itself.
    Folder,
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub host_path: String,
    pub guest_path: String,
    pub copied: usize,
    /// Files that were the same already.
    pub skipped: usize,
    pub bytes: u64,
    /// Host files that had other content.
    pub replaced: Vec<String>,
    /// Links that arrive as the files that they lead to.
    pub followed_links: Vec<String>,
    left_out: Vec<(Cause, Remark)>,
    folders_left_out: HashSet<String>,
    first_failure: Option<Error>,
    pub(super) bytes_so_far: u64,
    /// Requests that may have replaced files, and whose answers have not come.
    pub(super) unanswered: usize,
}

impl Tally {
    pub fn left_out(&self) -> Vec<&Remark> {
        let mut all: Vec<_> = self.left_out.iter().collect();
        all.sort_by_key(|(cause, remark)| (*cause, &remark.path));
        all.into_iter().map(|(_, remark)| remark).collect()
    }

    pub(super) fn leave_out(&mut self, entry: &Entry, cause: Cause, reason: &str) {
        self.left_out.push((cause, Remark::new(&entry.name, reason)));
        self.folders_left_out.extend((entry.kind == Kind::Directory).then(|| entry.name.clone()));
    }

    /// Returns whether the entry is left out, because its folder is or its source could not look at it.
    pub(super) fn passes_over(&mut self, entry: &Entry) -> bool {
        let folder = entry.name.rsplit_once('/').map(|(folder, _)| folder);
        match &entry.problem {
            _ if folder.is_some_and(|folder| self.folders_left_out.contains(folder)) => {
                self.leave_out(entry, Cause::Folder, "its folder is left out")
            }
            Some(problem) => self.leave_out(entry, Cause::Failure, problem),
            None => return false,
        }
        true
    }

    /// Leaves out an entry that failed by itself. Any other error stops the transfer.
    pub(super) fn tolerate(&mut self, entry: &Entry, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if error.is_about_one_file() => {
                self.leave_out(entry, Cause::Failure, &error.reason);
                self.first_failure.get_or_insert(error);
                Ok(())
            }
            other => other,
        }
    }

    /// Like `tolerate` for a batch. Each outcome is recorded, even after one that stops the transfer.
    pub(super) fn tolerate_each<'a>(&mut self, outcomes: impl Iterator<Item = (&'a Entry, Result<()>)>) -> Result<()> {
        let mut stop = Ok(());
        for (entry, outcome) in outcomes {
            stop = stop.and(self.tolerate(entry, outcome));
        }
        stop
    }

    /// An error also says how far the transfer got.
    pub(super) fn conclude(mut self, outcome: Result<()>) -> Result<Self> {
        let nothing_arrived = self.copied + self.skipped == 0;
        let Some(mut error) = outcome.err().or(self.first_failure.take().filter(|_| nothing_arrived)) else {
            return Ok(self);
        };
        error = match (self.copied, self.unanswered) {
            (0, 0) => error,
            (0, _) => error.or_dispatched(Dispatched::Unknown),
            _ => error.with_dispatched(Dispatched::Yes),
        };
        if !self.left_out.is_empty() {
            error = error.with_left_out(first_listed(self.left_out())).with_left_out_count(self.left_out.len());
        }
        if !self.replaced.is_empty() {
            error = error.with_replaced(first_listed(&self.replaced)).with_replaced_count(self.replaced.len());
        }
        let usual = "mend the cause and repeat the call; each file is whole, and finished ones are skipped";
        let next = error.next.take().unwrap_or(usual.into());
        Err(error.with_copied(self.copied).next(next))
    }
}

/// An error shows only the start of a long list.
pub(super) fn first_listed<'a, T: Clone + 'a>(items: impl IntoIterator<Item = &'a T>) -> Vec<T> {
    items.into_iter().take(FIRST_LISTED).cloned().collect()
}
