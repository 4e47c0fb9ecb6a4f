//! Which desktops there are: the built-in ones, those of the config, those that callers have created, Hyper-V's, and pods.

#[cfg(target_os = "linux")]
mod creating;
#[cfg(windows)]
mod discovering;
#[cfg(target_os = "linux")]
mod listing;
#[cfg(target_os = "linux")]
mod pods;
#[cfg(target_os = "linux")]
mod temporary;
#[cfg(target_os = "linux")]
mod unusable;

use crate::config::{Config, Kind, SandboxSettings};
use crate::paths::Paths;
use crate::piped::{self, Piped};
use crate::{Identity, Machine};
use deskglove_model::Result;
use deskglove_model::protocol::inspect::Plugin;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone)]
pub struct Catalog {
    config: Config,
    paths: Paths,
    #[cfg(target_os = "linux")]
    clusters: pods::Clusters,
    /// Servers with the same one count as one: they share the built-in sandbox, and what their tasks own.
    pub family: Option<Family>,
}

/// What a shell keeps alive for its workers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Family {
    pub sandbox: u64,
    pub owner: u64,
}

/// What a caller may ask of a new desktop.
pub struct Wish<'a> {
    pub name: &'a str,
    pub kind: Option<&'a str>,
    pub from: Option<&'a dyn Machine>,
    pub image: Option<&'a str>,
    /// Resolves a path that the caller may read, and refuses any other.
    pub readable: &'a (dyn Fn(&Path) -> Result<PathBuf> + Sync),
    pub screen: Option<(u16, u16)>,
    pub display: Option<crate::config::Display>,
    pub memory_mb: Option<u32>,
    pub cpus: Option<u32>,
    pub progress: &'a crate::link::Progress,
}

impl Catalog {
    pub fn new(config: Config, paths: Paths) -> Self {
        Self {
            config,
            paths,
            #[cfg(target_os = "linux")]
            clusters: Arc::default(),
            family: None,
        }
    }

    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    pub fn plugins_for(&self, desktop: &str) -> Vec<Plugin> {
        let runs_there =
            |vms: &[String]| vms.is_empty() || vms.iter().any(|vm| vm.to_lowercase() == desktop.to_lowercase());
        self.config.plugins.iter().filter(|own| runs_there(&own.vms)).map(|own| own.plugin.clone()).collect()
    }

    pub fn has_clusters(&self) -> bool {
        self.config.desktops.iter().any(|(_, kind)| matches!(kind, Kind::Kubernetes(_)))
    }

    fn configured_kind(&self, name: &str) -> Option<&Kind> {
        self.config.desktops.iter().find(|(own, _)| own.to_lowercase() == name.to_lowercase()).map(|(_, kind)| kind)
    }

    /// The configured desktops, and the built-in ones whose names the config leaves free.
    pub fn fixed(&self) -> Vec<Arc<dyn Machine>> {
        let mut machines: Vec<Arc<dyn Machine>> = Vec::new();
        if self.configured_kind("local").is_none() && piped::has_display() {
            machines.push(Arc::new(Piped::local("local")));
        }
        if self.configured_kind("sandbox").is_none() {
            machines.extend(self.throwaway_sandbox());
        }
        machines.extend(self.config.desktops.iter().filter_map(|(name, kind)| {
            let (shelf, key) = match kind {
                Kind::Libvirt(own) => {
                    ("libvirt", deskglove_files::hash_of(format!("{:?} {}", own.uri, own.domain))[..16].into())
                }
                Kind::Hyperv(own) => ("hyperv", own.name.to_lowercase()),
                Kind::Qemu(_) => ("vms", name.to_lowercase()),
                _ => ("sandboxes", name.to_lowercase()),
            };
            let identity =
                Identity { name: name.clone(), shared_as: Some(format!("{shelf} {key}")), ..Identity::default() };
            self.machine(identity, kind, self.paths.state.join(shelf).join(key))
        }));
        machines
    }

    /// `None` for a kind that this system lacks.
    fn machine(&self, identity: Identity, kind: &Kind, folder: PathBuf) -> Option<Arc<dyn Machine>> {
        Some(match kind {
            Kind::Local => Arc::new(Piped::local(&identity.name)),
            Kind::Command { words, folder } => Arc::new(Piped::command(&identity.name, words.clone(), folder.clone())),
            #[cfg(target_os = "linux")]
            Kind::Sandbox(settings) => {
                Arc::new(crate::sandbox::Sandbox::new(identity, settings.clone(), folder, &self.paths))
            }
            #[cfg(target_os = "linux")]
            Kind::Qemu(_) | Kind::Libvirt(_) => Arc::new(crate::vm::Vm::new(identity, kind.clone(), folder)),
            #[cfg(target_os = "linux")]
            Kind::Kubernetes(settings) => Arc::new(self.configured_pod(&identity.name, settings)),
            #[cfg(windows)]
            Kind::Hyperv(_) => Arc::new(crate::vm::Vm::new(identity, kind.clone(), folder)),
            _ => return None,
        })
    }

    /// Unisolated only if the config's own `sandbox` is, whose `tmp_mb` it has too.
    pub fn plain_sandbox_settings(&self) -> SandboxSettings {
        match self.configured_kind("sandbox") {
            Some(&Kind::Sandbox(SandboxSettings { isolate, tmp_mb, .. })) => {
                SandboxSettings { isolate, network: !isolate, tmp_mb, ..Default::default() }
            }
            _ => SandboxSettings::default(),
        }
    }

    /// A sandbox that ends with this process.
    pub fn throwaway_sandbox(&self) -> Option<Arc<dyn Machine>> {
        #[cfg(target_os = "linux")]
        return Some(Arc::new(self.built_in()));
        #[cfg(not(target_os = "linux"))]
        None
    }
}

#[cfg(not(windows))]
impl Catalog {
    pub fn discover(&self) -> Result<Vec<Arc<dyn Machine>>> {
        Ok(Vec::new())
    }
}

#[cfg(not(target_os = "linux"))]
impl Catalog {
    pub fn created(&self) -> Vec<Arc<dyn Machine>> {
        Vec::new()
    }

    pub fn is_reserved(&self, _: &str) -> bool {
        false
    }

    pub async fn create(&self, _: Wish<'_>) -> Result<()> {
        let reason = "only a server on Linux can create and delete desktops";
        Err(deskglove_model::Error::new(deskglove_model::Code::Unsupported, reason)
            .next(deskglove_model::Advice::ListDesktops))
    }

    pub async fn pods(&self, _: Option<&str>) -> (Vec<Arc<dyn Machine>>, Option<deskglove_model::Error>) {
        (Vec::new(), None)
    }

    pub async fn hold_built_in(&self) -> Result<Option<Arc<dyn Machine>>> {
        Ok(None)
    }

    pub async fn stand_in(&self, source: &dyn Machine, _: Option<(u16, u16)>, _: u32) -> Result<Arc<dyn Machine>> {
        Err(source.identity().cannot("be copied", "a sandbox"))
    }

    pub async fn delete(&self, machine: &dyn Machine) -> Result<()> {
        Err(machine.identity().cannot("be deleted", "one that was created through deskglove"))
    }
}
