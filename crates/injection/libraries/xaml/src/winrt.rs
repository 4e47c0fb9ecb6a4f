//! Services of the Windows Runtime: boxed values, and what its metadata says of a type.

use crate::interfaces::output;
use crate::interfaces::winrt::{IMetaDataImport, IPropertyValue, TYPE_BOOLEAN, TYPE_DOUBLE, TYPE_STRING};
use crate::protocol::Scalar;
use std::ffi::c_void;
use std::mem::transmute_copy;
use std::ptr::{null, null_mut};
use windows::Win32::Foundation::S_OK;
use windows::Win32::System::LibraryLoader::{
    GetModuleHandleW, GetProcAddress, LOAD_LIBRARY_SEARCH_SYSTEM32, LoadLibraryExW,
};
use windows_core::{HRESULT, HSTRING, IInspectable, Interface, PCSTR, Ref, s, w};

const METADATA_LIBRARY: &str = "wintypes.dll";

type RoGetMetaDataFile = unsafe extern "system" fn(
    name: Ref<HSTRING>,
    dispenser: *mut c_void,
    path: *mut HSTRING,
    metadata: *mut Option<IMetaDataImport>,
    token: *mut u32,
) -> HRESULT;

/// Finds a function in a library that the app has loaded already.
///
/// # Safety
/// The function's name must end in NUL, and the function must be of type `F`.
pub unsafe fn export<F>(library: &str, function: PCSTR) -> Option<F> {
    // SAFETY: the caller vouches for the name and the type.
    unsafe {
        let module = GetModuleHandleW(&HSTRING::from(library)).ok()?;
        GetProcAddress(module, function).map(|address| transmute_copy(&address))
    }
}

/// Reads a boxed boolean, text or finite number.
pub fn unbox(object: &IInspectable) -> Option<Scalar> {
    let boxed: IPropertyValue = object.cast().ok()?;
    // SAFETY: each result outlives its call.
    unsafe {
        match output(|kind| boxed.get_Type(kind))? {
            TYPE_DOUBLE => output(|number| boxed.GetDouble(number)).filter(|own| own.is_finite()).map(Scalar::Number),
            TYPE_BOOLEAN => output(|truth| boxed.GetBoolean(truth)).map(|truth| Scalar::Boolean(truth != 0)),
            TYPE_STRING => output(|text| boxed.GetString(text)).map(|text| Scalar::Text(text.to_string_lossy())),
            _ => None,
        }
    }
}

/// Returns the metadata that describes a type, and the type's token in it.
fn metadata_of(type_name: &str) -> Option<(IMetaDataImport, u32)> {
    let (name, mut token) = (HSTRING::from(type_name), 0);
    // SAFETY: the type is that of rometadataresolution.h, and each argument outlives its call.
    unsafe {
        let find = || export::<RoGetMetaDataFile>(METADATA_LIBRARY, s!("RoGetMetaDataFile"));
        let load = || LoadLibraryExW(&HSTRING::from(METADATA_LIBRARY), None, LOAD_LIBRARY_SEARCH_SYSTEM32).ok();
        let get_file = find().or_else(|| load().and_then(|_| find()))?;
        let metadata = output(|found| get_file((&name).into(), null_mut(), &mut HSTRING::new(), found, &mut token))??;
        Some((metadata, token))
    }
}

/// Tells whether an enum's members may be combined. Only its metadata can say so, since the values of a plain enum
/// may look like bits too.
pub fn is_flags(type_name: &str) -> bool {
    metadata_of(type_name).is_some_and(|(metadata, token)| {
        // SAFETY: the name is a constant, and both results outlive the call.
        unsafe { metadata.GetCustomAttributeByName(token, w!("System.FlagsAttribute"), &mut null(), &mut 0) == S_OK }
    })
}
