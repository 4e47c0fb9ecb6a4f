//! One tree of one window over time: when to read it, and what a cursor has yet to see.

use super::snapshot::{KeyedTree, Snapshot};
use deskglove_model::Result;
use deskglove_model::live::{LiveTreeSpec, diff};
use deskglove_model::protocol::inspect::Changes;
use deskglove_platform::Activity;
use parking_lot::{Mutex, MutexGuard};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// These bound the trees that are kept for cursors. An older cursor gets a snapshot.
const MAX_KEPT_TREES: usize = 32;
const MAX_KEPT_NODES: usize = 100_000;
/// A page of events has to fit into one frame of the protocol, which holds 64 MiB.
const MAX_PAGE_CHARS: usize = 4_000_000;
/// Without hints, reading takes at most one part in this many of the time.
const POLL_RATIO: u32 = 200;
const SHORTEST_POLL: Duration = Duration::from_secs(1);
const LONGEST_POLL: Duration = Duration::from_secs(30);
/// A hint may come before the new layout that it leads to, so a hinted read is repeated after this long.
const RECHECK_DELAY: Duration = Duration::from_millis(100);
/// An animation sends hints that lead to no change. After a few such futile reads, reading takes at most one part in
/// this many of the time.
const FUTILE_RATIO: u32 = 50;
const FREE_FUTILE_READS: u32 = 8;
const ANNOUNCEMENT_LIFE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Schedule {
    /// The mark of the hints that the last read has covered.
    pub mark: u64,
    /// No hint is followed before this, so that a busy app is read at most half of the time.
    pub not_before: Instant,
    pub due: Instant,
}

pub struct StreamState {
    pub latest: Option<Arc<Snapshot>>,
    /// This rises with each read that finds a change, even a change back to an earlier tree.
    pub version: u64,
    pub schedule: Schedule,
    /// Each futile read moves this time further ahead, and reads slow down once it lies too far in the future.
    in_debt_until: Instant,
    read_from: Option<Instant>,
    announced: Option<Instant>,
    handed_out: VecDeque<Arc<KeyedTree>>,
}

pub struct Stream {
    pub spec: LiveTreeSpec,
    reading: Mutex<()>,
    state: Mutex<StreamState>,
}

impl Stream {
    pub fn new(spec: LiveTreeSpec) -> Self {
        let (version, schedule) =
            (fastrand::u64(..1 << 52), Schedule { mark: 0, not_before: Instant::now(), due: Instant::now() });
        let state = StreamState {
            latest: None,
            version,
            schedule,
            in_debt_until: schedule.due,
            read_from: None,
            announced: None,
            handed_out: VecDeque::new(),
        };
        Self { spec, reading: Mutex::default(), state: state.into() }
    }

    pub fn state(&self) -> MutexGuard<'_, StreamState> {
        self.state.lock()
    }

    /// Reads the tree, unless a read has begun after `since`. A read that fails leaves the tree as it was.
    pub fn refresh(
        &self,
        since: Instant,
        hints: &Activity,
        read: impl FnOnce(Option<&Snapshot>) -> Result<Snapshot>,
    ) -> Result<()> {
        let _alone = self.reading.lock();
        let before = match self.state() {
            state if state.read_from >= Some(since) => return Ok(()),
            state => state.latest.clone(),
        };
        let (began, mark) = (Instant::now(), hints.mark());
        let outcome = read(before.as_deref());
        let (took, now, mut state) = (began.elapsed(), Instant::now(), self.state());
        let (rest, poll) = match &outcome {
            Err(_) => (SHORTEST_POLL, SHORTEST_POLL),
            Ok(_) if mark != state.schedule.mark || before.is_none() => {
                (took.min(SHORTEST_POLL), RECHECK_DELAY.max(took))
            }
            Ok(_) => (took.min(SHORTEST_POLL), (took * POLL_RATIO).clamp(SHORTEST_POLL, LONGEST_POLL)),
        };
        let was_hinted =
            std::mem::replace(&mut state.schedule, Schedule { mark, not_before: now + rest, due: now + poll }).mark
                != mark;
        tracing::debug!(?took, was_hinted, is_ok = outcome.is_ok(), "read a live tree");
        let snapshot = outcome?;
        if before.is_none_or(|before| before.tree.digest != snapshot.tree.digest) {
            (state.version, state.in_debt_until) = (state.version + 1, now);
        } else if was_hinted {
            let cost = (took * FUTILE_RATIO).min(SHORTEST_POLL);
            let debt = (state.in_debt_until.saturating_duration_since(now) + cost).min(cost * (FREE_FUTILE_READS + 1));
            state.in_debt_until = now + debt;
            state.schedule.not_before = now + debt.saturating_sub(cost * FREE_FUTILE_READS).max(rest);
        }
        (state.latest, state.read_from) = (Some(snapshot.into()), Some(began));
        Ok(())
    }
}

