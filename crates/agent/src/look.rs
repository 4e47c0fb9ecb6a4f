//! The reads that everything else is built on.

use crate::Agent;
use deskglove_model::control::Tree;
use deskglove_model::image::Bitmap;
use deskglove_model::protocol::observe::{KnownControl, Scope};
use deskglove_model::selector::Selector;
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Control, ControlType, Error, Rect, Result, Window, WindowList};
use deskglove_platform::{Budget, Recency, TreeOptions, View};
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

pub fn tree_options(offscreen: bool) -> TreeOptions {
    TreeOptions { offscreen, max_visited: MAX_VISITED, value_chars: SHOWN_VALUE_CHARS, ..Default::default() }
}

impl Agent {
    pub(crate) fn view(&self, list: &WindowList, window: &Window) -> Result<View> {
        let window = list.host_of(window);
        Ok(View {
            window: window.clone(),
            popups: list.popups_of(window).cloned().collect(),
            screen: self.desktop.screen.bounds()?,
        })
    }

    /// The view as it is now; `None` once the window has closed.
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

    pub(crate) fn tree(&self, view: &View, root: Option<&str>, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        self.desktop.controls.tree(view, root, options, budget).map(|tree| self.without_secrets(tree))
    }

    /// With how many controls it leaves out, none of which `selector` accepts.
    pub(crate) fn tree_for(
        &self,
        view: &View,
        selector: &Selector,
        options: TreeOptions,
        budget: &Budget,
    ) -> Result<(Tree, usize)> {
        let (tree, ruled_out) = self.desktop.controls.tree_for(view, selector, options, budget)?;
        Ok((self.without_secrets(tree), ruled_out))
    }

    fn without_secrets(&self, mut tree: Tree) -> Tree {
        tree.controls.iter_mut().for_each(|control| self.concealed.apply(control));
        tree
    }

    /// Only for observations. Actions and waits judge by what they read themselves.
    pub(crate) fn recent_tree(
        &self,
        list: &WindowList,
        view: &View,
        options: TreeOptions,
        fresh: bool,
        budget: &Budget,
    ) -> Result<(Tree, Option<Duration>)> {
        let above = list.iter().take_while(|other| other.handle != view.window.handle);
        let unseen = above.filter(|other| !other.minimized).map(|other| other.rect).collect();
        let recency = Recency { fresh: fresh || view.window.minimized, inputs: self.frames.revision(), unseen };
        let (tree, age) = self.desktop.controls.recent_tree(view, options, recency, budget)?;
        Ok((self.without_secrets(tree), age))
    }

    /// Reads a known control afresh.
    pub(crate) fn relocate(
        &self,
        view: &View,
        known: &KnownControl,
        value_chars: usize,
        budget: &Budget,
    ) -> Result<Control> {
        let mut control = self.desktop.controls.control(view, &known.id, value_chars, budget)?;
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
        let mut focused = self.desktop.controls.focused(view, value_chars, budget)?;
        focused.iter_mut().for_each(|control| self.concealed.apply(control));
        Ok(focused)
    }

    /// A word processor gives the focus to a paragraph of its document.
    pub(crate) fn has_keyboard(&self, view: &View, control: &Control, budget: &Budget) -> Result<bool> {
        if control.focused || control.control_type != ControlType::Document || !control.takes_text() {
            return Ok(control.focused);
        }
        Ok(self.tree(view, Some(&control.id), tree_options(false), budget)?.controls.iter().any(|part| part.focused))
    }

    /// The part of `area` that is on the screen, if any is.
    pub(crate) fn capture(&self, area: Rect) -> Result<Option<Bitmap>> {
        let screen = &self.desktop.screen;
        area.intersect(&screen.bounds()?).map(|area| screen.capture(area)).transpose()
    }

    /// Looks until `done` accepts what was seen or `time` is up, and returns the last sight.
    /// Drawing and window changes prompt each new look.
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

/// A window with its open menus.
pub fn area_of(view: &View) -> Rect {
    if is_unplaced(view) {
        return view.screen;
    }
    view.popups.iter().fold(view.window.rect, |area, popup| area.union(&popup.rect))
}

pub fn is_unplaced(view: &View) -> bool {
    view.popups.iter().chain([&view.window]).any(|window| window.position_unknown)
}
