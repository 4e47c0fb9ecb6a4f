//! The way to the desktop that a command inspects, and to its window.

use super::InspectArgs;
use crate::remote;
use anyhow::{Result, bail};
use deskglove_machines::catalog::Catalog;
use deskglove_machines::link::Progress;
use deskglove_model::text::{is_same_program, quoted};
use deskglove_model::{Window, WindowKind};
use deskglove_server::{Address, Server};
use deskglove_tools::{Caller, Offer, Outcome, Set};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Handle;

enum Route {
    Own(Box<Server>, Handle),
    /// The built-in sandbox exists only in the server that started it.
    UsersServer(Address),
}

pub struct Desktop {
    vm: String,
    route: Route,
}

/// A tool's error.
#[derive(Debug)]
pub struct Refused(pub Value);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [reason, next] = ["reason", "next"].map(|field| self.0[field].as_str().unwrap_or_default());
        write!(f, "{reason}\nNext: {next}")
    }
}

impl std::error::Error for Refused {}

impl Desktop {
    pub fn open(options: &InspectArgs, runtime: &Handle) -> Result<Self> {
        let (config, paths) = options.config.load()?;
        let is_sandbox = |name: &str| name.eq_ignore_ascii_case("sandbox");
        let route = if is_sandbox(&options.vm) && !config.desktops.iter().any(|(name, _)| is_sandbox(name)) {
            Route::UsersServer(remote::find_or_start(&paths)?)
        } else {
            // The user is the one who asks, so helpers and plugins may run on their own desktop too.
            let mut server = Server::new(Catalog::new(config, paths), true)?;
            server.offer = Offer { sets: Set::ALL.into(), read_only: false };
            Route::Own(server.into(), runtime.clone())
        };
        Ok(Self { vm: options.vm.clone(), route })
    }

    /// Outside any task, unless the arguments name one, so that no journal grows.
    pub fn call(&self, tool: &str, mut arguments: Value) -> Result<Outcome> {
        arguments["vm"] = self.vm.as_str().into();
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let outcome = match &self.route {
            Route::UsersServer(address) => remote::call(address, tool, arguments)?,
            Route::Own(server, runtime) => {
                let progress = Progress::default();
                runtime.block_on(deskglove_tools::call(
                    Caller { default_task: None, ..server.caller(&progress) },
                    tool,
                    arguments,
                ))
            }
        };
        if outcome.is_error { Err(Refused(outcome.json).into()) } else { Ok(outcome) }
    }

    pub fn window(&self, options: &InspectArgs) -> Result<deskglove_model::Handle> {
        let listed = self.call("vm_windows", json!({ "max_chars": super::MAX_CHARS }))?.json;
        let mut all = Vec::<Window>::deserialize(&listed["windows"])?;
        all.retain(|window| options.handle.is_some() || (!window.is_transient() && window.kind != WindowKind::Shell));
        let InspectArgs { handle, pid, name, title, .. } = options;
        let names_none = handle.is_none() && pid.is_none() && name.is_none() && title.is_none();
        let fits = |window: &&Window| {
            handle.is_none_or(|handle| handle == window.handle)
                && pid.is_none_or(|pid| Some(pid) == window.pid)
                && name.as_ref().is_none_or(|name| is_same_program(name, &window.process))
                && title.as_ref().is_none_or(|title| window.title.to_lowercase().contains(&title.to_lowercase()))
                && (window.foreground || !names_none)
        };
        let (problem, shown) = match all.iter().filter(fits).collect::<Vec<_>>()[..] {
            [only] => return Ok(only.handle),
            [] if all.is_empty() => bail!("{} has no window", quoted(&self.vm)),
            [] => ("no window fits; there are these", all.iter().collect()),
            ref several => ("several windows fit; pass --handle", several.to_vec()),
        };
        bail!("{problem}:{}", shown.iter().map(|window| format!("\n  {}", window.describe())).collect::<String>())
    }
}