fn numbers(cursor: &str) -> Vec<u64> {
    cursor.splitn(4, '-').map(|part| u64::from_str_radix(part, 16).ok()).collect::<Option<_>>().unwrap_or_default()
}

impl StreamState {
    pub fn announce(&mut self, seen: u64) -> u64 {
        if self.version != seen {
            self.announced = Some(Instant::now());
        }
        self.version
    }

    pub fn was_just_announced(&self) -> bool {
        self.announced.is_some_and(|announced| announced.elapsed() < ANNOUNCEMENT_LIFE)
    }

    pub fn is_at(&self, cursor: Option<&str>) -> bool {
        self.latest.as_ref().zip(cursor).is_some_and(|(latest, cursor)| numbers(cursor) == [latest.tree.digest])
    }

    fn known(&self, digest: u64) -> Option<Arc<KeyedTree>> {
        let latest = self.latest.as_ref().map(|latest| &latest.tree);
        self.handed_out.iter().chain(latest).find(|tree| tree.digest == digest).cloned()
    }

    /// Returns the next page, if `cursor` points into the middle of a patch whose two trees are still known.
    pub fn rest_after(&mut self, cursor: &str, max_chars: usize) -> Option<Changes> {
        let [from, to, sent] = numbers(cursor)[..] else { return None };
        let from = if from == 0 { None } else { Some(self.known(from)?) };
        Some(self.page(from, self.known(to)?, sent as usize, max_chars))
    }

    pub fn changes_since(&mut self, cursor: Option<&str>, max_chars: usize) -> Changes {
        let from = match cursor.map(numbers).as_deref() {
            Some(&[digest]) => self.known(digest),
            _ => None,
        };
        let to = self.latest.as_ref().map_or_else(|| KeyedTree::new(Vec::new()), |latest| latest.tree.clone());
        self.page(from, to, 0, max_chars)
    }

    fn keep(&mut self, tree: &Arc<KeyedTree>) {
        self.handed_out.retain(|other| other.digest != tree.digest);
        self.handed_out.push_front(tree.clone());
        let mut nodes = 0;
        let fitting = self.handed_out.iter().take(MAX_KEPT_TREES).take_while(|tree| {
            nodes += tree.entries.len();
            nodes <= MAX_KEPT_NODES
        });
        // At least two trees stay, since a patch that is sent in pages needs both its ends.
        let kept = fitting.count().max(2);
        self.handed_out.truncate(kept);
    }

    fn page(&mut self, from: Option<Arc<KeyedTree>>, to: Arc<KeyedTree>, sent: usize, max_chars: usize) -> Changes {
        from.iter().chain([&to]).for_each(|tree| self.keep(tree));
        let mut events = diff(from.as_ref().map_or(&[], |from| &from.entries), &to.entries);
        events.drain(..sent.min(events.len()));
        let mut chars = 0;
        let fitting = events.iter().take_while(|event| {
            chars += serde_json::to_string(event).map_or(0, |text| text.chars().count() + 1);
            chars <= max_chars.min(MAX_PAGE_CHARS)
        });
        let count = fitting.count().max(1);
        let has_more = count < events.len();
        events.truncate(count);
        let cursor = match has_more {
            true => format!("{:x}-{:x}-{:x}", from.as_ref().map_or(0, |from| from.digest), to.digest, sent + count),
            false => format!("{:x}", to.digest),
        };
        let (incomplete, provider_errors) = self
            .latest
            .as_ref()
            .map(|latest| (latest.incomplete.clone(), latest.provider_errors.clone()))
            .unwrap_or_default();
        Changes { cursor, snapshot: from.is_none() && sent == 0, events, has_more, incomplete, provider_errors }
    }
}
