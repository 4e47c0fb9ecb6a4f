//! The one interface to everything that can tell which controls a window has.

use crate::{Activity, Budget, PageLayout};
use deskglove_model::cells::CellRange;
use deskglove_model::control::{Tree, descendants};
use deskglove_model::grid::{self, Cells, Line};
use deskglove_model::health::Check;
use deskglove_model::live::{Edit, MAX_NODES, Property};
use deskglove_model::selector::Selector;
use deskglove_model::{Code, Control, ControlAction, Dispatched, Error, Point, Rect, Result, Window, text};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// A window with its open menus, which share its tree.
#[derive(Debug, Clone, PartialEq)]
pub struct View {
    pub window: Window,
    pub popups: Vec<Window>,
    /// These are in the window's tree too, but take no input.
    pub tooltips: Vec<Window>,
    pub screen: Rect,
    /// The system's numbers for the window and for the native windows in it. The agent fills this in only for
    /// frameworks' own trees, since finding them takes time.
    pub native_windows: Vec<u64>,
}

impl View {
    pub fn new(window: Window, popups: Vec<Window>, screen: Rect) -> Self {
        Self { window, popups, tooltips: Vec::new(), screen, native_windows: Vec::new() }
    }

    /// Whether the position of the window, or of one of its menus, is not known.
    pub fn is_unplaced(&self) -> bool {
        self.popups.iter().chain([&self.window]).any(|window| window.position_unknown)
    }

