//! The hosting interfaces of mscoree.h and metahost.h, each as far as the last method that is called.
//!
//! A private method only holds its place in the table, so its parameters are left out.

#![allow(non_snake_case, reason = "the methods keep the names that Microsoft documents")]

use std::ffi::c_void;
use windows_core::{GUID, HRESULT, IUnknown, IUnknown_Vtbl, PCWSTR, interface};

pub const CLSID_META_HOST: GUID = GUID::from_u128(0x9280188d_0e8e_4867_b30c_7fa83884e8de);
pub const CLSID_RUNTIME_HOST: GUID = GUID::from_u128(0x90f1a06e_7712_4762_86b5_7a5eba6bdb02);

#[interface("d332db9e-b9b3-4125-8207-a14884f53216")]
pub unsafe trait ICLRMetaHost: IUnknown {
    pub fn GetRuntime(&self, version: PCWSTR, id: *const GUID, runtime: *mut *mut c_void) -> HRESULT;
}

#[interface("bd39d1d2-ba2f-486a-89b0-b4b0cb466891")]
pub unsafe trait ICLRRuntimeInfo: IUnknown {
    fn GetVersionString(&self) -> HRESULT;
    fn GetRuntimeDirectory(&self) -> HRESULT;
    fn IsLoaded(&self) -> HRESULT;
    fn LoadErrorString(&self) -> HRESULT;
    fn LoadLibrary(&self) -> HRESULT;
    fn GetProcAddress(&self) -> HRESULT;
    pub fn GetInterface(&self, class: *const GUID, id: *const GUID, object: *mut *mut c_void) -> HRESULT;
}

#[interface("90f1a06c-7712-4762-86b5-7a5eba6bdb02")]
pub unsafe trait ICLRRuntimeHost: IUnknown {
    fn Start(&self) -> HRESULT;
    fn Stop(&self) -> HRESULT;
    fn SetHostControl(&self) -> HRESULT;
    fn GetCLRControl(&self) -> HRESULT;
    fn UnloadAppDomain(&self) -> HRESULT;
    fn ExecuteInAppDomain(&self) -> HRESULT;
    fn GetCurrentAppDomainId(&self) -> HRESULT;
    fn ExecuteApplication(&self) -> HRESULT;
    pub fn ExecuteInDefaultAppDomain(
        &self,
        assembly: PCWSTR,
        class: PCWSTR,
        method: PCWSTR,
        argument: PCWSTR,
        result: *mut u32,
    ) -> HRESULT;
}
