//! `deskglove demo`: the calls that an agent would make to write and save a file, with each outcome checked.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod task;

use anyhow::{Context, Result, bail};
use deskglove_machines::catalog::Catalog;
use deskglove_machines::config::Config;
use deskglove_machines::link::Progress;
use deskglove_machines::paths::Paths;
use deskglove_model::Handle;
use deskglove_server::Server;
use deskglove_tools::types::{ActionOutput, Condition, ConditionKind, Launch, LaunchOutput, Observe, Place, Wait};
use deskglove_tools::{Caller, Definition, Failure, arguments_for, read_outcome};
use serde_json::json;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Instant;

const TEXT: &str =
    "héllo Ñandú 日本語 🙂\n\nAn agent typed this as real key events,\nsaved it,\nand checked every step.";
const SCREENSHOT: &str = "deskglove-demo.png";

struct Demo<'a>(Caller<'a>);

impl Demo<'_> {
    /// Makes a call, and prints what `judge` found in its result. A result that `judge` rejects ends the demo. Returns
    /// the result and its images.
    async fn step<T: Definition>(
        &self,
        arguments: T,
        judge: impl FnOnce(&T::Output) -> Option<String>,
    ) -> Result<(T::Output, Vec<Vec<u8>>)> {
        let (started, tool) = (Instant::now(), T::NAME);
        let arguments = arguments_for(self.0.engine.desktops.all()[0].name(), arguments);
        let outcome = deskglove_tools::call(self.0, tool, arguments).await;
        let output = match read_outcome::<T>(&outcome) {
            Ok(output) => output,
            Err(error) if error.details.argument.as_deref() == Some("path") => bail!(task::NO_EDITOR),
            Err(Failure { reason, next, details, .. }) => {
                bail!("{tool} failed: {reason}\n{}\nNext: {next}", details.log.unwrap_or_default())
            }
        };
        let finding =
            judge(&output).with_context(|| format!("{tool} did not have the right outcome: {}", outcome.json))?;
        writeln!(stdout(), "✓ {tool:<13}{:>5} ms  {finding}", started.elapsed().as_millis())?;
        Ok((output, outcome.images))
    }

    /// Performs an action that must be verified.
    async fn verified(&self, action: impl Definition<Output = ActionOutput>, finding: &str) -> Result<ActionOutput> {
        let judge = |acted: &ActionOutput| (acted.verified == Some(true)).then(|| finding.to_owned());
        Ok(self.step(action, judge).await?.0)
    }

    /// Launches the editor, and returns its window, whose title must contain `title_part`.
    async fn launch(&self, editor: Launch, title_part: &str) -> Result<Handle> {
        let judge = |launched: &LaunchOutput| {
            let title = &launched.window.as_ref()?.title;
            title.contains(title_part).then(|| format!("opened {}", json!(title)))
        };
        Ok(self.step(editor, judge).await?.0.window.context("the editor shows no window")?.handle)
    }

    async fn screenshot_of(&self, editor: Handle) -> Result<Vec<u8>> {
        let condition = Condition { duration_ms: Some(200), ..Condition::new(ConditionKind::ScreenStill) };
        let at_rest = Wait { condition, assert: true, ..Default::default() };
        self.step(at_rest, |_| Some("the screen is at rest".into())).await?;
        let observed = self.step(Observe { place: Place::window(editor), marks: true, ..Default::default() }, |seen| {
            Some(format!("{} controls, marked on a screenshot", seen.controls.as_ref()?.lines().count()))
        });
        observed.await?.1.pop().context("vm_observe returned no image")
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

    // Unless the user chose the file, the state folder stands in for a working folder that cannot be written.
    let mut path = output.clone().unwrap_or(SCREENSHOT.into());
    let mut written = std::fs::write(&path, &png);
    if written.is_err() && output.is_none() {
        path = paths.state.join(SCREENSHOT);
        written = std::fs::write(&path, &png);
    }
    written.with_context(|| format!("cannot save the screenshot as {}", path.display()))?;
    Ok(writeln!(stdout(), "\nThe demo passed. Its screenshot is {}", std::path::absolute(path)?.display())?)
}
