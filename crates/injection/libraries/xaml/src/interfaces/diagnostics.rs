//! XAML's diagnostics, as xamlom.h declares them.

use windows::Win32::System::Com::SAFEARRAY;
use windows::Win32::System::Ole::SafeArrayDestroy;
use windows_core::{BOOL, BSTR, IInspectable, IUnknown, IUnknown_Vtbl, PCWSTR, Ref};

/// The diagnostics name an object by its address. 0 stands for null.
pub type Handle = u64;

/// The `VisualMutationType` of an element that joins a tree. The only other one is for an element that leaves.
pub const MUTATION_ADD: i32 = 0;

com_interface! {
    IXamlDiagnostics: IUnknown = "18c9e2b6-3f43-4116-9f2b-ff935d7770d2" {
        [GetDispatcher GetUiLayer GetApplication]
        fn GetIInspectableFromHandle(handle: Handle, object: *mut Option<IInspectable>);
    }
}

com_interface! {
    IVisualTreeService2: IUnknown = "130f5136-ec43-4f61-89c7-9801a36d2e95" {
        [] fn AdviseVisualTreeChange(callback: Ref<IVisualTreeServiceCallback>);
        [] fn UnadviseVisualTreeChange(callback: Ref<IVisualTreeServiceCallback>);
        [] fn GetEnums(count: *mut u32, enums: *mut *mut EnumType);
        [] fn CreateInstance(type_name: Ref<BSTR>, value: Ref<BSTR>, made: *mut Handle);
        [] fn GetPropertyValuesChain(
            handle: Handle,
            source_count: *mut u32,
            sources: *mut *mut PropertyChainSource,
            value_count: *mut u32,
            values: *mut *mut PropertyChainValue,
        );
        [] fn SetProperty(handle: Handle, value: Handle, index: u32);
        [] fn ClearProperty(handle: Handle, index: u32);
        [GetCollectionCount GetCollectionElements AddChild RemoveChild ClearChildren]
        fn GetPropertyIndex(handle: Handle, name: PCWSTR, index: *mut u32);
        [] fn GetProperty(handle: Handle, index: u32, value: *mut Handle);
    }
}

com_interface! {
    /// The callback owns the texts in `element`, and frees them by dropping it.
    IVisualTreeServiceCallback: IUnknown = "aa7a8931-80e4-4fec-8f3b-553f87b4966e" {
        [] fn OnVisualTreeChange(relation: ParentChildRelation, element: VisualElement, mutation: i32);
    }
}

#[repr(C)]
pub struct ParentChildRelation {
    pub parent: Handle,
    child: Handle,
    pub child_index: u32,
}

#[repr(C)]
struct SourceInfo {
    file_name: BSTR,
    line: u32,
    column: u32,
    char_position: u32,
    hash: BSTR,
}

#[repr(C)]
pub struct VisualElement {
    pub handle: Handle,
    source_info: SourceInfo,
    pub class: BSTR,
    pub name: BSTR,
    child_count: u32,
}

#[repr(C)]
pub struct PropertyChainSource {
    handle: Handle,
    target_type: BSTR,
    name: BSTR,
    /// This is a `BaseValueSource`.
    pub source: i32,
    source_info: SourceInfo,
}

#[repr(C)]
pub struct PropertyChainValue {
    pub index: u32,
    pub declared_type: BSTR,
    declaring_type: BSTR,
    pub value_type: BSTR,
    item_type: BSTR,
    pub value: BSTR,
    pub is_overridden: BOOL,
    pub metadata_bits: i64,
    pub name: BSTR,
    /// This indexes the sources that the same call returned.
    pub source_index: u32,
}

#[repr(C)]
pub struct EnumType {
    pub name: BSTR,
    pub numbers: SafeArray,
    pub names: SafeArray,
}

/// A SAFEARRAY that is destroyed with this value. It may be null.
#[repr(transparent)]
pub struct SafeArray(pub *mut SAFEARRAY);

impl Drop for SafeArray {
    fn drop(&mut self) {
        // SAFETY: the array has no other owner, and null is allowed.
        let _ = unsafe { SafeArrayDestroy(self.0) };
    }
}
