//! Hit tests, window management, and waiting for an app to handle its input.

use super::window_list::Snapshot;
use super::{Hwnd, Station, Unanswered, activation, session};
use crate::{Budget, FocusToken, Response, Windows};
use deskglove_model::health::Check;
use deskglove_model::protocol::act::Arrangement;
use deskglove_model::protocol::system::Session;
use deskglove_model::window::{Integrity, WindowRef};
use deskglove_model::window_list::no_window;
use deskglove_model::{Code, Dispatched, Error, Point, Result, Window, WindowList};
use deskglove_windows_base::os::OsContext;
use deskglove_windows_base::process::Process;
use std::sync::Arc;
use std::time::Duration;
use windows::Win32::Foundation::RECT;
use windows::Win32::Graphics::Gdi::{GetUpdateRect, RDW_INVALIDATE, RDW_NOCHILDREN, RedrawWindow};
use windows::Win32::UI::WindowsAndMessaging::*;

/// The wait for painting is bounded, since a window that animates may never be seen with nothing left to paint.
const MAX_PAINT_ROUNDS: usize = 60;
const ROUNDS_PER_PING: usize = 10;
const PAINT_PAUSE: Duration = Duration::from_millis(1);

pub struct Win32Windows {
    pub station: Arc<Station>,
    /// The last way that is tried to bring a window to the foreground.
    pub focus_by_accessibility: fn(Hwnd),
}

/// Returns once the thread of `window` has handled its queued input. A ping alone does not show that, since sent
/// messages overtake input. Painting comes after it, so one pixel is marked for painting, and that is awaited.
pub(super) fn drain_input(window: Hwnd, budget: &Budget) -> Result<(), Unanswered> {
    // The focused child is painted if there is one, since a parent's pixels may all lie under its children.
    let painted = window.focus().filter(|focus| focus.is_visible()).unwrap_or(window);
    let pixel = RECT { left: 0, top: 0, right: 1, bottom: 1 };
    // SAFETY: `pixel` outlives the call, which only marks it and does not wait for the app.
    let _ = unsafe { RedrawWindow(Some(painted.raw()), Some(&pixel), None, RDW_INVALIDATE | RDW_NOCHILDREN) };
    for round in 0..MAX_PAINT_ROUNDS {
        // A ping waits for a slow handler, but one after another would keep a busy app from its input.
        if round % ROUNDS_PER_PING == 0 {
            window.ping(budget.remaining())?;
        }
        // SAFETY: the call takes only a handle.
        if !unsafe { GetUpdateRect(painted.raw(), None, false) }.as_bool() || budget.remaining() < 10 * PAINT_PAUSE {
            break;
        }
        if round > 0 { std::thread::sleep(PAINT_PAUSE) } else { std::thread::yield_now() }
    }
    // A handler may paint before it ends, so one more ping waits for that end.
    window.ping(budget.remaining())
}

pub(super) fn focus_token() -> FocusToken {
    let foreground = Hwnd::foreground();
    let takes_keys = |window: Hwnd| window.is_enabled() && window.is_visible() && !window.is_minimized();
    let family = std::iter::successors(foreground, |window| window.owner()).take(8);
    FocusToken(
        foreground.map_or(0, |window| window.0.into()),
        family.fold(0, |bits, window| bits << 1 | u64::from(takes_keys(window))),
    )
}

/// Moves or resizes a window. The caller means the rectangle that is drawn, while Windows counts an invisible border
/// too.
fn place(window: Hwnd, wanted: [Option<i32>; 4]) -> Result<()> {
    let [outer, drawn] = [window.rect(), window.frame()].map(|rect| [rect.left, rect.top, rect.width(), rect.height()]);
    let [x, y, width, height] =
        [0, 1, 2, 3].map(|i| outer[i].saturating_add(wanted[i].map_or(0, |wanted| wanted.saturating_sub(drawn[i]))));
    let mut flags = SWP_ASYNCWINDOWPOS | SWP_NOACTIVATE | SWP_NOZORDER | SWP_NOOWNERZORDER;
    if wanted[2].or(wanted[3]).is_none() {
        flags |= SWP_NOSIZE;
    }
    // SAFETY: the call takes only a handle and numbers.
    unsafe { SetWindowPos(window.raw(), None, x, y, width, height, flags) }.or_fail("cannot place the window")
}

