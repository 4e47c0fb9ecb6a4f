//! The icon in the notification area, and its menu.

#![cfg(windows)]
#![allow(unsafe_code, reason = "Win32 has no safe interface")]

mod icon;
mod settings;

use deskglove_model::{Error, Result};
use deskglove_windows_base::os::{OsContext, OsResult, fixed_text, last_error, size};
use deskglove_windows_base::process::Process;
use deskglove_windows_base::shell::open_for_the_user;
use std::sync::OnceLock;
use std::time::Duration;
use windows::Win32::Foundation::{HWND, LPARAM, LRESULT, POINT, WPARAM};
use windows::Win32::Graphics::Gdi::{COLOR_BTNFACE, HBRUSH};
use windows::Win32::System::LibraryLoader::GetModuleHandleW;
use windows::Win32::UI::Shell::*;
use windows::Win32::UI::WindowsAndMessaging::*;
use windows::core::{HSTRING, PCWSTR, w};

const CLASS: PCWSTR = w!("deskglove tray");
const ICON_EVENT: u32 = WM_APP;
const REFRESH_MS: u32 = 1000;
const QUIT_TIMEOUT: Duration = Duration::from_secs(15);
const VIEWER: u32 = 1;
const SETTINGS: u32 = 2;
const RESTART: u32 = 3;
const QUIT: u32 = 4;

pub struct Settings {
    pub port: String,
    pub starts_at_logon: bool,
}

/// What the icon shows and does. A change answers with a line for the user.
pub trait Controller: Sync {
    /// Called every second.
    fn summary(&self) -> String;
    /// Each VM's name and state.
    fn vms(&self) -> Result<Vec<(String, String)>>;
    fn viewer(&self) -> Option<String>;
    fn restart(&self);
    fn settings(&self) -> Settings;
    fn apply(&self, settings: Settings) -> Result<String>;
    /// `None` removes it.
    fn set_password(&self, vm: &str, password: Option<String>) -> Result<String>;
}

static CONTROLLER: OnceLock<&'static dyn Controller> = OnceLock::new();

fn register_class(name: PCWSTR, procedure: WNDPROC) -> OsResult<()> {
    // SAFETY: the name is a constant, and the cursor and the brush are the system's.
    unsafe {
        let class = WNDCLASSW {
            lpfnWndProc: procedure,
            hInstance: GetModuleHandleW(None)?.into(),
            hIcon: icon::glove(),
            hCursor: LoadCursorW(None, IDC_ARROW)?,
            hbrBackground: HBRUSH((COLOR_BTNFACE.0 + 1) as _),
            lpszClassName: name,
            ..Default::default()
        };
        (RegisterClassW(&class) != 0).then_some(()).ok_or_else(last_error)
    }
}

fn tell_taskbar(window: HWND, what: NOTIFY_ICON_MESSAGE, summary: &str) -> bool {
    let entry = NOTIFYICONDATAW {
        cbSize: size::<NOTIFYICONDATAW>(),
        hWnd: window,
        uFlags: NIF_ICON | NIF_TIP | NIF_MESSAGE,
        uCallbackMessage: ICON_EVENT,
        hIcon: icon::glove(),
        szTip: fixed_text(&format!("deskglove: {summary}")),
        ..Default::default()
    };
    // SAFETY: `entry` is complete, and states its own size.
    unsafe { Shell_NotifyIconW(what, &entry) }.as_bool()
}

/// Returns what was chosen, or 0.
fn show_menu(window: HWND, controller: &dyn Controller) -> OsResult<u32> {
    let vms = controller.vms().map(|vms| vms.iter().map(|(name, state)| format!("{name}: {state}")).collect());
    let status = [vec![controller.summary()], vms.unwrap_or_else(|error| vec![error.reason])].concat();
    let viewer = if controller.viewer().is_some() { MF_STRING } else { MF_GRAYED };
    let lines = status.iter().map(|line| (MF_GRAYED, 0, line.replace('&', "&&").replace(char::is_control, " ")));
    let commands = [
        (MF_SEPARATOR, 0, ""),
        (viewer, VIEWER, "Open &viewer"),
        (MF_STRING, SETTINGS, "&Settings…"),
        (MF_STRING, RESTART, "&Restart"),
        (MF_STRING, QUIT, "&Quit"),
    ];
    // SAFETY: each text outlives its call, and the menu is destroyed once.
    unsafe {
        let (menu, mut at) = (CreatePopupMenu()?, POINT::default());
        for (flags, id, text) in lines.chain(commands.map(|(flags, id, text)| (flags, id, text.into()))) {
            let _ = AppendMenuW(menu, flags, id as usize, &HSTRING::from(text));
        }
        // Or the menu would stay when the user clicks elsewhere.
        let _ = (GetCursorPos(&mut at), SetForegroundWindow(window));
        let chosen = TrackPopupMenu(menu, TPM_RETURNCMD | TPM_RIGHTBUTTON, at.x, at.y, None, window, None);
        // Or it would close at once the next time.
        let _ = PostMessageW(Some(window), WM_NULL, WPARAM(0), LPARAM(0));
        DestroyMenu(menu).map(|()| chosen.0 as u32)
    }
}

