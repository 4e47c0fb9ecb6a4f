//! Translates an element's properties into a control, and decides which of its patterns are safe to use.

use super::patterns;
use super::properties::Properties;
use crate::windows::place::{MAX_NAME_CHARS, tidy_percent};
use deskglove_model::control::toolkits::{self, Clues, Quirks};
use deskglove_model::control::{ExpandCollapse, Internal, Markup, State, Toggle, ValueInput};
use deskglove_model::{Control, ControlAction, ControlType, text};
use windows::Win32::UI::Accessibility::*;

/// The control types in the order of their ids, from `UIA_ButtonControlTypeId` on.
const TYPES: [ControlType; 41] = {
    use ControlType::*;
    [
        Button,
        Calendar,
        CheckBox,
        ComboBox,
        Edit,
        Hyperlink,
        Image,
        ListItem,
        List,
        Menu,
        MenuBar,
        MenuItem,
        ProgressBar,
        RadioButton,
        ScrollBar,
        Slider,
        Spinner,
        StatusBar,
        Tab,
        TabItem,
        Text,
        ToolBar,
        ToolTip,
        Tree,
        TreeItem,
        Custom,
        Group,
        Thumb,
        DataGrid,
        DataItem,
        Document,
        SplitButton,
        Window,
        Pane,
        Header,
        HeaderItem,
        Table,
        TitleBar,
        Separator,
        SemanticZoom,
        AppBar,
    ]
};
/// No property says whether a field has several lines, so one that is this tall is taken to.
const MULTILINE_HEIGHT: i32 = 80;
/// MSAA's `STATE_SYSTEM_BUSY`, which browsers give a document while it loads.
const STATE_BUSY: i32 = 0x800;
/// Some providers cut a value at this length.
const SURE_VALUE_UNITS: usize = 4096;

/// One window may mix toolkits, so each element has quirks of its own.
fn quirks(element: &Properties) -> &'static Quirks {
    let uia_framework = &element.text(UIA_FrameworkIdPropertyId).unwrap_or_default();
    toolkits::recognize(Clues { uia_framework, ..Clues::default() })
}

fn control_type(element: &Properties) -> ControlType {
    let position = element.integer(UIA_ControlTypePropertyId).and_then(|id| id.checked_sub(UIA_ButtonControlTypeId.0));
    position.and_then(|position| TYPES.get(position as usize)).copied().unwrap_or_default()
}

fn state(element: &Properties, kind: ControlType) -> State {
    // An axis that cannot scroll has -1.
    let percent = |property| element.number(property).filter(|percent| *percent >= 0.0).map(tidy_percent);
    let toggles = [Toggle::Off, Toggle::On, Toggle::Indeterminate];
    // The third state is "partly expanded". The fourth, "leaf", has no counterpart.
    let expansions = [ExpandCollapse::Collapsed, ExpandCollapse::Expanded, ExpandCollapse::Expanded];
    State {
        toggle: element.integer(UIA_ToggleToggleStatePropertyId).and_then(|state| toggles.get(state as usize).copied()),
        expand_collapse: element
            .integer(UIA_ExpandCollapseExpandCollapseStatePropertyId)
            .and_then(|state| expansions.get(state as usize).copied()),
        selected: element.flag(UIA_SelectionItemIsSelectedPropertyId),
        read_only: element
            .flag(UIA_ValueIsReadOnlyPropertyId)
            .filter(|_| matches!(kind, ControlType::Edit | ControlType::Document)),
        offscreen: element.flag(UIA_IsOffscreenPropertyId),
        horizontal_scroll_percent: percent(UIA_ScrollHorizontalScrollPercentPropertyId),
        vertical_scroll_percent: percent(UIA_ScrollVerticalScrollPercentPropertyId),
    }
}

