//! The reads of windows, controls and pixels that all requests are built on. Secrets are concealed here.

use crate::Agent;
use deskglove_model::control::{Address, Tree};
use deskglove_model::image::Bitmap;
use deskglove_model::protocol::observe::{KnownControl, Scope};
use deskglove_model::selector::Selector;
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Control, Error, Rect, Result, Window, WindowList};
use deskglove_platform::{Budget, Recency, Relation, TreeOptions, View};
use deskglove_providers::chromium;
use std::time::Duration;

/// How much of a value a tree or an action's result shows.
pub const SHOWN_VALUE_CHARS: usize = 512;
/// How much of a value is read to check or return it.
pub const WHOLE_VALUE_CHARS: usize = 4_000_000;
pub const MAX_VISITED: usize = 20_000;
/// Looks are at least this far apart, so that a busy screen cannot keep the agent spinning.
const SHORTEST_POLL: Duration = Duration::from_millis(10);
/// Looks are at most this far apart, for changes that draw nothing.
const LONGEST_POLL: Duration = Duration::from_millis(100);

/// A tree as an observation has it.
#[derive(Default)]
pub struct ShownTree {
    pub tree: Tree,
    /// The age of the oldest control that was reused.
    pub age: Option<Duration>,
    /// For a window that is read from its pixels, what would give it a tree.
    pub advice: Option<Advice>,
}

pub fn tree_options(offscreen: bool) -> TreeOptions {
    TreeOptions { offscreen, max_visited: MAX_VISITED, value_chars: SHOWN_VALUE_CHARS, ..Default::default() }
}

impl Agent {
    pub(crate) fn view(&self, list: &WindowList, window: &Window) -> Result<View> {
        let window = list.host_of(window);
        let view = View::new(window.clone(), list.popups_of(window).cloned().collect(), self.desktop.screen.bounds()?);
        Ok(View { tooltips: list.tooltips_of(window).cloned().collect(), ..view })
    }

    /// Returns the window's view as it is now, or `None` once the window has closed.
    pub(crate) fn current_view(&self, window: &Window) -> Result<Option<View>> {
        let list = self.desktop.windows.list()?;
        list.get(window.handle).map(|window| self.view(&list, window)).transpose()
    }

