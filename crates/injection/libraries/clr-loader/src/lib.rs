//! The library that a .NET app is made to load. It asks the app's own runtime to start the managed helper.

#![cfg(windows)]
#![allow(unsafe_code, reason = "the runtime's hosting API is COM")]

mod interfaces;

use interfaces::{CLSID_META_HOST, CLSID_RUNTIME_HOST, ICLRMetaHost, ICLRRuntimeHost, ICLRRuntimeInfo};
use std::ffi::c_void;
use std::mem::transmute_copy;
use windows::Win32::Foundation::E_NOINTERFACE;
use windows::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_core::{GUID, HRESULT, Interface, PCSTR, PCWSTR, Result, s, w};

const HOST_E_CLRNOTAVAILABLE: HRESULT = HRESULT(0x8013_1023_u32 as i32);

type GetClrRuntimeHost = unsafe extern "system" fn(*const GUID, *mut *mut c_void) -> HRESULT;
type ClrCreateInstance = unsafe extern "system" fn(*const GUID, *const GUID, *mut *mut c_void) -> HRESULT;

/// Finds a function in a library that the app has loaded already.
///
/// # Safety
/// Both names must end in NUL, and the function must be of type `F`.
unsafe fn export<F>(library: PCWSTR, function: PCSTR) -> Option<F> {
    // SAFETY: the caller vouches for the names and the type.
    unsafe { GetProcAddress(GetModuleHandleW(library).ok()?, function).map(|address| transmute_copy(&address)) }
}

/// Takes the object from a call that is given an interface's id and a place for the result.
fn request<I: Interface>(call: impl FnOnce(*const GUID, *mut *mut c_void) -> HRESULT) -> Result<I> {
    let mut object: Option<I> = None;
    call(&I::IID, (&raw mut object).cast()).ok()?;
    object.ok_or(E_NOINTERFACE.into())
}

/// Finds the runtime that the app runs on: .NET, or else .NET Framework 4.
fn runtime_host() -> Result<ICLRRuntimeHost> {
    // SAFETY: the types are those of mscoree.h and metahost.h, and every argument outlives its call.
    unsafe {
        if let Some(get_host) = export::<GetClrRuntimeHost>(w!("coreclr.dll"), s!("GetCLRRuntimeHost")) {
            return request(|id, host| get_host(id, host));
        }
        let create =
            export::<ClrCreateInstance>(w!("mscoree.dll"), s!("CLRCreateInstance")).ok_or(HOST_E_CLRNOTAVAILABLE)?;
        let meta_host: ICLRMetaHost = request(|id, meta_host| create(&CLSID_META_HOST, id, meta_host))?;
        let runtime: ICLRRuntimeInfo = request(|id, runtime| meta_host.GetRuntime(w!("v4.0.30319"), id, runtime))?;
        request(|id, host| runtime.GetInterface(&CLSID_RUNTIME_HOST, id, host))
    }
}

/// The agent calls this on a new thread of the app.
///
/// # Safety
/// `texts` must be two texts in a row, each ending in NUL: the helper's path, then its argument.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn start(texts: PCWSTR) -> HRESULT {
    // SAFETY: the caller vouches for the texts, and the helper's result outlives the call.
    let execute = |host: ICLRRuntimeHost| unsafe {
        let (path, argument) = (texts, PCWSTR(texts.0.add(texts.len() + 1)));
        host.ExecuteInDefaultAppDomain(path, w!("Deskglove.Helper"), w!("Start"), argument, &mut 0)
    };
    runtime_host().map_or_else(|error| error.code(), execute)
}
