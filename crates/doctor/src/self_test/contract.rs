//! The contract is what every kind of VM promises. Each case tries one promise, and judges it by a file and an editor
//! in the guest.

use anyhow::{Context, Result, bail, ensure};
use deskglove_engine::Desktop;
use deskglove_machines::hypervisor::Input;
use deskglove_model::keys::{Chord, Key, keys_for_text};
use deskglove_model::protocol::act::Button;
use deskglove_model::{Code, Dispatched, Handle, Power, Window};
use deskglove_tools::types::{
    Agent, CheckpointChoice, CheckpointDetails, CheckpointSetting, DeleteCheckpoint, EndTurn, FileAction, Files,
    FilesOutput, KeepCheckpoint, Lasting, Launch, ListCheckpoints, Observe, Pause, Place, PowerOutput, ProcessAction,
    Processes, Read, Restore, RestoreOutput, Save, SetCheckpointType, ShutDown, Start, Status, TakeCheckpoint, Target,
    TypeText, UpdateAgent,
};
use deskglove_tools::{Caller, Definition, Failure, arguments_for, read_outcome};
use serde::Serialize;
use serde_json::json;
use std::time::{Duration, Instant};

/// The cases write a word to this file, and later tell by that word which state the VM is in.
const MARKER_FILE: &str = "~/deskglove-self-test.txt";
const TASK: &str = "self-test";
const TEXT: &str = "unsaved 123";
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub enum Case {
    Restore,
    Tree,
    Console,
    Pause,
    Save,
    Update,
    Production,
    ShutDown,
}

pub const CASES: [(&str, Case); 8] = [
    ("a restore", Case::Restore),
    ("the tree", Case::Tree),
    ("the console", Case::Console),
    ("pausing", Case::Pause),
    ("saving", Case::Save),
    ("updating the agent", Case::Update),
    ("a production checkpoint", Case::Production),
    ("shutting down", Case::ShutDown),
];

/// Calls tools on the VM under test, and remembers how to put it back.
pub struct Contract<'a> {
    caller: Caller<'a>,
    desktop: &'a Desktop,
    pub agent: Option<Agent>,
    /// These three say how the VM was found. Each is set as soon as it is known, since the set-up may fail half-way.
    found_state: Option<Power>,
    found_setting: Option<CheckpointSetting>,
    found_checkpoint: Option<CheckpointDetails>,
}

/// Where each case begins.
pub struct Ready {
    /// A checkpoint of the running VM, with "ready" in the marker file and `TEXT` in the editor.
    checkpoint: CheckpointDetails,
    editor: Handle,
}

/// Fails unless a field of the result of the tool `T` has the wanted value.
fn expect<T: Definition>(field: &str, actual: impl Serialize, wanted: impl Serialize) -> Result<()> {
    let (actual, wanted) = (json!(actual), json!(wanted));
    ensure!(actual == wanted, "{} gave {field} {actual}, not {wanted}", T::NAME);
    Ok(())
}

fn choice_of(checkpoint: &CheckpointDetails) -> CheckpointChoice {
    CheckpointChoice::by_id(checkpoint.brief.id.clone())
}

impl<'a> Contract<'a> {
    pub fn new(caller: Caller<'a>, desktop: &'a Desktop) -> Self {
        Self { caller, desktop, agent: None, found_state: None, found_setting: None, found_checkpoint: None }
    }

    /// In a slow guest, an editor that has just started is busy for seconds. So a call is repeated while it is refused
    /// for that reason, and nothing was sent.
    pub async fn call<T: Definition>(&self, arguments: T) -> Result<T::Output> {
        let (mut arguments, began) = (arguments_for(self.desktop.name(), arguments), Instant::now());
        arguments.insert("task_id".into(), TASK.into());
        loop {
            let outcome = deskglove_tools::call(self.caller, T::NAME, arguments.clone()).await;
            let Failure { code, reason, next, details, .. } = match read_outcome::<T>(&outcome) {
                Ok(output) => return Ok(output),
                Err(failure) => failure,
            };
            let is_busy = code == Code::TargetNotResponding && details.dispatched == Some(Dispatched::No);
            if !is_busy || began.elapsed() > TIMEOUT {
                bail!("{} gave {}: {reason} (next: {next})", T::NAME, json!(code).as_str().unwrap_or_default());
            }
        }
    }

    async fn write_marker(&self, content: &str) -> Result<()> {
        let (path, content) = (MARKER_FILE.into(), Some(content.into()));
        self.call(Files { action: FileAction::Write, path, content, ..Default::default() }).await.map(drop)
    }

    async fn expect_marker(&self, content: &str) -> Result<()> {
        let read =
            self.call(Files { action: FileAction::Read, path: MARKER_FILE.into(), ..Default::default() }).await?;
        expect::<Files>("text", if let FilesOutput::Read(file) = read { Some(file.text) } else { None }, content)
    }

