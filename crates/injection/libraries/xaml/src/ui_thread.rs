//! Runs work on a window's UI thread, to which XAML's objects belong.
//! The work arrives as a posted message, so it runs between the app's own messages and interrupts none.

use crate::protocol::{Code, Refusal, Result};
use crate::runtime::lock;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::sync_channel;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;
use windows::Win32::Foundation::{HWND, LPARAM, LRESULT, WPARAM};
use windows::Win32::System::Threading::GetCurrentThreadId;
use windows::Win32::UI::WindowsAndMessaging::*;
use windows_core::HSTRING;

const TIMEOUT: Duration = Duration::from_secs(6);

/// A window's handle. Only its lower 32 bits count, so that it is the same in every process.
#[derive(Clone, Copy, PartialEq)]
pub struct Window(pub u32);

impl Window {
    pub fn new(handle: u64) -> Self {
        Self(handle as u32)
    }

    pub fn raw(self) -> HWND {
        HWND(self.0 as i32 as _)
    }

    /// Returns `None` for a window that has gone, or that is another process's.
    pub fn thread(self) -> Option<u32> {
        let mut process = 0;
        // SAFETY: `process` outlives the call.
        let thread = unsafe { GetWindowThreadProcessId(self.raw(), Some(&mut process)) };
        (process == std::process::id()).then_some(thread)
    }
}

struct Job {
    number: usize,
    window: Window,
    work: Box<dyn FnOnce() + Send>,
}

/// The message that carries a job's number. Its name holds an address in this copy of the library, since an app may
/// have loaded the libraries of two builds.
static RUN_JOB: LazyLock<u32> = LazyLock::new(|| {
    // SAFETY: the name outlives the call.
    unsafe { RegisterWindowMessageW(&HSTRING::from(format!("deskglove {:p}", &JOBS))) }
});
static JOBS: Mutex<Vec<Job>> = Mutex::new(Vec::new());
static NEXT_JOB: AtomicUsize = AtomicUsize::new(0);

/// Returns the id of the calling thread.
pub fn current() -> u32 {
    // SAFETY: the call takes nothing.
    unsafe { GetCurrentThreadId() }
}

fn take_job(number: usize, window: Window) -> Option<Job> {
    let mut jobs = lock(&JOBS);
    let index = jobs.iter().position(|job| job.number == number && job.window == window)?;
    Some(jobs.swap_remove(index))
}

unsafe extern "system" fn on_message(code: i32, removal: WPARAM, message: LPARAM) -> LRESULT {
    if code == HC_ACTION as i32 && removal.0 & PM_REMOVE.0 as usize != 0 {
        // SAFETY: with this code, Windows passes a MSG.
        let MSG { hwnd, message, wParam: number, .. } = unsafe { *(message.0 as *const MSG) };
        if let Some(job) = (message == *RUN_JOB).then(|| take_job(number.0, Window::new(hwnd.0 as u64))).flatten() {
            let _ = catch_unwind(AssertUnwindSafe(job.work));
        }
    }
    // SAFETY: the arguments are passed on as they came.
    unsafe { CallNextHookEx(None, code, removal, message) }
}

/// Work that has not begun within the timeout never runs. Work that has begun is waited for.
pub fn run<T: Send + 'static>(window: Window, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let thread = window.thread().ok_or_else(|| Refusal::new(Code::StaleElement, "its window has closed"))?;
    let ((done, outcome), number) = (sync_channel(1), NEXT_JOB.fetch_add(1, Ordering::Relaxed));
    let run_job = *RUN_JOB;
    lock(&JOBS).push(Job { number, window, work: Box::new(move || drop(done.send(work()))) });
    // SAFETY: the hook is a function of this library, which is never unloaded. The other calls take only numbers.
    let in_time = unsafe {
        SetWindowsHookExW(WH_GETMESSAGE, Some(on_message), None, thread).ok().and_then(|hook| {
            let posted = PostMessageW(Some(window.raw()), run_job, WPARAM(number), LPARAM(0));
            let in_time = posted.ok().and_then(|()| outcome.recv_timeout(TIMEOUT).ok());
            let _ = UnhookWindowsHookEx(hook);
            in_time
        })
    };
    match (in_time, take_job(number, window)) {
        (Some(outcome), _) => outcome,
        (None, Some(_)) => Err(Refusal::new(Code::TargetNotResponding, "the app's UI thread is busy")),
        (None, None) => outcome.recv().unwrap_or_else(|_| Err(Refusal::new(Code::Failed, "the library hit a bug"))),
    }
}
