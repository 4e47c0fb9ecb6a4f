//! On Windows the demo uses Notepad, on the user's own desktop.

use super::{Demo, TEXT};
use anyhow::{Context, Result};
use deskglove_machines::Machine;
use deskglove_machines::catalog::Catalog;
use deskglove_machines::config::Config;
use deskglove_tools::types::{ActionOptions, ArrangeWindow, Key, Launch, Target, TypeText, WindowAction};
use std::io::Write;
use std::sync::Arc;

/// A file that starts with this is saved as UTF-8 by every version of Notepad.
const BYTE_ORDER_MARK: &str = "\u{feff}";
const NAME: &str = "deskglove-demo";
pub const NO_EDITOR: &str = "the demo needs Notepad, which is an optional feature of Windows";

pub fn desktop(catalog: &Catalog) -> Result<Arc<dyn Machine>> {
    Catalog::new(Config::default(), catalog.paths().clone()).fixed().pop().context("there is no local desktop")
}

/// Returns the screenshot. The demo opens a file of its own, since Notepad may bring back the user's unsaved ones.
pub async fn write_and_save(demo: &Demo<'_>) -> Result<Vec<u8>> {
    writeln!(std::io::stdout(), "The demo uses this desktop. Leave the mouse and keyboard alone for a few seconds.\n")?;
    let folder = tempfile::tempdir()?;
    let file = folder.path().join(NAME).with_extension("txt");
    std::fs::write(&file, BYTE_ORDER_MARK)?;
    let notepad = Launch { path: "notepad".into(), args: vec![file.to_string_lossy().into()], ..Default::default() };
    let editor = demo.launch(notepad, NAME).await?;
    let typing = TypeText { text: TEXT.into(), target: Target::window(editor), ..Default::default() };
    demo.verified(typing, "the text reads back as typed").await?;
    let is_saved = || {
        std::fs::read_to_string(&file)
            .is_ok_and(|saved| saved.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n") == TEXT)
    };
    let options = ActionOptions { settle_ms: Some(1000), ..Default::default() };
    let save = Key { keys: Some("ctrl+s".into()), target: Target::window(editor), options, ..Default::default() };
    demo.step(save, |_| is_saved().then(|| "ctrl+s saved exactly that text".into())).await?;
    let png = demo.screenshot_of(editor).await?;
    demo.step(ArrangeWindow { handle: editor, action: WindowAction::Close, ..Default::default() }, |closing| {
        Some(if closing.verified { "Notepad has closed" } else { "Notepad has other work, and stays" }.into())
    })
    .await?;
    Ok(png)
}
