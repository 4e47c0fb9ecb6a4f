//! Accessibility on Windows: UI Automation, with window messages wherever that shows nothing. A control's id says which
//! of the two gave it.

use super::missing_tree::missing_tree;
use super::native::{self, Native};
use super::place::Place;
use super::uia::{Element, Uia};
use super::win32::{Hwnd, Station};
use crate::{Budget, Caret, ControlSource, Hit, Operation, TreeOptions, View};
use deskglove_model::cells::CellRange;
use deskglove_model::control::toolkits::{self, Clues};
use deskglove_model::control::{Markup, Tree};
use deskglove_model::health::Check;
use deskglove_model::{Code, Control, Handle, Point, Result, Window, WindowKind};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// The time limit for each of the two. What was read by then is returned as an incomplete tree.
const READ_TIMEOUT: Duration = Duration::from_secs(20);
const WAKING_TIME: Duration = Duration::from_secs(3);
const MAX_VISITED_TO_WAKE: usize = 5000;
const MAX_WOKEN: usize = 64;

fn time_to_read(options: TreeOptions, budget: &Budget) -> Budget {
    budget.within(options.time_limit.unwrap_or(READ_TIMEOUT))
}

fn builds_tree_on_demand(window: &Window) -> bool {
    let quirks = toolkits::recognize(Clues { window_class: &window.class, ..Clues::default() });
    quirks.builds_tree_on_demand && window.kind == WindowKind::Normal
}

pub struct WindowsControls {
    uia: Uia,
    native: Native,
    woken: Mutex<VecDeque<Handle>>,
}

impl WindowsControls {
    pub fn new(station: Arc<Station>) -> Self {
        Self { uia: Uia::new(station.clone()), native: Native(station), woken: Mutex::default() }
    }

    /// Reads through UI Automation. At the first look at an app that builds a page's tree on demand, it waits for that
    /// tree.
    fn awake_tree(
        &self,
        view: &View,
        root: Option<&str>,
        options: TreeOptions,
        budget: &Budget,
    ) -> Result<(Vec<Element>, Option<String>)> {
        let may_sleep = root.is_none() && builds_tree_on_demand(&view.window) && self.is_first_look(view.window.handle);
        let patience = budget.within(if may_sleep { WAKING_TIME } else { Duration::ZERO });
        loop {
            let read = self.uia.elements(view, root, options, budget)?;
            if patience.expired()
                || read
                    .0
                    .iter()
                    .any(|node| node.control.internal.in_page && node.control.internal.markup != Some(Markup::Page))
            {
                return Ok(read);
            }
            budget.sleep(WAKING_TIME / 30)?;
        }
    }

    fn is_first_look(&self, window: Handle) -> bool {
        let mut woken = self.woken.lock();
        let is_first = !woken.contains(&window);
        if is_first {
            woken.truncate(MAX_WOKEN - 1);
            woken.push_front(window);
        }
        is_first
    }

    /// Fills the gaps in what UI Automation has read by sending messages to those windows.
    fn filled_in(
        &self,
        view: &View,
        (nodes, incomplete): (Vec<Element>, Option<String>),
        options: TreeOptions,
        budget: &Budget,
    ) -> Result<Tree> {
        let options = TreeOptions { max_visited: options.max_visited.saturating_sub(nodes.len()), ..options };
        let (mut reader, budget) = (self.native.reader(view, options), time_to_read(options, budget));
        for node in nodes {
            match node.window.filter(|_| node.shows_nothing_inside) {
                Some(window) if node.is_blank() => reader.window(window, node.place, &budget)?,
                Some(window) => reader.inside(window, node.control, node.place, &budget)?,
                None => reader.tree.controls.push(node.control),
            }
        }
        Ok(Tree { incomplete: incomplete.or(reader.tree.incomplete), ..reader.tree })
    }

    fn source(&self, id: &str) -> &dyn ControlSource {
        if native::is_own(id) { &self.native } else { &self.uia }
    }
}

impl ControlSource for WindowsControls {
    fn tree(&self, view: &View, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        let read = match self.awake_tree(view, None, options, &time_to_read(options, budget)) {
            Err(error) if error.code == Code::Failed => {
                tracing::warn!(window = view.window.handle, "UI Automation failed, so only standard controls are read");
                (vec![Element::blank(Hwnd(view.window.handle as u32), Place::of(&view.window, view))], None)
            }
            read => read?,
        };
        let tree = self.filled_in(view, read, options, budget)?;
        if tree.controls.len() < 2 && !view.window.minimized {
            return Err(missing_tree(&view.window, tree.incomplete));
        }
        Ok(tree)
    }

    fn subtree(&self, view: &View, root: &str, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        let time = time_to_read(options, budget);
        if native::is_own(root) {
            return self.native.subtree(view, root, options, &time);
        }
        self.filled_in(view, self.awake_tree(view, Some(root), options, &time)?, options, budget)
    }

    fn control(&self, view: &View, id: &str, value_chars: usize, budget: &Budget) -> Result<Control> {
        self.source(id).control(view, id, value_chars, budget)
    }

    fn wake(&self, view: &View, budget: &Budget) -> Result<()> {
        if builds_tree_on_demand(&view.window) && !self.woken.lock().contains(&view.window.handle) {
            let options = TreeOptions { max_visited: MAX_VISITED_TO_WAKE, ..Default::default() };
            self.awake_tree(view, None, options, budget)?;
        }
        Ok(())
    }

    fn focused(&self, view: &View, value_chars: usize, budget: &Budget) -> Result<Option<Control>> {
        match self.uia.focused_element(view, value_chars, budget) {
            Ok(Some(node)) if !node.is_blank() => Ok(Some(node.control)),
            Err(error) if error.code == Code::TargetNotResponding => Err(error),
            _ => self.native.focused(view, value_chars, budget),
        }
    }

    fn selected_text(
        &self,
        view: &View,
        control: &Control,
        max_chars: usize,
        budget: &Budget,
    ) -> Result<Option<String>> {
        if control.password {
            Ok(None)
        } else {
            self.source(&control.id).selected_text(view, control, max_chars, budget)
        }
    }

    fn caret(&self, view: &View, control: &Control, budget: &Budget) -> Result<Option<Caret>> {
        self.source(&control.id).caret(view, control, budget)
    }

    fn cells(&self, view: &View, table: &Control, range: &CellRange, budget: &Budget) -> Result<Vec<Vec<String>>> {
        self.source(&table.id).cells(view, table, range, &budget.within(READ_TIMEOUT))
    }

    fn hit_test(&self, view: &View, control: &Control, point: Point, budget: &Budget) -> Result<Hit> {
        self.source(&control.id).hit_test(view, control, point, budget)
    }

    fn perform(&self, view: &View, control: &Control, operation: Operation, budget: &Budget) -> Result<()> {
        // A standard field's own pattern does not always tell its app of the change.
        let field = match operation {
            Operation::SetText(_) if !native::is_own(&control.id) => self.uia.window_of(view, &control.id, budget)?,
            _ => None,
        };
        let field = field.and_then(|window| self.native.text_field(window, budget));
        let control = &Control { id: field.unwrap_or(control.id.clone()), ..control.clone() };
        self.source(&control.id).perform(view, control, operation, budget)
    }

    fn diagnose(&self, budget: &Budget) -> Vec<Check> {
        vec![match self.uia.probe(budget) {
            Ok(()) => Check::ok("accessibility", "UI Automation, and messages to standard controls"),
            Err(error) => Check::warn(
                "accessibility",
                format!("only standard controls can be read: {}", error.reason),
                "sign out of Windows and in again",
            ),
        }]
    }
}
