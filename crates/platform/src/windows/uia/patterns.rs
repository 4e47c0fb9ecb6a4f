//! The control patterns. Each function makes one change or one read, and the caller reads changes back.

use super::client::{explain, nullable};
use crate::Budget;
use crate::{Caret, not_offered};
use deskglove_model::cells::CellRange;
use deskglove_model::{Advice, Code, ControlAction, Dispatched, Error, Result};
use windows::Win32::UI::Accessibility::*;
use windows::core::{BSTR, Interface};

const MAX_SELECTED_RANGES: i32 = 100;
const MAX_CARET_UNITS: i32 = 8 << 20;

fn offered<T: Interface>(element: &IUIAutomationElement, id: UIA_PATTERN_ID) -> Result<Option<T>> {
    // SAFETY: the element is alive, and the interface is asked for by its own id.
    nullable(unsafe { element.GetCurrentPatternAs(id) }).map_err(|error| explain(error).or_dispatched(Dispatched::No))
}

fn pattern<T: Interface>(element: &IUIAutomationElement, id: UIA_PATTERN_ID) -> Result<T> {
    offered(element, id)?.ok_or_else(|| not_offered("that pattern any more"))
}

/// A change that is ready but for its last call, so that one whose caller has given up is never made.
pub type Change = Box<dyn FnOnce() -> windows::core::Result<()>>;

macro_rules! change {
    ($element:expr, $id:ident as $interface:ty, |$pattern:ident| $call:expr) => {{
        let $pattern: $interface = pattern($element, $id)?;
        // SAFETY: the pattern is alive, and takes only numbers and strings that the closure owns.
        Box::new(move || unsafe { $call }) as Change
    }};
}

pub fn action(element: &IUIAutomationElement, action: ControlAction) -> Result<Change> {
    use ControlAction::*;
    let amount = |step: i32| {
        [ScrollAmount_SmallDecrement, ScrollAmount_NoAmount, ScrollAmount_SmallIncrement][(step + 1) as usize]
    };
    Ok(match (action, action.scroll_step()) {
        (_, Some((x, y))) => {
            change!(element, UIA_ScrollPatternId as IUIAutomationScrollPattern, |it| it.Scroll(amount(x), amount(y)))
        }
        (Invoke, _) => change!(element, UIA_InvokePatternId as IUIAutomationInvokePattern, |it| it.Invoke()),
        (Toggle, _) => change!(element, UIA_TogglePatternId as IUIAutomationTogglePattern, |it| it.Toggle()),
        (Expand, _) => {
            change!(element, UIA_ExpandCollapsePatternId as IUIAutomationExpandCollapsePattern, |it| it.Expand())
        }
        (Collapse, _) => {
            change!(element, UIA_ExpandCollapsePatternId as IUIAutomationExpandCollapsePattern, |it| it.Collapse())
        }
        (Select, _) => {
            change!(element, UIA_SelectionItemPatternId as IUIAutomationSelectionItemPattern, |it| it.Select())
        }
        (ScrollIntoView, _) => {
            change!(element, UIA_ScrollItemPatternId as IUIAutomationScrollItemPattern, |it| it.ScrollIntoView())
        }
        _ => return Err(not_offered("that action")),
    })
}

pub fn set_text(element: &IUIAutomationElement, text: &str) -> Result<Change> {
    // An empty BSTR would be a null pointer, which providers refuse.
    let text = if text.is_empty() { empty_bstr() } else { BSTR::from(text) };
    Ok(change!(element, UIA_ValuePatternId as IUIAutomationValuePattern, |it| it.SetValue(&text)))
}

fn empty_bstr() -> BSTR {
    // SAFETY: the text is a constant that ends in NUL.
    unsafe { windows::Win32::Foundation::SysAllocString(windows::core::w!("")) }
}

/// Sets a number, as text where a spin box has no range pattern.
pub fn set_number(element: &IUIAutomationElement, number: f64) -> Result<Change> {
    match offered::<IUIAutomationRangeValuePattern>(element, UIA_RangeValuePatternId)? {
        // SAFETY: the pattern is alive.
        Some(range) => Ok(Box::new(move || unsafe { range.SetValue(number) })),
        None => set_text(element, &number.to_string()),
    }
}

pub fn focus(element: &IUIAutomationElement) -> Change {
    let element = element.clone();
    // SAFETY: the element is alive.
    Box::new(move || unsafe { element.SetFocus() })
}

/// Reads a little more than `max_chars`, so that the caller can tell that the text was cut.
fn text_in(range: &IUIAutomationTextRange, max_chars: usize) -> windows::core::Result<String> {
    let units = i32::try_from(max_chars.saturating_add(1).saturating_mul(2)).unwrap_or(i32::MAX);
    // SAFETY: the range is alive.
    Ok(String::from_utf16_lossy(&unsafe { range.GetText(units) }?))
}

