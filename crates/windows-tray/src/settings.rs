//! The tray's settings window.

use crate::controller::{CONTROLLER, Controller, Settings};
use crate::window_class::register_class;
use deskglove_windows_base::os::{OsResult, text_of};
use windows::Win32::Foundation::{HWND, LPARAM, LRESULT, RECT, WPARAM};
use windows::Win32::Graphics::Gdi::{DEFAULT_GUI_FONT, GetStockObject};
use windows::Win32::System::SystemServices::SS_NOPREFIX;
use windows::Win32::UI::WindowsAndMessaging::*;
use windows::core::{HSTRING, PCWSTR, w};

const CLASS: PCWSTR = w!("deskglove settings");
const INSIDE: RECT = RECT { left: 0, top: 0, right: 360, bottom: 268 };
const LABEL: i32 = 0;
const APPLY: i32 = IDOK.0;
const CLOSE: i32 = IDCANCEL.0;
const PORT: i32 = 10;
const AT_LOGON: i32 = 11;
const VM: i32 = 12;
const PASSWORD: i32 = 13;
const STORE: i32 = 14;
const FORGET: i32 = 15;
const OUTCOME: i32 = 16;
const TAB_STOP: i32 = WS_TABSTOP.0 as i32;
const FIELD: i32 = TAB_STOP | WS_BORDER.0 as i32 | ES_AUTOHSCROLL;

/// Each control's id, class, text, style and rectangle, in the order of the Tab key.
const CONTROLS: [(i32, &str, &str, i32, [i32; 4]); 13] = [
    (LABEL, "Static", "&Port", 0, [24, 19, 72, 16]),
    (PORT, "Edit", "", FIELD | ES_NUMBER, [100, 16, 80, 22]),
    (AT_LOGON, "Button", "Start at &logon", TAB_STOP | BS_AUTOCHECKBOX, [100, 46, 130, 20]),
    (APPLY, "Button", "&Apply", TAB_STOP, [236, 44, 100, 24]),
    (LABEL, "Button", "Unlock password", BS_GROUPBOX, [12, 82, 336, 122]),
    (LABEL, "Static", "&VM", 0, [24, 109, 72, 16]),
    (VM, "ComboBox", "", TAB_STOP | WS_VSCROLL.0 as i32 | CBS_DROPDOWN | CBS_AUTOHSCROLL, [100, 106, 236, 160]),
    (LABEL, "Static", "Pass&word", 0, [24, 139, 72, 16]),
    (PASSWORD, "Edit", "", FIELD | ES_PASSWORD, [100, 136, 236, 22]),
    (STORE, "Button", "&Store", TAB_STOP, [128, 168, 100, 24]),
    (FORGET, "Button", "&Forget", TAB_STOP, [236, 168, 100, 24]),
    (OUTCOME, "Static", "", SS_NOPREFIX.0 as i32, [12, 212, 216, 52]),
    (CLOSE, "Button", "Close", TAB_STOP, [236, 232, 100, 24]),
];

pub fn register() -> OsResult<()> {
    register_class(CLASS, Some(procedure))
}

pub fn window() -> Option<HWND> {
    // SAFETY: the name is a constant.
    unsafe { FindWindowW(CLASS, None) }.ok()
}

fn text(dialog: HWND, control: i32) -> String {
    let mut units = [0; 1024];
    // SAFETY: the buffer's length is passed with it.
    unsafe { GetDlgItemTextW(dialog, control, &mut units) };
    text_of(&units)
}

fn set_text(dialog: HWND, control: i32, text: &str) {
    // SAFETY: the text outlives the call.
    let _ = unsafe { SetDlgItemTextW(dialog, control, &HSTRING::from(text)) };
}

/// Sends a control a message whose only parameter is a number.
fn send(dialog: HWND, control: i32, message: u32, number: usize) -> isize {
    // SAFETY: no pointer is passed.
    unsafe { SendDlgItemMessageW(dialog, control, message, WPARAM(number), LPARAM(0)) }.0
}

