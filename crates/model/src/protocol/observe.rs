//! Requests that only look. A screenshot travels as the frame's payload.

use super::system::Session;
use crate::cells::CellRange;
use crate::control::{Address, SourceId, Tree};
use crate::image::Placement;
use crate::selector::Selector;
use crate::text::prefix;
use crate::window::WindowRef;
use crate::{Advice, Control, ControlType, Handle, Rect, Window};
use serde::{Deserialize, Serialize};

/// These bound what a host remembers of a control's name and id. The longest ids are those of plugins.
const KEPT_CHARS: usize = 160;
const MAX_ID_CHARS: usize = 280;

/// Whether text is recognised in a window's pixels. With `None` it is only where the window has no tree.
pub type Ocr = Option<bool>;

/// A control that was seen before.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownControl {
    pub window: Handle,
    pub source: SourceId,
    pub id: String,
    pub control_type: ControlType,
    pub name: String,
}

impl KnownControl {
    pub fn new(window: Handle, control: &Control) -> Self {
        let (id, name) = (prefix(&control.id, MAX_ID_CHARS).into(), prefix(&control.name, KEPT_CHARS).into());
        Self { window, source: control.source.clone(), id, control_type: control.control_type, name }
    }

    pub fn address(&self) -> Address<'_> {
        Address { source: &self.source, id: &self.id }
    }

    /// Whether `control`, which has the same id, is the same thing. Lists recycle their rows, so a row
    /// that says something else is another row.
    pub fn is_still(&self, control: &Control) -> bool {
        control.control_type == self.control_type && (!self.is_row() || prefix(&control.name, KEPT_CHARS) == self.name)
    }

    pub fn is_row(&self) -> bool {
        matches!(self.control_type, ControlType::ListItem | ControlType::DataItem | ControlType::TreeItem)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum ControlRef {
    Known(KnownControl),
    Query { window: WindowRef, selector: Selector },
}

impl ControlRef {
    pub fn window(&self) -> WindowRef {
        match self {
            Self::Known(known) => WindowRef::Handle(known.window),
            Self::Query { window, .. } => *window,
        }
    }
}

/// Where to look.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Scope {
    Window(WindowRef),
    Subtree(KnownControl),
}

impl Scope {
    pub fn window(&self) -> WindowRef {
        match self {
            Self::Window(window) => *window,
            Self::Subtree(known) => WindowRef::Handle(known.window),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListWindows;

#[derive(Debug, Serialize, Deserialize)]
pub struct Windows {
    pub windows: Vec<Window>,
    pub focused: Option<Control>,
    pub session: Session,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ScreenshotSpec {
    pub max_size: Option<u32>,
    pub region: Option<Rect>,
    pub display: Option<usize>,
}

/// Which of a window's controls a tree has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Filter {
    #[default]
    All,
    /// They come in reading order, and without captions that repeat a name.
    Interactive,
    /// Like `Interactive`, but of a browser only the page, once that has loaded.
    Content,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct TreeSpec {
    pub filter: Filter,
    pub offscreen: bool,
    /// Whether everything must be read anew, with nothing taken from a cache.
    pub fresh: bool,
    pub max_depth: Option<u32>,
    pub max_nodes: usize,
    pub ocr: Ocr,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Observe {
    /// `None` is the whole screen, with the foreground window's tree.
    pub scope: Option<Scope>,
    /// Narrows the tree to the one control of the window that this names.
    pub within: Option<Selector>,
    pub screenshot: Option<ScreenshotSpec>,
    pub tree: Option<TreeSpec>,
}

/// Names the pixels that the agent keeps of a screenshot, to tell later whether they are still true.
pub type FrameId = u64;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Observed {
    pub window: Option<Window>,
    pub whole_screen: bool,
    pub screenshot: Option<(FrameId, Placement)>,
    pub focused: Option<Control>,
    pub selected_text: Option<String>,
    pub tree: Option<Tree>,
    /// The age of the oldest cached control in the tree.
    pub age_ms: Option<u64>,
    pub stale_risk: Option<String>,
    pub next: Option<Advice>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Find {
    pub scope: Scope,
    pub selector: Selector,
    pub max_visited: usize,
    pub max_matches: usize,
    /// The time limit for reading each window.
    pub timeout_ms: Option<u64>,
    pub ocr: Ocr,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Found {
    /// The matching controls, each with the window that holds it.
    pub matches: Vec<(Handle, Control)>,
    pub total_matches: usize,
    pub near_misses: Vec<String>,
    pub visited: usize,
    /// Nothing matches, and pixels were searched too.
    pub has_read_pixels: bool,
    pub incomplete: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Source {
    Window(WindowRef),
    Control(ControlRef),
}

impl Source {
    pub fn window(&self) -> WindowRef {
        match self {
            Self::Window(window) => *window,
            Self::Control(control) => control.window(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Read {
    pub source: Source,
    pub range: Option<CellRange>,
    pub elements: Option<Elements>,
    /// As in an action.
    pub timeout_ms: Option<u64>,
    pub ocr: Ocr,
}

/// The elements of a page that a CSS selector matches, or one attribute of them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Elements {
    pub css: String,
    pub attribute: Option<String>,
}

/// Asks for a PNG of a window or a control once it is at rest, in which the matches of `masks` are painted over.
#[derive(Debug, Serialize, Deserialize)]
pub struct Picture {
    pub source: Source,
    pub masks: Vec<Selector>,
    pub timeout_ms: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pictured {
    pub is_still: bool,
    /// For each mask, how many controls it matched.
    pub masked: Vec<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Content {
    Text {
        text: String,
        source: String,
        incomplete: Option<String>,
    },
    /// Some or all of the text was recognised in pixels, so it may be misread or lack parts.
    Seen {
        text: String,
        incomplete: String,
    },
    Cells {
        range: CellRange,
        rows: Vec<Vec<String>>,
    },
}
