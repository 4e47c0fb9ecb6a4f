//! The COM interfaces that this library uses, and that the `windows` crate does not offer it.
//!
//! Each is declared as far as the last method that is called. The order of the methods is the layout of its table.

#![allow(non_snake_case, reason = "the methods keep the names that Microsoft documents")]

/// Declares an interface with `#[interface]`. Before each method, the brackets name the methods that precede it in the
/// table and are never called.
macro_rules! com_interface {
    (
        $(#[doc = $doc:tt])*
        $name:ident: $parent:ident = $id:tt {
            $([$($unused:ident)*] fn $method:ident($($parameter:tt)*);)*
        }
    ) => {
        #[windows_core::interface($id)]
        $(#[doc = $doc])*
        pub unsafe trait $name: $parent {
            $(
                $(fn $unused(&self) -> windows_core::HRESULT;)*
                pub fn $method(&self, $($parameter)*) -> windows_core::HRESULT;
            )*
        }
    };
}

pub mod diagnostics;
pub mod winrt;
pub mod xaml;

use windows_core::HRESULT;

/// Calls a method that writes its result through a pointer. A failure gives `None`.
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> HRESULT) -> Option<T> {
    let mut result = T::default();
    call(&mut result).is_ok().then_some(result)
}
