//! Mousepad, on a private desktop.

use super::{Demo, TEXT};
use anyhow::{Context, Result};
use deskglove_machines::Machine;
use deskglove_machines::catalog::Catalog;
use serde_json::json;
use std::sync::Arc;

const FILE: &str = "hello.txt";
pub const NO_EDITOR: &str = "the demo needs the Mousepad editor; install the package `mousepad`";

pub fn desktop(catalog: &Catalog) -> Result<Arc<dyn Machine>> {
    catalog.throwaway_sandbox().context("there is no sandbox")
}

/// Returns the screenshot.
pub async fn write_and_save(demo: &Demo<'_>) -> Result<Vec<u8>> {
    demo.step("vm_start", json!({}), |result| {
        Some(format!("a private {}x{} desktop runs", result["screen"]["right"], result["screen"]["bottom"]))
    })
    .await?;
    let launched = demo
        .step("vm_launch", json!({ "path": "mousepad" }), |result| Some(format!("opened {}", result["title"])))
        .await?;
    let editor = &launched.json["handle"];
    demo.verified(
        "vm_type",
        json!({ "handle": editor, "control_type": "Edit", "text": TEXT }),
        "the text reads back as typed",
    )
    .await?;

    let save = json!({ "handle": editor, "keys": "ctrl+s", "expect": { "kind": "control_exists", "control_type": "Button", "control_name": "Cancel", "timeout_ms": 20_000 } });
    let saving = demo.verified("vm_key", save, "ctrl+s opened the file dialog").await?;
    let dialog = &saving.json["effect"]["opened"][0]["handle"];
    demo.verified(
        "vm_type",
        json!({ "handle": dialog, "text": FILE, "clear": true }),
        "the file name reads back as typed",
    )
    .await?;
    let confirm = json!({ "handle": dialog, "control_name": "Save", "expect": { "kind": "file_exists", "path": format!("~/{FILE}") } });
    demo.verified("vm_click", confirm, "Save created the file").await?;
    demo.step("vm_exec", json!({ "command": format!("cat ~/{FILE}") }), |result| {
        (result["stdout"] == TEXT).then(|| format!("{FILE} holds exactly that text ({} bytes)", TEXT.len()))
    })
    .await?;

    demo.screenshot_of(editor).await
}
