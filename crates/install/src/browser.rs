//! The browser extension's files, and the entries by which browsers find its native messaging host.

use crate::output::say;
use anyhow::{Context, Result};
use deskglove_agent::bridge::{EXTENSION, HOST_NAME, ORIGIN};
use directories::BaseDirs;
use serde_json::json;
use std::fs;
use std::path::{Path, PathBuf};

/// Each browser's name, and its folder among the user's settings.
#[cfg(target_os = "linux")]
const BROWSERS: [(&str, &str); 3] = [("Chrome", "google-chrome"), ("Chromium", "chromium"), ("Edge", "microsoft-edge")];
/// Each browser's name, and its key in the user's registry.
#[cfg(windows)]
const BROWSERS: [(&str, &str); 3] =
    [("Chrome", r"Software\Google\Chrome"), ("Chromium", r"Software\Chromium"), ("Edge", r"Software\Microsoft\Edge")];

fn folders() -> Result<BaseDirs> {
    BaseDirs::new().context("this user has no home folder")
}

fn extension_folder() -> Result<PathBuf> {
    Ok(folders()?.data_local_dir().join("deskglove").join("extension"))
}

fn write(path: &Path, text: &str) -> Result<()> {
    let written = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Removes a file, and up to `levels` folders above it if they are empty then.
fn remove(path: &Path, levels: usize) -> Result<()> {
    if path.exists() {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        let _ = path.ancestors().skip(1).take(levels).try_for_each(fs::remove_dir);
    }
    Ok(())
}

/// Registers the native messaging host with one browser, or without a manifest unregisters it. Returns whether the host
/// is registered there now.
#[cfg(target_os = "linux")]
fn register(browser: &str, manifest: Option<&str>) -> Result<bool> {
    let settings = folders()?.config_dir().join(browser);
    let path = settings.join("NativeMessagingHosts").join(format!("{HOST_NAME}.json"));
    match manifest.filter(|_| settings.is_dir()) {
        Some(manifest) => write(&path, manifest).map(|()| true),
        None => remove(&path, 1).map(|()| false),
    }
}

#[cfg(windows)]
fn register(browser: &str, manifest: Option<&str>) -> Result<bool> {
    let path = extension_folder()?.with_file_name(format!("{HOST_NAME}.json"));
    manifest.map_or_else(|| remove(&path, 1), |manifest| write(&path, manifest))?;
    let key = format!(r"{browser}\NativeMessagingHosts\{HOST_NAME}");
    deskglove_windows_host::user::set_key(&key, manifest.map(|_| path.to_string_lossy()).as_deref())?;
    Ok(manifest.is_some())
}

pub fn install(program: &Path) -> Result<()> {
    let (folder, version) = (extension_folder()?, env!("CARGO_PKG_VERSION").split('-').next().unwrap_or_default());
    for (name, text) in EXTENSION {
        write(&folder.join(name), &text.replace(r#""version": "0.0.0""#, &format!(r#""version": "{version}""#)))?;
    }
    let path = program.to_str().context("this program's path is not Unicode")?;
    let manifest = json!({ "name": HOST_NAME, "description": "deskglove", "path": path, "type": "stdio", "allowed_origins": [ORIGIN] });
    let mut registered = Vec::new();
    for (title, browser) in BROWSERS {
        registered.extend(register(browser, Some(&format!("{manifest:#}\n")))?.then_some(title));
    }
    match &registered[..] {
        [] => say(
            "No Chrome, Chromium or Edge has run for this user. Once one has, `deskglove install --browser` sets it up.",
        ),
        _ => say(format_args!(
            "To let deskglove read pages in {}: open chrome://extensions, turn on Developer mode, choose Load unpacked, and pick {}",
            registered.join(" or "),
            folder.display()
        )),
    }
    Ok(())
}

pub fn uninstall() -> Result<()> {
    BROWSERS.iter().try_for_each(|(_, browser)| register(browser, None).map(drop))?;
    let folder = extension_folder()?;
    EXTENSION.iter().try_for_each(|(name, _)| remove(&folder.join(name), 2))
}
