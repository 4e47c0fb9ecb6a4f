//! Subscriptions to a runtime's changes. A runtime takes one callback at a time, so all conversations share it.

use crate::diagnostics::Diagnostics;
use crate::pipe::Event;
use crate::protocol::Result;
use crate::runtime::{Runtime, lock};
use crate::site;
use crate::ui_thread::{self, Window};
use std::sync::Arc;

/// While a subscription lives, the runtime's mirror is kept up to date.
pub struct Subscription {
    pub runtime: &'static Runtime,
    pub diagnostics: &'static Diagnostics,
    /// A window that shows a tree. The UI thread is reached through it when the subscription ends.
    pub window: Option<Window>,
}

impl Subscription {
    /// This must not run on a UI thread, since it waits for each of those to report its trees.
    pub fn begin(runtime: &'static Runtime, changed: &Arc<Event>) -> Result<Self> {
        let mut subscribers = lock(&runtime.subscribers);
        let diagnostics = runtime.diagnostics.get().map_or_else(|| site::join(runtime), Ok)?;
        if subscribers.is_none() {
            lock(&runtime.mirror).clear();
            diagnostics.advise()?;
        }
        *subscribers.get_or_insert(0) += 1;
        let listeners = &mut lock(&runtime.mirror).listeners;
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(changed));
        Ok(Self { runtime, diagnostics, window: None })
    }

    /// Takes the callback back, and returns whether that was possible.
    ///
    /// The runtime drops the callback without a lock, which would crash a UI thread that is about to call it.
    /// So this runs on the UI thread itself, and an app with several UI threads keeps the callback.
    fn unadvise(&self) -> bool {
        let &Self { runtime, diagnostics, window } = self;
        let unadvise = move || {
            let is_only_ui_thread = lock(&runtime.mirror).is_all_on(ui_thread::current());
            if is_only_ui_thread {
                diagnostics.unadvise();
            }
            Ok(is_only_ui_thread)
        };
        window.is_some_and(|window| ui_thread::run(window, unadvise).unwrap_or(false))
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut subscribers = lock(&self.runtime.subscribers);
        *subscribers = subscribers.map(|count| count - 1);
        if subscribers.take_if(|count| *count == 0 && self.unadvise()).is_some() {
            lock(&self.runtime.mirror).clear();
        }
    }
}
