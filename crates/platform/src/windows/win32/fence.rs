//! Windows reuses its handles. Ours add a mark of the window's lifetime, so that none reaches a later window.

use super::Hwnd;
use deskglove_model::Handle;
use deskglove_windows_base::process::Process;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use windows::Win32::Foundation::HANDLE;
use windows::Win32::UI::WindowsAndMessaging::{GetPropW, SetPropW};
use windows::core::{PCWSTR, w};

/// The mark is kept in a window property, which ends with its window and is the same for every agent.
const LIFETIME_PROPERTY: PCWSTR = w!("deskglove.lifetime");
const MARK_BITS: u32 = 53 - u32::BITS;
const MAX_REMEMBERED: usize = 10_000;

/// Makes and resolves handles. It remembers the marks of windows that accept no property, such as those of a higher
/// integrity level.
#[derive(Default)]
pub struct Fences(Mutex<HashMap<Hwnd, u32>>);

impl Fences {
    pub fn note_destroyed(&self, window: Hwnd) {
        self.0.lock().remove(&window);
    }

    fn lifetime(&self, window: Hwnd) -> u32 {
        // SAFETY: the name is a constant, and the value is never used as a pointer.
        let property = || unsafe { GetPropW(window.raw(), LIFETIME_PROPERTY) }.0 as usize as u32;
        let mut remembered = self.0.lock();
        if let Some(known) = remembered.get(&window).copied().or(Some(property()).filter(|set| *set != 0)) {
            return known;
        }
        let new = fastrand::u32(1..1 << 31);
        // SAFETY: the name is a constant, and the value is never used as a pointer.
        if unsafe { SetPropW(window.raw(), LIFETIME_PROPERTY, Some(HANDLE(new as usize as _))) }.is_ok() {
            // Another agent may have set it at the same moment.
            return property();
        }
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(window, new);
        new
    }

    /// `born` is when the window's process was created.
    pub fn handle_in(&self, window: Hwnd, born: u64) -> Handle {
        let mut hasher = DefaultHasher::new();
        (window.thread_and_process(), born, self.lifetime(window)).hash(&mut hasher);
        (hasher.finish() >> (u64::BITS - MARK_BITS)) << u32::BITS | u64::from(window.0)
    }

    pub fn handle(&self, window: Hwnd) -> Handle {
        self.handle_in(window, Process::open(window.pid()).map_or(0, |process| process.born()))
    }

    /// Finds the window that `handle` was given to, if it still lives.
    pub fn window(&self, handle: Handle) -> Option<Hwnd> {
        Some(Hwnd(handle as u32)).filter(|window| window.thread() != 0 && self.handle(*window) == handle)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::windows::test_window::TestWindow;
    use windows::Win32::UI::WindowsAndMessaging::RemovePropW;

    #[test]
    fn a_handle_is_the_same_for_every_agent_and_ends_with_its_lifetime() {
        let (window, fences) = (TestWindow::plain(), Fences::default());
        let handle = fences.handle(window.hwnd);
        assert!(handle < 1 << 53 && Fences::default().window(handle) == Some(window.hwnd));
        assert_ne!(fences.handle_in(window.hwnd, 1), handle, "a later process with the same ids");
        // A later window of the same thread that is given the same number starts without the property.
        // SAFETY: the name is a constant.
        unsafe { RemovePropW(window.hwnd.raw(), LIFETIME_PROPERTY) }.unwrap();
        assert_eq!(fences.window(handle), None);
    }
}
