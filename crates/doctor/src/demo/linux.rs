//! On Linux the demo uses Mousepad, on a private desktop.

use super::{Demo, TEXT};
use anyhow::{Context, Result};
use deskglove_machines::Machine;
use deskglove_machines::catalog::Catalog;
use deskglove_model::ControlType;
use deskglove_tools::types::{
    ActionOptions, Click, Condition, ConditionKind, Exec, ExecOutput, Key, Launch, Selector, Start, Target, TypeText,
};
use std::sync::Arc;

const FILE: &str = "hello.txt";
pub const NO_EDITOR: &str = "the demo needs the Mousepad editor; install the package `mousepad`";

pub fn desktop(catalog: &Catalog) -> Result<Arc<dyn Machine>> {
    catalog.throwaway_sandbox().context("there is no sandbox")
}

fn expecting(condition: Condition) -> ActionOptions {
    ActionOptions { expect: Some(condition), ..Default::default() }
}

/// Returns the screenshot.
pub async fn write_and_save(demo: &Demo<'_>) -> Result<Vec<u8>> {
    demo.step(Start::default(), |started| {
        let screen = started.screens.as_ref()?.screen;
        Some(format!("a private {}x{} desktop runs", screen.right, screen.bottom))
    })
    .await?;
    let editor = demo.launch(Launch { path: "mousepad".into(), ..Default::default() }, "").await?;
    let target = Target::control(editor, Selector { control_type: Some(ControlType::Edit), ..Default::default() });
    demo.verified(TypeText { text: TEXT.into(), target, ..Default::default() }, "the text reads back as typed").await?;

    let named = |name: &str| Selector { control_name: Some(name.into()), ..Default::default() };
    let mut has_dialog = Condition { timeout_ms: Some(20_000), ..Condition::new(ConditionKind::ControlExists) };
    has_dialog.target.selector = Selector { control_type: Some(ControlType::Button), ..named("Cancel") };
    let (target, options) = (Target::window(editor), expecting(has_dialog));
    let save = Key { keys: Some("ctrl+s".into()), target, options, ..Default::default() };
    let saving = demo.verified(save, "ctrl+s opened the file dialog").await?;
    let dialog = saving.effect.opened.first().context("ctrl+s opened no window")?.handle;
    let name = TypeText { text: FILE.into(), target: Target::window(dialog), clear: true, ..Default::default() };
    demo.verified(name, "the file name reads back as typed").await?;

    let has_file = Condition { path: Some(format!("~/{FILE}")), ..Condition::new(ConditionKind::FileExists) };
    let (spot, options) = (Target::control(dialog, named("Save")).into(), expecting(has_file));
    demo.verified(Click { spot, options, ..Default::default() }, "Save created the file").await?;
    demo.step(Exec { command: format!("cat ~/{FILE}"), ..Default::default() }, |output| {
        matches!(output, ExecOutput::Finished(cat) if cat.stdout == TEXT)
            .then(|| format!("{FILE} holds exactly that text ({} bytes)", TEXT.len()))
    })
    .await?;

    demo.screenshot_of(editor).await
}
