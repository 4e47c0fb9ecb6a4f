//! `deskglove demo`: the calls that an agent would make to write and save a file, with each outcome checked.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod task;

use anyhow::{Context, Result, bail, ensure};
use deskglove_machines::catalog::Catalog;
use deskglove_machines::config::Config;
use deskglove_machines::link::Progress;
use deskglove_machines::paths::Paths;
use deskglove_server::Server;
use deskglove_tools::{Caller, Outcome};
use serde_json::{Value, json};
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Instant;

const TEXT: &str =
    "héllo Ñandú 日本語 🙂\n\nAn agent typed this as real key events,\nsaved it,\nand checked every step.";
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
        arguments["vm"] = self.0.engine.desktops.all()[0].name().into();
        let outcome = deskglove_tools::call(self.0, tool, serde_json::from_value(arguments)?).await;
        let text = |field: &str| outcome.json[field].as_str().unwrap_or_default();
        if outcome.is_error && outcome.json["argument"] == "path" {
            bail!(task::NO_EDITOR);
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

    async fn screenshot_of(&self, editor: &Value) -> Result<Vec<u8>> {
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
    let catalog = Catalog::new(config.clone(), paths.clone());
    let server = Server::with_machines(vec![task::desktop(&catalog)?], catalog, true)?;
    let outcome = task::write_and_save(&Demo(server.caller(&Progress::default()))).await;
    for sandbox in server.engine.desktops.all().iter().take(1).filter(|desktop| !desktop.identity().is_users_own) {
        sandbox.turn_off().await?;
    }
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
