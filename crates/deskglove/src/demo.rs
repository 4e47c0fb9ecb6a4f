//! `deskglove demo`: the calls that an agent would make to write and save a file, with each outcome checked.

use crate::server::Server;
use anyhow::{Context, Result, bail, ensure};
use deskglove_machines::config::Config;
use deskglove_machines::link::Progress;
use deskglove_machines::paths::Paths;
use deskglove_tools::{Caller, Outcome};
use serde_json::{Value, json};
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Instant;

const TEXT: &str = "héllo Ñandú 日本語 🙂\n\nAn agent typed this as real key events,\nsaved it through the file dialog,\nand checked every step.";
const FILE: &str = "hello.txt";
const SCREENSHOT: &str = "deskglove-demo.png";

struct Demo<'a>(Caller<'a>);

impl Demo<'_> {
    /// Makes a call and shows what `judge` found in its result. A result that it rejects ends the demo.
    async fn step(
        &self,
        tool: &str,
        mut arguments: Value,
        judge: impl FnOnce(&Value) -> Option<String>,
    ) -> Result<Outcome> {
        let started = Instant::now();
        arguments["vm"] = "sandbox".into();
        let outcome = deskglove_tools::call(self.0, tool, serde_json::from_value(arguments)?).await;
        let text = |field: &str| outcome.json[field].as_str().unwrap_or_default();
        if outcome.is_error && outcome.json["argument"] == "path" {
            bail!("the demo needs the Mousepad editor; install the package `mousepad`");
        }
        ensure!(!outcome.is_error, "{tool} failed: {}\n{}\nNext: {}", text("reason"), text("log"), text("next"));
        let finding =
            judge(&outcome.json).with_context(|| format!("{tool} did not have the right outcome: {}", outcome.json))?;
        writeln!(stdout(), "✓ {tool:<13}{:>5} ms  {finding}", started.elapsed().as_millis())?;
        Ok(outcome)
    }

    async fn verified(&self, tool: &str, arguments: Value, finding: &str) -> Result<Outcome> {
        self.step(tool, arguments, |result| (result["verified"] == true).then(|| finding.to_owned())).await
    }

    /// Returns the screenshot.
    async fn write_and_save(&self) -> Result<Vec<u8>> {
        self.step("vm_start", json!({}), |result| {
            Some(format!("a private {}x{} desktop runs", result["screen"]["right"], result["screen"]["bottom"]))
        })
        .await?;
        let launched = self
            .step("vm_launch", json!({ "path": "mousepad" }), |result| Some(format!("opened {}", result["title"])))
            .await?;
        let editor = &launched.json["handle"];
        self.verified(
            "vm_type",
            json!({ "handle": editor, "control_type": "Edit", "text": TEXT }),
            "the text reads back as typed",
        )
        .await?;

        let save = json!({ "handle": editor, "keys": "ctrl+s", "expect": { "kind": "control_exists", "control_type": "Button", "control_name": "Cancel", "timeout_ms": 20_000 } });
        let saving = self.verified("vm_key", save, "ctrl+s opened the file dialog").await?;
        let dialog = &saving.json["effect"]["opened"][0]["handle"];
        self.verified(
            "vm_type",
            json!({ "handle": dialog, "text": FILE, "clear": true }),
            "the file name reads back as typed",
        )
        .await?;
        let confirm = json!({ "handle": dialog, "control_name": "Save", "expect": { "kind": "file_exists", "path": format!("~/{FILE}") } });
        self.verified("vm_click", confirm, "Save created the file").await?;
        self.step("vm_exec", json!({ "command": format!("cat ~/{FILE}") }), |result| {
            (result["stdout"] == TEXT).then(|| format!("{FILE} holds exactly that text ({} bytes)", TEXT.len()))
        })
        .await?;

        self.step("vm_wait", json!({ "kind": "screen_still", "duration_ms": 200, "assert": true }), |_| {
            Some("the screen is at rest".into())
        })
        .await?;
        let observed = self.step("vm_observe", json!({ "handle": editor, "marks": true }), |result| {
            Some(format!("{} controls, marked on a screenshot", result["controls"].as_str()?.lines().count()))
        });
        observed.await?.images.pop().context("vm_observe returned no image")
    }
}

pub async fn run(config: &Config, paths: &Paths, output: Option<PathBuf>) -> Result<()> {
    let server =
        Server::new(deskglove_machines::throwaway_sandbox(config, paths).into_iter().collect(), paths.clone(), false)?;
    let desktop = server.engine.desktops.first().context("the demo needs a sandbox, which exists only on Linux")?;
    let outcome = Demo(server.caller(&Progress::default())).write_and_save().await;
    desktop.turn_off().await?;
    let png = outcome?;

    let mut path = output.clone().unwrap_or(SCREENSHOT.into());
    let mut written = std::fs::write(&path, &png);
    if written.is_err() && output.is_none() {
        path = paths.state.join(SCREENSHOT);
        written = std::fs::write(&path, &png);
    }
    written.with_context(|| format!("cannot save the screenshot as {}", path.display()))?;
    Ok(writeln!(stdout(), "\nThe demo passed. Its screenshot is {}", std::path::absolute(path)?.display())?)
}
