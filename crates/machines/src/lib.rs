//! The kinds of desktop, each behind [`Machine`]: power, and a byte stream to the agent inside.
//! Nothing here knows controls or tools.

pub mod config;
pub mod link;
pub mod paths;
mod piped;
#[cfg(target_os = "linux")]
pub mod sandbox;

use async_trait::async_trait;
use config::{Config, Kind};
use deskglove_model::Result;
use deskglove_model::health::Check;
use paths::Paths;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncWrite};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Power {
    Running,
    Off,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct State {
    pub power: Power,
    /// Why it is off, if no one turned it off.
    pub cause: Option<String>,
}

pub struct Identity {
    pub name: String,
    pub kind: &'static str,
    /// A person works on it, so operating it needs their leave.
    pub is_users_own: bool,
    /// The same in every server that reaches this desktop. `None` if no other can.
    pub shared_as: Option<String>,
    /// What a caller should know of it.
    pub facts: Map<String, Value>,
}

pub struct Stream {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    carrier: Option<piped::Carrier>,
}

#[async_trait]
pub trait Machine: Send + Sync {
    fn identity(&self) -> &Identity;
    async fn state(&self) -> Result<State>;
    /// Does nothing to a machine that runs.
    async fn start(&self) -> Result<()>;
    async fn turn_off(&self) -> Result<()>;
    async fn connect(&self) -> Result<Stream>;
    /// Checks what this kind needs of the host.
    async fn diagnose(&self) -> Vec<Check>;
}

/// The configured desktops, and the built-in ones whose names the config leaves free.
pub fn all(config: &Config, paths: &Paths) -> Vec<Arc<dyn Machine>> {
    let is_free = |name: &str| !config.desktops.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(name));
    let mut machines: Vec<Arc<dyn Machine>> = Vec::new();
    if is_free("local") && piped::has_display() {
        machines.push(Arc::new(piped::Piped::local("local")));
    }
    if is_free("sandbox") {
        machines.extend(throwaway_sandbox(config, paths));
    }
    for (name, kind) in &config.desktops {
        match kind {
            Kind::Local => machines.push(Arc::new(piped::Piped::local(name))),
            Kind::Command { words, folder } => {
                machines.push(Arc::new(piped::Piped::command(name, words.clone(), folder.clone())))
            }
            #[cfg(target_os = "linux")]
            Kind::Sandbox(settings) => machines.push(Arc::new(sandbox::Sandbox::named(name, settings.clone(), paths))),
            // The config refuses these on other systems.
            #[cfg(not(target_os = "linux"))]
            Kind::Sandbox(_) => _ = paths,
        }
    }
    machines
}

/// A sandbox that ends with this process. It is unisolated only if the config's own `sandbox` is.
#[cfg(target_os = "linux")]
pub fn throwaway_sandbox(config: &Config, paths: &Paths) -> Option<Arc<dyn Machine>> {
    let is_unisolated = |(name, kind): &(String, Kind)| {
        name.eq_ignore_ascii_case("sandbox") && matches!(kind, Kind::Sandbox(own) if !own.isolate)
    };
    let isolate = !config.desktops.iter().any(is_unisolated);
    Some(Arc::new(sandbox::Sandbox::built_in(
        config::SandboxSettings { isolate, network: !isolate, ..Default::default() },
        paths,
    )))
}

#[cfg(not(target_os = "linux"))]
pub fn throwaway_sandbox(_: &Config, _: &Paths) -> Option<Arc<dyn Machine>> {
    None
}

/// This program, to start its agent or keeper. On Linux the path holds even after an upgrade replaced the file.
fn own_program() -> Result<std::path::PathBuf> {
    use deskglove_model::error::IoContext;
    let path = std::env::current_exe().doing("cannot find this program's file")?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(Into::into).unwrap_or(path))
}
