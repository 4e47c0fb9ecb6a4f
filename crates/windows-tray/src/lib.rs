//! The icon in the notification area, and its menu.

#![cfg(windows)]
#![allow(unsafe_code, reason = "Win32 has no safe interface")]

mod controller;
mod icon;
mod settings;
mod window_class;

pub use controller::{Controller, Settings};

use controller::CONTROLLER;
use deskglove_model::{Error, Result};
use deskglove_windows_base::os::{OsContext, OsResult, fixed_text, size};
use deskglove_windows_base::process::Process;
use deskglove_windows_base::shell::open_for_the_user;
use std::time::Duration;
use tracing::warn;
use window_class::register_class;
use windows::Win32::Foundation::{HWND, LPARAM, LRESULT, POINT, WPARAM};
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

fn update_icon(window: HWND, what: NOTIFY_ICON_MESSAGE, summary: &str) -> bool {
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

/// Returns the id of the command that the user chose, or 0 for none.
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
        // Unless the window is in front, the menu would stay open when the user clicks elsewhere.
        let _ = (GetCursorPos(&mut at), SetForegroundWindow(window));
        let chosen = TrackPopupMenu(menu, TPM_RETURNCMD | TPM_RIGHTBUTTON, at.x, at.y, None, window, None);
        // Without this message, the menu would close at once the next time.
        let _ = PostMessageW(Some(window), WM_NULL, WPARAM(0), LPARAM(0));
        DestroyMenu(menu).map(|()| chosen.0 as u32)
    }
}

fn run_command(command: u32, controller: &dyn Controller) {
    match command {
        VIEWER => {
            if let Some(Err(error)) = controller.viewer().map(|address| open_for_the_user(&address)) {
                warn!(%error, "cannot open the viewer in a browser");
            }
        }
        SETTINGS => settings::show(controller).unwrap_or_else(|error| warn!(%error, "cannot show the settings")),
        RESTART => controller.restart(),
        // SAFETY: the call takes only a number.
        QUIT => unsafe { PostQuitMessage(0) },
        _ => {}
    }
}

extern "system" fn procedure(window: HWND, message: u32, first: WPARAM, second: LPARAM) -> LRESULT {
    match (CONTROLLER.get(), message, second.0 as u32) {
        (Some(controller), ICON_EVENT, WM_LBUTTONUP | WM_RBUTTONUP) => {
            run_command(show_menu(window, *controller).unwrap_or(0), *controller)
        }
        (Some(controller), WM_COMMAND, _) => run_command(first.0 as u32, *controller),
        (Some(controller), WM_CLOSE, _) => run_command(QUIT, *controller),
        // The icon is added again if need be, since the taskbar may start after this program, and forgets its icons
        // when it restarts.
        (Some(controller), WM_TIMER, _) => {
            let summary = controller.summary();
            let _ = update_icon(window, NIM_MODIFY, &summary) || update_icon(window, NIM_ADD, &summary);
        }
        // SAFETY: the arguments are passed on as Windows gave them.
        _ => return unsafe { DefWindowProcW(window, message, first, second) },
    }
    LRESULT(0)
}

/// Posts a message to this session's tray, and returns its process. `None` means that no tray runs.
fn post_to_running_tray(message: u32, command: u32) -> Option<OsResult<Process>> {
    let mut pid = 0;
    // SAFETY: the name is a constant, and `pid` outlives the call.
    unsafe {
        let window = FindWindowW(CLASS, None).ok()?;
        GetWindowThreadProcessId(window, Some(&mut pid));
        let (process, _) = (Process::open(pid), AllowSetForegroundWindow(pid));
        Some(PostMessageW(Some(window), message, WPARAM(command as usize), LPARAM(0)).and(process))
    }
}

/// Has the running tray show its settings, and returns whether there is one.
pub fn show_settings() -> Result<bool> {
    let tray = post_to_running_tray(WM_COMMAND, SETTINGS).transpose();
    Ok(tray.or_fail("a tray icon runs, but cannot be asked for its settings; use its menu")?.is_some())
}

/// Ends the running tray, and returns whether there was one.
pub fn quit() -> Result<bool> {
    match post_to_running_tray(WM_CLOSE, 0).transpose().or_fail("cannot ask the tray icon to quit")? {
        Some(tray) if tray.exit_code(QUIT_TIMEOUT).is_none() => Err(Error::failed("the tray icon does not quit")),
        tray => Ok(tray.is_some()),
    }
}

/// Shows the icon, and returns when the user quits.
pub fn run(controller: &'static dyn Controller) -> Result<()> {
    let _ = CONTROLLER.set(controller);
    register_class(CLASS, Some(procedure)).and_then(|()| settings::register()).or_fail("cannot make the tray icon")?;
    // SAFETY: the class was just registered, and `message` outlives each call.
    unsafe {
        let window = CreateWindowExW(WS_EX_TOOLWINDOW, CLASS, CLASS, WS_POPUP, 0, 0, 0, 0, None, None, None, None);
        let (window, mut message) = (window.or_fail("cannot make the tray icon")?, MSG::default());
        // An ordinary process may end an elevated tray, but not have it restart its server.
        let _ = ChangeWindowMessageFilterEx(window, WM_CLOSE, MSGFLT_ALLOW, None);
        update_icon(window, NIM_ADD, &controller.summary());
        SetTimer(Some(window), 1, REFRESH_MS, None);
        while GetMessageW(&mut message, None, 0, 0).0 > 0 {
            if !settings::window().is_some_and(|dialog| IsDialogMessageW(dialog, &message).as_bool()) {
                let _ = TranslateMessage(&message);
                DispatchMessageW(&message);
            }
        }
        update_icon(window, NIM_DELETE, "");
    }
    Ok(())
}