fn create() -> OsResult<HWND> {
    let (style, plain, mut frame) = (WS_CAPTION | WS_SYSMENU, WINDOW_EX_STYLE(0), INSIDE);
    // SAFETY: each text outlives its call, and the font is the system's.
    unsafe {
        AdjustWindowRect(&mut frame, style, false)?;
        let (width, height, title) = (frame.right - frame.left, frame.bottom - frame.top, w!("deskglove settings"));
        let (x, y) = ((GetSystemMetrics(SM_CXSCREEN) - width) / 2, (GetSystemMetrics(SM_CYSCREEN) - height) / 2);
        let dialog = CreateWindowExW(plain, CLASS, title, style, x, y, width, height, None, None, None, None)?;
        for (id, class, text, own, [x, y, width, height]) in CONTROLS {
            let (class, text, id) = (HSTRING::from(class), HSTRING::from(text), Some(HMENU(id as _)));
            let style = WS_CHILD | WS_VISIBLE | WINDOW_STYLE(own as u32);
            let control =
                CreateWindowExW(plain, &class, &text, style, x, y, width, height, Some(dialog), id, None, None)?;
            SendMessageW(control, WM_SETFONT, Some(WPARAM(GetStockObject(DEFAULT_GUI_FONT).0 as usize)), None);
        }
        Ok(dialog)
    }
}

fn fill(dialog: HWND, controller: &dyn Controller) -> HWND {
    let Settings { port, starts_at_logon } = controller.settings();
    set_text(dialog, PORT, &port);
    send(dialog, AT_LOGON, BM_SETCHECK, starts_at_logon.into());
    for name in controller.vms().unwrap_or_default().iter().map(|(name, _)| HSTRING::from(name)) {
        // SAFETY: the name outlives the call.
        unsafe { SendDlgItemMessageW(dialog, VM, CB_ADDSTRING, WPARAM(0), LPARAM(name.as_ptr() as isize)) };
    }
    send(dialog, VM, CB_SETCURSEL, 0);
    dialog
}

pub fn show(controller: &dyn Controller) -> OsResult<()> {
    let dialog = window().map_or_else(|| create().map(|dialog| fill(dialog, controller)), Ok)?;
    // SAFETY: the calls take only a handle. The first showing in a process may be overruled by how it was started.
    let _ = unsafe { (ShowWindow(dialog, SW_SHOW), ShowWindow(dialog, SW_RESTORE), SetForegroundWindow(dialog)) };
    Ok(())
}

fn run_command(dialog: HWND, command: i32, controller: &dyn Controller) {
    let outcome = match command {
        APPLY => controller
            .apply(Settings { port: text(dialog, PORT), starts_at_logon: send(dialog, AT_LOGON, BM_GETCHECK, 0) == 1 }),
        STORE | FORGET => controller
            .set_password(&text(dialog, VM), (command == STORE).then(|| text(dialog, PASSWORD)))
            .inspect(|_| set_text(dialog, PASSWORD, "")),
        // SAFETY: this thread made the window.
        CLOSE => return drop(unsafe { DestroyWindow(dialog) }),
        _ => return,
    };
    set_text(dialog, OUTCOME, &outcome.unwrap_or_else(|error| format!("Not done: {}.", error.reason)));
}

extern "system" fn procedure(dialog: HWND, message: u32, first: WPARAM, second: LPARAM) -> LRESULT {
    match (CONTROLLER.get(), message) {
        // The high half of the parameter is 0 for a click, so other notices match no command.
        (Some(controller), WM_COMMAND) => run_command(dialog, first.0 as i32, *controller),
        // Enter presses the button that belongs to the field with the keyboard.
        (_, DM_GETDEFID) => {
            // SAFETY: the calls take no more than a handle.
            let focused = unsafe { GetDlgCtrlID(windows::Win32::UI::Input::KeyboardAndMouse::GetFocus()) };
            return LRESULT((DC_HASDEFID as isize) << 16 | if focused == PASSWORD { STORE } else { APPLY } as isize);
        }
        // SAFETY: the arguments are passed on as Windows gave them.
        _ => return unsafe { DefWindowProcW(dialog, message, first, second) },
    }
    LRESULT(0)
}
