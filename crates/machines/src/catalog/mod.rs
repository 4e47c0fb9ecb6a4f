//! Which desktops there are: the built-in ones, those of the config, those that callers have created, and those that a
//! kind finds by itself on this host or over the network.

#[cfg(target_os = "linux")]
mod creating;
#[cfg(target_os = "linux")]
mod listing;
#[cfg(target_os = "linux")]
mod unusable;
#[cfg(not(target_os = "linux"))]
mod without_creating;

pub use crate::driver::{CreateRequest, Family, RemoteList};

use crate::config::Config;
use crate::driver::{Host, Settings};
use crate::grants::SharedPorts;
use crate::paths::Paths;
use crate::{Machine, kinds};
use deskglove_model::Result;
use deskglove_model::protocol::inspect::Plugin;
use std::sync::Arc;

#[derive(Clone)]
pub struct Catalog {
    config: Config,
    paths: Paths,
    ports: Arc<SharedPorts>,
    pub family: Option<Family>,
}

impl Catalog {
    pub fn new(config: Config, paths: Paths) -> Self {
        let ports = Arc::new(SharedPorts { by_flag: Vec::new(), by_config: config.ports.clone().into() });
        Self { config, paths, ports, family: None }
    }

    /// Gives every sandbox these ports of the host, beside those that the config names.
    pub fn granting(self, by_flag: &[u16]) -> Self {
        let ports = SharedPorts { by_flag: by_flag.into(), by_config: self.config.ports.clone().into() };
        Self { ports: Arc::new(ports), ..self }
    }

    /// The catalog of the config as it is now. Its ports count for this one's sandboxes too, from their next start on.
    pub fn reread(&self) -> Result<Self> {
        let config = Config::load(None, &self.paths.config_file)?;
        self.ports.by_config.lock().clone_from(&config.ports);
        Ok(Self { config, ..self.clone() })
    }

    fn settings_of(&self, name: &str) -> Option<&Arc<dyn Settings>> {
        let entry = self.config.desktops.iter().find(|(own, _)| own.to_lowercase() == name.to_lowercase());
        entry.map(|(_, settings)| settings)
    }

    /// A text that differs whenever the config's settings for that desktop do.
    pub fn entry_of(&self, name: &str) -> String {
        format!("{:?}", self.settings_of(name))
    }

    /// The same desktop with this catalog's settings, or `None` if those describe another desktop or none.
    pub fn reopen(&self, machine: &dyn Machine) -> Option<Arc<dyn Machine>> {
        let old = machine.identity();
        let is_the_same =
            |new: &Arc<dyn Machine>| new.identity().kind == old.kind && new.identity().shared_as == old.shared_as;
        let built_in = kinds::available().find_map(|(_, driver)| driver.reopen_built_in(self.host(), machine));
        built_in.or_else(|| Some(self.settings_of(&old.name)?.open(&old.name, self.host())).filter(is_the_same))
    }

    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    /// The folder that holds the models for text recognition, or is to hold them.
    pub fn ocr_models(&self) -> std::path::PathBuf {
        let named = std::env::var_os("DESKGLOVE_OCR_MODELS").and_then(|folder| std::path::absolute(folder).ok());
        named.or(self.config.ocr_models.clone()).unwrap_or_else(|| self.paths.state.join("ocr"))
    }

    fn host(&self) -> Host<'_> {
        Host { paths: &self.paths, family: self.family.as_ref(), ports: &self.ports, desktops: &self.config.desktops }
    }

    pub fn plugins_for(&self, desktop: &str) -> Vec<Plugin> {
        let runs_there =
            |vms: &[String]| vms.is_empty() || vms.iter().any(|vm| vm.to_lowercase() == desktop.to_lowercase());
        self.config.plugins.iter().filter(|own| runs_there(&own.vms)).map(|own| own.plugin.clone()).collect()
    }

    /// The built-in desktops whose names the config leaves free, and then the configured ones.
    pub fn fixed(&self) -> Vec<Arc<dyn Machine>> {
        let host = self.host();
        let offered = kinds::available().filter(|(kind, _)| kind.has_built_in && !host.is_configured(kind.name));
        let mut machines: Vec<_> = offered.filter_map(|(_, driver)| driver.built_in(host)).collect();
        machines.sort_by(|a, b| a.identity().name.cmp(&b.identity().name));
        machines.extend(host.desktops.iter().map(|(name, settings)| settings.open(name, host)));
        machines
    }

    /// The desktops on this host that need no entry in the config, such as Hyper-V's VMs.
    pub fn discover(&self) -> Result<Vec<Arc<dyn Machine>>> {
        let found = kinds::available().map(|(_, driver)| driver.discover(self.host()));
        Ok(found.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Whether the config names a place, such as a cluster, in which [`Self::list_remote`] would look.
    pub fn has_remotes(&self) -> bool {
        kinds::available().any(|(_, driver)| driver.has_remotes(self.host()))
    }

    /// The desktops that any server has made outside this host, or the one named `only`.
    pub async fn list_remote(&self, only: Option<&str>) -> RemoteList {
        let mut all = RemoteList::default();
        for (_, driver) in kinds::available() {
            let RemoteList { machines, trouble } = driver.list_remote(self.host(), only).await;
            all.machines.extend(machines);
            all.trouble = trouble.or(all.trouble);
        }
        all
    }

    /// Whether a desktop may take this name later, as the built-in sandbox of a server does when that server ends.
    pub fn is_reserved(&self, name: &str) -> bool {
        kinds::available().any(|(_, driver)| driver.reserves(self.host(), name))
    }

    /// A sandbox that ends with this process, whatever the config names. It is `None` on a system without sandboxes.
    pub fn throwaway_sandbox(&self) -> Option<Arc<dyn Machine>> {
        kinds::sandbox::KIND.driver.ok()?.built_in(self.host())
    }

    /// Keeps the built-in sandbox of this server's family for as long as the result lives.
    pub async fn retain_built_in(&self) -> Result<Option<Arc<dyn Machine>>> {
        #[cfg(target_os = "linux")]
        return kinds::sandbox::retain_built_in(self.host()).await.map(Some);
        #[cfg(not(target_os = "linux"))]
        Ok(None)
    }
}
