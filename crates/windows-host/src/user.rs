//! The part of an installation that is one user's: the tray's start at logon, the program's folder on PATH, and keys for browsers.

use crate::{NAME, folder, program};
use deskglove_model::Result;
use deskglove_windows_base::os::OsContext;
use windows::Win32::Foundation::{LPARAM, WPARAM};
use windows::Win32::UI::WindowsAndMessaging::{
    HWND_BROADCAST, SMTO_ABORTIFHUNG, SendMessageTimeoutW, WM_SETTINGCHANGE,
};
use windows::core::w;
use windows_registry::{CURRENT_USER, Type};

const AT_LOGON: &str = r"Software\Microsoft\Windows\CurrentVersion\Run";
const NOTICE_TIMEOUT_MS: u32 = 1000;

pub fn starts_at_logon() -> bool {
    CURRENT_USER.open(AT_LOGON).is_ok_and(|key| key.get_type(NAME).is_ok())
}

pub fn set_start_at_logon(wanted: bool) -> Result<()> {
    match wanted {
        true => CURRENT_USER
            .create(AT_LOGON)
            .and_then(|key| key.set_string(NAME, format!("\"{}\" tray", program().display()))),
        false if starts_at_logon() => CURRENT_USER.create(AT_LOGON).and_then(|key| key.remove_value(NAME)),
        false => Ok(()),
    }
    .or_fail("cannot change what starts at logon")
}

/// Makes a key with this default value, or removes it.
pub fn set_key(path: &str, value: Option<&str>) -> Result<()> {
    match value {
        Some(value) => CURRENT_USER.create(path).and_then(|key| key.set_string("", value)),
        None if CURRENT_USER.open(path).is_ok() => CURRENT_USER.remove_tree(path),
        None => Ok(()),
    }
    .or_fail(format_args!("cannot change the key {path}"))
}

/// Adds a folder to a PATH, or removes it. All else stays as it is written, so that removing the folder undoes adding
/// it.
fn with_folder(path: &str, folder: &str, wanted: bool) -> String {
    let is_it = |entry: &&str| entry.trim_end_matches('\\').eq_ignore_ascii_case(folder);
    match wanted {
        true if path.is_empty() => folder.into(),
        true if path.split(';').any(|entry| is_it(&entry)) => path.into(),
        true => format!("{path};{folder}"),
        false => path.split(';').filter(|entry| !is_it(entry)).collect::<Vec<_>>().join(";"),
    }
}

pub fn set_on_path(wanted: bool) -> Result<()> {
    let change = || {
        let key = CURRENT_USER.create("Environment")?;
        let kind = key.get_type("Path").ok();
        let old = kind.map(|_| key.get_string("Path")).transpose()?.unwrap_or_default();
        match with_folder(&old, &folder().to_string_lossy(), wanted) {
            new if new == old => return Ok(()),
            new if new.is_empty() => key.remove_value("Path"),
            new if kind == Some(Type::String) => key.set_string("Path", new),
            new => key.set_expand_string("Path", new),
        }?;
        let topic = LPARAM(w!("Environment").0 as isize);
        // SAFETY: the text is a constant.
        unsafe {
            SendMessageTimeoutW(
                HWND_BROADCAST,
                WM_SETTINGCHANGE,
                WPARAM(0),
                topic,
                SMTO_ABORTIFHUNG,
                NOTICE_TIMEOUT_MS,
                None,
            )
        };
        Ok(())
    };
    change().or_fail("cannot change PATH")
}

#[cfg(test)]
mod tests {
    use super::with_folder;

    #[test]
    fn a_path_comes_back_as_it_was() {
        for path in ["", r"%USERPROFILE%\bin", r"C:\a;;C:\b;"] {
            let added = with_folder(path, r"C:\own", true);
            assert!(added.ends_with(r"C:\own") && with_folder(&added, r"c:\OWN", true) == added);
            assert_eq!(with_folder(&added, r"C:\own", false), path);
        }
    }
}
