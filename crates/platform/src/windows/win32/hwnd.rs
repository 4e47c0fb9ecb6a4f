//! A window handle with safe methods. Windows checks every handle, so a dead one gives an empty answer.

use deskglove_model::{Point, Rect};
use deskglove_windows_base::os::{OsResult, last_error, milliseconds, rect_of, size, text_of};
use std::time::Duration;
use windows::Win32::Foundation::{ERROR_ACCESS_DENIED, HWND, LPARAM, POINT, RECT, WPARAM};
use windows::Win32::Graphics::Dwm::{DWMWA_CLOAKED, DWMWA_EXTENDED_FRAME_BOUNDS, DwmGetWindowAttribute};
use windows::Win32::Graphics::Gdi::{MONITOR_DEFAULTTONEAREST, MapWindowPoints, MonitorFromWindow, ScreenToClient};
use windows::Win32::UI::HiDpi::{
    DPI_AWARENESS_PER_MONITOR_AWARE, GetAwarenessFromDpiAwarenessContext, GetDpiForMonitor, GetDpiForWindow,
    GetWindowDpiAwarenessContext, MDT_EFFECTIVE_DPI,
};
use windows::Win32::UI::Input::KeyboardAndMouse::{EnableWindow, IsWindowEnabled};
use windows::Win32::UI::WindowsAndMessaging::*;
use windows::core::BOOL;

const MAX_WINDOWS: usize = 20_000;
const MAX_NESTING: usize = 100;
const MAX_TITLE_UNITS: usize = 1024;

/// Only 32 bits of a handle count, in 64-bit programs too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hwnd(pub u32);

/// Why a message had no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unanswered {
    /// The window may still come to handle it.
    TimedOut,
    /// Its process has a higher integrity level.
    Denied,
    Gone,
}

impl Hwnd {
    pub fn of(handle: HWND) -> Option<Self> {
        (!handle.is_invalid()).then_some(Self(handle.0 as usize as u32))
    }

    pub fn raw(self) -> HWND {
        HWND(self.0 as i32 as isize as _)
    }

    /// Lists all top-level windows, topmost first.
    pub fn top_levels() -> Vec<Self> {
        unsafe extern "system" fn add(window: HWND, list: LPARAM) -> BOOL {
            // SAFETY: `top_levels` passes its vector, and does not touch it during the call.
            let list = unsafe { &mut *(list.0 as *mut Vec<Hwnd>) };
            list.extend(Hwnd::of(window));
            (list.len() < MAX_WINDOWS).into()
        }
        let mut list = Vec::new();
        // SAFETY: `add` runs only during this call.
        let _ = unsafe { EnumWindows(Some(add), LPARAM(&raw mut list as isize)) };
        list
    }

    pub fn foreground() -> Option<Self> {
        // SAFETY: the call takes no arguments.
        Self::of(unsafe { GetForegroundWindow() })
    }

    pub fn desktop() -> Option<Self> {
        // SAFETY: the call takes no arguments.
        Self::of(unsafe { GetDesktopWindow() })
    }

    /// Finds the top-level window that a click at `point` would reach.
    pub fn top_level_at(point: Point) -> Option<Self> {
        // SAFETY: the call takes only numbers.
        let hit = Self::of(unsafe { WindowFromPoint(POINT { x: point.x, y: point.y }) });
        hit.filter(|_| hit != Self::desktop()).map(Self::root)
    }

    fn related(self, relation: GET_WINDOW_CMD) -> Option<Self> {
        // SAFETY: the call takes only a handle.
        unsafe { GetWindow(self.raw(), relation) }.ok().and_then(Self::of)
    }

    pub fn owner(self) -> Option<Self> {
        self.related(GW_OWNER)
    }

    /// Returns the sibling before this window in tab order.
    pub fn previous(self) -> Option<Self> {
        self.related(GW_HWNDPREV)
    }

    /// Lists the window's children in tab order.
    pub fn children(self) -> Vec<Self> {
        std::iter::successors(self.related(GW_CHILD), |child| child.related(GW_HWNDNEXT)).take(MAX_WINDOWS).collect()
    }

    /// Returns `None` for a top-level window.
    pub fn parent(self) -> Option<Self> {
        // SAFETY: the call takes only a handle.
        let parent = Self::of(unsafe { GetAncestor(self.raw(), GA_PARENT) });
        parent.filter(|_| parent != Self::desktop())
    }

