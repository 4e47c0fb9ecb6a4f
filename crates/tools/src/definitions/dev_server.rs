//! The one tool that the shell of `--dev` answers itself. A server only lists it.

use crate::prelude::*;
use crate::schema::normalise;
use crate::tool::Tool;
use serde_json::{Map, Value};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DevMode {
    Health,
    Reload,
}

/// For work on deskglove's own source. reload builds it, and swaps this server's worker and its desktops' agents: this
/// connection, the desktops and their apps stay, and calls under way finish; observations and jobs are forgotten. A failed
/// build changes nothing and returns the compiler's errors. health says which source runs.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct DevServer {
    /// Default: health.
    pub mode: Option<DevMode>,
}

/// Which source runs. A failed build is the error `failed`, with `errors`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DevServerOutput {
    pub generation: u64,
    /// The hash of the source that the worker was built from.
    pub source_hash: String,
    pub shell_source_hash: String,
    /// The files differ from `source_hash`.
    pub reload_required: bool,
    /// The files differ from `shell_source_hash`.
    pub shell_restart_required: bool,
    /// The worker's program, for `deskglove run`.
    pub program: String,
    /// Null if the worker has ended.
    pub worker_pid: Option<u32>,
    pub reloading: bool,
    pub calls_in_flight: usize,
    /// The workers that still finish calls.
    pub old_workers: usize,
    #[serde(flatten)]
    pub reload: Option<Reloaded>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reloaded {
    /// After a reload, like `agents` and `build_ms`.
    pub tools_changed: bool,
    pub agents: Vec<RenewedAgent>,
    pub build_ms: u64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RenewedAgent {
    pub vm: String,
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl DevServer {
    pub const NAME: &str = "dev_server";

    /// Reads the arguments of a call as the server would.
    pub fn mode_in(given: Map<String, Value>) -> Result<DevMode> {
        let known = normalise(given.into(), &Tool::on_server::<Self>().arguments, "")?;
        Ok(Self::deserialize(known).ok().and_then(|call| call.mode).unwrap_or(DevMode::Health))
    }
}

impl Definition for DevServer {
    type Output = DevServerOutput;
    const NAME: &str = "dev_server";
    const TITLE: &str = "Rebuild and reload the server";
    const ACCESS: Access = Access::Delegates;
    const SET: Set = Set::Dev;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl ServerTool for DevServer {
    async fn run(self, _: &ServerContext<'_>) -> Result<Self::Output> {
        Err(Error::new(Code::NotAllowed, "dev_server answers only on the connection that was started with --dev"))
    }
}
