//! The control patterns, each with the refusals that its documentation names.

use super::client::{elements, uncached};
use super::com::{Raw, raw};
use super::widget::Widget;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use windows::Win32::Foundation::{E_INVALIDARG, E_NOINTERFACE};
use windows::Win32::UI::Accessibility::*;
use windows::core::{BSTR, GUID, HRESULT, Interface};

const INVALID_OPERATION: HRESULT = HRESULT(UIA_E_INVALIDOPERATION as i32);
const SCROLL_STEP: f64 = 10.0;

/// `before` is the text of the document that comes before the range.
fn text_range(before: &str, text: &str) -> IUIAutomationTextRange {
    double!(IUIAutomationTextRange, parts: parking_lot::Mutex<[String; 2]> = [before.into(), text.into()].into();
        MoveEndpointByUnit(endpoint: TextPatternRangeEndpoint, unit: TextUnit, count: i32, out: *mut i32) {
            if (endpoint, unit, count) != (TextPatternRangeEndpoint_Start, TextUnit_Document, -1) {
                return Err(E_INVALIDARG);
            }
            let mut parts = parts.lock();
            (*parts, *out) = ([String::new(), parts.concat()], -1)
        }
        GetText(max_units: i32, out: *mut Raw) {
            let units: Vec<u16> = parts.lock()[1].encode_utf16().collect();
            let length = if max_units == -1 { units.len() } else { max_units.try_into().map_err(|_| E_INVALIDARG)? };
            *out = BSTR::from_wide(&units[..length.min(units.len())]).into_raw() as Raw
        }
    )
}

/// The first of `texts` is the whole document, and the others are its selected parts.
fn text_ranges(texts: Vec<String>) -> IUIAutomationTextRangeArray {
    double!(IUIAutomationTextRangeArray, texts: Vec<String> = texts;
        Length(out: *mut i32) { *out = texts.len() as i32 - 1 }
        GetElement(index: i32, out: *mut Raw) {
            let text = texts.get(index as usize + 1).ok_or(E_INVALIDARG)?;
            *out = text_range(&texts[0][..texts[0].find(text).unwrap_or(0)], text).into_raw()
        }
    )
}

