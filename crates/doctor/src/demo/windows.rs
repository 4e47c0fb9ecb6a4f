//! Notepad, on the user's own desktop.

use super::{Demo, TEXT};
use anyhow::{Context, Result};
use deskglove_machines::Machine;
use deskglove_machines::catalog::Catalog;
use deskglove_machines::config::Config;
use serde_json::json;
use std::io::Write;
use std::sync::Arc;

/// It tells every Notepad to save as UTF-8.
const BYTE_ORDER_MARK: &str = "\u{feff}";
const NAME: &str = "deskglove-demo";
pub const NO_EDITOR: &str = "the demo needs Notepad, which is an optional feature of Windows";

pub fn desktop(catalog: &Catalog) -> Result<Arc<dyn Machine>> {
    Catalog::new(Config::default(), catalog.paths().clone()).fixed().pop().context("there is no local desktop")
}

/// Returns the screenshot. A file of its own is opened, since Notepad may bring back the user's unsaved ones.
pub async fn write_and_save(demo: &Demo<'_>) -> Result<Vec<u8>> {
    writeln!(std::io::stdout(), "The demo uses this desktop. Leave the mouse and keyboard alone for a few seconds.\n")?;
    let folder = tempfile::tempdir()?;
    let file = folder.path().join(NAME).with_extension("txt");
    std::fs::write(&file, BYTE_ORDER_MARK)?;
    let shows_the_file = |result: &serde_json::Value| {
        result["title"].as_str()?.contains(NAME).then(|| format!("opened {}", result["title"]))
    };
    let launched = demo.step("vm_launch", json!({ "path": "notepad", "args": [file] }), shows_the_file).await?;
    let editor = &launched.json["handle"];
    demo.verified("vm_type", json!({ "handle": editor, "text": TEXT }), "the text reads back as typed").await?;
    let is_saved = || {
        std::fs::read_to_string(&file)
            .is_ok_and(|saved| saved.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n") == TEXT)
    };
    demo.step("vm_key", json!({ "handle": editor, "keys": "ctrl+s", "settle_ms": 1000 }), |_| {
        is_saved().then(|| "ctrl+s saved exactly that text".into())
    })
    .await?;
    let png = demo.screenshot_of(editor).await?;
    demo.step("vm_window", json!({ "handle": editor, "action": "close" }), |result| {
        Some(if result["verified"] == true { "Notepad has closed" } else { "Notepad has other work, and stays" }.into())
    })
    .await?;
    Ok(png)
}
