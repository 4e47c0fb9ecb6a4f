//! Decides which cached replies about a window still hold. Events name the objects that changed, and drawing reveals
//! the changes that raise no event. A change that shows in neither way is caught when its reply grows too old.

use super::app::Object;
use super::details::FIELDS;
use super::reader::Accessible;
use super::reply_cache::ReplyCache;
use atspi_common::State;
use deskglove_model::Rect;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Past this many, the invalidations merge into one that covers everything.
const MAX_INVALIDATIONS: usize = 512;

pub enum Invalidation {
    /// This part of the screen was drawn, or cannot be seen.
    Drawn(Rect),
    /// An action may have changed what is not drawn.
    Input,
    Everything,
}

/// How a change of a node would be noticed.
#[derive(Clone, Copy)]
enum ChangeSign {
    DrawnAt(Rect),
    /// Drawing anywhere may bring the node into view, or take the focus from it. An object that is not in the tree
    /// counts as this too.
    Unplaced,
    /// The node is off screen, and so is its parent.
    Away,
    /// An off-screen field may turn into a password field with no sign, so its replies are never reused.
    Never,
}

struct Seen {
    sign: ChangeSign,
    layout: u64,
}

impl Invalidation {
    fn touches(&self, sign: ChangeSign) -> bool {
        match (self, sign) {
            (Self::Drawn(area), ChangeSign::DrawnAt(rect)) => area.intersect(&rect).is_some(),
            (Self::Drawn(_), ChangeSign::Away) | (Self::Input, ChangeSign::DrawnAt(_)) => false,
            _ => true,
        }
    }
}

/// A digest of where the node and its children lie. It leaves out the width, which follows a label's text while nothing
/// else moves.
fn layout_of(node: &Accessible) -> u64 {
    let mut hasher = DefaultHasher::new();
    (node.place.rect.map(|rect| (rect.left, rect.top, rect.bottom)), node.place.on_screen).hash(&mut hasher);
    node.children.iter().for_each(|child| child.basics.object.hash(&mut hasher));
    hasher.finish()
}

#[derive(Default)]
pub struct TrackedReplies {
    pub cache: Arc<ReplyCache>,
    seen: HashMap<Object, Seen>,
    /// Each invalidation applies to the replies that were asked for before its time.
    invalidations: Vec<(Instant, Invalidation)>,
}

impl TrackedReplies {
    /// Records invalidations. `lag` is how long the app may take to report what it has drawn.
    pub fn invalidate(&mut self, invalidations: impl IntoIterator<Item = Invalidation>, lag: Duration) {
        let until = Instant::now() + lag;
        self.invalidations.extend(invalidations.into_iter().map(|invalidation| (until, invalidation)));
        if self.invalidations.len() > MAX_INVALIDATIONS {
            self.invalidations = vec![(until, Invalidation::Everything)];
        }
    }

    /// Drops the replies that are invalidated, those of `announced` objects, and those older than `max_age`.
    pub fn drop_invalid(&mut self, announced: &HashSet<Object>, max_age: Duration) {
        let now = Instant::now();
        self.cache.retain(|object, asked_at| {
            let sign = self.seen.get(object).map_or(ChangeSign::Unplaced, |seen| seen.sign);
            let is_invalid = || {
                self.invalidations.iter().any(|(until, invalidation)| asked_at <= *until && invalidation.touches(sign))
            };
            !matches!(sign, ChangeSign::Never)
                && now - asked_at < max_age
                && !announced.contains(object)
                && !is_invalid()
        });
        self.invalidations.retain(|(until, _)| *until > now);
    }

    /// Records the trees that were just read. Returns whether a node has moved, come or gone, which may move any other.
    pub fn note(&mut self, tops: &[Accessible]) -> bool {
        let (before, mut has_moved) = (std::mem::take(&mut self.seen), false);
        let mut nodes: Vec<_> = tops.iter().map(|top| (top, true)).collect();
        while let Some((node, parent_shows)) = nodes.pop() {
            let (object, place, layout) = (&node.basics.object, &node.place, layout_of(node));
            let sign = match place.rect {
                _ if !place.on_screen && node.details.text.is_some() && FIELDS.contains(&place.role) => {
                    ChangeSign::Never
                }
                _ if node.basics.states.has(State::Focused) => ChangeSign::Unplaced,
                Some(rect) if place.on_screen => ChangeSign::DrawnAt(rect),
                _ if place.on_screen || parent_shows => ChangeSign::Unplaced,
                _ => ChangeSign::Away,
            };
            has_moved |= before.get(object).is_some_and(|seen| seen.layout != layout);
            self.seen.insert(object.clone(), Seen { sign, layout });
            nodes.extend(node.children.iter().map(|child| (child, place.on_screen)));
        }
        has_moved
    }
}