    /// Makes a control ready for the pointer, for a source that knows no more of its place than its rectangle.
    /// The control is taken to lie in the window itself, or else in the popup that holds its middle.
    pub fn place(&self, control: &mut Control) {
        let outside = control.rect.map(|rect| rect.center()).filter(|middle| !self.window.rect.contains(*middle));
        let popup = outside.and_then(|middle| self.popups.iter().find(|popup| popup.rect.contains(middle)));
        control.internal.viewport = popup.unwrap_or(&self.window).rect.intersect(&self.screen).unwrap_or_default();
        control.internal.in_popup = popup.is_some();
        control.internal.unplaced = self.window.position_unknown;
        control.rect.take_if(|_| self.window.position_unknown);
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct TreeOptions {
    /// Also read the controls that are scrolled away or hidden.
    pub offscreen: bool,
    /// With `offscreen`, a long list may still give only the rows that show, since reading all can take many seconds.
    pub spares_long_lists: bool,
    pub max_visited: usize,
    /// How many characters of each value to read.
    pub value_chars: usize,
    /// Also read what only a document needs: heading levels and link targets.
    pub markup: bool,
    /// Also read what the toolkit says of each control in its own words.
    pub attributes: bool,
    /// A time limit in place of the source's usual one.
    pub time_limit: Option<Duration>,
}

/// What a source needs to know to decide what it need not ask the app.
#[derive(Clone)]
pub struct Recency {
    /// Nothing may be reused.
    pub fresh: bool,
    /// A count that rises with every action.
    pub inputs: u64,
    /// The areas in which other windows lie on top, so that no drawing shows there.
    pub unseen: Vec<Rect>,
    /// The layout of the window's page as it is now, if that is at hand.
    pub page: Option<PageLayout>,
}

/// What a source can be asked to do to a control, without real input.
pub enum Operation<'a> {
    Do(ControlAction),
    /// Gives the keyboard to a control that is `focusable`.
    Focus,
    SetText(&'a str),
    SetNumber(f64),
    /// Chooses this item of a combo box.
    Pick(&'a Control),
    /// Selects this range of a text, which counts as a [`Caret`] does.
    SelectText(Range<usize>),
    CaretToEnd,
}

/// Where typed text goes. A bare caret is a selection that starts where it ends.
/// All three count in the toolkit's own unit, which is a character or a UTF-16 unit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Caret {
    pub start: usize,
    pub end: usize,
    /// The length of the whole text.
    pub length: usize,
}

/// A tie from one control to others, which the tree does not show.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Relation {
    /// From a label to what it names.
    Labelled,
    /// From a combo box or menu item to the list that it opens.
    Controlled,
    /// From an item to the combo box in whose list it lies.
    ComboBox,
    /// From a paragraph to the one before it.
    Previous,
}

/// A row of a table, or its cell in one column.
#[derive(Clone)]
pub struct Crossing {
    pub row: Line,
    pub column: Option<Line>,
}

impl Crossing {
    pub fn in_tree(&self, table: Tree) -> Cells {
        let cells = grid::find(&table.controls, &self.row, self.column.as_ref());
        let may_be_missed = cells.found.is_empty() || matches!(self.row, Line::Number(_));
        Cells { incomplete: table.incomplete.filter(|_| may_be_missed).or(cells.incomplete), ..cells }
    }
}

/// What an app says lies at a point of a control.
#[derive(Debug, PartialEq)]
pub enum Hit {
    /// The control, a part of it, or its label. A source also says this where it trusts its own rectangles.
    Control,
    /// A part of the control that a click operates by itself, such as a link in a row.
    Part,
    /// Only something that holds the control.
    Container,
    /// Something else, described by this text, covers the control.
    Other(String),
    /// An empty part of something else, described by this text, lies over the control. It may let the pointer through.
    Beneath(String),
    /// The point lies outside the list or menu that holds the control, so the control's rectangle is not to be trusted.
    Outside,
    /// The source cannot tell.
    Unknown,
}

/// What a source knows after it has changed a property.
#[derive(Default)]
pub struct EditOutcome {
    /// The control's new id, if its id follows the text that was changed.
    pub new_id: Option<String>,
    /// Whether the change took effect, where comparing the values would not tell.
    pub verified: Option<bool>,
}

/// Keeps a subscription alive until it is dropped.
pub type WatchGuard = Box<dyn Send + Sync>;

pub fn control_is_gone() -> Error {
    Error::new(Code::StaleElement, "the control is no longer in its window")
}

/// The refusal of something that a control cannot do. Nothing was sent to the app.
pub fn not_offered(what: &str) -> Error {
    Error::new(Code::UnsupportedPattern, format!("the control does not offer {what}")).or_dispatched(Dispatched::No)
}

/// Reads the whole tree, and returns it with the position of one control in it.
fn find_in_tree(
    source: &(impl ControlSource + ?Sized),
    view: &View,
    id: &str,
    options: TreeOptions,
    budget: &Budget,
) -> Result<(Tree, usize)> {
    let tree = source.tree(view, TreeOptions { offscreen: true, ..options }, budget)?;
    match (tree.controls.iter().position(|control| control.id == id), &tree.incomplete) {
        (Some(position), _) => Ok((tree, position)),
        (None, Some(why)) => Err(Error::new(Code::SearchIncomplete, format!("the control was not found again: {why}"))),
        (None, None) => Err(control_is_gone()),
    }
}

/// A source of controls: accessibility, native windows, or a framework's own tree.
///
/// Only `tree` is required. The defaults answer from a fresh tree, claim nothing that they cannot know, and refuse to
/// act, so that the agent uses real input. A source never decides whether an action is safe: the agent does.
/// A source marks a password's control as such, and should not read its text.
pub trait ControlSource: Send + Sync {
    /// Reads the tree of a window. Where the source does not apply, the tree is empty or the error is `Unsupported`.
    fn tree(&self, view: &View, options: TreeOptions, budget: &Budget) -> Result<Tree>;

    /// Reads the control `root` and what lies below it.
    fn subtree(&self, view: &View, root: &str, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        let (Tree { controls, incomplete }, position) = find_in_tree(self, view, root, options, budget)?;
        let below = descendants(&controls, position).iter().filter(|part| options.offscreen || part.on_screen());
        let lift = |control: &Control| Control { depth: control.depth - controls[position].depth, ..control.clone() };
        Ok(Tree { controls: [&controls[position]].into_iter().chain(below).map(lift).collect(), incomplete })
    }

    /// Reads the tree of a window for a search. It may leave out branches in which `selector` accepts nothing, and
    /// also returns how many controls those have.
    fn tree_for(
        &self,
        view: &View,
        _selector: &Selector,
        options: TreeOptions,
        budget: &Budget,
    ) -> Result<(Tree, usize)> {
        self.tree(view, options, budget).map(|tree| (tree, 0))
    }