pub fn document_text(element: &IUIAutomationElement, max_chars: usize) -> Result<String> {
    let text: IUIAutomationTextPattern = pattern(element, UIA_TextPatternId)?;
    // SAFETY: the pattern is alive.
    unsafe { text.DocumentRange() }.and_then(|range| text_in(&range, max_chars)).map_err(explain)
}

/// Returns the selected text. A bare caret is a selection without text, and counts as none.
pub fn selected_text(element: &IUIAutomationElement, max_chars: usize) -> Result<Option<String>> {
    let Some(text) = offered::<IUIAutomationTextPattern>(element, UIA_TextPatternId)? else { return Ok(None) };
    // SAFETY: the objects are alive, and each index is below the length.
    let read = || unsafe {
        let Some(ranges) = nullable(text.GetSelection())? else { return Ok(Vec::new()) };
        (0..ranges.Length()?.min(MAX_SELECTED_RANGES))
            .map(|index| text_in(&ranges.GetElement(index)?, max_chars))
            .collect()
    };
    let mut parts: Vec<String> = read().map_err(explain)?;
    parts.retain(|part| !part.is_empty());
    Ok((!parts.is_empty()).then(|| deskglove_model::text::prefix(&parts.join("\n"), max_chars).into()))
}

/// Returns the caret, counted in UTF-16 units. A text with several selections has none.
pub fn caret(element: &IUIAutomationElement) -> Option<Caret> {
    let text = offered::<IUIAutomationTextPattern>(element, UIA_TextPatternId).ok()??;
    // SAFETY: the objects are alive, and the index is below the length.
    let read = || unsafe {
        let Some(ranges) = nullable(text.GetSelection())? else { return windows::core::Result::Ok(None) };
        if ranges.Length()? != 1 {
            return Ok(None);
        }
        let units = |range: &IUIAutomationTextRange| range.GetText(MAX_CARET_UNITS).map(|text| text.len());
        let (range, length) = (ranges.GetElement(0)?, units(&text.DocumentRange()?)?);
        let selected = units(&range)?;
        // A range has no offsets, so it is stretched back to the start of the text and measured.
        range.MoveEndpointByUnit(TextPatternRangeEndpoint_Start, TextUnit_Document, -1)?;
        let end = units(&range)?;
        let is_whole = length < MAX_CARET_UNITS as usize && end <= length;
        Ok(end.checked_sub(selected).filter(|_| is_whole).map(|start| Caret { start, end, length }))
    };
    // Many providers implement only a part of the pattern.
    read().ok().flatten()
}

/// Returns the name of the item that a combo box without a text field shows.
pub fn selected_name(element: &IUIAutomationElement) -> Result<String> {
    let selection: IUIAutomationSelectionPattern = pattern(element, UIA_SelectionPatternId)?;
    // SAFETY: the objects are alive, and the index is below the length.
    let read = || unsafe {
        match nullable(selection.GetCurrentSelection())? {
            Some(items) if items.Length()? > 0 => Ok(String::from_utf16_lossy(&items.GetElement(0)?.CurrentName()?)),
            _ => Ok(String::new()),
        }
    };
    read().map_err(explain)
}

/// Has the app create an item of a virtual list.
pub fn realize(element: &IUIAutomationElement) -> windows::core::Result<()> {
    // SAFETY: the element is alive, and the interface is asked for by its own id.
    unsafe {
        element.GetCurrentPatternAs::<IUIAutomationVirtualizedItemPattern>(UIA_VirtualizedItemPatternId)?.Realize()
    }
}

pub fn cells(
    element: &IUIAutomationElement,
    range: &CellRange,
    budget: &Budget,
    text_of: impl Fn(&IUIAutomationElement) -> windows::core::Result<String>,
) -> Result<Vec<Vec<String>>> {
    let grid: IUIAutomationGridPattern = pattern(element, UIA_GridPatternId)?;
    // SAFETY: the pattern is alive.
    let (rows, columns) =
        unsafe { (grid.CurrentRowCount().map_err(explain)?, grid.CurrentColumnCount().map_err(explain)?) };
    let cell = |row, column| {
        budget.check()?;
        if budget.expired() {
            return Err(
                Error::new(Code::LimitExceeded, "the range took too long to read").next(Advice::ReadSmallerRange)
            );
        }
        // SAFETY: as above, and both numbers are below the grid's counts.
        let item = nullable(unsafe { grid.GetItem(row, column) }).map_err(explain)?;
        item.map_or(Ok(String::new()), |item| text_of(&item).map_err(explain))
    };
    let row =
        |row| range.columns.clone().take_while(|column| *column < columns).map(|column| cell(row, column)).collect();
    range.rows.clone().take_while(|row| *row < rows).map(row).collect()
}