    async fn replace_text(&self, editor: Handle, text: &str) -> Result<()> {
        let typing = TypeText { text: text.into(), target: Target::window(editor), clear: true, ..Default::default() };
        self.call(typing).await.map(drop)
    }

    async fn expect_text(&self, editor: Handle, wanted: &str) -> Result<()> {
        let began = Instant::now();
        loop {
            let text = self.call(Read { target: Target::window(editor), ..Default::default() }).await?.into_text();
            if text.lines().any(|line| line.trim() == wanted) {
                return Ok(());
            }
            ensure!(began.elapsed() < TIMEOUT, "the editor does not show {wanted:?}");
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    }

    async fn window(&self, handle: Handle) -> Result<Window> {
        let observed = self.call(Observe { place: Place::window(handle), ..Default::default() }).await?;
        observed.window.context("the editor's window was not observed")
    }

    async fn checkpoint(&self, label: &str) -> Result<CheckpointDetails> {
        let label = Some(format!("self-test {label}").into());
        Ok(self.call(TakeCheckpoint { label, keep: false }).await?.checkpoint)
    }

    async fn restore(&self, checkpoint: &CheckpointDetails) -> Result<RestoreOutput> {
        self.call(Restore { choice: choice_of(checkpoint), ..Default::default() }).await
    }

    /// Returns the previous setting.
    async fn set_checkpoint_type(&self, checkpoint_type: CheckpointSetting) -> Result<CheckpointSetting> {
        let set = self.call(SetCheckpointType { checkpoint_type }).await?;
        expect::<SetCheckpointType>("checkpoint_type", set.checkpoint_type, checkpoint_type).map(|()| set.previous)
    }

    /// Returns where the cases begin, and a line for the report.
    pub async fn set_up(&mut self) -> Result<(Ready, String)> {
        let state = *self.found_state.insert(self.call(Status {}).await?.state);
        self.found_setting = Some(self.set_checkpoint_type(CheckpointSetting::Standard).await?);
        self.found_checkpoint = Some(self.checkpoint("as found").await?);
        self.agent = self.call(Start::default()).await?.agent;
        let is_windows = self.agent.as_ref().is_some_and(|agent| agent.os == "windows");
        self.write_marker("ready").await?;
        let program = if is_windows { "notepad" } else { "mousepad" };
        let launch = Launch { path: program.into(), wait_window_ms: 60_000, ..Default::default() };
        let launched = self.call(launch).await.with_context(|| format!("it needs {program}"))?;
        let editor = launched.window.with_context(|| format!("{program} shows no window"))?.handle;
        self.replace_text(editor, TEXT).await?;
        let checkpoint = self.checkpoint("ready").await?;
        expect::<TakeCheckpoint>("holds_memory", checkpoint.holds_memory, true)?;
        Ok((Ready { checkpoint, editor }, format!("it was {state}, and now runs {program}")))
    }

    /// Returns a line for the report.
    pub async fn run(&self, case: Case, ready: &Ready) -> Result<String> {
        self.restore(&ready.checkpoint).await.context("it cannot begin")?;
        self.call(Start::default()).await.context("it cannot begin")?;
        match case {
            Case::Restore => self.try_restoring(ready).await,
            Case::Tree => self.try_the_checkpoint_tree(ready).await,
            Case::Console => self.try_the_console(ready.editor).await,
            Case::Pause => self.try_suspending(Pause {}, Power::Paused, ready.editor).await,
            Case::Save => self.try_suspending(Save {}, Power::Saved, ready.editor).await,
            Case::Update => self.try_updating_the_agent().await,
            Case::Production => self.try_a_production_checkpoint().await,
            Case::ShutDown => self.try_shutting_down(ready.editor).await,
        }
    }

    async fn try_restoring(&self, ready: &Ready) -> Result<String> {
        self.write_marker("wrecked").await?;
        self.replace_text(ready.editor, "wrecked").await?;
        if let Some(warning) = self.restore(&ready.checkpoint).await?.warning {
            bail!("vm_restore warns: {warning}");
        }
        self.expect_marker("ready").await?;
        self.expect_text(ready.editor, TEXT).await.map(|()| "a file and unsaved text came back".into())
    }

    async fn try_the_checkpoint_tree(&self, ready: &Ready) -> Result<String> {
        let (root, middle) = (&ready.checkpoint.brief.id, self.checkpoint("middle").await?);
        expect::<TakeCheckpoint>("parent", &middle.parent, root)?;
        self.write_marker("leaf").await?;
        let leaf = self.checkpoint("leaf").await?;
        // A kept checkpoint would outlast the test, so it is deleted even if keeping it went wrong.
        let kept = self.call(KeepCheckpoint { choice: choice_of(&middle), label: None }).await;
        self.call(DeleteCheckpoint { choice: choice_of(&middle), subtree: false }).await?;
        expect::<KeepCheckpoint>("type", kept?.checkpoint.lasting, Lasting::Keep)?;
        let listed = self.call(ListCheckpoints {}).await?;
        expect::<ListCheckpoints>("current_parent", &listed.current_parent, &leaf.brief.id)?;
        let moved = listed.checkpoints.iter().map(|one| &one.checkpoint).find(|one| one.brief.id == leaf.brief.id);
        ensure!(
            moved.is_some_and(|moved| moved.parent.as_ref() == Some(root)),
            "a child did not move up to its grandparent"
        );
        self.write_marker("later").await?;
        self.restore(&leaf).await?;
        self.expect_marker("leaf").await.map(|()| "a child outlived its parent's deletion".into())
    }

    /// Selects the editor's text, clicks, and types. The click undoes the selection, so if it did not arrive, the keys
    /// would replace the text.
    async fn try_the_console(&self, editor: Handle) -> Result<String> {
        let vm = self.desktop.vm("show a console")?;
        let agents = self.call(Status {}).await?.screens.map(|screens| screens.screen);
        let screen = vm.screenshot().await?.rect();
        ensure!(Some(screen) == agents, "the console's screen is {}, and the agent's {}", json!(screen), json!(agents));
        let (to, keys) = (self.window(editor).await?.rect.center(), keys_for_text("Ab!").unwrap_or_default());
        let rest = || Input::Pause { ms: 1000 };
        let click = [true, false].map(|down| Input::Button { button: Button::Left, down });
        let inputs = [Input::Press(Chord::ctrl(Key::Char('a'))), rest(), Input::Move { to, screen }, rest()];
        vm.send_input(
            inputs.into_iter().chain(click).chain([rest()]).chain(keys.into_iter().map(Input::Press)).collect(),
        )
        .await?;
        self.expect_text(editor, &format!("{TEXT}Ab!"))
            .await
            .context("the click or the keys did not arrive, or the layout is not US")?;
        Ok(format!("{}x{}; a click and keys arrived", screen.width(), screen.height()))
    }

    async fn try_suspending<T>(&self, suspend: T, state: Power, editor: Handle) -> Result<String>
    where
        T: Definition<Output = PowerOutput>,
    {
        expect::<T>("state", self.call(suspend).await?.state, state)?;
        expect::<Start>("previous_state", self.call(Start::default()).await?.previous_state, state)?;
        self.expect_text(editor, TEXT).await.map(|()| "it went on with its unsaved text".into())
    }

    async fn try_updating_the_agent(&self) -> Result<String> {
        let new = self.call(UpdateAgent {}).await?.agent;
        ensure!(self.agent.as_ref().is_none_or(|old| old.pid != new.pid), "the same agent answers");
        self.expect_marker("ready").await.map(|()| "a new agent answers".into())
    }

    async fn try_a_production_checkpoint(&self) -> Result<String> {
        self.set_checkpoint_type(CheckpointSetting::Production).await?;
        let taken = self.checkpoint("production").await;
        let taken = self.set_checkpoint_type(CheckpointSetting::Standard).await.and(taken)?;
        let state = if taken.holds_memory { Power::Running } else { Power::Off };
        expect::<Restore>("state", self.restore(&taken).await?.state, state)?;
        Ok(format!("holds_memory is {}, and it restores to {state}", taken.holds_memory))
    }

    /// The editor is ended first, since its unsaved text could hold the shutdown up.
    async fn try_shutting_down(&self, editor: Handle) -> Result<String> {
        let (action, pid) = (Some(ProcessAction::Kill), self.window(editor).await?.pid);
        self.call(Processes { action, pid, force: true, ..Default::default() }).await?;
        expect::<ShutDown>("state", self.call(ShutDown::default()).await?.state, Power::Off)?;
        Ok("the guest did so when asked".into())
    }

    /// Returns the VM to how it was found, and ends the task, which deletes the test's checkpoints.
    pub async fn put_back(&self) -> Result<String> {
        if let Some(found) = &self.found_checkpoint {
            let kept = || format!("the checkpoint {} holds it as it was", json!(found.brief.name));
            self.restore(found).await.with_context(kept)?;
            match self.found_state {
                Some(Power::Saved) => _ = self.call(Save {}).await?,
                Some(Power::Paused) => _ = self.call(Pause {}).await?,
                _ => {}
            }
        }
        if let Some(setting) = self.found_setting {
            self.set_checkpoint_type(setting).await?;
        }
        let ended = self.call(EndTurn { vm: Some(self.desktop.name().into()), all_temp: false }).await?;
        expect::<EndTurn>("errors", ended.errors, json!([]))?;
        Ok("no checkpoint of the test is left".into())
    }
}
