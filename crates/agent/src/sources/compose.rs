//! Joins the trees of several sources into one.

use super::connections::Connection;
use super::list::{Source, Sources};
use crate::sight::lacking_in;
use deskglove_model::control::{Markup, SourceId, Tree};
use deskglove_model::protocol::inspect::{Plugin, ProviderError};
use deskglove_model::{Advice, Code, Control, ControlType, Error, Handle, Result};
use deskglove_platform::{Budget, ControlSource, TreeOptions, View};
use deskglove_providers::{FindContext, chromium};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The longest time for which a source that has failed is left alone.
const MAX_BACKOFF: Duration = Duration::from_secs(2);
const MAX_PLUGIN_BACKOFF: Duration = Duration::from_secs(60);

const LATE_TREE_TIMEOUT: Duration = Duration::from_secs(3);
const LATE_TREE_POLL: Duration = Duration::from_millis(100);
const MAX_AWAITED_TREES: usize = 64;
/// So many controls are read to tell whether a window has a tree.
const SIGNS_OF_A_TREE: usize = 30;

/// What a request allows to be run in order to see into a window.
pub struct Permission<'a> {
    pub plugins: &'a [Plugin],
    /// Fails, with the reason, unless a helper may be loaded into the app.
    pub may_load_helper: &'a dyn Fn() -> Result<()>,
}

/// A framework's source that a window has.
pub(super) struct Found {
    pub id: SourceId,
    pub is_plugin: bool,
    pub connection: Result<Arc<Connection>>,
}

/// A tree from several sources, with what went wrong in reading them.
#[derive(Default)]
pub struct Composed {
    pub tree: Tree,
    /// The sources that were read only in part.
    pub partial: HashSet<SourceId>,
    /// The sources that could not be read this time, so that their controls are not known to be gone.
    pub failed: HashSet<SourceId>,
    pub errors: Vec<ProviderError>,
    /// For a window that is read from its pixels, what would give it a tree.
    pub advice: Option<Advice>,
}

impl Composed {
    fn report(&mut self, source: &SourceId, error: Error) {
        self.errors.push(ProviderError { provider: source.name().into(), error });
    }

    fn fail(&mut self, source: &SourceId, error: Error) {
        self.failed.insert(source.clone());
        self.report(source, error);
    }

    fn add(&mut self, source: &SourceId, Tree { mut controls, incomplete }: Tree) {
        controls.iter_mut().for_each(|control| control.source = source.clone());
        let partial = incomplete.iter().map(|_| source.clone()).collect();
        self.merge(Self { tree: Tree { controls, incomplete }, partial, ..Self::default() });
    }

    fn merge(&mut self, other: Self) {
        self.tree.controls = attach(std::mem::take(&mut self.tree.controls), other.tree.controls);
        self.tree.incomplete = self.tree.incomplete.take().or(other.tree.incomplete);
        self.partial.extend(other.partial);
        self.failed.extend(other.failed);
        self.errors.extend(other.errors);
    }
}

/// Hangs each root of `branches` under the native window that it names, or else under the top of `trunk`.
/// It comes after the children that are there already.
fn attach(trunk: Vec<Control>, branches: Vec<Control>) -> Vec<Control> {
    if trunk.is_empty() || branches.is_empty() {
        return if trunk.is_empty() { branches } else { trunk };
    }
    let natives = trunk.iter().enumerate().filter(|(_, control)| control.source == SourceId::NativeWindows);
    let hosts: HashMap<u64, usize> =
        natives.filter_map(|(position, control)| Some((control.internal.native_window?, position))).collect();
    let mut joined = Vec::with_capacity(trunk.len() + branches.len());
    let (mut by_host, mut host) = (HashMap::<usize, Vec<Control>>::new(), 0);
    for control in branches {
        if control.depth == 0 {
            host = control.internal.native_window.and_then(|number| hosts.get(&number).copied()).unwrap_or(0);
        }
        by_host.entry(host).or_default().push(Control { depth: trunk[host].depth + 1 + control.depth, ..control });
    }
    // The hosts whose children are still being copied, each with its depth and what is to follow those children.
    let mut open: Vec<(u32, Vec<Control>)> = Vec::new();
    for (position, control) in trunk.into_iter().enumerate() {
        while let Some((_, branch)) = open.pop_if(|(depth, _)| *depth >= control.depth) {
            joined.extend(branch);
        }
        open.extend(by_host.remove(&position).map(|branch| (control.depth, branch)));
        joined.push(control);
    }
    joined.extend(open.into_iter().rev().flat_map(|(_, branch)| branch));
    joined
}

