//! Programs: apps and commands.

use super::default_of;
use crate::present::{default_max_chars, put};
use crate::table::{Access, Definition};
use crate::{Context, Outcome};
use deskglove_model::protocol::system::{self, Shell};
use deskglove_model::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::collections::BTreeMap;

#[derive(Deserialize, JsonSchema)]
struct Surroundings {
    /// The working folder on that desktop.
    cwd: Option<String>,
    /// Variables to add.
    #[serde(default)]
    env: BTreeMap<String, String>,
}

impl Surroundings {
    fn checked(self) -> Result<system::Surroundings> {
        if self.env.iter().any(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
            return Err(Error::invalid("env", "has an empty name, a name with =, or a NUL character"));
        }
        Ok(system::Surroundings { cwd: self.cwd.filter(|cwd| !cwd.is_empty()), env: self.env })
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
}

impl Definition for Launch {
    const NAME: &str = "vm_launch";
    const TITLE: &str = "Launch an app";
    const ACCESS: Access = Access::Operates;
    const RETURNS: &str = "`pid` (the window's process), `handle`, `title`, `class`, `elapsed_ms`, `found_by` (`ancestry`, `new_window` or `reused_window`), \
        `launcher_pid` where it differs. Without a window in time, `no_window` with the `pid`; the program keeps running";

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let Self { path, args, surroundings, wait_window_ms } = self;
        if path.trim().is_empty() {
            return Err(Error::invalid("path", "is empty"));
        }
        let (launched, _) = context
            .ask(system::Launch { path, args, surroundings: surroundings.checked()?, wait_window_ms }, wait_window_ms)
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
            return Err(error.with("pid", launched.pid).or_dispatched(Some(true)).next(next));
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
        Ok(json.into())
    }
}

/// Run a shell command on a desktop to its end. A timeout or cancellation kills its whole process tree. For an app with a
/// window use vm_launch.
#[derive(Deserialize, JsonSchema)]
pub struct Exec {
    #[schemars(length(max = 100_000))]
    command: String,
    /// Default: sh, or powershell on Windows.
    shell: Option<Shell>,
    #[serde(flatten)]
    surroundings: Surroundings,
    #[serde(default = "default_of::<60_000>")]
    #[schemars(range(min = 1, max = 86_400_000))]
    timeout_ms: u64,
    /// Longer output keeps its start and its end.
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 20, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for Exec {
    const NAME: &str = "vm_exec";
    const TITLE: &str = "Run a command";
    const ACCESS: Access = Access::Operates;
    const RETURNS: &str = "`exit_code` (null after a timeout), `stdout`, `stderr`, `timed_out`, `elapsed_ms`; for output that was cut, `truncated`, `stdout_bytes`, `stderr_bytes`";

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let Self { command, shell, surroundings, timeout_ms, max_chars } = self;
        let (ran, _) = context
            .ask(
                system::Exec { command, shell, surroundings: surroundings.checked()?, timeout_ms, max_chars },
                timeout_ms,
            )
            .await?;
        let mut json = json!({
            "exit_code": ran.exit_code,
            "stdout": ran.stdout.text,
            "stderr": ran.stderr.text,
            "timed_out": ran.exit_code.is_none(),
            "elapsed_ms": ran.elapsed_ms,
        });
        if ran.stdout.truncated || ran.stderr.truncated {
            json["truncated"] = true.into();
            json["stdout_bytes"] = ran.stdout.total_bytes.into();
            json["stderr_bytes"] = ran.stderr.total_bytes.into();
            json["next"] = "the middle was not kept; call vm_exec with a larger max_chars, or send the output to a file and read that in parts".into();
        }
        put(
            &mut json,
            "next",
            ran.exit_code
                .is_none()
                .then_some("the command was killed; call vm_exec with a larger timeout_ms, or vm_launch for an app"),
        );
        Ok(json.into())
    }
}
