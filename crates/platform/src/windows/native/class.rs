//! Which standard control a window is. It decides which messages are safe to send.

use super::channel::Channel;
use super::messages::WM_GETOBJECT;
use windows::Win32::UI::WindowsAndMessaging::OBJID_QUERYCLASSNAMEIDX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Button,
    ComboBox,
    Edit,
    Header,
    Link,
    ListBox,
    ListView,
    Progress,
    RichEdit,
    ScrollBar,
    Static,
    StatusBar,
    Tab,
    ToolBar,
    Trackbar,
    TreeView,
    Other,
}

/// Each class with its name, and with the number (less 65,536) that a control built on it gives for
/// `OBJID_QUERYCLASSNAMEIDX`.
const KNOWN: [(Class, &str, Option<i32>); 18] = [
    (Class::Button, "button", Some(2)),
    (Class::ComboBox, "combobox", Some(5)),
    (Class::Edit, "edit", Some(4)),
    (Class::Header, "sysheader32", Some(17)),
    (Class::Link, "syslink", None),
    (Class::ListBox, "listbox", Some(0)),
    (Class::ListView, "syslistview32", Some(19)),
    (Class::Progress, "msctls_progress32", Some(13)),
    (Class::RichEdit, "richedit20a", Some(28)),
    (Class::RichEdit, "richedit20w", None),
    (Class::RichEdit, "richedit50w", None),
    (Class::ScrollBar, "scrollbar", Some(10)),
    (Class::Static, "static", Some(3)),
    (Class::StatusBar, "msctls_statusbar32", Some(11)),
    (Class::Tab, "systabcontrol32", Some(15)),
    (Class::ToolBar, "toolbarwindow32", Some(12)),
    (Class::Trackbar, "msctls_trackbar32", Some(18)),
    (Class::TreeView, "systreeview32", Some(25)),
];

fn named(name: &str) -> Option<Class> {
    // Windows Forms wraps the name, as in `WindowsForms10.SysListView32.app.0.141b42a`.
    let name = name.strip_prefix("WindowsForms10.").and_then(|rest| rest.split('.').next()).unwrap_or(name);
    KNOWN.iter().find(|(_, known, _)| name.eq_ignore_ascii_case(known)).map(|(class, ..)| *class)
}

impl Class {
    pub fn of(channel: &Channel) -> Self {
        let by_its_own_word = || {
            let answer = channel.ask(WM_GETOBJECT, 0, OBJID_QUERYCLASSNAMEIDX.0 as isize).ok()?;
            KNOWN
                .iter()
                .find(|(.., number)| *number == answer.checked_sub(1 << 16) && number.is_some())
                .map(|(class, ..)| *class)
        };
        let window = channel.window;
        named(&window.class()).or_else(|| named(&window.base_class())).or_else(by_its_own_word).unwrap_or(Self::Other)
    }
}