fn obey(command: u32, controller: &dyn Controller) {
    match command {
        VIEWER => _ = controller.viewer().map(|address| open_for_the_user(&address)),
        SETTINGS => _ = settings::show(controller),
        RESTART => controller.restart(),
        // SAFETY: takes only a number.
        QUIT => unsafe { PostQuitMessage(0) },
        _ => {}
    }
}

extern "system" fn procedure(window: HWND, message: u32, first: WPARAM, second: LPARAM) -> LRESULT {
    match (CONTROLLER.get(), message, second.0 as u32) {
        (Some(controller), ICON_EVENT, WM_LBUTTONUP | WM_RBUTTONUP) => {
            obey(show_menu(window, *controller).unwrap_or(0), *controller)
        }
        (Some(controller), WM_COMMAND, _) => obey(first.0 as u32, *controller),
        (Some(controller), WM_CLOSE, _) => obey(QUIT, *controller),
        // The taskbar may come after this program, and forgets its icons when it restarts.
        (Some(controller), WM_TIMER, _) => {
            let summary = controller.summary();
            let _ = tell_taskbar(window, NIM_MODIFY, &summary) || tell_taskbar(window, NIM_ADD, &summary);
        }
        // SAFETY: hands on what Windows gave.
        _ => return unsafe { DefWindowProcW(window, message, first, second) },
    }
    LRESULT(0)
}

/// Returns the process of this session's tray, if there is one.
fn ask_the_running_one(message: u32, command: u32) -> Option<OsResult<Process>> {
    let mut pid = 0;
    // SAFETY: the name is a constant, and `pid` outlives the call.
    unsafe {
        let window = FindWindowW(CLASS, None).ok()?;
        GetWindowThreadProcessId(window, Some(&mut pid));
        let (process, _) = (Process::open(pid), AllowSetForegroundWindow(pid));
        Some(PostMessageW(Some(window), message, WPARAM(command as usize), LPARAM(0)).and(process))
    }
}

/// Returns whether a tray runs.
pub fn show_settings() -> Result<bool> {
    let tray = ask_the_running_one(WM_COMMAND, SETTINGS).transpose();
    Ok(tray.or_fail("a tray icon runs, but cannot be asked for its settings; use its menu")?.is_some())
}

/// Returns whether one ran.
pub fn quit() -> Result<bool> {
    match ask_the_running_one(WM_CLOSE, 0).transpose().or_fail("cannot ask the tray icon to quit")? {
        Some(tray) if tray.exit_code(QUIT_TIMEOUT).is_none() => Err(Error::failed("the tray icon does not quit")),
        tray => Ok(tray.is_some()),
    }
}

/// Returns when the user quits.
pub fn run(controller: &'static dyn Controller) -> Result<()> {
    let _ = CONTROLLER.set(controller);
    register_class(CLASS, Some(procedure)).and_then(|()| settings::register()).or_fail("cannot make the tray icon")?;
    // SAFETY: the class was just registered, and `message` outlives each call.
    unsafe {
        let window = CreateWindowExW(WS_EX_TOOLWINDOW, CLASS, CLASS, WS_POPUP, 0, 0, 0, 0, None, None, None, None);
        let (window, mut message) = (window.or_fail("cannot make the tray icon")?, MSG::default());
        // An ordinary process may end an elevated tray, but not have it restart its server.
        let _ = ChangeWindowMessageFilterEx(window, WM_CLOSE, MSGFLT_ALLOW, None);
        tell_taskbar(window, NIM_ADD, &controller.summary());
        SetTimer(Some(window), 1, REFRESH_MS, None);
        while GetMessageW(&mut message, None, 0, 0).0 > 0 {
            if !settings::window().is_some_and(|dialog| IsDialogMessageW(dialog, &message).as_bool()) {
                let _ = TranslateMessage(&message);
                DispatchMessageW(&message);
            }
        }
        tell_taskbar(window, NIM_DELETE, "");
    }
    Ok(())
}