fn markup(element: &Properties, kind: ControlType, in_page: bool) -> Option<Markup> {
    let level = element.integer(UIA_HeadingLevelPropertyId).and_then(|id| id.checked_sub(HeadingLevel_None.0));
    match (kind, level) {
        (ControlType::Document, _) if quirks(element).documents_are_pages => Some(Markup::Page),
        (_, Some(level @ 1..=9)) => Some(Markup::Heading(level as u8)),
        _ if !in_page => None,
        (ControlType::Hyperlink, _) => element.text(UIA_ValueValuePropertyId).map(Markup::Link),
        (ControlType::Text, _) => Some(Markup::Inline),
        (ControlType::Group, _) => Some(Markup::Block),
        _ => None,
    }
}

fn value(element: &Properties, control: &Control, max_chars: usize) -> Option<String> {
    use ControlType::*;
    let own = element.text(UIA_ValueValuePropertyId);
    let is_whole = own
        .as_ref()
        .is_some_and(|own| own.encode_utf16().count() < SURE_VALUE_UNITS || own.chars().count() > max_chars);
    let number = || element.number(UIA_RangeValueValuePropertyId).map(|number| number.to_string());
    match control.control_type {
        // A page's value is its address.
        _ if control.password || matches!(control.internal.markup, Some(Markup::Page | Markup::Link(_))) => None,
        Slider | Spinner | ProgressBar => number().or(own),
        Edit | Document if !is_whole && element.is(UIA_IsTextPatternAvailablePropertyId) => {
            patterns::document_text(&element.0, max_chars).ok().or(own)
        }
        Edit | Document | DataItem => own,
        ComboBox => own.or_else(|| patterns::selected_name(&element.0).ok()),
        ScrollBar | TitleBar => None,
        _ => own.filter(|own| !own.is_empty() && *own != control.name),
    }
}

/// Sets the actions that the element's patterns add to those of its role, and those that a pattern performs well.
fn offer(element: &Properties, control: &mut Control) {
    use {ControlAction::*, ControlType as Type};
    let (quirks, kind, state) = (control.internal.quirks, control.control_type, &control.state);
    let takes_text = element.flag(UIA_ValueIsReadOnlyPropertyId) == Some(false);
    let takes_number = element.flag(UIA_RangeValueIsReadOnlyPropertyId) == Some(false);
    let sets_text = takes_text
        && element.text(UIA_ValueValuePropertyId).is_some()
        && !control.password
        && !quirks.set_value_skips_key_handlers;
    let invokes = element.is(UIA_IsInvokePatternAvailablePropertyId);
    let is_plain = state.toggle.is_none() && state.expand_collapse.is_none() && kind != Type::RadioButton;
    let settable = match kind {
        Type::Slider | Type::Spinner => takes_number || takes_text,
        Type::Document | Type::DataItem | Type::Custom => takes_text && control.internal.markup != Some(Markup::Page),
        _ => false,
    };
    // A page's own widgets know only the mouse and the keyboard.
    let is_safe = !quirks.actions_block_in_dialogs && !quirks.documents_are_pages;
    let expands_safely = is_safe || (kind == Type::TreeItem && !quirks.documents_are_pages);
    let is_button = matches!(kind, Type::CheckBox | Type::RadioButton | Type::Button | Type::MenuItem);
    let needs_a_click = is_button && quirks.button_patterns_skip_handlers;
    let native = [
        (Invoke, invokes && is_safe),
        (Toggle, state.toggle.is_some() && !needs_a_click),
        (Select, state.selected.is_some() && is_safe && !needs_a_click),
        (Expand, expands_safely),
        (Collapse, expands_safely),
        (ScrollIntoView, element.is(UIA_IsScrollItemPatternAvailablePropertyId)),
        (
            SetValue,
            match kind {
                Type::ComboBox => is_safe && state.expand_collapse.is_some(),
                Type::Slider | Type::Spinner => takes_number || sets_text,
                _ => sets_text,
            },
        ),
    ];
    let scrolls = [ScrollUp, ScrollDown, ScrollLeft, ScrollRight];
    control.actions = [(Invoke, invokes && (is_plain || kind == Type::SplitButton)), (SetValue, settable)]
        .into_iter()
        .filter(|pair| pair.1)
        .map(|pair| pair.0)
        .collect();
    control.internal.native_actions =
        native.into_iter().filter(|pair| pair.1).map(|pair| pair.0).chain(scrolls).collect();
    if kind == Type::ComboBox && takes_text {
        control.state.read_only = Some(false);
    }
}

