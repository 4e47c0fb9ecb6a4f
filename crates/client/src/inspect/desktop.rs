//! Reaches the desktop that a command inspects, and finds the window that its flags name.

use super::args::InspectArgs;
use crate::remote;
use anyhow::{Result, bail};
use deskglove_machines::catalog::Catalog;
use deskglove_machines::link::Progress;
use deskglove_model::text::{is_same_program, quoted};
use deskglove_model::{Window, WindowKind};
use deskglove_server::{Address, Server};
use deskglove_tools::types::ListWindows;
use deskglove_tools::{Caller, Definition, Offer, Set, arguments_for, read_outcome};
use tokio::runtime::Handle;

pub const MAX_CHARS: usize = 4_000_000;

enum Route {
    InProcess(Box<Server>, Handle),
    /// The built-in sandbox exists only in the server that started it.
    UsersServer(Address),
}

pub struct Desktop {
    vm: String,
    route: Route,
}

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
            Route::InProcess(server.into(), runtime.clone())
        };
        Ok(Self { vm: options.vm.clone(), route })
    }

    /// Calls a tool outside any task, so that no journal grows. A tool's error is returned as a `Failure`.
    pub fn call<T: Definition>(&self, arguments: T) -> Result<T::Output> {
        Ok(self.call_with_images(arguments, None)?.0)
    }

    pub fn call_with_images<T: Definition>(
        &self,
        arguments: T,
        task: Option<&str>,
    ) -> Result<(T::Output, Vec<Vec<u8>>)> {
        let (tool, mut arguments) = (T::NAME, arguments_for(&self.vm, arguments));
        arguments.extend(task.map(|task| ("task_id".into(), task.into())));
        let outcome = match &self.route {
            Route::UsersServer(address) => remote::call(address, tool, arguments)?,
            Route::InProcess(server, runtime) => {
                let progress = Progress::default();
                runtime.block_on(deskglove_tools::call(
                    Caller { default_task: None, ..server.caller(&progress) },
                    tool,
                    arguments,
                ))
            }
        };
        Ok((read_outcome::<T>(&outcome)?, outcome.images))
    }

    pub fn window(&self, options: &InspectArgs) -> Result<deskglove_model::Handle> {
        let mut all = self.call(ListWindows { max_chars: MAX_CHARS })?.windows;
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
