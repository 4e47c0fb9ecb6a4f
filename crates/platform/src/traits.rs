//! What the agent needs from a platform.

use crate::{Activity, Budget};
use deskglove_model::cells::CellRange;
use deskglove_model::control::Tree;
use deskglove_model::health::Check;
use deskglove_model::image::Bitmap;
use deskglove_model::keys::{Chord, Modifier};
use deskglove_model::live::{Entry, Lens, Property};
use deskglove_model::protocol::act::{Arrangement, Button};
use deskglove_model::protocol::command::Command;
use deskglove_model::protocol::registry::{Listing, Registry};
use deskglove_model::protocol::system::{Apps, ListApps, Notify, Process, Session, Surroundings};
use deskglove_model::selector::Selector;
use deskglove_model::window::Integrity;
use deskglove_model::{Advice, Code, Control, ControlAction, Error, Point, Rect, Result, Window, WindowList};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Response {
    Answered,
    Frozen,
    /// The app offers no way to ask.
    Unknown,
}

/// Changes whenever keys might start going somewhere else. It is far cheaper than a window list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FocusToken(pub u64, pub u64);

pub trait Windows: Send + Sync {
    fn list(&self) -> Result<WindowList>;
    /// What a click at `point` would hit, even if `list` leaves it out. `None` is the bare desktop.
    fn at(&self, point: Point) -> Result<Option<Window>>;
    /// Whether a window manager or shell is ready to place new windows.
    fn is_managed(&self) -> bool;
    fn session(&self) -> Result<Session>;
    /// The level that this process's input has.
    fn own_integrity(&self) -> Integrity;
    /// Returns once the app has handled the input sent so far, and any window that this opened is listed.
    fn catch_up(&self, window: &Window, budget: &Budget) -> Result<Response>;
    /// The same, where nothing but typed text has come since the last time.
    fn catch_up_with_text(&self, window: &Window, budget: &Budget) -> Result<Response> {
        self.catch_up(window, budget)
    }
    /// Asks for a change. The caller reads the result back.
    fn arrange(&self, window: &Window, arrangement: Arrangement) -> Result<()>;
    /// A blunter way to activate, for when asking had no effect.
    fn force_foreground(&self, window: &Window) -> Result<()>;
    /// Whether an open menu takes all input, wherever it is aimed.
    fn menu_holds_input(&self) -> Result<bool>;
    fn focus_token(&self) -> Result<FocusToken>;
    fn diagnose(&self) -> Vec<Check>;
}