/// Translates an element. The caller still has to apply its `Place`.
pub fn control(element: &Properties, id: String, in_page: bool, value_chars: usize) -> Control {
    let short = |property| text::prefix(&element.text(property).unwrap_or_default(), MAX_NAME_CHARS).to_owned();
    let (kind, rect) = (control_type(element), element.rect());
    let markup = markup(element, kind, in_page);
    let name = short(UIA_NamePropertyId);
    let mut control = Control {
        id,

        control_type: kind,
        // In a run of text, spaces separate it from its neighbours. Anywhere else they are padding.
        name: if markup == Some(Markup::Inline) { name } else { name.trim().into() },
        automation_id: short(UIA_AutomationIdPropertyId),
        class_name: short(UIA_ClassNamePropertyId),
        rect,
        enabled: element.flag(UIA_IsEnabledPropertyId) != Some(false),
        focused: element.is(UIA_HasKeyboardFocusPropertyId) && kind != ControlType::Window,

        password: element.is(UIA_IsPasswordPropertyId),
        range: element.number(UIA_RangeValueMinimumPropertyId).zip(element.number(UIA_RangeValueMaximumPropertyId)),
        state: state(element, kind),
        internal: Internal {
            framework: "uia".into(),
            quirks: quirks(element),
            focusable: element.is(UIA_IsKeyboardFocusablePropertyId)
                && !(kind == ControlType::RadioButton && quirks(element).focus_chooses_radio_buttons),
            grid: element.integer(UIA_GridRowCountPropertyId).is_some(),
            number: element.number(UIA_RangeValueValuePropertyId),
            value_input: match kind {
                ControlType::Slider => ValueInput::Arrows,
                ControlType::DataItem => ValueInput::Overtype,
                _ => ValueInput::Text,
            },
            loading: markup == Some(Markup::Page)
                && element.integer(UIA_LegacyIAccessibleStatePropertyId).is_some_and(|state| state & STATE_BUSY != 0),
            markup,
            ..Internal::default()
        },
        ..Control::default()
    };
    control.range = control.range.filter(|(least, greatest)| greatest > least && kind != ControlType::ScrollBar);
    control.value = value(element, &control, value_chars);
    control.value_truncated = control.value.as_mut().is_some_and(|value| text::truncate(value, value_chars));
    let has_lines = control.value.as_ref().is_some_and(|value| value.contains(['\n', '\r']));
    control.internal.multiline = kind == ControlType::Document
        || (kind == ControlType::Edit && (has_lines || rect.is_some_and(|rect| rect.height() >= MULTILINE_HEIGHT)));
    offer(element, &mut control);
    control.internal.hidden = control.state.offscreen == Some(true)
        && rect.is_none()
        && !element.is(UIA_IsScrollItemPatternAvailablePropertyId);
    control
}

/// Returns a cell's text. The value comes first, since an empty cell is named after its position.
pub fn cell_text(cell: &Properties, max_chars: usize) -> String {
    match control(cell, String::new(), false, max_chars) {
        Control { password: true, .. } => String::new(),
        read => cell
            .text(UIA_ValueValuePropertyId)
            .map_or(read.value.unwrap_or(read.name), |own| text::prefix(&own, max_chars).into()),
    }
}

/// Whether the control clips its children to its own rectangle.
pub fn clips(element: &Properties, control: &Control) -> bool {
    use ControlType::*;
    element.number(UIA_ScrollVerticalScrollPercentPropertyId).is_some()
        && !matches!(control.control_type, ComboBox | Tab | TabItem)
        || matches!(control.control_type, List | Tree | DataGrid | Table | Document)
        || control.class_name == "ScrollViewer"
}
