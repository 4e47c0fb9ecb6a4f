//! The library that a XAML or WinUI 3 app is made to load. It joins the app's XAML diagnostics, and speaks the plugin
//! protocol with the agent on a pipe.

#![cfg(windows)]
#![allow(unsafe_code, reason = "XAML's diagnostics are COM")]

mod conversation;
mod diagnostics;
mod element;
mod identity;
mod interfaces;
mod mirror;
mod pipe;
mod properties;
mod protocol;
mod runtime;
mod site;
mod subscription;
mod tree;
mod ui_thread;
mod winrt;

use runtime::RUNTIMES;
use windows::Win32::Foundation::{E_INVALIDARG, E_OUTOFMEMORY, S_OK};
use windows_core::{HRESULT, PCWSTR};

/// The agent calls this on a new thread of the app, once for each connection.
///
/// # Safety
/// `argument` must end in NUL. It is a runtime's name, a space, and the number of a pipe's handle that has no other
/// owner.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn start(argument: PCWSTR) -> HRESULT {
    // SAFETY: the caller vouches for the text.
    let argument = String::from_utf16_lossy(unsafe { argument.as_wide() });
    let (name, handle) = argument.split_once(' ').unwrap_or_default();
    let (Some(runtime), Ok(handle)) = (RUNTIMES.iter().find(|runtime| runtime.name == name), handle.parse()) else {
        return E_INVALIDARG;
    };
    // SAFETY: the caller vouches for the handle.
    let pipe = unsafe { pipe::Pipe::adopt(handle) };
    let serve = |pipe| std::thread::Builder::new().spawn(move || conversation::serve(runtime, pipe)).ok();
    pipe.and_then(serve).map_or(E_OUTOFMEMORY, |_| S_OK)
}