pub trait Screen: Send + Sync {
    fn bounds(&self) -> Result<Rect>;
    fn displays(&self) -> Result<Vec<Rect>>;
    /// `area` must lie within `bounds`.
    fn capture(&self, area: Rect) -> Result<Bitmap>;
    /// `area` of a window as it would show if nothing lay on top, where the system can tell.
    fn capture_window(&self, _window: &Window, _area: Rect) -> Option<Bitmap> {
        None
    }
    /// Whether drawing counts as activity. Changes of windows always do.
    fn reports_drawing(&self) -> bool {
        false
    }
    /// A mark to pass to `wait_for_activity`. Take it before looking, so that nothing slips between.
    fn activity_mark(&self) -> u64;
    /// Returns once anything was drawn or a window changed after `mark`, or when the budget ends.
    fn wait_for_activity(&self, mark: u64, budget: &Budget) -> Result<()>;
    fn diagnose(&self) -> Vec<Check> {
        Vec::new()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyUse {
    /// What counts is the character that arrives.
    Text,
    /// What counts is the key.
    Keys,
}

pub trait Input: Send + Sync {
    fn move_pointer(&self, to: Point) -> Result<()>;
    fn set_button(&self, button: Button, down: bool) -> Result<()>;
    /// One notch on each axis whose value is not 0. Positive is right and down.
    fn turn_wheel(&self, x: i32, y: i32) -> Result<()>;
    fn keyboard(&self, key_use: KeyUse, budget: &Budget) -> Result<Box<dyn Keyboard + '_>>;
    /// Two clicks closer in time than this count as a double click.
    fn double_click_time(&self) -> Duration;
    fn diagnose(&self) -> Vec<Check> {
        Vec::new()
    }
}

/// Dropping it releases every key and puts locks and layout back as they were.
pub trait Keyboard {
    /// Presses and releases `chord`; `upcoming` lets it prepare for what follows. If the focus is
    /// no longer `expected`, it sends nothing and returns `false`.
    fn press(&mut self, chord: &Chord, upcoming: &[Chord], expected: Option<FocusToken>) -> Result<bool>;
    fn hold(&mut self, modifiers: &[Modifier]) -> Result<()>;
}

/// A window with its open menus, which share its tree.
#[derive(Debug, Clone, PartialEq)]
pub struct View {
    pub window: Window,
    pub popups: Vec<Window>,
    pub screen: Rect,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct TreeOptions {
    pub offscreen: bool,
    pub max_visited: usize,
    pub value_chars: usize,
    /// Also read what only a document needs: heading levels and link targets.
    pub markup: bool,
    /// Also read what the toolkit says of each control in its own words.
    pub attributes: bool,
    /// In place of the platform's usual one.
    pub time_limit: Option<Duration>,
}

/// What decides whether a control that was read before is still the same.
pub struct Recency {
    /// Reuse nothing.
    pub fresh: bool,
    /// Rises with every action.
    pub inputs: u64,
    /// Where other windows lie on top, so that no drawing shows.
    pub unseen: Vec<Rect>,
}

pub enum Operation<'a> {
    Do(ControlAction),
    /// For a control that is `focusable`.
    Focus,
    SetText(&'a str),
    SetNumber(f64),
    /// Chooses this item of a combo box.
    Pick(&'a Control),
}

/// What an app says lies at a point of a control.
#[derive(Debug, PartialEq)]
pub enum Hit {
    /// The control, a part of it, or its label. Also where the toolkit cannot be asked.
    Control,
    /// Only something that holds the control.
    Container,
    Other(String),
}

/// The text of a password control is never returned.
pub trait Controls: Send + Sync {
    /// The tree of a window, or of the control `root` in it.
    fn tree(&self, view: &View, root: Option<&str>, options: TreeOptions, budget: &Budget) -> Result<Tree>;
    /// The tree of a window, which may lack branches where `selector` accepts nothing; and how many controls those have.
    fn tree_for(
        &self,
        view: &View,
        _selector: &Selector,
        options: TreeOptions,
        budget: &Budget,
    ) -> Result<(Tree, usize)> {
        self.tree(view, None, options, budget).map(|tree| (tree, 0))
    }
    /// The tree of a window. If it reuses controls that have shown no change, also the age of the oldest.
    fn recent_tree(
        &self,
        view: &View,
        options: TreeOptions,
        _recency: Recency,
        budget: &Budget,
    ) -> Result<(Tree, Option<Duration>)> {
        self.tree(view, None, options, budget).map(|tree| (tree, None))
    }
    /// One control, read afresh. `stale_element` if it has left the window.
    fn control(&self, view: &View, id: &str, value_chars: usize, budget: &Budget) -> Result<Control>;
    /// Has a browser build the tree of its page, without which `focused` sees nothing there. It is quick after the first time.
    fn wake(&self, view: &View, budget: &Budget) -> Result<()>;
    fn focused(&self, view: &View, value_chars: usize, budget: &Budget) -> Result<Option<Control>>;
    fn selected_text(
        &self,
        view: &View,
        control: &Control,
        max_chars: usize,
        budget: &Budget,
    ) -> Result<Option<String>>;
    /// The text of the cells in `range`, which is cut down to the table's size.
    fn cells(&self, view: &View, table: &Control, range: &CellRange, budget: &Budget) -> Result<Vec<Vec<String>>>;
    fn hit_test(&self, view: &View, control: &Control, point: Point, budget: &Budget) -> Result<Hit>;
    /// Only for the control's `native_actions`.
    fn perform(&self, view: &View, control: &Control, operation: Operation, budget: &Budget) -> Result<()>;
    /// Tells `hints` when the controls of a process may have changed, until the guard or `hints` is dropped.
    fn watch(&self, _pid: u32, _hints: &Arc<Activity>) -> Option<Box<dyn Send + Sync>> {
        None
    }
    fn diagnose(&self, budget: &Budget) -> Vec<Check>;
}

/// A window's native windows, and the items of its standard controls.
#[derive(Default)]
pub struct NativeTree {
    pub entries: Vec<Entry>,
    /// The system's number for each entry that is a window, with that entry's key. The top one comes first.
    pub windows: Vec<(u64, String)>,
    pub incomplete: Option<String>,
}

pub trait Inspection: Send + Sync {
    /// Tells `hints` when the window may have changed, for as long as `hints` lives.
    fn watch(&self, window: &Window, hints: &Arc<Activity>);
    fn tree(&self, view: &View, lens: Lens, budget: &Budget) -> Result<NativeTree>;
    /// `stale_element` if it has left the window.
    fn properties(&self, view: &View, id: &str, budget: &Budget) -> Result<Vec<Property>>;
    /// Only with a value that `properties` has just allowed. Returns the node's id, which may follow its text.
    fn set(&self, view: &View, id: &str, property: &str, value: &Value, budget: &Budget) -> Result<String>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LaunchState {
    /// It, or something that it started, still runs.
    Running,
    Ended {
        exit_code: i32,
        output: String,
    },
}

/// A program that `Processes::launch` started. It outlives this value.
pub trait Started {
    fn pid(&self) -> u32;
    fn is_ancestor_of(&self, pid: u32) -> bool;
    fn state(&self) -> LaunchState;
}

/// Takes output as it comes: 0 for standard output, 1 for standard error.
pub type OutputSink<'a> = &'a mut dyn FnMut(usize, &[u8]);

pub trait RunningCommand: Send {
    fn pid(&self) -> u32;
    /// Returns the exit code. When the budget ends (`None`) or is cancelled, the whole process tree is killed.
    fn finish(self: Box<Self>, sink: OutputSink, budget: &Budget) -> Result<Option<i32>>;
}

/// The services that a desktop offers its apps.
pub trait Services: Send + Sync {
    /// `None` if it holds no text.
    fn clipboard(&self) -> Result<Option<String>>;
    /// The text that was selected last, which the middle button pastes. Windows has no such thing.
    fn primary_selection(&self) -> Result<Option<String>> {
        Ok(None)
    }
    fn set_clipboard(&self, text: &str) -> Result<()>;
    fn notify(&self, notification: &Notify) -> Result<()>;
}

pub trait Processes: Send + Sync {
    /// `path` is a program, an app's name or id, a document or a URI. `consent` bounds the wait for an elevation prompt.
    fn launch(
        &self,
        path: &str,
        args: &[String],
        surroundings: &Surroundings,
        consent: &Budget,
    ) -> Result<Box<dyn Started>>;
    fn start(&self, command: &Command, consent: &Budget) -> Result<Box<dyn RunningCommand>>;
    /// With their processes, but without their windows.
    fn apps(&self, request: &ListApps) -> Apps;
    fn list(&self) -> Vec<Process>;
    /// `None` once it has ended.
    fn name_of(&self, pid: u32) -> Option<String>;
    /// Whole, with spaces between its words.
    fn command_line(&self, pid: u32) -> Option<String>;
    /// Without `force` it only asks.
    fn end(&self, pid: u32, force: bool) -> Result<()>;
    fn named(&self, name: &str) -> Result<Vec<u32>>;
    /// Whether the process's main thread is computing, not waiting.
    fn is_busy(&self, pid: u32) -> bool;
    /// Expands `~` and environment variables.
    fn expand_path(&self, path: &str) -> Result<std::path::PathBuf>;
    /// What a program's file states as its version, where the system has such a thing.
    fn product_version(&self, _path: &std::path::Path) -> Option<String> {
        None
    }
    fn registry(&self, _request: &Registry) -> Result<Listing> {
        Err(Error::new(Code::Unsupported, "only Windows has a registry").next(Advice::UseSettingsFiles))
    }
}
