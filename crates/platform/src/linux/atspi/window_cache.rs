//! Keeps the replies about an observed window, so that the next observation asks only about what may have changed.

use super::app::App;
use super::bus::Bus;
use super::invalidation::{Invalidation, TrackedReplies};
use super::prefetch;
use super::reader::Reading;
use super::roots::Roots;
use super::watch::Announcements;
use crate::{Recency, View};
use deskglove_model::control::MAX_AGE;
use deskglove_model::{Rect, Window};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// The greatest age of a cached reply when a read starts, and when it ends. The rest of `MAX_AGE` is left for
/// delivering the tree.
const MAX_AGE_AT_START: Duration = MAX_AGE.saturating_sub(Duration::from_millis(300));
const MAX_AGE_AT_END: Duration = MAX_AGE.saturating_sub(Duration::from_millis(50));

/// Sending events costs an app time, so the subscription ends after this long without an observation.
const IDLE_LIMIT: Duration = Duration::from_secs(60);

/// Returns where a window was drawn since the last call, in screen pixels, or `None` if that is not known.
pub type Drawn = Box<dyn Fn() -> Option<Vec<Rect>> + Send + Sync>;
/// Starts to track where a window is drawn, if the display can tell.
pub type FollowDrawing = dyn Fn(&Window) -> Option<Drawn> + Send + Sync;

pub struct WindowCache {
    announcements: Announcements,
    drawn: Drawn,
    replies: TrackedReplies,
    view: View,
    inputs: u64,
    used_at: Instant,
}

/// Frees the replies that have grown too old, and in the end the whole cache.
async fn tidy(app: Weak<App>) {
    loop {
        tokio::time::sleep(MAX_AGE).await;
        let Some(app) = app.upgrade() else { return };
        let mut slot = app.window_cache.lock().await;
        slot.take_if(|window_cache| window_cache.used_at.elapsed() > IDLE_LIMIT);
        match &mut *slot {
            Some(window_cache) if window_cache.used_at.elapsed() > MAX_AGE => {
                window_cache.replies = TrackedReplies::default()
            }
            Some(_) => {}
            None => return,
        }
    }
}

impl WindowCache {
    async fn start(bus: &Bus, app: &Arc<App>, view: &View, drawn: Drawn) -> Option<Self> {
        let announcements = Announcements::of(bus, app).await.ok()?;
        tokio::spawn(tidy(Arc::downgrade(app)));
        let (replies, view) = (TrackedReplies::default(), view.clone());
        Some(Self { announcements, drawn, replies, view, inputs: 0, used_at: Instant::now() })
    }

    /// Returns the replies that still hold. They are taken out of the cache, so that a cancelled read leaves none
    /// behind.
    async fn catch_up(&mut self, view: &View, recency: &Recency, lag: Duration) -> TrackedReplies {
        let mut replies = std::mem::take(&mut self.replies);
        let (announced, drawn) = (self.announcements.take().await, (self.drawn)());
        let knows_all = announced.is_some() && drawn.is_some() && self.view == *view;
        replies.invalidate((!knows_all).then_some(Invalidation::Everything), lag);
        replies.invalidate((self.inputs != recency.inputs).then_some(Invalidation::Input), lag);
        replies.invalidate(drawn.iter().flatten().chain(&recency.unseen).copied().map(Invalidation::Drawn), lag);
        replies.drop_invalid(
            &announced.unwrap_or_default(),
            if recency.fresh { Duration::ZERO } else { MAX_AGE_AT_START },
        );
        (self.view, self.inputs) = (view.clone(), recency.inputs);
        replies
    }
}

/// Runs `walk` on the cached replies, and also returns the age of the oldest one that it reused. Returns `None` if the
/// window cannot be cached, or if another call is reading the app.
pub async fn read<F: Future<Output = Reading>>(
    Roots { bus, app, .. }: &Roots,
    view: &View,
    recency: &Recency,
    follow_drawing: &FollowDrawing,
    walk: impl Fn() -> F,
) -> Option<(Reading, Option<Duration>)> {
    let (lag, mut slot) = (app.quirks.event_lag?, app.window_cache.try_lock().ok()?);
    let window_cache = match &mut *slot {
        Some(window_cache) => window_cache,
        None => slot.insert(WindowCache::start(bus, app, view, follow_drawing(&view.window)?).await?),
    };
    if window_cache.view.window.handle != view.window.handle {
        window_cache.drawn = follow_drawing(&view.window)?;
    }
    let mut replies = window_cache.catch_up(view, recency, lag).await;
    let (cache, started) = (replies.cache.clone(), Instant::now());
    // A browser's reply has its own controls, which is worth the call only beside a page that is read in bulk.
    if cache.is_empty() && (!app.quirks.bulk_read_is_sparse || recency.page.is_some()) {
        prefetch::fill(&cache, app).await;
    }
    let mut reading = cache.serving(walk()).await;
    let mut age = cache.oldest_used().filter(|oldest| *oldest < started).map(|oldest| oldest.elapsed());
    let has_moved = replies.note(&reading.tops);
    if age.take_if(|age| has_moved || *age > MAX_AGE_AT_END).is_some() {
        cache.retain(|_, asked_at| asked_at >= started);
        reading = cache.serving(walk()).await;
        replies.note(&reading.tops);
    }
    // An app that reports late may not have reported all of a move yet.
    replies.invalidate((has_moved && !lag.is_zero()).then_some(Invalidation::Everything), lag);
    (window_cache.replies, window_cache.used_at) = (replies, Instant::now());
    tracing::debug!(?age, has_moved, "read a window through its cache");
    Some((reading, age))
}