    /// Reads the tree of a window for an observation. It may reuse controls that have shown no change, and then also
    /// returns the age of the oldest.
    fn recent_tree(
        &self,
        view: &View,
        options: TreeOptions,
        _recency: Recency,
        budget: &Budget,
    ) -> Result<(Tree, Option<Duration>)> {
        self.tree(view, options, budget).map(|tree| (tree, None))
    }

    /// Reads one control afresh. The error is `StaleElement` if it has left the window.
    fn control(&self, view: &View, id: &str, value_chars: usize, budget: &Budget) -> Result<Control> {
        let options = TreeOptions { max_visited: MAX_NODES, value_chars, ..TreeOptions::default() };
        let (mut tree, position) = find_in_tree(self, view, id, options, budget)?;
        let mut control = tree.controls.swap_remove(position);
        control.value_truncated |= control.value.as_mut().is_some_and(|value| text::truncate(value, value_chars));
        Ok(control)
    }

    /// Makes an app build a tree that it builds only on demand, without which `focused` sees nothing there.
    /// This is quick after the first time.
    fn wake(&self, _view: &View, _budget: &Budget) -> Result<()> {
        Ok(())
    }

    /// Returns the control that has the keyboard, if the source knows it.
    fn focused(&self, _view: &View, _value_chars: usize, _budget: &Budget) -> Result<Option<Control>> {
        Ok(None)
    }

    fn selected_text(
        &self,
        _view: &View,
        _control: &Control,
        _max_chars: usize,
        _budget: &Budget,
    ) -> Result<Option<String>> {
        Ok(None)
    }

    /// Returns a text control's caret, if the source knows it. It reads no text, so it also serves for a password.
    fn caret(&self, _view: &View, _control: &Control, _budget: &Budget) -> Result<Option<Caret>> {
        Ok(None)
    }

    /// Returns the ids of the controls that `relation` leads to, as far as the source knows them.
    fn related(&self, _view: &View, _control: &Control, _relation: Relation, _budget: &Budget) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Returns the text of the cells in `range`, which is cut down to the table's size.
    fn cells(&self, _view: &View, _table: &Control, _range: &CellRange, _budget: &Budget) -> Result<Vec<Vec<String>>> {
        Err(not_offered("cells"))
    }

    /// Reads the rows of a table or list that `row` names, or only their cells in `column`.
    fn rows(&self, view: &View, table: &Control, at: Crossing, options: TreeOptions, budget: &Budget) -> Result<Cells> {
        let tree = self.subtree(view, &table.id, TreeOptions { offscreen: true, ..options }, budget)?;
        Ok(at.in_tree(tree))
    }

    /// Asks the app what lies at `point`, which is inside the rectangle of `control`.
    fn hit_test(&self, _view: &View, _control: &Control, _point: Point, _budget: &Budget) -> Result<Hit> {
        Ok(Hit::Unknown)
    }

    /// Operates a control without real input. The agent asks only for the control's `native_actions`.
    fn perform(&self, _view: &View, _control: &Control, _operation: Operation, _budget: &Budget) -> Result<()> {
        Err(not_offered("that action"))
    }

    /// Lists a control's properties. `wanted` may name one that is not listed otherwise.
    fn properties(&self, view: &View, id: &str, _wanted: Option<&str>, budget: &Budget) -> Result<Vec<Property>> {
        self.control(view, id, 0, budget).map(|_| Vec::new())
    }

    /// Changes a property. The agent asks only for a change that `properties` has just allowed.
    fn edit(&self, _view: &View, _id: &str, _property: &str, _edit: &Edit, _budget: &Budget) -> Result<EditOutcome> {
        Err(not_offered("properties to set"))
    }

    /// Notifies `hints` whenever the window's controls may have changed, until the guard or `hints` is dropped.
    /// Without hints, changes are found by polling.
    fn watch(&self, _window: &Window, _hints: &Arc<Activity>) -> Option<WatchGuard> {
        None
    }

    /// Checks whether the source can work on this desktop.
    fn diagnose(&self, _budget: &Budget) -> Vec<Check> {
        Vec::new()
    }
}
