//! The version that a program or library states of itself.

use crate::os::text_of;
use std::path::Path;
use windows::Win32::Storage::FileSystem::{GetFileVersionInfoSizeW, GetFileVersionInfoW, VerQueryValueW};
use windows::core::HSTRING;

const MAX_RESOURCE_BYTES: u32 = 1 << 20;
/// These stand for US English in UTF-16 and in Windows-1252. They serve programs whose list of translations is wrong or
/// missing.
const USUAL_TRANSLATIONS: [u16; 4] = [0x0409, 0x04b0, 0x0409, 0x04e4];

/// Looks up a value. Returns the rest of the resource from where the value starts, and the length that it claims.
fn value<'a>(resource: &'a [u16], name: &str) -> Option<(&'a [u16], usize)> {
    let (mut start, mut length) = (std::ptr::null_mut(), 0);
    // SAFETY: `resource` is what GetFileVersionInfoW wrote. The answer is used only as a position in it.
    unsafe { VerQueryValueW(resource.as_ptr().cast(), &HSTRING::from(name), &mut start, &mut length) }.ok().ok()?;
    Some((resource.get((start as usize).checked_sub(resource.as_ptr() as usize)? / 2..)?, length as usize))
}

pub fn product_version(path: &Path) -> Option<String> {
    let path = HSTRING::from(path);
    // SAFETY: the path outlives the call.
    let bytes = Some(unsafe { GetFileVersionInfoSizeW(&path, None) })
        .filter(|bytes| (1..=MAX_RESOURCE_BYTES).contains(bytes))?;
    let mut resource = vec![0u16; bytes.div_ceil(2) as usize];
    // SAFETY: the buffer's size is passed with it.
    unsafe { GetFileVersionInfoW(&path, None, bytes, resource.as_mut_ptr().cast()) }.ok()?;
    let own = value(&resource, r"\VarFileInfo\Translation").and_then(|(units, bytes)| units.get(..bytes / 2));
    [own.unwrap_or_default(), &USUAL_TRANSLATIONS].into_iter().flat_map(|list| list.chunks_exact(2)).find_map(|pair| {
        let (units, length) =
            value(&resource, &format!(r"\StringFileInfo\{:04x}{:04x}\ProductVersion", pair[0], pair[1]))?;
        Some(text_of(units.get(..length)?).trim().to_owned()).filter(|version| !version.is_empty())
    })
}
