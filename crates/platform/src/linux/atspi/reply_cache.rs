//! A cache of an app's replies. `App` looks here before it sends a call, so the code that walks a tree need not know of
//! it.

use super::app::Object;
use parking_lot::Mutex;
use std::any::Any;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Instant;

tokio::task_local! {
    static CURRENT: Arc<ReplyCache>;
}

/// Identifies a method or property, together with its arguments.
#[derive(Clone, Copy, PartialEq)]
pub struct CallKey(u64);

impl CallKey {
    pub fn new(member: &str, arguments: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (member, arguments).hash(&mut hasher);
        Self(hasher.finish())
    }
}

struct Replies {
    /// When the oldest of the answers was asked for.
    asked_at: Instant,
    answers: Vec<(CallKey, Box<dyn Any + Send + Sync>)>,
}

#[derive(Default)]
struct Kept {
    objects: HashMap<Object, Replies>,
    oldest_used: Option<Instant>,
}

#[derive(Default)]
pub struct ReplyCache(Mutex<Kept>);

impl ReplyCache {
    /// Runs `work`, and has every call that it makes go through this cache.
    pub async fn serving<T>(self: &Arc<Self>, work: impl Future<Output = T>) -> T {
        self.0.lock().oldest_used = None;
        CURRENT.scope(self.clone(), work).await
    }

    /// When the oldest reply that `serving` handed out was asked for.
    pub fn oldest_used(&self) -> Option<Instant> {
        self.0.lock().oldest_used
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().objects.is_empty()
    }

    /// Keeps the replies of the objects that `still_holds` accepts, given when they were asked for.
    pub fn retain(&self, still_holds: impl Fn(&Object, Instant) -> bool) {
        self.0.lock().objects.retain(|object, replies| still_holds(object, replies.asked_at));
    }

    /// Stores a reply. `None` stands for an error, as from an object that lacks the interface.
    pub fn keep<R: Send + Sync + 'static>(&self, object: &Object, key: CallKey, asked_at: Instant, reply: Option<R>) {
        let (objects, answer) = (&mut self.0.lock().objects, (key, Box::new(reply) as _));
        match objects.get_mut(object) {
            Some(replies) => {
                replies.asked_at = replies.asked_at.min(asked_at);
                replies.answers.push(answer);
            }
            None => _ = objects.insert(object.clone(), Replies { asked_at, answers: vec![answer] }),
        }
    }

    fn get<R: Clone + 'static>(&self, object: &Object, key: CallKey) -> Option<Option<R>> {
        let Kept { objects, oldest_used } = &mut *self.0.lock();
        let Replies { asked_at, answers } = objects.get(object)?;
        let reply = answers.iter().rfind(|(asked, _)| *asked == key)?.1.downcast_ref::<Option<R>>()?;
        *oldest_used = Some(oldest_used.map_or(*asked_at, |oldest| oldest.min(*asked_at)));
        Some(reply.clone())
    }
}

/// The cache that serves the read under way.
pub fn current() -> Option<Arc<ReplyCache>> {
    CURRENT.try_with(Arc::clone).ok()
}

pub fn knows<R: Clone + 'static>(object: &Object, key: CallKey) -> bool {
    CURRENT.try_with(|cache| cache.get::<R>(object, key).is_some()).unwrap_or_default()
}

/// Returns the cached reply, or else asks and stores the reply. Outside of `serving`, it only asks.
pub async fn or_ask<R, F>(object: &Object, key: CallKey, ask: impl FnOnce() -> F) -> Option<R>
where
    R: Clone + Send + Sync + 'static,
    F: Future<Output = Option<R>>,
{
    if let Ok(Some(reply)) = CURRENT.try_with(|cache| cache.get(object, key)) {
        return reply;
    }
    let asked_at = Instant::now();
    // The future is boxed because its state is large, and each node of a tree has room for a dozen of them.
    let reply = Box::pin(ask()).await;
    let _ = CURRENT.try_with(|cache| cache.keep(object, key, asked_at, reply.clone()));
    reply
}
