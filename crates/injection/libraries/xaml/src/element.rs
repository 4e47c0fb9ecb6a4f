//! Where an element lies, which the diagnostics do not tell.

use crate::interfaces::output;
use crate::interfaces::xaml::*;
use crate::protocol::Rect;
use crate::ui_thread::Window;
use std::ptr::null_mut;
use windows::Win32::Foundation::{POINT, RECT};
use windows::Win32::Graphics::Gdi::ClientToScreen;
use windows::Win32::UI::HiDpi::{
    DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE, GetDpiForWindow, SetThreadDpiAwarenessContext,
};
use windows::Win32::UI::WindowsAndMessaging::{GetClientRect, USER_DEFAULT_SCREEN_DPI};
use windows_core::{IInspectable, Interface};

/// Finds the native window that shows a tree.
pub fn window_of(root: &IInspectable) -> Option<Window> {
    // SAFETY: each result outlives its call.
    let of_winui = || unsafe {
        let source: IDesktopWindowXamlSource = root.cast().ok()?;
        let bridge: IDesktopSiteBridge = output(|bridge| source.get_SiteBridge(bridge))??.cast().ok()?;
        // A WindowId is the window's handle.
        output(|id| bridge.get_WindowId(id))
    };
    // SAFETY: the result outlives the call.
    let of_island = || unsafe {
        let source: IDesktopWindowXamlSourceNative = root.cast().ok()?;
        output(|window| source.get_WindowHandle(window))
    };
    // SAFETY: each result outlives its call.
    let of_uwp = || unsafe {
        let window: IWindow = root.cast().ok()?;
        let core: ICoreWindowInterop = output(|core| window.get_CoreWindow(core))??.cast().ok()?;
        output(|window| core.get_WindowHandle(window))
    };
    of_winui().or_else(|| Some(of_island().or_else(of_uwp)?.0 as u64)).map(Window::new)
}

/// Gives an element's bounds within its tree, or `None` for an object that is collapsed or is no UIElement.
pub type BoundsOf = fn(&IInspectable) -> Option<Bounds>;

/// The two runtimes' interfaces have the same methods, but share no trait.
macro_rules! bounds_through {
    ($interface:ty) => {
        |object| {
            let element: $interface = object.cast().ok()?;
            // SAFETY: each result outlives its call. A null visual stands for the root.
            unsafe {
                output(|visibility| element.get_Visibility(visibility)).filter(|visibility| *visibility == VISIBLE)?;
                let own = Bounds { x: 0.0, y: 0.0, size: output(|size| element.get_RenderSize(size))? };
                let to_root = output(|transform| element.TransformToVisual(null_mut(), transform))??;
                output(|bounds| to_root.TransformBounds(own, bounds))
            }
        }
    };
}

pub const SYSTEM_BOUNDS: BoundsOf = bounds_through!(ISystemUIElement);
pub const WINUI_BOUNDS: BoundsOf = bounds_through!(IWinUIElement);

/// A window's client area in real pixels. They differ from the app's own where Windows enlarges the app.
pub struct ClientArea {
    corner: POINT,
    width: i32,
    height: i32,
    /// The number of real pixels in one of XAML's units.
    scale: f32,
}

impl ClientArea {
    pub fn of(window: Window) -> Self {
        let (window, mut own, mut real, mut corner) =
            (window.raw(), RECT::default(), RECT::default(), POINT::default());
        // SAFETY: each result outlives its call, and the thread gets its context back.
        let dpi = unsafe {
            let _ = GetClientRect(window, &mut own);
            let context = SetThreadDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE);
            let _ = (GetClientRect(window, &mut real), ClientToScreen(window, &mut corner));
            SetThreadDpiAwarenessContext(context);
            GetDpiForWindow(window)
        };
        let stretch = if own.right > 0 { real.right as f32 / own.right as f32 } else { 1.0 };
        let scale = stretch * dpi as f32 / USER_DEFAULT_SCREEN_DPI as f32;
        Self { corner, width: real.right, height: real.bottom, scale }
    }

    /// Returns where `bounds` lie on the screen, and whether that is outside the window. `None` is the whole area.
    pub fn locate(&self, bounds: Option<Bounds>) -> (Rect, bool) {
        let [left, top, right, bottom] = match bounds {
            Some(Bounds { x, y, size }) => {
                [x, y, x + size.width, y + size.height].map(|edge| (edge * self.scale).round() as i32)
            }
            None => [0, 0, self.width, self.height],
        };
        let is_outside = right < 0 || bottom < 0 || left > self.width || top > self.height;
        let [left, right] = [left, right].map(|edge| edge.saturating_add(self.corner.x));
        let [top, bottom] = [top, bottom].map(|edge| edge.saturating_add(self.corner.y));
        (Rect { left, top, right, bottom }, is_outside)
    }
}
