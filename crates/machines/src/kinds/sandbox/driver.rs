//! How sandboxes are opened and created.

use super::KIND;
use super::machine::Sandbox;
use super::settings::SandboxSettings;
use super::temporary::{self, Purpose};
use crate::created::Store;
use crate::driver::{Claim, CreateRequest, Driver, Host, Settings, Table, TaggedSettings};
use crate::toml_file::Problem;
use crate::{Identity, Machine};
use async_trait::async_trait;
use deskglove_model::{Error, Result};
use std::any::Any;
use std::path::Path;
use std::sync::Arc;

impl Settings for SandboxSettings {
    fn open(&self, name: &str, host: Host) -> Arc<dyn Machine> {
        let key = name.to_lowercase();
        let identity = Identity { shared_as: Some(format!("sandboxes {key}")), ..KIND.identity(name) };
        Arc::new(Sandbox::new(
            identity,
            self.clone(),
            host.paths.state.join("sandboxes").join(key),
            host.paths,
            host.ports,
        ))
    }
}

/// The settings of a sandbox that the config does not describe. If the config has a desktop named `sandbox`, they take
/// over its `isolate` and its `tmp_mb`, since a host that forbids namespaces could otherwise create no sandbox.
fn plain_settings(host: Host) -> SandboxSettings {
    match host.configured::<SandboxSettings>().find(|(name, _)| name.to_lowercase() == KIND.name) {
        Some((_, &SandboxSettings { isolate, tmp_mb, .. })) => {
            SandboxSettings { isolate, network: !isolate, tmp_mb, ..Default::default() }
        }
        None => SandboxSettings::default(),
    }
}

fn built_in(host: Host) -> Sandbox {
    let sandbox =
        |tag| Sandbox::temporary(KIND.name, plain_settings(host), Purpose::BuiltIn { tag }, host.paths, host.ports);
    match host.family {
        Some(family) => sandbox(family.sandbox).shared(),
        None => sandbox(fastrand::u64(..)),
    }
}

pub async fn retain_built_in(host: Host<'_>) -> Result<Arc<dyn Machine>> {
    let sandbox = built_in(host);
    sandbox.retain().await?;
    Ok(Arc::new(sandbox))
}

pub struct SandboxDriver;

#[async_trait]
impl Driver for SandboxDriver {
    fn read_config(&self, table: &Table) -> Result<Arc<dyn Settings>, Problem> {
        Ok(Arc::new(SandboxSettings::read(table)?))
    }

    fn built_in(&self, host: Host) -> Option<Arc<dyn Machine>> {
        Some(Arc::new(built_in(host)))
    }

    fn reopen_built_in(&self, host: Host, machine: &dyn Machine) -> Option<Arc<dyn Machine>> {
        let sandbox = (machine as &dyn Any).downcast_ref::<Sandbox>().filter(|own| own.lasting_name().is_some())?;
        let settings = match host.configured::<SandboxSettings>().find(|(name, _)| name.to_lowercase() == KIND.name) {
            Some((_, settings)) => settings.clone(),
            None if host.is_configured(KIND.name) => return None,
            None => SandboxSettings::default(),
        };
        Some(Arc::new(sandbox.with_settings(settings)))
    }

    fn claim(&self, _: Host, request: &CreateRequest) -> Claim {
        match (request.from, request.image) {
            (Some(_), _) if request.source::<Sandbox>().is_some() => Claim::Yes,
            (None, None) => Claim::ByDefault,
            _ => Claim::No,
        }
    }

    async fn create(&self, host: Host<'_>, request: &CreateRequest<'_>) -> Result<()> {
        let store = Store::in_state(&host.paths.state);
        store.check_limit()?;
        if request.memory_mb.or(request.cpus).is_some() {
            return Err(Error::invalid("memory_mb", "and cpus are for VMs and pods"));
        }
        request.check_kind(&KIND)?;
        let plain = plain_settings(host);
        let model = request.source::<Sandbox>().map_or(&plain, |source| &source.settings);
        // A copy gets neither the network nor the mounts and ports of its source, since only the config may give those out.
        let settings = SandboxSettings {
            screen: request.screen.unwrap_or(model.screen),
            display: request.display_or(model.display),
            tmp_mb: model.tmp_mb,
            ..plain
        };
        store.create(request, |_| TaggedSettings::new(KIND.name, &settings)).await
    }

    fn open_created(
        &self,
        host: Host,
        identity: Identity,
        folder: &Path,
        settings: &TaggedSettings,
    ) -> Option<serde_json::Result<Arc<dyn Machine>>> {
        Some(
            settings
                .read()
                .map(|settings| Arc::new(Sandbox::new(identity, settings, folder.into(), host.paths, host.ports)) as _),
        )
    }

    fn salvage(&self, host: Host, identity: Identity, folder: &Path) -> Option<Arc<dyn Machine>> {
        let open =
            || Arc::new(Sandbox::new(identity, SandboxSettings::default(), folder.into(), host.paths, host.ports)) as _;
        folder.join("home").exists().then(open)
    }

    fn sweep(&self, host: Host) {
        temporary::sweep(&host.paths.state);
    }

    fn reserves(&self, host: Host, name: &str) -> bool {
        temporary::is_reserved(&host.paths.state, name)
    }
}
