//! The one node of every tree, whatever its source. It uses UI Automation's vocabulary on every platform.

pub mod toolkits;

use crate::Rect;
use crate::ocr::Phrase;
use crate::text::{prefix, quoted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;
use toolkits::Quirks;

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

// A state that cannot be read is absent, and never false.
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

/// How a control takes a new value from the keyboard.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum ValueInput {
    /// It has text with a caret.
    #[default]
    Text,
    /// What is typed replaces the value, as in a sheet's cell or a part of a date.
    Overtype,
    /// It has text with a caret, but refuses any that is not a whole date. So each part is typed over by itself.
    Parts,
    /// Only the arrow keys change the value.
    Arrows,
}

/// Names the source that gave a control. Whatever is asked about the control later goes to that source.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SourceId {
    #[default]
    Accessibility,
    NativeWindows,
    /// Text that was recognised in the window's pixels.
    Pixels,
    /// Any other source, such as a framework's own tree or a plugin.
    Named(String),
}

impl SourceId {
    pub fn name(&self) -> &str {
        match self {
            Self::Accessibility => "accessibility",
            Self::NativeWindows => "native",
            Self::Pixels => "pixels",
            Self::Named(name) => name,
        }
    }
}

/// Present if the control is [text that was recognised in pixels](sight.md).
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ShownSource {
    Pixels,
}

/// All that is needed to ask about a control again: its source, and its id there.
#[derive(Debug, Clone, Copy)]
pub struct Address<'a> {
    pub source: &'a SourceId,
    pub id: &'a str,
}

/// One node of a tree. Trees are flat lists in document order, nested by `depth`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Control {
    /// The agent fills this in, so a source need not.
    pub source: SourceId,
    /// An opaque id that lasts as long as the control, and that no other control on the desktop has.
    pub id: String,
    pub depth: u32,
    pub control_type: ControlType,
    pub name: String,
    pub automation_id: String,
    pub class_name: String,
    pub rect: Option<Rect>,
    pub enabled: bool,
    pub focused: bool,
    /// The control holds a password, whose text is never read out.
    pub password: bool,
    pub value: Option<String>,
    pub value_truncated: bool,
    /// Its name was recognised in pixels, and without confidence.
    pub doubtful: bool,
    /// The least and greatest value of a slider or spin box.
    pub range: Option<(f64, f64)>,
    pub actions: Vec<ControlAction>,
    pub state: State,
    /// A note on the children that were left out, if any were.
    pub omitted: Option<String>,
    #[serde(skip)]
    pub internal: Internal,
}

/// The part of a control that only the agent needs, for its checks and for live trees. It is not sent to the host.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Internal {
    // Where the control is.
    /// The area through which the control can be seen: its window, narrowed by whatever scrolls it.
    pub viewport: Rect,
    /// The control is not shown at all, as opposed to being scrolled away.
    pub hidden: bool,
    pub in_popup: bool,
    /// The control is part of a web page.
    pub in_page: bool,
    /// The control is an entry of a menu bar.
    pub in_menu_bar: bool,
    /// The control is a button or an item that is known to open a menu, though it may not tell whether that is open.
    pub opens_menu: bool,
    /// The id of the dialog around the control, if that is drawn inside its window, as a page's dialogs are.
    pub inner_dialog: Option<String>,
    /// It is a part of a spin box, which may write its number anew.
    pub in_spin_box: bool,
    /// The control lies in a window whose position is not known, and so has no `rect`.
    pub unplaced: bool,

    // How it can be operated.
    /// The actions that its source performs well. The others need real input.
    pub native_actions: Vec<ControlAction>,
    /// The control can be given the keyboard without a click.
    pub focusable: bool,
    /// Its app ignores a click that comes just after the control has appeared.
    pub ignores_early_clicks: bool,
    /// Whether the control is the button that Enter presses, if its toolkit tells.
    pub is_default: Option<bool>,
    pub value_input: ValueInput,
    /// The part of the control that takes a click for it, if the rest does not.
    pub face: Option<Rect>,
    /// Where a click expands or collapses a row, and does nothing else.
    pub expander: Option<Rect>,
    pub quirks: &'static Quirks,

    // What it holds.
    pub multiline: bool,
    /// The number of a slider or spin box, which its value may show with a unit or as a word.
    pub number: Option<f64>,
    /// How far the control has scrolled right and down, in any unit. A percentage is too coarse to show one step.
    pub scroll_offsets: [Option<f64>; 2],
    /// The control is a page that is still loading, so more may come into it.
    pub loading: bool,
    /// The control is a browser's button that would now stop a page from loading.
    pub stops_loading: bool,
    /// Its cells can be read by row and column, whatever its type.
    pub grid: bool,
    pub markup: Option<Markup>,
    /// How many characters a password control holds, if its toolkit tells.
    pub password_chars: Option<usize>,
    /// The words that were recognised in pixels. Names are compared with these, since they may be misread.
    pub phrase: Option<Phrase>,

    // How live trees show it.
    /// The name of its toolkit, or else of the interface that it was read through.
    pub framework: Cow<'static, str>,
    /// What a framework's own tree calls this kind of node, such as `div`. It is shown in place of `control_type`.
    pub own_type: Option<String>,
    /// What its toolkit says of the control in its own words.
    pub attributes: BTreeMap<String, String>,
    /// The system's number for the native window that the control is, or that this root of a framework's tree lies in.
    pub native_window: Option<u64>,
}

