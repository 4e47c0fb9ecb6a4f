//! Monitors and their pixels, in physical coordinates. Those left of or above the main monitor are negative.

use super::{Hwnd, Station, session};
use crate::{Budget, Screen};
use deskglove_model::image::Bitmap;
use deskglove_model::{Error, Rect, Result, Window};
use deskglove_windows_base::bounded;
use deskglove_windows_base::os::{OsContext, OsResult, last_error, rect_of, size};
use std::sync::Arc;
use std::time::Duration;
use tracing::debug;
use windows::Win32::Foundation::{LPARAM, RECT};
use windows::Win32::Graphics::Gdi::*;
use windows::Win32::Storage::Xps::{PRINT_WINDOW_FLAGS, PrintWindow};
use windows::Win32::UI::WindowsAndMessaging::{
    GetSystemMetrics, PW_RENDERFULLCONTENT, SM_CXVIRTUALSCREEN, SM_CYVIRTUALSCREEN, SM_XVIRTUALSCREEN,
    SM_YVIRTUALSCREEN,
};
use windows::core::BOOL;

const WINDOW_CAPTURE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Win32Screen(pub Arc<Station>);

pub(super) fn bounds() -> Rect {
    // SAFETY: the call takes only a constant.
    let [x, y, width, height] = [SM_XVIRTUALSCREEN, SM_YVIRTUALSCREEN, SM_CXVIRTUALSCREEN, SM_CYVIRTUALSCREEN]
        .map(|metric| unsafe { GetSystemMetrics(metric) });
    Rect::at(x, y, width, height)
}

/// Returns the pixels that `draw` puts on a new surface of the size of `area`.
fn drawn(area: Rect, draw: impl FnOnce(HDC) -> OsResult<()>) -> OsResult<Vec<u8>> {
    let header = BITMAPINFOHEADER {
        biSize: size::<BITMAPINFOHEADER>(),
        biWidth: area.width(),
        biHeight: -area.height(),
        biPlanes: 1,
        biBitCount: 32,
        ..Default::default()
    };
    let (info, mut pixels) = (BITMAPINFO { bmiHeader: header, ..Default::default() }, std::ptr::null_mut());
    // SAFETY: the section holds four bytes for each pixel, and is copied before it is deleted. Each object is deleted once.
    unsafe {
        let section = CreateDIBSection(None, &info, DIB_RGB_COLORS, &mut pixels, None, 0)?;
        let surface = CreateCompatibleDC(None);
        SelectObject(surface, section.into());
        let copy = draw(surface).map(|()| {
            let _ = GdiFlush();
            std::slice::from_raw_parts(pixels.cast::<u8>(), area.area() as usize * 4).to_vec()
        });
        let _ = (DeleteDC(surface), DeleteObject(section.into()));
        copy
    }
}

/// Has a window draw itself. Returns `None` if it cannot, and leaves the image black.
fn printed(window: Hwnd, area: Rect) -> Option<Bitmap> {
    let whole = window.rect();
    let (x, y) = (area.left.checked_sub(whole.left)?, area.top.checked_sub(whole.top)?);
    let print = |surface| {
        // SAFETY: both handles are alive during the call.
        let done = unsafe { PrintWindow(window.raw(), surface, PRINT_WINDOW_FLAGS(PW_RENDERFULLCONTENT)) };
        done.ok()
    };
    // A window may reach a little beyond the screen, but a far larger one is refused to bound the memory.
    let bytes = drawn(
        whole.intersect(&area).filter(|part| *part == area && whole.area() <= 4 * bounds().area()).map(|_| whole)?,
        print,
    )
    .ok()?;
    let rows = bytes.chunks_exact(whole.width() as usize * 4).skip(y as usize).take(area.height() as usize);
    let bytes: Vec<u8> = rows.flat_map(|row| &row[x as usize * 4..][..area.width() as usize * 4]).copied().collect();
    Bitmap::new(area, bytes.chunks_exact(4).any(|pixel| pixel[..3] != [0; 3]).then_some(bytes.clone())?)
}

impl Screen for Win32Screen {
    fn bounds(&self) -> Result<Rect> {
        Ok(bounds())
    }

    fn displays(&self) -> Result<Vec<Rect>> {
        unsafe extern "system" fn add(_: HMONITOR, _: HDC, rect: *mut RECT, list: LPARAM) -> BOOL {
            // SAFETY: Windows passes the monitor's rectangle, and `displays` its vector.
            unsafe { (*(list.0 as *mut Vec<Rect>)).push(rect_of(*rect)) };
            true.into()
        }
        let mut list = Vec::<Rect>::new();
        // SAFETY: `add` runs only during this call.
        unsafe { EnumDisplayMonitors(None, None, Some(add), LPARAM(&raw mut list as isize)) }
            .ok()
            .or_fail("cannot list the monitors")?;
        // The main monitor is the one at the origin.
        list.sort_by_key(|display| ((display.left, display.top) != (0, 0), display.left, display.top));
        Ok(list)
    }

    fn capture(&self, area: Rect) -> Result<Bitmap> {
        let copy = |surface| {
            // SAFETY: the screen's context is released after its last use.
            unsafe {
                let screen = Some(GetDC(None)).filter(|screen| !screen.is_invalid()).ok_or_else(last_error)?;
                let copied =
                    BitBlt(surface, 0, 0, area.width(), area.height(), Some(screen), area.left, area.top, SRCCOPY);
                ReleaseDC(None, screen);
                copied
            }
        };
        let bytes = drawn(area, copy).or_fail("cannot capture the screen").map_err(session::explain)?;
        Bitmap::new(area, bytes).ok_or_else(|| Error::failed("the area to capture is empty"))
    }

    fn capture_window(&self, window: &Window, area: Rect) -> Option<Bitmap> {
        let window = self.0.fences.window(window.handle).filter(|window| !window.is_hung())?;
        let outcome = bounded::within(&Budget::new(WINDOW_CAPTURE_TIMEOUT), move || printed(window, area)).ok()?;
        match outcome {
            None => debug!(window = window.0, "the window did not draw itself in time"),
            Some(None) => debug!(window = window.0, "the window cannot draw itself"),
            Some(Some(_)) => {}
        }
        outcome?
    }

    fn activity_mark(&self) -> u64 {
        self.0.activity.mark()
    }

    fn wait_for_activity(&self, mark: u64, budget: &Budget) -> Result<()> {
        self.0.activity.wait_past(mark, budget)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::windows::test_window::TestWindow;

    #[test]
    fn a_covered_window_draws_its_own_pixels() {
        let (window, _cover) = (TestWindow::filled([0x20, 0x40, 0x80]), TestWindow::filled([0xff; 3]));
        let area = Rect::around(window.hwnd.rect().center(), 5);
        let expected = Bitmap::new(area, [0x80, 0x40, 0x20, 0].repeat(area.area() as usize)).unwrap();
        assert!(!printed(window.hwnd, area).unwrap().differs_from(&expected));
        assert_eq!(printed(TestWindow::filled([0; 3]).hwnd, area), None);
    }
}
