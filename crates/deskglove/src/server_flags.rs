//! The flags that `deskglove mcp` and `deskglove serve` share, and the server that they describe.

use anyhow::{Context, Result, bail};
use clap::Args;
use deskglove_engine::HostDirs;
use deskglove_machines::catalog::Family;
use deskglove_server::{ConfigFlag, PortsFlag, Server};
use deskglove_tools::{Offer, Set};
use std::path::PathBuf;

#[derive(Args)]
pub struct ServerFlags {
    #[command(flatten)]
    config: ConfigFlag,
    /// The tool sets to offer: desktop, machine, system, inspect, or all
    #[arg(long, value_name = "SET,…", value_delimiter = ',', default_value = "desktop,machine")]
    tools: Vec<String>,
    /// Allow input, commands and files on your own desktop ("local"), which can otherwise only be looked at
    #[arg(long)]
    allow_input: bool,
    /// Offer no tool that changes a desktop or writes a host file
    #[arg(long)]
    read_only: bool,
    /// A folder that pushes, pulls and evidence may use; can be repeated [default: the working folder, unless it is or holds your home]
    #[arg(long, value_name = "DIR")]
    host_dir: Vec<PathBuf>,
    #[command(flatten)]
    ports: PortsFlag,
    /// Make "sandbox" a throwaway one with an empty home, even if the config names it
    #[arg(long, conflicts_with = "dev")]
    pub clean_sandbox: bool,
    /// For work on deskglove itself: offer dev_server, which rebuilds and reloads this server while its clients stay connected
    #[arg(long, conflicts_with = "read_only")]
    dev: bool,
    /// With --dev, deskglove's source [default: the one that the working folder lies in]
    #[arg(long, value_name = "DIR", requires = "dev")]
    source: Option<PathBuf>,
    /// Started by the shell of --dev
    #[arg(long, hide = true, value_parser = |text: &str| serde_json::from_str::<Family>(text))]
    worker_of: Option<Family>,
}

fn sets_named(name: &str) -> Result<Vec<Set>> {
    let name = name.trim().to_lowercase();
    let sets: Vec<_> = Set::ALL.into_iter().filter(|set| name == "all" || name == set.name()).collect();
    if sets.is_empty() && name != Set::Dev.name() {
        bail!("--tools takes {} or all, not {name:?}", Set::ALL.map(Set::name).join(", "));
    }
    Ok(sets)
}

impl ServerFlags {
    /// Checks the flags of a server that will be started later, and in another folder.
    pub fn check_for_later(&self) -> Result<()> {
        if self.dev && self.source.is_none() {
            bail!("the server will start in another folder, so --dev needs --source");
        }
        let mut paths =
            self.host_dir.iter().map(PathBuf::as_path).chain(self.config.file()).chain(self.source.as_deref());
        if let Some(path) = paths.find(|path| path.is_relative()) {
            bail!("the server will start in another folder, so {} must be a full path", path.display());
        }
        self.server().map(drop)
    }

    pub fn is_worker(&self) -> bool {
        self.worker_of.is_some()
    }

    /// Returns the root of the source that --dev rebuilds, or `None` without --dev.
    pub fn dev_source(&self) -> Result<Option<PathBuf>> {
        let folder = self.source.as_deref().unwrap_or(".".as_ref());
        Ok(self.dev.then(|| deskglove_reload::find_source(folder)).transpose()?)
    }

    pub fn server(&self) -> Result<Server> {
        let mut catalog = self.config.catalog()?.granting(&self.ports.sandbox_port);
        let mut sets = self.tools.iter().map(|name| sets_named(name)).collect::<Result<Vec<_>>>()?.concat();
        if !self.dev && self.tools.iter().any(|name| name.trim().eq_ignore_ascii_case(Set::Dev.name())) {
            bail!("the tool set dev needs --dev");
        }
        sets.extend(self.dev.then_some(Set::Dev));
        let mut host_dirs = HostDirs::named(&self.host_dir, catalog.paths())?;
        if self.host_dir.is_empty() {
            host_dirs = host_dirs.at(".".as_ref());
        }
        catalog.family = self.worker_of.clone();
        let mut machines = catalog.fixed();
        if self.clean_sandbox {
            let named = machines.iter_mut().find(|machine| machine.identity().name.eq_ignore_ascii_case("sandbox"));
            let replaced = named.and_then(|named| named.clean_stand_in(None).map(|clean| *named = clean));
            replaced.context("--clean-sandbox needs Linux, and a desktop \"sandbox\" that is a sandbox")?;
        }
        let mut server = Server::with_machines(machines, catalog, self.allow_input)?;
        server.offer = Offer { sets, read_only: self.read_only };
        server.host_dirs = host_dirs;
        Ok(server)
    }
}