impl Sources {
    /// Joins what `read` gets from each listed source, and the text in the window's pixels if that is to be read.
    pub fn listed_tree(
        &self,
        view: &View,
        budget: &Budget,
        mut read: impl FnMut(&dyn ControlSource) -> Result<Tree>,
    ) -> Result<Composed> {
        let seen = || self.sight.tree(view, TreeOptions::default(), budget);
        let mut described = self.described_tree(&mut read);
        let is_late = |outcome: &Result<Composed>| {
            outcome.as_ref().is_err_and(|error| error.next == Some(Advice::ObserveAgainOrUsePixels))
        };
        // An app that has just started may describe its window a moment later, which tells more than the pixels do.
        if is_late(&described) && self.ocr != Some(false) && self.sight.is_available(budget) {
            let deadline = self.tree_deadline(view.window.handle);
            while is_late(&described) && Instant::now() < deadline {
                budget.sleep(LATE_TREE_POLL)?;
                described = self.described_tree(&mut read);
            }
        }
        match (described, self.ocr) {
            (Ok(mut composed), Some(true)) => {
                let Tree { controls, incomplete } = seen()?;
                let texts = controls.into_iter().skip(1).filter(|text| lacking_in(&composed.tree.controls, text));
                let controls = texts.map(|text| Control { depth: 0, ..text }).collect();
                composed.add(&SourceId::Pixels, Tree { controls, incomplete });
                Ok(composed)
            }
            (Err(lack), None | Some(true)) if lack.code == Code::Unsupported => match seen() {
                Ok(tree) => {
                    let mut composed =
                        Composed { advice: lack.next.filter(Advice::gives_a_tree), ..Composed::default() };
                    composed.add(&SourceId::Pixels, tree);
                    Ok(composed)
                }
                Err(error) if error.code == Code::Unsupported => {
                    let next =
                        if lack.next.as_ref().is_some_and(Advice::gives_a_tree) { lack.next } else { error.next };
                    Err(Error { reason: format!("{}; {}", lack.reason, error.reason), next, ..lack })
                }
                Err(error) => Err(error),
            },
            (described, _) => described,
        }
    }

    /// Until when a window's tree is waited for. That time starts when it is first missed.
    fn tree_deadline(&self, window: Handle) -> Instant {
        let mut awaited = self.awaited_trees.lock();
        let known = awaited.iter().find(|(handle, _)| *handle == window).map(|(_, deadline)| *deadline);
        known.unwrap_or_else(|| {
            awaited.truncate(MAX_AWAITED_TREES - 1);
            awaited.push_front((window, Instant::now() + LATE_TREE_TIMEOUT));
            awaited[0].1
        })
    }

    /// Whether a search of this window would read its pixels.
    pub fn reads_pixels(&self, view: &View, budget: &Budget) -> bool {
        let options = TreeOptions { max_visited: SIGNS_OF_A_TREE, ..TreeOptions::default() };
        let read = || self.described_tree(|source| source.tree(view, options, budget));
        self.ocr.unwrap_or_else(|| read().is_err_and(|error| error.code == Code::Unsupported))
    }

    /// Joins what `read` gets from each listed source.
    ///
    /// A source that does not support the window is passed over, as long as another has controls for it. Any other
    /// failure of the first source is the caller's error, while that of a later one only makes the tree incomplete.
    fn described_tree(&self, mut read: impl FnMut(&dyn ControlSource) -> Result<Tree>) -> Result<Composed> {
        let (mut composed, mut unsupported) = (Composed::default(), None);
        for (position, (id, source)) in self.listed().enumerate() {
            match read(&**source) {
                Ok(tree) => composed.add(id, tree),
                Err(error) if error.code == Code::Unsupported => unsupported = unsupported.or(Some(error)),
                Err(error) if position == 0 => return Err(error),
                Err(error) => {
                    tracing::warn!(source = id.name(), code = ?error.code, cause = ?error.cause, "a source failed");
                    composed.tree.incomplete.get_or_insert(format!("{}: {}", id.name(), error.reason));
                    composed.fail(id, error);
                }
            }
        }
        unsupported.filter(|_| composed.tree.controls.is_empty()).map_or(Ok(composed), Err)
    }

    /// Reads the native windows, and returns them with a view that knows their numbers.
    pub(super) fn native_tree(&self, view: &View, options: TreeOptions, budget: &Budget) -> Result<(Composed, View)> {
        let mut composed = Composed::default();
        for (id, source) in self.permanent().filter(|(id, _)| **id == SourceId::NativeWindows) {
            composed.add(id, source.tree(view, options, budget)?);
        }
        let native_windows = composed.tree.controls.iter().filter_map(|own| own.internal.native_window).collect();
        Ok((composed, View { native_windows, ..view.clone() }))
    }