pub fn pattern(widget: &Arc<Widget>, id: UIA_PATTERN_ID, asked: GUID) -> Result<Raw, HRESULT> {
    if !widget.patterns.lock().contains(&id) {
        return Ok(std::ptr::null_mut());
    }
    macro_rules! offer {
        ($id:ident as $interface:ty, $this:ident; $($methods:tt)*) => {
            if id == $id && asked == <$interface>::IID {
                return Ok(double!($interface, $this: Arc<Widget> = widget.clone(); $($methods)*).into_raw());
            }
        };
    }
    offer!(UIA_InvokePatternId as IUIAutomationInvokePattern, it; Invoke() { it.receive("Invoke")? });
    offer!(UIA_VirtualizedItemPatternId as IUIAutomationVirtualizedItemPattern, it;
        Realize() { it.is_virtual.store(false, Ordering::Relaxed) }
    );
    offer!(UIA_TogglePatternId as IUIAutomationTogglePattern, it;
        Toggle() {
            it.receive("Toggle")?;
            let is_on = it.has(UIA_ToggleToggleStatePropertyId, ToggleState_On.0);
            it.set(UIA_ToggleToggleStatePropertyId, if is_on { ToggleState_Off.0 } else { ToggleState_On.0 })
        }
    );
    offer!(UIA_ExpandCollapsePatternId as IUIAutomationExpandCollapsePattern, it;
        Expand() {
            it.receive("Expand")?;
            it.set(UIA_ExpandCollapseExpandCollapseStatePropertyId, ExpandCollapseState_Expanded.0)
        }
        Collapse() {
            it.receive("Collapse")?;
            it.set(UIA_ExpandCollapseExpandCollapseStatePropertyId, ExpandCollapseState_Collapsed.0)
        }
    );
    offer!(UIA_SelectionItemPatternId as IUIAutomationSelectionItemPattern, it;
        Select() {
            it.receive("Select")?;
            for sibling in it.parent.as_ref().unwrap().children.lock().iter() {
                sibling.set(UIA_SelectionItemIsSelectedPropertyId, Arc::ptr_eq(sibling, it));
            }
        }
    );
    offer!(UIA_SelectionPatternId as IUIAutomationSelectionPattern, it;
        GetCurrentSelection(out: *mut Raw) {
            let is_selected = |child: &&Arc<Widget>| child.has(UIA_SelectionItemIsSelectedPropertyId, true);
            *out = elements(it.children.lock().iter().filter(is_selected).map(uncached).collect()).into_raw()
        }
    );
    offer!(UIA_ScrollItemPatternId as IUIAutomationScrollItemPattern, it;
        ScrollIntoView() {
            it.receive("ScrollIntoView")?;
            it.set(UIA_IsOffscreenPropertyId, false);
            it.set(UIA_BoundingRectanglePropertyId, [110.0, 120.0, 50.0, 20.0])
        }
    );
    offer!(UIA_ScrollPatternId as IUIAutomationScrollPattern, it;
        Scroll(horizontal: ScrollAmount, vertical: ScrollAmount) {
            let axes = [
                (UIA_ScrollHorizontalScrollPercentPropertyId, horizontal),
                (UIA_ScrollVerticalScrollPercentPropertyId, vertical),
            ];
            for (axis, amount) in axes.into_iter().filter(|(_, amount)| *amount != ScrollAmount_NoAmount) {
                if it.has(axis, UIA_ScrollPatternNoScroll) {
                    return Err(INVALID_OPERATION);
                }
                it.receive("Scroll")?;
                let steps = [(ScrollAmount_SmallDecrement, -SCROLL_STEP), (ScrollAmount_SmallIncrement, SCROLL_STEP)];
                it.set(axis, it.number(axis) + steps.iter().find(|step| step.0 == amount).ok_or(E_INVALIDARG)?.1);
            }
        }
    );
    offer!(UIA_ValuePatternId as IUIAutomationValuePattern, it;
        SetValue(text: Raw) {
            if text.is_null() {
                return Err(E_INVALIDARG);
            }
            if it.has(UIA_ValueIsReadOnlyPropertyId, true) {
                return Err(INVALID_OPERATION);
            }
            it.receive("SetValue")?;
            it.set(UIA_ValueValuePropertyId, ManuallyDrop::new(BSTR::from_raw(text.cast())).to_string().as_str())
        }
    );
    offer!(UIA_RangeValuePatternId as IUIAutomationRangeValuePattern, it;
        SetValue(number: f64) {
            if !(it.number(UIA_RangeValueMinimumPropertyId)..=it.number(UIA_RangeValueMaximumPropertyId)).contains(&number) {
                return Err(E_INVALIDARG);
            }
            it.receive("SetValue in range")?;
            it.set(UIA_RangeValueValuePropertyId, number)
        }
    );
    offer!(UIA_TextPatternId as IUIAutomationTextPattern, it;
        DocumentRange(out: *mut Raw) { *out = text_range("", &it.ranges.lock()[0]).into_raw() }
        GetSelection(out: *mut Raw) {
            let texts = it.ranges.lock().clone();
            *out = raw((texts.len() > 1).then(|| text_ranges(texts)))
        }
    );
    offer!(UIA_GridPatternId as IUIAutomationGridPattern, it;
        CurrentRowCount(out: *mut i32) { *out = it.number(UIA_GridRowCountPropertyId) as i32 }
        CurrentColumnCount(out: *mut i32) { *out = it.number(UIA_GridColumnCountPropertyId) as i32 }
        GetItem(row: i32, column: i32, out: *mut Raw) {
            let columns = it.number(UIA_GridColumnCountPropertyId) as i32;
            if !(0..it.number(UIA_GridRowCountPropertyId) as i32).contains(&row) || !(0..columns).contains(&column) {
                return Err(E_INVALIDARG);
            }
            *out = raw(it.children.lock().get((row * columns + column) as usize).map(uncached))
        }
    );
    Err(E_NOINTERFACE)
}