    pub(crate) fn window_of<'a>(&self, list: &'a WindowList, scope: &Scope) -> Result<&'a Window> {
        match scope {
            Scope::Window(wanted) => list.resolve(*wanted),
            Scope::Subtree(known) => self.window_holding(list, known),
        }
    }

    pub(crate) fn window_holding<'a>(&self, list: &'a WindowList, known: &KnownControl) -> Result<&'a Window> {
        let closed = || Error::new(Code::StaleObservation, "the observed window has closed").next(Advice::ListWindows);
        list.get(known.window).ok_or_else(closed)
    }

    /// Reads the listed controls of a window, or the control `root` of any source with what lies below it.
    pub(crate) fn tree(
        &self,
        view: &View,
        root: Option<Address>,
        options: TreeOptions,
        budget: &Budget,
    ) -> Result<Tree> {
        let tree = match root {
            Some(root) => self.sources.subtree(view, root, options, budget)?,
            None => self.sources.listed_tree(view, budget, |source| source.tree(view, options, budget))?.tree,
        };
        Ok(self.without_secrets(tree))
    }

    /// Reads a tree for a search. It also returns how many controls were left out, none of which `selector` accepts.
    pub(crate) fn tree_for(
        &self,
        view: &View,
        selector: &Selector,
        options: TreeOptions,
        budget: &Budget,
    ) -> Result<(Tree, usize)> {
        // Only the whole tree tells which of the text in the pixels it lacks.
        if self.sources.ocr == Some(true) {
            return self.tree(view, None, options, budget).map(|tree| (tree, 0));
        }
        let mut ruled_out = 0;
        let composed = self.sources.listed_tree(view, budget, |source| {
            let (tree, count) = source.tree_for(view, selector, options, budget)?;
            ruled_out += count;
            Ok(tree)
        })?;
        Ok((self.without_secrets(composed.tree), ruled_out))
    }

    fn without_secrets(&self, mut tree: Tree) -> Tree {
        tree.controls.iter_mut().for_each(|control| self.concealed.apply(control));
        tree
    }

    /// Reads a tree that may reuse cached controls. Only observations use it: actions and
    /// waits judge by fresh reads.
    pub(crate) fn recent_tree(
        &self,
        list: &WindowList,
        view: &View,
        options: TreeOptions,
        fresh: bool,
        budget: &Budget,
    ) -> Result<ShownTree> {
        let above = list.iter().take_while(|other| other.handle != view.window.handle);
        let unseen = above.filter(|other| !other.minimized).map(|other| other.rect).collect();
        // What is on screen is bounded by the screen, so only a whole page is worth reading in bulk.
        let page = options
            .offscreen
            .then(|| chromium::layout::start(&self.desktop, &view.window, options.max_visited, budget));
        let recency = Recency {
            page: page.flatten(),
            fresh: fresh || view.window.minimized,
            inputs: self.frames.revision(),
            unseen,
        };
        let mut oldest = None;
        let composed = self.sources.listed_tree(view, budget, |source| {
            let (tree, age) = source.recent_tree(view, options, recency.clone(), budget)?;
            oldest = oldest.max(age);
            Ok(tree)
        })?;
        Ok(ShownTree { tree: self.without_secrets(composed.tree), age: oldest, advice: composed.advice })
    }

    /// Reads a known control afresh.
    pub(crate) fn relocate(
        &self,
        view: &View,
        known: &KnownControl,
        value_chars: usize,
        budget: &Budget,
    ) -> Result<Control> {
        let mut control = self.sources.control(view, known.address(), value_chars, budget)?;
        if !known.is_still(&control) {
            let reason = format!(
                "{:?} {} is gone, and its place is taken by {}",
                known.control_type,
                quoted(&known.name),
                control.describe()
            );
            return Err(Error::new(Code::StaleElement, reason));
        }
        self.concealed.apply(&mut control);
        Ok(control)
    }

    pub(crate) fn focused(&self, view: &View, value_chars: usize, budget: &Budget) -> Result<Option<Control>> {
        let mut focused = self.sources.focused(view, value_chars, budget)?;
        focused.iter_mut().for_each(|control| self.concealed.apply(control));
        Ok(focused)
    }

    /// Reads the controls that `relation` leads to from `control`. Those that are not in the window are left out.
    pub(crate) fn related(
        &self,
        view: &View,
        control: &Control,
        relation: Relation,
        budget: &Budget,
    ) -> Result<Vec<Control>> {
        let mut related = Vec::new();
        for id in &self.sources.related(view, control, relation, budget)? {
            match self.sources.control(view, Address { id, ..control.address() }, WHOLE_VALUE_CHARS, budget) {
                Err(error) if error.code == Code::StaleElement => {}
                other => related.push(other?),
            }
        }
        related.iter_mut().for_each(|control| self.concealed.apply(control));
        Ok(related)
    }

    /// Captures the part of `area` that is on the screen, if any is.
    pub(crate) fn capture(&self, area: Rect) -> Result<Option<Bitmap>> {
        let screen = &self.desktop.screen;
        area.intersect(&screen.bounds()?).map(|area| screen.capture(area)).transpose()
    }

    /// Calls `look` until `done` accepts its result or `time` is up, and returns the last result. Drawing and changes
    /// of windows prompt each new look.
    pub(crate) fn poll<T>(
        &self,
        time: Duration,
        budget: &Budget,
        mut look: impl FnMut() -> T,
        done: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let (screen, patience) = (&self.desktop.screen, budget.within(time));
        loop {
            let mark = screen.activity_mark();
            let sight = look();
            if done(&sight) || patience.expired() {
                return Ok(sight);
            }
            patience.sleep(SHORTEST_POLL)?;
            screen.wait_for_activity(mark, &patience.within(LONGEST_POLL - SHORTEST_POLL))?;
        }
    }
}

/// Returns the area of a window together with its open menus.
pub fn area_of(view: &View) -> Rect {
    if view.is_unplaced() {
        return view.screen;
    }
    view.popups.iter().fold(view.window.rect, |area, popup| area.union(&popup.rect))
}