    /// Asks each framework and plugin whether it has a tree for the window.
    pub(super) fn find(&self, view: &View, native: &[Control], permission: &Permission) -> Vec<Found> {
        let (connections, &Permission { plugins, may_load_helper }) =
            (self.connections.of(view.window.handle), permission);
        let (desktop, window, hints) = (&self.desktop, &view.window, &connections.hints);
        let context = FindContext { desktop, window, native, plugins, may_load_helper, hints };
        let mut found = Vec::new();
        for source in &self.list {
            let (Source::Framework(find) | Source::Plugin(find)) = source else { continue };
            found.extend(find(&context).into_iter().map(|offer| Found {
                id: SourceId::Named(offer.name.clone()),
                is_plugin: matches!(source, Source::Plugin(_)),
                connection: connections.accept(offer),
            }));
        }
        found
    }

    /// Reads the visual view: the native windows, and under them the frameworks' own trees. Where those do not show
    /// the window's content, the listed controls stand in. `earlier` are the sources that the last read had controls of.
    pub fn visual_tree(
        &self,
        view: &View,
        options: TreeOptions,
        permission: &Permission,
        earlier: &HashSet<SourceId>,
        budget: &Budget,
    ) -> Result<Composed> {
        let (mut composed, view_with_natives) = self.native_tree(view, options, budget)?;
        let found = self.find(view, &composed.tree.controls, permission);
        let is_frame = |own: &Control| matches!(own.control_type, ControlType::Window | ControlType::Pane);
        let mut shows_content = !composed.tree.controls.iter().all(is_frame);
        let (mut has_own_tree, mut lacks_content) = (false, false);
        for Found { id, is_plugin, connection } in &found {
            let max_backoff = if *is_plugin { MAX_PLUGIN_BACKOFF } else { MAX_BACKOFF };
            let read = connection.clone().and_then(|own| own.tree(&view_with_natives, options, max_backoff, budget));
            let has_controls = match read {
                Ok(tree) => {
                    let has_controls = !tree.controls.is_empty();
                    composed.add(id, tree);
                    has_controls
                }
                // This refusal will last, so what the source read before is dropped rather than kept as unread.
                Err(error) if !is_plugin && matches!(error.code, Code::Unsupported | Code::NotAllowed) => {
                    composed.report(id, error);
                    lacks_content = true;
                    false
                }
                Err(error) => {
                    composed.fail(id, error);
                    lacks_content |= !is_plugin && !earlier.contains(id);
                    earlier.contains(id)
                }
            };
            shows_content |= has_controls && !is_plugin;
            has_own_tree |= has_controls;
        }
        let needs_listed = lacks_content || !shows_content || self.ocr == Some(true);
        tracing::debug!(frameworks = found.len(), has_own_tree, needs_listed, "composing the visual view");
        if !needs_listed {
            return Ok(composed);
        }
        let read = |source: &dyn ControlSource| source.tree(view, options, budget);
        let needs_pixels = !has_own_tree || self.ocr == Some(true);
        match if needs_pixels { self.listed_tree(view, budget, read) } else { self.described_tree(read) } {
            Ok(listed) => {
                let has_page = listed.tree.controls.iter().any(|own| own.internal.markup == Some(Markup::Page));
                composed.merge(listed);
                if has_page && found.iter().all(|own| own.id.name() != chromium::NAME) {
                    composed.report(&SourceId::Named(chromium::NAME.into()), chromium::not_served());
                }
            }
            // An app without accessibility is what plugins are for, so that is no failure.
            Err(error)
                if error.code == Code::Unsupported
                    && has_own_tree
                    && !self.listed().any(|(id, _)| earlier.contains(id)) => {}
            Err(error) => {
                composed.failed.extend(self.listed().map(|(id, _)| id.clone()).chain([SourceId::Pixels]));
                composed.report(&SourceId::Accessibility, error);
            }
        }
        Ok(composed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Builds a tree from names, each of which follows one dot for each level. `a@1` is or lies in native window 1.
    fn tree(source: SourceId, outline: &str) -> Vec<Control> {
        let control = |word: &str| {
            let (name, number) = word.split_once('@').unwrap_or((word, ""));
            let (name, depth) = (name.trim_start_matches('.').into(), word.matches('.').count() as u32);
            let mut control = Control { source: source.clone(), name, depth, ..Control::default() };
            control.internal.native_window = number.parse().ok();
            control
        };
        outline.split(' ').map(control).collect()
    }

    #[test]
    fn a_branch_follows_the_children_of_its_native_window_or_else_those_of_the_top() {
        let trunk = tree(SourceId::NativeWindows, "top@1 .left@2 ..inner@3 .right@4");
        let joined = attach(trunk, tree(SourceId::Named("tk".into()), "a@2 .b lost@9 c@3 d e@4"));
        let outline: Vec<_> = joined.iter().map(|own| ".".repeat(own.depth as usize) + &own.name).collect();
        assert_eq!(outline.join(" "), "top .left ..inner ...c ..a ...b .right ..e .lost .d");
    }
}
