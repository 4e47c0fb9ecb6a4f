//! The contract is what every kind of VM promises. Each case tries one promise, and judges it by a file and an editor
//! in the guest.

use anyhow::{Context, Result, bail, ensure};
use deskglove_engine::Desktop;
use deskglove_machines::hypervisor::Input;
use deskglove_model::Rect;
use deskglove_model::keys::{Chord, Key, keys_for_text};
use deskglove_model::protocol::act::Button;
use deskglove_tools::Caller;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// The cases write a word to this file, and later tell by that word which state the VM is in.
const MARKER_FILE: &str = "~/deskglove-self-test.txt";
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

pub struct Contract<'a> {
    caller: Caller<'a>,
    desktop: &'a Desktop,
    pub agent: Value,
    /// As the VM was found: its state and checkpoint type, and a checkpoint of it.
    state: Value,
    checkpoint_type: Value,
    found: Value,
    /// A checkpoint of it running, with the marker and the editor's text. Each case begins there.
    ready: Value,
    editor: Value,
}

impl<'a> Contract<'a> {
    pub fn new(caller: Caller<'a>, desktop: &'a Desktop) -> Self {
        let (agent, state, checkpoint_type, found, ready, editor) = Default::default();
        Self { caller, desktop, agent, state, checkpoint_type, found, ready, editor }
    }

    pub async fn call(&self, tool: &str, mut arguments: Value) -> Result<Value> {
        (arguments["vm"], arguments["task_id"]) = (self.desktop.name().into(), "self-test".into());
        let began = Instant::now();
        // In a slow guest, an editor that has just started is busy for seconds.
        let outcome = loop {
            let outcome = deskglove_tools::call(self.caller, tool, serde_json::from_value(arguments.clone())?).await;
            let is_busy = outcome.json["error"] == "target_not_responding" && outcome.json["dispatched"] == false;
            if !is_busy || began.elapsed() > TIMEOUT {
                break outcome;
            }
        };
        let text = |field: &str| outcome.json[field].as_str().unwrap_or_default();
        ensure!(!outcome.is_error, "{tool} gave {}: {} (next: {})", text("error"), text("reason"), text("next"));
        Ok(outcome.json)
    }

    async fn expect(&self, tool: &str, arguments: Value, field: &str, wanted: impl Into<Value>) -> Result<Value> {
        let (result, wanted) = (self.call(tool, arguments).await?, wanted.into());
        ensure!(result[field] == wanted, "{tool} gave {field} {}, not {wanted}", result[field]);
        Ok(result)
    }

    async fn write_marker(&self, content: &str) -> Result<Value> {
        self.call("vm_files", json!({ "action": "write", "path": MARKER_FILE, "content": content })).await
    }

    async fn expect_marker(&self, content: &str) -> Result<Value> {
        self.expect("vm_files", json!({ "action": "read", "path": MARKER_FILE }), "text", content).await
    }