    /// Yields this window, and then each of its ancestors.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |window| window.parent()).take(MAX_NESTING)
    }

    pub fn root(self) -> Self {
        self.lineage().last().unwrap_or(self)
    }

    /// Finds the innermost child at a screen point. A group box does not hide the controls that it surrounds.
    pub fn descendant_at(self, point: Point) -> Self {
        let inner = |window: &Self| {
            let mut local = POINT { x: point.x, y: point.y };
            // SAFETY: `local` outlives the calls.
            let child = unsafe {
                ScreenToClient(window.raw(), &mut local)
                    .as_bool()
                    .then(|| RealChildWindowFromPoint(window.raw(), local))
            };
            child.and_then(Self::of).filter(|child| child != window)
        };
        std::iter::successors(Some(self), inner).take(MAX_NESTING).last().unwrap_or(self)
    }

    /// Returns the ids of the window's thread and process. Both are 0 for a window that is gone.
    pub fn thread_and_process(self) -> (u32, u32) {
        let mut pid = 0;
        // SAFETY: `pid` outlives the call.
        (unsafe { GetWindowThreadProcessId(self.raw(), Some(&mut pid)) }, pid)
    }

    pub fn thread(self) -> u32 {
        self.thread_and_process().0
    }

    pub fn pid(self) -> u32 {
        self.thread_and_process().1
    }

    pub fn thread_state(self) -> GUITHREADINFO {
        let mut state = GUITHREADINFO { cbSize: size::<GUITHREADINFO>(), ..Default::default() };
        // A window that is gone has thread 0, which Windows would take to mean the foreground's thread.
        if let thread @ 1.. = self.thread() {
            // SAFETY: `state` states its own size.
            let _ = unsafe { GetGUIThreadInfo(thread, &mut state) };
        }
        state
    }

    /// Returns the window that has the keyboard among those of this window's thread.
    pub fn focus(self) -> Option<Self> {
        Self::of(self.thread_state().hwndFocus)
    }

    pub fn class(self) -> String {
        let mut units = [0; 257];
        // SAFETY: the buffer's length is passed with it.
        unsafe { GetClassNameW(self.raw(), &mut units) };
        text_of(&units)
    }

    /// Returns the system class that the window's own class is built on, if any.
    pub fn base_class(self) -> String {
        let mut units = [0; 257];
        // SAFETY: the buffer's length is passed with it.
        unsafe { RealGetWindowClassW(self.raw(), &mut units) };
        text_of(&units)
    }

    /// Reads the title from the system and not from the app, so that a hung app cannot hold the call up.
    pub fn title(self) -> String {
        let mut units = [0; MAX_TITLE_UNITS];
        // SAFETY: the buffer's length is passed with it.
        unsafe { InternalGetWindowText(self.raw(), &mut units) };
        text_of(&units)
    }

    fn long(self, index: WINDOW_LONG_PTR_INDEX) -> i32 {
        // SAFETY: the call takes only a handle.
        unsafe { GetWindowLongW(self.raw(), index) }
    }

    pub fn style(self) -> u32 {
        self.long(GWL_STYLE) as u32
    }

    pub fn extended_style(self) -> u32 {
        self.long(GWL_EXSTYLE) as u32
    }

    /// Returns the number by which the window's dialog knows it.
    pub fn control_id(self) -> i32 {
        self.long(GWL_ID)
    }

    fn is(self, test: unsafe fn(HWND) -> BOOL) -> bool {
        // SAFETY: each test takes only a handle.
        unsafe { test(self.raw()) }.as_bool()
    }

    pub fn is_visible(self) -> bool {
        self.is(IsWindowVisible)
    }

    pub fn is_enabled(self) -> bool {
        self.is(IsWindowEnabled)
    }

    pub fn is_minimized(self) -> bool {
        self.is(IsIconic)
    }

    /// A window counts as hung when its thread has read no message for five seconds.
    pub fn is_hung(self) -> bool {
        self.is(IsHungAppWindow)
    }

    pub fn has_menu_bar(self) -> bool {
        // SAFETY: the call takes only a handle.
        self.parent().is_none() && !unsafe { GetMenu(self.raw()) }.is_invalid()
    }

    /// A cloaked window is visible by its style but is not drawn: it is on another virtual desktop, or its packaged app
    /// is suspended.
    pub fn is_cloaked(self) -> bool {
        let mut cloaked = 0u32;
        // SAFETY: the attribute is a DWORD, and its size is passed.
        let read =
            unsafe { DwmGetWindowAttribute(self.raw(), DWMWA_CLOAKED, (&raw mut cloaked).cast(), size::<u32>()) };
        read.is_ok() && cloaked != 0
    }

    /// This rectangle includes any invisible sizing border.
    pub fn rect(self) -> Rect {
        let mut rect = RECT::default();
        // SAFETY: `rect` outlives the call.
        let _ = unsafe { GetWindowRect(self.raw(), &mut rect) };
        rect_of(rect)
    }

    /// Returns the part of a top-level window that is drawn.
    pub fn frame(self) -> Rect {
        let (mut rect, attribute) = (RECT::default(), DWMWA_EXTENDED_FRAME_BOUNDS);
        // SAFETY: the attribute is a RECT, and its size is passed.
        let read = unsafe { DwmGetWindowAttribute(self.raw(), attribute, (&raw mut rect).cast(), size::<RECT>()) };
        read.ok().map(|()| rect_of(rect)).filter(|rect| !rect.is_empty()).unwrap_or_else(|| self.rect())
    }

    pub fn placement(self) -> WINDOWPLACEMENT {
        let mut placement = WINDOWPLACEMENT { length: size::<WINDOWPLACEMENT>(), ..Default::default() };
        // SAFETY: `placement` states its own size.
        let _ = unsafe { GetWindowPlacement(self.raw(), &mut placement) };
        placement
    }

    fn map_to_screen(self, rect: Rect) -> Rect {
        // Two points count as a rectangle, which keeps left and right apart in a mirrored window.
        let mut corners = [POINT { x: rect.left, y: rect.top }, POINT { x: rect.right, y: rect.bottom }];
        // SAFETY: the number of points is passed with them.
        unsafe { MapWindowPoints(Some(self.raw()), None, &mut corners) };
        Rect { left: corners[0].x, top: corners[0].y, right: corners[1].x, bottom: corners[1].y }
    }

    pub fn client_area(self) -> Rect {
        let mut rect = RECT::default();
        // SAFETY: `rect` outlives the call.
        let _ = unsafe { GetClientRect(self.raw(), &mut rect) };
        self.map_to_screen(rect_of(rect))
    }

    /// Returns the factor by which Windows enlarges a window that does not know of its monitor's density.
    fn stretch(self) -> f64 {
        let (mut monitor_dpi, mut vertical) = (0, 0);
        // SAFETY: the results outlive the calls, and the rest are handles.
        let own_dpi = unsafe {
            let awareness = GetAwarenessFromDpiAwarenessContext(GetWindowDpiAwarenessContext(self.raw()));
            if awareness == DPI_AWARENESS_PER_MONITOR_AWARE {
                return 1.0;
            }
            let monitor = MonitorFromWindow(self.root().raw(), MONITOR_DEFAULTTONEAREST);
            let _ = GetDpiForMonitor(monitor, MDT_EFFECTIVE_DPI, &mut monitor_dpi, &mut vertical);
            GetDpiForWindow(self.raw())
        };
        if own_dpi == 0 || monitor_dpi == 0 { 1.0 } else { f64::from(monitor_dpi) / f64::from(own_dpi) }
    }

    /// Converts a rectangle from the form in which the window's own messages give it.
    pub fn to_screen(self, rect: Rect) -> Rect {
        let stretch = self.stretch();
        let [left, top, right, bottom] =
            [rect.left, rect.top, rect.right, rect.bottom].map(|at| (f64::from(at) * stretch).round() as i32);
        self.map_to_screen(Rect { left, top, right, bottom })
    }

    /// Returns a position from 0 to 100, if the window has such a scroll bar and it can move.
    pub fn scroll_percent(self, bar: SCROLLBAR_CONSTANTS) -> Option<f64> {
        let style = if bar == SB_VERT { WS_VSCROLL } else { WS_HSCROLL };
        let mut info = SCROLLINFO { cbSize: size::<SCROLLINFO>(), fMask: SIF_ALL, ..Default::default() };
        // SAFETY: `info` states its own size.
        (self.style() & style.0 != 0).then(|| unsafe { GetScrollInfo(self.raw(), bar, &mut info) })?.ok()?;
        let span = f64::from(info.nMax) - f64::from(info.nMin) - f64::from(info.nPage.max(1) - 1);
        (span > 0.0).then(|| 100.0 * (f64::from(info.nPos) - f64::from(info.nMin)) / span)
    }

    /// # Safety
    /// Where the system copies data for `message`, the parameters must point to enough memory of this process.
    pub unsafe fn send(self, message: u32, w: usize, l: isize, timeout: Duration) -> Result<isize, Unanswered> {
        let (mut answer, flags) = (0, SMTO_ABORTIFHUNG | SMTO_ERRORONEXIT);
        // SAFETY: the caller vouches for the parameters, and `answer` outlives the call.
        let sent = unsafe {
            windows::Win32::Foundation::SetLastError(Default::default());
            SendMessageTimeoutW(
                self.raw(),
                message,
                WPARAM(w),
                LPARAM(l),
                flags,
                milliseconds(timeout),
                Some(&mut answer),
            )
        };
        match sent.0 {
            0 if last_error().code() == ERROR_ACCESS_DENIED.to_hresult() => Err(Unanswered::Denied),
            0 if self.thread() == 0 => Err(Unanswered::Gone),
            0 => Err(Unanswered::TimedOut),
            _ => Ok(answer as isize),
        }
    }

    /// Returns once the window's thread next looks for a message.
    pub fn ping(self, timeout: Duration) -> Result<(), Unanswered> {
        // SAFETY: WM_NULL has no parameters.
        unsafe { self.send(WM_NULL, 0, 0, timeout) }.map(drop)
    }

    pub fn post(self, message: u32, w: usize, l: isize) -> OsResult<()> {
        // SAFETY: the system refuses to post a message whose parameters it would have to copy.
        unsafe { PostMessageW(Some(self.raw()), message, WPARAM(w), LPARAM(l)) }
    }

    /// This waits for the app, with no time limit.
    pub fn enable(self, is_enabled: bool) {
        // SAFETY: the call takes only a handle.
        let _ = unsafe { EnableWindow(self.raw(), is_enabled) };
    }

    /// This does not wait for the app.
    pub fn show(self, command: SHOW_WINDOW_CMD) {
        // SAFETY: the call takes only a handle.
        let _ = unsafe { ShowWindowAsync(self.raw(), command) };
    }
}
