//! Joins a runtime's diagnostics.
//!
//! The runtime loads this library as a COM server and creates a [`Site`], to which it hands the diagnostics.
//! From then on it reports each change of a tree to a [`TreeCallback`].

use crate::diagnostics::{Diagnostics, text_of};
use crate::interfaces::diagnostics::{
    IVisualTreeServiceCallback, IVisualTreeServiceCallback_Impl, MUTATION_ADD, ParentChildRelation, VisualElement,
};
use crate::protocol::{Code, Refusal, Result};
use crate::runtime::{RUNTIMES, Runtime, lock};
use crate::winrt::export;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::{Duration, Instant};
use windows::Win32::Foundation::{CLASS_E_CLASSNOTAVAILABLE, E_NOINTERFACE, ERROR_NOT_FOUND, HMODULE, S_OK};
use windows::Win32::System::Com::{IClassFactory, IClassFactory_Impl};
use windows::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleFileNameW, GetModuleHandleExW,
};
use windows::Win32::System::Ole::{IObjectWithSite, IObjectWithSite_Impl};
use windows_core::{BOOL, GUID, HRESULT, HSTRING, IUnknown, Interface, PCWSTR, Ref, implement, s, w};

/// Each XAML thread in the user's session takes the next free endpoint number, so the app's may be a high one.
const MAX_ENDPOINTS: u32 = 10_000;
const SITE_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_PATH_UNITS: usize = 32_768;

#[implement(IClassFactory)]
struct Factory(&'static Runtime);

impl IClassFactory_Impl for Factory_Impl {
    fn CreateInstance(&self, _: Ref<IUnknown>, id: *const GUID, made: *mut *mut c_void) -> windows_core::Result<()> {
        // SAFETY: COM's caller passes an id and a place for the result.
        unsafe { IObjectWithSite::from(Site(self.0)).query(id, made) }.ok()
    }

    fn LockServer(&self, _: BOOL) -> windows_core::Result<()> {
        Ok(())
    }
}

#[implement(IObjectWithSite)]
struct Site(&'static Runtime);

impl IObjectWithSite_Impl for Site_Impl {
    fn SetSite(&self, site: Ref<IUnknown>) -> windows_core::Result<()> {
        if let Some(site) = site.as_ref() {
            let _ = self.0.diagnostics.set(Diagnostics::new(site, TreeCallback(self.0).into())?);
        }
        Ok(())
    }

    fn GetSite(&self, _: *const GUID, site: *mut *mut c_void) -> windows_core::Result<()> {
        // SAFETY: COM's caller passes a place for the result.
        unsafe { site.write(null_mut()) };
        Err(E_NOINTERFACE.into())
    }
}

#[implement(IVisualTreeServiceCallback)]
struct TreeCallback(&'static Runtime);

impl IVisualTreeServiceCallback_Impl for TreeCallback_Impl {
    unsafe fn OnVisualTreeChange(&self, relation: ParentChildRelation, element: VisualElement, change: i32) -> HRESULT {
        let mut mirror = lock(&self.0.mirror);
        match change {
            _ if element.handle == 0 => {}
            MUTATION_ADD => {
                let (class, name) = (text_of(&element.class), text_of(&element.name));
                mirror.add(element.handle, relation.parent, relation.child_index as usize, &class, &name);
            }
            _ => mirror.remove(element.handle),
        }
        S_OK
    }
}

#[unsafe(no_mangle)]
extern "system" fn DllGetClassObject(class: &GUID, id: &GUID, factory: &mut *mut c_void) -> HRESULT {
    *factory = null_mut();
    let runtime = RUNTIMES.iter().find(|runtime| runtime.class == *class);
    // SAFETY: both references are valid during the call.
    runtime.map_or(CLASS_E_CLASSNOTAVAILABLE, |runtime| unsafe {
        IClassFactory::from(Factory(runtime)).query(id, factory)
    })
}

/// Returns this library's path, ending in NUL. It also pins the library, which the app can then never unload.
fn own_path() -> Vec<u16> {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    let (mut module, mut path) = (HMODULE::default(), vec![0; MAX_PATH_UNITS + 1]);
    // SAFETY: the address lies in this library, and the buffer's length is passed with it.
    unsafe {
        let _ = GetModuleHandleExW(flags, PCWSTR((&raw const RUNTIMES).cast()), &mut module);
        GetModuleFileNameW(Some(module), &mut path[..MAX_PATH_UNITS]);
    }
    path
}

/// Has the runtime load this library as its diagnostic tool, and waits until it has handed the diagnostics over.
pub fn join(runtime: &'static Runtime) -> Result<&'static Diagnostics> {
    type Initialize = unsafe extern "system" fn(PCWSTR, u32, PCWSTR, PCWSTR, GUID, PCWSTR) -> HRESULT;
    let unsupported = |reason: &str| Err(Refusal::new(Code::Unsupported, reason));
    // SAFETY: the type is that of xamlom.h.
    let Some(initialize) = (unsafe { export::<Initialize>(runtime.library, s!("InitializeXamlDiagnosticsEx")) }) else {
        return unsupported(&format!("the app's {} has no XAML diagnostics", runtime.library));
    };
    let (pid, path, not_found) = (std::process::id(), own_path(), ERROR_NOT_FOUND.to_hresult());
    let connect = |number| {
        let endpoint = HSTRING::from(format!("{}{number}", runtime.endpoint));
        // SAFETY: each text ends in NUL, and outlives the call.
        unsafe {
            initialize(PCWSTR(endpoint.as_ptr()), pid, w!(""), PCWSTR(path.as_ptr()), runtime.class, PCWSTR::null())
        }
    };
    let result = (1..=MAX_ENDPOINTS).map(connect).find(|result| *result != not_found).unwrap_or(not_found);
    if result.is_err() {
        return unsupported(&format!("the app's XAML diagnostics refuse to connect, with error {:#010x}", result.0));
    }
    let began = Instant::now();
    while began.elapsed() < SITE_TIMEOUT {
        match runtime.diagnostics.get() {
            Some(diagnostics) => return Ok(diagnostics),
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    }
    unsupported("the app's XAML diagnostics do not take this library; its UI thread is busy, or another tool has them")
}