    async fn expect_text(&self, wanted: &str) -> Result<()> {
        let began = Instant::now();
        loop {
            let read = self.call("vm_read", json!({ "handle": self.editor })).await?;
            if read["text"].as_str().is_some_and(|text| text.lines().any(|line| line.trim() == wanted)) {
                return Ok(());
            }
            ensure!(began.elapsed() < TIMEOUT, "the editor does not show {wanted:?}");
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    }

    async fn checkpoint(&self, label: &str) -> Result<Value> {
        self.call("vm_checkpoint", json!({ "label": format!("self-test {label}") })).await
    }

    async fn restore(&self, checkpoint: &Value) -> Result<Value> {
        self.call("vm_restore", json!({ "id": checkpoint["id"] })).await
    }

    async fn set_type(&self, wanted: impl Into<Value>) -> Result<Value> {
        let wanted = wanted.into();
        self.expect("vm_set_checkpoint_type", json!({ "checkpoint_type": wanted }), "checkpoint_type", wanted).await
    }

    pub async fn set_up(&mut self) -> Result<String> {
        self.state = self.call("vm_status", json!({})).await?["state"].take();
        self.checkpoint_type = self.set_type("Standard").await?["previous"].take();
        self.found = self.checkpoint("as found").await?;
        self.agent = self.call("vm_start", json!({})).await?["agent"].take();
        self.write_marker("ready").await?;
        let editor = if self.agent["os"] == "windows" { "notepad" } else { "mousepad" };
        let launch = json!({ "path": editor, "wait_window_ms": 60_000 });
        self.editor =
            self.call("vm_launch", launch).await.with_context(|| format!("it needs {editor}"))?["handle"].take();
        self.call("vm_type", json!({ "handle": self.editor, "text": TEXT, "clear": true })).await?;
        self.ready = self.expect("vm_checkpoint", json!({ "label": "self-test ready" }), "holds_memory", true).await?;
        Ok(format!("it was {}, and now runs {editor}", self.state.as_str().unwrap_or_default()))
    }

    pub async fn run(&self, case: Case) -> Result<String> {
        self.restore(&self.ready).await.context("it cannot begin")?;
        self.call("vm_start", json!({})).await.context("it cannot begin")?;
        match case {
            Case::Restore => self.a_restore().await,
            Case::Tree => self.the_tree().await,
            Case::Console => self.the_console().await,
            Case::Pause => self.suspending("vm_pause", "paused").await,
            Case::Save => self.suspending("vm_save", "saved").await,
            Case::Update => {
                let agent = self.call("vm_update_agent", json!({})).await?["agent"].take();
                ensure!(agent["pid"] != self.agent["pid"], "the same agent answers");
                self.expect_marker("ready").await.map(|_| "a new agent answers".into())
            }
            Case::Production => {
                self.set_type("Production").await?;
                let taken = self.checkpoint("production").await;
                let taken = self.set_type("Standard").await.and(taken)?;
                let state = if taken["holds_memory"] == true { "running" } else { "off" };
                self.expect("vm_restore", json!({ "id": taken["id"] }), "state", state).await?;
                Ok(format!("holds_memory is {}, and it restores to {state}", taken["holds_memory"]))
            }
            Case::ShutDown => {
                let editor = self.call("vm_observe", json!({ "handle": self.editor })).await?["window"]["pid"].take();
                self.call("vm_processes", json!({ "action": "kill", "pid": editor, "force": true })).await?;
                self.expect("vm_shutdown", json!({}), "state", "off")
                    .await
                    .map(|_| "the guest did so when asked".into())
            }
        }
    }

    async fn a_restore(&self) -> Result<String> {
        self.write_marker("wrecked").await?;
        self.call("vm_type", json!({ "handle": self.editor, "text": "wrecked", "clear": true })).await?;
        if let Some(warning) = self.restore(&self.ready).await?["warning"].as_str() {
            bail!("vm_restore warns: {warning}");
        }
        self.expect_marker("ready").await?;
        self.expect_text(TEXT).await.map(|()| "a file and unsaved text came back".into())
    }

    async fn the_tree(&self) -> Result<String> {
        let middle = self
            .expect("vm_checkpoint", json!({ "label": "self-test middle" }), "parent", self.ready["id"].clone())
            .await?;
        self.write_marker("leaf").await?;
        let leaf = self.checkpoint("leaf").await?;
        let kept = self.expect("vm_checkpoint_keep", json!({ "id": middle["id"] }), "type", "keep").await;
        self.call("vm_checkpoint_delete", json!({ "id": middle["id"] })).await.and(kept)?;
        let listed = self.expect("vm_checkpoints", json!({}), "current_parent", leaf["id"].clone()).await?;
        let moved = listed["checkpoints"].as_array().into_iter().flatten().find(|point| point["id"] == leaf["id"]);
        ensure!(
            moved.is_some_and(|point| point["parent"] == self.ready["id"]),
            "a child did not move up to its grandparent"
        );
        self.write_marker("later").await?;
        self.restore(&leaf).await?;
        self.expect_marker("leaf").await.map(|_| "a child outlived its parent's deletion".into())
    }

    /// The click undoes the selection. Without it, the keys would replace the text.
    async fn the_console(&self) -> Result<String> {
        let (vm, agents) =
            (self.desktop.vm("show a console")?, self.call("vm_status", json!({})).await?["screen"].take());
        let screen = vm.screenshot().await?.rect();
        ensure!(json!(screen) == agents, "the console's screen is {}, and the agent's {agents}", json!(screen));
        let window = self.call("vm_observe", json!({ "handle": self.editor })).await?["window"]["rect"].take();
        let (to, keys) = (serde_json::from_value::<Rect>(window)?.center(), keys_for_text("Ab!").unwrap_or_default());
        let rest = || Input::Pause { ms: 1000 };
        let click = [true, false].map(|down| Input::Button { button: Button::Left, down });
        let inputs = [Input::Press(Chord::ctrl(Key::Char('a'))), rest(), Input::Move { to, screen }, rest()];
        vm.send_input(
            inputs.into_iter().chain(click).chain([rest()]).chain(keys.into_iter().map(Input::Press)).collect(),
        )
        .await?;
        self.expect_text(&format!("{TEXT}Ab!"))
            .await
            .context("the click or the keys did not arrive, or the layout is not US")?;
        Ok(format!("{}x{}; a click and keys arrived", screen.width(), screen.height()))
    }

    async fn suspending(&self, tool: &str, state: &str) -> Result<String> {
        self.expect(tool, json!({}), "state", state).await?;
        self.expect("vm_start", json!({}), "previous_state", state).await?;
        self.expect_text(TEXT).await.map(|()| "it went on with its unsaved text".into())
    }

    pub async fn put_back(&self) -> Result<String> {
        if !self.found.is_null() {
            let kept = || format!("the checkpoint {} holds it as it was", self.found["name"]);
            self.restore(&self.found).await.with_context(kept)?;
            if let Some(tool) =
                [("saved", "vm_save"), ("paused", "vm_pause")].iter().find(|(state, _)| self.state == *state)
            {
                self.call(tool.1, json!({})).await?;
            }
        }
        if !self.checkpoint_type.is_null() {
            self.set_type(self.checkpoint_type.clone()).await?;
        }
        self.expect("vm_end_turn", json!({}), "errors", json!([])).await?;
        Ok("no checkpoint of the test is left".into())
    }
}
