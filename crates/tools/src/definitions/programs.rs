//! Apps, processes and notifications.

use super::command::Surroundings;
use super::default_of;
use crate::present::{default_max_chars, fit, json_chars, put};
use crate::table::{Access, Definition};
use crate::{Context, Outcome, Set};
use deskglove_model::protocol::system;
use deskglove_model::{Code, Dispatched, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::cmp::Reverse;

const MAX_WARNINGS: usize = 10;

/// The first items under `name`, with `total` and `truncated`.
fn first_of(name: &str, mut items: Vec<Value>, limit: u64, mut room: usize) -> Value {
    let total = items.len();
    items.truncate(limit as usize);
    fit(&mut items, &mut room, json_chars);
    let truncated = items.len() < total;
    let mut json = json!({ name: items, "total": total, "truncated": truncated });
    put(&mut json, "next", truncated.then_some("narrow the search, or raise limit and max_chars"));
    json
}

/// List the installed apps, with their open windows. `launch` holds the arguments for vm_launch.
#[derive(Deserialize, JsonSchema)]
pub struct Apps {
    /// Part of a name in any language, an id or a keyword.
    query: Option<String>,
    /// For the names, such as "de". Default: the desktop's.
    language: Option<String>,
    #[serde(default = "default_of::<50>")]
    #[schemars(range(min = 1, max = 1000))]
    limit: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for Apps {
    const NAME: &str = "vm_apps";
    const TITLE: &str = "List apps";
    const ACCESS: Access = Access::Reads;
    const RETURNS: &str = "`apps` (each with `id`, `name`, `description`, `command`, `launch` (arguments for vm_launch), `running`, `windows` (handles)), `total`, `truncated`, `warnings`";

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let (mut listed, _) = context.ask(system::ListApps { query: self.query, language: self.language }, 0).await?;
        let describe = |app: &system::App| {
            json!({
                "id": app.id,
                "name": app.name,
                "description": app.description,
                "command": app.command,
                "launch": { "path": app.launch_path },
                "running": !app.pids.is_empty() || !app.windows.is_empty(),
                "windows": app.windows,
            })
        };
        let mut json = first_of("apps", listed.apps.iter().map(describe).collect(), self.limit, self.max_chars);
        listed.warnings.truncate(MAX_WARNINGS);
        json["warnings"] = listed.warnings.into();
        put(
            &mut json,
            "next",
            listed
                .apps
                .is_empty()
                .then_some("call vm_apps without query; vm_launch also takes a program that has no entry"),
        );
        Ok(json.into())
    }
}

/// Start an app, detached, and wait for its window. No shell is involved. The window is found by process ancestry or
/// by what is new, also when a launcher hands over to another process.
#[derive(Deserialize, JsonSchema)]
pub struct Launch {
    /// A program, an installed app's name or id in any language, a document or a URI.
    #[schemars(length(max = 8192))]
    path: String,
    #[serde(default)]
    #[schemars(length(max = 1000))]
    args: Vec<String>,
    #[serde(flatten)]
    surroundings: Surroundings,
    /// 0 does not wait.
    #[serde(default = "default_of::<60_000>")]
    #[schemars(range(max = 600_000))]
    wait_window_ms: u64,
    /// For a Chromium browser or Electron app: serve its DOM to vm_read and the inspect tools.
    #[serde(default)]
    inspect: bool,
}

impl Definition for Launch {
    const NAME: &str = "vm_launch";
    const TITLE: &str = "Launch an app";
    const ACCESS: Access = Access::Operates;
    const RETURNS: &str = "`pid` (the window's process), `handle`, `title`, `class`, `elapsed_ms`, `found_by` (`ancestry`, `new_window` or `reused_window`), \
        `launcher_pid` where it differs, `warning` where `inspect` had no effect. Without a window in time, `no_window` with the `pid`; the program keeps running";

    fn check(&self) -> Result<()> {
        if self.path.trim().is_empty() {
            return Err(Error::invalid("path", "is empty"));
        }
        self.surroundings.check()
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let Self { path, args, surroundings, wait_window_ms, inspect } = self;
        let (launched, _) = context
            .ask(
                system::Launch { path, args, surroundings: surroundings.for_agent(), wait_window_ms, inspect },
                wait_window_ms,
            )
            .await?;
        let next = format!("call vm_wait with kind \"window_exists\" and pid {}, or vm_windows", launched.pid);
        let Some((window, found_by)) = launched.window else {
            if wait_window_ms == 0 {
                return Ok(json!({ "pid": launched.pid, "elapsed_ms": launched.elapsed_ms, "next": next }).into());
            }
            let error = Error::new(
                Code::NoWindow,
                format!("the program was started, but showed no window within {wait_window_ms} ms"),
            );
            return Err(error.with_pid(launched.pid).or_dispatched(Dispatched::Yes).next(next));
        };
        let pid = window.pid.unwrap_or(launched.pid);
        let mut json = json!({
            "pid": pid,
            "handle": window.handle,
            "title": window.title,
            "class": window.class,
            "elapsed_ms": launched.elapsed_ms,
            "found_by": found_by,
        });
        put(&mut json, "launcher_pid", (pid != launched.pid).then_some(launched.pid));
        if let Some(cause) = launched.not_inspectable {
            json["warning"] = format!("inspect had no effect: {cause}").into();
            json["next"] = "if this is a Chromium browser, launch it with a --user-data-dir of its own in args".into();
        }
        Ok(json.into())
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ProcessAction {
    List,
    Kill,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Order {
    Memory,
    Cpu,
    Name,
    Pid,
}

/// List a desktop's processes, or end one by its pid and see that it is gone.
#[derive(Deserialize, JsonSchema)]
pub struct Processes {
    /// Default: list.
    action: Option<ProcessAction>,
    #[schemars(range(min = 1, max = 4_294_967_295u32))]
    pid: Option<u32>,
    /// list: part of the name or command, in any case.
    name: Option<String>,
    /// list. Default: memory.
    sort: Option<Order>,
    /// kill: do not let it clean up.
    #[serde(default)]
    force: bool,
    #[serde(default = "default_of::<50>")]
    #[schemars(range(min = 1, max = 10_000))]
    limit: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for Processes {
    const NAME: &str = "vm_processes";
    const TITLE: &str = "List or end processes";
    const ACCESS: Access = Access::Alters;
    const SET: Set = Set::System;
    const RETURNS: &str = "For list, `processes` (each with `pid`, `parent_pid`, `name`, `command`, `memory_bytes`, `cpu_ms`), `total`, `truncated`. \
        For kill, `ok`, `pid`, `name`, `verified` (it ended within 3 s)";

    fn changes(arguments: &Value) -> bool {
        arguments.get("action").is_some_and(|action| action != "list")
    }

    fn check(&self) -> Result<()> {
        if self.action == Some(ProcessAction::Kill) && (self.pid.is_none() || self.name.is_some()) {
            return Err(Error::invalid("pid", "alone names what to kill, since a name may match more than is meant")
                .next("call vm_processes with action \"list\" and name, then pass one pid"));
        }
        Ok(())
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        if let (Some(ProcessAction::Kill), Some(pid)) = (self.action, self.pid) {
            let (killed, _) = context.ask(system::Kill { pid, force: self.force }, 0).await?;
            let mut json = json!({ "ok": true, "pid": pid, "name": killed.name, "verified": killed.ended });
            put(
                &mut json,
                "next",
                (!killed.ended).then_some("it still runs; call vm_wait for process_exit, or pass force"),
            );
            return Ok(json.into());
        }
        let ((mut processes, _), part) =
            (context.ask(system::ListProcesses, 0).await?, self.name.unwrap_or_default().to_lowercase());
        processes.retain(|process| {
            self.pid.is_none_or(|pid| pid == process.pid)
                && [&process.name, &process.command].iter().any(|text| text.to_lowercase().contains(&part))
        });
        match self.sort.unwrap_or(Order::Memory) {
            Order::Memory => processes.sort_by_key(|process| Reverse(process.memory_bytes)),
            Order::Cpu => processes.sort_by_key(|process| Reverse(process.cpu_ms)),
            Order::Name => processes.sort_by_key(|process| process.name.to_lowercase()),
            Order::Pid => processes.sort_by_key(|process| process.pid),
        }
        Ok(first_of("processes", processes.iter().map(|process| json!(process)).collect(), self.limit, self.max_chars)
            .into())
    }
}

/// Show a notification to the person at a desktop.
#[derive(Deserialize, JsonSchema)]
pub struct Notify {
    #[schemars(length(max = 200))]
    title: String,
    #[schemars(length(max = 2000))]
    message: Option<String>,
}

impl Definition for Notify {
    const NAME: &str = "vm_notify";
    const TITLE: &str = "Show a notification";
    const ACCESS: Access = Access::Notifies;
    const SET: Set = Set::System;
    const RETURNS: &str =
        "`ok` (the desktop's notification service took it), `verified` (null: it may be set to show nothing)";
    const RETURNS_DESKTOP_TEXT: bool = false;

    fn check(&self) -> Result<()> {
        if self.title.trim().is_empty()
            || self.title.contains('\0')
            || self.message.iter().any(|message| message.contains('\0'))
        {
            return Err(Error::invalid("title", "is empty, or it or message holds a NUL character"));
        }
        Ok(())
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let (title, message) = (self.title, self.message.unwrap_or_default());
        context.ask(system::Notify { title, message }, 0).await?;
        Ok(json!({ "ok": true, "verified": null }).into())
    }
}
