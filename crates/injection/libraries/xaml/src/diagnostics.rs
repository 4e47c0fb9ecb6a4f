//! A safe wrapper of XAML's diagnostics. A method that takes a handle must be called on that object's UI thread.

pub use crate::interfaces::diagnostics::Handle;
use crate::interfaces::diagnostics::{EnumType, IVisualTreeService2, IVisualTreeServiceCallback, IXamlDiagnostics};
use crate::interfaces::output;
use crate::protocol::{Code, Refusal, Result};
use std::ptr::null_mut;
use windows::Win32::Foundation::SysAllocStringLen;
use windows::Win32::System::Com::CoTaskMemFree;
use windows::Win32::System::Ole::SafeArrayGetElement;
use windows_core::{BSTR, HRESULT, HSTRING, IInspectable, IUnknown, Interface, PCWSTR};

/// The flags in [`Value::bits`].
pub const IS_HANDLE: i64 = 0x1;
pub const IS_READ_ONLY: i64 = 0x2;
pub const IS_BINDING: i64 = 0x10;
pub const IS_NULL: i64 = 0x20;

/// An enum's numbers and names.
pub type Members = Vec<(i32, String)>;

/// A property's effective value.
pub struct Value {
    pub index: u32,
    pub name: String,
    pub declared_type: String,
    pub value_type: String,
    pub text: String,
    pub bits: i64,
    /// This `BaseValueSource` tells where the value comes from.
    pub source: i32,
}

/// Takes over an array that the runtime has allocated for its caller.
///
/// # Safety
/// `items` must be null, or `count` items from COM's allocator that have no other owner.
unsafe fn take_array<T>(items: *mut T, count: u32) -> Vec<T> {
    let count = if items.is_null() { 0 } else { count as usize };
    // SAFETY: each item is moved out once, before the memory is freed.
    unsafe {
        let taken = (0..count).map(|index| items.add(index).read()).collect();
        CoTaskMemFree(Some(items.cast_const().cast()));
        taken
    }
}

fn check(result: HRESULT, doing: &str) -> Result<()> {
    if result.is_ok() {
        return Ok(());
    }
    Err(Refusal::new(Code::Failed, format!("XAML failed to {doing}, with error {:#010x}", result.0)))
}

pub fn text_of(text: &BSTR) -> String {
    String::from_utf16_lossy(text)
}

fn members_of(listed: &EnumType) -> Members {
    let member = |index| {
        let (mut number, mut name) = (0, BSTR::new());
        // SAFETY: the arrays hold numbers and texts, and an index past their end is refused.
        unsafe {
            SafeArrayGetElement(listed.numbers.0, &index, (&raw mut number).cast()).ok()?;
            SafeArrayGetElement(listed.names.0, &index, (&raw mut name).cast()).ok()?;
        }
        Some((number, text_of(&name)))
    };
    (0..i32::MAX).map_while(member).collect()
}

pub struct Diagnostics {
    objects: IXamlDiagnostics,
    service: IVisualTreeService2,
    callback: IVisualTreeServiceCallback,
}

// SAFETY: the runtime has one such object for all its threads, and the callback may be called on any.
unsafe impl Send for Diagnostics {}
// SAFETY: the same holds for sharing it.
unsafe impl Sync for Diagnostics {}

impl Diagnostics {
    pub fn new(site: &IUnknown, callback: IVisualTreeServiceCallback) -> windows_core::Result<Self> {
        Ok(Self { objects: site.cast()?, service: site.cast()?, callback })
    }

    /// Has the runtime report every element to the callback, and from then on every change.
    pub fn advise(&self) -> Result<()> {
        // SAFETY: the call takes only a live interface.
        let result = unsafe { self.service.AdviseVisualTreeChange(&self.callback) };
        // A runtime keeps the callback even if one of its threads has failed to answer.
        check(result, "tell its tree").inspect_err(|_| self.unadvise())
    }

    pub fn unadvise(&self) {
        // SAFETY: the call takes only a live interface.
        let _ = unsafe { self.service.UnadviseVisualTreeChange(&self.callback) };
    }

    pub fn object(&self, handle: Handle) -> Option<IInspectable> {
        // SAFETY: the result outlives the call.
        output(|object| unsafe { self.objects.GetIInspectableFromHandle(handle, object) })?
    }

    /// Lists each enum's full name and its members.
    pub fn enums(&self) -> Result<Vec<(String, Members)>> {
        let (mut count, mut items) = (0, null_mut());
        // SAFETY: the results outlive the call, which hands the array over.
        let enums = unsafe {
            check(self.service.GetEnums(&mut count, &mut items), "list its enums")?;
            take_array(items, count)
        };
        Ok(enums.iter().map(|listed| (text_of(&listed.name), members_of(listed))).collect())
    }

    pub fn values(&self, handle: Handle) -> Result<Vec<Value>> {
        let (mut source_count, mut sources, mut value_count, mut values) = (0, null_mut(), 0, null_mut());
        // SAFETY: the results outlive the call, which hands both arrays over.
        let (sources, values) = unsafe {
            let result = self.service.GetPropertyValuesChain(
                handle,
                &mut source_count,
                &mut sources,
                &mut value_count,
                &mut values,
            );
            check(result, "list the properties")?;
            (take_array(sources, source_count), take_array(values, value_count))
        };
        let effective = values.iter().filter(|listed| !listed.is_overridden.as_bool()).map(|listed| Value {
            index: listed.index,
            name: text_of(&listed.name),
            declared_type: text_of(&listed.declared_type),
            value_type: text_of(&listed.value_type),
            text: text_of(&listed.value),
            bits: listed.metadata_bits,
            source: sources.get(listed.source_index as usize).map_or(0, |source| source.source),
        });
        Ok(effective.collect())
    }

    /// Returns `None` if the object has no property of this full name.
    pub fn index_of(&self, handle: Handle, name: &str) -> Option<u32> {
        let name = HSTRING::from(name);
        // SAFETY: the name and the result outlive the call.
        output(|index| unsafe { self.service.GetPropertyIndex(handle, PCWSTR(name.as_ptr()), index) })
    }

    pub fn get(&self, handle: Handle, index: u32) -> Option<IInspectable> {
        // SAFETY: the result outlives the call.
        let value = output(|value| unsafe { self.service.GetProperty(handle, index, value) });
        self.object(value.filter(|value| *value != 0)?)
    }

    /// Returns `None` if the text spells no value of that type.
    pub fn create(&self, type_name: &str, text: &str) -> Option<Handle> {
        let (type_name, text) = (allocated(type_name), allocated(text));
        // SAFETY: both texts and the result outlive the call.
        output(|made| unsafe { self.service.CreateInstance(&type_name, &text, made) })
    }

    /// A `value` of 0 sets the property to null.
    pub fn set(&self, handle: Handle, index: u32, value: Handle) -> Result<()> {
        // SAFETY: the call takes only numbers.
        check(unsafe { self.service.SetProperty(handle, value, index) }, "set it")
    }

    pub fn clear(&self, handle: Handle, index: u32) -> Result<()> {
        // SAFETY: the call takes only numbers.
        check(unsafe { self.service.ClearProperty(handle, index) }, "clear it")
    }
}

/// `BSTR::from` makes an empty text a null pointer, which the runtime might take for no value at all.
fn allocated(text: &str) -> BSTR {
    let units: Vec<u16> = text.encode_utf16().collect();
    // SAFETY: the number of units is passed with them.
    unsafe { SysAllocStringLen(Some(&units)) }
}