impl Control {
    pub fn address(&self) -> Address<'_> {
        Address { source: &self.source, id: &self.id }
    }

    /// Whether it was recognised in pixels, so that only its text and its place are known.
    pub fn is_seen(&self) -> bool {
        self.source == SourceId::Pixels
    }

    pub fn shown_source(&self) -> Option<ShownSource> {
        self.is_seen().then_some(ShownSource::Pixels)
    }

    /// Whether it is enabled, if that is known.
    pub fn is_enabled(&self) -> Option<bool> {
        (!self.is_seen()).then_some(self.enabled)
    }

    pub fn on_screen(&self) -> bool {
        self.state.offscreen != Some(true)
    }

    pub fn visible_rect(&self) -> Option<Rect> {
        self.rect.filter(|_| self.on_screen())?.intersect(&self.internal.viewport)
    }

    /// The visible part in which a click operates the control.
    pub fn clickable_rect(&self) -> Option<Rect> {
        let visible = self.visible_rect()?;
        self.internal.face.map_or(Some(visible), |face| face.intersect(&visible))
    }

    pub fn can(&self, action: ControlAction) -> bool {
        self.actions.contains(&action)
    }

    /// Whether typed text lands in this control's own value.
    pub fn takes_text(&self) -> bool {
        use ControlType::*;
        match self.control_type {
            Edit | Spinner | Document => {
                self.can(ControlAction::SetValue) && self.internal.value_input != ValueInput::Arrows
            }
            ComboBox | Text => self.state.read_only == Some(false),
            _ => false,
        }
    }

    /// Whether the control is a paragraph of a document that can be edited.
    pub fn is_paragraph(&self) -> bool {
        self.control_type == ControlType::Text && self.takes_text()
    }

    pub fn is_row(&self) -> bool {
        matches!(self.control_type, ControlType::ListItem | ControlType::DataItem | ControlType::TreeItem)
    }

    /// Returns the control's value, or the text of a label.
    pub fn shown_value(&self) -> Option<&str> {
        self.value.as_deref().or((self.control_type == ControlType::Text).then_some(&self.name))
    }

    pub fn describe(&self) -> String {
        format!("{:?} {}", self.control_type, quoted(prefix(&self.name, 80)))
    }

    /// Marks the control as a password's, and removes all that would give its text away.
    pub fn conceal(&mut self) {
        self.password = true;
        self.value = None;
        self.value_truncated = false;
        self.internal.attributes.retain(|name, _| !holds_the_value(name));
    }
}

/// Whether an attribute or property of this name would give a password away.
pub fn holds_the_value(name: &str) -> bool {
    ["value", "text", "selectedtext", "password", "preedittext", "attribute.value"]
        .iter()
        .any(|known| name.eq_ignore_ascii_case(known))
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tree {
    pub controls: Vec<Control>,
    /// The reason why controls may be missing. An incomplete tree never proves that a control is absent.
    pub incomplete: Option<String>,
}

/// Returns the control that has the keyboard. Containers and current tabs may claim it too, so a text field wins, and
/// otherwise the last claim.
pub fn focused(controls: &[Control]) -> Option<&Control> {
    controls.iter().filter(|control| control.focused).max_by_key(|control| control.takes_text())
}

/// The descendants of the control at `position`.
pub fn descendants(controls: &[Control], position: usize) -> &[Control] {
    let below = &controls[position + 1..];
    &below[..below.iter().take_while(|control| control.depth > controls[position].depth).count()]
}

/// The positions of the ancestors of the control at `position`, nearest first.
pub fn ancestors(controls: &[Control], position: usize) -> impl Iterator<Item = usize> {
    let parent = |child: &usize| controls[..*child].iter().rposition(|control| control.depth < controls[*child].depth);
    std::iter::successors(parent(&position), parent)
}

#[cfg(test)]
pub(crate) fn sample(depth: u32, control_type: ControlType, name: &str) -> Control {
    Control { id: name.into(), depth, control_type, name: name.into(), enabled: true, ..Control::default() }
}
