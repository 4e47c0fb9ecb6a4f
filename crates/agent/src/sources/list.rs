//! The one list of sources.

use super::connections::ConnectionsByWindow;
use crate::sight::Sight;
use deskglove_model::control::SourceId;
use deskglove_model::health::Check;
use deskglove_model::protocol::observe::Ocr;
use deskglove_model::{Handle, Window};
use deskglove_platform::{Activity, Budget, ControlSource, Desktop, WatchGuard};
use deskglove_providers::{self as providers, Finder};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

/// A source, and the part that it plays in a window's trees.
#[derive(Clone)]
pub enum Source {
    /// Its controls are *listed*: observations show them, and selectors find them. The first such source gives the
    /// tree, and the controls of later ones hang under the top of that.
    Listed(SourceId, Arc<dyn ControlSource>),
    /// Its tree is the trunk of the visual view.
    NativeWindows(Arc<dyn ControlSource>),
    /// Its tree hangs under a native window in the visual view, where it takes the place of the listed controls.
    Framework(Finder),
    /// Its tree is added to the visual view, and changes nothing about the rest of that.
    Plugin(Finder),
}

fn all(desktop: &Arc<Desktop>) -> Vec<Source> {
    vec![
        Source::Listed(SourceId::Accessibility, desktop.accessibility.clone()),
        Source::NativeWindows(desktop.native_windows.clone()),
        Source::Framework(providers::chromium::find),
        #[cfg(windows)]
        Source::Framework(providers::in_app::find),
        Source::Plugin(providers::plugin::find),
    ]
}

/// The sources of one desktop.
#[derive(Clone)]
pub struct Sources {
    pub list: Vec<Source>,
    /// Its controls are listed in place of a tree, or beside one, as `ocr` says.
    pub sight: Arc<Sight>,
    pub ocr: Ocr,
    pub connections: Arc<ConnectionsByWindow>,
    /// The windows whose trees were late, newest first, each with the time at which the wait for it ends.
    pub(super) awaited_trees: Arc<Mutex<VecDeque<(Handle, Instant)>>>,
    pub(super) desktop: Arc<Desktop>,
}

impl Sources {
    pub fn new(desktop: &Arc<Desktop>) -> Self {
        let sight = Arc::new(Sight::new(desktop.clone(), None));
        Self {
            list: all(desktop),
            sight,
            ocr: None,
            connections: Arc::default(),
            awaited_trees: Arc::default(),
            desktop: desktop.clone(),
        }
    }

    /// The sources that exist for every window, as opposed to those that have to be found.
    pub(super) fn permanent(&self) -> impl Iterator<Item = (&SourceId, &Arc<dyn ControlSource>)> {
        self.list.iter().filter_map(|source| match source {
            Source::Listed(id, source) => Some((id, source)),
            Source::NativeWindows(source) => Some((&SourceId::NativeWindows, source)),
            Source::Framework(_) | Source::Plugin(_) => None,
        })
    }

    pub(super) fn listed(&self) -> impl Iterator<Item = (&SourceId, &Arc<dyn ControlSource>)> {
        self.permanent().filter(|(id, _)| **id != SourceId::NativeWindows)
    }

    pub fn is_listed(&self, source: &SourceId) -> bool {
        *source == SourceId::Pixels || self.listed().any(|(id, _)| id == source)
    }

    /// Has the permanent sources notify `hints` of changes in a window. The others are given `hints` when they are found.
    pub fn watch(&self, window: &Window, hints: &Arc<Activity>) -> Vec<WatchGuard> {
        self.permanent().filter_map(|(_, source)| source.watch(window, hints)).collect()
    }

    pub fn diagnose(&self, budget: &Budget) -> Vec<Check> {
        self.permanent().flat_map(|(_, source)| source.diagnose(budget)).collect()
    }
}