impl Win32Windows {
    fn responding(&self, window: &Window) -> Result<Hwnd> {
        let hwnd = self.station.fences.window(window.handle).ok_or_else(|| no_window(WindowRef::Handle(window.handle)));
        match hwnd.map_err(|error| error.or_dispatched(Dispatched::No))? {
            // A window's own thread arranges it, so a hung one would act on the request at some later time.
            hwnd if hwnd.is_hung() => {
                Err(Error::new(Code::TargetNotResponding, format!("{} is not responding", window.describe()))
                    .with_handle(window.handle)
                    .with_pid(window.pid)
                    .or_dispatched(Dispatched::No))
            }
            hwnd => Ok(hwnd),
        }
    }
}

impl Windows for Win32Windows {
    fn list(&self) -> Result<WindowList> {
        Ok(Snapshot::new(&self.station.fences).list())
    }

    fn at(&self, point: Point) -> Result<Option<Window>> {
        Ok(Hwnd::top_level_at(point).map(|window| Snapshot::new(&self.station.fences).window(window)))
    }

    fn is_managed(&self) -> bool {
        true
    }

    fn session(&self) -> Result<Session> {
        Ok(session::state())
    }

    fn own_integrity(&self) -> Integrity {
        Process::own().and_then(|own| own.integrity()).unwrap_or_default()
    }

    fn catch_up(&self, window: &Window, budget: &Budget) -> Result<Response> {
        budget.check()?;
        let Some(hwnd) = self.station.fences.window(window.handle) else { return Ok(Response::Unknown) };
        if hwnd.is_hung() {
            return Ok(Response::Frozen);
        }
        let thread = hwnd.thread();
        let answer = match self.station.has_caught_up(thread) {
            true => hwnd.ping(budget.remaining()),
            false => drain_input(hwnd, budget).inspect(|()| self.station.note_caught_up(thread)),
        };
        Ok(match answer {
            Ok(()) => Response::Answered,
            Err(Unanswered::TimedOut) => Response::Frozen,
            Err(Unanswered::Denied | Unanswered::Gone) => Response::Unknown,
        })
    }

    fn arrange(&self, window: &Window, arrangement: Arrangement) -> Result<()> {
        let hwnd = self.responding(window)?;
        match arrangement {
            Arrangement::Activate => activation::request(hwnd),
            Arrangement::Minimize => hwnd.show(SW_MINIMIZE),
            Arrangement::Maximize => hwnd.show(SW_MAXIMIZE),
            Arrangement::Restore => hwnd.show(SW_RESTORE),
            Arrangement::Close => {
                hwnd.post(WM_SYSCOMMAND, SC_CLOSE as usize, 0).or_fail("cannot ask the window to close")?
            }
            Arrangement::Place { x, y, width, height } => place(hwnd, [x, y, width, height])?,
        }
        self.station.note_input();
        Ok(())
    }

    fn force_foreground(&self, window: &Window) -> Result<()> {
        activation::force(self.responding(window)?, self.focus_by_accessibility).inspect(|()| self.station.note_input())
    }

    fn menu_holds_input(&self) -> Result<bool> {
        let state = Hwnd::foreground().map(Hwnd::thread_state).unwrap_or_default();
        // A popup that is no real menu captures the mouse instead, and closes at the first click elsewhere.
        Ok(state.flags.contains(GUI_INMENUMODE) || !state.hwndCapture.is_invalid())
    }

    fn focus_token(&self) -> Result<FocusToken> {
        Ok(focus_token())
    }

    fn diagnose(&self) -> Vec<Check> {
        let level = format!("{:?}", self.own_integrity()).to_lowercase();
        vec![match self.own_integrity() {
            Integrity::Low => {
                Check::fail("integrity", "low, so ordinary apps get no input", "start deskglove outside its sandbox")
            }
            Integrity::Medium => Check::ok("integrity", "medium: apps that run as administrator take no input"),
            _ => Check::ok("integrity", level),
        }]
    }
}
