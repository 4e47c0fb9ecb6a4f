//! The two XAML runtimes, and the state that this library keeps for each while the app lives.

use crate::diagnostics::Diagnostics;
use crate::element::{BoundsOf, SYSTEM_BOUNDS, WINUI_BOUNDS};
use crate::mirror::Mirror;
use crate::properties::Enums;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use windows_core::GUID;

pub struct Runtime {
    pub name: &'static str,
    pub namespace: &'static str,
    /// The library that exports `InitializeXamlDiagnosticsEx`.
    pub library: &'static str,
    /// The name of the diagnostics' endpoint, without the number at its end.
    pub endpoint: &'static str,
    /// The COM class under which this library offers itself to the runtime.
    pub class: GUID,
    pub bounds_of: BoundsOf,
    /// A runtime hands its diagnostics over only once, so they are kept for later agents.
    pub diagnostics: OnceLock<Diagnostics>,
    pub enums: OnceLock<Enums>,
    /// The number of live subscriptions, or `None` while the runtime does not have our callback.
    pub subscribers: Mutex<Option<usize>>,
    pub mirror: Mutex<Mirror>,
}

pub static RUNTIMES: [Runtime; 2] = [
    Runtime {
        name: "xaml",
        namespace: "Windows.UI.Xaml",
        library: "Windows.UI.Xaml.dll",
        endpoint: "VisualDiagConnection",
        class: GUID::from_u128(0x7c1e5d0a_94b3_4f6e_a8d2_5b0e6c3f91a0),
        bounds_of: SYSTEM_BOUNDS,
        diagnostics: OnceLock::new(),
        enums: OnceLock::new(),
        subscribers: Mutex::new(None),
        mirror: Mutex::new(Mirror::new()),
    },
    Runtime {
        name: "winui3",
        namespace: "Microsoft.UI.Xaml",
        library: "Microsoft.Internal.FrameworkUdk.dll",
        endpoint: "WinUIVisualDiagConnection",
        class: GUID::from_u128(0x7c1e5d0a_94b3_4f6e_a8d2_5b0e6c3f91a1),
        bounds_of: WINUI_BOUNDS,
        diagnostics: OnceLock::new(),
        enums: OnceLock::new(),
        subscribers: Mutex::new(None),
        mirror: Mutex::new(Mirror::new()),
    },
];

/// Ignores poisoning, so that a panic in this library does not spread to the app's threads.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
