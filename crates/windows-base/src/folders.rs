//! Windows' own folders, paths that hold variables, and the removal of a folder whose program still runs.

use crate::os::{take_com_text, text_of};
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use tracing::warn;
use windows::Win32::Storage::FileSystem::{MOVEFILE_DELAY_UNTIL_REBOOT, MoveFileExW};
use windows::Win32::System::Environment::ExpandEnvironmentStringsW;
use windows::Win32::UI::Shell::{FOLDERID_ProgramFiles, KF_FLAG_DEFAULT, SHGetKnownFolderPath};
use windows::core::{HSTRING, PCWSTR};

const MAX_PATH_UNITS: usize = 32_768;

/// A variable that is not set stays as it was written, since `%` is legal in a file name.
pub fn expand_variables(text: &str) -> String {
    let mut units = vec![0; MAX_PATH_UNITS];
    // SAFETY: the buffer's length is passed with it.
    match unsafe { ExpandEnvironmentStringsW(&HSTRING::from(text), Some(&mut units)) } as usize {
        1..=MAX_PATH_UNITS => text_of(&units),
        _ => text.into(),
    }
}

pub fn expand(path: &str) -> PathBuf {
    let path = PathBuf::from(expand_variables(path));
    let in_home = path
        .strip_prefix("~")
        .ok()
        .zip(std::env::home_dir())
        .map(|(rest, home)| home.join(rest).components().collect());
    in_home.unwrap_or(path)
}

pub fn system_folder() -> PathBuf {
    expand(r"%SystemRoot%\System32")
}

/// Asks Windows and not the environment, since an elevated process has its environment from its caller.
pub fn program_files() -> PathBuf {
    // SAFETY: the text is COM's, and is taken once.
    let known =
        unsafe { SHGetKnownFolderPath(&FOLDERID_ProgramFiles, KF_FLAG_DEFAULT, None).map(|path| take_com_text(path)) };
    known.unwrap_or(r"C:\Program Files".into()).into()
}

/// Deletes a file. A running program can be moved but not deleted, so it is moved aside and deleted at the next
/// restart.
fn discard(file: &Path) -> Result<()> {
    if fs::remove_file(file).is_ok() || !file.exists() {
        return Ok(());
    }
    let name = format!("deskglove-{:08x}.old", fastrand::u32(..));
    // The first choice is Windows' own temporary folder, which no user can swap for a link. If that is on another
    // drive, the root of the file's drive serves.
    let places =
        [system_folder().with_file_name("Temp").join(&name), file.ancestors().last().unwrap_or(file).join(name)];
    let aside = fs::rename(file, &places[0]).map(|()| &places[0]);
    let aside = aside.or_else(|_| fs::rename(file, &places[1]).map(|()| &places[1]));
    let aside = HSTRING::from(aside.doing(format_args!("cannot remove {}", file.display()))?.as_path());
    // SAFETY: the path outlives the call.
    if let Err(error) = unsafe { MoveFileExW(&aside, PCWSTR::null(), MOVEFILE_DELAY_UNTIL_REBOOT) } {
        warn!(%error, "a file that was moved aside will not be deleted at the next restart");
    }
    Ok(())
}

pub fn remove_folder(folder: &Path) -> Result<()> {
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    files.try_for_each(|file| if file.is_dir() { Ok(()) } else { discard(&file) })?;
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == NotFound => Ok(()),
        removed => removed.doing(format_args!("cannot remove {}", folder.display())),
    }
}
