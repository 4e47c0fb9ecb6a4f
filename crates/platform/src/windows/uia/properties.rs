//! An element's cached properties. One that its provider does not support is `None`, never a default.

use crate::windows::win32::Hwnd;
use deskglove_model::Rect;
use windows::Win32::System::Variant::*;
use windows::Win32::UI::Accessibility::*;

pub const CACHED: [UIA_PROPERTY_ID; 30] = [
    UIA_RuntimeIdPropertyId,
    UIA_ControlTypePropertyId,
    UIA_NamePropertyId,
    UIA_AutomationIdPropertyId,
    UIA_ClassNamePropertyId,
    UIA_FrameworkIdPropertyId,
    UIA_NativeWindowHandlePropertyId,
    UIA_BoundingRectanglePropertyId,
    UIA_IsEnabledPropertyId,
    UIA_IsOffscreenPropertyId,
    UIA_IsPasswordPropertyId,
    UIA_HasKeyboardFocusPropertyId,
    UIA_IsKeyboardFocusablePropertyId,
    UIA_HeadingLevelPropertyId,
    UIA_IsInvokePatternAvailablePropertyId,
    UIA_IsScrollItemPatternAvailablePropertyId,
    UIA_IsTextPatternAvailablePropertyId,
    UIA_ValueValuePropertyId,
    UIA_ValueIsReadOnlyPropertyId,
    UIA_RangeValueValuePropertyId,
    UIA_RangeValueMinimumPropertyId,
    UIA_RangeValueMaximumPropertyId,
    UIA_RangeValueIsReadOnlyPropertyId,
    UIA_ToggleToggleStatePropertyId,
    UIA_ExpandCollapseExpandCollapseStatePropertyId,
    UIA_SelectionItemIsSelectedPropertyId,
    UIA_ScrollHorizontalScrollPercentPropertyId,
    UIA_ScrollVerticalScrollPercentPropertyId,
    UIA_GridRowCountPropertyId,
    UIA_LegacyIAccessibleStatePropertyId,
];

const MAX_ARRAY_LENGTH: u32 = 64;

#[derive(Clone)]
pub struct Properties(pub IUIAutomationElement);

impl Properties {
    /// Reads a property if it has the type `kind`. The marker for "not supported" is an object, and so never has.
    fn read<T>(&self, property: UIA_PROPERTY_ID, kind: VARENUM, take: impl FnOnce(&VARIANT_0_0_0) -> T) -> Option<T> {
        // SAFETY: the element is alive, and every VARIANT has this form.
        unsafe {
            let value = self.0.GetCachedPropertyValueEx(property, true).ok()?;
            (value.Anonymous.Anonymous.vt == kind).then(|| take(&value.Anonymous.Anonymous.Anonymous))
        }
    }

    pub fn flag(&self, property: UIA_PROPERTY_ID) -> Option<bool> {
        // SAFETY: `read` has checked the type.
        self.read(property, VT_BOOL, |value| unsafe { value.boolVal }.as_bool())
    }

    pub fn is(&self, property: UIA_PROPERTY_ID) -> bool {
        self.flag(property) == Some(true)
    }

    pub fn integer(&self, property: UIA_PROPERTY_ID) -> Option<i32> {
        // SAFETY: `read` has checked the type.
        self.read(property, VT_I4, |value| unsafe { value.lVal })
    }

    pub fn number(&self, property: UIA_PROPERTY_ID) -> Option<f64> {
        // SAFETY: `read` has checked the type.
        self.read(property, VT_R8, |value| unsafe { value.dblVal }).filter(|number| number.is_finite())
    }

    pub fn text(&self, property: UIA_PROPERTY_ID) -> Option<String> {
        // SAFETY: `read` has checked the type.
        self.read(property, VT_BSTR, |value| String::from_utf16_lossy(unsafe { &value.bstrVal }))
    }

    fn array<T: Copy>(&self, property: UIA_PROPERTY_ID, kind: VARENUM) -> Option<Vec<T>> {
        // SAFETY: `read` has checked the type, and the array's own header gives the size and number of its elements.
        self.read(property, VT_ARRAY | kind, |value| unsafe {
            let array = value
                .parray
                .as_ref()
                .filter(|array| array.cDims == 1 && array.cbElements as usize == size_of::<T>())?;
            let length = Some(array.rgsabound[0].cElements).filter(|length| (1..=MAX_ARRAY_LENGTH).contains(length))?;
            Some(std::slice::from_raw_parts(array.pvData.cast::<T>(), length as usize).to_vec())
        })?
    }

    pub fn runtime_id(&self) -> Option<Vec<i32>> {
        self.array(UIA_RuntimeIdPropertyId, VT_I4)
    }

    /// Returns the element's rectangle in physical pixels.
    pub fn rect(&self) -> Option<Rect> {
        let [left, top, width, height] = self.array::<f64>(UIA_BoundingRectanglePropertyId, VT_R8)?[..] else {
            return None;
        };
        Some(Rect::at(left.round() as i32, top.round() as i32, width.round() as i32, height.round() as i32))
            .filter(|rect| !rect.is_empty())
    }

    pub fn window(&self) -> Option<Hwnd> {
        self.integer(UIA_NativeWindowHandlePropertyId).filter(|handle| *handle != 0).map(|handle| Hwnd(handle as u32))
    }
}
