//! Groups small files into batches, each of which takes one request and one wait for the disk.

use deskglove_model::Result;
use deskglove_model::protocol::transfer::{CHUNK_BYTES, MAX_BATCHED_ENTRIES};
use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, TryStreamExt};

/// Several batches or large files travel at once, so that one is read while another waits for the disk.
const AT_ONCE: usize = 4;

/// Whether a file of that size travels whole, in a batch.
pub fn is_small(size: u64) -> bool {
    size < CHUNK_BYTES as u64
}

fn group<T>(entries: Vec<T>, size_of: impl Fn(&T) -> u64) -> Vec<Vec<T>> {
    // A few files are spread out, since they are flushed one after another within a batch.
    let most = entries.len().div_ceil(AT_ONCE).min(MAX_BATCHED_ENTRIES);
    let (mut batches, mut bytes) = (Vec::<Vec<T>>::new(), 0);
    for entry in entries {
        let size = size_of(&entry);
        bytes += size;
        match batches.last_mut() {
            Some(batch) if batch.len() < most && is_small(bytes) => batch.push(entry),
            _ => {
                batches.push(vec![entry]);
                bytes = size;
            }
        }
    }
    batches
}

/// Does `work` for each batch of small entries, and then for each large one by itself. The first error stops the work.
pub async fn in_batches<T, F: Future<Output = Result<()>>>(
    entries: Vec<T>,
    size_of: fn(&T) -> u64,
    mut work: impl FnMut(Vec<T>) -> F,
) -> Result<()> {
    let (small, large): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| is_small(size_of(entry)));
    let (mut batches, mut outcome) = (group(small, size_of).into_iter(), Ok(()));
    let mut running: FuturesUnordered<_> = batches.by_ref().take(AT_ONCE).map(&mut work).collect();
    // The batches that are under way are awaited even after an error, so that their files are counted.
    while let Some(ended) = running.next().await {
        outcome = outcome.and(ended);
        running.extend(batches.next().filter(|_| outcome.is_ok()).map(&mut work));
    }
    outcome?;
    futures_util::stream::iter(large).map(|entry| work(vec![entry])).buffer_unordered(AT_ONCE).try_collect().await
}
