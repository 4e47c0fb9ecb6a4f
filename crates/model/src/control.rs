//! Controls, in UI Automation's vocabulary on every platform.

pub mod toolkits;

use crate::Rect;
use crate::text::{prefix, quoted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

/// No control of an observed tree was read longer ago than this.
pub const MAX_AGE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ControlType {
    AppBar,
    Button,
    Calendar,
    CheckBox,
    ComboBox,
    #[default]
    Custom,
    DataGrid,
    DataItem,
    Document,
    Edit,
    Group,
    Header,
    HeaderItem,
    Hyperlink,
    Image,
    List,
    ListItem,
    Menu,
    MenuBar,
    MenuItem,
    Pane,
    ProgressBar,
    RadioButton,
    ScrollBar,
    SemanticZoom,
    Separator,
    Slider,
    Spinner,
    SplitButton,
    StatusBar,
    Tab,
    TabItem,
    Table,
    Text,
    Thumb,
    TitleBar,
    ToolBar,
    ToolTip,
    Tree,
    TreeItem,
    Window,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ControlAction {
    Invoke,
    Toggle,
    Expand,
    Collapse,
    Select,
    SetValue,
    ScrollIntoView,
    ScrollUp,
    ScrollDown,
    ScrollLeft,
    ScrollRight,
}

impl ControlAction {
    /// The wheel notches, right and down, that make one step of a scroll action.
    pub fn scroll_step(self) -> Option<(i32, i32)> {
        match self {
            Self::ScrollUp => Some((0, -1)),
            Self::ScrollDown => Some((0, 1)),
            Self::ScrollLeft => Some((-1, 0)),
            Self::ScrollRight => Some((1, 0)),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Toggle {
    On,
    Off,
    Indeterminate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExpandCollapse {
    Expanded,
    Collapsed,
}

// What cannot be read is absent, never false.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct State {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toggle: Option<Toggle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expand_collapse: Option<ExpandCollapse>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selected: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offscreen: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub horizontal_scroll_percent: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vertical_scroll_percent: Option<f64>,
}

impl State {
    /// Whether everything that `wanted` names is known and equal.
    pub fn satisfies(&self, wanted: &State) -> bool {
        fn agrees<T: PartialEq>(actual: Option<T>, wanted: Option<T>) -> bool {
            wanted.is_none() || actual == wanted
        }
        agrees(self.toggle, wanted.toggle)
            && agrees(self.expand_collapse, wanted.expand_collapse)
            && agrees(self.selected, wanted.selected)
            && agrees(self.read_only, wanted.read_only)
            && agrees(self.offscreen, wanted.offscreen)
            && agrees(self.horizontal_scroll_percent, wanted.horizontal_scroll_percent)
            && agrees(self.vertical_scroll_percent, wanted.vertical_scroll_percent)
    }
}

/// A control's part in a document.
#[derive(Debug, Clone, PartialEq)]
pub enum Markup {
    Page,
    Block,
    Heading(u8),
    Link(String),
    Row,
    /// A run of text that flows with its neighbours.
    Inline,
}

/// One node of a tree. Trees are flat lists in document order, nested by `depth`.
/// The fields that are skipped serve the agent's checks and never leave it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Control {
    /// Opaque, and stable for as long as the control lives.
    pub id: String,
    pub depth: u32,
    pub control_type: ControlType,
    pub name: String,
    pub automation_id: String,
    pub class_name: String,
    pub rect: Option<Rect>,
    pub enabled: bool,
    pub focused: bool,
    /// Its text is never read out.
    pub password: bool,
    pub value: Option<String>,
    pub value_truncated: bool,
    /// The least and greatest value of a slider or spin box.
    pub range: Option<(f64, f64)>,
    pub actions: Vec<ControlAction>,
    pub state: State,
    /// Which of its children were left out, if any.
    pub omitted: Option<String>,
    /// How many characters a password control holds, where its toolkit tells.
    #[serde(skip)]
    pub password_chars: Option<usize>,
    /// The actions that its toolkit performs well. The others need real input.
    #[serde(skip)]
    pub native_actions: Vec<ControlAction>,
    /// The area through which it can be seen: its window, narrowed by whatever scrolls it.
    #[serde(skip)]
    pub viewport: Rect,
    /// Not shown at all, as opposed to scrolled away.
    #[serde(skip)]
    pub hidden: bool,
    #[serde(skip)]
    pub in_popup: bool,
    /// It lies in a window whose position is not known, and so has no `rect`.
    #[serde(skip)]
    pub unplaced: bool,
    /// Part of a web page.
    #[serde(skip)]
    pub in_page: bool,
    /// It can be given the keyboard without a click.
    #[serde(skip)]
    pub focusable: bool,
    /// Its app ignores a click that comes just after it appeared.
    #[serde(skip)]
    pub arms_late: bool,
    #[serde(skip)]
    pub multiline: bool,
    /// Its cells can be read by row and column, whatever its type.
    #[serde(skip)]
    pub grid: bool,
    #[serde(skip)]
    pub markup: Option<Markup>,
    /// The toolkit, or else the interface that it was read through.
    #[serde(skip)]
    pub framework: &'static str,
    /// What its toolkit says of it in its own words.
    #[serde(skip)]
    pub attributes: BTreeMap<String, String>,
}

impl Control {
    pub fn on_screen(&self) -> bool {
        self.state.offscreen != Some(true)
    }

    pub fn visible_rect(&self) -> Option<Rect> {
        self.rect.filter(|_| self.on_screen())?.intersect(&self.viewport)
    }

    pub fn can(&self, action: ControlAction) -> bool {
        self.actions.contains(&action)
    }

    /// Whether typed text lands in this control's own value.
    pub fn takes_text(&self) -> bool {
        use ControlType::*;
        match self.control_type {
            Edit | Spinner | Document => self.can(ControlAction::SetValue),
            ComboBox => self.state.read_only == Some(false),
            _ => false,
        }
    }

    /// Its value, or for a label, its text.
    pub fn shown_value(&self) -> Option<&str> {
        self.value.as_deref().or((self.control_type == ControlType::Text).then_some(&self.name))
    }

    pub fn describe(&self) -> String {
        format!("{:?} {}", self.control_type, quoted(prefix(&self.name, 80)))
    }

    pub fn conceal(&mut self) {
        self.password = true;
        self.value = None;
        self.value_truncated = false;
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tree {
    pub controls: Vec<Control>,
    /// Why controls may be missing. Such a tree never proves that one is absent.
    pub incomplete: Option<String>,
}

/// The control with the keyboard. Containers and current tabs may claim it too, so a text field or the last one wins.
pub fn focused(controls: &[Control]) -> Option<&Control> {
    controls.iter().filter(|control| control.focused).max_by_key(|control| control.takes_text())
}

/// The descendants of the control at `position`.
pub fn descendants(controls: &[Control], position: usize) -> &[Control] {
    let below = &controls[position + 1..];
    &below[..below.iter().take_while(|control| control.depth > controls[position].depth).count()]
}

#[cfg(test)]
pub(crate) fn sample(depth: u32, control_type: ControlType, name: &str) -> Control {
    Control { id: name.into(), depth, control_type, name: name.into(), enabled: true, ..Control::default() }
}
