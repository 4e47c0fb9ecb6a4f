//! Stages many files, and flushes them to the disk together, since waiting for it costs more than writing a small file.

use crate::{MayGoOn, Staged, file_system};
use deskglove_model::Result;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A waiting file stays open to keep its lock, and many systems allow a process only 1,024 open files.
const MAX_WAITING_FILES: usize = 512;
/// Fewer files are flushed one by one, because flushing a file system also waits for what other programs wrote.
const LEAST_FLUSHED_TOGETHER: usize = 16;

static WAITING_FILES: AtomicUsize = AtomicUsize::new(0);

/// Counts one file among those that wait in any batch of this process.
struct Seat {
    was_the_last: bool,
}

impl Seat {
    fn take() -> Self {
        Self { was_the_last: WAITING_FILES.fetch_add(1, Ordering::Relaxed) + 1 >= MAX_WAITING_FILES }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        WAITING_FILES.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Flushes the files of each file system at once where that is sound. Each other file is left to flush itself, which
/// also tells whom a failure concerns.
fn flush_together<'a>(files: impl Iterator<Item = &'a mut Result<Staged>>) {
    let mut by_device = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        if let Some(device) = file.as_mut().ok().and_then(|staged| file_system::device_of(staged.file().ok()?)) {
            by_device.entry(device).or_default().push(file);
        }
    }
    for mut files in by_device.into_values().filter(|files| files.len() >= LEAST_FLUSHED_TOGETHER) {
        // The system reports the failures since a file was opened, so it is asked through the oldest one.
        let Some((oldest, others)) = files.split_first_mut() else { continue };
        let Ok(staged) = oldest else { continue };
        if !staged.file().is_ok_and(|file| file_system::flush(file)) {
            continue;
        }
        // Without a journal, ext4 writes some of its records only after it has emptied the disk's own cache. The flush
        // of one file empties that again.
        match staged.flush() {
            Ok(()) => others.iter_mut().flat_map(|file| file.as_mut()).for_each(Staged::count_as_flushed),
            Err(error) => **oldest = Err(error),
        }
    }
}

/// Has `stage` write each item's file, and then hands the file, which is on the disk, to `finish`. Returns an outcome
/// for each item, in their order. One item's failure does not stop the others.
pub fn stage_together<T: Copy>(
    items: impl IntoIterator<Item = T>,
    mut stage: impl FnMut(T) -> Result<Staged>,
    mut finish: impl FnMut(T, Staged) -> Result<()>,
    may_go_on: MayGoOn,
) -> Vec<Result<()>> {
    let (mut items, mut waiting, mut outcomes) = (items.into_iter().peekable(), Vec::new(), Vec::new());
    while let Some(item) = items.next() {
        let seat = Seat::take();
        let may_wait = !seat.was_the_last && items.peek().is_some();
        waiting.push((item, may_go_on().and_then(|()| stage(item)), seat));
        if may_wait {
            continue;
        }
        if may_go_on().is_ok() {
            flush_together(waiting.iter_mut().map(|(_, file, _)| file));
        }
        outcomes.extend(waiting.drain(..).map(|(item, file, _seat)| {
            let mut staged = file?;
            may_go_on().and_then(|()| staged.complete())?;
            finish(item, staged)
        }));
    }
    outcomes
}

#[cfg(test)]
mod tests {
    use super::*;
    use deskglove_model::Error;

    #[test]
    fn only_so_many_files_wait_and_each_gets_its_own_outcome() {
        let (folder, count) = (tempfile::tempdir().unwrap(), MAX_WAITING_FILES + 100);
        let path = |number: usize| folder.path().join(number.to_string());
        let stage = |number| match number % 100 {
            7 => Err(Error::failed("it cannot be staged")),
            _ => Staged::beside(&path(number)),
        };
        let finish = |number, staged: Staged| {
            if number == 0 {
                assert!(folder.path().read_dir().unwrap().count() <= MAX_WAITING_FILES);
            }
            if number % 100 == 8 { Err(Error::failed("it is not wanted")) } else { staged.put_in_place() }
        };
        let outcomes = stage_together(0..count, stage, finish, &|| Ok(()));
        let expected: Vec<_> = (0..count).map(|number| !matches!(number % 100, 7 | 8)).collect();
        assert_eq!(outcomes.iter().map(Result::is_ok).collect::<Vec<_>>(), expected);
        assert_eq!((0..count).map(|number| path(number).exists()).collect::<Vec<_>>(), expected);
        assert_eq!(folder.path().read_dir().unwrap().count(), outcomes.iter().flatten().count());
    }
}
